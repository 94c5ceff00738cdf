/* Every kernel against its C twin, on a real GPU, except those of test_leaves.c. Whole arrays are
 * compared, padding included, so a write out of place fails too.
 *
 *   test-kernels NAME   runs only the tests whose names start so
 *   test-kernels time   times the kernels, each by itself, and checks nothing */
#include "testing/unit/kernel_operands.h"
#include "testing/unit/kernel_timings.h"

#include <math.h>
#include <string.h>

static Axis random_axis(void) {
  int procs = (int)random_between(1, 4);
  return (Axis){random_between(1, 70), procs, (int)random_between(0, procs - 1)};
}

static void generate(void) {
  for (int trial = 0; trial < 30; trial++) {
    Pair a = pair_of(random_between(1, 700), random_between(1, 700), true);
    Generate op = {.n = trial % 2 ? random_between(1, 1500) : 2000000000,
                   .first_row = random_between(0, 50),
                   .first_col = random_between(0, 50),
                   .rows = random_axis(),
                   .cols = random_axis()};
    for (int side = 0; side < 2; side++) {
      op.to = a.view[side];
      gpu_generate(GPU_QUEUE_DEFAULT, &op);
    }
    CHECK(same_bits(a));
  }
}

static void copy_and_transpose(void) {
  for (int trial = 0; trial < 40; trial++) {
    Pair to = pair_of(random_between(1, 300), random_between(1, 2500), trial & 1);
    Pair from = pair_of(to.view[0].rows, to.view[0].cols, trial & 2);
    for (int side = 0; side < 2; side++)
      gpu_copy(GPU_QUEUE_DEFAULT, to.view[side], from.view[side]);
    CHECK(same_bits(to));
    CHECK(same_bits(from));
  }
}

static void move_rows(void) {
  for (int trial = 0; trial < 32; trial++) {
    int count = (int)random_between(1, 60);
    Pair to = pair_of(2L * count, random_between(1, 4500), trial & 1);
    Pair from = pair_of(3L * count, to.view[0].cols, trial & 2);
    Pair targets = list_of(count);
    Pair sources = list_of(count);
    for (int i = 0; i < count; i++) {
      list(&targets, 0)[i] = random_between(0, 3) ? 2 * (count - i) - 1 : -1;
      list(&sources, 0)[i] = (int32_t)random_between(0, 3 * count - 1);
    }
    upload(&targets);
    upload(&sources);
    for (int side = 0; side < 2; side++)
      gpu_move_rows(GPU_QUEUE_DEFAULT, &(MoveRows){to.view[side], from.view[side],
                                                   trial & 4 ? list(&targets, side) : NULL,
                                                   trial & 8 ? list(&sources, side) : NULL, count});
    CHECK(same_bits(to));
    release(from);
    release(targets);
    release(sources);
  }
}

static void trace_pivots(void) {
  for (int trial = 0; trial < 30; trial++) {
    int count = (int)random_between(1, 900);
    int rows = count + (int)random_between(0, trial % 2 ? 20 : 5000);
    Pair pivots = list_of(count);
    Pair sources = list_of(count);
    Pair targets = list_of(count);
    for (int i = 0; i < count; i++)
      list(&pivots, 0)[i] = (int32_t)random_between(i - 2, rows + 1); /* some are out of range */
    upload(&pivots);
    for (int side = 0; side < 2; side++)
      gpu_trace_pivots(GPU_QUEUE_DEFAULT, &(TracePivots){list(&pivots, side), list(&sources, side),
                                                         list(&targets, side), count, rows});
    CHECK(same_bits(sources));
    CHECK(same_bits(targets));
    release(pivots);
  }
}

/* Its twin is CBLAS. The widths reach both forms of the kernel. */
static void small_trsm(void) {
  static const int widths[] = {1, 100, 700, 3001};
  hplgpu_set_threshold(INFINITY);
  for (int trial = 0; trial < 32; trial++) {
    int order = trial & 16 ? SMALL_TRSM_ORDER : (int)random_between(1, SMALL_TRSM_ORDER);
    Pair t = pair_of(order, order, trial & 4);
    Pair b = pair_of(order, widths[trial % 4], trial & 8);
    bool alike = t.view[0].row_major == b.view[0].row_major;
    check_case("order %d, trial %d", order, trial);
    for (int side = 0; side < 2; side++)
      HPL_dtrsm(trial & 8 ? HplRowMajor : HplColumnMajor, HplLeft, alike ? HplLower : HplUpper,
                alike ? HplNoTrans : HplTrans, HplUnit, order, widths[trial % 4], 1,
                t.view[side].data, (int)t.view[0].ld, b.view[side].data, (int)b.view[0].ld);
    CHECK(agree(b, 1e-11));
    release(t);
  }
}

