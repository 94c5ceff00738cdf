/* getrf, getrs and gesv on the CPU, by our own solver over CBLAS. */
#include "hpl/lib/lapack/call.h"

#include "hpl/lib/lapack/factoring.h"
#include "hpl/solver/matrix/algebra.h"

#include <math.h>

static bool factor(LapackCall *call) {
  Factoring f;
  if (!factoring_open_on_host(&f, call->a)) return false;
  View copy = lu_system(f.lu)->matrix.resident;
  if (copy.data != call->a.data) gpu_copy(GPU_QUEUE_BULK, copy, call->a);
  lu_factor(f.lu); /* which cannot fail on the host */
  if (copy.data != call->a.data) gpu_copy(GPU_QUEUE_BULK, call->a, copy);
  set_pivots(call, lu_pivots(f.lu));
  call->info = lu_first_zero_pivot(f.lu) + 1;
  lu_close(f.lu);
  return true;
}

/* Many a BLAS multiplies by the diagonal's reciprocals, which overflow for subnormal entries. */
static void solve_by_division(const Trsm *op) {
  int64_t n = op->t.rows;
  for (int64_t k = 0; k < n; k++) {
    int64_t i = op->lower ? k : n - 1 - k;
    int64_t top = op->lower ? i + 1 : 0;
    for (int64_t j = 0; j < op->b.cols; j++) *view_at(op->b, i, j) /= *view_at(op->t, i, i);
    subtract_product(GPU_QUEUE_BULK, view_rows(op->b, top, n - 1 - k),
                     view_block(op->t, top, i, n - 1 - k, 1), view_rows(op->b, i, 1));
  }
}

static void solve_triangle(const Trsm *op) {
  for (int64_t i = 0; !op->unit && i < op->t.rows; i++)
    if (fpclassify(*view_at(op->t, i, i)) == FP_SUBNORMAL) {
      solve_by_division(op);
      return;
    }
  gpu_trsm(GPU_QUEUE_BULK, op);
}

static void solve(const LapackCall *call) {
  bool transposed = call->transposed;
  View t = transposed ? view_transposed(call->a) : call->a;
  RowSwaps swaps = {call->b, call->ipiv, .end = t.rows, .origin = 1, .backwards = transposed};
  if (!transposed) swap_rows_on_host(&swaps);
  solve_triangle(&(Trsm){1, t, call->b, .lower = true, .unit = !transposed});
  solve_triangle(&(Trsm){1, t, call->b, .lower = false, .unit = transposed});
  if (transposed) swap_rows_on_host(&swaps);
}

bool lapack_on_host(LapackCall *call) {
  if (call->routine != GETRS && !factor(call)) return false;
  if (call->info == 0 && !view_empty(call->b)) solve(call);
  return true;
}
