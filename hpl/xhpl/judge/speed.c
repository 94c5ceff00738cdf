#include "hpl/xhpl/judge/speed.h"

#include "hpl/xhpl/judge/criteria.h"
#include "hpl/xhpl/judge/specification.h"

#include <math.h>

/* Smaller ones do not fill a large GPU. */
enum { MIN_PROBE_ORDER = 4096, MIN_SOLVE_ORDER = 24576 };

static int gpus_at_work_on(const Machine *machine, int node) {
  int count = 0;
  for (int r = node; r < machine->world->size; r++)
    count += machine->ranks[r].node == node && machine->ranks[r].team != NO_TEAM;
  return count;
}

Findings judge_probe_speeds(const Machine *machine, const Probe *probes, int order,
                            GpuSpeed *speeds) {
  Findings findings = {0};
  for (int r = 0; r < machine->world->size && order >= MIN_PROBE_ORDER; r++) {
    const RankInfo *rank = &machine->ranks[r];
    const Probe *probe = &probes[r];
    const ProbeRate *dgemm = &probe->gemms[PROBE_FP64];
    if (rank->team == NO_TEAM || probe->failed) continue;
    Subject gpu = about_rank((Subject){.n = order}, r);
    speeds[r].judged[AGAINST_SPECIFICATION] |=
        dgemm->check.wrong == 0 &&
        judge_rate(rank, RATE_DGEMM, dgemm->operations_per_second / 1e9, 1, gpu, &findings);
    judge_rate(rank, RATE_MEMORY, probe->links[LINK_DEVICE] / 1e9, 1, gpu, &findings);
    judge_rate(rank, RATE_HOST_LINK,
               fmax(probe->links[LINK_UPLOAD], probe->links[LINK_DOWNLOAD]) / 1e9,
               gpus_at_work_on(machine, rank->node), gpu, &findings);
  }
  return findings;
}

/* N follows the free memory, so it may have shrunk a little: kernels have been loaded since. */
static void judge_against_earlier(const Problem *problem, const Options *options, double gflops,
                                  Subject gpu, GpuSpeed *speed, Findings *findings) {
  Criteria criteria = criteria_for_solves(options, problem, speed->first_gflops);
  bool too_short = seconds_at(problem, speed->first_gflops) < criteria.shortest_for_drift;
  if (problem->n < 0.9 * speed->first_order || too_short) return;
  speed->judged[AGAINST_EARLIER] = true;
  double fall = 1 - gflops / speed->first_gflops;
  if (fall > criteria.drift)
    findings_add_measured(
        findings, FINDING_DRIFT, gpu, fall, criteria.drift,
        "ran at %.5g GFLOP/s after the burn-in, %.1f%% under its own %.5g before it", gflops,
        100 * fall, speed->first_gflops)
        ->cause = cause_of_fall(problem, gflops, speed->first_gflops);
}

Findings judge_solve_speeds(const Machine *machine, const Options *options, const History *history,
                            const Screen *screen, bool tuned, GpuSpeed *speeds) {
  Findings findings = {0};
  const Problem *problem = &history->problem;
  bool shows_peak = tuned && problem->placement == PLACE_DEVICE && problem->n >= MIN_SOLVE_ORDER &&
                    !problem->emulated && !problem->verify && !problem->force_exchange;
  for (int g = 0; g < history->group_count; g++) {
    int r = history->groups[g].leader;
    GpuSpeed *speed = &speeds[r];
    double gflops = screen->groups[g].gflops;
    Subject gpu = about_rank(about_test(problem), r);
    if (isnan(gflops)) continue;
    speed->judged[AGAINST_LIKE_GPUS] |= screen->groups[g].compared;
    speed->judged[AGAINST_SPECIFICATION] |=
        shows_peak && judge_rate(&machine->ranks[r], RATE_SOLVE, gflops, 1, gpu, &findings);
    if (speed->first_order > 0) {
      judge_against_earlier(problem, options, gflops, gpu, speed, &findings);
    } else {
      speed->first_order = problem->n;
      speed->first_gflops = gflops;
    }
  }
  return findings;
}

void note_short_solves(const Options *options, const History *history, GpuSpeed *speeds) {
  for (const GroupHistory *group = history->groups; group < history->groups + history->group_count;
       group++) {
    double best = rates_quantile(group->rates, 1);
    Criteria criteria = criteria_for_solves(options, &history->problem, best);
    double shortest = fmax(criteria.shortest_seconds, criteria.shortest_for_drift);
    speeds[group->leader].too_short |=
        criteria.widened || seconds_at(&history->problem, best) < shortest;
  }
}

static const char *why_not_judged(const Machine *machine, int rank, const GpuSpeed *speed) {
  bool lacks_specification = speed->first_order > 0 && !speed->judged[AGAINST_SPECIFICATION];
  if (!lacks_specification && !speed->too_short) return NULL;
  if (!machine->use_gpu) return "xhpl does not know what a CPU should reach";
  if (speed->too_short)
    return "the run is too small: solves of under a second show only a fall of over 15% by "
           "default, and those of under 0.1 s none";
  return isnan(expected_rate(&machine->ranks[rank], RATE_DGEMM))
             ? "xhpl does not know this card's FP64 rate"
             : "the run is too small to fill a GPU";
}

SpeedCoverage speed_coverage(const Machine *machine, const GpuSpeed *speeds) {
  SpeedCoverage coverage = {0};
  for (int r = 0; r < machine->world->size; r++) {
    const GpuSpeed *speed = &speeds[r];
    coverage.gpus += speed->first_order > 0 || speed->judged[AGAINST_SPECIFICATION];
    for (int i = 0; i < BASELINES; i++) coverage.judged[i] += speed->judged[i];
    if (!coverage.why_not || speed->too_short) coverage.why_not = why_not_judged(machine, r, speed);
  }
  if (coverage.gpus == 0) coverage.why_not = "no GPU has a rate";
  return coverage;
}
