#include "hpl/xhpl/judge/probe.h"

#include "hpl/xhpl/judge/criteria.h"
#include "hpl/xhpl/judge/rates.h"

#include <math.h>
#include <string.h>

const char *const GEMM_NAMES[PROBE_GEMMS] = {"fp64",         "fp32", "tf32", "fp16",
                                             "fp16_batched", "bf16", "fp8",  "int8"};
const char *const LINK_NAMES[LINKS] = {"device", "upload", "download", "row", "column"};

Findings judge_probe_size(int order, Budget budget) {
  Findings findings = {0};
  double bytes = probe_gemm_bytes(order);
  if (bytes > budget.device || bytes / 2 > budget.host)
    findings_add(&findings, FINDING_SKIPPED, (Subject){.n = order},
                 "a probe of n=%d needs device_bytes=%.0f and half that on the host; each rank has "
                 "device_bytes=%.0f host_bytes=%.0f",
                 order, bytes, budget.device, budget.host);
  return findings;
}

Findings judge_probes(const Probe *probes, int ranks, int order) {
  Findings findings = {0};
  for (int rank = 0; rank < ranks; rank++) {
    Subject about = {.part = PART_RANK, .rank = rank, .n = order};
    if (probes[rank].failed) {
      findings_add(&findings, FINDING_DEVICE_FAILED, about, "the GPU failed in the probe");
      continue;
    }
    for (int kind = 0; kind < PROBE_GEMMS; kind++) {
      const ProbeCheck *check = &probes[rank].gemms[kind].check;
      if (check->wrong > 0)
        findings_add(&findings, FINDING_WRONG_ANSWER, about,
                     "the probe's %s product is wrong: error=%.1e wrong_entries=%.0f, the first at "
                     "row=%.0f column=%.0f",
                     GEMM_NAMES[kind], check->error, (double)check->wrong, (double)check->row,
                     (double)check->column);
    }
  }
  return findings;
}

/* The rates that depend on one GPU alone: its GEMMs, and then its copies. */
enum { FIGURES = PROBE_GEMMS + LINK_ROW };

static double figure_of(const Probe *probe, int figure) {
  if (probe->failed) return NAN;
  if (figure >= PROBE_GEMMS) return probe->links[figure - PROBE_GEMMS] / 1e9;
  return probe->gemms[figure].check.wrong ? NAN : probe->gemms[figure].operations_per_second / 1e12;
}

/* Copies to and from the host go by the median alone: by design some GPUs may have a bus to
 * themselves, where most share one. */
static Bars bars_of_model(const Machine *machine, const Probe *probes, const char *name, int figure,
                          Criteria criteria) {
  Rates rates = {0};
  for (int rank = 0; rank < machine->world->size; rank++)
    if (strcmp(machine->ranks[rank].gpu.name, name) == 0 &&
        !isnan(figure_of(&probes[rank], figure)))
      rates_add(&rates, figure_of(&probes[rank], figure));
  bool uses_bus = figure > PROBE_GEMMS + LINK_DEVICE;
  double share = uses_bus ? criteria.copy_share : criteria.work_share;
  double by_median = share * rates_quantile(rates, 0.5);
  Bars bars = bars_among(rates, share);
  bars.doubtful = uses_bus || !findings_are_strict() ? by_median : fmax(by_median, bars.doubtful);
  rates_free(&rates);
  return bars;
}

static bool some_share_a_gpu(const Machine *machine) {
  for (int rank = 0; rank < machine->world->size; rank++)
    if (machine->ranks[rank].gpu_owner != rank && machine->ranks[rank].team != NO_TEAM) return true;
  return false;
}

Findings judge_probe_rates(const Machine *machine, const Options *options, const Probe *probes,
                           int order, double seconds) {
  Findings findings = {0};
  Criteria criteria = criteria_of(options);
  if (seconds < criteria.shortest_seconds || some_share_a_gpu(machine)) return findings;
  Bars bars[FIGURES];
  for (int rank = 0; rank < machine->world->size; rank++) {
    const char *name = machine->ranks[rank].gpu.name;
    bool new_model = rank == 0 || strcmp(name, machine->ranks[rank - 1].gpu.name) != 0;
    int worst = -1;
    double least = 1;
    for (int f = 0; f < FIGURES; f++) {
      if (new_model) bars[f] = bars_of_model(machine, probes, name, f, criteria);
      double of_bar = figure_of(&probes[rank], f) / bars[f].doubtful;
      if (of_bar < least) {
        least = of_bar;
        worst = f;
      }
    }
    if (worst < 0) continue;
    bool is_gemm = worst < PROBE_GEMMS;
    double found = figure_of(&probes[rank], worst);
    findings_add_measured(
        &findings, FINDING_SLOW_PROBE, (Subject){.part = PART_RANK, .rank = rank, .n = order},
        found, bars[worst].doubtful, "the probe's %s=%s ran at %s=%.4g, under the bar of %.4g",
        is_gemm ? "gemm" : "link", is_gemm ? GEMM_NAMES[worst] : LINK_NAMES[worst - PROBE_GEMMS],
        is_gemm ? "teraops" : "gigabytes_per_second", found, bars[worst].doubtful)
        ->cause = found < bars[worst].sure ? CAUSE_PART : CAUSE_UNSURE;
  }
  return findings;
}
