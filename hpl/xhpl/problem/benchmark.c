#include "hpl/xhpl/problem/benchmark.h"

#include "hpl/solver/comm/mpi/world.h"
#include "hpl/xhpl/base/fatal.h"

#include <stdlib.h>

/* b is the last column, so L is never needed again. */
static SolverOptions options_for(const Problem *p) {
  bool offload = p->use_gpu && p->placement == PLACE_HOST && problem_flops(p) >= gpu_threshold();
  return (SolverOptions){.m = p->n,
                         .n = (int64_t)p->n + 1,
                         .nb = p->nb,
                         .p = p->p,
                         .q = p->q,
                         .placement = p->placement,
                         .slab_blocks = p->slab_blocks,
                         .offload = offload,
                         .variant = p->variant,
                         .emulated = p->emulated,
                         .mantissa_bits = p->mantissa_bits,
                         .verify = p->verify,
                         .force_exchange = p->force_exchange,
                         .fp16 = p->fp16};
}

static void lay_out(Benchmark *benchmark, const System *system) {
  const Matrix *matrix = &system->matrix;
  Workspace *memory = &benchmark->memory;
  memory->on_device = system->on_device;
  memory->align = system->align;
  WORKSPACE_TAKE(memory, ARENA_WORK, benchmark->sums.products, longest_vector(system));
  WORKSPACE_TAKE(memory, ARENA_WORK, benchmark->sums.magnitudes, longest_vector(system));
  WORKSPACE_TAKE(memory, ARENA_HOST, benchmark->solution, matrix->m);
  WORKSPACE_TAKE(memory, ARENA_HOST, benchmark->products, matrix->height);
  WORKSPACE_TAKE(memory, ARENA_HOST, benchmark->row_sums, matrix->height);
  WORKSPACE_TAKE(memory, ARENA_HOST, benchmark->column_sums, matrix->width);
  WORKSPACE_TAKE(memory, ARENA_HOST, benchmark->sampled_row, matrix->n);
  if (!benchmark->problem.mxp) return;
  WORKSPACE_TAKE(memory, ARENA_WORK, benchmark->diagonal, matrix->height);
  WORKSPACE_TAKE(memory, ARENA_HOST, benchmark->host_diagonal, matrix->height);
  WORKSPACE_TAKE(memory, ARENA_HOST, benchmark->b, matrix->height);
}

Needs solver_needs(const Problem *problem) {
  SolverOptions options = options_for(problem);
  Needs needs = (problem->mxp ? mxp_needs : lu_needs)(&options, world_comm());
  System system = {0};
  Benchmark benchmark = {.problem = *problem};
  system_shape(&system, &options, world_comm(), (Position){0},
               problem->mxp ? mxp_unit(problem->placement) : 1);
  lay_out(&benchmark, &system);
  Needs own = workspace_needs(&benchmark.memory);
  return (Needs){needs.device + own.device, needs.host + own.host, needs.messages};
}

Benchmark *benchmark_open(const Problem *problem, Grid *grid) {
  Benchmark *benchmark = allocate(1, sizeof *benchmark);
  *benchmark = (Benchmark){*problem, .method = problem->mxp ? &MXP_METHOD : &HPL_METHOD};
  SolverOptions options = options_for(problem);
  SolverStatus status = problem->mxp ? mxp_open(&benchmark->mxp, grid, &options)
                                     : lu_open(&benchmark->lu, grid, &options, NULL);
  if (status != SOLVER_OK) {
    free(benchmark);
    return NULL;
  }
  benchmark->system = problem->mxp ? mxp_system(benchmark->mxp) : lu_system(benchmark->lu);
  lay_out(benchmark, benchmark->system);
  if (!group_all(grid->all, workspace_allocate(&benchmark->memory, grid->all->comm))) {
    benchmark_close(benchmark);
    return NULL;
  }
  lay_out(benchmark, benchmark->system);
  return benchmark;
}

void benchmark_close(Benchmark *benchmark) {
  lu_close(benchmark->lu);
  mxp_close(benchmark->mxp);
  stopwatch_free(&benchmark->watch);
  workspace_free(&benchmark->memory);
  free(benchmark);
}
