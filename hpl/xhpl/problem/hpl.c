/* HPL itself: generating, timing, projecting and checking a solve in FP64. */
#include "hpl/solver/matrix/norms.h"
#include "hpl/solver/matrix/substitute.h"
#include "hpl/xhpl/problem/parts.h"

static void generate(Benchmark *benchmark) {
  System *system = benchmark->system;
  announce(system, "generation");
  if (!benchmark->has_preloaded) lu_preload_kernels(benchmark->lu);
  benchmark->has_preloaded = true;
  matrix_fill(&system->matrix, generate_columns);
  wait_for_queue(system, GPU_QUEUE_BULK, NULL);
  announce_step(system);
}

/* A device that fails has gone through the backend's error handler, and the trial sees to that. */
static Timing solve(Benchmark *benchmark) {
  clock_start(benchmark);
  SolverStatus status = lu_factor(benchmark->lu);
  if (status == SOLVER_OK) lu_back_substitute(benchmark->lu);
  Timing timing = clock_stop(benchmark);
  timing.stopped = benchmark->stopped = status == SOLVER_CHECK_FAILED;
  if (timing.stopped) timing.seconds = NAN;
  return timing;
}

static double seconds_of(System *system, void (*work)(System *)) {
  group_barrier(system->grid->all);
  double seconds = -gpu_clock();
  work(system);
  wait_for_queue(system, GPU_QUEUE_BULK, NULL);
  seconds += gpu_clock();
  group_largest(system->grid->all, &seconds, 1);
  return seconds;
}

static void exchange_slab(System *system) { matrix_next_slab(&system->matrix); }

/* One exchange with the host stands for all, after which the last slab counts as resident. */
static double exchange_seconds(System *system) {
  Matrix *matrix = &system->matrix;
  if (matrix->slabs == 1) return 0;
  double exchanges = fmax(1, (double)matrix->stored.cols / (double)matrix->slab_width);
  group_largest(system->grid->all, &exchanges, 1);
  double seconds = exchanges * seconds_of(system, exchange_slab);
  matrix->slab = (int)(matrix->slabs - 1);
  return seconds;
}

static Projection project(Benchmark *benchmark) {
  System *system = benchmark->system;
  double start = gpu_clock();
  double seconds;
  if (project_factoring(system, lu_sample_steps, &seconds)) {
    announce(system, "slab exchange");
    seconds += exchange_seconds(system);
    announce(system, "back substitution");
    seconds += seconds_of(system, back_substitute);
  } else {
    seconds = solve(benchmark).seconds;
  }
  gpu_drain();
  return (Projection){seconds, gpu_clock() - start};
}

static Check check(Benchmark *benchmark) {
  if (benchmark->stopped) return check_not_made(lu_first_fault(benchmark->lu));
  announce(benchmark->system, "residual check");
  gather_solution(benchmark);
  /* It reads U's diagonal, which the check overwrites. */
  bool finite = isfinite(largest_of(benchmark->solution, benchmark->problem.n));
  int64_t zero_pivot = finite ? -1 : lu_first_zero_pivot(benchmark->lu);
  Check found = check_solution(benchmark, benchmark->system->matrix.resident);
  found.zero_pivot = zero_pivot;
  found.fault = lu_first_fault(benchmark->lu);
  return found;
}

const Method HPL_METHOD = {generate, solve, project, check};
