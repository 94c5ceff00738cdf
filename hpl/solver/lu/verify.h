/* --verify-updates: each piece of arithmetic is checked against its own inputs, by multiplying both
 * sides with a random vector, and each message against a checksum. An error therefore shows where
 * it was made and nowhere after. Every function does nothing unless the options ask for it. */
#ifndef SOLVER_LU_VERIFY_H
#define SOLVER_LU_VERIFY_H

#include "hpl/solver/lu/state.h"

/* Before each factorization. */
void verify_reset(Lu *lu);

/* With the whole grid, after each step: whether to stop here, because a check has failed on some
 * rank. It looks only every few steps, and not near the end, where the residual is cheap to have
 * too. */
bool verify_stops(Lu *lu, int64_t step, int64_t column);

/* Around panel_factor. The panel's product travels with its rows, as one more column. */
void verify_before_panel(Lu *lu, const Panel *panel);
void verify_after_panel(Lu *lu, const Panel *panel);

/* In this order: around the solve for U, and around c -= L U. */
void verify_before(Lu *lu, View rows); /* before each, with what it will overwrite */
void verify_after_solve(Lu *lu, const Panel *panel, View u);
void verify_take_u(Lu *lu, View u); /* where that solve was of a slice, and this is the whole */
void verify_after_update(Lu *lu, const Panel *panel, View c);

/* Before a matrix is sent, and after it has arrived. Its leading dimension leaves space for the
 * checksum. */
void verify_seal(const Lu *lu, GpuQueue queue, View message);
void verify_unseal(const Lu *lu, GpuQueue queue, const Panel *panel, Operation operation,
                   View message);

#endif
