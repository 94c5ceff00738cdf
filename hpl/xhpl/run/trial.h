/* One test on one grid: placed in memory, warmed up, and then solved any number of times. All ranks
 * of the grid make these calls together, and get the same results. */
#ifndef XHPL_RUN_TRIAL_H
#define XHPL_RUN_TRIAL_H

#include "hpl/xhpl/input/sizing.h"
#include "hpl/xhpl/judge/ranking.h"

typedef struct {
  Grid *grid;
  Benchmark *benchmark; /* NULL if the test cannot run */
  Result blank; /* what each round's result starts from; its reason says why a test cannot run */
  int rounds;
  uint64_t first_fingerprint; /* of the first right answer; 0 until there is one */
} Trial;

/* Installs xhpl's handler of the backend's errors, which prints the first and lets the run go
 * on. */
void trial_handle_errors(void);
const char *trial_first_failure(void); /* NULL if there was none */

/* Whether the error that is ending the run is surely of this rank's own GPU. */
bool trial_gpu_ended_run(void);

/* While set, an error of the backend ends the whole run, since other ranks would wait for this one
 * for ever. */
void set_gpu_errors_fatal(bool are_fatal);
bool gpu_errors_are_fatal(void);

void trial_open(Trial *trial, const Problem *problem, Grid *grid, Budget budget);
Result trial_solve(Trial *trial);
Estimate trial_estimate(Trial *trial); /* but its watts are this rank's alone */
void trial_close(Trial *trial);

/* Why a problem that place_problem refused does not fit, and what would. */
void explain_out_of_memory(const Problem *requested, const Problem *placed, Budget budget,
                           char *text, size_t capacity);

#endif
