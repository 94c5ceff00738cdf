/* HPL-MxP: generating, timing, projecting and checking a solve in mixed precision. */
#include "hpl/solver/matrix/algebra.h"
#include "hpl/xhpl/problem/parts.h"

static const GpuQueue QUEUE = GPU_QUEUE_BULK;

enum { USUAL_ITERATIONS = 3 };

/* The samples of a solve that is shorter than this end before a GPU's clock has settled under the
 * load, and can be off by a tenth either way. */
static const double SHORTEST_PROJECTED_SECONDS = 2;

/* With NULL, HPL's own diagonal. */
static Generated generated_matrix(const Benchmark *benchmark, const double *diagonal) {
  const Matrix *matrix = &benchmark->system->matrix;
  return (Generated){matrix->m, matrix->rows, matrix->cols, diagonal};
}

/* A is never stored in FP64: each product generates it again. */
static void multiply_by(const Benchmark *benchmark, const double *diagonal, double *w,
                        double *row_sums) {
  System *system = benchmark->system;
  Sums sums = benchmark->sums;
  gpu_generated_product(QUEUE, &(GeneratedProduct){generated_matrix(benchmark, diagonal), system->x,
                                                   sums.products, sums.magnitudes});
  sum_along_row(system, w, sums.products);
  if (row_sums) sum_along_row(system, row_sums, sums.magnitudes);
}

static void multiply(void *context, double *w, double *row_sums) {
  const Benchmark *benchmark = context;
  multiply_by(benchmark, benchmark->diagonal, w, row_sums);
}

static void define_system(Benchmark *benchmark) {
  System *system = benchmark->system;
  const Matrix *matrix = &system->matrix;
  set_zero(QUEUE, view_vector(system->x, matrix->width));
  multiply_by(benchmark, NULL, benchmark->products, benchmark->row_sums);
  for (int64_t i = 0; i < matrix->height; i++) {
    int64_t row = axis_global(matrix->rows, i);
    benchmark->host_diagonal[i] = diagonal_entry(&benchmark->problem, row, benchmark->row_sums[i]);
    benchmark->b[i] = entry_of_b(matrix->m, row);
  }
  put_vector(system, benchmark->diagonal, benchmark->host_diagonal, matrix->height);
}

/* The scale is the power of two at or under the smallest entry of the diagonal. */
static void make_single_matrix(Benchmark *benchmark) {
  System *system = benchmark->system;
  double smallest = 0x1p40;
  for (int64_t i = 0; i < system->matrix.height; i++)
    if (benchmark->host_diagonal[i] > 0 && benchmark->host_diagonal[i] < smallest)
      smallest = benchmark->host_diagonal[i];
  double scale = ldexp(1, (int)group_min(system->grid->all, ilogb(smallest)));
  mxp_reset(benchmark->mxp, scale);
  View a = mxp_matrix(benchmark->mxp);
  gpu_generate_single(
      QUEUE, &(GenerateSingle){generated_matrix(benchmark, benchmark->diagonal), a, (float)scale});
  wait_for_queue(system, QUEUE, NULL);
}

static void generate(Benchmark *benchmark) {
  System *system = benchmark->system;
  announce(system, "generation");
  define_system(benchmark);
  if (!benchmark->has_preloaded && system->on_device &&
      system->matrix.m / system->options.p > gpu_tuning()->rehearsed_rows) {
    make_single_matrix(benchmark);
    mxp_preload_kernels(benchmark->mxp);
  }
  benchmark->has_preloaded = true;
  announce_step(system);
}

static Timing solve(Benchmark *benchmark) {
  System *system = benchmark->system;
  double threshold = benchmark->problem.threshold;
  ExactSystem exact = {benchmark->b, multiply, benchmark,
                       threshold > 0 ? fmin(threshold, USUAL_THRESHOLD) : USUAL_THRESHOLD};
  clock_start(benchmark);
  announce(system, "generation");
  make_single_matrix(benchmark);
  double lu_seconds = -gpu_clock();
  mxp_factor(benchmark->mxp);
  lu_seconds += gpu_clock();
  announce(system, "refinement");
  span_begin(system, QUEUE, PHASE_BACKSOLVE, system->matrix.m);
  benchmark->refinement = mxp_refine(benchmark->mxp, &exact);
  span_end(system, QUEUE);
  Timing timing = clock_stop(benchmark);
  timing.lu_seconds = lu_seconds;
  group_largest(system->grid->all, &timing.lu_seconds, 1);
  return timing;
}

/* The work of some iterations, on whatever the factors hold. */
static void imitate_refinement(Benchmark *benchmark, int iterations) {
  for (int i = 0; i <= iterations; i++) {
    if (i < iterations) mxp_apply_factors(benchmark->mxp, benchmark->b, benchmark->column_sums);
    multiply(benchmark, benchmark->products, NULL);
  }
}

static Projection project(Benchmark *benchmark) {
  System *system = benchmark->system;
  group_barrier(system->grid->all);
  double start = gpu_clock();
  make_single_matrix(benchmark);
  double others = gpu_clock() - start;
  double seconds;
  if (project_factoring(system, mxp_sample_steps, &seconds) &&
      (!system->on_device || seconds >= SHORTEST_PROJECTED_SECONDS)) {
    announce(system, "refinement");
    others -= gpu_clock();
    imitate_refinement(benchmark, USUAL_ITERATIONS);
    others += gpu_clock();
    group_largest(system->grid->all, &others, 1);
    seconds += others;
  } else {
    seconds = solve(benchmark).seconds;
  }
  return (Projection){seconds, gpu_clock() - start};
}

/* The FP32 matrix has done its work, and its memory holds half as many columns of doubles. */
static Check check(Benchmark *benchmark) {
  System *system = benchmark->system;
  int64_t zero_pivot = mxp_first_zero_pivot(benchmark->mxp);
  View a = mxp_matrix(benchmark->mxp);
  announce(system, "residual check");
  gather_solution(benchmark);
  Check found =
      check_solution(benchmark, view_of(a.data, system->matrix.height, a.ld / 2, a.ld / 2, true));
  found.zero_pivot = zero_pivot;
  found.refinement = benchmark->refinement;
  return found;
}

const Method MXP_METHOD = {generate, solve, project, check};
