/* The twins of the operations in gpu/core/operations.h. */
#include "gpu/ops/twins.h"
#include "gpu/core/arithmetic.h"
#include "gpu/core/parallel.h"

#include <cblas.h>

static void generate_rows(const void *context, int64_t first, int64_t end) {
  const Generate *op = context;
  Axis cols = op->cols;
  Jump next_column = jump_by((uint64_t)op->n);
  Jump other_blocks = jump_by((uint64_t)op->n * (uint64_t)(cols.block * (cols.procs - 1)));
  int64_t filled = max64(0, min64(op->to.cols, axis_count(cols, op->n + 1) - op->first_col));
  for (int64_t i = first; i < end; i++) {
    double *row = view_at(op->to, i, 0);
    uint64_t state = state_of_entry(op->n, axis_global(op->rows, op->first_row + i),
                                    axis_global(cols, op->first_col));
    int64_t left_in_block = cols.block - op->first_col % cols.block;
    for (int64_t j = 0; j < filled; j++) {
      row[j] = entry_of_state(state);
      state = jump_apply(next_column, state);
      if (--left_in_block == 0) {
        state = jump_apply(other_blocks, state);
        left_in_block = cols.block;
      }
    }
    for (int64_t j = filled; j < op->to.cols; j++) row[j] = 0;
  }
}

void twin_generate(const Generate *op) {
  parallel_for(op->to.rows, view_bytes(op->to), generate_rows, op);
}

enum { TILE = 16 };

/* Along the longer side in strips, so that both matrices are walked in whole cache lines. */
static void transpose_strips(const void *context, int64_t first, int64_t end) {
  const Transpose *op = context;
  int64_t to_step = view_row_step(op->to);
  int64_t from_step = view_row_step(op->from);
  for (int64_t top = first * TILE; top < min64(end * TILE, op->to.rows); top += TILE) {
    int64_t height = min64(TILE, op->to.rows - top);
    for (int64_t j = 0; j < op->to.cols; j++) {
      double *to = view_at(op->to, top, j);
      const double *from = view_at(op->from, top, j);
      for (int64_t i = 0; i < height; i++) to[i * to_step] = from[i * from_step];
    }
  }
}

void twin_transpose(const Transpose *op) {
  Transpose tall = *op;
  if (op->to.cols > op->to.rows)
    tall = (Transpose){view_transposed(op->to), view_transposed(op->from)};
  parallel_for(ceil_div(tall.to.rows, TILE), view_bytes(tall.to), transpose_strips, &tall);
}

static void move_some_rows(const void *context, int64_t first, int64_t end) {
  const MoveRows *op = context;
  int64_t to_step = view_col_step(op->to);
  int64_t from_step = view_col_step(op->from);
  for (int64_t i = first; i < end; i++) {
    int64_t target = op->to_rows ? op->to_rows[i] : i;
    if (target < 0) continue;
    int64_t source = op->from_rows ? op->from_rows[i] : i;
    if (op->to.row_major && op->from.row_major) {
      memcpy(view_address(op->to, target, 0), view_address(op->from, source, 0),
             view_line_bytes(op->to));
      continue;
    }
    double *to = view_at(op->to, target, 0);
    const double *from = view_at(op->from, source, 0);
    for (int64_t j = 0; j < op->to.cols; j++) to[j * to_step] = from[j * from_step];
  }
}

void twin_move_rows(const MoveRows *op) {
  parallel_for(op->count, view_bytes(view_rows(op->to, 0, op->count)), move_some_rows, op);
}

void host_copy(View to, View from) {
  if (to.row_major != from.row_major)
    twin_transpose(&(Transpose){to, from});
  else
    twin_move_rows(&(MoveRows){
        .to = view_as_rows(to), .from = view_as_rows(from), .count = view_as_rows(to).rows});
}

void twin_trace_pivots(const TracePivots *op) {
  for (int32_t top = 0; top < op->count; top++) {
    /* Exchanges after its own leave a top row alone, and a row below the top is only ever taken
     * by a later one. */
    int32_t source = top;
    for (int32_t i = top; i >= 0; i--)
      source = after_exchange(source, i, pivot_in_range(op->pivots[i], i, op->rows));
    int32_t target = top;
    for (int32_t i = 0; i < op->count && target >= i; i++)
      target = after_exchange(target, i, pivot_in_range(op->pivots[i], i, op->rows));
    op->sources[top] = source;
    op->targets[top] = target < op->count ? -1 : target;
  }
}

