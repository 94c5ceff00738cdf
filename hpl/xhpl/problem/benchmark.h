/* HPL's system A x = b on a grid, with a solver open for it. Every function that takes one is
 * called by all ranks of the grid, and none prints anything. */
#ifndef XHPL_PROBLEM_BENCHMARK_H
#define XHPL_PROBLEM_BENCHMARK_H

#include "hpl/xhpl/problem/outcome.h"

typedef struct {
  Problem problem;
  const struct Method *method;
  Lu *lu; /* one of these two is open, and the other NULL */
  Mxp *mxp;
  System *system; /* that solver's */
  bool has_preloaded;
  bool stopped; /* as in Timing */

  Workspace memory; /* what the benchmark needs besides */
  Sums sums;        /* of the generated matrix, where the work is done */
  /* On the host. */
  double *solution;                          /* all n entries, after the check */
  double *products, *row_sums, *column_sums; /* the local parts of A x, and of the norms of A */
  double *sampled_row;                       /* of [A | b] */
  /* All of HPL-MxP's FP64 system that is ever stored, by local row. */
  double *b, *host_diagonal, *diagonal;
  Refinement refinement;

  Stopwatch watch;
  double started; /* when the clock was */
} Benchmark;

/* What HPL and HPL-MxP each do in their own way. */
typedef struct Method {
  /* Does what comes before the clock starts. A solve destroys it, so this comes before each. */
  void (*generate)(Benchmark *benchmark);

  /* The timed part: from a barrier until x is complete and the device is idle. */
  Timing (*solve)(Benchmark *benchmark);

  /* In its place: times a few real steps at several places. Nothing can be checked afterwards. */
  Projection (*project)(Benchmark *benchmark);

  /* Leaves x in `solution`, on every rank, until the next solve. */
  Check (*check)(Benchmark *benchmark);
} Method;

extern const Method HPL_METHOD, MXP_METHOD;

/* The memory of the rank that needs most. */
Needs solver_needs(const Problem *problem);

/* Allocates all that a solve and its check use. NULL on every rank if any of them could not. */
Benchmark *benchmark_open(const Problem *problem, Grid *grid);
void benchmark_close(Benchmark *benchmark);

#endif
