/* One test: a line of HPL.dat's sweep, and how it is to be run. */
#ifndef XHPL_PROBLEM_PROBLEM_H
#define XHPL_PROBLEM_PROBLEM_H

#include "hpl/solver/options.h"

/* The scaled residual that HPL takes as the limit of a right answer. */
enum { USUAL_THRESHOLD = 16 };

/* What HPL-MxP puts on the diagonal of HPL's matrix, so that it needs no pivoting. */
typedef enum { DIAGONAL_SHIFTED, DIAGONAL_DOMINANT } Diagonal;

/* A tile is the block of the process grid that one node's ranks form, as -p and -q give it. */
typedef struct {
  int nodes; /* 0 if that is not known */
  int p, q;  /* 0 where ranks are placed by PMAP alone */
} Tile;

typedef struct {
  int n, nb, p, q, pmap;
  Tile tile;
  bool nb_is_chosen; /* to suit N, and so again for another N */
  Variant variant;
  double threshold;

  bool use_gpu;
  bool judges_gpu; /* the GPU itself is on trial, so no solve is too small for it */
  Placement placement;
  int64_t slab_blocks; /* this and the next four are as in SolverOptions */
  bool emulated;
  int mantissa_bits;
  bool verify, force_exchange;

  bool mxp; /* HPL-MxP, to which alone the next two apply */
  Diagonal diagonal;
  bool fp16; /* its factors are FP16, not FP32 */
} Problem;

static inline double problem_flops(const Problem *problem) {
  double n = problem->n;
  return n * n * (2.0 / 3.0 * n + 1.5);
}

#endif
