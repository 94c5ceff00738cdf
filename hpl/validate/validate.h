/* Judging hardware: the spread over groups and rounds, what the GPUs report, and the probe.
 *
 * A group is a team of ranks that solves by itself. Without --each there is one. */
#ifndef HPL_VALIDATE_VALIDATE_H
#define HPL_VALIDATE_VALIDATE_H

#include "hpl/run/run.h"

/* One group's record over the rounds of a test. */
typedef struct {
  int leader; /* its lowest world rank */
  bool failed;
  char reason[sizeof((Result){0}.reason)]; /* of its first round without a rate */
  int count;
  double *rates; /* of the rounds that did not fail */
} Standing;

/* Rank 0's books on a test. `results` always holds every world rank's. */
typedef struct {
  const Stage *stage;
  Problem problem;
  int groups;
  Standing *standings;
  Standing shown; /* of the results that the log shows */
  int rounds;
  bool identical;
  double started, solving;
} Books;

/* screen.c */
void books_open(Books *books, const Stage *stage);
void books_close(Books *books);
/* Enters a round, and returns the result for the log: the slowest, of the failed if there are any.
 */
const Result *books_enter(Books *books, const Result *results);
/* Lists the groups by their median rates, and tells whether any is too slow. */
Status report_screen(const Books *books);
/* The spread and the drift of the rates over the rounds. */
void report_rounds(const Books *books);

/* faults.c: names each rank that found the earliest fault of its group. */
void report_faults(const Machine *machine, const Result *results);

/* health.c: the telemetry of a round, in the log and as the key "gpus" of the open JSON record.
 * An uncorrected ECC error is a device error, even if the answer was right. */
Status report_health(const Machine *machine, const Result *results);

/* probe.c: called by all ranks. */
Status run_probe(const Machine *machine, const Plan *plan, const Options *options);

#endif
