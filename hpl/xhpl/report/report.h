/* Tells the user about a run, in the log and as JSON lines. It decides nothing: verdicts come to it
 * from hpl/xhpl/judge. Only rank 0 calls these, unless a comment says otherwise. figures.h explains
 * how a figure is written. */
#ifndef XHPL_REPORT_REPORT_H
#define XHPL_REPORT_REPORT_H

#include "hpl/xhpl/judge/acceptance.h"
#include "hpl/xhpl/judge/hardware.h"
#include "hpl/xhpl/judge/links.h"
#include "hpl/xhpl/judge/probe.h"
#include "hpl/xhpl/judge/ranking.h"
#include "hpl/xhpl/judge/screen.h"
#include "hpl/xhpl/judge/speed.h"
#include "hpl/xhpl/watch/activity.h"
#include "hpl/xhpl/watch/trace.h"

/* Called first, and on every rank, since any may have to report an early end. The arguments must
 * last until the summary; the plan may be filled in later. */
void report_prepare(const Machine *machine, const Plan *plan, const Options *options, char **argv);

/* Opens the log and the JSON file. Returns false after explaining why it could not. */
bool report_open(void);

/* For a run that cannot start: the JSON gets its first records, and then takes findings and the
 * summary as usual. The log gets nothing, since standard error has the cause. */
void report_refusal(void);

/* The banner, the machine with the findings on its binding, and the plan. */
void report_start(const Machine *machine, const Findings *binding, const Plan *plan,
                  const Options *options, char **argv);

/* Findings that follow no record of their own: a line and a record for each. */
void report_findings(const Machine *machine, const Findings *findings);

/* Of all that have been reported so far. */
const Diagnoses *report_diagnoses(void);

void report_inventory(const Machine *machine);

/* Notes where a test departs from HPL.dat's settings, and reports the findings on its placement. */
void report_advice(const Machine *machine, const Problem *problem, const Findings *placement);

/* A round's result block, telemetry and faults. The summary counts it as one test. */
void report_round(const Machine *machine, const Options *options, const Round *round);

/* On any rank whose GPU has failed in a solve: its telemetry until then. */
void report_last_telemetry(const Telemetry *seen);

/* The spread and the drift of the rates over the rounds. */
void report_rounds(const Machine *machine, const History *history);
void report_screen(const Machine *machine, const History *history, const Screen *screen);
void report_comparison(const Machine *machine, const Comparison *comparison);

void report_probes(const Machine *machine, const Probe *probes, int order,
                   const Findings *findings);
void report_skipped_probe(const Machine *machine, const Findings *findings);
void report_links(const Machine *machine, const Links *links, const Findings *findings);

/* By world rank: one test of memory or SMs, and at the end the least that they covered. */
void report_hardware(const Machine *machine, const HardwareResult *results);
void report_coverage(const Machine *machine, const HardwareResult *least);

/* --accept: a stage, the ranks that it takes, and its transport. The verdict comes with the
 * summary, and `speeds` must last until then. */
void report_stage_begin(AcceptStage stage, const GpuSpeed *speeds);
void report_stage_teams(const Machine *machine);
void report_transports(const Options *options);
int report_stage_rounds(void); /* that it has solved so far */
void report_stage_end(StageVerdict verdict);

void report_estimate(const Estimate *estimate);
void report_best(const Best *best, bool estimated);

/* --tune's candidates, the fastest first. `complete` is false if the search ran out of time. */
void report_ranking(const Candidate *candidates, int count, bool complete);

/* --write-input: the best test, or without one the whole plan. False after explaining why not. */
bool report_input(const Plan *plan, const Best *best, const Options *options);

/* --trace. False after explaining why the file could not be written. */
bool write_timeline(const char *path, const Machine *machine, const Trace *trace);

/* --dry-run: what a grid's ranks have, and what a test needs. `why_not` is why it does not fit, or
 * NULL. */
void report_budget(int p, int q, Budget budget);
void report_memory(const Problem *problem, const char *why_not, double projected_seconds);
void report_planned_stage(const PlannedStage *planned); /* before its tests */
void report_total_runtime(double projected_seconds);

/* A run that ends early: the findings on why, how far the solve in progress had come, and the
 * summary. On a rank other than 0 they are appended to the JSON in rank 0's place. Any thread may
 * call it. */
void report_ending(const Findings *findings, const Activity *last, int status);

/* After this process was suspended. If another rank took it for lost and wrote the summary, no more
 * JSON is written. */
void report_resume(void);

/* Sets a callback that runs before the summary if the run is cut short; NULL for none. */
void report_before_summary(void (*conclude)(void *context), void *context);

/* Writes the summary of what has been counted, once, if this rank has started a log. Any thread may
 * call it. */
void report_summary(int status);

void report_version(void);

/* A number of bytes for people, such as 1.50GiB. Two results can be in use at once. */
const char *size_text(double bytes);

#endif
