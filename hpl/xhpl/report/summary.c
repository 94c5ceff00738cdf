/* Makes sure that a report that has begun gets exactly one summary, however the run ends. */
#include "hpl/xhpl/report/parts.h"

static struct {
  const Machine *machine;
  const Plan *plan;
  const Options *options;
  char **argv;
  enum { NOT_BEGUN, OPEN, CLOSED } state;
  TestCounts tests;
  void (*conclude)(void *context);
  void *context;
} run;

void report_prepare(const Machine *machine, const Plan *plan, const Options *options, char **argv) {
  run.machine = machine;
  run.plan = plan;
  run.options = options;
  run.argv = argv;
  if (options->accept) suppress_repeated_findings();
}

bool report_open(void) {
  run.state = CLOSED; /* if this fails, or a signal comes meanwhile */
  if (outputs_open(run.plan, run.options)) run.state = OPEN;
  return run.state == OPEN;
}

void report_refusal(void) {
  output_lock();
  if (run.state == NOT_BEGUN) {
    run.state = OPEN;
    outputs_open_json_only(run.options);
    /* Another rank reports only in place of a lost rank 0, which has written these records. */
    if (is_root(run.machine)) {
      report_run(run.machine, run.argv);
      json_plan(run.machine, run.plan, run.options->input);
    }
  }
  output_unlock();
}

void report_resume(void) {
  if (!output_try_lock()) return;
  if (json_has_other_writer()) json_close();
  output_unlock();
}

void count_test(Verdict verdict) {
  run.tests.passed += verdict == VERDICT_PASSED;
  run.tests.failed += verdict == VERDICT_FAILED;
  run.tests.unchecked += verdict == VERDICT_UNCHECKED;
  run.tests.skipped += verdict == VERDICT_SKIPPED;
}

void report_before_summary(void (*conclude)(void *), void *context) {
  output_lock();
  run.conclude = conclude;
  run.context = context;
  output_unlock();
}

static void report_interruption(const Activity *last) {
  double seconds = last->last_step - last->started;
  double gflops = last->share_done > 0 ? last->share_done * last->flops / seconds / 1e9 : 0;
  json_begin_record("interrupted");
  figures(BOTH,
          "interrupted progress=%.1f%% seconds=%.4g gflops=%.5g; not checked, so not a result\n",
          last->share_done, seconds, gflops);
  json_end_record();
}

static void report_last_findings(Findings findings) {
  if (options_accept(run.options))
    json_findings(run.machine, &findings); /* the log lists them with the verdict */
  else
    report_findings(run.machine, &findings);
  findings_free(&findings);
}

static void conclude_rounds(void) {
  if (run.conclude) run.conclude(run.context);
  run.conclude = NULL;
}

void report_ending(const Findings *findings, const Activity *last, int status) {
  output_lock();
  report_refusal();
  if (run.state == OPEN) {
    json_findings(run.machine, findings);
    if (has_log() && last->flops > 0) report_interruption(last);
    if (status > 128) say("stopped signal=%d; only what had ended is counted", status - 128);
    conclude_rounds();
    bool blames = false;
    for (int i = 0; i < findings->count; i++) blames |= findings->items[i].cause != CAUSE_NO_PART;
    if (options_accept(run.options) && blames)
      report_last_findings(judge_uncleared(
          run.machine, report_diagnoses(),
          "a lost rank ended the test before these nodes had passed it; test them again"));
  }
  report_summary(status);
  output_unlock();
}

void report_summary(int status) {
  const TestCounts *tests = &run.tests;
  output_lock();
  bool was_open = run.state == OPEN;
  run.state = CLOSED;
  if (was_open) {
    conclude_rounds();
    report_last_findings(judge_unexplained(run.machine, report_diagnoses()));
    if (has_log() && options_solve(run.options)) classic_summary(tests, run.plan->threshold > 0);
    if (output_failed() && status == STATUS_OK) status = STATUS_BAD_INPUT;
    if (has_log() && options_accept(run.options)) report_acceptance(run.machine, status);
    json_begin_record("summary");
    if (is_root(run.machine))
      figures(JSON, "tests=%g passed=%g failed=%g unchecked=%g skipped=%g records=%g",
              tests->passed + tests->failed + tests->unchecked + tests->skipped, tests->passed,
              tests->failed, tests->unchecked, tests->skipped, json_records_written());
    json_number("exit_status", status);
    json_end_record();
    json_close();
  }
  output_unlock();
}
