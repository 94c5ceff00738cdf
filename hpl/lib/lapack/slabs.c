#include "hpl/lib/lapack/slabs.h"

#include "gpu/blas/transfer.h"
#include "gpu/core/parallel.h"

/* Every copy takes this queue, since they share the transfers' buffers. */
static const GpuQueue QUEUE = GPU_QUEUE_UPLOAD;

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

static bool delivers_rows(const Slabs *slabs) {
  View a = slabs->callers;
  return !on_device(a.data) && a.rows * a.cols > gpu_transfer_tile();
}

static void upload_piece(Slabs *slabs) {
  View from = callers_slab(slabs, slabs->uploading);
  slabs->line = gpu_upload_lines(QUEUE, resident_slab(slabs, slabs->uploading), from, slabs->line);
  if (slabs->line < view_as_rows(from).rows) return;
  gpu_event_record(QUEUE, slabs->arrived[slabs->uploading++ % SLABS_AHEAD]);
  slabs->line = 0;
  if (slabs->uploading == slabs->arrival.slabs)
    slabs->arrival.is_moving = slabs->matrix->stored.data || delivers_rows(slabs);
}

static void deliver(const Slabs *slabs, int64_t row, int64_t column, int64_t rows, int64_t cols) {
  gpu_transfer(QUEUE, view_block(slabs->callers, row, column, rows, cols),
               view_rows(matrix_place(slabs->matrix, column, cols), row, rows));
}

/* Of the columns that the solver has finished with. False if there are none, or the GPU has
 * failed. */
static bool deliver_columns(Slabs *slabs) {
  int64_t first = slabs->delivered;
  if (first == matrix_stored_end(slabs->matrix) || gpu_failed()) return false;
  int64_t count = min64(slabs->arrival.stride - first % slabs->arrival.stride,
                        max64(1, gpu_transfer_tile() / slabs->callers.rows));
  slabs->delivered += count;
  deliver(slabs, 0, first, slabs->callers.rows, count);
  return true;
}

static void deliver_rows(Slabs *slabs, int64_t count) {
  int64_t first = slabs->delivered_rows;
  slabs->delivered_rows += count;
  deliver(slabs, first, slabs->delivered, count, slabs->callers.cols - slabs->delivered);
}

/* After all stored columns. False unless there are enough to fill a tile. */
static bool deliver_final_rows(Slabs *slabs) {
  for (; slabs->marks_passed < slabs->marks_set; slabs->marks_passed++) {
    const RowMark *mark = &slabs->marks[slabs->marks_passed % STEPS_AHEAD];
    if (!gpu_event_reached(mark->reached)) break;
    slabs->final_rows = mark->rows;
  }
  int64_t count = max64(1, gpu_transfer_tile() / (slabs->callers.cols - slabs->delivered));
  if (slabs->final_rows - slabs->delivered_rows < count || gpu_failed()) return false;
  deliver_rows(slabs, count);
  return true;
}

static void finish_rows(void *context, int64_t rows) {
  Slabs *slabs = context;
  if (!delivers_rows(slabs) || slabs->marks_set - slabs->marks_passed == STEPS_AHEAD) return;
  RowMark *mark = &slabs->marks[slabs->marks_set++ % STEPS_AHEAD];
  mark->rows = rows;
  gpu_event_record(GPU_QUEUE_BULK, mark->reached);
}

/* False if there is nothing to do. */
static bool move_on(Slabs *slabs) {
  if (!may_upload(slabs)) return deliver_columns(slabs) || deliver_final_rows(slabs);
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
      deliver_columns(slabs);
  gpu_event_await(GPU_QUEUE_BULK, slabs->arrived[matrix->slab % SLABS_AHEAD]);
  int64_t padding = slab_end(matrix) - slabs->callers.cols;
  if (padding > 0) gpu_scale(GPU_QUEUE_BULK, matrix_place(matrix, slabs->callers.cols, padding), 0);
}

static void fetch(void *context, GpuQueue queue, View to, int64_t row, int64_t column) {
  Slabs *slabs = context;
  gpu_event_record(queue, slabs->may_fetch);
  while (slabs->delivered < column + to.cols && deliver_columns(slabs)) continue;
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
  *slabs = (Slabs){.arrival = {.feed = {feed, slabs},
                               .await = await,
                               .finish_rows = finish_rows,
                               .fetch = fetch},
                   .matrix = matrix,
                   .callers = callers,
                   .may_fetch = gpu_event_new(true, false)};
  cut_slabs(&slabs->arrival, matrix, callers);
  slabs->arrival.is_moving = true;
  for (int i = 0; i < SLABS_AHEAD; i++) slabs->arrived[i] = gpu_event_new(true, false);
  for (int i = 0; i < STEPS_AHEAD; i++) slabs->marks[i].reached = gpu_event_new(true, false);
  parallel_keep_threads(true);
  matrix_expect(matrix, &slabs->arrival, callers);
}

void slabs_deliver(Slabs *slabs) {
  while (deliver_columns(slabs)) continue;
  gpu_drain();
  if (!gpu_failed()) deliver_rows(slabs, slabs->callers.rows - slabs->delivered_rows);
}

void slabs_close(Slabs *slabs) {
  if (slabs->matrix) parallel_keep_threads(false);
  for (int i = 0; i < SLABS_AHEAD; i++) gpu_event_free(slabs->arrived[i]);
  for (int i = 0; i < STEPS_AHEAD; i++) gpu_event_free(slabs->marks[i].reached);
  gpu_event_free(slabs->may_fetch);
}
