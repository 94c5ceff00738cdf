/* keep_factors. Appended columns need no L, so only a caller that keeps it pays for swapping the
 * rows left of a panel. That waits for the last slab, since every slab needs the panels as they
 * were. */
#include "hpl/solver/lu/state.h"

#include "gpu/core/arithmetic.h"
#include "hpl/solver/matrix/algebra.h"

static int width_at(const Lu *lu, int64_t first) {
  return step_shape(&lu->schedule, &lu->system.matrix, first, lu->system.matrix.order, false).width;
}

/* The panel's own rows are left out, as its diagonal block is stored by another queue. */
void keep_step(Lu *lu, Panel *panel) {
  const Matrix *matrix = &lu->system.matrix;
  if (!lu->system.options.keep_factors || matrix->slab < matrix->slabs - 1) return;
  update_left(lu, panel);
  if (matrix->arrival) matrix->arrival->finish_rows(matrix->arrival->feed.context, panel->top);
}

static void fetch_pivots(Lu *lu) {
  System *system = &lu->system;
  gpu_event_record(GPU_QUEUE_ROWS, system->marker);
  gpu_event_await(GPU_QUEUE_BULK, system->marker);
  for (int64_t first = 0, width; first < system->matrix.order; first += width) {
    width = width_at(lu, first);
    const int32_t *pivots = fetch_vector(system, view_list(lu->saved_pivots + first, width));
    if (system_status(system) != SOLVER_OK) return;
    for (int i = 0; i < width; i++)
      lu->kept_pivots[first + i] =
          (int32_t)first + pivot_in_range(pivots[i], i, (int32_t)(system->matrix.m - first));
  }
}

/* The swaps become one gather, into the memory of a panel. */
static void swap_rows_on_device(Lu *lu, const RowSwaps *swaps) {
  System *system = &lu->system;
  View a = swaps->a;
  View gathered = view_of(lu->panels->storage, a.rows, a.cols, view_as_rows(a).cols, a.row_major);
  wait_for_queue(system, GPU_QUEUE_BULK, NULL); /* the host is about to write to `pinned` */
  int32_t *rows = (int32_t *)system->pinned;
  list_swapped_rows(swaps, rows);
  gpu_copy_bytes(GPU_QUEUE_BULK, system->y, rows, (size_t)a.rows * sizeof *rows);
  gpu_move_rows(GPU_QUEUE_BULK,
                &(MoveRows){gathered, a, .from_rows = (int32_t *)system->y, .count = a.rows});
  gpu_copy(GPU_QUEUE_BULK, a, gathered);
}

/* Each stored panel gets all the later swaps at once, so that its memory is gone through once. */
static void swap_stored_rows(Lu *lu) {
  System *system = &lu->system;
  const Matrix *matrix = &system->matrix;
  int64_t end = min64(matrix->order, matrix_stored_end(matrix));
  for (int64_t first = 0, width; first < end && system_status(system) == SOLVER_OK;
       first += width) {
    width = width_at(lu, first);
    RowSwaps swaps = {matrix_columns(matrix, first, width), lu->kept_pivots, .first = first + width,
                      .end = matrix->order};
    if (on_device(swaps.a.data))
      swap_rows_on_device(lu, &swaps);
    else
      swap_rows_on_host(&swaps);
    announce_step(system);
  }
}

void keep_finish(Lu *lu) {
  if (!lu->system.options.keep_factors) return;
  fetch_pivots(lu);
  swap_stored_rows(lu);
}
