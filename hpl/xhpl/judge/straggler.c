/* Finds stragglers: slow ranks that the others of a solve wait for. The ranks' times for the whole
 * solve are all alike, so it goes by each one's own time for its own updates. */
#include "hpl/xhpl/judge/round.h"

#include "hpl/xhpl/judge/criteria.h"
#include "hpl/xhpl/judge/rates.h"

#include <math.h>
#include <stdlib.h>

enum { MIN_BLOCKS = 16 }; /* of a rank, each way */

bool can_show_stragglers(const Problem *problem) {
  int64_t side = max64(problem->p, problem->q);
  return side > 1 && problem->n >= MIN_BLOCKS * side * problem->nb;
}

static bool has_worked(Pace pace) { return pace.flops > 0 && pace.seconds > 0; }
static double gflops_of(Pace pace) { return pace.flops / pace.seconds / 1e9; }

typedef struct {
  double usual, least_gflops, longest_seconds;
} PaceBars;

static PaceBars bars_for(const Machine *machine, Criteria criteria, bool use_gpu, const Pace *paces,
                         int count) {
  Rates rates = {0};
  Rates times = {0};
  bool time_sliced = false; /* then a rank's own time includes the others' */
  for (const Pace *pace = paces; pace < paces + count; pace++) {
    if (!has_worked(*pace)) continue;
    rates_add(&rates, gflops_of(*pace));
    rates_add(&times, pace->seconds);
    const RankInfo *rank = &machine->ranks[pace->rank];
    time_sliced |= use_gpu ? rank->gpu_owner != pace->rank : rank->oversubscribed;
  }
  double usual = rates_quantile(rates, 0.5);
  PaceBars bars = {
      usual, time_sliced ? 0 : criteria.work_share * usual,
      fmax(rates_quantile(times, 0.5) / criteria.work_share, criteria.shortest_seconds)};
  rates_free(&rates);
  rates_free(&times);
  return bars;
}

/* The ranks' shares are not equal: a larger one takes longer, and a smaller one runs at a lower
 * rate. Only a slow rank does both. */
static bool straggles(Pace pace, PaceBars bars) {
  return has_worked(pace) && gflops_of(pace) < bars.least_gflops &&
         pace.seconds > bars.longest_seconds;
}

int worst_straggler(const Machine *machine, const Options *options, const Pace *paces, int count) {
  if (count == 0) return -1; /* and the machine may not be known yet */
  PaceBars bars =
      bars_for(machine, criteria_of(options), machine->use_gpu && !options->compare, paces, count);
  const Pace *worst = NULL;
  for (const Pace *pace = paces; pace < paces + count; pace++)
    if (straggles(*pace, bars) && (!worst || gflops_of(*pace) < gflops_of(*worst))) worst = pace;
  return worst ? worst->rank : -1;
}

void judge_stragglers(const Machine *machine, const Options *options, const Result *results,
                      int leader, Findings *findings) {
  const Problem *problem = &results[leader].problem;
  if (!can_show_stragglers(problem)) return;
  Pace *paces = allocate((size_t)problem->p * (size_t)problem->q, sizeof *paces);
  int count = 0;
  for (int rank = leader; rank < machine->world->size; rank++)
    if (machine->ranks[rank].team == leader && result_has_rate(&results[rank]))
      paces[count++] =
          (Pace){rank, results[rank].timing.own_flops, results[rank].timing.own_seconds};
  Criteria criteria = criteria_for_solves(options, problem, results[leader].gflops);
  PaceBars bars = bars_for(machine, criteria, problem->use_gpu, paces, count);
  for (const Pace *pace = paces; pace < paces + count; pace++)
    if (straggles(*pace, bars))
      findings_add_measured(findings, FINDING_STRAGGLER,
                            about_rank(about_round(&results[pace->rank]), pace->rank),
                            gflops_of(*pace), bars.least_gflops,
                            "holds the other ranks up: its updates ran at gflops=%.5g, and the "
                            "median rank's at %.5g",
                            gflops_of(*pace), bars.usual)
          ->cause = cause_of_fall(problem, count * gflops_of(*pace), count * bars.usual);
  free(paces);
}
