/* --probe: what each rank's GPU and links can sustain. All ranks measure at once, as they would
 * work in a solve. */
#include "hpl/xhpl/run/runner.h"

#include "hpl/xhpl/report/report.h"
#include "hpl/xhpl/run/pairs.h"
#include "hpl/xhpl/watch/activity.h"

#include <math.h>
#include <stdlib.h>

size_t probe_copy_bytes(int order) {
  return (size_t)max64(4 * round_up(order, 16) * round_up(order, 16), 1 << 14);
}

static void team_barrier(const void *team) {
  group_barrier(team);
  activity_step();
}

static Probe measure(const Machine *machine, int order, double seconds) {
  bool works = machine->team != NULL;
  Probe probe = {.links = {NAN, NAN, NAN, NAN, NAN}};
  activity_phase("probe");
  for (int kind = 0; kind < PROBE_GEMMS; kind++) {
    probe.gemms[kind] = works ? probe_gemm((ProbeGemm)kind, order, seconds)
                              : (ProbeRate){.operations_per_second = NAN};
    activity_step();
  }
  activity_idle(!works);
  group_barrier(machine->world);
  activity_idle(false);
  if (!works) return probe;
  ProbeBandwidth bandwidth =
      probe_bandwidth(probe_copy_bytes(order), seconds / 4, team_barrier, machine->team);
  probe.links[LINK_DEVICE] = bandwidth.device;
  probe.links[LINK_UPLOAD] = bandwidth.upload;
  probe.links[LINK_DOWNLOAD] = bandwidth.download;
  probe.failed = gpu_failed();
  activity_step();
  return probe;
}

static void conclude_links(Runner *runner, Links *links) {
  LinkEvidence evidence = {0};
  observe_pairs(&evidence, runner->machine, runner->options, links);
  Findings findings = judge_links(runner->machine, &evidence, report_diagnoses());
  judge_link_criterion(&findings, runner->options, links);
  report_links(runner->machine, links, &findings);
  status_add(&runner->decision.status, findings_close(&findings));
}

static void conclude_probes(Runner *runner, const Probe *mine, int order, double seconds) {
  const Machine *machine = runner->machine;
  Probe *all = group_gather(machine->world, mine, sizeof *mine, false);
  if (!all) return;
  Findings findings = judge_probes(all, machine->world->size, order);
  report_probes(machine, all, order, &findings);
  status_add(&runner->decision.status, findings_close(&findings));
  runner_report(runner, judge_probe_rates(machine, runner->options, all, order, seconds));
  if (runner->speeds)
    runner_report(runner, judge_probe_speeds(machine, all, order, runner->speeds));
  free(all);
}

static void probe_order(Runner *runner, int order) {
  const Machine *machine = runner->machine;
  Findings too_large = judge_probe_size(order, runner->budget);
  if (too_large.count > 0) {
    if (is_root(machine)) report_skipped_probe(machine, &too_large);
    status_add(&runner->decision.status, findings_close(&too_large));
    return;
  }
  double seconds = runner->options->duration ? runner->options->duration : 1;
  Probe mine = measure(machine, order, seconds);
  /* An acceptance test first leaves out the GPUs that have failed here. */
  if (runner->options->accept || !group_all(machine->world, !mine.failed)) {
    conclude_probes(runner, &mine, order, seconds);
    return;
  }
  Links links = pair_up(machine, runner->grid, (Ranks){0});
  test_links(machine, &links, probe_copy_bytes(order));
  if (runner->grid) mine.links[LINK_ROW] = rate_to_next(&links, runner->grid->row);
  if (runner->grid) mine.links[LINK_COLUMN] = rate_to_next(&links, runner->grid->column);
  conclude_probes(runner, &mine, order, seconds);
  if (is_root(machine)) conclude_links(runner, &links);
  links_free(&links);
}

Status run_probe(const Machine *machine, const Plan *plan, const Options *options,
                 GpuSpeed *speeds) {
  Runner runner = {.machine = machine, .plan = plan, .options = options, .speeds = speeds};
  runner.grid = plan_grid(plan, machine, 0);
  runner.budget = machine_budget(machine, machine->world->size);
  for (int i = 0; i < plan->n.count; i++) {
    probe_order(&runner, (int)max64(plan->n.values[i], 1));
    broadcast_decision(&runner);
  }
  grid_free(runner.grid);
  return runner.decision.status;
}
