/* The benchmark's LU, set up for a program's own matrix. */
#ifndef HPL_LIB_LAPACK_FACTORING_H
#define HPL_LIB_LAPACK_FACTORING_H

#include "hpl/solver/lu/lu.h"

/* It points into itself, and so may not be moved. */
typedef struct {
  Comm comm;
  Grid grid;
  Lu *lu;
} Factoring;

/* The most device memory that factoring_open_on_gpu takes, however much it is allowed. */
double factoring_max_bytes(View a);

/* These are false for lack of memory, and then leave `lu` NULL. lu_close ends it. */

/* A row-major matrix is factored where it lies, and any other in a copy, which is left to fill. */
bool factoring_open_on_host(Factoring *f, View a);
/* In a copy that takes at most so much device memory, and is split if it must be. slabs.h
 * fills it. */
bool factoring_open_on_gpu(Factoring *f, View a, double device_bytes);

static inline bool factoring_is_split(const Factoring *f) {
  return lu_system(f->lu)->options.placement == PLACE_SPLIT;
}

#endif
