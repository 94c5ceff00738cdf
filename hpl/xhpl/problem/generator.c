/* HPL's random [A | b], and the diagonal that HPL-MxP puts in its place. */
#include "hpl/xhpl/problem/parts.h"

#include "gpu/core/arithmetic.h"

void generate_columns(const Matrix *matrix, View to, int64_t first) {
  gpu_generate(GPU_QUEUE_BULK, &(Generate){.to = to,
                                           .n = matrix->m,
                                           .first_col = first,
                                           .rows = matrix->rows,
                                           .cols = matrix->cols});
}

double random_diagonal(int64_t n, int64_t row) {
  return entry_of_state(state_of_entry(n, row, row));
}

/* The spectrum of the random part is a disc of radius 0.289 sqrt(N), which the shift just
 * clears. */
double diagonal_entry(const Problem *problem, int64_t row, double row_sum) {
  if (problem->mxp && problem->diagonal == DIAGONAL_DOMINANT) return row_sum;
  return random_diagonal(problem->n, row) + (problem->mxp ? fmax(sqrt(problem->n) / 3, 8) : 0);
}

double entry_of_b(int64_t n, int64_t row) { return entry_of_state(state_of_entry(n, row, n)); }
