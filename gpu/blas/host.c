/* The CBLAS engine: views become CBLAS calls. */
#include "gpu/blas/engines.h"

#include <cblas.h>
#include <limits.h>
#include <stdlib.h>

static int order_of(View v) { return v.row_major ? CblasRowMajor : CblasColMajor; }

/* Libraries step through a vector with an int, which wraps although every argument is legal. */
static bool int_spans(int64_t count, int64_t step) { return count * labs(step) <= INT_MAX; }

static bool vectors_are_short(View v) {
  return (v.cols > 1 || int_spans(v.rows, view_row_step(v))) &&
         (v.rows > 1 || int_spans(v.cols, view_col_step(v)));
}

/* y = alpha a x + beta y, with x and y views of one column. */
static void product_with_vector(const Gemm *op, View a, View x, View y) {
  cblas_dgemv(order_of(a), CblasNoTrans, (int)a.rows, (int)a.cols, op->alpha, view_doubles(a),
              (int)a.ld, view_doubles(x), (int)view_row_step(x), op->beta, view_doubles(y),
              (int)view_row_step(y));
}

static void host_gemm(const Gemm *op) {
  View a = op->a;
  View b = op->b;
  View c = op->c;
  /* dgemm would first repack operands that are read only once. Only beta = 1 goes this way, as
   * some releases of dgemv multiply by a zero beta where they should not read y. */
  bool accumulates = op->beta == 1 && a.cols > 0 && vectors_are_short(a) && vectors_are_short(b) &&
                     vectors_are_short(c);
  if (accumulates && c.cols == 1) {
    product_with_vector(op, a, b, c);
  } else if (accumulates && c.rows == 1) {
    product_with_vector(op, view_transposed(b), view_transposed(a), view_transposed(c));
  } else if (accumulates && a.cols == 1) {
    cblas_dger(order_of(c), (int)c.rows, (int)c.cols, op->alpha, view_doubles(a),
               (int)view_row_step(a), view_doubles(b), (int)view_col_step(b), view_doubles(c),
               (int)c.ld);
  } else {
    cblas_dgemm(order_of(c), a.row_major == c.row_major ? CblasNoTrans : CblasTrans,
                b.row_major == c.row_major ? CblasNoTrans : CblasTrans, (int)c.rows, (int)c.cols,
                (int)a.cols, op->alpha, view_doubles(a), (int)a.ld, view_doubles(b), (int)b.ld,
                op->beta, view_doubles(c), (int)c.ld);
  }
}

void host_trsm(const Trsm *op) {
  bool transposed = op->t.row_major != op->b.row_major;
  cblas_dtrsm(order_of(op->b), CblasLeft, op->lower != transposed ? CblasLower : CblasUpper,
              transposed ? CblasTrans : CblasNoTrans, op->unit ? CblasUnit : CblasNonUnit,
              (int)op->b.rows, (int)op->b.cols, op->alpha, view_doubles(op->t), (int)op->t.ld,
              view_doubles(op->b), (int)op->b.ld);
}

void host_dcopy(const VectorCopy *op) {
  if (int_spans(op->n, op->incx) && int_spans(op->n, op->incy)) {
    cblas_dcopy(op->n, op->x, op->incx, op->y, op->incy);
    return;
  }
  const double *x = op->x - (op->n - 1) * min64(op->incx, 0);
  double *y = op->y - (op->n - 1) * min64(op->incy, 0);
  for (int64_t i = 0; i < op->n; i++) y[i * op->incy] = x[i * op->incx];
}

static void host_scale(View rows, double beta) {
  for (int64_t i = 0; i < rows.rows; i++)
    for (double *at = view_at(rows, i, 0), *end = at + rows.cols; at < end; at++)
      *at = beta == 0 ? 0 : beta * *at;
}

bool cblas_engine(const Call *call) {
  if (call->operands != ON_HOST) return false;
  if (call->kind == CALL_GEMM) host_gemm(&call->gemm);
  if (call->kind == CALL_SCALE) host_scale(call->gemm.c, call->gemm.beta);
  if (call->kind == CALL_TRSM) host_trsm(&call->trsm);
  if (call->kind == CALL_COPY) host_dcopy(&call->copy);
  return true;
}
