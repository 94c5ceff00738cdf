#include "gpu/blas/transfer.h"

#include "gpu/blas/staging.h"
#include "gpu/core/mempool.h"
#include "gpu/core/parallel.h"
#include "gpu/ops/ops.h"

#include <math.h>
#include <stdlib.h>

/* The bounce buffer holds so many of the ring's slots, and one part in MEMORY_PARTS of the memory
 * at most. */
enum { BOUNCE_SLOTS = 8, MEMORY_PARTS = 16, SMALLEST_SLOT = 64 };

typedef struct Transfers {
  Staging ring;
  double *bounce; /* on the device, where a tile changes its storage order */
} Transfers;

int64_t gpu_transfer_tile(void) { return BOUNCE_SLOTS * backend.transfers->ring.capacity; }

double gpu_transfers_prepare(double device_bytes) {
  Transfers *made = backend.transfers;
  if (!made && !gpu_failed() && (made = backend.transfers = backend_part_new(sizeof *made))) {
    double slot = fmax(0, device_bytes) / sizeof(double) / BOUNCE_SLOTS / MEMORY_PARTS;
    staging_open(&made->ring, (int64_t)slot, SMALLEST_SLOT);
    made->bounce = gpu_alloc(GPU_DEVICE, (size_t)gpu_transfer_tile() * sizeof(double));
    mempool_open();
  }
  return made ? (double)gpu_transfer_tile() * sizeof(double) : 0;
}

void gpu_transfers_release(void) {
  Transfers *transfers = backend.transfers;
  if (!transfers) return;
  mempool_close();
  staging_close(&transfers->ring);
  gpu_free(transfers->bounce);
  free(transfers);
  backend.transfers = NULL;
}

/* The host's tile is row-major. */
static void cross_with_tile(GpuQueue queue, View device, View host, bool upwards) {
  Transfers *transfers = backend.transfers;
  bool transposes = !device.row_major;
  View near =
      transposes ? view_of(transfers->bounce, host.rows, host.cols, host.cols, true) : device;
  if (upwards) {
    staging_upload(&transfers->ring, queue, near, host);
    if (transposes) gpu_copy(queue, device, near);
  } else {
    if (transposes) gpu_copy(queue, near, device);
    staging_download(&transfers->ring, queue, host, near);
  }
}

static void cross(GpuQueue queue, View device, View host, bool upwards) {
  if (!host.row_major) {
    device = view_transposed(device);
    host = view_transposed(host);
  }
  int64_t width = min64(host.cols, backend.transfers->ring.capacity);
  int64_t height = device.row_major ? host.rows : gpu_transfer_tile() / width;
  for (int64_t i = 0; i < host.rows; i += height)
    for (int64_t j = 0; j < host.cols && !gpu_failed(); j += width) {
      View tile = view_block(host, i, j, min64(height, host.rows - i), min64(width, host.cols - j));
      cross_with_tile(queue, view_block(device, i, j, tile.rows, tile.cols), tile, upwards);
    }
}

void gpu_transfer(GpuQueue queue, View to, View from) {
  if (view_empty(to)) return;
  bool to_device = on_device(to.data);
  bool from_device = on_device(from.data);
  if (!to_device && !from_device) device_wait(queue);
  if (gpu_failed()) return;
  parallel_keep_threads(true);
  if (to_device == from_device)
    gpu_copy(queue, to, from);
  else
    cross(queue, to_device ? to : from, to_device ? from : to, to_device);
  parallel_keep_threads(false);
  device_wait(queue);
}

bool gpu_upload_is_ready(void) { return staging_is_ready(&backend.transfers->ring); }

int64_t gpu_upload_lines(GpuQueue queue, View device, View host, int64_t first) {
  View lines = view_as_rows(host);
  if (on_device(host.data)) {
    gpu_copy(queue, device, host);
    return lines.rows;
  }
  int64_t count =
      min64(lines.rows - first, max64(1, backend.transfers->ring.capacity / lines.cols));
  cross(queue, view_rows(host.row_major ? device : view_transposed(device), first, count),
        view_rows(lines, first, count), true);
  return first + count;
}
