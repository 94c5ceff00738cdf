/* Runs one test and reports it. */
#include "hpl/run/run.h"

#include "hpl/report/report.h"

Decision run_rounds(const Stage *stage, const Problem *problem) {
  Decision decision = {0};
  if (!stage->grid) return follow_rank_0(stage, decision);
  Trial trial;
  trial_open(&trial, problem, stage->grid, stage->budget);
  Result result = trial_solve(&trial);
  if (stage->machine->world->me == 0) {
    report_test(&result);
    report_test_end();
  }
  trial_close(&trial);
  decision.status = status_of_result(&result);
  decision.stop = result.device_failed;
  return follow_rank_0(stage, decision);
}
