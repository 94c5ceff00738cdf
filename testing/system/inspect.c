/* Drives the solver from inside, for what xhpl cannot be asked to do.
 *
 *   inspect cpu|gpu P Q pivots     compares the pivots, L and U with LAPACK's
 *   inspect cpu|gpu P Q VALUE      puts nan or inf into a panel, or makes a column of it 0
 *
 * Rank 0 prints what it found. INSPECT_TRANSPORT names a transport, and has the choice printed too.
 */
#include "hpl/solver/comm/mpi/transport.h"
#include "hpl/solver/matrix/algebra.h"
#include "hpl/xhpl/problem/benchmark.h"
#include "hpl/xhpl/problem/parts.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* The last panel is short. */
enum { N = 101, NB = 16, PANELS = 7, SPOILED_ROW = 70, SPOILED_COLUMN = 37 };

static void spoil(const Matrix *matrix, double value) {
  if (axis_owner(matrix->cols, SPOILED_COLUMN) != matrix->cols.me) return;
  View column = matrix_columns(matrix, axis_count(matrix->cols, SPOILED_COLUMN), 1);
  if (value == 0)
    set_zero(GPU_QUEUE_BULK, column);
  else if (axis_owner(matrix->rows, SPOILED_ROW) == matrix->rows.me)
    copy_column(GPU_QUEUE_BULK, view_rows(column, axis_count(matrix->rows, SPOILED_ROW), 1),
                view_vector(&value, 1));
}

#if HAVE_DGETRF_
void dgetrf_(const int *m, const int *n, double *a, const int *lda, int *pivots, int *info);

/* Factors the matrix once more, as getrf would. */
static double count_differences(SolverOptions options, Grid *grid) {
  static double rows[N * N];
  static double factors[N * N];
  int pivots[N];
  int info;
  Axis whole = {N, 1, 0};
  View by_rows = view_of(rows, N, N, N, true);
  gpu_generate(GPU_QUEUE_BULK, &(Generate){.to = by_rows, .n = N, .rows = whole, .cols = whole});
  gpu_copy(GPU_QUEUE_BULK, view_of(factors, N, N, N, false), by_rows);
  dgetrf_(&(int){N}, &(int){N}, factors, &(int){N}, pivots, &info);

  Lu *lu;
  options.keep_factors = true;
  if (lu_open(&lu, grid, &options, NULL) != SOLVER_OK) return NAN;
  Matrix *matrix = &lu_system(lu)->matrix;
  matrix_fill(matrix, generate_columns);
  double differences = info + (lu_factor(lu) != SOLVER_OK);
  for (int k = 0; k < N; k++) differences += lu_pivots(lu)[k] != pivots[k] - 1;
  int64_t columns = axis_count(matrix->cols, N);
  for (int64_t i = 0; i < matrix->height; i++) {
    const double *row = fetch_vector(lu_system(lu), view_block(matrix->resident, i, 0, 1, columns));
    int64_t global = axis_global(matrix->rows, i);
    for (int64_t j = 0; j < columns; j++)
      differences += !(fabs(row[j] - factors[global + axis_global(matrix->cols, j) * N]) < 1e-10);
  }
  lu_close(lu);
  return differences;
}
#else
static double count_differences(SolverOptions options, Grid *grid) {
  return grid && options.n ? NAN : 0;
}
#endif

static void inspect(const Problem *problem, Grid *grid, const char *what) {
  Benchmark *benchmark = benchmark_open(problem, grid);
  SolverOptions options = benchmark->system->options;
  bool compares = strcmp(what, "pivots") == 0;
  HPL_METHOD.generate(benchmark);
  if (!compares) spoil(&benchmark->system->matrix, strtod(what, NULL));
  HPL_METHOD.solve(benchmark);
  Check check = HPL_METHOD.check(benchmark);
  benchmark_close(benchmark);
  double differences = compares ? count_differences(options, grid) : 0;
  group_sum(grid->all, &differences, 1);
  bool right = check.residual < 16;
  bool on_gpu = hplgpu_route_count(HPLGPU_ROUTE_DEVICE).flops > 0;
  if (grid->all->me == 0)
    printf("differences=%g right=%d zero_pivot=%lld gpu=%d\n", differences, right,
           (long long)check.zero_pivot, on_gpu);
}

static Transports chosen;

static void on_failure(SolverStatus status, const char *message) {
  fprintf(stderr, "inspect: %s\n", message);
  MPI_Abort(MPI_COMM_WORLD, (int)status);
}

/* Every rank counts as on the GPU that it sees first. */
static void open_transport(Group *world, bool use_gpu) {
  static bool partners[64];
  Group *node = group_of_node(world);
  TransportRequest request = {.partners = partners, .node = node->world_rank[0], .patience = 60};
  const char *why_none;
  const char *name = getenv("INSPECT_TRANSPORT");
  while (name && strcmp(name, TRANSPORT_NAMES[request.wanted]) != 0) request.wanted++;
  for (int r = 0; r < world->size; r++) partners[r] = r != world->me;
  if (use_gpu) gpu_list(&request.gpu, 1, &why_none);
  if (transport_open(world, use_gpu, request, &chosen)) exit(4);
  if (name && world->me == 0) printf("transport=%s\n", chosen.name);
  group_free(node);
}

int main(int argc, char **argv) {
  Group *world = world_start(&argc, &argv, on_failure);
  if (argc != 5) return 1;
  Problem problem = {.n = N, .nb = NB, .variant = {.nbmin = 4, .ndiv = 2, .align = 8}};
  problem.use_gpu = strcmp(argv[1], "gpu") == 0;
  problem.placement = problem.use_gpu ? PLACE_DEVICE : PLACE_HOST;
  problem.p = (int)strtol(argv[2], NULL, 10);
  problem.q = (int)strtol(argv[3], NULL, 10);
  gpu_keep_to_cpu(!problem.use_gpu);
  if (problem.use_gpu && hplgpu_why_no_gpu()) return 4;
  open_transport(world, problem.use_gpu);
  Grid *grid = grid_new(world, problem.p, problem.q, false);
  static const int depths[] = {0, 1, PANELS};
  for (int i = 0; i < 3; i++) {
    problem.variant.depth = depths[i];
    problem.variant.rfact = problem.variant.pfact = i;
    inspect(&problem, grid, argv[4]);
  }
  grid_free(grid);
  transport_close(world->comm, &chosen);
  hplgpu_release();
  world_stop(world);
  return 0;
}
