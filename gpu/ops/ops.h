/* The operations of an LU that are not BLAS; gpu/core/operations.h says what each does. Each runs
 * where its matrix lies: as a kernel on the queue, or at once as its C twin. */
#ifndef GPU_OPS_OPS_H
#define GPU_OPS_OPS_H

#include "gpu/core/mixed.h"
#include "gpu/core/operations.h"
#include "gpu/core/queue.h"

void gpu_generate(GpuQueue queue, const Generate *op);
void gpu_move_rows(GpuQueue queue, const MoveRows *op);
void gpu_trace_pivots(GpuQueue queue, const TracePivots *op);
void gpu_factor_leaf(GpuQueue queue, const FactorLeaf *op);
void gpu_factor_leaves(GpuQueue queue, const FactorLeaf *op);
void gpu_factor_step(GpuQueue queue, const FactorStep *op);
void gpu_invert_blocks(GpuQueue queue, const InvertBlocks *op);
void gpu_judge_inverses(GpuQueue queue, const JudgeInverses *op);
void gpu_substitute_unsafe(GpuQueue queue, const SubstituteUnsafe *op);
void gpu_row_sums(GpuQueue queue, const RowSums *op);
void gpu_balance(GpuQueue queue, const Balance *op);
void gpu_seal(GpuQueue queue, const Seal *op);

/* Copies a matrix of any type. Doubles within one space may change their storage order. */
void gpu_copy(GpuQueue queue, View to, View from);

/* mixed.c */
void gpu_generate_single(GpuQueue queue, const GenerateSingle *op);
void gpu_generated_product(GpuQueue queue, const GeneratedProduct *op);
void gpu_narrow(GpuQueue queue, const Narrow *op);
void gpu_invert_leaf(GpuQueue queue, const InvertLeaf *op);
void gpu_narrow_product(GpuQueue queue, const NarrowProduct *op);

/* A product of narrow matrices in any storage order, summed in FP32, into a narrow or an FP32 one.
 * It and the leaves are counted with the calls of HPL_dgemm. The host takes FP32 alone. */
void gpu_mixed_gemm(GpuQueue queue, const Gemm *op);

#endif
