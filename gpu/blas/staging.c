#include "gpu/blas/staging.h"

#include "gpu/ops/ops.h"
#include "gpu/ops/twins.h"

enum { LARGEST_SLOT = 4 << 20 /* doubles */ };

void staging_open(Staging *ring, int64_t entries, int64_t line) {
  ring->capacity = max64(line, min64(entries, LARGEST_SLOT));
  ring->memory = gpu_alloc(GPU_PINNED, (size_t)ring->capacity * STAGING_SLOTS * sizeof(double));
  for (int i = 0; ring->memory && i < STAGING_SLOTS; i++) ring->copied[i] = device_event_new(false);
}

void staging_close(Staging *ring) {
  for (int i = 0; i < STAGING_SLOTS; i++)
    if (ring->copied[i]) device_event_free(ring->copied[i]);
  gpu_free(ring->memory);
}

/* The rows of a row-major view that make up its piece number `index`. */
static View piece_of(const Staging *ring, View v, int64_t index) {
  int64_t height = ring->capacity / v.cols;
  return view_rows(v, index * height, min64(height, v.rows - index * height));
}

static int64_t pieces_in(const Staging *ring, View v) {
  return ceil_div(v.rows, ring->capacity / v.cols);
}

static View packed_in(const Staging *ring, int64_t slot, View piece) {
  return view_of(ring->memory + slot * ring->capacity, piece.rows, piece.cols, piece.cols, true);
}

bool staging_is_ready(const Staging *ring) {
  return device_event_reached(ring->copied[ring->next]);
}

void staging_upload(Staging *ring, GpuQueue queue, View device, View host) {
  if (space_of(host.data) == GPU_PINNED) {
    gpu_copy(queue, device, host);
    return;
  }
  device = view_as_rows(device);
  host = view_as_rows(host);
  for (int64_t i = 0; i < pieces_in(ring, host); i++) {
    int slot = ring->next;
    ring->next = (ring->next + 1) % STAGING_SLOTS;
    if (!device_event_wait(ring->copied[slot])) return;
    View piece = piece_of(ring, host, i);
    host_copy(packed_in(ring, slot, piece), piece);
    gpu_copy(queue, piece_of(ring, device, i), packed_in(ring, slot, piece));
    device_event_record(queue, ring->copied[slot]);
  }
}

void staging_download(const Staging *ring, GpuQueue queue, View host, View device) {
  if (space_of(host.data) == GPU_PINNED) {
    gpu_copy(queue, host, device);
    return;
  }
  device = view_as_rows(device);
  host = view_as_rows(host);
  int64_t pieces = pieces_in(ring, host);
  int64_t requested = 0;
  for (int64_t i = 0; i < pieces; i++) {
    for (; requested < min64(pieces, i + STAGING_SLOTS); requested++) {
      int64_t slot = requested % STAGING_SLOTS;
      View piece = piece_of(ring, device, requested);
      device_event_await(queue, ring->copied[slot]);
      gpu_copy(queue, packed_in(ring, slot, piece), piece);
      device_event_record(queue, ring->copied[slot]);
    }
    int64_t slot = i % STAGING_SLOTS;
    if (!device_event_wait(ring->copied[slot])) return;
    View piece = piece_of(ring, host, i);
    host_copy(piece, packed_in(ring, slot, piece));
  }
}
