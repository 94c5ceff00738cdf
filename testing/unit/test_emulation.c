/* The emulated route against a reference in long double, and beside DGEMM's own error. It is linked
 * twice: with CUDA, and with the stand-in for it, which gets smaller sizes. */
#include "testing/unit/check.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  int m, n, k;
  bool a_by_rows, b_by_rows;
  double alpha, beta;
  Array a, b, c;
  size_t workspace; /* 0 for all that it asks */
  int bits;
  GpuQueue queue;
} Case;

static bool small_sizes;

static View a_of(const Case *x) {
  return view_of(x->a.host, x->m, x->k, x->a_by_rows ? x->k : x->m, x->a_by_rows);
}
static View b_of(const Case *x) {
  return view_of(x->b.host, x->k, x->n, x->b_by_rows ? x->n : x->k, x->b_by_rows);
}

static Case case_of(int m, int n, int k) {
  check_case("%d x %d x %d", m, n, k);
  Case x = {.m = m, .n = n, .k = k, .alpha = -1};
  x.a_by_rows = random_between(0, 1);
  x.b_by_rows = random_between(0, 1);
  x.a = array_random((int64_t)m * k);
  x.b = array_random((int64_t)k * n);
  x.c = array_random((int64_t)m * n + 1);
  for (int64_t i = 0; i < x.a.count; i++) x.a.host[i] /= 3; /* to fill the mantissas */
  for (int64_t i = 0; i < x.b.count; i++) x.b.host[i] /= 3;
  return x;
}

typedef struct {
  bool emulated, declined;
  double error, dgemm_error; /* root mean squares, relative to the terms' magnitudes */
  double worst;
} Outcome;

static void measure(const Case *x, Array before, Array native, Outcome *outcome) {
  int64_t entries = (int64_t)x->m * x->n;
  int64_t samples = min64(entries, 4000);
  for (int64_t s = 0; s < samples; s++) {
    int64_t at = s == 0 ? entries - 1 : samples == entries ? s - 1 : random_between(0, entries - 1);
    long double exact = x->beta ? (long double)x->beta * before.host[at] : 0;
    double size = fabs((double)exact) + DBL_MIN;
    for (int k = 0; k < x->k; k++) {
      long double term =
          (long double)*view_at(a_of(x), at % x->m, k) * *view_at(b_of(x), k, at / x->m);
      exact += x->alpha * term;
      size += fabs((double)(x->alpha * term));
    }
    double error = fabs((double)(x->c.host[at] - exact)) / size;
    outcome->error = hypot(outcome->error, error);
    outcome->dgemm_error = hypot(outcome->dgemm_error, (double)(native.host[at] - exact) / size);
    if (!(error <= outcome->worst)) outcome->worst = error;
  }
}

static void set_workspace(const Case *x, size_t bytes) {
  if (x->queue != GPU_QUEUE_DEFAULT) {
    gpu_emulate(x->queue, bytes, x->bits);
    return;
  }
  hplgpu_set_emulation(bytes);
  hplgpu_set_mantissa_bits(bytes ? x->bits : 0);
}

/* As a program would call, or on another queue as the solver does. */
static void call(Case *x, Array *c) {
  Gemm op = {x->alpha, x->beta, a_of(x), b_of(x),
             view_of(array_upload(c), x->m, x->n, x->m, false)};
  op.a.data = array_upload(&x->a);
  op.b.data = array_upload(&x->b);
  gpu_drain();
  if (x->queue == GPU_QUEUE_DEFAULT)
    HPL_dgemm(HplColumnMajor, x->a_by_rows ? HplTrans : HplNoTrans,
              x->b_by_rows ? HplTrans : HplNoTrans, x->m, x->n, x->k, x->alpha, op.a.data,
              (int)op.a.ld, op.b.data, (int)op.b.ld, x->beta, op.c.data, x->m);
  else
    gpu_gemm(x->queue, &op);
  gpu_drain();
  array_download(*c);
}

