#include "hpl/solver/matrix/matrix.h"

static int64_t width_of_slab(const Matrix *matrix, int64_t slab) {
  return max64(0, min64(matrix->slab_width, matrix->width - slab * matrix->slab_width));
}

int64_t arrival_end(const Matrix *matrix, int slab) {
  const Arrival *arrival = matrix->arrival;
  if (slab == arrival->slabs - 1) return matrix->width;
  return slab == 0 ? arrival->first_end : max64(slab, 0) * arrival->stride;
}

int64_t slab_begin(const Matrix *matrix) {
  if (matrix->arrival) return arrival_end(matrix, matrix->slab - 1);
  return matrix->slab * matrix->slab_width;
}

int64_t slab_end(const Matrix *matrix) {
  if (matrix->arrival) return arrival_end(matrix, matrix->slab);
  return slab_begin(matrix) + width_of_slab(matrix, matrix->slab);
}

int64_t slab_column(const Matrix *matrix, int64_t global) {
  return min64(slab_end(matrix), max64(slab_begin(matrix), axis_count(matrix->cols, global)));
}

int64_t slab_global_end(const Matrix *matrix) {
  if (matrix->slab == matrix->slabs - 1) return matrix->n;
  if (matrix->arrival) return slab_end(matrix);
  return (matrix->slab + 1) * matrix->slab_width * matrix->cols.procs;
}

/* A finished column goes to the host only if the next slab needs its place. An arrival's first two
 * slabs go together. */
int64_t matrix_stored_end(const Matrix *matrix) {
  return matrix->arrival && matrix->slab < 2 ? 0 : min64(slab_begin(matrix), matrix->stored.cols);
}

bool matrix_is_stored(const Matrix *matrix, int64_t column) {
  return column < matrix_stored_end(matrix);
}

View matrix_place(const Matrix *matrix, int64_t first, int64_t count) {
  return view_cols(matrix->resident, first % matrix->slab_width, count);
}

View matrix_columns(const Matrix *matrix, int64_t first, int64_t count) {
  if (matrix_is_stored(matrix, first)) return view_cols(matrix->stored, first, count);
  return matrix_place(matrix, first, count);
}

/* The rows of `like` that start at `top` and fit one half of the bounce buffer, packed there. */
static View bounce_for(const Matrix *matrix, int half, View like, int64_t top) {
  int64_t rows = min64(matrix->bounce.cols / like.cols, like.rows - top);
  return view_of(view_at(matrix->bounce, half, 0), rows, like.cols, like.cols, true);
}

void matrix_fetch(const Matrix *matrix, GpuQueue queue, View to, int64_t row, int64_t column) {
  if (view_empty(to)) return;
  if (matrix->arrival && matrix_is_stored(matrix, column)) {
    matrix->arrival->fetch(matrix->arrival->feed.context, queue, to, row, column);
    return;
  }
  View from = view_rows(matrix_columns(matrix, column, to.cols), row, to.rows);
  if (!matrix_is_stored(matrix, column) || to.row_major) {
    gpu_copy(queue, to, from);
    return;
  }
  for (int64_t top = 0; top < to.rows;) {
    View bounce = bounce_for(matrix, 0, from, top);
    gpu_copy(queue, bounce, view_rows(from, top, bounce.rows));
    gpu_copy(queue, view_rows(to, top, bounce.rows), bounce);
    top += bounce.rows;
  }
}

void matrix_fill(Matrix *matrix, Fill *fill) {
  for (int64_t slab = matrix->slabs - 1; slab >= 0; slab--) {
    View to = view_cols(matrix->resident, 0, width_of_slab(matrix, slab));
    fill(matrix, to, slab * matrix->slab_width);
    if (slab > 0)
      gpu_copy(GPU_QUEUE_BULK, view_cols(matrix->stored, (slab - 1) * matrix->slab_width, to.cols),
               to);
  }
  matrix->slab = 0;
}

void matrix_expect(Matrix *matrix, const Arrival *arrival, View callers) {
  if (matrix->slabs > 1) matrix->stored = callers;
  matrix->arrival = arrival;
  matrix->slabs = arrival->slabs;
  matrix->slab = 0;
  arrival->await(arrival->feed.context);
}

const IdleWork *matrix_idle_work(const Matrix *matrix) {
  return matrix->arrival ? &matrix->arrival->feed : NULL;
}

/* A run of rows is set aside on the device, replaced from the host, and then sent to the place
 * that has become free there; meanwhile the next run is replaced, so the bus works both ways. */
static void exchange_with_host(Matrix *matrix, View device, View host) {
  for (int64_t top = 0, run = 0; top < device.rows; run++) {
    int half = (int)(run % 2);
    View bounce = bounce_for(matrix, half, device, top);
    gpu_event_await(GPU_QUEUE_UPLOAD, matrix->free[half]);
    gpu_copy(GPU_QUEUE_UPLOAD, bounce, view_rows(device, top, bounce.rows));
    gpu_copy(GPU_QUEUE_UPLOAD, view_rows(device, top, bounce.rows),
             view_rows(host, top, bounce.rows));
    gpu_event_record(GPU_QUEUE_UPLOAD, matrix->moved);
    gpu_event_await(GPU_QUEUE_DOWNLOAD, matrix->moved);
    gpu_copy(GPU_QUEUE_DOWNLOAD, view_rows(host, top, bounce.rows), bounce);
    gpu_event_record(GPU_QUEUE_DOWNLOAD, matrix->free[half]);
    top += bounce.rows;
  }
}

void matrix_next_slab(Matrix *matrix) {
  if (matrix->arrival) {
    matrix->slab++;
    matrix->arrival->await(matrix->arrival->feed.context);
    return;
  }
  int64_t width = min64(matrix->slab_width, matrix->stored.cols - slab_begin(matrix));
  gpu_event_record(GPU_QUEUE_BULK, matrix->moved);
  gpu_event_await(GPU_QUEUE_UPLOAD, matrix->moved);
  if (width > 0)
    exchange_with_host(matrix, view_cols(matrix->resident, 0, width),
                       view_cols(matrix->stored, slab_begin(matrix), width));
  gpu_event_await(GPU_QUEUE_BULK, matrix->free[0]);
  gpu_event_await(GPU_QUEUE_BULK, matrix->free[1]);
  matrix->slab++;
}
