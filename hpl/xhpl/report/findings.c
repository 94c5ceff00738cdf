/* Findings, as lines and as records. */
#include "hpl/xhpl/report/parts.h"

#include <math.h>

static const char *const LEVEL_NAMES[] = {"warn", "fail"};

static bool suppresses_repeats;
static Diagnoses so_far;

void suppress_repeated_findings(void) { suppresses_repeats = true; }
const Diagnoses *report_diagnoses(void) { return &so_far; }
bool is_new_finding(const Finding *finding) {
  return !suppresses_repeats || !diagnoses_have(&so_far, finding);
}

/* A host is not known if its rank was lost before it could say. */
static void json_hosts(const char *key, const Machine *machine, Ranks nodes) {
  json_begin_array(key);
  for (int i = 0; i < nodes.count; i++)
    if (machine->ranks[nodes.items[i]].host[0])
      json_text(NULL, machine->ranks[nodes.items[i]].host);
  json_end();
}

static void json_subject(const Machine *machine, const Subject *about) {
  const RankInfo *info = &machine->ranks[about->rank];
  if (about->part == PART_HOST) json_text("host", info->host);
  if (about->part == PART_RANK || about->part == PART_GROUP) {
    figures(JSON, "rank=%d host=%s", about->rank, info->host);
    if (info->gpu.name[0]) json_gpu("gpu", &info->gpu);
  }
  if (about->part == PART_GROUP) json_members(machine, about->rank, about->group_size);
  if (about->n > 0 || about->nb > 0) json_number("n", about->n); /* a test may have n = 0 */
  if (about->nb > 0) json_number("nb", about->nb);
  if (about->round > 0) json_number("round", about->round);
}

void json_findings(const Machine *machine, const Findings *findings) {
  for (int i = 0; i < findings->count; i++) {
    const Finding *finding = &findings->items[i];
    if (!is_new_finding(finding)) continue;
    Diagnosis diagnosis = diagnose(machine, findings, i);
    json_begin_record("finding");
    figures(JSON, "level=%s kind=%s message=%s", LEVEL_NAMES[finding_level(finding)],
            finding_name(finding), finding->message);
    json_subject(machine, &finding->about);
    if (finding->peer >= 0)
      figures(JSON, "peer=%d peer_host=%s", finding->peer, machine->ranks[finding->peer].host);
    if (isfinite(finding->measured)) json_number("measured", finding->measured);
    if (isfinite(finding->limit)) json_number("limit", finding->limit);
    json_number("exit_status", finding_status(finding));
    json_hosts("drain", machine, diagnosis.drain);
    json_hosts("suspects", machine, diagnosis.suspects);
    json_end_record();
    diagnoses_add(&so_far, diagnosis);
  }
}

const char *finding_prefix(const Finding *finding) {
  return finding_level(finding) == LEVEL_FAIL ? "error:" : "warning:";
}

void say_finding(const Machine *machine, const char *prefix, const Finding *finding) {
  const Subject *about = &finding->about;
  const RankInfo *info = &machine->ranks[about->rank];
  if (about->part == PART_NONE)
    say("%s %s", prefix, finding->message);
  else if (about->part == PART_HOST || about->group_size > 1)
    say("%s host=%s: %s", prefix, info->host, finding->message);
  else
    say("%s %s: %s", prefix, rank_text(about->rank, info), finding->message);
}

void report_findings(const Machine *machine, const Findings *findings) {
  output_lock();
  for (int i = 0; i < findings->count; i++) {
    const Finding *finding = &findings->items[i];
    if (has_log() && is_new_finding(finding))
      say_finding(machine, finding_prefix(finding), finding);
  }
  json_findings(machine, findings);
  output_unlock();
}
