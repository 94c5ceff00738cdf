#include "hpl/xhpl/judge/diagnosis.h"

#include <stdlib.h>

static bool *new_mask(const Machine *machine) {
  return allocate((size_t)machine->world->size, sizeof(bool));
}

static bool is_about(const Machine *machine, const Finding *finding, int rank) {
  const Subject *about = &finding->about;
  if (about->part == PART_RANK) return rank == about->rank || rank == finding->peer;
  if (about->part == PART_HOST) return machine->ranks[rank].node == about->rank;
  return about->group_size == 0 || machine_in_group(machine, about->rank, about->group_size, rank);
}

static void mark_exercised(const Machine *machine, const Finding *finding, bool *mask) {
  for (int i = 0; i < finding->exercised.count; i++) mask[finding->exercised.items[i]] = true;
  for (int r = 0; r < machine->world->size && finding->exercised.count == 0; r++)
    mask[r] |= is_about(machine, finding, r);
}

/* Frees the mask. */
static Ranks mask_to_ranks(const Machine *machine, bool *mask) {
  Ranks ranks = {0};
  for (int r = 0; r < machine->world->size; r++)
    if (mask[r]) ranks_add(&ranks, r);
  free(mask);
  return ranks;
}

static Ranks nodes_of(const Machine *machine, Ranks ranks) {
  bool *mask = new_mask(machine);
  for (int i = 0; i < ranks.count; i++) mask[machine->ranks[ranks.items[i]].node] = true;
  return mask_to_ranks(machine, mask);
}

/* A new array that marks the ranks that have a finding of this kind. */
static bool *failing_ranks(const Machine *machine, const Findings *findings, FindingKind kind) {
  bool *mask = new_mask(machine);
  for (const Finding *f = findings->items; f < findings->items + findings->count; f++) {
    if (f->kind != kind) continue;
    mask[f->about.rank] = true;
    if (f->peer >= 0) mask[f->peer] = true;
    for (int r = 0; r < machine->world->size && f->about.part != PART_RANK; r++)
      mask[r] |= is_about(machine, f, r);
  }
  return mask;
}

/* A new array that gives, at each node's first rank, its rank with the same node-local index as
 * `rank`, or else its last. */
static int *counterparts_of(const Machine *machine, int rank) {
  const RankInfo *ranks = machine->ranks;
  int *found = allocate((size_t)machine->world->size, sizeof *found);
  int *seen = allocate((size_t)machine->world->size, sizeof *seen);
  int local_rank = 0;
  for (int r = 0; r < rank; r++) local_rank += ranks[r].node == ranks[rank].node;
  for (int r = 0; r < machine->world->size; r++)
    if (seen[ranks[r].node]++ <= local_rank) found[ranks[r].node] = r;
  free(seen);
  return found;
}

static bool had_the_same_test(const RankInfo *other, const RankInfo *subject) {
  return other->team != NO_TEAM &&
         (other->gpu_state == GPU_WORKING || subject->gpu_state != GPU_WORKING) &&
         (other->inventory.known || !subject->inventory.known);
}

/* Nodes do not all break alike at once, and in the same slot. A bar that is too high, their design,
 * the site's cooling or a bug of ours is then the smaller explanation, and draining would empty the
 * machine. */
static bool all_fail_alike(const Machine *machine, const Findings *findings,
                           const Finding *finding) {
  const RankInfo *subject = &machine->ranks[finding->about.rank];
  bool *failing = failing_ranks(machine, findings, finding->kind);
  int *counterparts = counterparts_of(machine, finding->about.rank);
  bool one_fails = false;
  bool one_passes = false;
  for (int node = 0; node < machine->world->size; node++) {
    if (machine->ranks[node].node != node || node == subject->node) continue;
    const RankInfo *other = &machine->ranks[counterparts[node]];
    bool fails = failing[counterparts[node]] || failing[other->gpu_owner];
    one_fails |= fails;
    one_passes |= !fails && had_the_same_test(other, subject);
  }
  free(failing);
  free(counterparts);
  return one_fails && !one_passes;
}

Diagnosis diagnose(const Machine *machine, const Findings *findings, int index) {
  const Finding *finding = &findings->items[index];
  Diagnosis diagnosis = {.finding = *finding};
  diagnosis.finding.exercised = (Ranks){0};
  if (finding_level(finding) != LEVEL_FAIL || finding->cause == CAUSE_NO_PART) return diagnosis;
  bool *mask = new_mask(machine);
  mark_exercised(machine, finding, mask);
  diagnosis.finding.exercised = mask_to_ranks(machine, mask);
  Ranks nodes = nodes_of(machine, diagnosis.finding.exercised);
  Cause cause = finding->cause;
  if (cause == CAUSE_PART && nodes.count == 1 && all_fail_alike(machine, findings, finding))
    cause = CAUSE_UNSURE;
  diagnosis.open = cause == CAUSE_PART && nodes.count > 1;
  for (int i = 0; i < nodes.count && !diagnosis.open; i++) {
    bool is_far_end =
        cause == CAUSE_PART_OR_LINK && nodes.items[i] != machine->ranks[finding->about.rank].node;
    ranks_add(cause == CAUSE_UNSURE || is_far_end ? &diagnosis.suspects : &diagnosis.drain,
              nodes.items[i]);
  }
  ranks_free(&nodes);
  return diagnosis;
}

