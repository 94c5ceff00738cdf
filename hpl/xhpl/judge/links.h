/* The point-to-point test between pairs of ranks: what it measures, and the findings from it. */
#ifndef XHPL_JUDGE_LINKS_H
#define XHPL_JUDGE_LINKS_H

#include "hpl/xhpl/input/options.h"
#include "hpl/xhpl/judge/diagnosis.h"
#include "hpl/xhpl/judge/link_diagnosis.h"

typedef enum { PAIR_OK, PAIR_SLOW, PAIR_CORRUPT, PAIR_VERDICTS } PairVerdict;

/* All doubles, so that they can be summed over the ranks. */
typedef struct {
  double rates[2];   /* bytes in a second, as each end sends; NaN if no path works */
  double latency;    /* seconds for a small message, one way */
  double corrupt[2]; /* 1 if what that end sent arrived changed */
  double transport;  /* a TransportKind */
} PairFigures;

typedef struct {
  int ends[2]; /* world ranks, the lower first */
  bool within; /* one node */
  int batch;   /* the pairs of one batch have no rank in common, and are tested at once */
  int load;    /* the most pairs of its batch that use one of its nodes, and may share an adapter */
  PairVerdict verdict;
} Pair;

typedef struct {
  int count, batches;
  Pair *pairs;
  PairFigures *figures; /* one for each pair, once they are tested */
  double bytes;         /* of a message */
} Links;

/* Of the slower direction. */
double link_rate(const PairFigures *figures);

/* What the rounds of the test have shown. All zeros is nothing. */
enum { MAX_LOAD = 16 };
typedef struct {
  LinkObservations seen;
  /* The highest bars of each class of link so far, so that no later test asks for less. */
  struct LinkBars {
    double usual, fastest;
  } bars[2][TRANSPORTS][MAX_LOAD + 1];
} LinkEvidence;

/* Adds the trial messages of the open transport, if some path changed one. */
void observe_trials(LinkEvidence *evidence);

/* Adds the pairs' figures, and sets each pair's load and verdict. */
void observe_pairs(LinkEvidence *evidence, const Machine *machine, const Options *options,
                   Links *links);

void evidence_clear(LinkEvidence *evidence); /* but for its bars */

/* A new array, by world rank, that marks the first rank of each node at an end of a failed link. */
bool *nodes_with_failed_links(const LinkEvidence *evidence, const Machine *machine);

/* Clears the evidence. */
Findings judge_links(const Machine *machine, LinkEvidence *evidence, const Diagnoses *so_far);

/* Adds a finding if --min-link-gbs has nothing to be held against. */
void judge_link_criterion(Findings *findings, const Options *options, const Links *links);

#endif
