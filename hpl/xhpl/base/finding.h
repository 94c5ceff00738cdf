/* Whatever a run finds wrong or doubtful. hpl/xhpl/judge makes findings; the log's warnings, the
 * JSON records and the exit status are views of them.
 *
 * A finding is an observation: it says what failed, and which parts that exercised. Which nodes to
 * drain for it is decided apart from the tests, in hpl/xhpl/judge/diagnosis.h. */
#ifndef XHPL_BASE_FINDING_H
#define XHPL_BASE_FINDING_H

#include "hpl/xhpl/base/status.h"

#include <stdbool.h>

/* A doubt is a warning that leaves the exit status alone, except in a strict run, where it
 * fails. */
typedef enum { LEVEL_WARN, LEVEL_FAIL, LEVEL_DOUBT } Level;

/* What a failure says of the parts that it exercised. hpl/xhpl/judge/diagnosis.h turns that into
 * nodes. */
typedef enum {
  CAUSE_NO_PART,      /* nothing: it is the command's or the build's doing, or tells of another */
  CAUSE_UNSURE,       /* they may be at fault, or may all be sound */
  CAUSE_PART,         /* at least one is, unless all nodes fail so in that place: that is unsure */
  CAUSE_DAMAGE,       /* the card tells of its own damage, which holds whatever others tell */
  CAUSE_LINK,         /* the link between `about` and `peer` is, so both ends count */
  CAUSE_PART_OR_LINK, /* `about` is at fault, or its link to `peer` */
} Cause;

