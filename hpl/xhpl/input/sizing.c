#include "hpl/xhpl/input/sizing.h"

#include <limits.h>
#include <math.h>

/* Fitted with those of runtime.c. */

/* The rates of very deep products, over the tuning's update_flops. */
static const double FP64_GAIN = 1.06, EMULATED_GAIN = 2.28, FP16_GAIN = 12.9;
/* Cards with little FP64 still have tensor cores, mostly of a quarter of the H100's rate an SM. */
static const double MIN_TENSOR_PACE = 0.25;
/* Emulation loses this many times NB / N in panels and solves for U, and leaves the work of so many
 * columns to FP64. */
static const double EMULATED_EDGE = 2.5, UNEMULATED_COLUMNS = 512;

static bool fits(const Problem *problem, Budget budget) {
  Needs needs = solver_needs(problem);
  return needs.device <= budget.device && needs.host <= budget.host &&
         needs.device + needs.host <= budget.together;
}

static bool fits_as(Problem *problem, Placement placement, Budget budget) {
  problem->placement = placement;
  return fits(problem, budget);
}

/* The widest slab that the device holds, short of the whole matrix. */
static bool fits_split(Problem *problem, Budget budget) {
  int64_t low = 1;
  int64_t high = ceil_div((int64_t)problem->n + 1, (int64_t)problem->nb * problem->q) - 1;
  if (high < 1) return fits_as(problem, PLACE_DEVICE, budget); /* a single block column */
  problem->placement = PLACE_SPLIT;
  while (low < high) {
    problem->slab_blocks = (low + high + 1) / 2;
    if (solver_needs(problem).device <= budget.device)
      low = problem->slab_blocks;
    else
      high = problem->slab_blocks - 1;
  }
  problem->slab_blocks = low;
  return fits(problem, budget);
}

bool place_problem(Problem *problem, Budget budget) {
  if (problem->mxp) return fits_as(problem, problem->use_gpu ? PLACE_DEVICE : PLACE_HOST, budget);
  Placement requested = problem->placement;
  bool worth_a_gpu =
      problem->emulated || problem->judges_gpu || problem_flops(problem) >= gpu_threshold();
  if (requested == PLACE_AUTO && !(problem->use_gpu && worth_a_gpu)) requested = PLACE_HOST;
  if (requested == PLACE_SPLIT) return fits_split(problem, budget);
  if (requested != PLACE_AUTO) return fits_as(problem, requested, budget);
  return fits_as(problem, PLACE_DEVICE, budget) || fits_split(problem, budget) ||
         (!problem->emulated && fits_as(problem, PLACE_HOST, budget)) ||
         fits_split(problem, budget); /* fails again, but leaves the placement that comes nearest */
}

int largest_order(Problem problem, Budget budget) {
  int64_t low = -1;
  int64_t high = INT_MAX;
  while (low < high) {
    Problem trial = problem;
    trial.n = (int)((low + high + 1) / 2);
    if (place_problem(&trial, budget))
      low = trial.n;
    else
      high = trial.n - 1;
  }
  return (int)low;
}

int order_for_share(Problem problem, Budget budget, double share) {
  if (problem.placement == PLACE_AUTO)
    problem.placement = problem.use_gpu ? PLACE_DEVICE : PLACE_HOST;
  double bytes = (problem.placement == PLACE_HOST ? 0 : budget.device) +
                 (problem.placement == PLACE_DEVICE ? 0 : budget.host);
  double entry_bytes = problem.mxp ? sizeof(float) : sizeof(double);
  problem.n = (int)fmin(
      INT_MAX, sqrt(share * fmin(bytes, budget.together) / entry_bytes * problem.p * problem.q));
  if (problem.nb_is_chosen) problem.nb = suitable_block_size(&problem);
  int n = (int)max64(0, min64(problem.n, largest_order(problem, budget)));
  return n < problem.nb ? n : n - n % problem.nb;
}

static int kind_of_block(const Problem *problem) {
  if (!problem->use_gpu) return NB_CPU;
  bool several = problem->p * problem->q > 1;
  if (problem->fp16) return several ? NB_MIXED_SEVERAL_GPUS : NB_MIXED_ONE_GPU;
  if (problem->emulated) return NB_EMULATED;
  if (problem->placement == PLACE_HOST) return NB_OFFLOAD;
  return several ? NB_SEVERAL_GPUS : NB_ONE_GPU;
}

int suitable_block_size(const Problem *problem) {
  return tuned_block_size(gpu_tuning(), kind_of_block(problem),
                          problem->n / sqrt((double)problem->p * problem->q));
}

double depth_efficiency(const Problem *problem, int nb, bool has_own_gemm) {
  const Tuning *tuning = gpu_tuning();
  bool own =
      has_own_gemm && problem->placement != PLACE_HOST && problem->nb >= tuning->own_least_depth;
  double native = own ? tuning->own_depth_overhead : tuning->depth_overhead;
  double overhead = problem->emulated || problem->fp16 ? tuning->emulated_depth_overhead
                    : problem->use_gpu                 ? native
                                                       : tuning->cpu_depth_overhead;
  return nb / (nb + overhead);
}

double update_rate(const Problem *problem, bool own_gemm) {
  const Tuning *tuning = gpu_tuning();
  double tensor = fmax(tuning->update_flops, MIN_TENSOR_PACE * DEFAULT_TUNING.update_flops) *
                  tuning->multiprocessors * depth_efficiency(problem, problem->nb, own_gemm);
  if (problem->fp16) return FP16_GAIN * tensor;
  Problem native = *problem;
  native.emulated = false;
  double fp64 = FP64_GAIN * tuning->update_flops * tuning->multiprocessors *
                depth_efficiency(&native, problem->nb, own_gemm);
  if (!problem->emulated || problem->nb < tuning->emulated_least_depth) return fp64;
  double n = fmax(problem->n, UNEMULATED_COLUMNS);
  double emulated = EMULATED_GAIN * tensor / (1 + EMULATED_EDGE * fmin(problem->nb / n, 1)) *
                    gpu_emulation_moduli(0) / gpu_emulation_moduli(problem->mantissa_bits);
  double in_fp64 = UNEMULATED_COLUMNS / n;
  return 1 / ((1 - in_fp64) / emulated + in_fp64 / fp64);
}

/* At the rate of the largest products, with nothing else counted. The margin is for cards that are
 * faster than their tuning says. */
int steady_order(Problem problem) {
  const double margin = 2;
  problem.n = INT_MAX / 2;
  if (problem.nb_is_chosen) problem.nb = suitable_block_size(&problem);
  double rate = update_rate(&problem, true) * problem.p * problem.q;
  if (problem.mxp && !problem.fp16) rate *= 2; /* FP32 */
  return (int)fmin(problem.n, cbrt(1.5 * margin * STEADY_SECONDS * rate));
}

double block_size_loss(const Problem *problem) {
  bool own = gpu_has_own_gemm();
  double loss = 1 - depth_efficiency(problem, problem->nb, own) /
                        depth_efficiency(problem, suitable_block_size(problem), own);
  return problem->n >= 8192 && loss >= 0.1 ? loss : 0;
}

/* As square as can be, and wide rather than tall: every column's pivot must be agreed down a
 * process column. */
void suitable_grid(int ranks, int *p, int *q) {
  *p = (int)sqrt(ranks);
  while (ranks % *p) --*p;
  *q = ranks / *p;
}
