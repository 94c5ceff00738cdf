/* A panel's life: copied out of the matrix, factored, broadcast along the process row, and
 * prepared for the updates. */
#include "hpl/solver/lu/state.h"

#include "hpl/solver/comm/patterns.h"
#include "hpl/solver/comm/wait.h"
#include "hpl/solver/lu/verify.h"

static View diagonal_block(const Panel *panel) {
  return view_rows(panel->columns, 0, panel->width);
}

static View block_copy(const Lu *lu, const Panel *panel) {
  return view_of(panel->block, panel->width, panel->width,
                 leading_dimension(&lu->system, panel->width), true);
}

void panel_assign(Lu *lu, Panel *panel, const StepShape *shape) {
  int64_t first = shape->first;
  int width = shape->width;
  const Matrix *matrix = &lu->system.matrix;
  panel->first = first;
  panel->width = width;
  panel->mine = axis_owner(matrix->cols, first) == matrix->cols.me;
  panel->diagonal = axis_owner(matrix->rows, first) == matrix->rows.me;
  panel->top = axis_count(matrix->rows, first);
  panel->below = axis_count(matrix->rows, first + width);
  int64_t rows = width + matrix->height - panel->below;
  panel->columns =
      view_of(panel->storage, rows, width, leading_dimension(&lu->system, rows), false);
  panel->l1 =
      lu->system.options.variant.l1 == TRANSPOSED ? block_copy(lu, panel) : diagonal_block(panel);
  panel->prepared = false;
  gpu_event_record(GPU_QUEUE_BULK, panel->updated);
  panel->reservation = take_shape(lu, *shape);
}

/* Every process row gets its own copy of the diagonal block and keeps it up to date. So the row
 * that a pivot displaces is known everywhere, and only the pivot row has to travel. */
static void send_diagonal_block(Lu *lu, const Panel *panel, int64_t column) {
  const Matrix *matrix = &lu->system.matrix;
  Transfer *transfer = lu->diagonal_block;
  View block = block_copy(lu, panel);
  if (panel->diagonal) {
    matrix_fetch(matrix, GPU_QUEUE_PANEL, block, panel->top, column);
    verify_seal(lu, GPU_QUEUE_PANEL, block);
  }
  gpu_event_record(GPU_QUEUE_PANEL, lu->block_packed);
  transfer_clear(transfer);
  add_broadcast(transfer, BCAST_2RING, axis_owner(matrix->rows, panel->first), block.data,
                (size_t)block.rows * view_pitch(block));
  transfer_start(transfer, lu->block_packed);
}

static void receive_diagonal_block(Lu *lu, const Panel *panel, const IdleWork *meanwhile) {
  wait_for_transfer(lu->diagonal_block, meanwhile);
  verify_unseal(lu, GPU_QUEUE_PANEL, panel, OPERATION_DIAGONAL_BLOCK, block_copy(lu, panel));
  gpu_copy(GPU_QUEUE_PANEL, diagonal_block(panel), block_copy(lu, panel));
}

void panel_load(Lu *lu, Panel *panel) {
  const Matrix *matrix = &lu->system.matrix;
  int64_t column = axis_count(matrix->cols, panel->first);
  announce(&lu->system, "panel");
  gpu_event_await(GPU_QUEUE_PANEL, panel->updated);
  if (!panel->mine) return;
  span_begin(&lu->system, GPU_QUEUE_PANEL, PHASE_PANEL, panel->first);
  if (lu->system.options.p == 1) {
    matrix_fetch(matrix, GPU_QUEUE_PANEL, panel->columns, panel->top, column);
  } else {
    send_diagonal_block(lu, panel, column);
    matrix_fetch(matrix, GPU_QUEUE_PANEL, view_below(panel->columns, panel->width), panel->below,
                 column);
  }
  span_end(&lu->system, GPU_QUEUE_PANEL);
}

/* The leading dimension leaves room after the pivots for verify_seal's 64-bit checksum. */
static View pivots_of(const Panel *panel) {
  View pivots = view_list(panel->pivots, panel->width);
  pivots.ld = round_up(panel->width, 2) + 2;
  return pivots;
}

static View saved_pivots(const Lu *lu, const Panel *panel) {
  return view_list(lu->saved_pivots + panel->first, panel->width);
}

/* The matrix needs the panel's diagonal block of U. It keeps L and the pivots only for later slabs,
 * or if asked. */
