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

/* These two give a status that counts on rank 0 only. */

static Status conclude_links(const Runner *runner, Links *links) {
  if (!is_root(runner->machine)) return STATUS_OK;
  LinkEvidence evidence = {0};
  observe_pairs(&evidence, runner->machine, runner->options, links);
  Findings findings = judge_links(runner->machine, &evidence, report_diagnoses());
  judge_link_criterion(&findings, runner->options, links);
  report_links(runner->machine, links, &findings);
  return findings_close(&findings);
}

static Status conclude_probes(const Runner *runner, const Probe *mine, int order, double seconds) {
  const Machine *machine = runner->machine;
  Probe *all = group_gather(machine->world, mine, sizeof *mine, false);
  if (!all) return STATUS_OK;
  Findings findings = judge_probes(all, machine->world->size, order);
  report_probes(machine, all, order, &findings);
  Status status = findings_close(&findings);
  findings = judge_probe_rates(machine, runner->options, all, order, seconds);
  if (runner->speeds)
    findings_take(&findings, judge_probe_speeds(machine, all, order, runner->speeds));
  free(all);
  return status_of_both(status, report_and_free(machine, findings));
}

static Status probe_order(const Runner *runner, int order) {
  const Machine *machine = runner->machine;
  Findings too_large = judge_probe_size(order, runner->budget);
  if (too_large.count > 0) {
    if (is_root(machine)) report_skipped_probe(machine, &too_large);
    return findings_close(&too_large);
  }
  double seconds = runner->options->duration ? runner->options->duration : 1;
  Probe mine = measure(machine, order, seconds);
  /* An acceptance test first leaves out the GPUs that have failed here. */
  if (runner->options->accept || !group_all(machine->world, !mine.failed))
    return conclude_probes(runner, &mine, order, seconds);
  Links links = pair_up(machine, runner->grid, (Ranks){0});
  test_links(machine, &links, probe_copy_bytes(order));
  if (runner->grid) mine.links[LINK_ROW] = rate_to_next(&links, runner->grid->row);
  if (runner->grid) mine.links[LINK_COLUMN] = rate_to_next(&links, runner->grid->column);
  Status status = conclude_probes(runner, &mine, order, seconds);
  status_add(&status, conclude_links(runner, &links));
  links_free(&links);
  return status;
}

Status run_probe(const Machine *machine, const Plan *plan, const Options *options,
                 GpuSpeed *speeds) {
  Runner runner = {.machine = machine, .plan = plan, .options = options, .speeds = speeds};
  runner.grid = plan_grid(plan, machine, 0);
  runner.budget = machine_budget(machine, machine->world->size);
  Status status = STATUS_OK;
  for (int i = 0; i < plan->n.count; i++) {
    Decision decision = {.status = probe_order(&runner, (int)max64(plan->n.values[i], 1))};
    status_add(&status, broadcast_decision(&runner, decision).status);
  }
  grid_free(runner.grid);
  return status;
}