/* The row of the column's largest entry from `first` down, or -1 if there are no such rows. */
static int64_t largest_below(View panel, int64_t column, int64_t first) {
  if (first >= panel.rows) return -1;
  const double *entries = view_at(panel, 0, column);
  int64_t best = first;
  uint64_t largest = magnitude_of(entries[first]);
  for (int64_t i = first + 1; i < panel.rows; i++) {
    if (magnitude_of(entries[i]) > largest) {
      largest = magnitude_of(entries[i]);
      best = i;
    }
  }
  return best;
}

void twin_eliminate(View panel, int64_t column, int64_t end) {
  double *multipliers = view_at(panel, 0, column);
  double scale = pivot_scale(multipliers[column]);
  for (int64_t i = column + 1; i < panel.rows; i++) multipliers[i] *= scale;
  for (int64_t j = column + 1; j < end; j++) {
    double *entries = view_at(panel, 0, j);
    double above = entries[column];
    for (int64_t i = column + 1; i < panel.rows; i++) entries[i] -= multipliers[i] * above;
  }
}

void twin_factor_leaf(const FactorLeaf *op) {
  int64_t end = op->first + op->width;
  for (int64_t column = op->first; column < end; column++) {
    int64_t pivot = largest_below(op->panel, column, column);
    op->pivots[column] = (int32_t)pivot;
    for (int64_t j = 0; j < op->panel.cols; j++) {
      double *entries = view_at(op->panel, 0, j);
      double displaced = entries[column];
      entries[column] = entries[pivot];
      entries[pivot] = displaced;
    }
    twin_eliminate(op->panel, column, end);
  }
}

void twin_factor_step(const FactorStep *op) {
  View panel = op->panel;
  PivotOffer *offer = op->offer;
  if (op->eliminate) {
    for (int64_t j = 0; j < panel.cols; j++) {
      double *entries = view_at(panel, 0, j);
      if (op->vacated >= 0) entries[op->vacated] = entries[op->column];
      entries[op->column] = offer->values[j];
    }
    twin_eliminate(panel, op->column, op->end);
  }
  if (!op->search) return;
  int64_t column = op->column + op->eliminate;
  offer->row = largest_below(panel, column, op->first_candidate);
  offer->magnitude = 0;
  if (offer->row < 0) return;
  for (int64_t j = 0; j < panel.cols; j++) offer->values[j] = *view_at(panel, offer->row, j);
  offer->magnitude = magnitude_of(offer->values[column]);
}

void twin_invert_blocks(const InvertBlocks *op) {
  for (int64_t corner = 0; corner < op->lower.cols; corner += GPU_INVERSE_ORDER) {
    int64_t order = min64(GPU_INVERSE_ORDER, op->lower.cols - corner);
    View inverse = view_block(op->inverses, 0, corner, order, order);
    for (int64_t j = 0; j < order; j++)
      for (int64_t i = 0; i < order; i++) *view_at(inverse, i, j) = i == j;
    cblas_dtrsm(CblasColMajor, CblasLeft, CblasLower, CblasNoTrans, CblasUnit, (int)order,
                (int)order, 1, view_at(op->lower, corner, corner), (int)op->lower.ld, inverse.data,
                (int)inverse.ld);
  }
}

/* to = |t| from, for a unit lower t. */
static void multiply_magnitudes(double *to, View t, const double *from) {
  for (int64_t i = 0; i < t.rows; i++) {
    to[i] = from[i];
    for (int64_t j = 0; j < i; j++) to[i] += fabs(*view_at(t, i, j)) * from[j];
  }
}

static bool grows_too_much(View l, View inverse, const double *w) {
  double solved[GPU_INVERSE_ORDER] = {0};
  double grown[GPU_INVERSE_ORDER] = {0};
  multiply_magnitudes(solved, inverse, w);
  multiply_magnitudes(grown, l, solved);
  for (int64_t i = 0; i < l.rows; i++)
    if (!(grown[i] / MAX_INVERSE_GROWTH <= w[i])) return true;
  return false;
}