/* Releases the case. Every entry is held loosely to DGEMM's, and a sample closely to the exact. */
static Outcome multiply(Case x, double tolerance) {
  Array before = array_clone(x.c);
  Array native = array_clone(x.c);
  hplgpu_set_threshold(0);
  call(&x, &native);
  uint64_t emulated = hplgpu_route_count(HPLGPU_ROUTE_EMULATED).calls;
  uint64_t declined = hplgpu_emulation_declined();
  double flops = hplgpu_route_count(HPLGPU_ROUTE_DEVICE).flops;
  set_workspace(&x, x.workspace ? x.workspace : (size_t)gpu_emulation_bytes(x.m, x.n, x.k, x.bits));
  call(&x, &x.c);
  flops = hplgpu_route_count(HPLGPU_ROUTE_DEVICE).flops - flops;
  Outcome outcome = {.emulated = hplgpu_route_count(HPLGPU_ROUTE_EMULATED).calls > emulated,
                     .declined = hplgpu_emulation_declined() > declined};
  set_workspace(&x, 0);
  CHECK(flops == (outcome.emulated ? 0 : 2.0 * x.m * x.n * x.k));
  CHECK(arrays_agree(x.c, native, tolerance));
  measure(&x, before, native, &outcome);
  Array arrays[] = {x.a, x.b, x.c, before, native};
  for (int i = 0; i < 5; i++) array_free(arrays[i]);
  return outcome;
}

static bool is_accurate(Outcome outcome) {
  return outcome.emulated && !outcome.declined && outcome.worst < 0x1p-51;
}

static void ragged_sizes_and_all_forms(void) {
  int most = small_sizes ? 40 : 700;
  for (int trial = 0; trial < 12; trial++) {
    Case x = case_of((int)random_between(1, most), (int)random_between(1, most),
                     (int)random_between(150, 300));
    x.queue = trial < 6 ? GPU_QUEUE_DEFAULT : GPU_QUEUE_PANEL;
    x.alpha = trial % 3 ? -1 : 0.75;
    x.beta = trial % 2 ? 1 : trial % 4 ? -0.5 : 0;
    for (int64_t i = 0; x.beta == 0 && i < x.c.count; i++)
      x.c.host[i] = NAN; /* it must not be read */
    CHECK(is_accurate(multiply(x, 1e-13)));
  }
}

static void the_error_is_no_larger_than_dgemms(void) {
  int side = small_sizes ? 24 : 2048;
  Outcome outcome = multiply(case_of(side, side, 4096), 1e-13);
  printf("# emulated error over DGEMM's: %.2f\n", outcome.error / outcome.dgemm_error);
  /* The stand-in's DGEMM sums in short blocks, and so is more accurate than a GPU's. */
  CHECK(is_accurate(outcome) && outcome.error <= (small_sizes ? 4 : 1.25) * outcome.dgemm_error);
}

static void long_sides_and_a_small_workspace(void) {
  int length = small_sizes ? 9000 : 70001;
  CHECK(is_accurate(multiply(case_of(3, length, 250), 1e-13)));
  CHECK(is_accurate(multiply(case_of(length, 2, 250), 1e-13)));
  for (int tall = 0; tall < 2; tall++) {
    int sides[] = {small_sizes ? 600 : 1500, small_sizes ? 3 : 900};
    Case x = case_of(sides[tall], sides[!tall], 250);
    x.beta = 1;
    x.workspace = 5600000;
    CHECK(is_accurate(multiply(x, 1e-13)));
  }
}

static void zero_rows_and_vectors_of_very_different_size(void) {
  Case x = case_of(30, 20, 200);
  for (int k = 0; k < x.k; k++) {
    for (int i = 0; i < x.m; i++) *view_at(a_of(&x), i, k) *= i % 7 ? ldexp(1, 25 * i - 400) : 0;
    for (int j = 0; j < x.n; j++) *view_at(b_of(&x), k, j) *= j % 7 ? ldexp(1, 400 - 40 * j) : 0;
  }
  CHECK(is_accurate(multiply(x, INFINITY)));
}

/* Parallel vectors whose norms are just under a power of two reach the bound of half the moduli's
 * product; somewhere in this sweep of sizes they come as near it as they can. */
