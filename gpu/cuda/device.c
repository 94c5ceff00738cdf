/* Finds GPUs, and opens one. */
#include "gpu/cuda/vendor.h"

#include <stdio.h>

/* By number, since the first toolkits of CUDA 12 have no names for them. */
enum { ATTRIBUTE_NUMA_CONFIG = 130, ATTRIBUTE_MPS_ENABLED = 133 };

/* 0 where the driver is too old to know the attribute. */
static int newer_attribute(int attribute, int index) {
  int value = 0;
  cudaError_t status = cudaDeviceGetAttribute(&value, (enum cudaDeviceAttr)attribute, index);
  if (status != cudaErrorInvalidValue && status != cudaErrorNotSupported)
    return cuda_succeeded(status, "cudaDeviceGetAttribute") ? value : 0;
  cudaGetLastError(); /* or the next launch would be blamed for it */
  return 0;
}

static bool describe_gpu(int index, GpuInfo *info) {
  struct cudaDeviceProp card;
  if (!CUDA(cudaGetDeviceProperties, &card, index)) return false;
  *info = (GpuInfo){.major = card.major, .minor = card.minor, .bytes = (double)card.totalGlobalMem};
  snprintf(info->name, sizeof info->name, "%.95s", card.name);
  snprintf(info->pci, sizeof info->pci, "%04x:%02x:%02x.0", card.pciDomainID & 0xffff,
           card.pciBusID & 0xff, card.pciDeviceID & 0xff);
  char *at = info->uuid + sprintf(info->uuid, "GPU");
  for (int i = 0; i < 16; i++) {
    bool dash = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
    at += sprintf(at, "%s%02x", dash ? "-" : "", (unsigned char)card.uuid.bytes[i]);
  }
  if (newer_attribute(ATTRIBUTE_NUMA_CONFIG, index)) info->memory = MEMORY_NUMA_NODE;
  if (card.integrated) info->memory = MEMORY_OF_HOST;
  info->megahertz = newer_attribute(cudaDevAttrClockRate, index) / 1e3;
  /* Two transfers in a cycle, of kHz and bits. */
  info->memory_bandwidth =
      2e3 * newer_attribute(cudaDevAttrMemoryClockRate, index) * card.memoryBusWidth / 8;
  info->mps = newer_attribute(ATTRIBUTE_MPS_ENABLED, index);
  info->watchdog = newer_attribute(cudaDevAttrKernelExecTimeout, index);
  card_identify(info, card.multiProcessorCount);
  return !gpu_failed();
}

int gpu_list(GpuInfo *list, int capacity, const char **why_none) {
  *why_none = backend.lost_to_fork ? WHY_NOT_AFTER_FORK : "the NVIDIA driver failed";
  if (backend.lost_to_fork) return 0;
  backend.called_cuda = true;
  if (!CUDA(cudaDriverGetVersion, &backend.driver_version)) return 0;
  int count = 0;
  cudaError_t status = backend.driver_version ? cudaGetDeviceCount(&count) : cudaErrorStubLibrary;
  if (status == cudaErrorStubLibrary || status == cudaErrorNoDevice) {
    *why_none = status == cudaErrorNoDevice ? "no GPU is visible" : "no NVIDIA driver is installed";
    return 0;
  }
  if (status == cudaErrorInitializationError && backend.forked) { /* by the program itself */
    *why_none = WHY_NOT_AFTER_FORK;
    return 0;
  }
  if (status == cudaErrorInsufficientDriver) {
    note_unsupported();
    report_error(HPLGPU_DEVICE_FAILURE,
                 "the driver supports CUDA %d.%d, but this program was built with CUDA %d: update "
                 "the driver, or rebuild with an older toolkit",
                 backend.driver_version / 1000, backend.driver_version % 1000 / 10,
                 CUDART_VERSION / 1000);
    return 0;
  }
  if (!cuda_succeeded(status, "cudaGetDeviceCount")) return 0;
  if ((*why_none = cublas_load())) {
    note_unsupported();
    return 0;
  }
  count = count < capacity ? count : capacity;
  for (int i = 0; i < count; i++)
    if (!describe_gpu(i, &list[i])) return 0;
  return count;
}

