/* Routes each operation of ops.h to its kernel or its twin. */
#include "gpu/ops/ops.h"

#include "gpu/ops/launching.h"
#include "gpu/ops/twins.h"

void gpu_generate(GpuQueue queue, const Generate *op) {
  if (!view_empty(op->to)) ROUTE(queue, generate, op, op->to.data);
}

void gpu_move_rows(GpuQueue queue, const MoveRows *op) {
  if (op->count > 0 && op->to.cols > 0) ROUTE(queue, move_rows, op, op->to.data);
}

void gpu_trace_pivots(GpuQueue queue, const TracePivots *op) {
  ROUTE(queue, trace_pivots, op, op->pivots);
}
void gpu_factor_leaf(GpuQueue queue, const FactorLeaf *op) {
  ROUTE(queue, factor_leaf, op, op->panel.data);
}
void gpu_factor_leaves(GpuQueue queue, const FactorLeaf *op) {
  if (on_device(op->panel.data))
    LAUNCH(queue, factor_leaves, op);
  else
    twin_factor_leaf(op);
}
void gpu_factor_step(GpuQueue queue, const FactorStep *op) {
  ROUTE(queue, factor_step, op, op->panel.data);
}

void gpu_invert_blocks(GpuQueue queue, const InvertBlocks *op) {
  ROUTE(queue, invert_blocks, op, op->lower.data);
}

void gpu_judge_inverses(GpuQueue queue, const JudgeInverses *op) {
  ROUTE(queue, judge_inverses, op, op->unsafe);
}

void gpu_substitute_unsafe(GpuQueue queue, const SubstituteUnsafe *op) {
  if (!view_empty(op->x)) ROUTE(queue, substitute_unsafe, op, op->unsafe);
}

void gpu_row_sums(GpuQueue queue, const RowSums *op) {
  if (op->a.rows > 0) ROUTE(queue, row_sums, op, op->products);
}

void gpu_balance(GpuQueue queue, const Balance *op) {
  if (op->count > 0) ROUTE(queue, balance, op, op->state);
}

void gpu_seal(GpuQueue queue, const Seal *op) {
  if (op->rows.rows > 0) ROUTE(queue, seal, op, op->rows.data);
}

void gpu_copy(GpuQueue queue, View to, View from) {
  if (view_empty(to)) return;
  assert(to.type == from.type);
  int resident = on_device(to.data) + on_device(from.data);
  if (resident == 0) {
    host_copy(to, from);
    return;
  }
  if (to.row_major != from.row_major) {
    Transpose op = {to, from};
    LAUNCH(queue, transpose, &op);
    return;
  }
  to = view_as_rows(to);
  from = view_as_rows(from);
  if (resident == 2 && to.type == TYPE_F64) /* a kernel obeys stream priority; a memcpy does not */
    gpu_move_rows(queue, &(MoveRows){.to = to, .from = from, .count = to.rows});
  else
    gpu_copy_lines(queue, to.data, view_pitch(to), from.data, view_pitch(from), view_line_bytes(to),
                   (size_t)to.rows);
}
