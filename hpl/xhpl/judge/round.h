/* Judges one round of a test from the results of all ranks. A round is one solve by each group. */
#ifndef XHPL_JUDGE_ROUND_H
#define XHPL_JUDGE_ROUND_H

#include "hpl/xhpl/input/options.h"
#include "hpl/xhpl/judge/result.h"
#include "hpl/xhpl/watch/paces.h"

typedef struct {
  const Result *results; /* by world rank */
  const Result *shown;   /* the one that the log's result block and the test's record describe */
  Verdict overall;       /* what the summary counts: the worst of any group */
  Findings outcomes;     /* a group's answer is wrong, missing or unchecked */
  Findings health;       /* from the GPUs' sensors; each names a rank */
  Findings faults;       /* where silent data corruption first showed */
  Findings doubts;       /* about a right answer: a straggler, or poor factors */
} Round;

/* The round points into `results`. */
Round judge_round(const Machine *machine, const Options *options, const Result *results);
bool round_failed(const Round *round);
Status round_close(Round *round); /* frees its findings, and returns their status */

/* Parts of judge_round, for one rank. The messages on health have no subject, since the log puts
 * the GPU's name before them. */
void judge_health(const Telemetry *seen, const RankInfo *rank, const Options *options, Subject gpu,
                  Findings *findings);
void judge_faults(const Machine *machine, const Result *results, int rank, Findings *findings);

/* A run that judges hardware must not pass a GPU that computed nothing. This marks, by world rank,
 * each that has computed part of a right answer, or whose test has a finding for giving none. */
void mark_tested_gpus(const Machine *machine, const Result *results, bool *tested);

/* A finding for each GPU of a team that is not marked. */
Findings judge_untested_gpus(const Machine *machine, const bool *tested);

/* straggler.c. In a small solve the ranks' work is too unlike to be compared. */
bool can_show_stragglers(const Problem *problem);

/* The slowest straggler among these ranks of one solve, or -1. */
int worst_straggler(const Machine *machine, const Options *options, const Pace *paces, int count);

/* For the group of this leader. `results` is by world rank. */
void judge_stragglers(const Machine *machine, const Options *options, const Result *results,
                      int leader, Findings *findings);

#endif
