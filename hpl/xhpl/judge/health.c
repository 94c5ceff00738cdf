/* Judges a GPU's NVML telemetry over a solve: heat, throttling, ECC, Xids and link errors. */
#include "hpl/xhpl/judge/round.h"

#include "hpl/xhpl/judge/criteria.h"
#include "hpl/xhpl/judge/specification.h"

#include <math.h>

/* A sound PCIe link replays a packet now and then. */
static const double REPLAYS_A_SECOND = 1, FEW_REPLAYS = 10;

/* Healthy cards report software thermal slowdown for a moment, even when cool. A solve may be no
 * longer than that, so there the temperature must confirm it. */
static bool was_too_hot(const Telemetry *seen) {
  const double moment = 0.5;
  bool is_hot = fmax(seen->highest_celsius, seen->highest_memory_celsius) >= 80;
  return seen->throttled[THROTTLE_HARDWARE_THERMAL] ||
         (seen->thermal_seconds > moment && seen->sample_count > 1) ||
         (is_hot && seen->thermal_seconds >= seen->seconds / 2);
}

static void judge_heat(const Telemetry *seen, const Options *options, Subject gpu,
                       Findings *findings) {
  const bool *throttled = seen->throttled;
  if (was_too_hot(seen))
    findings_add(findings, FINDING_TOO_HOT, gpu,
                 "slowed down because it was too hot, for thermal_seconds=%.3g of %.3g",
                 seen->thermal_seconds, seen->seconds)
        ->measured = seen->thermal_seconds;
  if (seen->lasting_slowdown || throttled[THROTTLE_POWER_BRAKE])
    findings_add(findings, FINDING_HARDWARE_SLOWDOWN, gpu,
                 "was slowed by its hardware protection; check its power supply and cooling");
  if (options->max_celsius && seen->highest_celsius > options->max_celsius)
    findings_add_measured(findings, FINDING_OVER_TEMPERATURE, gpu, seen->highest_celsius,
                          options->max_celsius, "reached celsius=%g, over the limit of %g",
                          seen->highest_celsius, options->max_celsius);
}

static void judge_errors(const Telemetry *seen, const Options *options, Subject gpu,
                         Findings *findings) {
  double allowed = criteria_of(options).corrected_ecc;
  if (seen->new_uncorrected_errors > 0)
    findings_add_measured(findings, FINDING_UNCORRECTED_ECC, gpu, seen->new_uncorrected_errors, 0,
                          "had uncorrected ECC errors");
  if (seen->new_corrected_errors > 0 && seen->all_corrected_errors > allowed)
    findings_add_measured(findings, FINDING_CORRECTED_ECC, gpu, seen->all_corrected_errors, allowed,
                          "has had corrected_ecc=%.0f in this run, over the limit of %.0f",
                          seen->all_corrected_errors, allowed);
  for (int i = 0; i < seen->xid_count; i++)
    findings_add(findings, FINDING_XID, gpu, "reported xid=%d; see the kernel's log", seen->xids[i])
        ->measured = seen->xids[i];
  if (seen->failure[0])
    findings_add(findings, FINDING_SENSOR_FAILED, gpu, "failed to answer NVML: %s", seen->failure);
}

static void judge_lanes(const Telemetry *seen, const RankInfo *rank, const Options *options,
                        Subject gpu, Findings *findings) {
  int given = options->expect_pcie_lanes;
  if (!crosses_pcie(rank)) return;
  if (given && isnan(seen->pcie_width))
    findings_add(findings, FINDING_UNTESTED, gpu,
                 "reports no PCIe width to hold against --expect-pcie-lanes");
  double expected = given ? given : seen->widest_pcie;
  if (seen->pcie_width < expected)
    findings_add_measured(findings, FINDING_NARROW_PCIE, gpu, seen->pcie_width, expected,
                          "has a narrower PCIe link than it %s: pcie_width=%g of %g%s",
                          given ? "should" : "could", seen->pcie_width, expected,
                          given ? "" : "; if that is by design, give --expect-pcie-lanes");
}

static void judge_link_errors(const Telemetry *seen, Subject gpu, Findings *findings) {
  if (seen->new_nvlink_errors > 0 ||
      seen->new_pcie_replays > FEW_REPLAYS + REPLAYS_A_SECOND * seen->seconds)
    findings_add(findings, FINDING_LINK_ERRORS, gpu,
                 "had to repeat packets: new_pcie_replays=%.0f new_nvlink_errors=%.0f",
                 fmax(seen->new_pcie_replays, 0), fmax(seen->new_nvlink_errors, 0));
}

void judge_health(const Telemetry *seen, const RankInfo *rank, const Options *options, Subject gpu,
                  Findings *findings) {
  judge_heat(seen, options, gpu, findings);
  judge_errors(seen, options, gpu, findings);
  judge_lanes(seen, rank, options, gpu, findings);
  judge_link_errors(seen, gpu, findings);
  if (options->accept) judge_clock(seen, rank, gpu, findings);
  if (seen->failure[0]) return;
  bool counts_errors = !isnan(seen->all_corrected_errors);
  if ((options->max_celsius || options->accept) && isnan(seen->highest_celsius))
    findings_add(findings, FINDING_UNTESTED, gpu, "reports no temperature")->cause = CAUSE_PART;
  else if (!counts_errors && (options->max_corrected_ecc >= 0 || options->accept))
    findings_add(findings, options->max_corrected_ecc >= 0 ? FINDING_UNTESTED : FINDING_NO_ECC, gpu,
                 "counts no ECC errors; is ECC off?")
        ->cause = CAUSE_PART;
}
