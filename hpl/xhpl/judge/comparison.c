/* --compare: judges the GPU's solution against the CPU's. */
#include "hpl/xhpl/judge/result.h"

#include <math.h>

/* Two right answers differ by about the condition number times eps, which for this matrix stays far
 * below this. */
static const double AGREEMENT = 1e-6;

Comparison judge_comparison(const Result *gpu, const Result *cpu, const double *x,
                            const double *y) {
  double difference = 0;
  for (int i = 0; i < gpu->problem.n; i++)
    if (!(fabs(x[i] - y[i]) <= difference) && !isnan(difference)) difference = fabs(x[i] - y[i]);
  if (difference != 0) difference /= cpu->check.x_inf;
  bool both_right = gpu->verdict != VERDICT_FAILED && cpu->verdict != VERDICT_FAILED;
  Comparison comparison = {.gpu = gpu,
                           .cpu = cpu,
                           .speedup = both_right ? cpu->timing.seconds / gpu->timing.seconds : NAN,
                           .difference = difference,
                           .agree = difference <= AGREEMENT};
  if (!comparison.agree)
    findings_add_measured(&comparison.findings, FINDING_DISAGREEMENT, about_test(&gpu->problem),
                          difference, AGREEMENT,
                          "the GPU's solution differs from the CPU's by %.2e", difference);
  return comparison;
}
