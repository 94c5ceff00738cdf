#include "hpl/xhpl/judge/ranking.h"

#include <math.h>
#include <stdlib.h>

Findings judge_estimate(const Estimate *estimate) {
  Findings findings = {0};
  const Problem *problem = &estimate->problem;
  if (estimate->reason[0])
    findings_add(
        &findings, estimate->device_failed ? FINDING_DEVICE_FAILED : FINDING_SKIPPED,
        (Subject){.group_size = problem->p * problem->q, .n = problem->n, .nb = problem->nb},
        "n=%d nb=%d p=%d q=%d: %s", problem->n, problem->nb, problem->p, problem->q,
        estimate->reason)
        ->cause = estimate->device_failed && !gpu_is_unsupported() ? CAUSE_PART : CAUSE_NO_PART;
  return findings;
}

void candidate_add(Candidate *candidate, const Estimate *estimate) {
  double gflops = isnan(estimate->gflops) ? 0 : estimate->gflops;
  candidate->lowest = candidate->estimates ? fmin(candidate->lowest, gflops) : gflops;
  candidate->highest = fmax(candidate->highest, gflops);
  candidate->mean.problem = estimate->problem;
  candidate->mean.gflops += (gflops - candidate->mean.gflops) / ++candidate->estimates;
  candidate->gpu_watts += (estimate->gpu_watts - candidate->gpu_watts) / candidate->estimates;
}

static int by_descending_rate(const void *a, const void *b) {
  double x = ((const Candidate *)a)->mean.gflops;
  double y = ((const Candidate *)b)->mean.gflops;
  return (x < y) - (x > y);
}

void sort_candidates(Candidate *candidates, int count) {
  qsort(candidates, (size_t)count, sizeof *candidates, by_descending_rate);
}

double noise_among(const Candidate *candidates, int count) {
  double noise = 0.01;
  for (int i = 0; i < count; i++)
    if (candidates[i].highest > 0)
      noise = fmax(noise, 1 - candidates[i].lowest / candidates[i].highest);
  return noise;
}
