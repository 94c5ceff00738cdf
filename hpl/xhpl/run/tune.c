/* --tune: searches the plan's lists by estimates. It changes one setting at a time, from the best
 * so far, until no change helps; time that is left goes to estimating the leaders again.
 *
 * All ranks get the same estimates, so each follows the search for itself. */
#include "hpl/xhpl/run/runner.h"

#include "hpl/xhpl/base/say.h"
#include "hpl/xhpl/input/sizing.h"
#include "hpl/xhpl/report/report.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* In the order in which they are tried, which is that of their usual effect. */
static const int SETTINGS[] = {BY_NB,    BY_GRID,  BY_BCAST, BY_DEPTH, BY_SWAP,
                               BY_RFACT, BY_PFACT, BY_NBMIN, BY_NDIV};
enum { LEADERS = 3, MAX_ESTIMATES = 3 };

typedef struct {
  Runner runner;
  int grid; /* the one that the runner has */
  double deadline, longest;
  bool stopped;
  Estimate last_failure;
  int count;
  Cursor *choices;
  Candidate *candidates; /* one for each choice */
} Search;

/* With two ranks in a line, every pattern sends the same messages. HPL-MxP broadcasts down the
 * process columns too. */
static int values_of(const Runner *runner, const Cursor *choice, int setting) {
  const Plan *plan = runner->plan;
  bool mxp = runner->options->mxp;
  int p = plan->p.values[choice->of[BY_GRID]];
  int q = plan->q.values[choice->of[BY_GRID]];
  if (mxp && setting > BY_BCAST) return 1; /* those, with SWAP, are of pivoted panels */
  if (setting == BY_BCAST && q <= 2 && !(mxp && p > 2)) return 1;
  if (setting == BY_SWAP && p > 2 && !plan->file) return SWAP_MIXED + 1;
  return plan_value_count(plan, setting);
}

/* An N that is a share of the memory is chosen afresh, since the settings' buffers differ. */
static Problem problem_of(const Runner *runner, const Cursor *choice) {
  Problem problem = problem_at(runner->plan, runner->options, runner->machine->use_gpu, *choice);
  double share = share_of_memory(runner->options, runner->machine);
  if (share > 0) problem.n = order_for_share(problem, runner->budget, share);
  return problem;
}

static bool has_time(Search *search) {
  bool late = search->count > 0 && gpu_clock() + search->longest > search->deadline;
  search->stopped |= !group_all(search->runner.machine->world, !late && !output_failed());
  return !search->stopped;
}

static void estimate_candidate(Search *search, int index) {
  Runner *runner = &search->runner;
  double start = gpu_clock();
  const Cursor *choice = &search->choices[index];
  if (search->grid != choice->of[BY_GRID])
    runner_take_grid(runner, search->grid = choice->of[BY_GRID]);
  Problem problem = problem_of(runner, choice);
  Estimate estimate = make_estimate(runner, &problem);
  if (estimate.reason[0]) search->last_failure = estimate;
  search->stopped |= estimate.device_failed;
  candidate_add(&search->candidates[index], &estimate);
  if (is_root(runner->machine) && !estimate.reason[0]) report_estimate(&estimate);
  if (is_root(runner->machine) && estimate.reason[0] && !estimate.device_failed)
    say("note: passing over n=%d nb=%d p=%d q=%d depth=%d: %s", problem.n, problem.nb, problem.p,
        problem.q, problem.variant.depth, estimate.reason);
  search->longest = fmax(search->longest, gpu_clock() - start);
}

/* The rate of a choice, which is estimated if it is new; 0 if there is no time for that. */
static double rate_of(Search *search, Cursor choice) {
  int index = 0;
  while (index < search->count && memcmp(&search->choices[index], &choice, sizeof choice) != 0)
    index++;
  if (index == search->count) {
    if (!has_time(search)) return 0;
    size_t count = (size_t)++search->count;
    search->choices = reallocate(search->choices, count, sizeof(Cursor));
    search->candidates = reallocate(search->candidates, count, sizeof(Candidate));
    search->choices[index] = choice;
    search->candidates[index] = (Candidate){0};
    estimate_candidate(search, index);
  }
  return search->candidates[index].mean.gflops;
}

static void coordinate_search(Search *search) {
  Cursor best = {{0}};
  double best_rate = rate_of(search, best);
  for (bool gained = true; gained;) {
    gained = false;
    for (size_t i = 0; i < sizeof SETTINGS / sizeof *SETTINGS; i++)
      for (int value = 0; value < values_of(&search->runner, &best, SETTINGS[i]); value++) {
        Cursor other = best;
        other.of[SETTINGS[i]] = value;
        double rate = rate_of(search, other);
        if (rate <= best_rate) continue;
        best = other;
        best_rate = rate;
        gained = true;
      }
  }
}

/* A candidate among the leaders that can be estimated again, or -1. */
static int unsettled_leader(const Search *search) {
  int found = -1;
  for (int i = 0; i < search->count; i++) {
    const Candidate *candidate = &search->candidates[i];
    int ahead = 0;
    for (int j = 0; j < search->count; j++)
      ahead += search->candidates[j].mean.gflops > candidate->mean.gflops;
    if (ahead < LEADERS && candidate->mean.gflops > 0 && candidate->estimates < MAX_ESTIMATES &&
        (found < 0 || candidate->estimates < search->candidates[found].estimates))
      found = i;
  }
  return found;
}

/* A setting that does not fit is merely passed over, as long as another does. */
static void conclude(Search *search) {
  Runner *runner = &search->runner;
  if (search->last_failure.device_failed) {
    runner_report(runner, judge_estimate(&search->last_failure));
    return;
  }
  sort_candidates(search->candidates, search->count);
  runner->best = search->candidates[0].mean;
  report_ranking(search->candidates, search->count, !search->stopped);
  if (runner->best.gflops == 0) runner_report(runner, judge_estimate(&search->last_failure));
  runner_conclude(runner);
}

Status run_tune(const Machine *machine, const Plan *plan, const Options *options) {
  Search search = {.runner = {.machine = machine, .plan = plan, .options = options},
                   .grid = -1,
                   .deadline = gpu_clock() + options->tune};
  warn_of_time_limit(machine, "--tune", (Subject){0}, options->tune);
  coordinate_search(&search);
  for (int index; (index = unsettled_leader(&search)) >= 0 && has_time(&search);)
    estimate_candidate(&search, index);
  if (is_root(machine) && search.count > 0) conclude(&search);
  Status status = broadcast_decision(&search.runner);
  grid_free(search.runner.grid);
  free(search.choices);
  free(search.candidates);
  return status;
}
