/* What the modes share. All ranks do the work; rank 0 gathers the results, has them judged and
 * reported, and tells the others how to go on. */
#ifndef XHPL_RUN_RUNNER_H
#define XHPL_RUN_RUNNER_H

#include "hpl/xhpl/judge/acceptance.h"
#include "hpl/xhpl/run/run.h"
#include "hpl/xhpl/run/trial.h"

/* What rank 0 makes of the rounds and tests so far. */
typedef struct {
  Status status;
  bool again; /* repeat this test */
  bool stop;  /* run no more tests */
} Decision;

/* Runs tests on one grid at a time; this is what they have in common. */
typedef struct {
  const Machine *machine;
  const Plan *plan;
  const Options *options;
  Grid *grid; /* NULL on a rank that the grid leaves out */
  Budget budget;
  Decision decision;
  History history;  /* on rank 0: of the test in progress */
  Best best;        /* on rank 0: of the tests so far */
  bool *tested;     /* on rank 0, by world rank: its GPU has had a verdict of its own */
  GpuSpeed *speeds; /* likewise, and only under --accept */
} Runner;

/* With all ranks: frees the runner's grid, and makes the plan's grid of this index. */
void runner_take_grid(Runner *runner, int grid);

/* Rank 0 alone: keeps a test if it is the fastest so far. */
void runner_offer_best(Runner *runner, const Problem *problem, double gflops);

/* Rank 0 alone, after the last test: names the best of several, and writes --write-input. */
void runner_conclude(Runner *runner);

/* Opens the trial on this rank's grid. A team that has less memory than the others runs the test
 * where they do, or skips it. */
void runner_open_trial(const Runner *runner, const Problem *problem, Trial *trial);

/* Rank 0 alone. Returns their status. */
Status report_and_free(const Machine *machine, Findings findings);
void runner_report(Runner *runner, Findings findings); /* adds that to its decision */

/* Whether rank 0 has warned that `what` takes longer than the job has left. */
bool warn_of_time_limit(const Machine *machine, const char *what, Subject about, double seconds);

/* Returns a new array of every rank's result on rank 0, and NULL on the others. */
Result *gather_results(const Runner *runner, const Result *mine);

/* Gives every rank rank 0's decision, and returns its status. One that had no part in the test
 * sleeps until it comes. */
Status broadcast_decision(Runner *runner);

/* Rank 0 alone: the notes and warnings on a problem that has been placed in memory. */
Status advise(const Machine *machine, const Problem *problem);

/* Of the probe's copies and messages: half a matrix of this order, but more than a latency. */
size_t probe_copy_bytes(int order);

/* With all ranks, which all get the same estimate. */
Estimate make_estimate(const Runner *runner, const Problem *problem);

/* The ways to run one test. Called by all ranks, which all get the same decision. */
void run_rounds(Runner *runner, const Problem *problem);
void run_estimate(Runner *runner, const Problem *problem);
void run_comparison(Runner *runner, const Problem *problem);

/* accept_stages.c */
bool accept_needs(const Options *given, AcceptStage stage, bool use_gpu, int ranks, int node_size);
int accept_probe_order(const Options *given);
double accept_sm_seconds(const Options *given);

/* The user's grid and its bar are for the whole machine, so they hold only while that is whole. */
void accept_options(Options *options, const Options *given, AcceptStage stage, bool use_gpu,
                    bool whole);

#endif
