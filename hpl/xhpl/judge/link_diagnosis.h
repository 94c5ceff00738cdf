/* Finds the fewest parts that explain the messages that failed. A message exercises its sender's
 * egress port, the link in that direction, and its receiver's ingress port; within a node and
 * between nodes those are different hardware. One that passes clears all three of suspicion. */
#ifndef XHPL_JUDGE_LINK_DIAGNOSIS_H
#define XHPL_JUDGE_LINK_DIAGNOSIS_H

#include "hpl/xhpl/base/finding.h"
#include "hpl/xhpl/machine/machine.h"

/* A marginal link is over its bar, but so near those under it that it clears nothing. */
typedef enum { LINK_PASSED, LINK_MARGINAL, LINK_FAILED } LinkOutcome;

/* A small message that arrives whole does not clear a link that corrupts large ones, so the paths'
 * trials are kept apart. */
typedef enum { OF_TRIALS, OF_DATA, OF_SPEED } ObservationKind;

typedef struct {
  ObservationKind kind;
  int from, to; /* world ranks */
  LinkOutcome outcome;
  double rate, bar; /* in a test of speed; bytes in a second */
  bool unsure;      /* the bar rests on one rank, which may be an outlier */
  int round; /* of the test, which is repeated until two rounds agree; observe_link sets it */
} LinkObservation;

/* All zeros is an empty list. */
typedef struct {
  int count;
  LinkObservation *items;
  int round; /* the latest, also if it has added nothing */
} LinkObservations;

void observe_link(LinkObservations *all, LinkObservation one);

/* Whether another round would tell nothing: just those links failed in the latest round that did in
 * the one before. */
bool rounds_agree(LinkObservations *all);

/* Adds the findings from the observations of one kind. `culprits` marks the ranks that are already
 * known to fail in this way, which explains the failures of their links; those that this finds are
 * added. */
void diagnose_links(const Machine *machine, LinkObservations *all, ObservationKind kind,
                    bool *culprits, Findings *findings);

#endif
