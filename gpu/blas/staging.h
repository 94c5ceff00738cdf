/* Copies between pageable host memory and the device, through a ring of pinned buffers that several
 * threads fill and empty. The driver's own staging uses one thread and overlaps with nothing. */
#ifndef GPU_BLAS_STAGING_H
#define GPU_BLAS_STAGING_H

#include "gpu/core/device.h"
#include "gpu/core/memory.h"

enum { STAGING_SLOTS = 4 };

typedef struct {
  double *memory;
  int64_t capacity;            /* of a slot */
  void *copied[STAGING_SLOTS]; /* the slot's latest copy to or from the device has ended */
  int next;
} Staging;

/* Sizes the ring for matrices of about `entries`, whose rows or columns are at most `line` long. */
void staging_open(Staging *ring, int64_t entries, int64_t line);
void staging_close(Staging *ring);

/* Whether an upload of one slot's entries would wait for no earlier copy. */
bool staging_is_ready(const Staging *ring);

/* Between views of one storage order. Either may still be running on return. */
void staging_upload(Staging *ring, GpuQueue queue, View device, View host);
void staging_download(const Staging *ring, GpuQueue queue, View host, View device);

#endif
