/* The cuBLAS engine, for device-resident operands, with workarounds for the calls that cuBLAS is
 * slow at. */
#include "gpu/blas/edges.h"
#include "gpu/blas/engines.h"
#include "gpu/ops/launching.h"

/* An odd dimension sends a whole product to a kernel that is 14% slower, so the last row or column
 * of a large one is an edge too. */
static void multiply(GpuQueue queue, const Gemm *op, GemmHint hint) {
  GemmBlock block = {0, 0, op->c.rows, op->c.cols};
  if (repays_edges(op)) {
    block = aligned_block(op);
    block.rows -= block.rows % 2;
    block.cols -= block.cols % 2;
  }
  Gemm inner = gemm_block(op, block);
  if (!view_empty(inner.c) && hint != GEMM_EDGES_ONLY) device_gemm(queue, &inner);
  gemm_edges(queue, op, block);
}

void resident_gemm(GpuQueue queue, const Gemm *op) { multiply(queue, op, GEMM_PLAIN); }

static void trsm_by_kernel(GpuQueue queue, const Trsm *op) { LAUNCH(queue, small_trsm, op); }
static void trsv_by_kernel(GpuQueue queue, const Trsm *op) { LAUNCH(queue, small_trsv, op); }

/* A panel waits for many small unit lower solves, on which cublasDtrsm is slow to start, and the
 * back substitution for upper ones with one column. Both get kernels of our own. */
void resident_trsm(GpuQueue queue, const Trsm *op) {
  static const TrsmParts forward = {SMALL_TRSM_ORDER, trsm_by_kernel, resident_gemm};
  static const TrsmParts backward = {SMALL_TRSV_ORDER, trsv_by_kernel, resident_gemm};
  if (op->lower && op->unit && op->alpha == 1 && op->b.cols <= gpu_tuning()->most_halved_solve)
    recursive_trsm(queue, op, &forward);
  else if (!op->lower && !op->unit && op->alpha == 1 && op->b.cols == 1 && op->t.row_major)
    recursive_trsm(queue, op, &backward);
  else
    device_trsm(queue, op);
}

static void scale(GpuQueue queue, View c, double beta) {
  Gemm empty = gemm_with_column_major_c((Gemm){0, beta, view_cols(c, 0, 0), view_rows(c, 0, 0), c});
  if (beta == 0)
    device_zero(queue, c);
  else
    device_gemm(queue, &empty);
}

bool cublas_engine(const Call *call) {
  if (call->operands != ON_DEVICE) return false;
  if (call->kind == CALL_GEMM) multiply(call->queue, &call->gemm, call->hint);
  if (call->kind == CALL_SCALE) scale(call->queue, call->gemm.c, call->gemm.beta);
  if (call->kind == CALL_TRSM) resident_trsm(call->queue, &call->trsm);
  if (call->kind == CALL_COPY) device_dcopy(call->queue, &call->copy);
  return true;
}
