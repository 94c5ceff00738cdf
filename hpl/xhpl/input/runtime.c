#include "hpl/xhpl/input/runtime.h"

#include "hpl/xhpl/input/sizing.h"

#include <math.h>

/* Fitted to rates on the H100 and H200, which testing/unit/test_runtime.c lists and checks. */

static const double GRID_EFFICIENCY = 0.93, CHECKSUM_EFFICIENCY = 0.93;
static const double COLUMN_LATENCY = 0.9e-6; /* in seconds, that no update hides */
/* In a second: the bytes over the bus, pinned and pageable, and one CPU thread's flops. */
static const double PINNED_BYTES = 45e9, PAGEABLE_BYTES = 20e9, THREAD_FLOPS = 3.5e10;

static double cpu_rate(const Machine *machine) {
  return THREAD_FLOPS * machine->ranks[machine->world->me].threads;
}

static int ranks_on_my_gpu(const Machine *machine, int grid_size) {
  int owner = machine->ranks[machine->world->me].gpu_owner;
  int count = 0;
  for (int r = 0; r < machine->world->size; r++)
    count += machine->ranks[r].gpu_owner == owner && machine->ranks[r].team_rank < grid_size;
  return (int)max64(count, 1);
}

/* A column whose pivot passes between ranks takes `column_seconds`, or its update if that is
 * longer. */
static double with_exchanges(double n, double rate) {
  double column = gpu_tuning()->column_seconds;
  double exposed = fmin(n, sqrt(column * rate / 2));
  return exposed * column + 2.0 / 3.0 * (n * n * n - exposed * exposed * exposed) / rate;
}

/* For a matrix that is not all on the device. */
static double seconds_on_host(const Machine *machine, const Problem *problem) {
  double n = problem->n;
  double entries = n * n / problem->p / problem->q; /* of a rank */
  if (problem->placement == PLACE_SPLIT) {          /* each slab fetches the panels before it */
    double slabs = ceil(n / ((double)problem->slab_blocks * problem->nb * problem->q));
    return slabs * entries / 3 * sizeof(double) / PINNED_BYTES;
  }
  /* Each step streams the trailing matrix, and the CPU factors the panels. */
  double nb = fmin(problem->nb, fmax(n, 1));
  return n / nb * entries / 3 * sizeof(double) / PAGEABLE_BYTES +
         n * n * nb / 2 / problem->p / cpu_rate(machine);
}

double solve_runtime(const Machine *machine, const Options *options, const Problem *problem) {
  int ranks = problem->p * problem->q;
  double flops = problem_flops(problem);
  bool on_cpu = !problem->use_gpu || (problem->placement == PLACE_HOST && flops < gpu_threshold());
  bool hopper = !card_profile() || card_profile()->engines & CARD_HOPPER;
  bool own_gemm =
      machine->gpus_assumed ? hopper && options->gemm != GEMM_CUBLAS : gpu_has_own_gemm();
  double rate = on_cpu ? cpu_rate(machine) * depth_efficiency(problem, problem->nb, false)
                       : update_rate(problem, own_gemm) / ranks_on_my_gpu(machine, ranks);
  rate *= ranks > 1 ? ranks * GRID_EFFICIENCY : 1;
  if (problem->mxp && !problem->fp16) rate *= 2; /* FP32 */
  if (problem->verify) rate *= CHECKSUM_EFFICIENCY;
  if (on_cpu) return flops / rate;
  bool exchanges = !problem->mxp && (problem->p > 1 || problem->force_exchange);
  return (exchanges ? with_exchanges(problem->n, rate) : flops / rate) +
         COLUMN_LATENCY * problem->n +
         (problem->placement == PLACE_DEVICE ? 0 : seconds_on_host(machine, problem));
}

double test_runtime(const Machine *machine, const Options *options, const Problem *problem) {
  double solve = solve_runtime(machine, options, problem);
  if (options->compare) {
    Problem on_cpu = problem_on_cpu(problem);
    return solve + solve_runtime(machine, options, &on_cpu);
  }
  if (!options->duration) return solve * fmax(options->repeat, 1);
  /* The round in progress is finished, and --accept wants two. */
  double seconds = fmax(options->duration + solve / 2, solve * (options->accept ? 2 : 1));
  return options->repeat ? fmin(seconds, solve * options->repeat) : seconds;
}

double plan_runtime(const Machine *machine, const Plan *plan, const Options *options) {
  double seconds = 0;
  int sizes = 0;
  for (int grid = 0; grid < plan->p.count && sizes < MAX_SIZES; grid++) {
    Budget budget = machine_budget(machine, plan_ranks(plan, grid));
    Cursor cursor = {.of[BY_GRID] = grid};
    do {
      Problem problem = problem_at(plan, options, machine->use_gpu, cursor);
      if (place_problem(&problem, budget)) seconds += test_runtime(machine, options, &problem);
    } while (++sizes < MAX_SIZES && plan_advance(plan, &cursor, BY_DEPTH));
  }
  return seconds * plan_combinations(plan, BY_DEPTH + 1);
}
