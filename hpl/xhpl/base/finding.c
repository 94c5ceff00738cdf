#include "hpl/xhpl/base/finding.h"

#include "hpl/xhpl/base/fatal.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#define ROW(kind, name, level, status, cause) {name, level, status, cause},
static const struct {
  const char *name;
  Level level;
  Status status;
  Cause cause;
} KINDS[] = {FINDING_KINDS(ROW)};

void ranks_add(Ranks *ranks, int rank) {
  ranks->items = reallocate(ranks->items, (size_t)ranks->count + 1, sizeof rank);
  ranks->items[ranks->count++] = rank;
}

void ranks_free(Ranks *ranks) {
  free(ranks->items);
  *ranks = (Ranks){0};
}

const char *finding_name(const Finding *finding) { return KINDS[finding->kind].name; }

static bool is_strict;

void findings_set_strict(bool strict) { is_strict = strict; }
bool findings_are_strict(void) { return is_strict; }

Level finding_level(const Finding *finding) {
  Level level = KINDS[finding->kind].level;
  return level != LEVEL_DOUBT ? level : is_strict ? LEVEL_FAIL : LEVEL_WARN;
}

Status finding_status(const Finding *finding) {
  bool excused = KINDS[finding->kind].level == LEVEL_DOUBT && !is_strict;
  return excused ? STATUS_OK : KINDS[finding->kind].status;
}

static Finding *append(Findings *findings, Finding finding) {
  findings->items = reallocate(findings->items, (size_t)findings->count + 1, sizeof finding);
  findings->items[findings->count] = finding;
  return &findings->items[findings->count++];
}

static Finding *append_formatted(Findings *findings, FindingKind kind, Subject about,
                                 double measured, double limit, const char *format,
                                 va_list arguments) {
  Finding finding = {kind, about, -1, measured, limit, .cause = KINDS[kind].cause};
  vsnprintf(finding.message, sizeof finding.message, format, arguments);
  return append(findings, finding);
}

Finding *findings_add(Findings *findings, FindingKind kind, Subject about, const char *format,
                      ...) {
  va_list arguments;
  va_start(arguments, format);
  Finding *finding = append_formatted(findings, kind, about, NAN, NAN, format, arguments);
  va_end(arguments);
  return finding;
}

Finding *findings_add_measured(Findings *findings, FindingKind kind, Subject about, double measured,
                               double limit, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Finding *finding = append_formatted(findings, kind, about, measured, limit, format, arguments);
  va_end(arguments);
  return finding;
}

void findings_take(Findings *findings, Findings more) {
  for (int i = 0; i < more.count; i++) append(findings, more.items[i]);
  free(more.items);
}

void findings_free(Findings *findings) {
  for (int i = 0; i < findings->count; i++) ranks_free(&findings->items[i].exercised);
  free(findings->items);
  *findings = (Findings){0};
}

Status findings_status(const Findings *findings) {
  Status status = STATUS_OK;
  for (int i = 0; i < findings->count; i++)
    status = status_of_both(status, finding_status(&findings->items[i]));
  return status;
}

Status findings_close(Findings *findings) {
  Status status = findings_status(findings);
  findings_free(findings);
  return status;
}

bool findings_any_failure(const Findings *findings) {
  for (int i = 0; i < findings->count; i++)
    if (finding_level(&findings->items[i]) == LEVEL_FAIL) return true;
  return false;
}