static bool has_code_for(const GpuInfo *card) {
  int status = kernels_load();
  if (status != cudaErrorNoKernelImageForDevice && status != cudaErrorInvalidDeviceFunction &&
      status != cudaErrorUnsupportedPtxVersion)
    return cuda_succeeded(status, "loading the kernels");
  note_unsupported();
  report_error(HPLGPU_DEVICE_FAILURE,
               "this program has no code for the %s (sm_%d%d), only for %s: rebuild with "
               "--with-cuda-arch=%d%d and a toolkit that supports it",
               card->name, card->major, card->minor, CUDA_ARCHITECTURES, card->major, card->minor);
  return false;
}

/* One of the backend's allocations. A reset frees it, though its address may be given out again. */
static struct {
  const void *_Atomic address;
  _Atomic unsigned long long id; /* 0 if resets are not watched for */
} sentinel;

static void watch_for_reset(void) {
  unsigned long long id = 0;
  sentinel.address = device_launch_site(GPU_QUEUE_BULK).scratch;
  if (driver_buffer_id(sentinel.address, &id)) sentinel.id = id;
}

bool device_open(int index) {
  sentinel.id = 0;
  cudaGetLastError(); /* or a launch would be blamed for the failure of an earlier opening */
  if (index == DEVICE_CURRENT && !CUDA(cudaGetDevice, &index)) return false;
  if (card_profile_error()) report_error(HPLGPU_ILLEGAL_ARGUMENT, "%s", card_profile_error());
  GpuInfo card;
  if (!describe_gpu(index, &card) || !CUDA(cudaSetDevice, index)) return false;
  backend.device = index;
  backend.cuda_context = driver_context();
  backend.capability = 10 * card.major + card.minor;
  backend.engines = card.engines;
  if (!CUDA(cudaDeviceGetAttribute, &backend.multiprocessors, cudaDevAttrMultiProcessorCount,
            index))
    return false;
  backend.tuning = tuning_for(card_model(card.profile), backend.multiprocessors);
  if (!has_code_for(&card) || !queues_open()) return false;
  if (!backend.owns_process) watch_for_reset();
  return true;
}

/* The runtime would look the function up too, but not in a driver older than itself. */
bool device_has_own_gemm(void) {
  if (!(backend.engines & CARD_HOPPER)) return false;
  const char *why;
  void *driver = vendor_open("libcuda.so.1", &why);
  void *encoder = driver ? vendor_symbol(driver, "cuTensorMapEncodeTiled") : NULL;
  bool present = false;
  return CUDA(own_gemm_load, encoder, &present) && present;
}

int gpu_leaves_width(GpuQueue queue, int64_t rows) {
  int width = 0;
  if (backend.engines & CARD_HOPPER)
    (void)CUDA(leaves_width_for, device_launch_site(queue), rows, &width);
  return width;
}

bool device_can_multiply_residues(void) {
  bool present = false;
  return backend.engines & CARD_HOPPER && CUDA(multiply_residues_load, &present) && present;
}

bool device_was_reset(void) {
  unsigned long long id = 0;
  return backend.device >= 0 && sentinel.id && driver_buffer_id(sentinel.address, &id) &&
         id != sentinel.id;
}

void *device_enter(void) {
  void *callers = driver_context();
  if (device_was_reset()) {
    backend_abandon_gpu();
    report_error(HPLGPU_DEVICE_FAILURE, "the program has reset the GPU, as by cudaDeviceReset, and "
                                        "so destroyed the library's streams and buffers");
  }
  if (backend.device >= 0 && callers != backend.cuda_context)
    (void)CUDA(cudaSetDevice, backend.device);
  return callers;
}

/* Not by cudaSetDevice: a thread without a context would get one on the first GPU. */
void device_leave(void *callers_context) {
  if (driver_context() != callers_context && !driver_set_context(callers_context))
    report_error(HPLGPU_DEVICE_FAILURE, "cuCtxSetCurrent: the thread's context cannot be restored");
}

void device_close(void) { queues_close(); }

GpuLibraries device_libraries(void) {
  GpuLibraries libraries = cublas_describe();
  snprintf(libraries.cuda, sizeof libraries.cuda, "%d.%d", CUDART_VERSION / 1000,
           CUDART_VERSION % 1000 / 10);
  if (backend.driver_version)
    snprintf(libraries.driver, sizeof libraries.driver, "%d.%d", backend.driver_version / 1000,
             backend.driver_version % 1000 / 10);
  return libraries;
}
