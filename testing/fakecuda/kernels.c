/* The kernels' launchers, which queue their C twins. */
#include "gpu/blas/engines.h"
#include "gpu/ops/twins.h"
#include "testing/fakecuda/fake.h"
#include "testing/unit/crt_twins.h"

#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>

#define RUN_TWIN(name, twin)                                                                       \
  static bool run_##name(void *op) {                                                               \
    twin(op);                                                                                      \
    return true;                                                                                   \
  }

RUN_TWIN(generate, twin_generate)
RUN_TWIN(transpose, twin_transpose)
RUN_TWIN(move_rows, twin_move_rows)
RUN_TWIN(trace_pivots, twin_trace_pivots)
RUN_TWIN(factor_leaf, twin_factor_leaf)
RUN_TWIN(factor_step, twin_factor_step)
RUN_TWIN(small_trsm, host_trsm)
RUN_TWIN(invert_blocks, twin_invert_blocks)
RUN_TWIN(judge_inverses, twin_judge_inverses)
RUN_TWIN(substitute_unsafe, twin_substitute_unsafe)
RUN_TWIN(balance, twin_balance)
RUN_TWIN(seal, twin_seal)
RUN_TWIN(row_sums, twin_row_sums)

/* `real` is the operation with its addresses translated. */
#define QUEUE(name, real)                                                                          \
  FAKE_CALL(cudaErrorLaunchFailure);                                                               \
  fake_enqueue(at.stream, run_##name, &(real), sizeof(real));                                      \
  return cudaSuccess

#define ARRAY(pointer, count)                                                                      \
  ((pointer) ? fake_bytes(pointer, (size_t)(count) * sizeof *(pointer)) : NULL)

int kernels_load(void) { return fake_call(__func__, cudaErrorUnknown); }

static long rows_of_block(void) { return fake_setting("FAKECUDA_BLOCK_ROWS", 768); }

/* Narrow, so that small tests recurse, and with a limit, so that they can pass it. */
LeafShape leaf_shape_for(int64_t rows, int multiprocessors) {
  bool fits = multiprocessors >= LEAF_MOVERS &&
              rows <= fake_setting("FAKECUDA_LEAF_ROWS", rows_of_block() * multiprocessors);
  return (LeafShape){fits ? 8 : 0, (int)max64(ceil_div(rows, rows_of_block()), LEAF_MOVERS)};
}

int launch_generate(Launch at, const Generate *op) {
  Generate real = *op;
  real.to = fake_view(op->to);
  QUEUE(generate, real);
}

int launch_transpose(Launch at, const Transpose *op) {
  Transpose real = {fake_view(op->to), fake_view(op->from)};
  QUEUE(transpose, real);
}

int launch_move_rows(Launch at, const MoveRows *op) {
  MoveRows real = {fake_view(op->to), fake_view(op->from), ARRAY(op->to_rows, op->count),
                   ARRAY(op->from_rows, op->count), op->count};
  QUEUE(move_rows, real);
}

int launch_trace_pivots(Launch at, const TracePivots *op) {
  TracePivots real = {ARRAY(op->pivots, op->count), ARRAY(op->sources, op->count),
                      ARRAY(op->targets, op->count), op->count, op->rows};
  QUEUE(trace_pivots, real);
}

int launch_factor_leaf(Launch at, const FactorLeaf *op) {
  LeafShape shape = leaf_shape_for(op->panel.rows, at.multiprocessors);
  if (op->width > shape.width) fake_abort("a leaf of %d columns is too wide", op->width);
  if (fake_nccl_blocks() > 0 && shape.multiprocessors + fake_nccl_blocks() > at.multiprocessors)
    fake_abort("a leaf and a kernel of NCCL's could deadlock");
  FactorLeaf real = {fake_view(op->panel), ARRAY(op->pivots, op->first + op->width), op->first,
                     op->width, op->election};
  if (op->election.members == 0) {
    QUEUE(factor_leaf, real);
  }
  FAKE_CALL(cudaErrorLaunchFailure);
  fake_enqueue_leaf(at, real);
  return cudaSuccess;
}

int launch_factor_step(Launch at, const FactorStep *op) {
  if (op->end - op->column > GPU_STEP_WIDTH) fake_abort("a step's window is too wide");
  fake_require_pinned(op->offer);
  FactorStep real = *op;
  real.panel = fake_view(op->panel);
  QUEUE(factor_step, real);
}

int launch_small_trsm(Launch at, const Trsm *op) {
  if (op->t.rows > SMALL_TRSM_ORDER || !op->lower || !op->unit || op->alpha != 1)
    fake_abort("small_trsm cannot do this solve");
  Trsm real = {1, fake_view(op->t), fake_view(op->b), true, true};
  QUEUE(small_trsm, real);
}

/* As a row of x, like cublasDtrsv here. */
static bool run_small_trsv(void *arguments) {
  const Trsm *op = arguments;
  cblas_dtrsm(CblasColMajor, CblasRight, CblasLower, CblasNoTrans, CblasNonUnit, 1, (int)op->t.rows,
              1, op->t.data, (int)op->t.ld, op->b.data, (int)view_row_step(op->b));
  return true;
}

int launch_small_trsv(Launch at, const Trsm *op) {
  if (op->t.rows > SMALL_TRSV_ORDER || op->lower || op->unit || op->alpha != 1 ||
      !op->t.row_major || op->b.cols != 1)
    fake_abort("small_trsv cannot do this solve");
  Trsm real = {1, fake_view(op->t), fake_view(op->b), false, false};
  QUEUE(small_trsv, real);
}

int launch_invert_blocks(Launch at, const InvertBlocks *op) {
  InvertBlocks real = {fake_view(op->lower), fake_view(op->inverses)};
  QUEUE(invert_blocks, real);
}

int launch_judge_inverses(Launch at, const JudgeInverses *op) {
  JudgeInverses real = {{fake_view(op->blocks.lower), fake_view(op->blocks.inverses)},
                        ARRAY(op->unsafe, ceil_div(op->blocks.lower.cols, GPU_INVERSE_ORDER))};
  QUEUE(judge_inverses, real);
}

int launch_substitute_unsafe(Launch at, const SubstituteUnsafe *op) {
  SubstituteUnsafe real = {fake_view(op->t), fake_view(op->b), fake_view(op->x),
                           ARRAY(op->unsafe, 1)};
  QUEUE(substitute_unsafe, real);
}

int launch_row_sums(Launch at, const RowSums *op) {
  RowSums real = *op;
  real.a = fake_view(op->a);
  real.x = ARRAY(op->x, op->a.cols);
  real.weights = ARRAY(op->weights, op->a.cols);
  real.products = ARRAY(op->products, op->a.rows);
  real.magnitudes = ARRAY(op->magnitudes, op->a.rows);
  QUEUE(row_sums, real);
}

int launch_balance(Launch at, const Balance *op) {
  Balance real = *op;
  for (int t = 0; t < 3; t++) {
    real.terms[t] = ARRAY(op->terms[t], op->count);
    real.sizes[t] = ARRAY(op->sizes[t], op->count);
  }
  real.state = ARRAY(op->state, 1);
  QUEUE(balance, real);
}

int launch_seal(Launch at, const Seal *op) {
  if (view_pitch(op->rows) < 8 * ((size_t)sealed_words(op->rows) + 1))
    fake_abort("the leading dimension has no space for a row's checksum");
  Seal real = {fake_view(op->rows), op->label, ARRAY(op->state, 1)};
  QUEUE(seal, real);
}

int own_gemm_load(void *map_encoder, bool *present) {
  (void)map_encoder;
  *present = fake_setting("FAKECUDA_HOPPER", 1);
  return fake_call(__func__, cudaErrorUnknown);
}

static bool run_own_gemm(void *arguments) {
  OwnGemm *op = arguments;
  const Yielding *yielding = &op->yielding;
  if (yielding->reserved_sms > 0 && fake_setting("FAKECUDA_OWN_GEMM_WAITS", 0)) {
    int8_t ahead = (int8_t)(yielding->reservation - *yielding->released);
    if (abs(ahead) > 8) fake_abort("our own DGEMM has lost count of the panels");
    if (ahead > 0) return false;
  }
  return fake_setting("FAKECUDA_OWN_GEMM_IDLE", 0) || fake_run_gemm(&op->gemm);
}

int launch_own_gemm(Launch at, const OwnGemm *op) {
  const Gemm *g = &op->gemm;
  if (g->c.row_major || !own_gemm_can(g)) fake_abort("our own DGEMM cannot do this product");
  if (!driver_context()) fake_abort("the driver was asked for a tensor map without a context");
  fake_bytes(op->counter, sizeof *op->counter);
  char plan[48];
  snprintf(plan, sizeof plan, " %d and yields at %d", op->yielding.reserved_sms,
           op->yielding.yield_depth);
  fake_trace("own_gemm reserves", plan);
  OwnGemm real = *op;
  real.gemm = (Gemm){g->alpha, g->beta, fake_view(g->a), fake_view(g->b), fake_view(g->c)};
  real.yielding.released = ARRAY(op->yielding.released, 1);
  QUEUE(own_gemm, real);
}

/* GMRES makes up for factors that are merely poor, so an idle card must skip these too. */
#define RUN_UNLESS_IDLE(name)                                                                      \
  static bool run_##name(void *op) {                                                               \
    if (!fake_is_idle()) twin_##name(op);                                                          \
    return true;                                                                                   \
  }

