/* What the solver is asked to do, and what a call of it comes to. */
#ifndef SOLVER_OPTIONS_H
#define SOLVER_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

/* HPL.dat's PFACT and RFACT, and its SWAP. */
enum { LEFT_LOOKING, CROUT, RIGHT_LOOKING };
enum { SWAP_DOUBLING, SWAP_RING, SWAP_MIXED };

/* HPL.dat's BCAST. A modified one serves the root's right neighbour first and gives it nothing to
 * forward, because that rank factors the next panel. */
enum { BCAST_1RING, BCAST_1RING_M, BCAST_2RING, BCAST_2RING_M, BCAST_LONG, BCAST_LONG_M };

/* HPL.dat's L1 and U. A transposed one is stored by rows. */
enum { TRANSPOSED, NOT_TRANSPOSED };

/* Where the matrix lives. A split one is larger than the device. The solver takes no PLACE_AUTO. */
typedef enum { PLACE_AUTO, PLACE_DEVICE, PLACE_HOST, PLACE_SPLIT } Placement;

/* The choices of algorithm that HPL.dat makes. */
typedef struct {
  int pfact, nbmin, ndiv, rfact, bcast, depth;
  int swap, swap_threshold, l1, u, equil, align;
} Variant;

static const Variant USUAL_VARIANT = {.pfact = RIGHT_LOOKING,
                                      .nbmin = 4,
                                      .ndiv = 2,
                                      .rfact = RIGHT_LOOKING,
                                      .bcast = BCAST_1RING_M,
                                      .depth = 1,
                                      .swap = SWAP_MIXED,
                                      .swap_threshold = 64,
                                      .l1 = NOT_TRANSPOSED,
                                      .u = TRANSPOSED,
                                      .align = 8};

typedef struct {
  /* The matrix is m x n, in blocks of nb on a p x q grid. Right-hand sides are columns that the
   * caller appends to a square one. */
  int64_t m, n;
  int nb, p, q;
  Placement placement;
  int64_t slab_blocks; /* with PLACE_SPLIT: the local block columns that the device holds at once */
  bool offload;        /* with PLACE_HOST: large products will go through the GPU */
  Variant variant;

  /* Leave L and the pivots as getrf does. Without it only U and the appended columns are of use. */
  bool keep_factors;
  /* For any matrix, not only a random one. The inverses of L's diagonal blocks are used only where
   * they are well conditioned. With P = 1, NaN and subnormal pivots are treated as by getrf;
   * otherwise their columns are left unscaled, and the caller must look for them. */
  bool general;
  bool emulated;       /* large products are built from INT8 ones */
  int mantissa_bits;   /* that those must keep; 0 to be as accurate as DGEMM */
  bool lent_workspace; /* for those is the caller's business, and the solver takes none */
  bool verify;         /* check every step */
  bool force_exchange; /* relay pivots as between nodes, and pack rows, even if P is 1 */
  bool fp16;           /* HPL-MxP's factors are FP16, not FP32 */
} SolverOptions;

typedef enum {
  SOLVER_OK,
  SOLVER_BAD_OPTIONS,
  SOLVER_NO_MEMORY,
  SOLVER_DEVICE_FAILED, /* the backend's error handler has been told why */
  SOLVER_CHECK_FAILED,  /* with `verify`: a checksum failed, and all ranks have stopped part way */
  /* These two are only ever given to a FailureHandler; see comm/comm.h. */
  SOLVER_MPI_FAILED,
  SOLVER_LINK_FAILED,
} SolverStatus;

#endif
