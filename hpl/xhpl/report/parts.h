/* What the files of hpl/xhpl/report share with each other only. A function named say_ writes to the
 * log, one named json_ to the JSON, and the others to both. */
#ifndef XHPL_REPORT_PARTS_H
#define XHPL_REPORT_PARTS_H

#include "hpl/xhpl/base/say.h"
#include "hpl/xhpl/report/figures.h"
#include "hpl/xhpl/report/json.h"
#include "hpl/xhpl/report/names.h"
#include "hpl/xhpl/report/outputs.h"
#include "hpl/xhpl/report/report.h"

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
