#include "hpl/xhpl/judge/time_limit.h"

#include "hpl/xhpl/machine/job.h"

#include <math.h>

Findings judge_time_limit(const char *what, Subject about, double projected_seconds) {
  Findings findings = {0};
  double left = job_seconds_left();
  if (projected_seconds > left)
    finding_figures(
        findings_add(
            &findings, FINDING_TIME_LIMIT, about,
            "%s will probably not end within the job's time limit: projected_seconds=%.0f, "
            "but job_seconds_left=%.0f; a solve that is cut short gives no result",
            what, ceil(projected_seconds), left),
        projected_seconds, left);
  return findings;
}
