/* Partitions the GPU's SMs with the driver's green contexts. A small kernel then starts at once,
 * where stream priority alone makes it wait for a running product's tile to end. */
#include "gpu/cuda/vendor.h"

#include <cuda.h>

#if CUDA_VERSION >= 12050

static struct { DRIVER_FUNCTIONS(VENDOR_FIELD) } driver;

static bool load_driver(void) {
  const char *missing = NULL;
  void *library = vendor_open("libcuda.so.1", &missing);
  if (!library) return false;
  missing = NULL;
#define BIND(name) VENDOR_BIND(driver, library, missing, name)
  DRIVER_FUNCTIONS(BIND)
  return !missing;
}

/* Some cards, drivers and modes such as MIG refuse, in more than one way. That is no failure. */
static bool granted(CUresult status, const char *function) {
  bool refused = status == CUDA_ERROR_NOT_SUPPORTED || status == CUDA_ERROR_NOT_PERMITTED ||
                 status == CUDA_ERROR_INVALID_VALUE || status == CUDA_ERROR_INVALID_DEVICE ||
                 status == CUDA_ERROR_INVALID_RESOURCE_TYPE ||
                 status == CUDA_ERROR_INVALID_RESOURCE_CONFIGURATION;
  if (status == CUDA_SUCCESS || refused || gpu_failed()) return status == CUDA_SUCCESS;
  if (status == CUDA_ERROR_OUT_OF_MEMORY) /* by the name that device_ran_out_of_memory knows */
    return cuda_succeeded(cudaErrorMemoryAllocation, function);
  report_error(HPLGPU_DEVICE_FAILURE, "%s: driver error %d", function, (int)status);
  return false;
}

#define DRIVER(function, ...) granted(driver.function(__VA_ARGS__), #function)

enum { MAX_GROUPS = 32 };

/* A split of the card's SMs, and the groups of it that make up one part. */
typedef struct {
  CUdevResource groups[MAX_GROUPS + 1]; /* the rest comes last */
  unsigned first, count;
} Split;

/* Each of the equal parts is made of `pieces` groups. */
static bool split_sms(GpuPart part, int pieces, const CUdevResource *all, unsigned flags,
                      Split *split) {
  unsigned wanted = (unsigned)(part.groups * pieces);
  unsigned made = wanted;
  split->first = (unsigned)(part.index * pieces);
  split->count = part.index < part.groups ? (unsigned)pieces : 1;
  return wanted <= MAX_GROUPS &&
         DRIVER(cuDevSmResourceSplitByCount, split->groups, &made, all, &split->groups[wanted],
                flags, (unsigned)(part.size / pieces)) &&
         made == wanted;
}

/* A run of leaves needs two of the largest thread-block clusters, each within a GPC. Asked for 32
 * SMs at once, the driver gives a group that fits one at most, so each cluster gets a group of its
 * own. */
static bool split_for_clusters(GpuPart part, const CUdevResource *all, Split *split) {
  int clusters = part.size % LARGEST_CLUSTER ? 0 : part.size / LARGEST_CLUSTER;
  return backend.engines & CARD_HOPPER && part.groups == 1 && clusters > 1 &&
         split_sms(part, clusters, all, CU_DEV_SM_RESOURCE_SPLIT_MAX_POTENTIAL_CLUSTER_SIZE, split);
}

/* By default each group can run clusters of 8. That is given up if it leaves too few groups. */
GreenContext green_context_create(GpuPart part) {
  CUdevResource all;
  Split split;
  CUdevResourceDesc description;
  CUgreenCtx context;
  if (!load_driver() ||
      !DRIVER(cuDeviceGetDevResource, backend.device, &all, CU_DEV_RESOURCE_TYPE_SM) ||
      !(split_for_clusters(part, &all, &split) || split_sms(part, 1, &all, 0, &split) ||
        split_sms(part, 1, &all, CU_DEV_SM_RESOURCE_SPLIT_IGNORE_SM_COSCHEDULING, &split)) ||
      !DRIVER(cuDevResourceGenerateDesc, &description, &split.groups[split.first], split.count) ||
      !DRIVER(cuGreenCtxCreate, &context, description, backend.device, CU_GREEN_CTX_DEFAULT_STREAM))
    return (GreenContext){0};
  GreenContext green = {context, 0};
  for (unsigned i = 0; i < split.count; i++)
    green.multiprocessors += (int)split.groups[split.first + i].sm.smCount;
  return green;
}

bool green_context_stream(const GreenContext *green, int priority, cudaStream_t *stream) {
  return DRIVER(cuGreenCtxStreamCreate, stream, green->context, CU_STREAM_NON_BLOCKING, priority);
}

void green_context_destroy(GreenContext *green) {
  if (green->context) DRIVER(cuGreenCtxDestroy, green->context);
}

#else

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */
GreenContext green_context_create(GpuPart part) { return (GreenContext){0}; }
bool green_context_stream(const GreenContext *green, int priority, cudaStream_t *stream) {
  return false;
}
void green_context_destroy(GreenContext *green) {}
/* NOLINTEND(misc-unused-parameters) */

#endif