static void store(Lu *lu, const Panel *panel, int64_t column) {
  const Matrix *matrix = &lu->system.matrix;
  View home = matrix_columns(matrix, column, panel->width);
  if (panel->diagonal)
    gpu_copy(GPU_QUEUE_PANEL, view_rows(home, panel->top, panel->width), diagonal_block(panel));
  bool keeps = lu->system.options.keep_factors;
  if (matrix->slab == matrix->slabs - 1 && !keeps) return;
  gpu_copy(GPU_QUEUE_PANEL, view_below(home, panel->below),
           view_below(panel->columns, panel->width));
  if (!keeps) gpu_copy(GPU_QUEUE_PANEL, saved_pivots(lu, panel), pivots_of(panel));
}

static void start_broadcast(const Lu *lu, Panel *panel) {
  Transfer *transfer = panel->broadcast;
  char *start = (char *)panel->pivots;
  char *end = (char *)view_at(panel->columns, 0, panel->width);
  transfer_clear(transfer);
  add_broadcast(transfer, lu->system.options.variant.bcast,
                axis_owner(lu->system.matrix.cols, panel->first), start, (size_t)(end - start));
  transfer_start(transfer, panel->may_broadcast);
}

void panel_factor_and_send(Lu *lu, Panel *panel, const IdleWork *meanwhile) {
  int64_t column = axis_count(lu->system.matrix.cols, panel->first);
  bool factors = panel->mine && column >= slab_begin(&lu->system.matrix);
  if (panel->mine) {
    span_begin(&lu->system, GPU_QUEUE_PANEL, PHASE_PANEL, panel->first);
    if (lu->system.options.p > 1) receive_diagonal_block(lu, panel, meanwhile);
    if (factors)
      panel_factor(lu, panel, meanwhile);
    else
      gpu_copy(GPU_QUEUE_PANEL, pivots_of(panel), saved_pivots(lu, panel));
    if (lu->system.options.q > 1) {
      verify_seal(lu, GPU_QUEUE_PANEL, pivots_of(panel));
      verify_seal(lu, GPU_QUEUE_PANEL, panel->columns);
    }
    span_end(&lu->system, GPU_QUEUE_PANEL);
  }
  gpu_event_record(GPU_QUEUE_PANEL, panel->may_broadcast);
  start_broadcast(lu, panel);
  if (factors) store(lu, panel, column);
  /* The panel's reserved SMs usually go back to the running update in panel_prepare, on ROWS. With
   * DEPTH > 1 that queue first packs rows, which waits for this very update to end, so the SMs
   * would lie idle throughout. They are released as soon as the panel is factored instead. */
  if (lu->schedule.rows_travel && lu->schedule.depth > 1)
    gpu_release_sms(GPU_QUEUE_PANEL, &panel->reservation);
}

static void invert_blocks(const Panel *panel) {
  InvertBlocks blocks = {diagonal_block(panel), view_cols(panel->inverses, 0, panel->width)};
  gpu_invert_blocks(GPU_QUEUE_ROWS, &blocks);
  if (panel->unsafe) gpu_judge_inverses(GPU_QUEUE_ROWS, &(JudgeInverses){blocks, panel->unsafe});
}

void panel_prepare(Lu *lu, Panel *panel) {
  if (panel->prepared) return;
  panel->prepared = true;
  announce(&lu->system, "broadcast");
  wait_for_arrival(panel->broadcast, NULL);
  gpu_event_await(GPU_QUEUE_ROWS, panel->may_broadcast);
  if (!panel->mine) {
    verify_unseal(lu, GPU_QUEUE_ROWS, panel, OPERATION_BROADCAST, pivots_of(panel));
    verify_unseal(lu, GPU_QUEUE_ROWS, panel, OPERATION_BROADCAST, panel->columns);
  }
  if (lu->system.options.keep_factors)
    gpu_copy(GPU_QUEUE_ROWS, saved_pivots(lu, panel), pivots_of(panel));
  swap_plan(lu, panel);
  if (lu->system.options.variant.l1 == TRANSPOSED)
    gpu_copy(GPU_QUEUE_ROWS, panel->l1, diagonal_block(panel));
  if (lu->inverts) invert_blocks(panel);
  gpu_event_record(GPU_QUEUE_ROWS, panel->ready);
  gpu_release_sms(GPU_QUEUE_ROWS, &panel->reservation);
}
