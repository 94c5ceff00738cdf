/* Recursive trsm: a few small solves and many products. */
#include "gpu/blas/engines.h"

static Trsm diagonal_part(const Trsm *op, int64_t first, int64_t order, double alpha) {
  return (Trsm){alpha, view_block(op->t, first, first, order, order),
                view_rows(op->b, first, order), op->lower, op->unit};
}

TrsmHalves trsm_halves(const Trsm *op, int64_t top) {
  int64_t order = op->t.rows;
  int64_t early_at = op->lower ? 0 : top;
  int64_t late_at = op->lower ? top : 0;
  int64_t early_order = op->lower ? top : order - top;
  Trsm early = diagonal_part(op, early_at, early_order, op->alpha);
  Trsm late = diagonal_part(op, late_at, order - early_order, 1);
  View coupling = view_block(op->t, late_at, early_at, late.b.rows, early.b.rows);
  return (TrsmHalves){early, {-1, op->alpha, coupling, early.b, late.b}, late};
}

void recursive_trsm(GpuQueue queue, const Trsm *op, const TrsmParts *parts) {
  int64_t order = op->t.rows;
  if (order <= parts->leaf_order) {
    parts->leaf(queue, op);
    return;
  }
  TrsmHalves halves = trsm_halves(op, round_up(ceil_div(order, 2), parts->leaf_order));
  Gemm update = gemm_with_column_major_c(halves.update);
  recursive_trsm(queue, &halves.early, parts);
  parts->gemm(queue, &update);
  recursive_trsm(queue, &halves.late, parts);
}
