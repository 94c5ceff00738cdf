/* Opens and closes the GPU and the engines, and gives those their workspaces. */
#include "gpu/blas/engines.h"
#include "gpu/blas/transfer.h"

bool gpu_open(int index) {
  backend.search = GPU_FOUND; /* even if it fails: a dead card must not fall back to the CPU */
  return device_open(index) && own_gemm_open() && self_test();
}

bool gpu_present(void) {
  if (!backend.kept_to_cpu && backend.search == GPU_NOT_LOOKED_FOR) {
    GpuInfo first;
    void *callers = backend.lost_to_fork ? NULL : driver_context();
    if (gpu_list(&first, 1, &backend.why_not_found) > 0 || gpu_failed())
      gpu_open(DEVICE_CURRENT);
    else
      backend.search = GPU_NOT_FOUND;
    if (callers) device_leave(callers); /* it may be one that the program made for itself */
  }
  return gpu_in_use();
}

const char *hplgpu_why_no_gpu(void) {
  backend_lock();
  const char *why = gpu_present()         ? NULL
                    : backend.kept_to_cpu ? "the CPU was asked for"
                                          : backend.why_not_found;
  backend_unlock();
  return why;
}

void gpu_close(void) {
  if (device_was_reset()) backend_abandon_gpu();
  if (backend.device >= 0) {
    void *callers = device_enter();
    gpu_drain();
    gpu_offload_release();
    gpu_transfers_release();
    emulation_close();
    own_gemm_close();
    device_close();
    device_leave(callers);
  }
  backend.device = -1;
  backend.search = GPU_NOT_LOOKED_FOR;
  backend.multiprocessors = 0;
  backend.failure[0] = '\0';
}

void hplgpu_release(void) {
  backend_lock();
  gpu_close();
  backend_unlock();
}

void hplgpu_set_memory_limit(size_t bytes) {
  backend_lock();
  if ((backend.offload || backend.transfers) && bytes != backend.session_memory_limit) {
    void *callers = device_enter();
    gpu_offload_release();
    gpu_transfers_release();
    device_leave(callers);
  }
  backend.offload_memory_limit = backend.session_memory_limit = bytes;
  backend_unlock();
}

static void emulate(GpuQueue queue, size_t bytes, int bits) {
  if (bytes > 0 && !gpu_present()) {
    report_error(HPLGPU_ILLEGAL_ARGUMENT, "hplgpu_set_emulation: there is no GPU");
  } else if (backend.search == GPU_FOUND) {
    void *callers = device_enter();
    emulation_resize(queue, bytes, bits);
    device_leave(callers);
  }
}

void gpu_emulate(GpuQueue queue, size_t bytes, int bits) {
  if (my_session) return;
  backend_lock();
  emulate(queue, bytes, bits);
  backend_unlock();
}

void hplgpu_set_emulation(size_t workspace_bytes) {
  backend_lock();
  emulate(GPU_QUEUE_DEFAULT, workspace_bytes, backend.mantissa_bits);
  backend_unlock();
}
