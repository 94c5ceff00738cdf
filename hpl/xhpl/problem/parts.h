/* What HPL and HPL-MxP share. For the files of problem/ only. */
#ifndef XHPL_PROBLEM_PARTS_H
#define XHPL_PROBLEM_PARTS_H

#include "hpl/xhpl/problem/benchmark.h"

/* generator.c */
Fill generate_columns;

/* The entries of a global row. `row_sum` is that of the magnitudes along it in HPL's own A. */
double random_diagonal(int64_t n, int64_t row);
double diagonal_entry(const Problem *problem, int64_t row, double row_sum);
double entry_of_b(int64_t n, int64_t row);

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
