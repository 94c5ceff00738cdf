/* Loads cuBLAS, and holds it to plain FP64 arithmetic. */
#include "gpu/cuda/vendor.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define SONAME_OF(major) "libcublas.so." VENDOR_TEXT(major)

CublasTable cublas;

static bool loaded;
static GpuLibraries found;

/* These override a handle's math mode, and cublasGetMathMode does not show it. */
static void remove_emulation_switches(void) {
  static const char *const switches[] = {
      "CUBLAS_EMULATE_DOUBLE_PRECISION", "CUBLAS_EMULATE_SINGLE_PRECISION",
      "CUBLAS_EMULATION_STRATEGY", "CUBLAS_FIXEDPOINT_EMULATION_MANTISSA_BIT_COUNT",
      "NVIDIA_TF32_OVERRIDE"};
  char *list = found.ignored_switches;
  for (size_t i = 0; i < sizeof switches / sizeof *switches; i++) {
    if (!getenv(switches[i])) continue;
    unsetenv(switches[i]);
    size_t used = strlen(list);
    snprintf(list + used, sizeof found.ignored_switches - used, "%s%s", used ? "," : "",
             switches[i]);
  }
}

const char *cublas_load(void) {
  static char reason[320];
  if (loaded) return NULL;
  if (backend.owns_process) remove_emulation_switches();
  const char *why = NULL;
  void *library = vendor_open(SONAME_OF(CUBLAS_VER_MAJOR), &why);
  if (!library) {
    snprintf(reason, sizeof reason, "cuBLAS cannot be loaded: %s", why);
    return reason;
  }
  const char *missing = NULL;
#define BIND(name) VENDOR_BIND(cublas, library, missing, name)
  CUBLAS_FUNCTIONS(BIND)
  if (missing) {
    snprintf(reason, sizeof reason, "%s has no %s", SONAME_OF(CUBLAS_VER_MAJOR), missing);
    return reason;
  }
  loaded = true;
  int major = 0;
  int minor = 0;
  int patch = 0;
  if (CUBLAS(cublasGetProperty, MAJOR_VERSION, &major) &&
      CUBLAS(cublasGetProperty, MINOR_VERSION, &minor) &&
      CUBLAS(cublasGetProperty, PATCH_LEVEL, &patch))
    snprintf(found.cublas, sizeof found.cublas, "%d.%d.%d", major, minor, patch);
  return NULL;
}

GpuLibraries cublas_describe(void) { return found; }

bool cublas_succeeded(cublasStatus_t status, const char *function) {
  if (status == CUBLAS_STATUS_SUCCESS) return true;
  report_error(HPLGPU_DEVICE_FAILURE, "%s: %s", function, cublas.cublasGetStatusName(status));
  return false;
}

/* A program may ask its own cuBLAS to emulate FP64, by a variable that reaches every handle in the
 * default mode. The pedantic mode keeps to standard arithmetic, but may be slower. */
static bool program_asks_for_emulation(void) {
  const char *value = getenv("CUBLAS_EMULATE_DOUBLE_PRECISION");
  return value && strcmp(value, "0") != 0;
}

cublasHandle_t cublas_new_handle(cudaStream_t stream) {
  cublasHandle_t handle = NULL;
  bool pedantic = program_asks_for_emulation();
  cublasMath_t wanted = pedantic ? CUBLAS_PEDANTIC_MATH : CUBLAS_DEFAULT_MATH;
  cublasMath_t mode = wanted;
  if (!CUBLAS(cublasCreate, &handle)) return NULL;
  if (CUBLAS(cublasSetStream, handle, stream) && CUBLAS(cublasSetMathMode, handle, wanted) &&
      CUBLAS(cublasGetMathMode, handle, &mode)) {
    if (mode == wanted) {
      snprintf(found.math_mode, sizeof found.math_mode, "%s",
               pedantic ? "CUBLAS_PEDANTIC_MATH" : "CUBLAS_DEFAULT_MATH");
      return handle;
    }
    report_error(HPLGPU_DEVICE_FAILURE, "cublasGetMathMode: mode %d, not the %s that was set",
                 (int)mode, pedantic ? "pedantic one" : "default");
  }
  cublas.cublasDestroy(handle);
  return NULL;
}
