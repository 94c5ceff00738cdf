/* The device of a build without CUDA. It is never present, so only the first few of these run. */
#include "gpu/core/device.h"
#include "gpu/core/memory.h"
#include "gpu/core/peer.h"
#include "gpu/core/probe.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

int gpu_list(GpuInfo *list, int capacity, const char **why_none) {
  *why_none = "this build has no CUDA support";
  return 0;
}

int gpu_prepare_sms(SmPlan plan) { return 0; }
const char *gpu_peer_export(void *memory, GpuPeerHandle *handle) { return ""; }
const char *gpu_peer_map(const GpuPeerHandle *handle, void **memory) { return ""; }
bool gpu_peer_is_denied(const char *pci) { return false; }
void gpu_peer_copy(GpuQueue queue, void *to, const void *from, size_t bytes) {}
void gpu_peer_unmap(void *memory) {}
void gpu_drain(void) {}
size_t gpu_free_memory(void) { return 0; }

bool device_open(int index) { return false; }
void device_close(void) {}
void *device_enter(void) { return NULL; }
void device_leave(void *callers_context) {}
bool device_was_reset(void) { return false; }
GpuLibraries device_libraries(void) { return (GpuLibraries){0}; }
bool driver_may_own(const void *pointer) { return false; }
void *driver_context(void) { return NULL; }
bool device_ran_out_of_memory(void) { return false; }
void *device_alloc(GpuSpace space, size_t bytes) { return NULL; }
void *device_try_alloc(size_t bytes) { return NULL; }
void device_free(GpuSpace space, void *memory) {}
bool device_pin(void *memory, size_t bytes) { return false; }
void device_unpin(void *memory) {}
GpuSpace device_space_of(const void *pointer) { return GPU_HOST; }
void device_copy(GpuQueue queue, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                 size_t bytes, size_t lines) {}
void device_zero(GpuQueue queue, View v) {}
void device_set_bytes(GpuQueue queue, void *to, uint8_t value, size_t count) {}
void device_place_queues(SmPlan plan) {}
void device_wait(GpuQueue queue) {}
void *device_event_new(bool timed) { return NULL; }
void device_event_free(void *event) {}
void device_event_record(GpuQueue queue, void *event) {}
void device_event_await(GpuQueue queue, void *event) {}
bool device_event_reached(void *event) { return true; }
bool device_event_wait(void *event) { return false; }
double device_event_seconds(void *from, void *to) { return 0; }
void device_gemm(GpuQueue queue, const Gemm *op) {}
void device_mixed_gemm(GpuQueue queue, const Gemm *op) {}
void device_trsm(GpuQueue queue, const Trsm *op) {}
void device_dcopy(GpuQueue queue, const VectorCopy *op) {}
void device_multiply_residues(GpuQueue queue, const MultiplyResidues *op) {}
LeafShape gpu_leaf_shape(int sms, int64_t rows) { return (LeafShape){0}; }
int gpu_leaves_width(GpuQueue queue, int64_t rows) { return 0; }
bool device_has_own_gemm(void) { return false; }
bool device_can_multiply_residues(void) { return false; }

double probe_gemm_bytes(int order) { return 0; }
ProbeRate probe_gemm(ProbeGemm kind, int order, double seconds) { return (ProbeRate){0}; }
ProbeBandwidth probe_bandwidth(size_t bytes, double seconds, void (*meet)(const void *),
                               const void *others) {
  return (ProbeBandwidth){0};
}

/* NOLINTEND(misc-unused-parameters) */
