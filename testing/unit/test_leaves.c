/* The kernels that choose pivots and factor a panel's columns, against their C twins, on a real
 * GPU.
 *
 *   test-leaves NAME   runs only the tests whose names start so */
#include "testing/unit/kernel_operands.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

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

int main(int argc, char **argv) {
  static const Test tests[] = {
      GPU_TEST(factor_leaf),
      GPU_TEST(factor_leaves_is_there_on_hopper),
      GPU_TEST(factor_leaves_of_ragged_widths),
      GPU_TEST(factor_leaf_on_odd_columns),
      GPU_TEST(factor_leaf_tells_rivals_apart),
      GPU_TEST(factor_step),
      GPU_TEST(factor_step_on_odd_columns),
  };
  if (argc > 1) run_only(argv[1]);
  return RUN_TESTS(tests);
}
