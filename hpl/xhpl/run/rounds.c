/* Runs one test: once or round after round, on all ranks together or in groups side by side. */
#include "hpl/xhpl/run/runner.h"

#include "hpl/xhpl/base/say.h"
#include "hpl/xhpl/report/report.h"

#include <stdlib.h>

static bool repeats(const Options *options) { return options->repeat > 1 || options->duration > 0; }

static bool wants_more(const Options *options, const History *history) {
  if (options->accept && history->rounds < 2) return true; /* or there is nothing to compare */
  return repeats(options) && (options->repeat == 0 || history->rounds < options->repeat) &&
         (options->duration == 0 || gpu_clock() - history->started < options->duration);
}

/* Reports on the rounds together, and on the groups side by side. */
static Status conclude(const Runner *runner) {
  const Options *options = runner->options;
  const Machine *machine = runner->machine;
  const History *history = &runner->history;
  if (repeats(options)) report_rounds(machine, history);
  Status status = report_and_free(machine, judge_drift(history, options));
  if (!needs_screen(options)) return status;
  Screen screen = judge_screen(machine, history, options);
  report_screen(machine, history, &screen);
  status_add(&status, findings_status(&screen.findings));
  if (runner->speeds) note_short_solves(options, history, runner->speeds);
  if (runner->speeds && options->each == EACH_RANK && !options->mxp) {
    bool tuned = runner->plan->nb_is_chosen && !runner->plan->file;
    status_add(&status,
               report_and_free(machine, judge_solve_speeds(machine, options, history, &screen,
                                                           tuned, runner->speeds)));
  }
  screen_free(&screen);
  return status;
}

/* An interrupted burn-in still gives its verdicts on the rounds that it has finished. */
static void conclude_early(void *runner) { conclude(runner); }

static void finish_round(Runner *runner, const Result *results) {
  const Options *options = runner->options;
  Round round = judge_round(runner->machine, options, results);
  history_add(&runner->history, &round);
  report_round(runner->machine, options, &round);

  if (round.overall == VERDICT_PASSED)
    runner_offer_best(runner, &round.shown->problem, round.shown->gflops);
  bool failed = round_failed(&round);
  bool skipped = round.shown->verdict == VERDICT_SKIPPED;
  Decision *decision = &runner->decision;
  /* A group whose GPU failed is shown only when no group has solved, so none is left to go on. */
  decision->stop =
      round.shown->device_failed || (failed && repeats(options) && !options->keep_going);
  decision->again = !decision->stop && !skipped && wants_more(options, &runner->history);
  status_add(&decision->status, round_close(&round));
  report_before_summary(decision->again ? conclude_early : NULL, runner);
  if (!decision->again && (!skipped || failed)) status_add(&decision->status, conclude(runner));
}

void run_rounds(Runner *runner, const Problem *problem) {
  Trial trial = {0};
  if (runner->grid) runner_open_trial(runner, problem, &trial);
  if (is_root(runner->machine)) history_open(&runner->history, runner->machine);
  do {
    Result mine = runner->grid ? trial_solve(&trial) : (Result){0};
    Result *results = gather_results(runner, &mine);
    output_lock(); /* the monitor's thread may read the history */
    if (is_root(runner->machine)) finish_round(runner, results);
    output_unlock();
    broadcast_decision(runner);
    free(results);
  } while (runner->decision.again);
  report_before_summary(NULL, NULL);
  history_close(&runner->history);
  trial_close(&trial);
}
