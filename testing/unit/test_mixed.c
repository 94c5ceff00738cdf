/* The operations of HPL-MxP: the twins against their definitions, and on a GPU each kernel against
 * its twin. Whole arrays are compared, padding included, so a write out of place fails too. */
#include "gpu/ops/ops.h"
#include "gpu/ops/twins.h"
#include "testing/unit/check.h"

#include <stdlib.h>

enum { TWIN, KERNEL };

/* The same random matrix on the host and on the device. */
typedef struct {
  Array arrays[2];
  View views[2];
} Pair;

static View with_padding(View v, void *data) {
  return view_typed(v.type, data, v.rows, v.ld, v.ld, true);
}

static Pair pair_of(ElementType type, int64_t rows, int64_t cols, float diagonal) {
  int64_t ld = round_up(cols, MIXED_UNIT) + MIXED_UNIT * random_between(0, 2);
  Array array = array_random(max64(1, rows * ld * type_bytes(type) / 8));
  View v = view_typed(type, array.host, rows, cols, ld, true);
  for (int64_t i = 0; i < rows && type != TYPE_F64; i++)
    for (int64_t j = 0; j < ld; j++)
      narrow_store(v, i, j, (float)random_entry() + (i == j ? diagonal : 0));
  Pair pair = {{array, array_clone(array)}, {v, v}};
  if (!hplgpu_why_no_gpu()) pair.views[KERNEL].data = array_upload(&pair.arrays[KERNEL]);
  return pair;
}

static Pair vector_of(int64_t count) { return pair_of(TYPE_F64, 1, max64(count, 1), 0); }
static double *doubles(const Pair *pair, int side) { return view_doubles(pair->views[side]); }

static void release(Pair pair) {
  array_free(pair.arrays[TWIN]);
  array_free(pair.arrays[KERNEL]);
}

/* Releases the pair. The tolerance grows with an entry's size. */
static bool agree(Pair pair, double tolerance) {
  array_download(pair.arrays[KERNEL]);
  View twin = with_padding(pair.views[TWIN], pair.arrays[TWIN].host);
  View kernel = with_padding(twin, pair.arrays[KERNEL].host);
  bool same =
      twin.type != TYPE_F64 || arrays_agree(pair.arrays[TWIN], pair.arrays[KERNEL], tolerance);
  for (int64_t i = 0; i < twin.rows && twin.type != TYPE_F64; i++)
    for (int64_t j = 0; j < twin.cols; j++) {
      double wanted = narrow_load(twin, i, j);
      same &= fabs(narrow_load(kernel, i, j) - wanted) <= tolerance * (1 + fabs(wanted));
    }
  release(pair);
  return same;
}

static ElementType narrow_type(int trial) { return trial % 2 ? TYPE_F16 : TYPE_F32; }

static uint16_t half_of(float value) {
  uint16_t half;
  narrow_store(view_typed(TYPE_F16, &half, 1, 1, 1, true), 0, 0, value);
  return half;
}

static float value_of(int bits) {
  uint16_t half = (uint16_t)bits;
  return narrow_load(view_typed(TYPE_F16, &half, 1, 1, 1, true), 0, 0);
}

static void every_half_is_rounded_to_nearest_even(void) {
  CHECK(value_of(1) == 0x1p-24F && value_of(0x3c00) == 1 && value_of(0xfbff) == -65504);
  CHECK(isinf(value_of(half_of(65520))) && isnan(value_of(half_of(NAN))));
  for (int bits = 0; bits < 0x7bff; bits++) {
    float middle = (value_of(bits) + value_of(bits + 1)) / 2;
    check_case("%#x", (unsigned)bits);
    CHECK(half_of(value_of(bits)) == bits && half_of(-value_of(bits)) == (bits | 0x8000));
    CHECK(half_of(middle) == bits + bits % 2);
    CHECK(half_of(nextafterf(middle, 0)) == bits && half_of(nextafterf(middle, 1e6F)) == bits + 1);
  }
}

static void a_leafs_inverses_undo_it(void) {
  for (int64_t order = 1; order <= MIXED_LEAF; order = 2 * order + order % 2 * 2) {
    Pair a = pair_of(TYPE_F32, order, order, 8);
    Pair l = pair_of(TYPE_F32, order, order, 0);
    Pair u = pair_of(TYPE_F32, order, order, 0);
    int64_t zero_pivot = INT64_MAX;
    twin_invert_leaf(
        &(InvertLeaf){a.views[TWIN], l.views[TWIN], u.views[TWIN], 2, 4, 0, &zero_pivot});
    check_case("order %d", (int)order);
    CHECK(zero_pivot == INT64_MAX);
    for (int64_t i = 0; i < order; i++) {
      double row[MIXED_LEAF] = {0};
      for (int64_t j = 0; j < order; j++)
        for (int64_t k = 0; k <= i; k++)
          row[j] += (double)narrow_load(l.views[TWIN], i, k) * narrow_load(a.views[TWIN], k, j);
      for (int64_t j = 0; j < order; j++) {
        double entry = 0;
        for (int64_t k = 0; k <= j; k++) entry += row[k] * narrow_load(u.views[TWIN], k, j);
        CHECK(fabs(entry - (i == j ? 8 : 0)) < 1e-4);
      }
    }
    release(a);
    release(l);
    release(u);
  }
}

