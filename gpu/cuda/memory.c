/* Device memory and pinned memory. */
#include "gpu/core/memory.h"
#include "gpu/cuda/vendor.h"

size_t gpu_free_memory(void) {
  size_t available = 0;
  size_t total = 0;
  return CUDA(cudaMemGetInfo, &available, &total) ? available : 0;
}

void *device_alloc(GpuSpace space, size_t bytes) {
  void *memory = NULL;
  bool done = space == GPU_DEVICE ? CUDA(cudaMalloc, &memory, bytes)
                                  : CUDA(cudaHostAlloc, &memory, bytes, cudaHostAllocMapped);
  return done ? memory : NULL;
}

void *device_try_alloc(size_t bytes) {
  if (gpu_failed()) return NULL;
  void *memory = NULL;
  cudaError_t status = cudaMalloc(&memory, bytes);
  if (status != cudaErrorMemoryAllocation)
    return cuda_succeeded(status, "cudaMalloc") ? memory : NULL;
  cudaGetLastError(); /* or the next launch would be blamed for it */
  return NULL;
}

void device_free(GpuSpace space, void *memory) {
  if (!memory) return;
  if (space == GPU_DEVICE)
    CUDA_RELEASE(cudaFree, memory);
  else
    CUDA_RELEASE(cudaFreeHost, memory);
}

bool device_pin(void *memory, size_t bytes) {
  if (gpu_failed()) return false;
  cudaError_t status = cudaHostRegister(memory, bytes, cudaHostRegisterDefault);
  if (status == cudaErrorMemoryAllocation || status == cudaErrorOperatingSystem ||
      status == cudaErrorNotSupported || status == cudaErrorInvalidValue) {
    cudaGetLastError(); /* or the next launch would be blamed for it */
    return false;
  }
  return cuda_succeeded(status, "cudaHostRegister");
}

void device_unpin(void *memory) { CUDA_RELEASE(cudaHostUnregister, memory); }

GpuSpace device_space_of(const void *pointer) {
  struct cudaPointerAttributes about;
  if (!CUDA(cudaPointerGetAttributes, &about, pointer)) return GPU_HOST;
  if (about.type == cudaMemoryTypeHost) return GPU_PINNED;
  /* Managed memory counts as the host's, whose routes are complete on return. */
  if (about.type != cudaMemoryTypeDevice) return GPU_HOST;
  if (about.device != backend.device)
    report_error(HPLGPU_DEVICE_FAILURE, "an operand lies on GPU %d, but the library uses GPU %d",
                 about.device, backend.device);
  return GPU_DEVICE;
}
