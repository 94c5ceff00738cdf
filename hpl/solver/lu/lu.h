/* LU with partial pivoting of a block-cyclic matrix, on the CPU or the GPU. All ranks of the grid
 * make each call together. docs/design.md describes a step. */
#ifndef SOLVER_LU_LU_H
#define SOLVER_LU_LU_H

#include "hpl/solver/matrix/system.h"

typedef struct Lu Lu;

/* The memory that lu_open takes, on the rank that needs most. */
Needs lu_needs(const SolverOptions *options, Comm *comm);

/* Allocates all that the factorization uses. `local` is this rank's local matrix: row-major,
 * and where the options place it. With NULL the solver allocates that too, for matrix_fill; a split
 * matrix must be made so, and keeps its factors only with an Arrival. All ranks get the same
 * status. */
SolverStatus lu_open(Lu **lu, Grid *grid, const SolverOptions *options, const View *local);
void lu_close(Lu *lu);
System *lu_system(Lu *lu);

/* Optional: has CUDA load the kernels now that a large factorization needs. It overwrites the
 * matrix, so it comes before that is filled. */
void lu_preload_kernels(Lu *lu);

/* Queues the factorization, so that later work on GPU_QUEUE_BULK follows it. Appended columns B
 * become L^-1 P B. The status is this rank's, so far. */
SolverStatus lu_factor(Lu *lu);

/* After that, with a column b appended: queues the solve that leaves this rank's entries of x in
 * system->x. */
SolverStatus lu_back_substitute(Lu *lu);

/* With keep_factors, on every rank: row i was swapped with row pivots[i], counted from 0. */
const int32_t *lu_pivots(const Lu *lu);

/* The first column in which U's diagonal is zero, or -1. */
int64_t lu_first_zero_pivot(Lu *lu);

SampleSteps lu_sample_steps;

typedef enum {
  OPERATION_DIAGONAL_BLOCK, /* this and the two after the panel are messages */
  OPERATION_PANEL,
  OPERATION_BROADCAST,
  OPERATION_ROW_EXCHANGE,
  OPERATION_TRSM,
  OPERATION_UPDATE,
} Operation;

extern const char *const OPERATION_NAMES[];

/* What checking every step found. */
typedef struct {
  bool found; /* by any rank */
  bool here;  /* this rank found the earliest; the only field in which ranks differ */
  Operation operation;
  int64_t column;    /* the first of that step's panel */
  double resolution; /* any larger error in one entry of a checked result would have shown */
} Fault;

/* With `verify`: what the last factorization's checks found. */
Fault lu_first_fault(Lu *lu);

#endif
