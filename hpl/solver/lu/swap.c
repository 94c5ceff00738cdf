/* Applies a panel's row exchanges to some columns, all at once: the pivot rows are gathered into
 * the row panel U, and the top rows that they displace go to the places they left.
 *
 * With one process row that is two moves, steered by lists that the device works out for itself.
 * With several, the pivot rows are packed by owner and spread over the whole process column, while
 * the diagonal process row sends each displaced row to its new owner. */
#include "hpl/solver/lu/state.h"

#include "hpl/solver/comm/patterns.h"
#include "hpl/solver/lu/verify.h"

#include <string.h>

/* Sorts the top rows by the process row that owns rows[i], and leaves out those where that is
 * negative. Replaces each rows[i] by its place in that order, and lists this rank's local rows. */
static void sort_by_owner(const Lu *lu, const Panel *panel, int32_t *rows, int *starts,
                          int32_t *mine) {
  Axis axis = lu->system.matrix.rows;
  memset(starts, 0, ((size_t)axis.procs + 1) * sizeof *starts);
  for (int i = 0; i < panel->width; i++)
    if (rows[i] >= 0) starts[axis_owner(axis, panel->first + rows[i])]++;
  for (int owner = 0; owner < axis.procs; owner++) starts[owner + 1] += starts[owner];
  int my_start = axis.me ? starts[axis.me - 1] : 0;
  for (int i = panel->width - 1; i >= 0; i--) {
    if (rows[i] < 0) continue;
    int64_t global = panel->first + rows[i];
    int owner = axis_owner(axis, global);
    rows[i] = --starts[owner];
    if (owner == axis.me) mine[rows[i] - my_start] = (int32_t)axis_count(axis, global);
  }
}

/* The host needs to know how many rows each message has, so it makes the lists that pack them. */
static void plan_messages(Lu *lu, Panel *panel) {
  const RowLists *host = &panel->host_lists;
  size_t list_bytes = (size_t)lu->system.nb * sizeof *host->sources;
  gpu_copy_bytes(GPU_QUEUE_ROWS, host->sources, panel->lists.sources, 2 * list_bytes);
  wait_for_queue(&lu->system, GPU_QUEUE_ROWS, NULL);
  memcpy(host->u_order, host->sources, list_bytes);
  sort_by_owner(lu, panel, host->u_order, panel->u_starts, host->my_pivot_rows);
  sort_by_owner(lu, panel, host->targets, panel->displaced_starts, host->taken_rows);
  for (int i = 0; i < panel->width; i++)
    if (host->targets[i] >= 0) host->given_rows[host->targets[i]] = (int32_t)panel->top + i;
  gpu_copy_bytes(GPU_QUEUE_ROWS, panel->lists.sources, host->sources, ROW_LISTS * list_bytes);
}

void swap_plan(Lu *lu, Panel *panel) {
  int32_t rows = (int32_t)(lu->system.matrix.m - panel->first);
  gpu_trace_pivots(GPU_QUEUE_ROWS, &(TracePivots){panel->pivots, panel->lists.sources,
                                                  panel->lists.targets, panel->width, rows});
  if (lu->schedule.rows_travel) plan_messages(lu, panel);
}

static View my_piece(const Lu *lu, View rows, const int *starts) {
  int me = lu->system.matrix.rows.me;
  return view_rows(rows, starts[me], starts[me + 1] - starts[me]);
}

static Pieces pieces_of(View rows, const int *starts) {
  return (Pieces){rows.data, view_pitch(rows), starts};
}

static void gather(GpuQueue queue, View to, View from, const int32_t *rows) {
  gpu_move_rows(queue, &(MoveRows){.to = to, .from = from, .from_rows = rows, .count = to.rows});
}

static void scatter(GpuQueue queue, View to, const int32_t *rows, View from) {
  gpu_move_rows(queue, &(MoveRows){.to = to, .from = from, .to_rows = rows, .count = from.rows});
}

