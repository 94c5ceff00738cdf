/* One test on one grid: placed in memory, warmed up, and then solved any number of times. All ranks
 * of the grid make these calls together, and get the same results. */
#ifndef HPL_RUN_TRIAL_H
#define HPL_RUN_TRIAL_H

#include "hpl/input/sizing.h"
#include "hpl/run/result.h"

typedef struct {
  Grid *grid;
  Solver *solver; /* NULL if the test cannot run */
  Result blank;   /* then this says why */
  int rounds;
  uint64_t first_fingerprint; /* of the first right answer; 0 until there is one */
} Trial;

/* Makes the backend's errors xhpl's. Outside a solve that several ranks share, they are printed and
 * left for gpu_failed to tell; inside one they end the run. */
void trial_handle_errors(void);
void trial_share_fate(bool shared);
bool trial_saw_device_error(void);

void trial_open(Trial *trial, const Problem *problem, Grid *grid, Budget budget);
Result trial_solve(Trial *trial);
void trial_close(Trial *trial);

/* Why a problem that place_problem refused does not fit, and what would. */
void explain_misfit(const Problem *wished, const Problem *placed, Budget budget, char *text,
                    size_t room);

#endif
