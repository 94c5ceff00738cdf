/* The GPUs' NVML telemetry over a solve, and the warnings from it. */
#include "hpl/xhpl/report/parts.h"

#include <math.h>
#include <string.h>

static const char *const THROTTLE_NAMES[THROTTLE_KINDS] = {"power_cap",        "thermal",
                                                           "hardware_thermal", "hardware_slowdown",
                                                           "power_brake",      "clock_setting"};

/* Each GPU of a group is credited with an equal share of the group's flops. */
static double flops_of_gpu(const Machine *machine, const Result *results, int rank) {
  int team = machine->ranks[rank].team;
  int team_gpus = 0;
  int teams_on_gpu = 0;
  for (int r = 0; r < machine->world->size; r++) {
    const RankInfo *info = &machine->ranks[r];
    team_gpus += info->team == team && results[r].round > 0 && info->gpu_owner == r;
    teams_on_gpu += info->gpu_owner == rank && (r == rank || info->team != team);
  }
  return problem_flops(&results[rank].problem) * teams_on_gpu / team_gpus;
}

static void put_throttling(int where, const Telemetry *seen) {
  char list[128] = "";
  char *end = list;
  if (where & JSON) json_begin_array("throttle");
  for (int kind = 0; kind < THROTTLE_KINDS; kind++) {
    if (!seen->throttled[kind]) continue;
    end = stpcpy(stpcpy(end, end > list ? "," : ""), THROTTLE_NAMES[kind]);
    if (where & JSON) json_text(NULL, THROTTLE_NAMES[kind]);
  }
  if (where & JSON) json_end();
  figures(LOG_IF_KNOWN, "throttle=%s", list);
}

static void put_telemetry(int where, const Telemetry *seen, double flops) {
  figures(where, "joules=%.5g gflops_per_gpu_watt=%.5g", seen->joules,
          seen->joules > 0 ? flops / 1e9 / seen->joules : NAN);
  figures(where, "mean_watts=%.5g peak_watts=%.5g limit_watts=%.5g", seen->mean_watts,
          seen->peak_watts, seen->limit_watts);
  figures(where, "lowest_megahertz=%.5g highest_celsius=%.5g", seen->lowest_megahertz,
          seen->highest_celsius);
  figures(where, "new_corrected_ecc=%.5g new_uncorrected_ecc=%.5g", seen->new_corrected_errors,
          seen->new_uncorrected_errors);
  figures(where, "pcie_width=%.5g highest_memory_celsius=%.5g", seen->pcie_width,
          seen->highest_memory_celsius);
  figures(where, "new_pcie_replays=%.5g new_nvlink_errors=%.5g thermal_seconds=%.5g",
          seen->new_pcie_replays, seen->new_nvlink_errors, seen->thermal_seconds);
  if (seen->xid_count) figures(where, "xid=%d", seen->xids[seen->xid_count - 1]);
  if (seen->knows_throttling) put_throttling(where, seen);
}

void report_last_telemetry(const Telemetry *seen) {
  figures(LOG, "the GPU failed in a solve; until then its sensors gave");
  put_telemetry(LOG_IF_KNOWN, seen, NAN);
  complain_as_rank("%s", figures_take_line());
}

static float reading(TelemetrySample sample, int k) {
  return (float[]){sample.seconds, sample.watts, sample.megahertz, sample.celsius}[k];
}

static void json_series(const Telemetry *seen) {
  static const char *const keys[] = {"seconds", "watts", "megahertz", "celsius"};
  json_begin_object("series");
  for (int k = 0; k < 4; k++) {
    if (isnan(reading(seen->samples[0], k))) continue;
    json_begin_array(keys[k]);
    for (int i = 0; i < seen->sample_count; i++)
      json_number(NULL, round(reading(seen->samples[i], k) * 1e3) / 1e3);
    json_end();
  }
  json_end();
}

static void put_gpu(const Machine *machine, const Round *round, int rank) {
  static bool explained;
  const Result *result = &round->results[rank];
  const Telemetry *seen = &result->telemetry;
  const char *who = rank_text(rank, &machine->ranks[rank]);
  if (!explained && isfinite(seen->joules)) {
    say("note: gflops_per_gpu_watt counts the GPU alone, so it is not a Green500 figure");
    explained = true;
  }
  json_begin_rank(rank, &machine->ranks[rank]);
  figures(LOG, "telemetry %s", who);
  put_telemetry(BOTH_IF_KNOWN, seen,
                result->verdict == VERDICT_FAILED ? NAN
                                                  : flops_of_gpu(machine, round->results, rank));
  figures(LOG, "\n");
  /* An empty list would vouch for a card that reports no events. */
  if (seen->xid_count > 0) json_integers("xids", seen->xids, seen->xid_count);
  json_begin_array("warnings");
  for (int i = 0; i < round->health.count; i++) {
    if (round->health.items[i].about.rank != rank) continue;
    say("warning: %s %s", who, round->health.items[i].message);
    json_text(NULL, round->health.items[i].message);
  }
  json_end();
  json_series(seen);
  json_end();
}

static bool has_new_finding(const Findings *health, int rank) {
  for (int i = 0; i < health->count; i++)
    if (health->items[i].about.rank == rank && is_new_finding(&health->items[i])) return true;
  return false;
}

/* Of all cards that solved, under --each in every group. One card without a reading makes it
 * unknown, since a part of the power would flatter the rate. */
static void put_total_power(const Machine *machine, const Round *round) {
  int cards = 0;
  double watts = 0;
  double gflops = 0;
  for (int r = 0; r < machine->world->size; r++) {
    const Result *result = &round->results[r];
    if (result->round == 0) continue;
    if (machine->ranks[r].team == r) gflops += result_has_rate(result) ? result->gflops : NAN;
    if (!machine->ranks[r].first_on_card) continue;
    cards++;
    watts += result->has_telemetry ? result->telemetry.mean_watts : NAN;
  }
  if (watts > 0) figures(LOG, "power cards=%d", cards);
  put_power(BOTH, watts > 0 ? watts : NAN, gflops);
  figures(LOG, "\n");
}

void put_health(const Machine *machine, const Round *round, bool brief) {
  json_begin_array("gpus");
  for (int rank = 0; rank < machine->world->size; rank++)
    if (round->results[rank].has_telemetry && (!brief || has_new_finding(&round->health, rank)))
      put_gpu(machine, round, rank);
  json_end();
  put_total_power(machine, round);
}
