/* --compare: a test on the GPU beside the same on the CPU. */
#include "hpl/xhpl/report/parts.h"

void report_comparison(const Machine *machine, const Comparison *comparison) {
  output_lock();
  json_begin_record("compare");
  figures(BOTH, "compare n=%d gpu_gflops=%.5g cpu_gflops=%.5g", comparison->gpu->problem.n,
          comparison->gpu->gflops, comparison->cpu->gflops);
  if (comparison->gpu->problem.mantissa_bits)
    figures(BOTH, "mantissa_bits=%d", comparison->gpu->problem.mantissa_bits);
  figures(BOTH, "speedup=%.2f difference=%.2e agree=%s\n", comparison->speedup,
          comparison->difference, yes_no(comparison->agree));
  json_end_record();
  json_findings(machine, &comparison->findings);
  output_unlock();
}
