/* gemm, trsm and copy on views and queues. The routines of hplgpu.h call these too, so both share
 * one routing and one count. */
#ifndef GPU_BLAS_BLAS_H
#define GPU_BLAS_BLAS_H

#include "gpu/core/operations.h"
#include "gpu/core/queue.h"

void gpu_gemm(GpuQueue queue, const Gemm *op);
void gpu_trsm(GpuQueue queue, const Trsm *op);
void gpu_dcopy(GpuQueue queue, const VectorCopy *op);

/* What a caller knows of a product's operand a, which emulation can use; or what it wants. */
typedef enum {
  GEMM_PLAIN,
  GEMM_TRIANGULAR, /* so it would be declined */
  GEMM_REPEATED,   /* it will come again, unchanged until gpu_forget_operand; c is row-major */
  GEMM_EDGES_ONLY  /* on the device: only the edges are made (edges.h), which loads their kernels */
} GemmHint;
void gpu_hinted_gemm(GpuQueue queue, const Gemm *op, GemmHint hint);
void gpu_forget_operand(GpuQueue queue);

/* A solve as the three steps that make it up, if its triangle is cut below the `top` rows. */
typedef struct {
  Trsm early;
  Gemm update;
  Trsm late;
} TrsmHalves;
TrsmHalves trsm_halves(const Trsm *op, int64_t top);

/* c = beta c, without reading c if beta is 0. */
void gpu_scale(GpuQueue queue, View c, double beta);

/* Whether work on host operands reaches the threshold, if so many bytes must cross the bus. */
bool gpu_is_worth(double flops, double bytes);

/* Allocates the offload engine's buffers now, not in its first call; or frees them. */
void gpu_offload_prepare(void);
void gpu_offload_release(void);

/* Emulation. `bits` is how many a vector's norm must keep, or 0 to be as accurate as DGEMM. */
enum { MIN_MANTISSA_BITS = 24, MAX_MANTISSA_BITS = 54 };

/* Gives a queue a workspace in place of its last; with none, its products are not emulated. */
void gpu_emulate(GpuQueue queue, size_t bytes, int bits);

/* The workspace with which emulation is fastest, for a column-major result of up to m x n. */
double gpu_emulation_bytes(int64_t m, int64_t n, int64_t k, int bits);

/* The bits that are really kept, and the moduli that it takes. */
int gpu_emulation_bits(int bits);
int gpu_emulation_moduli(int bits);

/* A bound on the error of a product of depth k, as a share of its terms' magnitudes. */
double gpu_emulation_error(int64_t k, int bits);

#endif
