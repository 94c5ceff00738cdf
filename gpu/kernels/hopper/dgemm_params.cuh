// The parameters of our DGEMM's kernel, and the layout of its shared memory.
#ifndef GPU_KERNELS_HOPPER_DGEMM_PARAMS_CUH
#define GPU_KERNELS_HOPPER_DGEMM_PARAMS_CUH

#include "gpu/kernels/common.cuh"

#include <cuda.h>

// The TMA loads boxes of BOX rows of A or columns of B, by DEPTH of k.
constexpr int TILE = OWN_GEMM_TILE, DEPTH = 16, BOX = 16, BOXES = TILE / BOX;
constexpr int STAGES = 3, SLOTS = 8;
constexpr int BLOCK_THREADS = THREADS + 4 * WARP; // setmaxnreg needs whole warpgroups

constexpr int BOX_BYTES = BOX * DEPTH * 8, STAGE_BYTES = 2 * BOXES * BOX_BYTES;
constexpr int ROW_BYTES = TILE * 8, SKEW = 64;

// Offsets in shared memory, after the pipeline's stages. From FULL to EMPTY these are mbarriers.
constexpr int SUMS = STAGES * STAGE_BYTES;
constexpr int FULL = SUMS + TILE * ROW_BYTES + SKEW;
constexpr int SLOT_READY = FULL + 8 * STAGES;
constexpr int SUMS_EMPTY = SLOT_READY + 8 * SLOTS;
constexpr int SUMS_FULL = SUMS_EMPTY + 8;
constexpr int EMPTY = SUMS_FULL + 8;
constexpr int SLOT_WORDS = EMPTY + 8 * STAGES;
constexpr int SHARED_BYTES = SLOT_WORDS + 4 * SLOTS + BOX_BYTES; // boxes are aligned to their size

struct Product {
  CUtensorMap a, b; // beyond their edges they read as zeros
  double *c;
  int64_t ldc;
  int m, n, steps;
  int short_step; // the k of the last step, if that is multiplied four at a time; or 0
  double alpha;
  bool adds;

  uint32_t down, across, band; // pairs of tiles in a column, in a row, and across a band
  int rows_at_once;            // that the epilogue hands to the TMA

  TileCounter *counter;
  uint32_t blocks;            // of all launches that share the counter
  uint32_t quota, first_wave; // the most pairs for one cluster; the clusters that start at once
  uint32_t wave;              // the pairs that are multiplied in lockstep; or 0
  const uint8_t *released;    // clusters exit when this has counted up to `reservation`; or NULL
  uint8_t reservation;
};

#endif
