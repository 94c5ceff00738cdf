/* --dry-run: the memory that the ranks have, and the memory and time that each test needs. */
#include "hpl/xhpl/report/parts.h"

#include <math.h>

void report_budget(int p, int q, Budget budget) {
  say("dry run: p=%d q=%d device_available=%s host_available=%s for each rank", p, q,
      size_text(budget.device), size_text(budget.host));
  if (isfinite(budget.together))
    say("dry run: the GPU uses the host's memory, so both come from shared_available=%s",
        size_text(budget.together));
}

void report_memory(const Problem *problem, const char *why_not, double projected_seconds) {
  Needs needs = solver_needs(problem);
  json_begin_record("memory");
  put_shape(BOTH, problem);
  figures(BOTH, "depth=%d", problem->variant.depth);
  if (why_not) {
    figures(LOG, "%s\n", why_not);
    json_text("placement", NULL);
  } else {
    figures(BOTH, "placement=%s", PLACEMENT_NAMES[problem->placement]);
    figures(LOG, "device_memory=%s host_memory=%s projected_seconds=%.4g\n",
            size_text(needs.device), size_text(needs.host), projected_seconds);
  }
  figures(JSON, "device_bytes=%g host_bytes=%g projected_seconds=%g", needs.device, needs.host,
          projected_seconds);
  json_end_record();
}

void report_total_runtime(double projected_seconds) {
  json_begin_record("total");
  figures(BOTH, "dry run: total projected_seconds=%.1f", projected_seconds);
  figures(LOG, "; by a formula, so leave a margin\n");
  json_end_record();
}
