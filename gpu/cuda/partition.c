/* Splits the GPU's multiprocessors in two with the driver's green contexts. A small kernel then
 * starts at once, where stream priority alone makes it wait for a running product's tile to end. */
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
  if (status != CUDA_SUCCESS && !refused && !gpu_failed())
    report_error(HPLGPU_DEVICE_FAILURE, "%s: driver error %d", function, (int)status);
  return status == CUDA_SUCCESS;
}

#define DRIVER(function, ...) granted(driver.function(__VA_ARGS__), #function)

static bool create_part(Partition *partition, int part, CUdevResource *share, int device) {
  CUdevResourceDesc description;
  CUgreenCtx context;
  if (!DRIVER(cuDevResourceGenerateDesc, &description, share, 1) ||
      !DRIVER(cuGreenCtxCreate, &context, description, device, CU_GREEN_CTX_DEFAULT_STREAM))
    return false;
  partition->contexts[part] = context;
  partition->multiprocessors[part] = (int)share->sm.smCount;
  return DRIVER(cuGreenCtxStreamCreate, &partition->streams[part], context, CU_STREAM_NON_BLOCKING,
                0);
}

bool partition_create(Partition *partition, int reserved) {
  int device = 0;
  unsigned groups = 1;
  CUdevResource all;
  CUdevResource part;
  CUdevResource rest;
  return load_driver() && CUDA(cudaGetDevice, &device) &&
         DRIVER(cuDeviceGetDevResource, device, &all, CU_DEV_RESOURCE_TYPE_SM) &&
         DRIVER(cuDevSmResourceSplitByCount, &part, &groups, &all, &rest, 0, (unsigned)reserved) &&
         groups == 1 && create_part(partition, 0, &part, device) &&
         create_part(partition, 1, &rest, device);
}

void partition_destroy(Partition *partition) {
  for (int part = 0; part < 2; part++)
    if (partition->contexts[part]) DRIVER(cuGreenCtxDestroy, partition->contexts[part]);
}

#else

bool partition_create(Partition *partition, int reserved) {
  (void)partition;
  (void)reserved;
  return false;
}

void partition_destroy(Partition *partition) { (void)partition; }

#endif
