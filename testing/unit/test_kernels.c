/* Every kernel against its C twin, on a real GPU. Whole arrays are compared, padding included, so a
 * write out of place fails too.
 *
 *   test-kernels NAME   runs only the tests whose names start so
 *   test-kernels time   times the kernels, each by itself, and checks nothing */
#include "testing/unit/kernel_operands.h"
#include "testing/unit/kernel_timings.h"

#include <math.h>
#include <stdlib.h>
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

static Pair panel_for(LeafForm form, int rows, int cols) {
  return padded_pair(rows, cols, false, form == IN_RUNS ? 2 : 1);
}

static void leaf_both_ways(Pair *panel, Pair *pivots, int first, int width, LeafForm form) {
  int cols = (int)panel->view[0].cols;
  Array mail = array_for_mailbox(cols);
  upload(panel);
  for (int side = 0; side < 2; side++) {
    FactorLeaf leaf = {panel->view[side], list(pivots, side), first, .width = width};
    if (side == 1 && form == ELECTS) leaf.election = lone_election(&mail, cols);
    (form == IN_RUNS ? gpu_factor_leaves : gpu_factor_leaf)(GPU_QUEUE_DEFAULT, &leaf);
  }
  gpu_drain();
  array_free(mail);
}

/* These reach every shape of the kernel that the card has room for. */
static const int LEAF_HEIGHTS[] = {1,     2,     31,     33,     255,   257,   1000,
                                   2047,  4096,  4099,   8192,   8193,  16385, 25344,
                                   40000, 98304, 120000, 200000, 330000};

static void check_leaf(LeafForm form, int rows, int first, int width, int cols) {
  check_case("form %d, %d rows, columns %d + %d of %d", form, rows, first, width, cols);
  Pair panel = panel_for(form, rows, cols);
  Pair pivots = list_of(cols);
  leaf_both_ways(&panel, &pivots, first, width, form);
  CHECK(same_bits(pivots));
  CHECK(agree(panel, width > LEAF_WIDEST ? 1e-9 : 1e-11));
}

static void factor_leaf(void) {
  for (size_t h = 0; h < sizeof LEAF_HEIGHTS / sizeof *LEAF_HEIGHTS; h++)
    for (int trial = 0; trial < 2 * LEAF_FORMS; trial++) {
      LeafForm form = (LeafForm)(trial / 2);
      int rows = LEAF_HEIGHTS[h];
      int first = (int)random_between(0, min64(9, rows - 1));
      if (form == IN_RUNS) first -= first % 2;
      int widest = (int)min64(widest_of(form, rows), rows - first);
      if (widest == 0) continue;
      int width = trial % 2 ? (int)random_between(1, widest) : widest;
      check_leaf(form, rows, first, width,
                 first + width + (int)random_between(0, rows < 9000 ? 1500 : 3));
    }
}

/* Runs that end with a leaf or a tile of few columns, also at the panel's last row. */
static void factor_leaves_of_ragged_widths(void) {
  static const int widths[] = {1, 32, 33, 64, 65, 97, 233};
  for (size_t w = 0; w < sizeof widths / sizeof *widths; w++)
    for (int trial = 0; trial < 4; trial++) {
      int first = trial & 1 ? 64 : 0;
      int end = first + widths[w];
      int rows = trial & 2 ? end : 4501;
      if (widest_of(IN_RUNS, rows) >= widths[w])
        check_leaf(IN_RUNS, rows, first, widths[w], end + trial % 2);
    }
}

/* Or the tests of that form would pass without running. A MIG instance may have too few SMs. */
static void factor_leaves_is_there_on_hopper(void) {
  if (gpu_has_own_gemm() && gpu_tuning()->multiprocessors > 100)
    CHECK(widest_of(IN_RUNS, 8192) > 0);
  CHECK(widest_of(IN_RUNS, 8193) == 0);
}

/* One column with two rivals for the pivot: equal, or the later one larger by its last bit. */
static void check_rivals(int rows, int earlier, int later, int trial) {
  LeafForm form = (LeafForm)(trial / 4);
  if (widest_of(form, rows) == 0) return;
  bool tie = trial & 1;
  double size = trial & 2 ? 0x1p-1060 : 1; /* subnormal, with zeros for its upper half */
  check_case("rows %d and %d of %d, trial %d", earlier, later, rows, trial);
  Pair panel = panel_for(form, rows, 1);
  Pair pivots = list_of(1);
  for (int i = 0; i < rows; i++) panel.twin.host[i] *= size / 2;
  panel.twin.host[earlier] = size;
  panel.twin.host[later] = tie ? -size : -nextafter(size, 2);
  leaf_both_ways(&panel, &pivots, 0, 1, form);
  CHECK(list(&pivots, 0)[0] == (tie ? earlier : later));
  CHECK(same_bits(pivots));
  CHECK(same_bits(panel));
}

/* The rivals meet in a warp, a thread or a block, 32 blocks apart, and from end to end. */
static void factor_leaf_tells_rivals_apart(void) {
  static const int distances[] = {1, 32, 225, 256, 512, 4096, 32 * 1536, 32 * 2560, INT32_MAX};
  enum { EARLIER = 40 };
  for (size_t h = 0; h < sizeof LEAF_HEIGHTS / sizeof *LEAF_HEIGHTS; h++) {
    int rows = LEAF_HEIGHTS[h];
    if (rows <= EARLIER + 1) continue;
    for (size_t d = 0; d < sizeof distances / sizeof *distances; d++)
      for (int trial = 0; trial < 4 * LEAF_FORMS; trial++)
        check_rivals(rows, EARLIER, EARLIER + (int)min64(distances[d], rows - 1 - EARLIER), trial);
  }
}

