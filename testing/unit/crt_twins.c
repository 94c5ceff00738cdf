#include "testing/unit/crt_twins.h"

void twin_find_exponents(const FindExponents *op) {
  View x = op->vectors;
  for (int64_t v = 0; v < x.rows; v++) {
    double squares = 0;
    int64_t sizeable = 0;
    for (int64_t k = 0; k < x.cols; k++) squares += *view_at(x, v, k) * *view_at(x, v, k);
    double least = least_sizeable(squares, x.cols);
    for (int64_t k = 0; k < x.cols; k++) sizeable += fabs(*view_at(x, v, k)) > least;
    op->exponents[v] = exponent_for(squares, sizeable, x.cols, op->longest);
  }
}

void twin_judge_product(const JudgeProduct *op) {
  *op->declined = 0;
  for (int side = 0; side < 2; side++)
    for (int64_t v = 0; v < op->lengths[side]; v++)
      *op->declined |= op->exponents[side][v] == NO_EXPONENT;
  if (*op->declined)
    *op->count = (DeclinedCount){op->count->calls + 1, op->count->flops + op->flops};
}

static int64_t residue_of(int64_t integer, const Crt *crt, int q) {
  int64_t p = (int64_t)crt->moduli[q].p;
  return (integer % p + p) % p;
}

void twin_take_residues(const TakeResidues *op) {
  View x = op->vectors;
  int64_t shift = op->to.layout == LAYOUT_PLAIN ? 128 : 0;
  for (int64_t v = 0; v < round_up(x.rows, CRT_TILE); v++)
    for (int64_t k = 0; k < op->to.depth; k++) {
      bool padding = v >= x.rows || k >= x.cols || op->exponents[v] == NO_EXPONENT;
      int64_t integer = padding ? 0 : llrint(ldexp(*view_at(x, v, k), -op->exponents[v]));
      uint8_t *to = op->to.data + residue_offset(op->to, v, k);
      for (int q = 0; q < op->crt.count; q++)
        to[q * op->to.stride] =
            (uint8_t)(integer ? residue_of(integer + shift, &op->crt, q) - shift : 0);
    }
}

static uint8_t reduced_sum(int64_t sum, const Crt *crt, int q) {
  return (uint8_t)residue_of(sum * (crt->moduli[q].factors & 255), crt, q);
}

void twin_rebuild(const Rebuild *op) {
  if (view_empty(op->c) || *op->declined) return;
  uint64_t weights[MAX_MODULI] = {0};
  for (int q = 0; q < op->crt.count; q++)
    for (int limb = 0; limb < WEIGHT_LIMBS; limb++)
      weights[q] |= (uint64_t)(op->crt.weights[q / 2][limb] >> q % 2 * 16 & 0xffff) << 16 * limb;
  for (uint32_t j = 0; j < op->c.cols; j++)
    for (uint32_t i = 0; i < op->c.rows; i++) {
      uint64_t fraction = 0;
      for (int q = 0; q < op->crt.count; q++) {
        int64_t at = sum_offset(op, q, i, j);
        fraction +=
            weights[q] * (op->sums.wide ? reduced_sum(((int32_t *)op->sums.data)[at], &op->crt, q)
                                        : ((uint8_t *)op->sums.data)[at]);
      }
      double *entry = view_at(op->c, i, j);
      Fraction halves = {(int32_t)(fraction >> 32), (uint32_t)fraction};
      int exponent = op->row_exponents[i] + op->column_exponents[j];
      *entry = fma(op->alpha, rebuilt_product(&op->crt, halves, exponent, false),
                   op->beta == 0 ? 0 : op->beta * *entry);
    }
}

void twin_multiply_residues(const MultiplyResidues *op) {
  const Rebuild *result = &op->result;
  if (*result->declined) return;
  for (int q = 0; q < result->crt.count; q++)
    for (uint32_t j = 0; j < result->c.cols; j++)
      for (uint32_t i = 0; i < result->c.rows; i++) {
        int32_t sum = 0;
        for (int64_t k = 0; k < op->a.depth; k += 16) { /* every layout keeps 16 together */
          const uint8_t *a = op->a.data + q * op->a.stride + residue_offset(op->a, i, k);
          const uint8_t *b = op->b.data + q * op->b.stride + residue_offset(op->b, j, k);
          for (int e = 0; e < 16; e++) sum += a[e] * b[e];
        }
        ((uint8_t *)result->sums.data)[sum_offset(result, q, i, j)] =
            reduced_sum(sum, &result->crt, q);
      }
  twin_rebuild(&op->earlier);
}
