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
  Case x = {m,
            n,
            k,
            random_between(0, 1),
            random_between(0, 1),
            -1,
            0,
            array_random((int64_t)m * k),
            array_random((int64_t)k * n),
            array_random((int64_t)m * n + 1),
            0};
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

/* Releases the case. Every entry is held loosely to DGEMM's, and a sample closely to the exact. */
static Outcome multiply(Case x, double tolerance) {
  int transa = x.a_by_rows ? HplTrans : HplNoTrans;
  int transb = x.b_by_rows ? HplTrans : HplNoTrans;
  Array before = array_clone(x.c);
  Array native = array_clone(x.c);
  uint64_t emulated = hplgpu_route_count(HPLGPU_ROUTE_EMULATED).calls;
  uint64_t declined = hplgpu_emulation_declined();
  hplgpu_set_threshold(0);
  for (int pass = 0; pass < 2; pass++) {
    Array *c = pass ? &x.c : &native;
    if (pass)
      hplgpu_set_emulation(x.workspace ? x.workspace : (size_t)gpu_emulation_bytes(x.m, x.n, x.k));
    HPL_dgemm(HplColumnMajor, transa, transb, x.m, x.n, x.k, x.alpha, array_upload(&x.a),
              (int)a_of(&x).ld, array_upload(&x.b), (int)b_of(&x).ld, x.beta, array_upload(c), x.m);
    array_download(*c);
  }
  hplgpu_set_emulation(0);
  Outcome outcome = {.emulated = hplgpu_route_count(HPLGPU_ROUTE_EMULATED).calls > emulated,
                     .declined = hplgpu_emulation_declined() > declined};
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
  Case x = case_of(small_sizes ? 600 : 1500, small_sizes ? 3 : 900, 250);
  x.beta = 1;
  x.workspace = 5600000;
  CHECK(is_accurate(multiply(x, 1e-13)));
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
  for (int kind = 0; kind < KINDS; kind++) {
    Case x = case_of(20, 20, 200);
    check_case("kind %d", kind);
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
    Outcome outcome = multiply(x, 0);
    CHECK(outcome.declined && !outcome.emulated);
  }
}

int main(int argc, char **argv) {
  static const Test tests[] = {GPU_TEST(ragged_sizes_and_all_forms),
                               GPU_TEST(the_error_is_no_larger_than_dgemms),
                               GPU_TEST(long_sides_and_a_small_workspace),
                               GPU_TEST(zero_rows_and_vectors_of_very_different_size),
                               GPU_TEST(the_largest_products_do_not_wrap_round),
                               GPU_TEST(the_limit_on_spread_keeps_the_error_small),
                               GPU_TEST(what_it_cannot_hold_goes_to_dgemm_and_is_counted)};
  small_sizes = argc > 1 && argv[1][0] == 's';
  return RUN_TESTS(tests);
}