/* Near ties differ only in the lower halves of their bits. */
enum { TIES, NEAR_TIES, ZERO_COLUMN, ONE_NAN, ONE_INFINITY, ALL_NAN, ODDITIES };

static void spoil(View panel, int column, int oddity) {
  for (int64_t i = 0; i < panel.rows; i++) {
    if (oddity == TIES) *view_at(panel, i, 0) = i < 5 ? 0.25 : i % 2 ? 1 : -1;
    if (oddity == NEAR_TIES) *view_at(panel, i, 0) = 1 - 0x1p-45 * (double)(1 + llabs(i - 1234));
    if (oddity == ZERO_COLUMN) *view_at(panel, i, column) = 0;
    if (oddity == ALL_NAN) *view_at(panel, i, column) = NAN;
  }
  if (oddity == ONE_NAN) *view_at(panel, panel.rows / 2, column) = NAN;
  if (oddity == ONE_INFINITY) *view_at(panel, panel.rows / 2, column) = -INFINITY;
}

static void factor_leaf_on_odd_columns(void) {
  enum { ROWS = 3000, COLUMN = 3 };
  for (int trial = 0; trial < LEAF_FORMS * ODDITIES; trial++) {
    LeafForm form = (LeafForm)(trial % LEAF_FORMS);
    int oddity = trial / LEAF_FORMS;
    int width = form == IN_RUNS ? 100 : 8;
    if (widest_of(form, ROWS) == 0) continue;
    check_case("oddity %d, trial %d", oddity, trial);
    Pair panel = panel_for(form, ROWS, width + 12);
    Pair pivots = list_of(width);
    spoil(panel.view[0], COLUMN, oddity);
    leaf_both_ways(&panel, &pivots, 0, width, form);
    array_download(pivots.kernel);
    const int32_t *found = (int32_t *)pivots.kernel.host;
    for (int j = 0; j < width; j++) {
      CHECK(found[j] >= j && found[j] < ROWS);
      if (j <= COLUMN || oddity <= ZERO_COLUMN) CHECK(found[j] == list(&pivots, 0)[j]);
    }
    if (oddity == TIES) CHECK(found[0] == 5);
    if (oddity == NEAR_TIES) CHECK(found[0] == 1234);
    if (oddity <= ZERO_COLUMN)
      CHECK(agree(panel, 1e-11));
    else
      release(panel);
    release(pivots);
  }
}

/* Every third pivot is taken as another rank's, whose row is not in this panel. */
static void factor_by_steps(View panel, int first, int end, int first_candidate, int64_t *rows) {
  PivotOffer *offer = gpu_alloc(GPU_PINNED, sizeof *offer + (size_t)panel.cols * sizeof(double));
  FactorStep step = {.panel = panel, .offer = offer, .column = first, .end = end};
  for (int next = first; next <= end; next++) {
    step.search = next < end;
    step.first_candidate = max64(next, first_candidate);
    gpu_factor_step(GPU_QUEUE_DEFAULT, &step);
    gpu_drain();
    if (!step.search) break;
    rows[next] = offer->row;
    bool foreign = next % 3 == 2 || offer->row < 0;
    for (int j = 0; foreign && j < panel.cols; j++)
      offer->values[j] = j == next ? 9 : sin(j + next);
    step.eliminate = true;
    step.column = next;
    step.vacated = foreign ? -1 : offer->row;
  }
  gpu_free(offer);
}

static void factor_step(void) {
  for (int trial = 0; trial < 24; trial++) {
    int first = (int)random_between(0, 40);
    int end = first + (int)random_between(1, GPU_STEP_WIDTH);
    int cols = end + (int)random_between(0, trial % 4 == 1 ? 2500 : 10);
    int rows = cols + (int)random_between(0, trial % 4 == 0 ? 150000 : trial % 4 == 2 ? 1 : 500);
    check_case("%d x %d, columns %d to %d", rows, cols, first, end);
    Pair panel = pair_of(rows, cols, false);
    int64_t offered[2][64] = {{0}};
    for (int side = 0; side < 2; side++)
      factor_by_steps(panel.view[side], first, end, trial % 3 ? 0 : cols, offered[side]);
    CHECK(memcmp(offered[0], offered[1], sizeof offered[0]) == 0);
    CHECK(agree(panel, 1e-10));
  }
}

static void factor_step_on_odd_columns(void) {
  for (int oddity = 0; oddity < ODDITIES; oddity++) {
    check_case("oddity %d", oddity);
    Pair panel = pair_of(3000, 20, false);
    int64_t offered[2][8];
    spoil(panel.view[0], 1, oddity);
    upload(&panel);
    for (int side = 0; side < 2; side++) factor_by_steps(panel.view[side], 0, 8, 0, offered[side]);
    CHECK(offered[0][0] == offered[1][0] && offered[0][1] == offered[1][1]);
    for (int j = 0; j < 8; j++) CHECK(offered[1][j] >= j && offered[1][j] < 3000);
    release(panel);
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
      GPU_TEST(factor_leaf),
      GPU_TEST(factor_leaves_is_there_on_hopper),
      GPU_TEST(factor_leaves_of_ragged_widths),
      GPU_TEST(factor_leaf_on_odd_columns),
      GPU_TEST(factor_leaf_tells_rivals_apart),
      GPU_TEST(factor_step),
      GPU_TEST(factor_step_on_odd_columns),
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
