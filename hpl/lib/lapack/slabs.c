#include "hpl/lib/lapack/slabs.h"

#include "gpu/blas/transfer.h"
#include "gpu/core/parallel.h"

/* Every copy takes this queue, since they share the transfers' buffers. */
static const GpuQueue QUEUE = GPU_QUEUE_UPLOAD;

enum { DELIVERED_AT_ONCE = 32 << 20 }; /* entries, which keep the host for some milliseconds */

static View callers_slab(const Slabs *slabs, int slab) {
  int64_t first = arrival_end(slabs->matrix, slab - 1);
  return view_cols(slabs->callers, first,
                   min64(arrival_end(slabs->matrix, slab), slabs->callers.cols) - first);
}

static View resident_slab(const Slabs *slabs, int slab) {
  return matrix_place(slabs->matrix, arrival_end(slabs->matrix, slab - 1),
                      callers_slab(slabs, slab).cols);
}

/* There is a slab left, and its place is free. */
static bool may_upload(const Slabs *slabs) {
  return slabs->uploading < slabs->arrival.slabs &&
         arrival_end(slabs->matrix, slabs->uploading) - slabs->matrix->slab_width <=
             slabs->delivered;
}

static void upload_piece(Slabs *slabs) {
  View from = callers_slab(slabs, slabs->uploading);
  slabs->line = gpu_upload_lines(QUEUE, resident_slab(slabs, slabs->uploading), from, slabs->line);
  if (slabs->line < view_as_rows(from).rows) return;
  gpu_event_record(QUEUE, slabs->arrived[slabs->uploading++ % SLABS_AHEAD]);
  slabs->line = 0;
  slabs->arrival.is_moving = slabs->uploading < slabs->arrival.slabs || slabs->matrix->stored.data;
}

static void deliver(Slabs *slabs, int64_t count) {
  int64_t first = slabs->delivered;
  slabs->delivered += count;
  gpu_transfer(QUEUE, view_cols(slabs->callers, first, count),
               matrix_place(slabs->matrix, first, count));
}

/* Of the columns that the solver has finished with. False if there are none, or the GPU has failed.
 */
static bool deliver_piece(Slabs *slabs) {
  int64_t left = matrix_stored_end(slabs->matrix) - slabs->delivered;
  if (left == 0 || gpu_failed()) return false;
  int64_t in_slab = slabs->arrival.stride - slabs->delivered % slabs->arrival.stride;
  deliver(slabs, min64(in_slab, ceil_div(DELIVERED_AT_ONCE, slabs->callers.rows)));
  return true;
}

/* False if there is nothing to do. */
static bool move_on(Slabs *slabs) {
  if (!may_upload(slabs)) return deliver_piece(slabs);
  if (gpu_upload_is_ready()) upload_piece(slabs);
  return true;
}

static void feed(void *slabs) { move_on(slabs); }

static void await(void *context) {
  Slabs *slabs = context;
  const Matrix *matrix = slabs->matrix;
  while (slabs->uploading <= matrix->slab && !gpu_failed())
    if (may_upload(slabs))
      upload_piece(slabs);
    else
      deliver_piece(slabs);
  gpu_event_await(GPU_QUEUE_BULK, slabs->arrived[matrix->slab % SLABS_AHEAD]);
  int64_t padding = slab_end(matrix) - slabs->callers.cols;
  if (padding > 0) gpu_scale(GPU_QUEUE_BULK, matrix_place(matrix, slabs->callers.cols, padding), 0);
}

static void reload(void *context) {
  const Slabs *slabs = context;
  int slab = slabs->matrix->slab;
  gpu_transfer(QUEUE, resident_slab(slabs, slab), callers_slab(slabs, slab));
}

static void fetch(void *context, GpuQueue queue, View to, int64_t row, int64_t column) {
  Slabs *slabs = context;
  gpu_event_record(queue, slabs->may_fetch);
  while (slabs->delivered < column + to.cols && deliver_piece(slabs)) continue;
  while (!gpu_event_reached(slabs->may_fetch) && move_on(slabs)) continue;
  gpu_event_await(QUEUE, slabs->may_fetch);
  gpu_transfer(QUEUE, to, view_block(slabs->callers, row, column, to.rows, to.cols));
}

/* A split matrix's slabs take the two halves of the resident memory in turn. Otherwise the first
 * quarter and the second of a square matrix hold 9% and 23% of its flops. More slabs would start
 * sooner, but each has the earlier panels applied again, and hides its own less well. */
static void cut_slabs(Arrival *arrival, const Matrix *matrix, View callers) {
  int64_t nb = matrix->cols.block;
  if (matrix->slabs > 1) {
    arrival->stride = matrix->slab_width / 2;
    arrival->first_end = arrival->stride / 2 / nb * nb;
    arrival->slabs = 1 + (int)ceil_div(matrix->n, arrival->stride);
  } else {
    arrival->first_end = matrix->n / 4 / nb * nb;
    arrival->stride = 2 * arrival->first_end;
    arrival->slabs = arrival->first_end > 0 && !on_device(callers.data) ? 3 : 1;
  }
}

void slabs_begin(Slabs *slabs, Matrix *matrix, View callers) {
  *slabs =
      (Slabs){.arrival = {.feed = {feed, slabs}, .await = await, .reload = reload, .fetch = fetch},
              .matrix = matrix,
              .callers = callers,
              .may_fetch = gpu_event_new(true, false)};
  cut_slabs(&slabs->arrival, matrix, callers);
  slabs->arrival.is_moving = true;
  for (int i = 0; i < SLABS_AHEAD; i++) slabs->arrived[i] = gpu_event_new(true, false);
  parallel_keep_threads(true);
  matrix_expect(matrix, &slabs->arrival, callers);
}

void slabs_deliver(Slabs *slabs) {
  while (deliver_piece(slabs)) continue;
  gpu_drain();
  if (!gpu_failed()) deliver(slabs, slabs->callers.cols - slabs->delivered);
}

void slabs_close(Slabs *slabs) {
  if (slabs->matrix) parallel_keep_threads(false);
  for (int i = 0; i < SLABS_AHEAD; i++) gpu_event_free(slabs->arrived[i]);
  gpu_event_free(slabs->may_fetch);
}