static void the_largest_products_do_not_wrap_round(void) {
  Case x = case_of(64, 64, 128);
  for (int k = 0; k < x.k; k++)
    for (int v = 0; v < 64; v++)
      *view_at(a_of(&x), v, k) = (v % 2 ? 1 : -1) * (*view_at(b_of(&x), k, v) = exp2(v / 64.0));
  Outcome outcome = multiply(x, 1e-11);
  CHECK(outcome.emulated && outcome.worst < sqrt(128) * 0x1p-53); /* equal entries round alike */
}

/* One entry of each vector dominates its norm, and meets only small ones. */
static void the_limit_on_spread_keeps_the_error_small(void) {
  for (int spike = 100; spike <= 130; spike += 30) {
    Case x = case_of(12, 12, 4096);
    for (int64_t i = 0; i < x.a.count; i++) {
      x.a.host[i] += copysign(1.0 / 3, x.a.host[i]) + x.a.host[i];
      x.b.host[i] += copysign(1.0 / 3, x.b.host[i]) + x.b.host[i];
    }
    for (int v = 0; v < 12; v++) *view_at(a_of(&x), v, 4095) = *view_at(b_of(&x), 4094, v) = spike;
    Outcome outcome = multiply(x, 1e-11);
    CHECK(outcome.emulated == (spike == 100) && outcome.worst < 16 * 0x1p-53);
  }
}

static void what_it_cannot_hold_goes_to_dgemm_and_is_counted(void) {
  enum { A_NAN, B_INFINITY, SPREAD, TINY, HUGE_ENTRIES, NO_ROOM, KINDS };
  for (int trial = 0; trial < 2 * KINDS; trial++) {
    int kind = trial / 2;
    Case x = case_of(20, 20, 200);
    x.queue = trial % 2 ? GPU_QUEUE_BULK : GPU_QUEUE_DEFAULT;
    x.beta = 1;
    check_case("kind %d, queue %d", kind, x.queue);
    if (kind == A_NAN) x.a.host[77] = NAN;
    if (kind == B_INFINITY) x.b.host[77] = INFINITY;
    if (kind == NO_ROOM) x.workspace = 1000;
    for (int k = 0; k < x.k; k++) {
      double factor = kind == SPREAD         ? ldexp(1, k / 4)
                      : kind == TINY         ? 1e-200
                      : kind == HUGE_ENTRIES ? 1e200
                                             : 1;
      *view_at(a_of(&x), 19, k) *= factor;
    }
    /* A program's call goes to the very engine that it would have without emulation. */
    Outcome outcome = multiply(x, trial % 2 ? INFINITY : 0);
    CHECK(outcome.declined && !outcome.emulated);
    if (kind >= SPREAD) CHECK(outcome.worst < 16 * 0x1p-53);
  }
}

/* The bits that are kept with 7 moduli, and with each one more. */
static const int KEPT_BITS[] = {27, 31, 35, 39, 43, 46, 50, 54};
enum { ACCURACIES = sizeof KEPT_BITS / sizeof *KEPT_BITS };

static void the_fewest_moduli_that_keep_the_bits_are_taken(void) {
  CHECK(gpu_emulation_moduli(0) == 14 && gpu_emulation_bits(0) == MAX_MANTISSA_BITS);
  for (int bits = MIN_MANTISSA_BITS, fewest = 0; bits <= MAX_MANTISSA_BITS; bits++) {
    check_case("%d bits", bits);
    fewest += KEPT_BITS[fewest] < bits;
    CHECK(gpu_emulation_moduli(bits) == 7 + fewest);
    CHECK(gpu_emulation_bits(bits) == KEPT_BITS[fewest]);
  }
}

/* A random entry's error is its rounding's, which is about 2^-bits of its row's and column's norms.
 * So it is also seen that no more moduli were used than were asked for. */
static void the_error_follows_the_bits(void) {
  int side = small_sizes ? 12 : 300;
  for (int i = 0; i < ACCURACIES; i++) {
    Case x = case_of(side, side, 4096);
    x.bits = KEPT_BITS[i];
    Outcome outcome = multiply(x, ldexp(1, 11 - x.bits));
    double error = outcome.error / sqrt((double)min64(side * side, 4000));
    printf("# %d bits: error %.2e of the terms' magnitudes, %.3g times DGEMM's\n", x.bits, error,
           outcome.error / outcome.dgemm_error);
    CHECK(outcome.emulated && error < ldexp(1, -x.bits) && error > ldexp(1, -x.bits - 3));
  }
}

