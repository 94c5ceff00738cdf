/* The formula for a solve's time, against the rates that it was fitted to. */
#include "hpl/xhpl/input/runtime.h"
#include "hpl/xhpl/input/sizing.h"
#include "testing/unit/check.h"

#include <math.h>

typedef struct {
  double teraflops;
  Problem problem;
  int gemm;
  double gibibytes; /* of the device, if not 78 */
} Measurement;

#define SOLVE(n_, nb_, ...) .problem = {.n = (n_), .nb = (nb_), __VA_ARGS__}
#define MXP .mxp = true, .fp16 = true

/* On one H100 or H200; the ranks of a grid shared it under MPS. */
static const Measurement RATES[] = {
    {52.63, SOLVE(32768, 2048, )},
    {54.92, SOLVE(65536, 2048, )},
    {55.45, SOLVE(98304, 2048, )},
    {52.83, SOLVE(65536, 1024, )},
    {48.40, SOLVE(65536, 256, )},
    {46.37, SOLVE(65536, 233, )},
    {46.21, SOLVE(65536, 193, )},
    {47.4, SOLVE(65536, 192, )},
    {46.8, SOLVE(32768, 256, )},
    {46.3, SOLVE(32768, 192, )},
    {39.10, SOLVE(65536, 256, ), .gemm = GEMM_CUBLAS},
    {49.89, SOLVE(65536, 1024, ), .gemm = GEMM_CUBLAS},
    {51.55, SOLVE(65536, 2048, ), .gemm = GEMM_CUBLAS},
    {51.15, SOLVE(120000, 2048, )}, /* split, as is the next */
    {47.53, SOLVE(65536, 2048, ), .gibibytes = 24},
    {51.84, SOLVE(65536, 2048, .verify = true)},
    {52.33, SOLVE(65536, 2048, .force_exchange = true)},
    {48.63, SOLVE(65536, 2048, .p = 2)},
    {51.45, SOLVE(65536, 2048, .q = 4)},
    {47.32, SOLVE(65536, 2048, .p = 2, .q = 2)},
    {72.67, SOLVE(32768, 4096, .emulated = true)},
    {87.58, SOLVE(65536, 4096, .emulated = true)},
    {85.35, SOLVE(65536, 8192, .emulated = true)},
    {90.98, SOLVE(86016, 4096, .emulated = true)},
    {103.52, SOLVE(86016, 4096, .emulated = true, .mantissa_bits = 46)},
    {74.09, SOLVE(65536, 4096, .emulated = true, .p = 2, .q = 2)},
    {370, SOLVE(32768, 4096, MXP)},
    {509, SOLVE(65536, 4096, MXP)},
    {557, SOLVE(98304, 8192, MXP)},
    {582, SOLVE(131072, 8192, MXP)},
    {517, SOLVE(98304, 4096, MXP, .p = 2, .q = 2)},
};

static void the_formula_is_within_15_percent(void) {
  for (const Measurement *row = RATES; row < RATES + sizeof RATES / sizeof *row; row++) {
    Problem problem = row->problem;
    problem.use_gpu = true;
    problem.p = (int)max64(problem.p, 1);
    problem.q = (int)max64(problem.q, 1);
    problem.variant.depth = 1;
    problem.variant.align = 8;
    RankInfo ranks[4] = {0};
    Group world = {.size = problem.p * problem.q};
    Machine machine = {.world = &world, .ranks = ranks, .gpus_assumed = true};
    Budget budget = {(row->gibibytes ? row->gibibytes : 78) * 0x1p30, 1e12, INFINITY};
    CHECK(place_problem(&problem, budget));
    double seconds = solve_runtime(&machine, &(Options){.gemm = row->gemm}, &problem);
    double ratio = seconds / (problem_flops(&problem) / row->teraflops / 1e12);
    check_case("%g TFLOP/s at n=%d: %.3f of the time", row->teraflops, problem.n, ratio);
    CHECK(fabs(ratio - 1) < 0.15);
  }
}

int main(void) {
  static const Test tests[] = {TEST(the_formula_is_within_15_percent)};
  return RUN_TESTS(tests);
}
