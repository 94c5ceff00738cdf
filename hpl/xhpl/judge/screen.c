#include "hpl/xhpl/judge/screen.h"

#include "hpl/xhpl/judge/criteria.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { FIRST_ROUNDS = 3 };

static double given_bar(const Options *options) {
  return fmax(options->min_gflops, fmax(options->min_gpu_gflops, options->min_node_gflops));
}

bool needs_screen(const Options *options) {
  return options->each != EACH_NONE || given_bar(options) > 0 || options->accept;
}

static double median_of(const GroupHistory *group) { return rates_quantile(group->rates, 0.5); }

/* The rates of the groups whose GPUs are of one model, or of all for NULL. */
static Rates rates_of_like_groups(const Machine *machine, const History *history,
                                  const char *model) {
  Rates medians = {0};
  for (const GroupHistory *group = history->groups; group < history->groups + history->group_count;
       group++)
    if (group->rates.count > 0 &&
        (!model || strcmp(machine->ranks[group->leader].gpu.name, model) == 0))
      rates_add(&medians, median_of(group));
  return medians;
}

static Subject solvers(const GroupHistory *group, const Problem *problem, const Options *options) {
  return about_solvers(about_test(problem), group->leader, problem, options->each == EACH_NONE);
}

static int rounds_under(Rates rates, double bar) {
  int count = 0;
  for (int i = 0; i < rates.count; i++) count += rates.values[i] < bar;
  return count;
}

/* The bars for the groups of one GPU model. A rate under `slow` fails. */
typedef struct {
  double given, slow;
  double usual;     /* the rate of sound groups, if they were compared */
  double sure;      /* under this, at least two like groups confirm that it is slow */
  double outlier;   /* over this, a group is far faster than most, which have passed all the same */
  bool unreachable; /* the bar that was given is over the GPUs' peak */
  bool compared;
} GroupBars;

/* Outside a strict run, groups' medians are compared however short their solves are. */
static bool can_compare(const Problem *problem, const Options *options, double median) {
  return !options_are_strict(options) ||
         seconds_at(problem, median) >= criteria_of(options).shortest_seconds;
}

static GroupBars bars_for(const Machine *machine, const History *history, const Options *options,
                          const GpuInfo *gpu) {
  const Problem *problem = &history->problem;
  GroupBars bars = {.given = given_bar(options), .slow = given_bar(options), .outlier = INFINITY};
  bars.unreachable = gpu->peak_flops > 0 && !problem->emulated && !problem->mxp &&
                     1e9 * bars.given > gpu->peak_flops * problem->p * problem->q;
  Rates like = rates_of_like_groups(machine, history, gpu->name);
  double median = rates_quantile(like, 0.5);
  Criteria criteria = criteria_for_solves(options, problem, median);
  bool strict = options_are_strict(options);
  bars.compared = like.count > 1 && can_compare(problem, options, median);
  if (bars.compared) {
    Bars among = bars_among(like, criteria.solve_share);
    bars.slow = fmax(bars.given, fmax(criteria.solve_share * median, strict ? among.doubtful : 0));
    bars.sure = among.sure;
    bars.usual = among.sure / criteria.solve_share;
    if (bars.slow <= median && seconds_at(problem, median) >= criteria.shortest_seconds)
      bars.outlier = median / pow(criteria.solve_share, 2);
  }
  rates_free(&like);
  return bars;
}

static Cause cause_of_slowness(const Problem *problem, GroupBars bars, double gflops) {
  if (gflops < bars.sure && cause_of_fall(problem, gflops, bars.usual) == CAUSE_PART)
    return CAUSE_PART;
  if (gflops < bars.given) return bars.unreachable ? CAUSE_NO_PART : CAUSE_PART;
  return CAUSE_UNSURE;
}

