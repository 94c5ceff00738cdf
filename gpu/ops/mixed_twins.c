/* The twins of the operations in gpu/core/mixed.h. */
#include "gpu/core/parallel.h"
#include "gpu/ops/twins.h"

#include <cblas.h>

enum { HALF_INFINITY = 0x7c00, HALF_NAN = 0x7e00, HALF_SIGN = 0x8000, BIAS_GAP = 127 - 15 };

static float float_of_half(uint16_t half) {
  uint32_t size = half & (HALF_SIGN - 1);
  uint32_t bits = (size << 13) + (BIAS_GAP << 23);
  float value;
  memcpy(&value, &bits, sizeof value);
  if (size < 1024) value = (float)size * 0x1p-24F;
  if (size >= HALF_INFINITY) value = size > HALF_INFINITY ? NAN : INFINITY;
  return copysignf(value, 1 - (float)(half >> 15 << 1));
}

static uint16_t half_of_float(float value) {
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  uint32_t sign = bits >> 16 & HALF_SIGN;
  float size = fabsf(value);
  if (!(size < 65520)) return (uint16_t)(sign | (isnan(size) ? HALF_NAN : HALF_INFINITY));
  if (size < 0x1p-14F) return (uint16_t)(sign | (uint32_t)rintf(size * 0x1p24F));
  bits = (bits & INT32_MAX) - (BIAS_GAP << 23);
  return (uint16_t)(sign | (bits + 0xfff + (bits >> 13 & 1)) >> 13);
}

static inline float element_of(const void *data, ElementType type, int64_t at) {
  return type == TYPE_F16 ? float_of_half(((const uint16_t *)data)[at]) : ((const float *)data)[at];
}

float narrow_load(View v, int64_t i, int64_t j) {
  return element_of(v.data, v.type, view_offset(v, i, j));
}

void narrow_store(View v, int64_t i, int64_t j, float value) {
  if (v.type == TYPE_F16)
    ((uint16_t *)v.data)[view_offset(v, i, j)] = half_of_float(value);
  else
    ((float *)v.data)[view_offset(v, i, j)] = value;
}

enum { RUN = 2048 };

/* HPL's own entries of a local row, from a local column on. Returns how many there are. */
static int64_t generate_run(const Generated *a, int64_t i, int64_t left, double *run) {
  int64_t count = min64(RUN, axis_count(a->cols, a->n) - left);
  twin_generate(&(Generate){view_of(run, 1, count, RUN, true), a->n, i, left, a->rows, a->cols});
  return count;
}

static void generate_single_rows(const void *context, int64_t first, int64_t end) {
  const GenerateSingle *op = context;
  const Generated *a = &op->a;
  double run[RUN];
  for (int64_t i = first; i < end; i++) {
    float *row = view_address(op->to, i, 0);
    int64_t global = axis_global(a->rows, i);
    int64_t filled = global < a->n ? axis_count(a->cols, a->n) : 0;
    for (int64_t left = 0; left < filled; left += RUN)
      for (int64_t j = generate_run(a, i, left, run); j-- > 0;) row[left + j] = (float)run[j];
    for (int64_t j = filled; j < op->to.cols; j++) row[j] = 0;
    if (axis_owner(a->cols, global) == a->cols.me)
      row[axis_count(a->cols, global)] = global < a->n ? (float)a->diagonal[i] : op->padding;
  }
}

void twin_generate_single(const GenerateSingle *op) {
  parallel_for(op->to.rows, view_bytes(op->to), generate_single_rows, op);
}

static void multiply_generated_rows(const void *context, int64_t first, int64_t end) {
  const GeneratedProduct *op = context;
  double run[RUN];
  for (int64_t i = first; i < end; i++) {
    op->products[i] = op->magnitudes[i] = 0;
    for (int64_t left = 0; left < axis_count(op->a.cols, op->a.n); left += RUN) {
      double product = 0;
      double magnitude = 0;
      for (int64_t j = generate_run(&op->a, i, left, run); j-- > 0;) {
        product += run[j] * op->x[left + j];
        magnitude += fabs(run[j]);
      }
      op->products[i] += product;
      op->magnitudes[i] += magnitude;
    }
    correct_diagonal(op, i);
  }
}