static bool is_of_a_link(const Finding *finding) {
  return finding->kind == FINDING_SLOW_LINK || finding->kind == FINDING_CORRUPT_LINK;
}

bool diagnoses_have(const Diagnoses *so_far, const Finding *finding) {
  const Subject *about = &finding->about;
  bool is_of_a_path =
      finding->kind == FINDING_PATH_FAILED || finding->kind == FINDING_TRANSPORT_FAILED;
  bool recurs = about->round > 0 || is_of_a_path || is_of_a_link(finding) ||
                finding->kind == FINDING_PARTLY_TESTED;
  for (int i = 0; i < so_far->count && recurs; i++) {
    const Finding *old = &so_far->items[i].finding;
    if (old->kind == finding->kind && old->about.part == about->part &&
        old->about.rank == about->rank && old->about.group_size == about->group_size &&
        (old->peer == finding->peer || is_of_a_path) && old->cause == finding->cause &&
        (old->kind != FINDING_XID || old->measured == finding->measured))
      return true;
  }
  return false;
}

void diagnoses_add(Diagnoses *so_far, Diagnosis diagnosis) {
  if (diagnoses_have(so_far, &diagnosis.finding)) {
    ranks_free(&diagnosis.finding.exercised);
    ranks_free(&diagnosis.drain);
    ranks_free(&diagnosis.suspects);
    return;
  }
  so_far->items = reallocate(so_far->items, (size_t)so_far->count + 1, sizeof diagnosis);
  so_far->items[so_far->count++] = diagnosis;
}

static Symptom symptom_of(const Finding *finding) {
  switch (finding->kind) {
  case FINDING_UNCORRECTED_ECC:
  case FINDING_POOR_FACTORS:
    return SYMPTOM_WRONG;
  case FINDING_TOO_HOT:
  case FINDING_HARDWARE_SLOWDOWN:
  case FINDING_NARROW_PCIE:
    return SYMPTOM_SLOW;
  default:
    return finding_status(finding) == STATUS_WRONG_ANSWER ? SYMPTOM_WRONG
           : finding_status(finding) == STATUS_TOO_SLOW   ? SYMPTOM_SLOW
                                                          : SYMPTOM_OTHER;
  }
}

bool *known_culprits(const Machine *machine, const Diagnoses *so_far, Symptom symptom) {
  bool *mask = new_mask(machine);
  for (int i = 0; i < so_far->count; i++) {
    const Finding *finding = &so_far->items[i].finding;
    if (so_far->items[i].drain.count > 0 && finding->exercised.count == 1 &&
        !is_of_a_link(finding) && symptom_of(finding) == symptom)
      mask[finding->exercised.items[0]] = true;
  }
  return mask;
}

/* An open failure is explained by one with the same symptom on some of the same ranks. If that is
 * open too, it must have fewer ranks or be the earlier, so that two cannot explain each other. */
static bool explains(const Diagnosis *other, const Diagnosis *open, const bool *exercised) {
  const Ranks *parts = &other->finding.exercised;
  int count = open->finding.exercised.count;
  int common = 0;
  for (int i = 0; i < parts->count; i++) common += exercised[parts->items[i]];
  if (common == 0 || symptom_of(&other->finding) != symptom_of(&open->finding)) return false;
  return !other->open || (common == parts->count && (common < count || other < open));
}

Findings judge_unexplained(const Machine *machine, const Diagnoses *so_far) {
  Findings findings = {0};
  for (int i = 0; i < so_far->count; i++) {
    const Diagnosis *open = &so_far->items[i];
    if (!open->open) continue;
    bool *exercised = new_mask(machine);
    mark_exercised(machine, &open->finding, exercised);
    bool explained = false;
    for (int j = 0; j < so_far->count; j++)
      explained |= explains(&so_far->items[j], open, exercised);
    Ranks ranks = mask_to_ranks(machine, exercised);
    if (explained)
      ranks_free(&ranks);
    else
      findings_add(&findings, FINDING_SUSPECT, (Subject){0},
                   "no test has shown which of ranks=%d is behind kind=%s: %.300s", ranks.count,
                   finding_name(&open->finding), open->finding.message)
          ->exercised = ranks;
  }
  return findings;
}

NodeVerdict *node_verdicts(const Machine *machine, const Diagnoses *so_far) {
  NodeVerdict *verdicts = allocate((size_t)machine->world->size, sizeof *verdicts);
  for (int d = 0; d < so_far->count; d++) {
    const Diagnosis *old = &so_far->items[d];
    for (int i = 0; i < old->drain.count; i++) verdicts[old->drain.items[i]] = NODE_DRAIN;
    for (int i = 0; i < old->suspects.count; i++)
      if (!verdicts[old->suspects.items[i]]) verdicts[old->suspects.items[i]] = NODE_SUSPECT;
  }
  return verdicts;
}