/* Each kind's name in JSON, its level, the exit status that it brings, and its usual cause. */
#define FINDING_KINDS(X)                                                                           \
  X(FINDING_FAULT, "fault", LEVEL_FAIL, STATUS_WRONG_ANSWER, CAUSE_PART)                           \
  X(FINDING_WRONG_ANSWER, "wrong_answer", LEVEL_FAIL, STATUS_WRONG_ANSWER, CAUSE_PART)             \
  X(FINDING_BAD_MEMORY, "bad_memory", LEVEL_FAIL, STATUS_WRONG_ANSWER, CAUSE_PART)                 \
  X(FINDING_BAD_MULTIPROCESSOR, "bad_multiprocessor", LEVEL_FAIL, STATUS_WRONG_ANSWER, CAUSE_PART) \
  X(FINDING_CORRUPT_LINK, "corrupt_link", LEVEL_FAIL, STATUS_WRONG_ANSWER, CAUSE_PART)             \
  X(FINDING_DEVICE_FAILED, "device_failed", LEVEL_FAIL, STATUS_DEVICE, CAUSE_PART)                 \
  X(FINDING_RANK_LOST, "rank_lost", LEVEL_FAIL, STATUS_DEVICE, CAUSE_PART)                         \
  X(FINDING_GROUP_FAILED, "group_failed", LEVEL_FAIL, STATUS_OK, CAUSE_NO_PART)                    \
  X(FINDING_SUSPECT, "suspect", LEVEL_FAIL, STATUS_OK, CAUSE_UNSURE)                               \
  X(FINDING_UNCORRECTED_ECC, "uncorrected_ecc", LEVEL_FAIL, STATUS_DEVICE, CAUSE_DAMAGE)           \
  X(FINDING_MISSING_GPU, "missing_gpu", LEVEL_FAIL, STATUS_DEVICE, CAUSE_PART)                     \
  X(FINDING_MISSING_NVLINKS, "missing_nvlinks", LEVEL_FAIL, STATUS_DEVICE, CAUSE_PART)             \
  X(FINDING_OVER_TEMPERATURE, "over_temperature", LEVEL_FAIL, STATUS_DEVICE, CAUSE_PART)           \
  X(FINDING_TRANSPORT_FAILED, "transport_failed", LEVEL_FAIL, STATUS_DEVICE, CAUSE_NO_PART)        \
  X(FINDING_SLOW, "slow", LEVEL_FAIL, STATUS_TOO_SLOW, CAUSE_PART)                                 \
  X(FINDING_BELOW_SPEC, "below_spec", LEVEL_FAIL, STATUS_TOO_SLOW, CAUSE_PART)                     \
  X(FINDING_UNTESTED, "untested", LEVEL_FAIL, STATUS_SKIPPED, CAUSE_NO_PART)                       \
  X(FINDING_UNCHECKED, "unchecked", LEVEL_DOUBT, STATUS_SKIPPED, CAUSE_NO_PART)                    \
  X(FINDING_UNTESTED_GPU, "untested_gpu", LEVEL_DOUBT, STATUS_SKIPPED, CAUSE_NO_PART)              \
  X(FINDING_HOST_PLACEMENT, "host_placement", LEVEL_DOUBT, STATUS_SKIPPED, CAUSE_NO_PART)          \
  X(FINDING_NO_GPU, "no_gpu", LEVEL_DOUBT, STATUS_DEVICE, CAUSE_UNSURE)                            \
  X(FINDING_IDLE_GPUS, "idle_gpus", LEVEL_DOUBT, STATUS_DEVICE, CAUSE_NO_PART)                     \
  X(FINDING_SHARED_GPU, "shared_gpu", LEVEL_DOUBT, STATUS_DEVICE, CAUSE_PART)                      \
  X(FINDING_MEMORY_HELD, "memory_held", LEVEL_DOUBT, STATUS_DEVICE, CAUSE_PART)                    \
  X(FINDING_WRONG_LAUNCHER, "wrong_launcher", LEVEL_DOUBT, STATUS_DEVICE, CAUSE_NO_PART)           \
  X(FINDING_DIFFERS, "differs", LEVEL_DOUBT, STATUS_DEVICE, CAUSE_PART)                            \
  X(FINDING_TOO_HOT, "too_hot", LEVEL_DOUBT, STATUS_DEVICE, CAUSE_PART)                            \
  X(FINDING_HARDWARE_SLOWDOWN, "hardware_slowdown", LEVEL_DOUBT, STATUS_DEVICE, CAUSE_PART)        \
  X(FINDING_NARROW_PCIE, "narrow_pcie", LEVEL_DOUBT, STATUS_DEVICE, CAUSE_PART)                    \
  X(FINDING_CORRECTED_ECC, "corrected_ecc", LEVEL_DOUBT, STATUS_DEVICE, CAUSE_DAMAGE)              \
  X(FINDING_SENSOR_FAILED, "sensor_failed", LEVEL_DOUBT, STATUS_DEVICE, CAUSE_PART)                \
  X(FINDING_REMAPPING, "remapping", LEVEL_DOUBT, STATUS_DEVICE, CAUSE_DAMAGE)                      \
  X(FINDING_XID, "xid", LEVEL_DOUBT, STATUS_DEVICE, CAUSE_PART)                                    \
  X(FINDING_POOR_FACTORS, "poor_factors", LEVEL_DOUBT, STATUS_DEVICE, CAUSE_PART)                  \
  X(FINDING_SLOW_ROUND, "slow_round", LEVEL_DOUBT, STATUS_TOO_SLOW, CAUSE_PART)                    \
  X(FINDING_DRIFT, "drift", LEVEL_DOUBT, STATUS_TOO_SLOW, CAUSE_PART)                              \
  X(FINDING_STRAGGLER, "straggler", LEVEL_DOUBT, STATUS_TOO_SLOW, CAUSE_PART)                      \
  X(FINDING_SLOW_PROBE, "slow_probe", LEVEL_DOUBT, STATUS_TOO_SLOW, CAUSE_PART)                    \
  X(FINDING_SLOW_LINK, "slow_link", LEVEL_DOUBT, STATUS_TOO_SLOW, CAUSE_PART)                      \
  X(FINDING_SKIPPED, "skipped", LEVEL_WARN, STATUS_SKIPPED, CAUSE_NO_PART)                         \
  X(FINDING_PARTLY_TESTED, "partly_tested", LEVEL_WARN, STATUS_OK, CAUSE_NO_PART)                  \
  X(FINDING_FAST_OUTLIER, "fast_outlier", LEVEL_WARN, STATUS_OK, CAUSE_NO_PART)                    \
  X(FINDING_SLOW_PATH, "slow_path", LEVEL_WARN, STATUS_OK, CAUSE_NO_PART)                          \
  X(FINDING_LINK_ERRORS, "link_errors", LEVEL_WARN, STATUS_OK, CAUSE_NO_PART)                      \
  X(FINDING_NVLINKS_DOWN, "nvlinks_down", LEVEL_WARN, STATUS_OK, CAUSE_NO_PART)                    \
  X(FINDING_NO_ECC, "no_ecc", LEVEL_WARN, STATUS_OK, CAUSE_NO_PART)                                \
  X(FINDING_DISAGREEMENT, "disagreement", LEVEL_WARN, STATUS_OK, CAUSE_NO_PART)                    \
  X(FINDING_OVERSUBSCRIBED, "oversubscribed", LEVEL_WARN, STATUS_OK, CAUSE_NO_PART)                \
  X(FINDING_CONFINED, "confined", LEVEL_WARN, STATUS_OK, CAUSE_NO_PART)                            \
  X(FINDING_FAR_FROM_GPU, "far_from_gpu", LEVEL_WARN, STATUS_OK, CAUSE_NO_PART)                    \
  X(FINDING_WATCHDOG, "watchdog", LEVEL_WARN, STATUS_OK, CAUSE_NO_PART)                            \
  X(FINDING_TIME_LIMIT, "time_limit", LEVEL_WARN, STATUS_OK, CAUSE_NO_PART)                        \
  X(FINDING_IGNORED_VARIABLE, "ignored_variable", LEVEL_WARN, STATUS_OK, CAUSE_NO_PART)            \
  X(FINDING_ONE_CORE, "one_core", LEVEL_WARN, STATUS_OK, CAUSE_NO_PART)                            \
  X(FINDING_PATH_FAILED, "path_failed", LEVEL_DOUBT, STATUS_DEVICE, CAUSE_PART)

