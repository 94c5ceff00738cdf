#include "hpl/xhpl/judge/diagnosis.h"

/* When one rank is lost, the others hang or fail as a consequence. So only the most direct kind of
 * evidence that there is counts; these are in rising order. */
typedef enum { NO_EVIDENCE, WAITS, MAY_BE_SECONDARY, IS_STUCK, IS_LOST } Weight;

static Weight weight_of(const Notice *notice) {
  switch (notice->kind) {
  case NOTICE_WAITING:
    return WAITS;
  case NOTICE_ERROR:
    return MAY_BE_SECONDARY;
  case NOTICE_GPU_STUCK:
  case NOTICE_BUSY:
    /* One that works alone and is not past its deadline may only be slow. */
    return notice->final || !notice->alone ? IS_STUCK : NO_EVIDENCE;
  default:
    return notice->kind >= NOTICE_GPU_FAILED ? IS_LOST : NO_EVIDENCE;
  }
}

static int subject_of(const Notice *notice) {
  return notice->kind >= NOTICE_SILENT ? notice->peer : notice->from;
}

static bool has_finding(const Findings *findings, int rank) {
  for (int i = 0; i < findings->count; i++)
    if (findings->items[i].about.rank == rank) return true;
  return false;
}

/* `one_node` says that the evidence is all of one node. A GPU may be stuck behind a kernel that
 * waits for another's, and a rank in one call may only have been given too short a timeout. */
static Cause cause_of(const Notice *notice, bool one_node, bool has_other_nodes) {
  switch (notice->kind) {
  case NOTICE_UNSUPPORTED:
  case NOTICE_NO_MEMORY:
    return CAUSE_NO_PART;
  case NOTICE_GPU_STUCK:
    return one_node || notice->alone ? CAUSE_PART : CAUSE_UNSURE;
  case NOTICE_BUSY:
    return (one_node || notice->alone) && has_other_nodes ? CAUSE_PART : CAUSE_UNSURE;
  case NOTICE_GPU_FAILED:
  case NOTICE_SILENT:
  case NOTICE_DEAD:
    return one_node ? CAUSE_PART : CAUSE_UNSURE;
  default:
    return CAUSE_UNSURE;
  }
}

Findings judge_ending(const Machine *machine, const Notice *notices, int count) {
  Findings findings = {0};
  Weight most = NO_EVIDENCE;
  int node = -1;
  bool one_node = true;
  for (const Notice *notice = notices; notice < notices + count; notice++) {
    Weight weight = weight_of(notice);
    if (weight == NO_EVIDENCE || weight < most) continue;
    int here = machine->ranks[subject_of(notice)].node;
    one_node = weight > most || (one_node && here == node);
    most = weight;
    node = here;
  }
  for (const Notice *notice = notices; notice < notices + count && most != NO_EVIDENCE; notice++) {
    int rank = subject_of(notice);
    if (weight_of(notice) != most || has_finding(&findings, rank) ||
        (most == WAITS && findings.count > 0))
      continue;
    Finding *finding = findings_add(
        &findings, notice->kind == NOTICE_NO_MEMORY ? FINDING_SKIPPED : FINDING_RANK_LOST,
        of_rank(rank), "%s", notice->why);
    finding->cause = cause_of(notice, one_node, machine_has_several_nodes(machine));
    if (rank == notice->from) finding->peer = notice->peer;
  }
  return findings;
}
