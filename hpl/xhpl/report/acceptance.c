/* --accept: its stages as they come, and the verdict at the end. */
#include "hpl/xhpl/report/parts.h"

#include <stdlib.h>
#include <string.h>

static const char *const STAGE_NAMES[ACCEPT_STAGES] = {"inventory",
                                                       "probe",
                                                       "memory",
                                                       "multiprocessors",
                                                       "links",
                                                       "gpus",
                                                       "mxp",
                                                       "nodes",
                                                       "burn_in",
                                                       "memory_again",
                                                       "multiprocessors_again",
                                                       "gpus_again",
                                                       "links_again"};
static const char *const VERDICT_NAMES[] = {"untested", "passed", "failed", "not_needed"};
static const char *const BASELINE_NAMES[BASELINES] = {"against_like_gpus", "against_earlier",
                                                      "against_specification"};

typedef struct {
  StageVerdict verdict;
  double seconds;
  int ranks, rounds; /* that it took, and that it has solved */
} StageRecord;

static struct {
  int begun, ended; /* stages */
  double began;
  StageRecord stages[ACCEPT_STAGES];
  const GpuSpeed *speeds;
} test;

void report_stage_begin(AcceptStage stage, const GpuSpeed *speeds) {
  json_begin_record("stage"); /* which takes the lock */
  test.begun++;
  test.began = gpu_clock();
  test.speeds = speeds;
  figures(BOTH, "stage name=%s\n", STAGE_NAMES[stage]);
  json_end_record();
}

void report_planned_stage(const PlannedStage *planned) {
  json_begin_record("planned_stage");
  json_text("name", STAGE_NAMES[planned->stage]);
  figures(LOG, "dry run: stage=%s", STAGE_NAMES[planned->stage]);
  figures(BOTH, "needed=%s", yes_no(planned->needed));
  if (planned->probe_order) figures(BOTH, "n=%d", planned->probe_order);
  if (planned->message_bytes) figures(BOTH, "message_bytes=%.0f", planned->message_bytes);
  if (planned->rounds) figures(BOTH, "rounds=%d", planned->rounds);
  figures(BOTH, "projected_seconds=%.1f\n", planned->seconds);
  json_end_record();
}

void report_stage_end(StageVerdict verdict) {
  output_lock();
  test.stages[test.ended].seconds = gpu_clock() - test.began;
  test.stages[test.ended++].verdict = verdict;
  output_unlock();
}

void report_stage_teams(const Machine *machine) {
  int taken = 0;
  for (int rank = 0; rank < machine->world->size; rank++)
    if (machine->ranks[rank].team == NO_TEAM)
      say("note: this stage leaves out %s", rank_text(rank, &machine->ranks[rank]));
    else
      taken++;
  test.stages[test.ended].ranks = taken;
}

int report_stage_rounds(void) { return test.stages[test.ended].rounds; }

void count_stage_round(void) {
  if (test.begun > test.ended) test.stages[test.ended].rounds++;
}

bool follows_burn_in(void) { return test.ended > ACCEPT_BURN_IN; }

static void put_stages(const Machine *machine) {
  test.stages[ACCEPT_INVENTORY].ranks = machine->world->size;
  json_begin_array("stages");
  for (int stage = 0; stage < ACCEPT_STAGES; stage++) {
    const StageRecord *record = &test.stages[stage];
    bool interrupted = stage == test.ended && stage < test.begun;
    json_begin_object(NULL);
    json_text("name", STAGE_NAMES[stage]);
    figures(LOG, "acceptance stage=%s", STAGE_NAMES[stage]);
    figures(BOTH, "verdict=%s seconds=%.0f ranks=%d",
            interrupted ? "interrupted" : VERDICT_NAMES[record->verdict],
            interrupted ? gpu_clock() - test.began : record->seconds, record->ranks);
    figures(LOG, "of_ranks=%d rounds=%d\n", machine->world->size, record->rounds);
    json_end();
  }
  json_end();
}

static void put_speed(const Machine *machine) {
  SpeedCoverage speed = test.speeds ? speed_coverage(machine, test.speeds)
                                    : (SpeedCoverage){.why_not = "nothing ran"};
  json_begin_object("speed");
  json_bool("judged", !speed.why_not);
  json_text("reason", speed.why_not);
  figures(LOG, "acceptance speed=%s gpus=%d", speed.why_not ? "not_judged" : "judged", speed.gpus);
  for (int i = 0; i < BASELINES; i++) {
    figures(LOG, "%s=%d", BASELINE_NAMES[i], speed.judged[i]);
    json_number(BASELINE_NAMES[i] + strlen("against_"), speed.judged[i]);
  }
  if (speed.why_not) figures(LOG, "; speed was not judged in full, since %s", speed.why_not);
  figures(LOG, "\n");
  json_end();
}

/* Returns how many are failures. */
static int say_findings(const Machine *machine, const Diagnoses *all) {
  int failures = 0;
  for (int i = 0; i < all->count; i++) {
    const Finding *finding = &all->items[i].finding;
    bool fails = finding_level(finding) == LEVEL_FAIL;
    char prefix[80];
    snprintf(prefix, sizeof prefix, "finding level=%s kind=%s", fails ? "fail" : "warn",
             finding_name(finding));
    say_finding(machine, prefix, finding);
    failures += fails;
  }
  return failures;
}

static void say_nodes(const Machine *machine, const Diagnoses *all) {
  NodeVerdict *verdicts = node_verdicts(machine, all);
  for (int r = 0; r < machine->world->size; r++)
    if (verdicts[r] != NODE_CLEAR)
      say("acceptance node verdict=%s host=%s", verdicts[r] == NODE_DRAIN ? "drain" : "suspect",
          machine->ranks[r].host);
  free(verdicts);
}

void report_acceptance(const Machine *machine, int status) {
  const Diagnoses *all = report_diagnoses();
  bool finished = test.ended == ACCEPT_STAGES;
  if (finished) json_begin_record("acceptance"); /* else all of this goes to the log alone */
  put_stages(machine);
  put_speed(machine);
  int failures = say_findings(machine, all);
  say_nodes(machine, all);
  figures(BOTH, "acceptance accepted=%s", yes_no(finished && status == STATUS_OK));
  figures(LOG, "finished=%s failures=%d warnings=%d\n", yes_no(finished), failures,
          all->count - failures);
  if (finished) json_end_record();
}
