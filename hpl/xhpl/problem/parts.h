/* What HPL and HPL-MxP share. For the files of problem/ only. */
#ifndef XHPL_PROBLEM_PARTS_H
#define XHPL_PROBLEM_PARTS_H

#include "hpl/xhpl/problem/benchmark.h"
#include "hpl/xhpl/problem/generator.h"

/* clock.c */
void clock_start(Benchmark *benchmark);
Timing clock_stop(Benchmark *benchmark);

/* projection.c: a factorization's time, from a few of its steps. False, with the matrix still fit
 * to be solved, where the steps are so few that they are no dearer to solve than to sample. */
bool project_factoring(System *system, SampleSteps *sample_steps, double *seconds);

/* residual.c: leaves all of x in `solution` on every rank. */
void gather_solution(Benchmark *benchmark);
/* Then: the norms and both residuals. A is generated into `scratch`, which has all local rows, as
 * many columns at a time as that has. */
Check check_solution(Benchmark *benchmark, View scratch);

#endif
