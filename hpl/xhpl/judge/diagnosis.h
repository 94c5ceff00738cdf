/* Decides which nodes the findings point at. A test only says what failed and which parts that
 * exercised; nothing else, in xhpl or in xhpl-report, picks a node to drain for it.
 *
 * A part is a GPU, an adapter, a link or a node. A node is to be drained (taken out of service) if
 * every smallest explanation of a failure has a part in it, and is a suspect if only some have. A
 * failure of ranks on several nodes is open at first, since a later test may explain it. If none
 * has by the end of the run, its nodes are suspects. */
#ifndef XHPL_JUDGE_DIAGNOSIS_H
#define XHPL_JUDGE_DIAGNOSIS_H

#include "hpl/xhpl/base/finding.h"
#include "hpl/xhpl/machine/machine.h"
#include "hpl/xhpl/watch/notices.h"

/* How a failure shows. One can explain another only if it shows in the same way. */
typedef enum { SYMPTOM_OTHER, SYMPTOM_WRONG, SYMPTOM_SLOW } Symptom;

typedef struct {
  Finding finding;       /* with the ranks that it exercised listed */
  Ranks drain, suspects; /* nodes */
  bool open;             /* it spans several nodes, so it names none yet */
} Diagnosis;

/* Diagnoses one of a test's findings. The teams must still be those of that test. */
Diagnosis diagnose(const Machine *machine, const Findings *findings, int index);

/* Those of a run so far. All zeros is an empty list. */
typedef struct {
  int count;
  Diagnosis *items;
} Diagnoses;

/* Whether another round or stage has had the same finding about the same part. */
bool diagnoses_have(const Diagnoses *so_far, const Finding *finding);
void diagnoses_add(Diagnoses *so_far, Diagnosis diagnosis); /* frees one that they have */

/* A new array, by world rank, that marks the GPUs that are known to fail in this way. */
bool *known_culprits(const Machine *machine, const Diagnoses *so_far, Symptom symptom);

/* A finding `suspect` for each open failure that no other failure explains. */
Findings judge_unexplained(const Machine *machine, const Diagnoses *so_far);

typedef enum { NODE_CLEAR, NODE_SUSPECT, NODE_DRAIN } NodeVerdict;

/* A new array that gives the gravest verdict on each node, at its first rank. */
NodeVerdict *node_verdicts(const Machine *machine, const Diagnoses *so_far);

/* Which part ended a run early, from what the ranks have told rank 0. No finding if they report no
 * failure, as after a signal. */
Findings judge_ending(const Machine *machine, const Notice *notices, int count);

#endif
