#include "hpl/solver/matrix/algebra.h"

#include "gpu/core/parallel.h"

void subtract_product(GpuQueue queue, View c, View a, View b) {
  gpu_gemm(queue, &(Gemm){-1, 1, a, b, c});
}

void set_zero(GpuQueue queue, View v) { gpu_scale(queue, v, 0); }

void solve_unit_lower(GpuQueue queue, View t, View b) {
  if (t.rows > 1) gpu_trsm(queue, &(Trsm){1, t, b, .lower = true, .unit = true});
}

void solve_by_inverses(GpuQueue queue, View t, View inverses, const int32_t *unsafe, View b,
                       View x) {
  if (t.rows <= GPU_INVERSE_ORDER) {
    gpu_hinted_gemm(queue, &(Gemm){1, 0, view_block(inverses, 0, 0, t.rows, t.rows), b, x},
                    GEMM_TRIANGULAR);
    if (unsafe) gpu_substitute_unsafe(queue, &(SubstituteUnsafe){t, b, x, unsafe});
    return;
  }
  int64_t top = round_up(ceil_div(t.rows, 2), GPU_INVERSE_ORDER);
  int64_t rest = t.rows - top;
  solve_by_inverses(queue, view_block(t, 0, 0, top, top), inverses, unsafe, view_rows(b, 0, top),
                    view_rows(x, 0, top));
  subtract_product(queue, view_below(b, top), view_block(t, top, 0, rest, top),
                   view_rows(x, 0, top));
  solve_by_inverses(queue, view_block(t, top, top, rest, rest), view_cols(inverses, top, rest),
                    unsafe ? unsafe + top / GPU_INVERSE_ORDER : NULL, view_below(b, top),
                    view_below(x, top));
}

static int64_t row_of_swap(const RowSwaps *swaps, int64_t k) {
  return swaps->backwards ? swaps->first + swaps->end - 1 - k : k;
}

/* Columns are taken as many at a time as stay in the cache. One that has many swaps is first read
 * in order, which is far faster than a miss for each. */
static void swap_in_columns(const void *context, int64_t left, int64_t right) {
  enum { CACHE_LINE = 8 /* entries */ };
  const RowSwaps *op = context;
  bool many = !op->a.row_major && (op->end - op->first) * CACHE_LINE > op->a.rows - op->first;
  int64_t together = op->a.row_major ? right - left : many ? 1 : 8;
  for (; left < right; left += together) {
    for (int64_t i = op->first; many && i < op->a.rows; i += CACHE_LINE)
      (void)*(const volatile double *)view_at(op->a, i, left);
    for (int64_t k = op->first; k < op->end; k++) {
      int64_t i = row_of_swap(op, k);
      int64_t other = op->pivots[i] - op->origin;
      for (int64_t j = left; other != i && j < min64(left + together, right); j++) {
        double held = *view_at(op->a, i, j);
        *view_at(op->a, i, j) = *view_at(op->a, other, j);
        *view_at(op->a, other, j) = held;
      }
    }
  }
}

void swap_rows_on_host(const RowSwaps *swaps) {
  double bytes = 2 * view_bytes(view_rows(swaps->a, swaps->first, swaps->end - swaps->first));
  parallel_for(swaps->a.cols, bytes, swap_in_columns, swaps);
}

void list_swapped_rows(const RowSwaps *swaps, int32_t *rows) {
  for (int32_t i = 0; i < swaps->a.rows; i++) rows[i] = i;
  for (int64_t k = swaps->first; k < swaps->end; k++) {
    int64_t i = row_of_swap(swaps, k);
    int64_t other = swaps->pivots[i] - swaps->origin;
    int32_t held = rows[i];
    rows[i] = rows[other];
    rows[other] = held;
  }
}

void copy_column(GpuQueue queue, View to, View from) {
  gpu_dcopy(queue, &(VectorCopy){(int)to.rows, view_doubles(from), (int)view_row_step(from),
                                 view_doubles(to), (int)view_row_step(to)});
}

void copy_diagonal(GpuQueue queue, double *to, View from) {
  gpu_copy(queue, view_of(to, from.rows, 1, 1, true),
           view_of(from.data, from.rows, 1, from.ld + 1, true));
}
