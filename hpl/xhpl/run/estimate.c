/* --estimate: a test's time and rate, projected from a few of its steps. */
#include "hpl/xhpl/run/runner.h"

#include "hpl/xhpl/report/report.h"
#include "hpl/xhpl/watch/activity.h"

#include <math.h>

Estimate make_estimate(const Runner *runner, const Problem *problem) {
  Estimate estimate = {0};
  if (runner->grid) {
    Trial trial;
    runner_open_trial(runner, problem, &trial);
    estimate = trial_estimate(&trial);
    double watts =
        runner->machine->ranks[runner->machine->world->me].first_on_card ? estimate.gpu_watts : 0;
    group_sum(runner->grid->all, &watts, 1);
    estimate.gpu_watts = watts > 0 ? watts : NAN;
    trial_close(&trial);
  }
  activity_idle(!runner->grid);
  group_broadcast(runner->machine->world, &estimate, sizeof estimate);
  activity_idle(false);
  return estimate;
}

void run_estimate(Runner *runner, const Problem *problem) {
  Estimate estimate = make_estimate(runner, problem);
  runner->decision.stop = estimate.device_failed;
  if (is_root(runner->machine)) {
    if (!estimate.reason[0]) report_estimate(&estimate);
    runner_offer_best(runner, &estimate.problem, estimate.gflops);
    runner_report(runner, judge_estimate(&estimate));
  }
  broadcast_decision(runner);
}
