#include "hpl/xhpl/judge/round.h"

enum { MAX_SOUND_ITERATIONS = 6 }; /* of HPL-MxP, which usually takes four or fewer */

static bool leads_group(const Machine *machine, int rank) {
  return machine->ranks[rank].team == rank;
}

/* A wrong answer must reach the classic log, where it is looked for. A group without a time gives
 * the log nothing to show, so it comes last. */
static int priority_in_log(const Result *result) {
  if (result->device_failed || result->verdict == VERDICT_SKIPPED) return 0;
  return result->verdict == VERDICT_FAILED ? 2 : 1;
}

/* The slowest of the groups with the highest priority. */
static const Result *result_to_show(const Machine *machine, const Result *results) {
  int first = 0;
  while (!leads_group(machine, first)) first++;
  const Result *shown = &results[first];
  for (int rank = first; rank < machine->world->size; rank++) {
    if (!leads_group(machine, rank)) continue;
    const Result *result = &results[rank];
    int difference = priority_in_log(result) - priority_in_log(shown);
    if (difference > 0 || (difference == 0 && result->gflops < shown->gflops)) shown = result;
  }
  return shown;
}

static Verdict overall_verdict(const Machine *machine, const Round *round) {
  Verdict overall = round->shown->verdict;
  for (int rank = 0; rank < machine->world->size && overall != VERDICT_FAILED; rank++) {
    const Result *result = &round->results[rank];
    if (result->round > 0 &&
        (result->verdict == VERDICT_FAILED || result->verdict == VERDICT_SKIPPED))
      overall = result->verdict;
  }
  return overall;
}

/* Sound hardware cannot meet every threshold that a file may give, nor any with too few mantissa
 * bits. */
static bool sound_hardware_might_fail(const Result *result) {
  const Check *check = &result->check;
  double limit = result->problem.mantissa_bits ? INFINITY : USUAL_THRESHOLD;
  return check->residual < limit && check->sample_residual < limit && !check->fault.found &&
         !result->differs;
}

static void judge_group(const Machine *machine, const Result *result, int leader,
                        Findings *findings) {
  Subject group = about_group(about_round(result), leader, &result->problem);
  Subject solvers = group;
  if (machine->each == EACH_NONE) solvers.part = PART_NONE;
  if (result->device_failed)
    findings_add(findings, FINDING_DEVICE_FAILED, group, "%s", result->reason)->cause =
        result->unsupported ? CAUSE_NO_PART : CAUSE_PART;
  else if (result->verdict == VERDICT_FAILED)
    findings_add(findings, FINDING_WRONG_ANSWER, solvers, "%s", result->reason)->cause =
        sound_hardware_might_fail(result) ? CAUSE_NO_PART : CAUSE_PART;
  else if (result->verdict == VERDICT_SKIPPED)
    findings_add(findings, FINDING_SKIPPED, solvers, "%s", result->reason);
}

static void judge_outcomes(const Machine *machine, Round *round) {
  const Result *shown = round->shown;
  /* Then no group solved or failed, and one finding speaks for all. */
  if (shown->verdict == VERDICT_SKIPPED && round->overall == VERDICT_SKIPPED) {
    findings_add(&round->outcomes, FINDING_SKIPPED, about_round(shown), "%s", shown->reason);
    return;
  }
  for (int rank = 0; rank < machine->world->size; rank++)
    if (leads_group(machine, rank))
      judge_group(machine, &round->results[rank], rank, &round->outcomes);
  if (shown->verdict == VERDICT_UNCHECKED)
    findings_add(&round->outcomes, FINDING_UNCHECKED, about_round(shown),
                 "the answer was not checked against a threshold, since threshold=%g",
                 shown->problem.threshold);
}

/* GMRES makes up for products that are wrong by some percent, alike in every round. Only its count
 * of iterations shows them, and that says nothing under a tighter threshold. */
static void judge_refinement(const Machine *machine, const Result *result, int leader,
                             Findings *findings) {
  const Problem *problem = &result->problem;
  int iterations = result->check.refinement.iterations;
  bool tightened = problem->threshold > 0 && problem->threshold < USUAL_THRESHOLD;
  if (!result_has_rate(result) || tightened || iterations <= MAX_SOUND_ITERATIONS) return;
  Subject about = about_solvers(about_round(result), leader, problem, machine->each == EACH_NONE);
  findings_add_measured(findings, FINDING_POOR_FACTORS, about, iterations, MAX_SOUND_ITERATIONS,
                        "the answer is right, but it took iterations=%d, where sound "
                        "factors need at most %d; suspect the products that made them",
                        iterations, MAX_SOUND_ITERATIONS);
}

Round judge_round(const Machine *machine, const Options *options, const Result *results) {
  Round round = {.results = results, .shown = result_to_show(machine, results)};
  round.overall = overall_verdict(machine, &round);
  judge_outcomes(machine, &round);
  for (int rank = 0; rank < machine->world->size; rank++) {
    const Result *result = &results[rank];
    if (result->has_telemetry)
      judge_health(&result->telemetry, &machine->ranks[rank], options,
                   about_rank(about_round(result), rank), &round.health);
    judge_faults(machine, results, rank, &round.faults);
    if (!leads_group(machine, rank)) continue;
    judge_stragglers(machine, options, results, rank, &round.doubts);
    judge_refinement(machine, result, rank, &round.doubts);
  }
  return round;
}

Status round_close(Round *round) {
  return status_of_both(
      status_of_both(findings_close(&round->outcomes), findings_close(&round->doubts)),
      status_of_both(findings_close(&round->health), findings_close(&round->faults)));
}

bool round_failed(const Round *round) {
  return findings_any_failure(&round->outcomes) || findings_any_failure(&round->health) ||
         findings_any_failure(&round->faults);
}

void mark_tested_gpus(const Machine *machine, const Result *results, bool *tested) {
  for (int rank = 0; rank < machine->world->size; rank++) {
    const Result *result = &results[rank];
    if (result->round > 0 && result->problem.use_gpu)
      tested[machine->ranks[rank].gpu_owner] |=
          !result_has_rate(result) || result->own_gpu_flops > 0;
  }
}

Findings judge_untested_gpus(const Machine *machine, const bool *tested) {
  Findings findings = {0};
  for (int r = 0; r < machine->world->size; r++) {
    const RankInfo *rank = &machine->ranks[r];
    if (rank->gpu_state == GPU_WORKING && rank->gpu_owner == r && rank->team != NO_TEAM &&
        !tested[r])
      findings_add(
          &findings, FINDING_UNTESTED_GPU, of_rank(r),
          "this GPU computed nothing, so it was not tested; the grid must take every rank, "
          "and the matrix must lie on the GPUs and give each some blocks");
  }
  return findings;
}