enum { GRADED, STEEP, THINNED, SPARSE, TRIANGULAR, DOMINANT, OVERBEARING, EQUAL, HARD_KINDS };

/* Entry k of vector v on one side. The two sides' large entries meet each other's small ones. */
static double hard_entry(int kind, int side, int v, int k, int length) {
  double entry = random_between(0, 1) ? 1 + random_entry() / 3 : -1 + random_entry() / 3;
  double along = (side ? k : length - 1 - k) / (double)length;
  switch (kind) {
  case GRADED:
  case STEEP:
    return ldexp(entry, 9 * v) * exp2(along * (kind == STEEP ? 40 : 4));
  case THINNED:
  case SPARSE:
    return along < (kind == SPARSE ? 0.9 : 0.37) ? 0 : entry;
  case TRIANGULAR:
    return along < v / 8.0 ? 0 : entry;
  case DOMINANT:
  case OVERBEARING:
    return k == side ? sqrt(length) * (kind == DOMINANT ? 3 : 1e6) : entry;
  default: /* all errors of rounding have one sign */
    return 1 + (v + side / 3.0) / 7;
  }
}

static void hard_inputs_keep_the_bound_or_are_declined(void) {
  for (int trial = 0; trial < ACCURACIES * HARD_KINDS; trial++) {
    int kind = trial % HARD_KINDS;
    bool deepest = kind == EQUAL ? trial / HARD_KINDS % 7 == 0 : trial % 11 == 0;
    Case x = case_of(7, 6, deepest && !small_sizes ? 16384 : (int)random_between(256, 700));
    x.bits = KEPT_BITS[trial / HARD_KINDS];
    x.queue = trial % 3 ? GPU_QUEUE_BULK : GPU_QUEUE_DEFAULT;
    check_case("kind %d, %d bits, k = %d", kind, x.bits, x.k);
    for (int k = 0; k < x.k; k++) {
      for (int i = 0; i < x.m; i++) *view_at(a_of(&x), i, k) = hard_entry(kind, 0, i, k, x.k);
      for (int j = 0; j < x.n; j++) *view_at(b_of(&x), k, j) = hard_entry(kind, 1, j, k, x.k);
    }
    Outcome outcome = multiply(x, INFINITY);
    bool holds = kind == GRADED || kind == THINNED || kind == DOMINANT || kind == EQUAL;
    CHECK(outcome.emulated == holds && outcome.declined == !holds);
    CHECK(outcome.worst <= (holds ? gpu_emulation_error(x.k, x.bits) : x.k * 0x1p-53));
  }
}

/* For the first moduli every residue is p - 1, or for cuBLAS -128 or 127, so the INT8 sums are as
 * large as they can be, either way. */
static void the_deepest_product_of_the_largest_residues_is_exact(void) {
  /* The scaling leaves 2^47 as it is. This is a multiple of the first five moduli, and near that.
   */
  const double multiple = 256.0 * 255 * 253 * 251 * 247 * 120;
  static const int offsets[][2] = {{1, 1}, {128, 128}, {128, 129}};
  for (int trial = 0; trial < 3; trial++) {
    Case x = case_of(2, 2, 16384);
    for (int64_t i = 0; i < x.a.count; i++) {
      x.a.host[i] = multiple - offsets[trial][0];
      x.b.host[i] = multiple - offsets[trial][1];
    }
    Outcome outcome = multiply(x, INFINITY);
    CHECK(outcome.emulated && outcome.worst < 32 * 0x1p-53);
  }
}

/* The hint is a promise, so a change that is not announced shows whether the operand was kept. A
 * product in between must neither take it for its own nor overwrite it. */
