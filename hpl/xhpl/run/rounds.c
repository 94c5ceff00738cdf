/* Runs one test: once or round after round, on all ranks together or in groups side by side. */
#include "hpl/xhpl/run/runner.h"

#include "hpl/xhpl/base/say.h"
#include "hpl/xhpl/report/report.h"

#include <stdlib.h>

/* A test in progress, as rank 0 sees it. */
typedef struct {
  const Runner *runner;
  History history;
} Series;

static bool repeats(const Options *options) { return options->repeat > 1 || options->duration > 0; }

static bool wants_more(const Options *options, const History *history) {
  if (options->accept && history->rounds < 2) return true; /* or there is nothing to compare */
  return repeats(options) && (options->repeat == 0 || history->rounds < options->repeat) &&
         (options->duration == 0 || gpu_clock() - history->started < options->duration);
}

/* Reports on the rounds together, and on the groups side by side. */
static Status conclude(const Series *series) {
  const Options *options = series->runner->options;
  const Machine *machine = series->runner->machine;
  if (repeats(options)) report_rounds(machine, &series->history);
  Status status = report_and_free(machine, judge_drift(&series->history, options));
  if (!needs_screen(options)) return status;
  Screen screen = judge_screen(machine, &series->history, options);
  report_screen(machine, &series->history, &screen);
  status = status_of_both(status, findings_status(&screen.findings));
  const Runner *runner = series->runner;
  if (runner->speeds) note_short_solves(options, &series->history, runner->speeds);
  if (runner->speeds && options->each == EACH_RANK && !options->mxp) {
    bool tuned = runner->plan->nb_is_chosen && !runner->plan->file;
    status = status_of_both(
        status, report_and_free(machine, judge_solve_speeds(machine, options, &series->history,
                                                            &screen, tuned, runner->speeds)));
  }
  screen_free(&screen);
  return status;
}

/* An interrupted burn-in still gives its verdicts on the rounds that it has finished. */
static void conclude_early(void *series) { conclude(series); }

static Decision finish_round(Series *series, const Result *results) {
  const Options *options = series->runner->options;
  Round round = judge_round(series->runner->machine, options, results);
  history_add(&series->history, &round);
  report_round(series->runner->machine, options, &round);

  if (round.overall == VERDICT_PASSED)
    runner_offer_best(series->runner, &round.shown->problem, round.shown->gflops);
  bool failed = round_failed(&round);
  bool skipped = round.shown->verdict == VERDICT_SKIPPED;
  Decision decision = {.status = round_status(&round)};
  /* A group whose GPU failed is shown only when no group has solved, so none is left to go on. */
  decision.stop =
      round.shown->device_failed || (failed && repeats(options) && !options->keep_going);
  decision.again = !decision.stop && !skipped && wants_more(options, &series->history);
  round_free(&round);
  report_before_summary(decision.again ? conclude_early : NULL, series);
  if (!decision.again && (!skipped || failed))
    decision.status = status_of_both(decision.status, conclude(series));
  return decision;
}

Decision run_rounds(const Runner *runner, const Problem *problem) {
  bool judges = runner->machine->world->me == 0;
  Trial trial = {0};
  Series series = {.runner = runner};
  if (runner->grid) runner_open_trial(runner, problem, &trial);
  if (judges) history_open(&series.history, runner->machine);
  Status status = STATUS_OK;
  Decision decision = {0};
  do {
    Result mine = runner->grid ? trial_solve(&trial) : (Result){0};
    Result *results = gather_results(runner, &mine);
    output_lock(); /* the monitor's thread may read the history */
    if (judges) decision = finish_round(&series, results);
    output_unlock();
    decision = follow_rank_0(runner, decision);
    status = status_of_both(status, decision.status);
    free(results);
  } while (decision.again);
  report_before_summary(NULL, NULL);
  history_close(&series.history);
  trial_close(&trial);
  decision.status = status;
  return decision;
}
