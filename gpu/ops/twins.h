/* The twins: each kernel's reference implementation in plain C. The CPU runs them, and the kernels
 * are tested against them. Those of crt.h, which it never runs, are in testing/unit/. */
#ifndef GPU_OPS_TWINS_H
#define GPU_OPS_TWINS_H

#include "gpu/core/mixed.h"
#include "gpu/core/operations.h"

/* twins.c */
void twin_generate(const Generate *op);
void twin_transpose(const Transpose *op);
void twin_move_rows(const MoveRows *op);
void twin_trace_pivots(const TracePivots *op);
void twin_factor_leaf(const FactorLeaf *op);
void twin_factor_step(const FactorStep *op);
void twin_invert_blocks(const InvertBlocks *op);
void twin_judge_inverses(const JudgeInverses *op);
void twin_substitute_unsafe(const SubstituteUnsafe *op);
void twin_row_sums(const RowSums *op);
void twin_balance(const Balance *op);
void twin_seal(const Seal *op);
/* Scales a column below its pivot, and eliminates it from the columns up to `end`. */
void twin_eliminate(View panel, int64_t column, int64_t end);
/* A copy between host views of any storage order. */
void host_copy(View to, View from);

/* mixed_twins.c */
void twin_generate_single(const GenerateSingle *op);
void twin_generated_product(const GeneratedProduct *op);
void twin_narrow(const Narrow *op);
void twin_invert_leaf(const InvertLeaf *op);
void twin_narrow_product(const NarrowProduct *op);
/* All three are FP32, and c is column-major. */
void host_single_gemm(const Gemm *op);
/* An element of a narrow matrix. FP16 is rounded to the nearest, and to even. */
float narrow_load(View v, int64_t i, int64_t j);
void narrow_store(View v, int64_t i, int64_t j, float value);

#endif
