/* HPL-MxP: an LU in low precision without pivoting, and GMRES, which refines an answer to FP64 with
 * it. All ranks of the grid make each call together. docs/mxp.md describes the method. */
#ifndef SOLVER_MXP_MXP_H
#define SOLVER_MXP_MXP_H

#include "hpl/solver/matrix/system.h"

typedef struct Mxp Mxp;

enum { MAX_ITERATIONS = 50 }; /* that HPL-MxP's rules allow */

/* The order and the block size are padded to multiples of this, which tensor cores need. */
int64_t mxp_unit(Placement placement);

/* As lu.h's. The matrix is square, of order options->m, and is never split. */
Needs mxp_needs(const SolverOptions *options, Comm *comm);
SolverStatus mxp_open(Mxp **mxp, Grid *grid, const SolverOptions *options);
void mxp_close(Mxp *mxp);
System *mxp_system(Mxp *mxp);

/* This rank's part of the FP32 matrix, for the caller to fill on GPU_QUEUE_BULK. */
View mxp_matrix(const Mxp *mxp);

/* Before each factorization. `scale` is a power of two near the matrix's diagonal, and must be the
 * diagonal of its padding. */
void mxp_reset(Mxp *mxp, double scale);

/* Optional: has CUDA load the kernels now, by factoring parts of the matrix, which it spoils. */
void mxp_preload_kernels(Mxp *mxp);

SolverStatus mxp_factor(Mxp *mxp);
SampleSteps mxp_sample_steps;

/* The first column whose pivot was zero, or -1. */
int64_t mxp_first_zero_pivot(const Mxp *mxp);

/* z = U^-1 L^-1 v, on the host: v by local row, z by local column. It is also left in system->x. */
void mxp_apply_factors(Mxp *mxp, const double *v, double *z);

/* The FP64 system, which the solver does not store. Vectors are on the host, by local row. */
typedef struct {
  const double *b;
  /* w = A x, for the x in system->x. With `row_sums`, also the sums of magnitudes along A's
   * rows. */
  void (*multiply)(void *context, double *w, double *row_sums);
  void *context;
  double limit; /* of the scaled residual */
} ExactSystem;

/* How HPL-MxP's iteration ended. */
typedef struct {
  int iterations;
  enum { REFINED, REFINED_TOO_SLOWLY, REFINED_TO_NAN } ending;
} Refinement;

/* Leaves x in system->x. */
Refinement mxp_refine(Mxp *mxp, const ExactSystem *exact);

#endif
