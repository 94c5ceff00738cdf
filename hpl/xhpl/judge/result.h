/* The result of one solve, or round, of a test. Plain data, so that it can be sent to rank 0. */
#ifndef XHPL_JUDGE_RESULT_H
#define XHPL_JUDGE_RESULT_H

#include "gpu/backend.h"
#include "gpu/core/telemetry.h"
#include "hpl/solver/comm/grid.h"
#include "hpl/xhpl/base/finding.h"
#include "hpl/xhpl/problem/outcome.h"

#include <time.h>

typedef enum { VERDICT_PASSED, VERDICT_FAILED, VERDICT_UNCHECKED, VERDICT_SKIPPED } Verdict;

typedef struct {
  double calls, flops;
} RouteUse;

typedef struct {
  Problem problem;
  int round; /* from 1; 0 on a rank that had no part in the test */
  Verdict verdict;
  bool device_failed; /* then there is no time and no check */
  bool unsupported;   /* the GPU may be sound, but this build or the command cannot use it */
  char reason[400];   /* why it failed or was skipped; else empty */
  struct timespec start, end;
  double gflops;
  Timing timing;
  Check check;
  RouteUse routes[ROUTES]; /* of all ranks together */
  double own_gpu_flops;    /* of this rank alone */
  RouteUse own_gemm;       /* the part of the device's that our own kernel computed */
  double declined;         /* products that emulation passed on to FP64 */
  uint64_t fingerprint;    /* of the solution's bits */
  bool differs;            /* from the first round's solution */
  Position position;       /* of this rank in the grid */
  bool has_telemetry;      /* this rank has its GPU's telemetry */
  Telemetry telemetry;
} Result;

/* Sets the verdict and the reason of a finished solve. */
void judge_answer(Result *result);

static inline bool result_is_whole(const Result *result) {
  return result->verdict != VERDICT_SKIPPED && !result->device_failed && !result->timing.stopped;
}

/* A rate counts only with a right answer. */
static inline bool result_has_rate(const Result *result) {
  return result->round > 0 && result->verdict != VERDICT_FAILED &&
         result->verdict != VERDICT_SKIPPED;
}

/* Subjects for findings: a test, a round of it, and one rank or one group within either. */
Subject about_test(const Problem *problem);
Subject about_round(const Result *result);
Subject about_rank(Subject test, int rank);
Subject about_group(Subject test, int leader, const Problem *problem);

/* As about_group, but several ranks that solve as the whole machine name none of its parts. */
Subject about_solvers(Subject test, int leader, const Problem *problem, bool whole_machine);

/* --compare: the GPU's solution against the CPU's. */
typedef struct {
  const Result *gpu, *cpu;
  double speedup;    /* NaN unless both answers are right */
  double difference; /* the largest between the solutions, over the CPU's largest entry */
  bool agree;
  Findings findings; /* the caller frees them */
} Comparison;

/* x is the GPU's solution, and y the CPU's. */
Comparison judge_comparison(const Result *gpu, const Result *cpu, const double *x, const double *y);

#endif
