/* What the files of hpl/xhpl/report share with each other only. A function named say_ writes to the
 * log, one named json_ to the JSON, and the others to both. */
#ifndef XHPL_REPORT_PARTS_H
#define XHPL_REPORT_PARTS_H

#include "hpl/xhpl/base/say.h"
#include "hpl/xhpl/report/figures.h"
#include "hpl/xhpl/report/json.h"
#include "hpl/xhpl/report/report.h"

#include <limits.h>

/* names.c */

/* The figures n, nb, p and q. */
void put_shape(int where, const Problem *problem);

/* The figures gpu_watts and gflops_per_gpu_watt, of all GPUs together. `where` is LOG or BOTH.
 * NaN is left out of the log. */
void put_power(int where, double watts, double gflops);

/* A GPU's name, PCI address and UUID as a JSON object, or null if the rank has none. */
void json_gpu(const char *key, const GpuInfo *gpu);

/* Begins an object in an array, with the keys "rank", "host" and "gpu". */
void json_begin_rank(int rank, const RankInfo *info);

/* The keys "ranks" and "gpus" of a group, as machine_in_group defines it. */
void json_members(const Machine *machine, int leader, int grid_size);

/* A rank, its host and its GPU for a line of the log. The text lasts until the next call. */
const char *rank_text(int rank, const RankInfo *info);

/* The arithmetic, as the key `math` gives it. */
const char *math_name(bool mxp, bool emulated);

/* outputs.c */

/* Returns false after explaining why it could not. */
bool outputs_open(const Plan *plan, const Options *options);

/* For a run that cannot start, and so gets no log. */
void outputs_open_json_only(const Options *options);

bool has_log(void);

/* Explains errno, and returns false. */
bool cannot_write(const char *path);

/* Replaces a file atomically: writes a temporary file beside it, and renames that. */
typedef struct {
  FILE *stream;
  char target[PATH_MAX], temporary[PATH_MAX + 32]; /* a pipe or a device has no temporary file */
} Replacement;

/* Both return false with errno set. Without `keep`, the old file stays in any case. */
bool replacement_open(Replacement *file, const char *path);
bool replacement_close(Replacement *file, bool keep);

/* classic.c */
typedef struct {
  double passed, failed, unchecked, skipped;
} TestCounts;
const char *variant_code(const Problem *problem); /* T/V, such as WR11C2R4, until the next call */
void classic_banner(bool mxp);
void classic_parameters(const Plan *plan);
void classic_result(const Result *result);
void classic_summary(const TestCounts *tests, bool checked);

/* findings.c */
void json_findings(const Machine *machine, const Findings *findings);
const char *finding_prefix(const Finding *finding); /* "error:" or "warning:" */
void say_finding(const Machine *machine, const char *prefix, const Finding *finding);
/* From now on, a finding that a part gets round after round is new only the first time. */
void suppress_repeated_findings(void);
bool is_new_finding(const Finding *finding);

/* health.c: the key "gpus" of a test, and their total power. With `brief`, only the GPUs that have
 * a new finding. */
void put_health(const Machine *machine, const Round *round, bool brief);

/* faults.c */
void report_faults(const Machine *machine, const Round *round);

/* inventory.c */
void report_criteria(const Options *options);

/* tuning.c */
void say_models(const Machine *machine, const Options *options);
void json_model(const GpuInfo *gpu);
void json_tuning(const Tuning *tuning);

/* heading.c */
void report_run(const Machine *machine, char **argv);
void json_plan(const Machine *machine, const Plan *plan, const char *input);

/* acceptance.c */
void report_acceptance(const Machine *machine, int status);
void count_stage_round(void);
bool follows_burn_in(void);

/* summary.c */
void count_test(Verdict verdict);

#endif