static Generated random_matrix(int trial) {
  int64_t block = MIXED_UNIT * random_between(1, 40);
  int p = (int)random_between(1, 3);
  int q = (int)random_between(1, 3);
  return (Generated){random_between(1, trial % 2 ? 2500 : 100),
                     {block, p, (int)random_between(0, p - 1)},
                     {block, q, (int)random_between(0, q - 1)},
                     NULL};
}

static void generate_single(void) {
  for (int trial = 0; trial < 40; trial++) {
    Generated a = random_matrix(trial);
    int64_t order = round_up(a.n, MIXED_UNIT);
    Pair to = pair_of(TYPE_F32, axis_count(a.rows, order), axis_count(a.cols, order), 0);
    Pair diagonal = vector_of(axis_count(a.rows, a.n));
    for (int side = 0; side < 2; side++) {
      a.diagonal = doubles(&diagonal, side);
      gpu_generate_single(GPU_QUEUE_DEFAULT, &(GenerateSingle){a, to.views[side], 3});
    }
    check_case("trial %d", trial);
    CHECK(agree(to, 0));
    release(diagonal);
  }
}

static void generated_product(void) {
  for (int trial = 0; trial < 40; trial++) {
    Generated a = random_matrix(trial);
    int64_t rows = axis_count(a.rows, a.n);
    Pair diagonal = vector_of(rows);
    Pair x = vector_of(axis_count(a.cols, a.n));
    Pair products = vector_of(rows);
    Pair magnitudes = vector_of(rows);
    for (int side = 0; side < 2; side++) {
      a.diagonal = trial % 3 ? doubles(&diagonal, side) : NULL;
      gpu_generated_product(GPU_QUEUE_DEFAULT,
                            &(GeneratedProduct){a, doubles(&x, side), doubles(&products, side),
                                                doubles(&magnitudes, side)});
    }
    check_case("trial %d", trial);
    CHECK(agree(products, 1e-12));
    CHECK(agree(magnitudes, 1e-10));
    release(diagonal);
    release(x);
  }
}

static void narrow(void) {
  for (int trial = 0; trial < 20; trial++) {
    Pair to =
        pair_of(narrow_type(trial), random_between(1, 300), MIXED_UNIT * random_between(1, 300), 0);
    Pair from = pair_of(TYPE_F32, to.views[TWIN].rows, to.views[TWIN].cols, 60000);
    for (int side = 0; side < 2; side++)
      gpu_narrow(GPU_QUEUE_DEFAULT, &(Narrow){to.views[side], from.views[side]});
    check_case("trial %d", trial);
    CHECK(agree(to, 0));
    release(from);
  }
}

static void invert_leaf(void) {
  int64_t *zero_pivot = gpu_alloc(GPU_PINNED, sizeof *zero_pivot);
  for (int trial = 0; trial < 40; trial++) {
    int64_t order = trial < 4 ? MIXED_LEAF : random_between(1, MIXED_LEAF);
    Pair a = pair_of(TYPE_F32, order, order, 8);
    Pair l = pair_of(narrow_type(trial), order, order, 0);
    Pair u = pair_of(narrow_type(trial), order, order, 0);
    InvertLeaf op;
    *zero_pivot = INT64_MAX;
    for (int side = 0; side < 2; side++) {
      op = (InvertLeaf){a.views[side], l.views[side], u.views[side], 32, 256, 1000, zero_pivot};
      gpu_invert_leaf(GPU_QUEUE_DEFAULT, &op);
    }
    double tolerance = trial % 2 ? 1e-3 : 1e-5;
    check_case("trial %d, order %d", trial, (int)order);
    CHECK(agree(u, tolerance));
    CHECK(*zero_pivot == INT64_MAX);

    int64_t row = random_between(0, order - 1);
    for (int64_t j = 0; j < order; j++) narrow_store(a.views[TWIN], row, j, 0);
    gpu_copy(GPU_QUEUE_DEFAULT, op.a, a.views[TWIN]);
    CHECK(agree(l, tolerance));
    op.lower = op.upper = op.a;
    *zero_pivot = trial % 3 ? INT64_MAX : 999; /* an earlier leaf's stays */
    gpu_invert_leaf(GPU_QUEUE_DEFAULT, &op);
    gpu_drain();
    CHECK(*zero_pivot == (trial % 3 ? 1000 + row : 999));
    release(a);
  }
  gpu_free(zero_pivot);
}

static void narrow_product(void) {
  for (int trial = 0; trial < 40; trial++) {
    Pair a = pair_of(narrow_type(trial), random_between(1, 300),
                     random_between(1, trial & 4 ? 4500 : 20), 0);
    Pair x = vector_of(a.views[TWIN].cols);
    Pair y = vector_of(a.views[TWIN].rows);
    for (int side = 0; side < 2; side++)
      gpu_narrow_product(GPU_QUEUE_DEFAULT, &(NarrowProduct){a.views[side], doubles(&x, side),
                                                             doubles(&y, side), -0.5, trial & 2});
    check_case("trial %d", trial);
    CHECK(agree(y, 2e-5));
    release(a);
    release(x);
  }
}

int main(void) {
  static const Test tests[] = {
      TEST(every_half_is_rounded_to_nearest_even),
      TEST(a_leafs_inverses_undo_it),
      GPU_TEST(generate_single),
      GPU_TEST(generated_product),
      GPU_TEST(narrow),
      GPU_TEST(invert_leaf),
      GPU_TEST(narrow_product),
  };
  return RUN_TESTS(tests);
}
