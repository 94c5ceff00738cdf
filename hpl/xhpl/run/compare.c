/* --compare: each test on the GPU, then on CPU BLAS alone. */
#include "hpl/xhpl/run/runner.h"

#include "hpl/xhpl/report/report.h"

#include <stdlib.h>
#include <string.h>

/* Keeps the solution in x, if there is one. */
static Result solve_once(Runner *runner, const Problem *problem, double **x) {
  if (!runner->grid) {
    free(gather_results(runner, &(Result){0}));
    return (Result){0};
  }
  Trial trial;
  gpu_keep_to_cpu(!problem->use_gpu);
  runner_open_trial(runner, problem, &trial);
  Result result = trial_solve(&trial);
  if (result_is_whole(&result))
    *x = memcpy(allocate((size_t)problem->n, sizeof **x), trial.benchmark->solution,
                (size_t)problem->n * sizeof **x);
  trial_close(&trial);
  gpu_keep_to_cpu(false);
  Result *results = gather_results(runner, &result);
  if (results) {
    Round round = judge_round(runner->machine, runner->options, results);
    report_round(runner->machine, runner->options, &round);
    if (problem->use_gpu && round.overall == VERDICT_PASSED)
      runner_offer_best(runner, &round.shown->problem, round.shown->gflops);
    status_add(&runner->decision.status, round_close(&round));
  }
  free(results);
  return result;
}

void run_comparison(Runner *runner, const Problem *problem) {
  Problem on_cpu = problem_on_cpu(problem);
  double *x = NULL;
  double *y = NULL;
  Result gpu = solve_once(runner, problem, &x);
  runner->decision.stop = gpu.device_failed;
  broadcast_decision(runner);
  if (!runner->decision.stop) {
    Result cpu = solve_once(runner, &on_cpu, &y);
    if (x && y && is_root(runner->machine)) {
      Comparison comparison = judge_comparison(&gpu, &cpu, x, y);
      report_comparison(runner->machine, &comparison);
      status_add(&runner->decision.status, findings_close(&comparison.findings));
    }
  }
  free(x);
  free(y);
  broadcast_decision(runner);
}
