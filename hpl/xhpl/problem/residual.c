/* The check: A and b are generated again and multiplied out. A sample of rows is also done by the
 * host alone, so that a device that computes nothing cannot pass itself. */
#include "hpl/xhpl/problem/parts.h"

#include "hpl/solver/matrix/norms.h"

enum { SAMPLE_ROWS = 32 }; /* on each rank */

static const GpuQueue QUEUE = GPU_QUEUE_BULK;

/* Each entry comes from the rank that solved for it. */
void gather_solution(Benchmark *benchmark) {
  System *system = benchmark->system;
  const Matrix *matrix = &system->matrix;
  int64_t count = axis_count(matrix->cols, matrix->m);
  const double *mine = fetch_vector(system, view_vector(system->x, count));
  memset(benchmark->solution, 0, (size_t)matrix->m * sizeof(double));
  for (int64_t j = 0; j < count; j++) {
    int64_t global = axis_global(matrix->cols, j);
    if (axis_owner(matrix->rows, global) == matrix->rows.me) benchmark->solution[global] = mine[j];
  }
  group_sum(system->grid->all, benchmark->solution, matrix->m);
}

static double residual_of_sample(Benchmark *benchmark, double x_inf) {
  System *system = benchmark->system;
  const Group *all = system->grid->all;
  int64_t n = system->matrix.m;
  int64_t samples = min64(n, (int64_t)SAMPLE_ROWS * all->size);
  View row = view_of(benchmark->sampled_row, 1, n + 1, n + 1, true);
  double *entries = view_doubles(row);
  Axis whole = {n + 1, 1, 0};
  double norms[3] = {0}; /* of r, A and b */
  for (int64_t s = all->me; s < samples; s += all->size) {
    int64_t i = s * (n - 1) / max64(samples - 1, 1);
    long double product = 0;
    double magnitude = 0;
    gpu_generate(QUEUE,
                 &(Generate){.to = row, .n = n, .first_row = i, .rows = whole, .cols = whole});
    for (int64_t j = 0; j < n; j++) magnitude += fabs(entries[j]);
    double diagonal = diagonal_entry(&benchmark->problem, i, magnitude);
    magnitude += fabs(diagonal) - fabs(entries[i]);
    entries[i] = diagonal;
    for (int64_t j = 0; j < n; j++) product += (long double)entries[j] * benchmark->solution[j];
    norms[0] = larger_magnitude(norms[0], (double)(product - entries[n]));
    norms[1] = larger_magnitude(norms[1], magnitude);
    norms[2] = larger_magnitude(norms[2], entries[n]);
  }
  group_largest(all, norms, 3);
  return scaled_residual(norms[0], norms[1], x_inf, norms[2], n);
}

static void add_vector(System *system, double *total, const double *part, int64_t count) {
  const double *values = fetch_vector(system, view_vector(part, count));
  for (int64_t i = 0; i < count; i++) total[i] += values[i];
}

/* This rank's part of A x and of the sums of magnitudes along A's rows and columns. */
static void multiply_out(Benchmark *benchmark, View scratch) {
  System *system = benchmark->system;
  const Matrix *matrix = &system->matrix;
  Sums sums = benchmark->sums;
  int64_t columns = axis_count(matrix->cols, matrix->m);
  for (int64_t j = 0; j < columns; j++)
    system->pinned[j] = benchmark->solution[axis_global(matrix->cols, j)];
  gpu_copy_bytes(QUEUE, system->x, system->pinned, (size_t)columns * sizeof(double));
  for (int64_t first = 0; first < columns; first += scratch.cols) {
    View a = view_cols(scratch, 0, min64(scratch.cols, matrix->width - first));
    generate_columns(matrix, a, first);
    a.cols = min64(a.cols, columns - first);
    gpu_row_sums(QUEUE,
                 &(RowSums){a, system->x + first, NULL, sums.products, sums.magnitudes, PART_ALL});
    add_vector(system, benchmark->products, sums.products, a.rows);
    add_vector(system, benchmark->row_sums, sums.magnitudes, a.rows);
    gpu_row_sums(QUEUE, &(RowSums){view_transposed(a), NULL, NULL, sums.products, sums.magnitudes,
                                   PART_ALL});
    add_vector(system, benchmark->column_sums + first, sums.magnitudes, a.cols);
    announce_step(system);
  }
}

/* Turns whole rows' sums for HPL's matrix, and this rank's part of the columns', into HPL-MxP's. */
static void change_diagonal(Benchmark *benchmark) {
  System *system = benchmark->system;
  const Matrix *matrix = &system->matrix;
  for (int64_t i = 0; i < matrix->height; i++) {
    int64_t row = axis_global(matrix->rows, i);
    double before = random_diagonal(matrix->m, row);
    double after = diagonal_entry(&benchmark->problem, row, benchmark->row_sums[i]);
    benchmark->products[i] += (after - before) * benchmark->solution[row];
    benchmark->row_sums[i] += fabs(after) - fabs(before);
    if (axis_owner(matrix->cols, row) == matrix->cols.me)
      benchmark->column_sums[axis_count(matrix->cols, row)] += fabs(after) - fabs(before);
  }
}

Check check_solution(Benchmark *benchmark, View scratch) {
  System *system = benchmark->system;
  const Matrix *matrix = &system->matrix;
  const Grid *grid = system->grid;
  Check check = {.x_inf = largest_of(benchmark->solution, matrix->m),
                 .zero_pivot = -1,
                 .fault.resolution = NAN};
  for (int64_t i = 0; i < matrix->m; i++) check.x_1 += fabs(benchmark->solution[i]);
  check.sample_residual = residual_of_sample(benchmark, check.x_inf);

  int64_t columns = axis_count(matrix->cols, matrix->m);
  double *products = memset(benchmark->products, 0, (size_t)matrix->height * sizeof(double));
  double *row_sums = memset(benchmark->row_sums, 0, (size_t)matrix->height * sizeof(double));
  double *column_sums = memset(benchmark->column_sums, 0, (size_t)columns * sizeof(double));
  multiply_out(benchmark, scratch);
  group_sum(grid->row, products, matrix->height);
  group_sum(grid->row, row_sums, matrix->height);
  if (benchmark->problem.mxp) change_diagonal(benchmark);
  group_sum(grid->column, column_sums, columns);

  double norms[4] = {largest_of(row_sums, matrix->height), largest_of(column_sums, columns), 0, 0};
  for (int64_t i = 0; i < matrix->height; i++) {
    double b = entry_of_b(matrix->m, axis_global(matrix->rows, i));
    norms[2] = larger_magnitude(norms[2], b);
    norms[3] = larger_magnitude(norms[3], products[i] - b);
  }
  group_largest(grid->all, norms, 4);
  check.a_inf = norms[0];
  check.a_1 = norms[1];
  check.b_inf = norms[2];
  check.r_inf = norms[3];
  check.residual = scaled_residual(check.r_inf, check.a_inf, check.x_inf, check.b_inf, matrix->m);
  return check;
}
