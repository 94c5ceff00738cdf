/* The engine for a copy between the host and the device. */
#include "gpu/blas/engines.h"

#include <stdlib.h>

/* Where a BLAS call on elements [first, first + count) of a vector of n starts. */
static double *part_of(const double *vector, int n, int increment, int64_t first, int64_t count) {
  return (double *)vector + (increment >= 0 ? first : n - first - count) * labs(increment);
}

/* Each side gathers or scatters for itself, and only packed runs are transferred. */
static void copy_in_runs(GpuQueue queue, const VectorCopy *op) {
  OffloadScratch scratch = offload_scratch();
  double *device = scratch.device;
  double *host = scratch.pinned;
  for (int64_t first = 0; first < op->n && !gpu_failed(); first += scratch.capacity) {
    int count = (int)min64(scratch.capacity, op->n - first);
    size_t bytes = (size_t)count * sizeof *host;
    double *from = part_of(op->x, op->n, op->incx, first, count);
    double *to = part_of(op->y, op->n, op->incy, first, count);
    if (on_device(to)) {
      host_dcopy(&(VectorCopy){count, from, op->incx, host, 1});
      gpu_copy_bytes(queue, device, host, bytes);
      device_dcopy(queue, &(VectorCopy){count, device, 1, to, op->incy});
      device_wait(queue);
    } else {
      device_dcopy(queue, &(VectorCopy){count, from, op->incx, device, 1});
      gpu_copy_bytes(queue, host, device, bytes);
      device_wait(queue);
      host_dcopy(&(VectorCopy){count, host, 1, to, op->incy});
    }
  }
}

/* The copy is complete on return. */
bool bus_engine(const Call *call) {
  if (call->kind != CALL_COPY || call->operands != ON_BOTH) return false;
  const VectorCopy *copy = &call->copy;
  bool plain = copy->incx == 1 && copy->incy == 1;
  if (plain)
    gpu_copy_bytes(call->queue, copy->y, copy->x, (size_t)copy->n * sizeof *copy->x);
  else
    gpu_offload_prepare();
  device_wait(call->queue);
  if (!plain && !gpu_failed()) copy_in_runs(call->queue, copy);
  return true;
}