#define FINDING_ENUMERATOR(kind, name, level, status, cause) kind,
typedef enum { FINDING_KINDS(FINDING_ENUMERATOR) } FindingKind;

/* World ranks, or nodes by their first ranks. All zeros is an empty list. */
typedef struct {
  int count;
  int *items;
} Ranks;

void ranks_add(Ranks *ranks, int rank);
void ranks_free(Ranks *ranks);

/* The part of the machine that a finding names, and the test that showed it. All zeros is the run
 * as a whole. */
typedef struct {
  enum { PART_NONE, PART_HOST, PART_RANK, PART_GROUP } part;
  int rank;       /* the world rank itself, or the first of the host or the group */
  int group_size; /* of a solve; PART_NONE has one too, where all ranks solved together */
  int n, nb;      /* a probe has only n, which is then at least 1 */
  int round;      /* from 1; 0 if it is not about one round */
} Subject;

static inline Subject of_rank(int rank) { return (Subject){.part = PART_RANK, .rank = rank}; }
static inline Subject of_host(int rank) { return (Subject){.part = PART_HOST, .rank = rank}; }

typedef struct {
  FindingKind kind;
  Subject about;
  int peer;               /* the world rank at the other end of a link, or -1 */
  double measured, limit; /* NaN where there is none */
  char message[512];
  Cause cause;
  Ranks exercised; /* left empty, they are those of `about` and `peer` */
} Finding;

const char *finding_name(const Finding *finding);
Level finding_level(const Finding *finding); /* never LEVEL_DOUBT */
Status finding_status(const Finding *finding);

/* Whether the run is strict. It is set once, before there is any finding. */
void findings_set_strict(bool strict);
bool findings_are_strict(void);

/* A list that grows. All zeros is an empty one. */
typedef struct {
  int count;
  Finding *items;
} Findings;

/* Both return the finding, for more of it to be set. It moves when the next is added. */
Finding *findings_add(Findings *findings, FindingKind kind, Subject about, const char *format, ...)
    __attribute__((format(printf, 4, 5)));
Finding *findings_add_measured(Findings *findings, FindingKind kind, Subject about, double measured,
                               double limit, const char *format, ...)
    __attribute__((format(printf, 6, 7)));
/* Moves the findings of `more` to the end of the list. */
void findings_take(Findings *findings, Findings more);
void findings_free(Findings *findings);

Status findings_status(const Findings *findings);
Status findings_close(Findings *findings); /* frees them, and returns their status */
bool findings_any_failure(const Findings *findings);

#endif