void twin_judge_inverses(const JudgeInverses *op) {
  for (int64_t corner = 0; corner < op->blocks.lower.cols; corner += GPU_INVERSE_ORDER) {
    int64_t order = min64(GPU_INVERSE_ORDER, op->blocks.lower.cols - corner);
    View l = view_block(op->blocks.lower, corner, corner, order, order);
    View inverse = view_block(op->blocks.inverses, 0, corner, order, order);
    double ones[GPU_INVERSE_ORDER] = {0};
    double pivots[GPU_INVERSE_ORDER] = {0};
    double scales[GPU_INVERSE_ORDER] = {0};
    for (int64_t i = 0; i < order; i++) ones[i] = 1, pivots[i] = fabs(*view_at(l, i, i));
    multiply_magnitudes(scales, l, pivots);
    op->unsafe[corner / GPU_INVERSE_ORDER] =
        grows_too_much(l, inverse, ones) || grows_too_much(l, inverse, scales);
  }
}

void twin_substitute_unsafe(const SubstituteUnsafe *op) {
  for (int64_t i = 0; i < op->x.rows; i++)
    for (int64_t column = 0; column < op->x.cols; column++) {
      if (!needs_substitution(op, column)) continue;
      double sum = *view_at(op->b, i, column);
      for (int64_t j = 0; j < i; j++) sum -= *view_at(op->t, i, j) * *view_at(op->x, j, column);
      *view_at(op->x, i, column) = sum;
    }
}

/* Sums of SUM_RUN terms are formed apart, which keeps rounding errors far below a plain loop's. */
enum { SUM_RUN = 256, SUM_ROWS = 8 };

static void sum_some_rows(const void *context, int64_t first, int64_t end) {
  const RowSums *op = context;
  int64_t step = view_row_step(op->a);
  for (int64_t i = first; i < end; i++) op->products[i] = op->magnitudes[i] = 0;
  for (int64_t left = 0; left < op->a.cols; left += SUM_RUN) {
    for (int64_t top = first; top < end; top += SUM_ROWS) {
      int64_t height = min64(SUM_ROWS, end - top);
      double products[SUM_ROWS] = {0};
      double magnitudes[SUM_ROWS] = {0};
      for (int64_t j = left; j < min64(left + SUM_RUN, op->a.cols); j++) {
        const double *entries = view_at(op->a, top, j);
        double x = op->x ? op->x[j] : 1;
        double weight = op->weights ? op->weights[j] : 1;
        for (int64_t i = 0; i < height; i++) {
          double entry = entry_of_part(op->part, entries[i * step], top + i, j);
          products[i] += entry * x;
          magnitudes[i] += fabs(entry * weight);
        }
      }
      for (int64_t i = 0; i < height; i++) {
        op->products[top + i] += products[i];
        op->magnitudes[top + i] += magnitudes[i];
      }
    }
  }
}

void twin_row_sums(const RowSums *op) {
  parallel_for(op->a.rows, view_bytes(op->a), sum_some_rows, op);
}

static void record_fault(CheckState *state, uint64_t label) {
  if (label < state->first_fault) state->first_fault = label;
}

void twin_balance(const Balance *op) {
  for (int64_t i = 0; i < op->count; i++) {
    double allowed;
    if (!row_balances(op, i, &allowed)) record_fault(op->state, op->label);
    if (magnitude_of(allowed) > op->state->widest_tolerance)
      op->state->widest_tolerance = magnitude_of(allowed);
  }
}

void twin_seal(const Seal *op) {
  int64_t words = sealed_words(op->rows);
  for (int64_t i = 0; i < op->rows.rows; i++) {
    char *row = view_address(op->rows, i, 0);
    uint64_t sum = 0;
    for (int64_t j = 0; j < words; j++) {
      uint64_t bits;
      memcpy(&bits, row + j * sizeof bits, sizeof bits);
      sum += checksum_term(bits, j);
    }
    if (!op->state)
      memcpy(row + words * sizeof sum, &sum, sizeof sum);
    else if (memcmp(row + words * sizeof sum, &sum, sizeof sum) != 0)
      record_fault(op->state, op->label);
  }
}
