/* Fits problems to memory: where a matrix lives, and the N, NB and grid that suit the hardware. */
#ifndef XHPL_INPUT_SIZING_H
#define XHPL_INPUT_SIZING_H

#include "hpl/xhpl/machine/machine.h"

/* Sets problem->placement, which comes in as --placement gave it, and slab_blocks. If the problem
 * fits nowhere that this allows, returns false and leaves the placement that comes nearest. */
bool place_problem(Problem *problem, Budget budget);

/* The largest N that place_problem accepts, with the other settings as they are; -1 if none. */
int largest_order(Problem problem, Budget budget);

/* The N whose matrix takes this share of the memory where it is to live, or less if the buffers
 * would not fit beside it. */
int order_for_share(Problem problem, Budget budget, double share);

int suitable_block_size(const Problem *problem);

/* The rate of the problem's products at depth `nb`, as a share of that of very deep ones. */
double depth_efficiency(const Problem *problem, int nb, bool has_own_gemm);

/* Of one whole GPU in the updates. */
double update_rate(const Problem *problem, bool own_gemm);

/* The clock of a power-capped GPU swings about twice a second, so that a sound H200's solves of
 * 0.3 s differ by 7%. From this length on, that is well within the limits on speed. */
static const double STEADY_SECONDS = 1;

/* An N whose solve on GPUs is steady with a wide margin, in the problem's arithmetic and on its
 * grid. */
int steady_order(Problem problem);

/* The share of the rate that problem->nb is thought to cost, if that is large; else 0. */
double block_size_loss(const Problem *problem);

void suitable_grid(int ranks, int *p, int *q);

#endif