void twin_generated_product(const GeneratedProduct *op) {
  int64_t rows = axis_count(op->a.rows, op->a.n);
  parallel_for(rows, 8.0 * (double)rows * (double)axis_count(op->a.cols, op->a.n),
               multiply_generated_rows, op);
}

void twin_narrow(const Narrow *op) {
  if (op->to.type == TYPE_F32) {
    host_copy(op->to, op->from);
    return;
  }
  for (int64_t i = 0; i < op->to.rows; i++)
    for (int64_t j = 0; j < op->to.cols; j++)
      narrow_store(op->to, i, j, narrow_load(op->from, i, j));
}

/* The row operations that eliminate a column, done to the identity, make L^-1; the column
 * operations that would eliminate its row make U^-1, but for the division by the pivots. Each needs
 * only the places that elimination has finished with, so one array holds all three. */
static void eliminate_and_invert(float (*m)[MIXED_LEAF], int64_t order, int64_t k) {
  float pivot = m[k][k];
  for (int64_t i = 0; i < order; i++) {
    if (i == k) continue;
    float multiplier = -m[i][k] / pivot;
    for (int64_t j = i > k ? 0 : k + 1; j < order; j++) m[i][j] += multiplier * m[k][j];
    if (i > k) m[i][k] = multiplier;
  }
  for (int64_t j = k + 1; j < order; j++) m[k][j] /= -pivot;
}

void twin_invert_leaf(const InvertLeaf *op) {
  float m[MIXED_LEAF][MIXED_LEAF];
  int64_t order = op->a.rows;
  for (int64_t i = 0; i < order; i++)
    for (int64_t j = 0; j < order; j++) m[i][j] = narrow_load(op->a, i, j);
  for (int64_t k = 0; k < order; k++) {
    if (m[k][k] == 0) *op->zero_pivot = min64(*op->zero_pivot, op->first + k);
    eliminate_and_invert(m, order, k);
  }
  for (int64_t i = 0; i < order; i++)
    for (int64_t j = 0; j < order; j++) {
      float entry = i == j ? 1 : m[i][j];
      narrow_store(op->lower, i, j, j <= i ? entry * op->lower_gain : 0);
      narrow_store(op->upper, i, j, j >= i ? entry * (op->upper_gain / m[j][j]) : 0);
    }
}

static void multiply_narrow_rows(const void *context, int64_t first, int64_t end) {
  const NarrowProduct *op = context;
  for (int64_t i = first; i < end; i++) {
    double sum = 0;
    const void *row = view_address(op->a, i, 0);
    for (int64_t j = 0; j < op->a.cols; j++) sum += element_of(row, op->a.type, j) * op->x[j];
    op->y[i] = op->alpha * sum + (op->adds ? op->y[i] : 0);
  }
}

void twin_narrow_product(const NarrowProduct *op) {
  parallel_for(op->a.rows, view_bytes(op->a), multiply_narrow_rows, op);
}

void host_single_gemm(const Gemm *op) {
  assert(op->a.type == TYPE_F32 && op->b.type == TYPE_F32 && op->c.type == TYPE_F32);
  cblas_sgemm(CblasColMajor, op->a.row_major ? CblasTrans : CblasNoTrans,
              op->b.row_major ? CblasTrans : CblasNoTrans, (int)op->c.rows, (int)op->c.cols,
              (int)op->a.cols, (float)op->alpha, op->a.data, (int)op->a.ld, op->b.data,
              (int)op->b.ld, (float)op->beta, op->c.data, (int)op->c.ld);
}
