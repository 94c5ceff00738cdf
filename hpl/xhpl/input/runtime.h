/* How long tests will take, by a formula that needs no GPU; --estimate measures it instead. Only
 * the timed solves count. Every GPU is taken to be like this rank's, and the network to keep up. */
#ifndef XHPL_INPUT_RUNTIME_H
#define XHPL_INPUT_RUNTIME_H

#include "hpl/xhpl/input/resolve.h"

/* One solve of a problem that has been placed in memory. */
double solve_runtime(const Machine *machine, const Options *options, const Problem *problem);

/* With all its rounds, or with --compare's solve on the CPU. */
double test_runtime(const Machine *machine, const Options *options, const Problem *problem);

/* The tests that fit in memory, among the plan's first MAX_SIZES sizes. */
double plan_runtime(const Machine *machine, const Plan *plan, const Options *options);

#endif