/* Its twin is CBLAS too. Orders beyond the kernel's are halved. */
static void small_trsv(void) {
  static const int orders[] = {1, 2, 31, 32, 33, 233, 255, 256, 257, 700};
  hplgpu_set_threshold(INFINITY);
  for (size_t trial = 0; trial < 2 * sizeof orders / sizeof *orders; trial++) {
    int order = orders[trial / 2];
    check_case("order %d, trial %zu", order, trial);
    Pair t = pair_of(order, order, true);
    Pair b = pair_of(order, 1, trial % 2);
    for (int i = 0; i < order; i++) {
      *view_at(t.view[0], i, i) += i % 2 ? 8 : -8;
      for (int j = 0; j < i; j++) *view_at(t.view[0], i, j) = NAN;
    }
    upload(&t);
    for (int side = 0; side < 2; side++)
      gpu_trsm(GPU_QUEUE_DEFAULT, &(Trsm){1, t.view[side], b.view[side], false, false});
    CHECK(agree(b, 1e-13));
    release(t);
  }
}

static void invert_blocks(void) {
  static const int orders[] = {1, 31, 100, 256, 257, 700};
  for (size_t i = 0; i < sizeof orders / sizeof *orders; i++) {
    check_case("order %d", orders[i]);
    Pair lower = pair_of(orders[i], orders[i], false);
    Pair inverses = pair_of(min64(orders[i], GPU_INVERSE_ORDER), orders[i], false);
    for (int64_t e = 0; e < lower.twin.count; e++) lower.twin.host[e] /= 4;
    upload(&lower);
    for (int side = 0; side < 2; side++)
      gpu_invert_blocks(GPU_QUEUE_DEFAULT, &(InvertBlocks){lower.view[side], inverses.view[side]});
    CHECK(agree(inverses, 1e-12));
    release(lower);
  }
}

/* Every odd block must be flagged if `alternates`, and no other. Releases the pair. */
static void check_flags(Pair lower, bool alternates) {
  int64_t order = lower.view[0].cols;
  Pair inverses = pair_of(min64(order, GPU_INVERSE_ORDER), order, false);
  Pair unsafe = list_of(ceil_div(order, GPU_INVERSE_ORDER));
  upload(&lower);
  for (int side = 0; side < 2; side++) {
    InvertBlocks blocks = {lower.view[side], inverses.view[side]};
    gpu_invert_blocks(GPU_QUEUE_DEFAULT, &blocks);
    gpu_judge_inverses(GPU_QUEUE_DEFAULT, &(JudgeInverses){blocks, list(&unsafe, side)});
  }
  for (int k = 0; k < unsafe.view[0].rows; k++) CHECK(list(&unsafe, 0)[k] == (alternates && k % 2));
  CHECK(same_bits(unsafe));
  release(lower);
  release(inverses);
}

/* Each block is constant below its diagonal. The even ones have a growth of up to 3750, and the odd
 * ones of 12900, infinity or NaN, or one that the rows' scales hide from the norm. */
static void judge_inverses(void) {
  static const int orders[] = {512, 700, 1030, 512, 1, 100, 256};
  const double hard[] = {-0.035, -1e3, NAN, -0.9};
  for (size_t trial = 0; trial < sizeof orders / sizeof *orders; trial++) {
    int order = orders[trial];
    check_case("order %d", order);
    Pair lower = pair_of(order, order, false);
    for (int j = 0; j < order; j++)
      for (int i = j; i < order; i++) {
        bool odd = j / GPU_INVERSE_ORDER % 2;
        double entry = i == j ? 1 : odd ? hard[trial % 4] : -0.03;
        int shrink = i == j ? i % GPU_INVERSE_ORDER : i - j;
        *view_at(lower.view[0], i, j) = ldexp(entry, odd && trial == 3 ? -2 * shrink : 0);
      }
    check_flags(lower, true);
  }
}

static void judge_inverses_passes_a_random_matrix(void) {
  enum { ORDER = 3 * GPU_INVERSE_ORDER };
  Pair a = pair_of(ORDER, ORDER, false);
  gpu_factor_leaf(GPU_QUEUE_DEFAULT, &(FactorLeaf){a.view[0], (int32_t[ORDER]){0}, .width = ORDER});
  check_flags(a, false);
}

