/* The opening and closing of the outputs. */
#include "hpl/report/parts.h"

#include "hpl/report/classic.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static struct {
  bool open, checked, solves, accepts, lost_rank;
  const Machine *machine;
  Tally tally;
  void (*conclude)(void *context);
  void *context;
} run;

static bool cannot_open(const char *name) {
  complain("error: cannot write the results to %s: %s", name, strerror(errno));
  return false;
}

static bool is_same_file(const struct stat *a, const struct stat *b) {
  return S_ISREG(a->st_mode) && a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Names the other output that would write over the file, or NULL. Two that append do no harm. */
static const char *rival_of(const char *path, bool appends, const char *json,
                            const char *log_file) {
  struct stat own;
  struct stat other;
  if (stat(path, &own) != 0) return NULL;
  if (json && stat(json, &other) == 0 && is_same_file(&own, &other)) return "the file of --json";
  if (log_file && stat(log_file, &other) == 0 && is_same_file(&own, &other))
    return "the input file's output file";
  for (int stream = STDOUT_FILENO; stream <= STDERR_FILENO; stream++)
    if (fstat(stream, &other) == 0 && is_same_file(&own, &other) &&
        !(appends && fcntl(stream, F_GETFL) & O_APPEND))
      return stream == STDOUT_FILENO ? "standard output" : "standard error";
  return NULL;
}

static bool stands_alone(const char *flag, const char *path, const char *rival) {
  if (rival)
    complain(
        "error: %s %s is also %s, and one would write over the other; give it a file of its own",
        flag, path, rival);
  return !rival;
}

/* It leaves what is there, or nothing, until there is something to write. */
static bool can_write_input(const Plan *plan, const Options *options) {
  const char *path = options->write_input;
  bool is_new = lstat(path, &(struct stat){0}) != 0;
  FILE *file = fopen(path, "a");
  if (!file) return cannot_open(path);
  fclose(file);
  const char *rival = rival_of(path, false, options->json,
                               plan->output_device == TO_FILE ? plan->output_file : NULL);
  if (is_new) remove(path);
  return stands_alone("--write-input", path, rival);
}

bool report_open(const Machine *machine, const Plan *plan, const Options *options) {
  if (options->json && !json_open(options->json)) return cannot_open(options->json);
  if (plan->output_device == TO_STANDARD_ERROR) log_redirect(stderr, "standard error");
  /* A run that solves nothing must not empty the file that holds the last results. */
  run.solves = !options->dry_run && !options->probe && !options->estimate && !options->tune;
  bool logs_to_file = plan->output_device == TO_FILE && run.solves;
  if (options->json &&
      !stands_alone("--json", options->json,
                    rival_of(options->json, true, NULL, logs_to_file ? plan->output_file : NULL)))
    return false;
  if (options->write_input && !can_write_input(plan, options)) return false;
  if (logs_to_file) {
    FILE *file = fopen(plan->output_file, "w");
    if (!file) return cannot_open(plan->output_file);
    log_redirect(file, plan->output_file);
  }
  if (options->accept) keep_findings();
  run.checked = plan->threshold > 0;
  run.machine = machine;
  run.accepts = options->accept;
  run.open = true;
  return true;
}

void count_test(Verdict verdict) {
  run.tally.passed += verdict == VERDICT_PASSED;
  run.tally.failed += verdict == VERDICT_FAILED;
  run.tally.unchecked += verdict == VERDICT_UNCHECKED;
  run.tally.skipped += verdict == VERDICT_SKIPPED;
}

void report_before_summary(void (*conclude)(void *), void *context) {
  output_lock();
  run.conclude = conclude;
  run.context = context;
  output_unlock();
}

void report_lost_rank(int rank, const char *why) {
  output_lock();
  if (run.open && !run.lost_rank) {
    Findings findings = {0};
    findings_add(&findings, FINDING_RANK_LOST, (Subject){.part = PART_RANK, .rank = rank}, "%s",
                 why);
    json_findings(run.machine, &findings);
    findings_free(&findings);
  }
  run.lost_rank = true;
  output_unlock();
}

void report_interruption(double share_done, double seconds, double flops_in_all) {
  output_lock();
  if (run.open) {
    double gflops = share_done > 0 ? share_done * flops_in_all / seconds / 1e9 : 0;
    say("interrupted progress=%.1f%% seconds=%.4g gflops=%.5g; not checked, so not a result",
        100 * share_done, seconds, gflops);
    json_begin_record("interrupted");
    json_number("progress", share_done);
    json_number("seconds", seconds);
    json_number("gflops", gflops);
    json_end_record();
  }
  output_unlock();
}

void report_summary(int status) {
  const Tally *tally = &run.tally;
  output_lock();
  if (run.open) {
    run.open = false;
    if (status > 128) say("stopped signal=%d; only what had ended is counted", status - 128);
    if (run.conclude) run.conclude(run.context);
    if (run.solves) classic_summary(tally, run.checked);
    if (output_failed() && status == STATUS_OK) status = STATUS_BAD_INPUT;
    if (run.accepts) conclude_acceptance(run.machine, status);
    json_begin_record("summary");
    json_number("tests",
                (double)(tally->passed + tally->failed + tally->unchecked + tally->skipped));
    json_number("passed", (double)tally->passed);
    json_number("failed", (double)tally->failed);
    json_number("unchecked", (double)tally->unchecked);
    json_number("skipped", (double)tally->skipped);
    json_number("records", json_records_written());
    json_number("exit_status", status);
    json_end_record();
    json_close();
  }
  output_unlock();
}
