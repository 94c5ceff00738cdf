/* A solver's linear algebra. It is routed and counted as HPL_dgemm, HPL_dtrsm and HPL_dcopy are. */
#ifndef SOLVER_MATRIX_ALGEBRA_H
#define SOLVER_MATRIX_ALGEBRA_H

#include "gpu/backend.h"

/* c -= a b */
void subtract_product(GpuQueue queue, View c, View a, View b);

/* b = t^-1 b, with t's unit lower triangle. */
void solve_unit_lower(GpuQueue queue, View t, View b);

/* x = t^-1 b for a unit lower t, by products, given what gpu_invert_blocks made of t. It
 * overwrites b with partial results. Unless `unsafe` is NULL, the blocks that gpu_judge_inverses
 * has flagged there, and columns that are not finite, are solved again by substitution, which the
 * host need not know of. */
void solve_by_inverses(GpuQueue queue, View t, View inverses, const int32_t *unsafe, View b,
                       View x);

/* laswp: row i is swapped with row pivots[i] - origin, for i from first up to end, or in the
 * opposite order. */
typedef struct {
  View a;
  const int32_t *pivots;
  int64_t first, end;
  int origin;
  bool backwards;
} RowSwaps;
void swap_rows_on_host(const RowSwaps *swaps);

/* The same swaps as one gather: they would bring row rows[i] to row i. It does not touch `a`. */
void list_swapped_rows(const RowSwaps *swaps, int32_t *rows);

/* Between views of one column. */
void copy_column(GpuQueue queue, View to, View from);

/* From a square matrix to a contiguous vector. */
void copy_diagonal(GpuQueue queue, double *to, View from);

void set_zero(GpuQueue queue, View v);

#endif