RUN_UNLESS_IDLE(generate_single)
RUN_UNLESS_IDLE(generated_product)
RUN_UNLESS_IDLE(narrow)
RUN_UNLESS_IDLE(invert_leaf)
RUN_UNLESS_IDLE(narrow_product)

static Generated real_generated(Generated a) {
  a.diagonal = ARRAY(a.diagonal, axis_count(a.rows, a.n));
  return a;
}

static View in_whole_units(View v) {
  if (v.cols % MIXED_UNIT) fake_abort("a matrix is not whole units wide");
  return fake_aligned_view(v);
}

int launch_generate_single(Launch at, const GenerateSingle *op) {
  if (op->a.cols.block % MIXED_UNIT) fake_abort("a block is not whole units wide");
  GenerateSingle real = {real_generated(op->a), in_whole_units(op->to), op->padding};
  QUEUE(generate_single, real);
}

int launch_generated_product(Launch at, const GeneratedProduct *op) {
  int64_t rows = axis_count(op->a.rows, op->a.n);
  GeneratedProduct real = {real_generated(op->a), ARRAY(op->x, axis_count(op->a.cols, op->a.n)),
                           ARRAY(op->products, rows), ARRAY(op->magnitudes, rows)};
  QUEUE(generated_product, real);
}

int launch_narrow(Launch at, const Narrow *op) {
  Narrow real = {in_whole_units(op->to), in_whole_units(op->from)};
  QUEUE(narrow, real);
}

