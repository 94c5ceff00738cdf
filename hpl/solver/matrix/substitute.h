/* Triangular solves with a block-cyclic factor. */
#ifndef SOLVER_MATRIX_SUBSTITUTE_H
#define SOLVER_MATRIX_SUBSTITUTE_H

#include "hpl/solver/matrix/system.h"

/* A triangular factor, by what can be done with its blocks on GPU_QUEUE_BULK. */
typedef struct {
  bool lower;
  /* x = T^-1 y, for the diagonal block T at a global column. */
  void (*solve)(System *system, int64_t first, View y, View x);
  /* Takes the block column at a local column, times x, out of local rows [first, end) of y. */
  void (*eliminate)(System *system, int64_t column, View x, int64_t first, int64_t end);
} Triangle;

/* The right-hand side is the sum of the y of a process row. Leaves every rank its x. */
void substitute(System *system, const Triangle *triangle);

/* backsolve.c: with U in the matrix and y in the column after it, solves U x = y on
 * GPU_QUEUE_BULK. */
void back_substitute(System *system);

#endif
