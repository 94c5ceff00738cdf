/* Copies whole matrices of doubles between any two spaces, and either storage order. Pageable
 * memory is staged, so that the host's copies overlap those on the bus. */
#ifndef GPU_BLAS_TRANSFER_H
#define GPU_BLAS_TRANSFER_H

#include "gpu/core/queue.h"
#include "gpu/core/view.h"

/* Takes buffers that suit so much device memory, unless it has some, and keeps them until released.
 * Returns the device memory that they hold. The memory pool (gpu/core/mempool.h) opens and closes
 * with them. */
double gpu_transfers_prepare(double device_bytes);
void gpu_transfers_release(void);

/* After that. It follows the queue's work, and is complete on return. */
void gpu_transfer(GpuQueue queue, View to, View from);

/* The entries that it takes through the device's buffer at once. Fewer are less efficient. */
int64_t gpu_transfer_tile(void);

/* An upload in pieces, for a host that has other work. This queues the next few of the host view's
 * lines, from `first` on, and returns the one after them. It waits for a staging buffer unless the
 * upload is ready. A "host" view that lies on the device is one piece. */
int64_t gpu_upload_lines(GpuQueue queue, View device, View host, int64_t first);
bool gpu_upload_is_ready(void);

#endif