static GroupVerdict judge_group(const GroupHistory *group, const Problem *problem,
                                const Options *options, const ScreenedGroup *found, GroupBars bars,
                                Findings *findings) {
  Subject who = options->accept ? solvers(group, problem, options)
                                : about_group(about_test(problem), group->leader, problem);
  if (group->failed || group->rates.count == 0) {
    findings_add(findings, FINDING_GROUP_FAILED, who, "%s", group->reason);
    return GROUP_FAILED;
  }
  double bar = bars.slow;
  if (found->gflops < bar) {
    findings_add_measured(findings, FINDING_SLOW, who, found->gflops, bar,
                          "ran at %.5g GFLOP/s, under the bar of %.5g", found->gflops, bar)
        ->cause = cause_of_slowness(problem, bars, found->gflops);
    return GROUP_SLOW;
  }
  if (found->gflops > bars.outlier)
    findings_add_measured(findings, FINDING_FAST_OUTLIER, who, found->gflops, bars.outlier,
                          "ran at %.5g GFLOP/s, well over most like it, which are not held "
                          "to that; compare their clocks and power limits",
                          found->gflops);
  if (seconds_at(problem, found->gflops) < criteria_of(options).shortest_seconds) bar = bars.given;
  if (!(found->lowest < bar)) return GROUP_OK;
  findings_add_measured(
      findings, FINDING_SLOW_ROUND, solvers(group, problem, options), found->lowest, bar,
      "slow_rounds=%d of %d ran under the bar of %.5g GFLOP/s, the slowest at %.5g",
      rounds_under(group->rates, bar), group->rates.count, bar, found->lowest)
      ->cause = cause_of_slowness(problem, bars, found->lowest);
  return findings_are_strict() ? GROUP_SLOW : GROUP_OK;
}

Screen judge_screen(const Machine *machine, const History *history, const Options *options) {
  Rates all = rates_of_like_groups(machine, history, NULL);
  Screen screen = {.median = rates_quantile(all, 0.5)};
  rates_free(&all);
  screen.bar = given_bar(options);
  Criteria criteria = criteria_for_solves(options, &history->problem, screen.median);
  if (can_compare(&history->problem, options, screen.median))
    screen.bar = fmax(screen.bar, screen.median * criteria.solve_share);
  screen.groups = allocate((size_t)history->group_count, sizeof *screen.groups);
  const char *last_model = "";
  GroupBars bars = {0};
  for (int g = 0; g < history->group_count; g++) {
    const GroupHistory *group = &history->groups[g];
    const GpuInfo *gpu = &machine->ranks[group->leader].gpu;
    if (g == 0 || strcmp(last_model, gpu->name) != 0)
      bars = bars_for(machine, history, options, gpu);
    last_model = gpu->name;
    screen.bar = fmax(screen.bar, bars.slow);
    ScreenedGroup *found = &screen.groups[g];
    found->gflops = median_of(group);
    found->lowest = rates_quantile(group->rates, 0);
    found->compared = bars.compared;
    found->verdict = judge_group(group, &history->problem, options, found, bars, &screen.findings);
  }
  return screen;
}

void screen_free(Screen *screen) {
  free(screen->groups);
  findings_free(&screen->findings);
}

Findings judge_drift(const History *history, const Options *options) {
  Findings findings = {0};
  const Problem *problem = &history->problem;
  for (const GroupHistory *group = history->groups; group < history->groups + history->group_count;
       group++) {
    Rates rates = group->rates;
    int count = (int)min64(FIRST_ROUNDS, rates.count / 2);
    double first = rates_quantile((Rates){count, rates.values}, 0.5);
    Criteria criteria = criteria_for_solves(options, problem, first);
    if (!(seconds_at(problem, first) >= criteria.shortest_for_drift)) continue;
    Rates later = {rates.count - count, rates.values + count};
    double lowest = rates_quantile(later, 0);
    double fall = 1 - lowest / first;
    if (!(fall > criteria.drift)) continue;
    findings_add_measured(
        &findings, FINDING_DRIFT, solvers(group, problem, options), fall, criteria.drift,
        "slow_rounds=%d of %d fell by up to %.1f%% from the first ones' %.5g GFLOP/s",
        rounds_under(later, first * (1 - criteria.drift)), rates.count, 100 * fall, first)
        ->cause = cause_of_fall(problem, lowest, first);
  }
  if (options->max_drift && history->rounds < 2 && history->shown.count > 0)
    findings_add(&findings, FINDING_UNTESTED, (Subject){0},
                 "one round shows no drift to hold against --max-drift; give a longer --duration");
  return findings;
}
