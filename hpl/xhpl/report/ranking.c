/* Estimates, the ranking of --tune, and the best of a run's tests. */
#include "hpl/xhpl/report/parts.h"

#include <math.h>

/* The log spells out the variant, whose T/V code its parsers would take for a result. */
static void put_settings(int where, const Problem *problem) {
  Tile tile = problem->tile;
  put_shape(where, problem);
  figures(LOG, "depth=%d bcast=%d", problem->variant.depth, problem->variant.bcast);
  figures(where, "swap=%d", problem->variant.swap);
  figures(LOG, "rfact=%d ndiv=%d pfact=%d nbmin=%d", problem->variant.rfact, problem->variant.ndiv,
          problem->variant.pfact, problem->variant.nbmin);
  if (tile.nodes > 1 && tile.p) figures(LOG, "node_p=%d node_q=%d", tile.p, tile.q);
  if (problem->mxp) figures(LOG, "math=mixed");
  if (problem->mantissa_bits) figures(where, "mantissa_bits=%d", problem->mantissa_bits);
}

void report_estimate(const Estimate *estimate) {
  const Problem *problem = &estimate->problem;
  json_begin_record("estimate");
  figures(LOG, "estimate");
  put_settings(BOTH, problem);
  figures(JSON, "node_p=%g node_q=%g", problem->tile.p ? (double)problem->tile.p : NAN,
          problem->tile.p ? (double)problem->tile.q : NAN);
  figures(JSON, "variant=%s placement=%s math=%s", variant_code(problem),
          PLACEMENT_NAMES[problem->placement], math_name(problem->mxp, problem->emulated));
  figures(BOTH, "seconds=%.4g gflops=%.5g measured_seconds=%.3g", estimate->projection.seconds,
          estimate->gflops, estimate->projection.measured_seconds);
  put_power(BOTH, estimate->gpu_watts, estimate->gflops);
  figures(LOG, "\n");
  json_end_record();
}

void report_best(const Best *best, bool estimated) {
  figures(LOG, "best");
  put_settings(LOG, &best->problem);
  figures(LOG, "%s=%.5g\n", estimated ? "estimated_gflops" : "gflops", best->gflops);
}

void report_ranking(const Candidate *candidates, int count, bool complete) {
  double noise = noise_among(candidates, count);
  int tied = 0;
  for (int i = 0; i < count && candidates[i].mean.gflops > 0; i++) {
    const Best *mean = &candidates[i].mean;
    figures(LOG, "tune place=%d", i + 1);
    put_settings(LOG, &mean->problem);
    figures(LOG, "estimated_gflops=%.5g estimates=%d", mean->gflops, candidates[i].estimates);
    put_power(LOG, candidates[i].gpu_watts, mean->gflops);
    figures(LOG, "\n");
    tied += mean->gflops >= (1 - noise) * candidates[0].mean.gflops;
  }
  if (tied > 1)
    say("note: the first leaders=%d are within noise=%.1f%% of each other", tied, 100 * noise);
  if (!complete) say("note: the search was cut short; a longer --tune may find better settings");
}
