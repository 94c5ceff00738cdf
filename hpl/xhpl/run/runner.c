#include "hpl/xhpl/run/runner.h"

#include "hpl/solver/comm/buffer.h"
#include "hpl/xhpl/base/say.h"
#include "hpl/xhpl/judge/inventory.h"
#include "hpl/xhpl/judge/setup.h"
#include "hpl/xhpl/report/report.h"
#include "hpl/xhpl/watch/activity.h"
#include "hpl/xhpl/watch/trace.h"

void runner_take_grid(Runner *runner, int grid) {
  const Machine *machine = runner->machine;
  int size = plan_ranks(runner->plan, grid);
  grid_free(runner->grid);
  trace_forget(); /* this grid may leave the rank out */
  /* A rank that the grid leaves out may share its GPU with one that needs the memory. */
  if (machine->ranks[machine->world->me].team_rank >= size)
    buffer_reserve(machine->world->comm, 0, 0);
  runner->grid = plan_grid(runner->plan, machine, grid);
  runner->budget = machine_budget(machine, size);
}

void runner_offer_best(Runner *runner, const Problem *problem, double gflops) {
  if (gflops > runner->best.gflops) runner->best = (Best){*problem, gflops};
}

void runner_conclude(Runner *runner) {
  const Options *options = runner->options;
  bool chooses = options->tune || plan_test_count(runner->plan) > 1;
  bool has_best = runner->best.gflops > 0;
  if (chooses && has_best) report_best(&runner->best, options->estimate || options->tune);
  bool has_only_failed = !has_best && runner->decision.status != STATUS_OK;
  /* A lone test that has run is written as it was planned, even if it was not checked. */
  const Best *best = chooses || has_only_failed ? &runner->best : NULL;
  /* Where there was nothing to write, the tests' own status says why. */
  if (options->write_input && !report_input(runner->plan, best, options) && !has_only_failed)
    runner->decision.status = STATUS_BAD_INPUT;
}

void runner_open_trial(const Runner *runner, const Problem *problem, Trial *trial) {
  Budget own = machine_team_budget(runner->machine, problem->p * problem->q);
  Problem requested = *problem;
  if (own.device < runner->budget.device) place_problem(&requested, runner->budget);
  trial_open(trial, &requested, runner->grid, own);
}

Status report_and_free(const Machine *machine, Findings findings) {
  report_findings(machine, &findings);
  return findings_close(&findings);
}

void runner_report(Runner *runner, Findings findings) {
  status_add(&runner->decision.status, report_and_free(runner->machine, findings));
}

bool warn_of_time_limit(const Machine *machine, const char *what, Subject about, double seconds) {
  if (!is_root(machine)) return false;
  Findings findings = judge_time_limit(what, about, seconds);
  bool warns = findings.count > 0;
  report_and_free(machine, findings);
  return warns;
}

Status take_inventory(const Machine *machine, const Options *options) {
  if (options->accept || options->expect_gpus) report_inventory(machine);
  return report_and_free(machine, judge_inventory(machine, options));
}

Status report_dead_gpus(Machine *machine, bool absent) {
  machine_share_failures(machine, trial_first_failure());
  Status status = STATUS_OK;
  if (is_root(machine))
    status = report_and_free(machine, judge_dead_gpus(machine, report_diagnoses(), absent));
  group_broadcast(machine->world, &status, sizeof status);
  fatal_remember(status);
  return status;
}

Result *gather_results(const Runner *runner, const Result *mine) {
  activity_phase("reporting");
  activity_idle(!runner->grid || runner->options->each != EACH_NONE);
  Result *results = group_gather(runner->machine->world, mine, sizeof *mine, false);
  activity_idle(false);
  if (results) mark_tested_gpus(runner->machine, results, runner->tested);
  return results;
}

Status broadcast_decision(Runner *runner) {
  if (output_failed()) runner->decision = (Decision){.status = STATUS_BAD_INPUT, .stop = true};
  activity_phase("reporting");
  activity_idle(!runner->grid || runner->options->each != EACH_NONE);
  group_broadcast(runner->machine->world, &runner->decision, sizeof runner->decision);
  activity_idle(false);
  fatal_remember(runner->decision.status);
  return runner->decision.status;
}

Status advise(const Machine *machine, const Problem *problem) {
  static bool warned; /* the first test of a sweep stands for the others */
  Findings findings = warned ? (Findings){0} : judge_placement(problem);
  warned |= findings.count > 0;
  report_advice(machine, problem, &findings);
  return findings_close(&findings);
}
