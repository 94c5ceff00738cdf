#include "hpl/xhpl/judge/result.h"

#include <math.h>
#include <stdio.h>

/* A threshold of 0 or less takes the verdict out of the log, but a wrong answer is still one. */
void judge_answer(Result *result) {
  const Check *check = &result->check;
  double threshold = result->problem.threshold;
  double limit = fmax(threshold, USUAL_THRESHOLD);
  char *reason = result->reason;
  size_t size = sizeof result->reason;
  char bits[48] = "";
  if (result->problem.mantissa_bits)
    snprintf(bits, sizeof bits, ", with only mantissa_bits=%d", result->problem.mantissa_bits);
  if (check->fault.found)
    snprintf(reason, size, "a checksum does not hold in the %s of step=%lld%s",
             OPERATION_NAMES[check->fault.operation],
             (long long)(check->fault.column / result->problem.nb),
             result->timing.stopped ? ", so the solve was stopped" : "");
  else if (check->zero_pivot >= 0)
    snprintf(reason, size, "the answer is wrong: the pivot of column=%lld is zero",
             (long long)check->zero_pivot);
  else if (check->refinement.ending == REFINED_TO_NAN)
    snprintf(reason, size,
             "the answer is wrong: the refinement met a NaN or an infinity by iteration=%d",
             check->refinement.iterations);
  else if (check->refinement.ending == REFINED_TOO_SLOWLY)
    snprintf(reason, size,
             "the answer is wrong: residual=%.4g is left after iterations=%d, the most that "
             "HPL-MxP allows",
             check->residual, check->refinement.iterations);
  else if (!isfinite(check->x_inf))
    snprintf(reason, size, "the answer is wrong: x holds a NaN or an infinity");
  else if (threshold > 0 && !(check->residual < threshold))
    snprintf(reason, size, "the answer is wrong: residual=%.4g is not under threshold=%g%s",
             check->residual, threshold, bits);
  else if (!(check->sample_residual < limit))
    snprintf(reason, size,
             "the answer is wrong: the host's own check of some rows gives residual=%.4g, which is "
             "not under %g",
             check->sample_residual, limit);
  else if (!(check->residual < limit))
    snprintf(reason, size, "the answer is wrong: residual=%.4g is not under %g", check->residual,
             limit);
  else if (result->differs)
    snprintf(reason, size, "the solution of round=%d is not bit for bit that of the rounds before",
             result->round);
  result->verdict = reason[0] ? VERDICT_FAILED : threshold > 0 ? VERDICT_PASSED : VERDICT_UNCHECKED;
}

Subject about_test(const Problem *problem) { return (Subject){.n = problem->n, .nb = problem->nb}; }

Subject about_round(const Result *result) {
  return (Subject){.n = result->problem.n, .nb = result->problem.nb, .round = result->round};
}

Subject about_rank(Subject test, int rank) {
  test.part = PART_RANK;
  test.rank = rank;
  return test;
}

Subject about_group(Subject test, int leader, const Problem *problem) {
  test.part = PART_GROUP;
  test.rank = leader;
  test.group_size = problem->p * problem->q;
  return test;
}

Subject about_solvers(Subject test, int leader, const Problem *problem, bool whole_machine) {
  Subject group = about_group(test, leader, problem);
  if (whole_machine && group.group_size > 1) group.part = PART_NONE;
  return group;
}