static void pack(const Lu *lu, View to, View from, const int32_t *rows) {
  gather(GPU_QUEUE_ROWS, to, from, rows);
  verify_seal(lu, GPU_QUEUE_ROWS, to);
}

static void pack_pivot_rows(const Lu *lu, const Section *section) {
  const System *system = &lu->system;
  const int32_t *rows = section->panel->lists.my_pivot_rows;
  if (!section->sliced)
    pack(lu, my_piece(lu, section->arrived, section->panel->u_starts), section->columns, rows);
  for (int to = 0; section->sliced && to < system->options.p; to++)
    pack(lu, slice_message(system, section, system->matrix.rows.me, to),
         slice_within(system, section->columns, to), rows);
}

void swap_begin(Lu *lu, Section *section) {
  const SolverOptions *options = &lu->system.options;
  const Panel *panel = section->panel;
  span_begin(&lu->system, GPU_QUEUE_ROWS, PHASE_SWAP, section->panel->first);
  pack_pivot_rows(lu, section);
  if (panel->diagonal)
    pack(lu, view_rows(section->displaced, 0, panel->displaced_starts[options->p]),
         section->columns, panel->lists.given_rows);
  span_end(&lu->system, GPU_QUEUE_ROWS);
  gpu_event_record(GPU_QUEUE_ROWS, section->packed);

  Transfer *transfer = section->exchange;
  Pieces pivot_rows = pieces_of(section->arrived, panel->u_starts);
  transfer_clear(transfer);
  add_scatter(transfer, axis_owner(lu->system.matrix.rows, panel->first),
              pieces_of(section->displaced, panel->displaced_starts));
  if (section->sliced)
    slices_add_messages(&lu->system, section);
  else if (options->variant.swap == SWAP_DOUBLING ||
           (options->variant.swap == SWAP_MIXED &&
            section->columns.cols <= options->variant.swap_threshold))
    add_gather_by_doubling(transfer, pivot_rows);
  else
    add_gather_by_ring(transfer, pivot_rows, options->variant.equil);
  transfer_start(transfer, section->packed);
}

static void unpack(Lu *lu, const Section *section) {
  const Panel *panel = section->panel;
  View taken = my_piece(lu, section->displaced, panel->displaced_starts);
  gpu_event_await(GPU_QUEUE_BULK, section->packed);
  verify_unseal(lu, GPU_QUEUE_BULK, panel, OPERATION_ROW_EXCHANGE, taken);
  verify_unseal(lu, GPU_QUEUE_BULK, panel, OPERATION_ROW_EXCHANGE, section->arrived);
  scatter(GPU_QUEUE_BULK, section->columns, panel->lists.taken_rows, taken);
  gather(GPU_QUEUE_BULK, section->pivot_rows, section->arrived, panel->lists.u_order);
}

static void swap_in_place(GpuQueue queue, const Section *section) {
  const Panel *panel = section->panel;
  View rows = view_below(section->columns, panel->top);
  gather(queue, section->pivot_rows, rows, panel->lists.sources);
  scatter(queue, rows, panel->lists.targets, view_rows(rows, 0, panel->width));
}

void swap_early(Lu *lu, Section *section) {
  span_begin(&lu->system, GPU_QUEUE_ROWS, PHASE_SWAP, section->panel->first);
  swap_in_place(GPU_QUEUE_ROWS, section);
  span_end(&lu->system, GPU_QUEUE_ROWS);
  gpu_event_record(GPU_QUEUE_ROWS, section->packed);
  gpu_event_await(GPU_QUEUE_BULK, section->packed);
  section->swapped = true;
}

void swap_finish(Lu *lu, Section *section) {
  if (lu->schedule.rows_travel)
    unpack(lu, section);
  else if (!section->swapped)
    swap_in_place(GPU_QUEUE_BULK, section);
}