static void substitute_unsafe(void) {
  for (int trial = 0; trial < 8; trial++) {
    int64_t order = trial < 2 ? GPU_INVERSE_ORDER : random_between(1, GPU_INVERSE_ORDER);
    Pair t = pair_of(order, order, trial & 2);
    Pair b = pair_of(order, random_between(1, 700), true);
    Pair x = pair_of(order, b.view[0].cols, !(trial & 4));
    Pair unsafe = list_of(1);
    for (int64_t e = 0; e < t.twin.count; e++) t.twin.host[e] /= 4;
    *list(&unsafe, 0) = trial & 1;
    if (trial == 2) *view_at(x.view[0], order - 1, 0) = INFINITY;
    upload(&t);
    upload(&x);
    upload(&unsafe);
    for (int side = 0; side < 2; side++)
      gpu_substitute_unsafe(
          GPU_QUEUE_DEFAULT,
          &(SubstituteUnsafe){t.view[side], b.view[side], x.view[side], list(&unsafe, side)});
    CHECK(isfinite(*view_at(x.view[0], order - 1, 0)));
    CHECK(agree(x, trial & 1 || trial == 2 ? 1e-12 : 0));
    CHECK(same_bits(b));
    release(t);
    release(unsafe);
  }
}

static void row_sums(void) {
  for (int trial = 0; trial < 32; trial++) {
    Pair a = pair_of(random_between(1, 300), random_between(1, 1500), trial & 1);
    Pair x = list_of(a.view[0].cols);
    Pair weights = list_of(a.view[0].cols);
    Pair products = list_of(a.view[0].rows);
    Pair magnitudes = list_of(a.view[0].rows);
    for (int side = 0; side < 2; side++)
      gpu_row_sums(GPU_QUEUE_DEFAULT,
                   &(RowSums){.a = a.view[side],
                              .x = trial & 2 ? x.view[side].data : NULL,
                              .weights = trial & 4 ? weights.view[side].data : NULL,
                              .products = products.view[side].data,
                              .magnitudes = magnitudes.view[side].data,
                              .part = (Part)(trial % 3)});
    CHECK(agree(products, 1e-11));
    CHECK(agree(magnitudes, 1e-11));
    release(a);
    release(x);
    release(weights);
  }
}

static Pair no_state(void) {
  Pair state = list_of(2);
  *(CheckState *)state.twin.host = (CheckState){UINT64_MAX, 0};
  upload(&state);
  return state;
}

/* Releases the state. */
static bool both_found(Pair state, bool fault, uint64_t label) {
  bool expected = ((CheckState *)state.twin.host)->first_fault == (fault ? label : UINT64_MAX);
  return same_bits(state) && expected;
}

static void balance(void) {
  static const double errors[] = {0, 1e-10, 1e-6, NAN};
  for (int trial = 0; trial < 16; trial++) {
    int64_t count = random_between(1, 3000);
    Pair v = pair_of(count, 4, false);
    Pair state = no_state();
    for (int64_t i = 0; i < count; i++) {
      *view_at(v.view[0], i, 0) = *view_at(v.view[0], i, 1) + *view_at(v.view[0], i, 2);
      *view_at(v.view[0], i, 3) += 1;
    }
    *view_at(v.view[0], random_between(0, count - 1), 0) += errors[trial % 4];
    upload(&v);
    for (int side = 0; side < 2; side++) {
      View at = v.view[side];
      gpu_balance(GPU_QUEUE_DEFAULT, &(Balance){{at.data, view_at(at, 0, 1), view_at(at, 0, 2)},
                                                {view_at(at, 0, 3)},
                                                count,
                                                0x1p-27,
                                                77,
                                                (CheckState *)state.view[side].data});
    }
    CHECK(both_found(state, trial % 4 >= 2, 77));
    release(v);
  }
}

static void seal(void) {
  for (int trial = 0; trial < 16; trial++) {
    int64_t cols = random_between(2, 5000);
    Pair a = pair_of(random_between(1, 40), cols + 1, true);
    Pair state = no_state();
    for (int side = 0; side < 2; side++) {
      View rows = view_cols(a.view[side], 0, cols);
      gpu_seal(GPU_QUEUE_DEFAULT, &(Seal){rows, 0, NULL});
      if (trial % 2)
        gpu_copy(GPU_QUEUE_DEFAULT, view_block(rows, 0, 0, 1, 1), view_block(rows, 0, 1, 1, 1));
      gpu_seal(GPU_QUEUE_DEFAULT, &(Seal){rows, 5, (CheckState *)state.view[side].data});
    }
    CHECK(both_found(state, trial % 2, 5));
    CHECK(same_bits(a));
  }
}

int main(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "time") == 0) return time_kernels();
  static const Test tests[] = {
      GPU_TEST(generate),
      GPU_TEST(copy_and_transpose),
      GPU_TEST(move_rows),
      GPU_TEST(trace_pivots),
      GPU_TEST(small_trsm),
      GPU_TEST(small_trsv),
      GPU_TEST(row_sums),
      GPU_TEST(balance),
      GPU_TEST(seal),
      GPU_TEST(invert_blocks),
      GPU_TEST(judge_inverses),
      GPU_TEST(judge_inverses_passes_a_random_matrix),
      GPU_TEST(substitute_unsafe),
  };
  if (argc > 1) run_only(argv[1]);
  return RUN_TESTS(tests);
}