int launch_invert_leaf(Launch at, const InvertLeaf *op) {
  if (op->a.rows > MIXED_LEAF) fake_abort("a leaf is too large to invert");
  fake_require_pinned(op->zero_pivot);
  InvertLeaf real = *op;
  real.a = fake_view(op->a);
  real.lower = fake_view(op->lower);
  real.upper = fake_view(op->upper);
  QUEUE(invert_leaf, real);
}

int launch_narrow_product(Launch at, const NarrowProduct *op) {
  if ((uintptr_t)op->x % 16) fake_abort("a vector is misaligned");
  NarrowProduct real = {fake_aligned_view(op->a), ARRAY(op->x, op->a.cols),
                        ARRAY(op->y, op->a.rows), op->alpha, op->adds};
  QUEUE(narrow_product, real);
}

RUN_TWIN(find_exponents, twin_find_exponents)
RUN_TWIN(judge_product, twin_judge_product)
RUN_TWIN(take_residues, twin_take_residues)
RUN_TWIN(multiply_residues, twin_multiply_residues)
RUN_TWIN(rebuild, twin_rebuild)

int launch_find_exponents(Launch at, const FindExponents *op) {
  FindExponents real = {fake_view(op->vectors), ARRAY(op->exponents, op->vectors.rows),
                        op->longest};
  QUEUE(find_exponents, real);
}

