/* The last part of a solve in FP64. */
#include "hpl/solver/matrix/substitute.h"

#include "hpl/solver/matrix/algebra.h"

static const GpuQueue QUEUE = GPU_QUEUE_BULK;

/* Some local rows of a block column of U, in the memory where the work is done. */
static View rows_of_u(const System *system, int64_t column, int64_t width, int64_t top,
                      int64_t rows) {
  const Matrix *matrix = &system->matrix;
  if (!matrix_is_stored(matrix, column))
    return view_rows(matrix_columns(matrix, column, width), top, rows);
  View copy = view_block(system->fetched, 0, 0, rows, width);
  matrix_fetch(matrix, QUEUE, copy, top, column);
  return copy;
}

static void eliminate(System *system, int64_t column, View x, int64_t first, int64_t end) {
  int64_t run = matrix_is_stored(&system->matrix, column) ? system->fetched.rows : end - first;
  for (int64_t top = first; top < end; top += run) {
    View y = view_vector(system->y + top, min64(run, end - top));
    subtract_product(QUEUE, y, rows_of_u(system, column, x.rows, top, y.rows), x);
  }
}

static void solve_diagonal(System *system, int64_t first, View y, View x) {
  const Matrix *matrix = &system->matrix;
  int64_t top = axis_count(matrix->rows, first);
  copy_column(QUEUE, x, y);
  View u = rows_of_u(system, axis_count(matrix->cols, first), x.rows, top, x.rows);
  gpu_trsm(QUEUE, &(Trsm){1, u, x, .lower = false, .unit = false});
}

void back_substitute(System *system) {
  const Matrix *matrix = &system->matrix;
  int64_t n = matrix->order;
  View y = view_vector(system->y, matrix->height);
  if (axis_owner(matrix->cols, n) == matrix->cols.me)
    copy_column(QUEUE, y, matrix_columns(matrix, axis_count(matrix->cols, n), 1));
  else
    set_zero(QUEUE, y);
  substitute(system, &(Triangle){false, solve_diagonal, eliminate});
}
