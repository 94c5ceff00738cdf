#include "hpl/lib/preload/policy.h"

#include "hpl/lib/preload/dispatch.h"

#include <stdlib.h>
#include <string.h>

_Atomic double least_flops_offered; /* 0 until the environment has been read */

static bool is_on(const char *name) {
  const char *text = getenv(name);
  if (!text || !*text || strcmp(text, "0") == 0) return false;
  if (strcmp(text, "1") != 0)
    report_error(HPLGPU_ILLEGAL_ARGUMENT, "%s: expected 0 or 1, found \"%s\"", name, text);
  return true;
}

/* At the first call, not at loading: the shells and launchers that inherit LD_PRELOAD make none. */
static void start(void) {
  double threshold = gpu_threshold();
  bool reporting = is_on("HPL_GPU_REPORT");
  if (is_on("HPL_GPU_REQUIRE")) require_gpu();
  report_start(reporting);
  least_flops_offered = reporting ? 0 : threshold;
}

static Outcome offer(const Job *job) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  /* Many a CBLAS is a front of the Fortran BLAS, and so brings its calls here a second time. */
  if (within_call) return PASSED_ON;
  pthread_once(&once, start);
  if (!job) return PASSED_ON;
  within_call = true;
  Dispatch where = gpu_is_worth(job->flops, job->bytes) ? dispatch(job) : NOT_FOR_GPU;
  report_count(where, job->flops);
  if (where != RAN_ON_GPU) return COUNTED;
  within_call = false;
  return DONE;
}

/* With nothing to multiply, some illegal arguments have not been looked at. */
Outcome offer_gemm(const Gemm *op) {
  if (!op || op->alpha == 0 || op->a.cols == 0) return offer(NULL);
  Call call = gemm_call(GPU_QUEUE_BULK, op);
  return offer(&(Job){call.flops, call.bytes, .blas = &call});
}

Outcome offer_trsm(const Trsm *op) {
  if (!op || op->alpha == 0) return offer(NULL);
  Call call = trsm_call(GPU_QUEUE_BULK, op);
  return offer(&(Job){call.flops, call.bytes, .blas = &call});
}

Outcome offer_lapack(LapackCall *call) {
  return offer(call ? &(Job){lapack_flops(call), lapack_bytes(call), .lapack = call} : NULL);
}

void end_counted_call(void) { within_call = false; }