int launch_judge_product(Launch at, const JudgeProduct *op) {
  fake_require_pinned(op->count);
  JudgeProduct real = *op;
  for (int side = 0; side < 2; side++)
    real.exponents[side] = ARRAY(op->exponents[side], op->lengths[side]);
  real.declined = ARRAY(op->declined, 1);
  QUEUE(judge_product, real);
}

static bool run_declined_gemm(void *arguments) {
  DeclinedGemm *op = arguments;
  return !*op->declined || fake_run_gemm(&op->gemm);
}

int launch_declined_gemm(Launch at, const DeclinedGemm *op) {
  const Gemm *g = &op->gemm;
  DeclinedGemm real = {{g->alpha, g->beta, fake_view(g->a), fake_view(g->b), fake_view(g->c)},
                       ARRAY(op->declined, 1)};
  QUEUE(declined_gemm, real);
}

static Planes real_planes(Planes planes, int64_t vectors, const Crt *crt) {
  planes.data = ARRAY(planes.data, (crt->count - 1) * planes.stride +
                                       round_up(vectors, CRT_TILE) * planes.depth);
  return planes;
}

int launch_take_residues(Launch at, const TakeResidues *op) {
  TakeResidues real = {fake_view(op->vectors), ARRAY(op->exponents, op->vectors.rows),
                       real_planes(op->to, op->vectors.rows, &op->crt), op->crt};
  QUEUE(take_residues, real);
}

static Rebuild real_rebuild(Rebuild op) {
  if (view_empty(op.c)) return op;
  if (op.c.rows > op.sums.rows || op.c.cols > op.sums.cols) fake_abort("the sums are too few");
  if ((uintptr_t)op.row_exponents % 16 || (uintptr_t)op.sums.data % 16)
    fake_abort("the workspace is misaligned");
  op.sums.data = fake_bytes(
      op.sums.data, (size_t)(op.crt.count * op.sums.rows * op.sums.cols * (op.sums.wide ? 4 : 1)));
  op.row_exponents = ARRAY(op.row_exponents, round_up(op.c.rows, CRT_TILE));
  op.column_exponents = ARRAY(op.column_exponents, round_up(op.c.cols, CRT_TILE));
  op.declined = ARRAY(op.declined, 1);
  op.c = fake_view(op.c);
  return op;
}

int launch_rebuild(Launch at, const Rebuild *op) {
  Rebuild real = real_rebuild(*op);
  QUEUE(rebuild, real);
}

int multiply_residues_load(bool *present) {
  *present = fake_setting("FAKECUDA_HOPPER", 1);
  return fake_call(__func__, cudaErrorUnknown);
}

int launch_multiply_residues(Launch at, const MultiplyResidues *op) {
  const Rebuild *result = &op->result;
  if (result->sums.data == op->earlier.sums.data) fake_abort("sums are read while they are made");
  if (!view_empty(op->earlier.c) && !only_adds(op->earlier.alpha, op->earlier.beta))
    fake_abort("multiply_residues cannot do this rebuilding");
  fake_bytes(op->counter, sizeof *op->counter);
  MultiplyResidues real = {.a = real_planes(op->a, result->c.rows, &result->crt),
                           .b = real_planes(op->b, result->c.cols, &result->crt),
                           .result = real_rebuild(*result),
                           .earlier = real_rebuild(op->earlier)};
  QUEUE(multiply_residues, real);
}