static void a_repeated_operand_is_prepared_once(void) {
  enum { M = 20, N = 30, K = 256 };
  const GpuQueue queue = GPU_QUEUE_BULK;
  Array a = array_random(M * K);
  Array b = array_random(K * N);
  Array results[4];
  hplgpu_set_threshold(0);
  gpu_emulate(queue, 2 * (size_t)gpu_emulation_bytes(N, M, K, 0), 0);
  for (int turn = 0; turn < 4; turn++) {
    results[turn] = array_random(M * N);
    for (int64_t i = 0; turn == 1 && i < a.count; i++) a.host[i] = random_entry();
    Gemm op = {1, 0, view_of(array_upload(&a), M, K, K, true),
               view_of(array_upload(&b), K, N, N, true),
               view_of(array_upload(&results[turn]), M, N, N, true)};
    gpu_drain();
    if (turn == 3) gpu_forget_operand(queue);
    gpu_hinted_gemm(queue, &op, turn == 1 ? GEMM_PLAIN : GEMM_REPEATED);
    gpu_drain();
    array_download(results[turn]);
  }
  gpu_emulate(queue, 0, 0);
  CHECK(arrays_agree(results[2], results[0], 0) && arrays_agree(results[3], results[1], 0));
  CHECK(results[0].host[0] != results[1].host[0]);
  for (int turn = 0; turn < 4; turn++) array_free(results[turn]);
  array_free(a);
  array_free(b);
}

/* Only a product of several regions is rebuilt inside the kernel that multiplies, and in a shallow
 * one that holds the kernel up. The sums of the result's columns stand for it. */
static void a_long_shallow_product_repeats_bit_for_bit(void) {
  int side = small_sizes ? 20 : 16384;
  Array a = array_random(side * 1024L);
  Array sums[2];
  View c = view_of(gpu_alloc(GPU_DEVICE, sizeof(double) * side * side), side, side, side, false);
  hplgpu_set_threshold(0);
  gpu_emulate(GPU_QUEUE_BULK, (size_t)gpu_emulation_bytes(side, side, 1024, 0), 0);
  for (int k = 256; k <= 1024; k *= 2) {
    View x = view_of(array_upload(&a), side, k, side, false);
    for (int round = 0; round < (small_sizes ? 2 : 20); round++) {
      check_case("k = %d, round %d", k, round);
      Array *found = &sums[round > 0];
      *found = array_random(2L * side);
      double *to = array_upload(found);
      gpu_scale(GPU_QUEUE_BULK, c, 0);
      gpu_gemm(GPU_QUEUE_BULK, &(Gemm){-1, 1, x, view_transposed(x), c});
      gpu_row_sums(GPU_QUEUE_BULK,
                   &(RowSums){view_transposed(c), NULL, NULL, to, to + side, PART_ALL});
      gpu_drain();
      array_download(*found);
      if (round == 0) continue;
      CHECK(sums[0].host[side] > 0 && arrays_agree(sums[0], sums[1], 0));
      array_free(sums[1]);
    }
    array_free(sums[0]);
  }
  gpu_emulate(GPU_QUEUE_BULK, 0, 0);
  gpu_free(c.data);
  array_free(a);
}

int main(int argc, char **argv) {
  static const Test tests[] = {GPU_TEST(ragged_sizes_and_all_forms),
                               GPU_TEST(the_error_is_no_larger_than_dgemms),
                               GPU_TEST(long_sides_and_a_small_workspace),
                               GPU_TEST(zero_rows_and_vectors_of_very_different_size),
                               GPU_TEST(the_largest_products_do_not_wrap_round),
                               GPU_TEST(the_limit_on_spread_keeps_the_error_small),
                               GPU_TEST(what_it_cannot_hold_goes_to_dgemm_and_is_counted),
                               TEST(the_fewest_moduli_that_keep_the_bits_are_taken),
                               GPU_TEST(the_error_follows_the_bits),
                               GPU_TEST(hard_inputs_keep_the_bound_or_are_declined),
                               GPU_TEST(the_deepest_product_of_the_largest_residues_is_exact),
                               GPU_TEST(a_repeated_operand_is_prepared_once),
                               GPU_TEST(a_long_shallow_product_repeats_bit_for_bit)};
  small_sizes = argc > 1 && argv[1][0] == 's';
  return RUN_TESTS(tests);
}
