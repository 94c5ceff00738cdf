/* The contract of our own DGEMM for Hopper's tensor cores.
 *
 * It is a persistent kernel: each block holds a whole SM, and claims one tile of the result after
 * another from an atomic counter. Stream priority acts only when a block exits, so nothing else
 * could start beside it. It is therefore told how to yield SMs, as sm_plan.h describes. A tile's
 * bits do not depend on that, nor on which block computes it. */
#ifndef GPU_CORE_OWN_GEMM_H
#define GPU_CORE_OWN_GEMM_H

#include "gpu/core/operations.h"

enum { OWN_GEMM_TILE = 128 };

typedef struct {
  /* So many SMs stay idle until the byte at `released` has counted up to `reservation`. Another
   * stream sets that byte when the panel is done. */
  int reserved_sms;
  const uint8_t *released;
  uint8_t reservation;
  /* After that, a block exits and a new one replaces it whenever the k of its tiles adds up to
   * this, which lets kernels with priority in. 0 for never. */
  int yield_depth;
} Yielding;

/* In device memory. The last block to exit zeroes it, so no memset is needed between products. */
typedef struct {
  uint32_t claimed, blocks_done;
} TileCounter;

typedef struct {
  Gemm gemm;
  Yielding yielding;
  TileCounter *counter; /* one for each queue */
} OwnGemm;

/* The TMA needs a base address and a leading dimension that are multiples of 16 bytes. */
GPU_INLINE bool lines_are_aligned(View v) { return ((uintptr_t)v.data | view_pitch(v)) % 16 == 0; }

/* Whether the kernel can compute this product, whose c is column-major. */
GPU_INLINE bool own_gemm_can(const Gemm *op) {
  return (op->beta == 0 || op->beta == 1) && lines_are_aligned(op->a) && lines_are_aligned(op->b) &&
         lines_are_aligned(op->c);
}

#endif
