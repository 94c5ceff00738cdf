#include "hpl/xhpl/judge/specification.h"

#include <math.h>
#include <stdio.h>

/* docs/validation.md sets these beside measured and published rates. */
static const struct {
  const char *name, *unit, *source;
  double least_share;
} RATES[] = {
    [RATE_DGEMM] = {"the probe's FP64 product", "gflops", "SMs, clock and default power limit",
                    0.6},
    [RATE_SOLVE] = {"its solve", "gflops", "SMs, clock and default power limit", 0.6},
    [RATE_MEMORY] = {"a copy within its memory", "gigabytes_per_second", "memory's bus and clock",
                     0.6},
    [RATE_HOST_LINK] = {"a copy to or from the host", "gigabytes_per_second", "PCIe lanes", 0.3},
};

/* Of a bus's or an SM's peak, and of DGEMM's rate in a large solve. */
static const double BUS_EFFICIENCY = 0.8, DGEMM_EFFICIENCY = 0.85, SOLVE_EFFICIENCY = 0.9;
static const double MIN_CLOCK_SHARE = 0.65;

bool crosses_pcie(const RankInfo *rank) {
  return rank->gpu.memory == MEMORY_APART && !rank->inventory.chip_to_chip;
}

/* Under DGEMM a card sits at its power limit, and its clock goes about as the root of that. Without
 * the limit, this takes the lowest share of any card: that of the H100 PCIe. */
static double sustained_share(const RankInfo *rank) {
  double full_watts_per_teraflop = card_model(rank->gpu.model)->watts_per_teraflop;
  double watts = rank->inventory.default_limit_watts;
  if (!(watts > 0)) return 0.67;
  return fmin(DGEMM_EFFICIENCY,
              sqrt(watts / (full_watts_per_teraflop * rank->gpu.peak_flops / 1e12)));
}

double expected_rate(const RankInfo *rank, CardRate what) {
  const Inventory *card = &rank->inventory;
  double rate = 0;
  if (what == RATE_DGEMM || what == RATE_SOLVE)
    rate = rank->gpu.peak_flops / 1e9 * sustained_share(rank) *
           (what == RATE_SOLVE ? SOLVE_EFFICIENCY : 1);
  if (what == RATE_MEMORY && rank->gpu.memory != MEMORY_OF_HOST)
    rate = BUS_EFFICIENCY * rank->gpu.memory_bandwidth / 1e9;
  /* A lane of generation 3 carries 1 GB/s, and each generation doubles that. */
  if (what == RATE_HOST_LINK && crosses_pcie(rank))
    rate = BUS_EFFICIENCY * card->pcie_width * pow(2, card->pcie_generation - 3);
  return rate > 0 && !rank->gpu.is_mig ? rate : NAN;
}

bool judge_rate(const RankInfo *rank, CardRate what, double measured, int sharers, Subject gpu,
                Findings *findings) {
  const Inventory *card = &rank->inventory;
  double expected = expected_rate(rank, what);
  double bar = RATES[what].least_share * expected / (what == RATE_HOST_LINK ? sharers : 1);
  if (!(measured < bar)) return measured >= bar;
  char cause[96] = "is another program using it?";
  if (card->limit_watts < card->default_limit_watts)
    snprintf(cause, sizeof cause, "its power is capped at limit_watts=%g of %g", card->limit_watts,
             card->default_limit_watts);
  findings_add_measured(findings, FINDING_BELOW_SPEC, gpu, measured, bar,
                        "%s ran at %s=%.5g, under the bar of %.5g; its %s promise %.5g; %s",
                        RATES[what].name, RATES[what].unit, measured, bar, RATES[what].source,
                        expected, cause);
  return true;
}

/* Cards for graphics idle at a low clock under a light load, so only those whose FP64 peak is known
 * are judged. */
void judge_clock(const Telemetry *seen, const RankInfo *rank, Subject gpu, Findings *findings) {
  const double shortest_seconds = 0.1;
  double bar = MIN_CLOCK_SHARE * rank->gpu.megahertz;
  if (rank->gpu.peak_flops > 0 && seen->seconds >= shortest_seconds && seen->knows_throttling &&
      !seen->throttled[THROTTLE_POWER_CAP] && seen->highest_megahertz < bar)
    findings_add_measured(findings, FINDING_BELOW_SPEC, gpu, seen->highest_megahertz, bar,
                          "ran at megahertz=%.0f at most, of a nominal %.0f, and was not at "
                          "its power limit; are its clocks locked?",
                          seen->highest_megahertz, rank->gpu.megahertz);
}
