/* Runs a plan. */
#ifndef HPL_RUN_RUN_H
#define HPL_RUN_RUN_H

#include "hpl/input/resolve.h"
#include "hpl/run/trial.h"

/* What the tests on one grid have in common. */
typedef struct {
  const Machine *machine;
  const Plan *plan;
  const Options *options;
  Grid *grid; /* NULL on a rank that the grid leaves out */
  Budget budget;
} Stage;

/* Rank 0's word on a round, which all ranks follow. */
typedef struct {
  Status status;
  bool again; /* repeat this test */
  bool stop;  /* run no more tests */
} Decision;

/* These are called by all ranks, and give all the same answer. */
Status run_plan(const Machine *machine, const Plan *plan, const Options *options);
Decision run_rounds(const Stage *stage, const Problem *problem);
Decision run_comparison(const Stage *stage, const Problem *problem);

/* Hands rank 0's decision round; a rank that had no part in the test sleeps until it comes. */
Decision follow_rank_0(const Stage *stage, Decision decision);

/* Rank 0 gets a new array of every rank's result, and reports it with the one to be shown. The
 * status is that of the GPUs' health. */
Result *gather_results(const Stage *stage, const Result *mine);
Status report_round(const Stage *stage, const Result *results, const Result *shown);

Status status_of_result(const Result *result);

/* Rank 0 alone: says where each of the plan's matrices would live, and in how much memory. */
Status dry_run(const Machine *machine, const Plan *plan, const Options *options);

#endif
