/* --accept. Most stages are one of the other modes, with options of its own. Each runs on the ranks
 * that the findings so far have left fit for it. */
#include "hpl/xhpl/run/runner.h"

#include "hpl/xhpl/base/say.h"
#include "hpl/xhpl/judge/inventory.h"
#include "hpl/xhpl/report/report.h"
#include "hpl/xhpl/run/pairs.h"

#include <limits.h>
#include <stdlib.h>

/* Large, so there is one of each for all stages. */
static Options options;
static Plan plan;

/* What the earlier stages have measured. */
static GpuSpeed *speeds;
static LinkEvidence link_evidence;
static HardwareResult *coverage;

/* Returns how many ranks have a team. */
static int form_teams(Machine *machine, const Options *given, AcceptStage stage) {
  int ranks = machine->world->size;
  bool *left_out = allocate((size_t)ranks, sizeof *left_out);
  if (is_root(machine)) choose_left_out(machine, report_diagnoses(), stage, left_out);
  group_broadcast(machine->world, left_out, (size_t)ranks * sizeof *left_out);
  int taken = 0;
  for (int r = 0; r < ranks; r++) taken += !left_out[r];
  accept_options(&options, given, stage, machine->use_gpu, taken == ranks);
  machine_form_teams(machine, (Each)options.each, left_out);
  free(left_out);
  return taken;
}

static bool teams_work(const Machine *machine) {
  for (int r = 0; r < machine->world->size; r++)
    if (machine->ranks[r].team != NO_TEAM && machine->ranks[r].gpu_state == GPU_BROKEN)
      return false;
  return true;
}

static bool test_hardware(Machine *machine, const Options *given, bool of_memory, Status *status) {
  if (!close_links(machine)) return false;
  machine_measure(machine);
  if (!teams_work(machine)) return false;
  status_add(status, run_hardware_test(machine, of_memory, accept_sm_seconds(given), coverage));
  return true;
}

/* Makes the stage's plan and opens its links. Returns false if it cannot run: for a GPU that has
 * just failed, or after a finding that says why. */
static bool prepare(Machine *machine, const Plan *given, AcceptStage stage, Status *status) {
  char error[MESSAGE_BYTES];
  plan = *given;
  if (!close_links(machine)) return false;
  bool settled = plan_resolve_grids(&plan, &options, machine, error);
  const char *refusal =
      open_links(machine, settled && stage != ACCEPT_PROBE ? &plan : NULL, NULL, &options);
  if (is_root(machine)) {
    report_transports(&options);
    status_add(status,
               report_and_free(machine, judge_open_links(machine, refusal, &link_evidence)));
  }
  /* One changed message does not tell whose fault it is, so the links are tested again first. */
  if (!group_all(machine->world, rounds_agree(&link_evidence.seen))) {
    run_links(machine, &options, &link_evidence, status);
    return false;
  }
  evidence_clear(&link_evidence);
  if (refusal) return false;
  machine_measure(machine);
  if (!teams_work(machine)) return false;
  if (settled && plan_resolve(&plan, &options, machine, error) == STATUS_OK) return true;
  Findings findings = {0};
  if (is_root(machine)) findings_add(&findings, FINDING_UNTESTED, (Subject){0}, "%s", error);
  status_add(status, report_and_free(machine, findings));
  return false;
}

/* False if the stage could not run on these teams. */
static bool try_stage(Machine *machine, const Plan *given_plan, const Options *given,
                      AcceptStage stage, Status *status) {
  AcceptStage test = accept_test_of(stage);
  if (test == ACCEPT_LINKS) return run_links(machine, &options, &link_evidence, status);
  if (test == ACCEPT_MEMORY || test == ACCEPT_SMS)
    return test_hardware(machine, given, test == ACCEPT_MEMORY, status);
  if (!prepare(machine, given_plan, stage, status)) return false;
  Status found = (stage == ACCEPT_PROBE ? run_probe : run_plan)(machine, &plan, &options, speeds);
  status_add(status, found);
  return found != STATUS_SKIPPED ||
         group_all(machine->world, !is_root(machine) || report_stage_rounds() > 0);
}

/* A stage that cannot run for a part's fault is tried again without that part. */
static StageVerdict run_stage(Machine *machine, const Plan *given_plan, const Options *given,
                              AcceptStage stage, Status *status) {
  if (!accept_needs(given, stage, machine->use_gpu, machine->world->size, usual_node_size(machine)))
    return STAGE_NOT_NEEDED;
  bool needs_two = accept_test_of(stage) == ACCEPT_LINKS && machine->world->size > 1;
  bool ran = false;
  for (int before = INT_MAX; !ran;) {
    int taken = form_teams(machine, given, stage);
    if (taken >= before) break;
    before = taken;
    if (is_root(machine)) report_stage_teams(machine);
    if (taken == 0 || (taken == 1 && needs_two)) break;
    ran = try_stage(machine, given_plan, given, stage, status);
    status_add(status, report_dead_gpus(machine, false));
  }
  if (is_root(machine) && stage == ACCEPT_LINKS && nodes_with_teams(machine) == 1 &&
      machine_has_several_nodes(machine))
    report_and_free(machine, judge_uncleared(machine, report_diagnoses(),
                                             "no other node was left to test its links with"));
  group_broadcast(machine->world, status, sizeof *status);
  return !ran ? STAGE_UNTESTED : *status == STATUS_OK ? STAGE_PASSED : STAGE_FAILED;
}

Status run_acceptance(Machine *machine, const Plan *given, const Options *given_options,
                      Status so_far) {
  const Group *world = machine->world;
  speeds = allocate((size_t)world->size, sizeof *speeds);
  coverage = allocate((size_t)world->size, sizeof *coverage);
  Status all = STATUS_OK;
  bool complete = true;
  warn_of_time_limit(machine, "the burn-in", (Subject){0}, given_options->duration);
  for (AcceptStage stage = 0; stage < ACCEPT_STAGES; stage++) {
    Status status = STATUS_OK;
    StageVerdict verdict = STAGE_PASSED;
    if (is_root(machine)) report_stage_begin(stage, speeds);
    if (stage == ACCEPT_INVENTORY) {
      if (is_root(machine)) status = status_of_both(so_far, take_inventory(machine, given_options));
      status_add(&status, report_dead_gpus(machine, true));
      group_broadcast(world, &status, sizeof status);
      if (status != STATUS_OK) verdict = STAGE_FAILED;
    } else {
      verdict = run_stage(machine, given, given_options, stage, &status);
    }
    if (is_root(machine)) report_stage_end(verdict);
    complete &= verdict != STAGE_UNTESTED;
    status_add(&all, status);
    fatal_remember(status);
    if (!group_all(world, !output_failed())) return STATUS_BAD_INPUT;
  }
  if (is_root(machine) && machine->use_gpu) report_coverage(machine, coverage);
  return all == STATUS_OK && !complete ? STATUS_SKIPPED : all;
}
