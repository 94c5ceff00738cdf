/* Our own DGEMM against CBLAS, and against itself under load. It is linked twice: with CUDA, and
 * with the stand-in for it, where only the routing is real. */
#include "gpu/core/context.h"
#include "testing/unit/check.h"

#include <cblas.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const GpuQueue QUEUE = GPU_QUEUE_BULK;

static void reopen(GemmChoice choice) {
  hplgpu_release();
  gpu_choose_gemm(choice);
  gpu_present();
}

static const char *why_no_kernel(void) {
  reopen(GEMM_AUTO);
  return gpu_has_own_gemm() ? NULL : "this GPU has no DGEMM of ours";
}

/* A matrix within a larger array. Unless `skewed`, its lines start at multiples of 16 bytes. */
typedef struct {
  Array array;
  int64_t offset;
  View view;
} Operand;

static Operand operand_of(int64_t rows, int64_t cols, bool skewed) {
  bool row_major = random_between(0, 1);
  int64_t ld = round_up(row_major ? cols : rows, 2) + 2 * random_between(0, 9);
  Operand x = {.offset = 2 * random_between(0, 9)};
  ld += skewed;
  x.array = array_random(x.offset + ld * ((row_major ? rows : cols) + 1));
  x.view = view_of(x.array.host + x.offset, rows, cols, ld, row_major);
  return x;
}

/* As in an LU: its lines start so many entries after multiples of 128 bytes. */
static Operand shifted_operand(int64_t rows, int64_t cols, bool row_major, int64_t shift) {
  int64_t ld = round_up((row_major ? cols : rows) + shift, 16);
  Operand x = {array_random(ld * (row_major ? rows : cols)), .offset = shift};
  x.view = view_of(x.array.host + shift, rows, cols, ld, row_major);
  return x;
}

static View uploaded(Operand *x) {
  View view = x->view;
  view.data = array_upload(&x->array) + x->offset;
  return view;
}

/* What lies around an operand must not reach the result. */
static void surround_with_nan(Operand x) {
  View lines = view_as_rows(x.view);
  for (int64_t i = -x.offset; i < x.array.count - x.offset; i++)
    if (i < 0 || i % lines.ld >= lines.cols || i / lines.ld >= lines.rows)
      x.array.host[x.offset + i] = NAN;
}

static double *any_entry(View v) {
  return view_at(v, random_between(0, v.rows - 1), random_between(0, v.cols - 1));
}

typedef struct {
  int64_t m, n, k;
  double alpha, beta;
  int skewed; /* 1, 2 or 3 for A, B or C */
  bool not_finite;
  int shifts[3]; /* of A, B and C, if any is not 0 */
} Case;

/* All of C's array is compared, so a write outside C fails. Returns whether our kernel ran. */
static bool agrees_with_cblas(Case t) {
  bool shifted = t.shifts[0] || t.shifts[1] || t.shifts[2];
  Operand a =
      shifted ? shifted_operand(t.m, t.k, false, t.shifts[0]) : operand_of(t.m, t.k, t.skewed == 1);
  Operand b =
      shifted ? shifted_operand(t.k, t.n, true, t.shifts[1]) : operand_of(t.k, t.n, t.skewed == 2);
  Operand c =
      shifted ? shifted_operand(t.m, t.n, true, t.shifts[2]) : operand_of(t.m, t.n, t.skewed == 3);
  check_case("%d x %d x %d, orders %d%d%d, %g %g", (int)t.m, (int)t.n, (int)t.k, a.view.row_major,
             b.view.row_major, c.view.row_major, t.alpha, t.beta);
  surround_with_nan(a);
  surround_with_nan(b);
  if (t.not_finite) {
    *any_entry(a.view) = INFINITY;
    *any_entry(b.view) = -INFINITY;
    *any_entry(random_between(0, 1) ? a.view : b.view) = NAN;
    *any_entry(c.view) = INFINITY;
  }
  if (t.beta == 0) *any_entry(c.view) = NAN;
  Array expected = array_clone(c.array);
  cblas_dgemm(c.view.row_major ? CblasRowMajor : CblasColMajor,
              a.view.row_major == c.view.row_major ? CblasNoTrans : CblasTrans,
              b.view.row_major == c.view.row_major ? CblasNoTrans : CblasTrans, (int)t.m, (int)t.n,
              (int)t.k, t.alpha, a.view.data, (int)a.view.ld, b.view.data, (int)b.view.ld, t.beta,
              expected.host + c.offset, (int)c.view.ld);
  double own = hplgpu_own_gemm_count().flops;
  double all = hplgpu_route_count(HPLGPU_ROUTE_DEVICE).flops;
  gpu_gemm(QUEUE, &(Gemm){t.alpha, t.beta, uploaded(&a), uploaded(&b), uploaded(&c)});
  gpu_drain();
  array_download(c.array);
  CHECK(arrays_agree(c.array, expected, 1e-12));
  CHECK(hplgpu_route_count(HPLGPU_ROUTE_DEVICE).flops - all == 2.0 * (double)(t.m * t.n * t.k));
  array_free(a.array);
  array_free(b.array);
  array_free(c.array);
  array_free(expected);
  return hplgpu_own_gemm_count().flops > own;
}

/* Mostly at the edge of a box, a tile or a pair of tiles. */
static int64_t any_size(void) {
  static const int64_t edges[] = {2, 16, 48, 128, 256, 384};
  return random_between(0, 2) ? edges[random_between(0, 5)] + random_between(-1, 1)
                              : random_between(1, 600);
}

static Case any_case(void) {
  static const double alphas[] = {1, -1, 0.3};
  Case t = {.m = any_size()};
  t.n = any_size();
  t.k = any_size();
  t.alpha = alphas[random_between(0, 2)];
  t.beta = (double)random_between(0, 1);
  return t;
}

static void shapes_edges_and_orders(void) {
  reopen(GEMM_OWN);
  for (int trial = 0; trial < 200; trial++) CHECK(agrees_with_cblas(any_case()));
}

static void nan_and_infinity_spread_as_in_cblas(void) {
  reopen(GEMM_OWN);
  for (int trial = 0; trial < 40; trial++) {
    Case t = any_case();
    t.not_finite = true;
    CHECK(agrees_with_cblas(t));
  }
}

static void what_it_cannot_do_goes_to_cublas(void) {
  reopen(GEMM_OWN);
  for (int trial = 0; trial < 24; trial++) {
    Case t = any_case();
    t.skewed = trial % 4;
    if (!t.skewed) t.beta = 0.5;
    CHECK(!agrees_with_cblas(t));
  }
}

/* B and C are cut together, so both must have odd shifts or neither. The last trials are large
 * enough to be cut at cache lines, and cuBLAS's products too. */
static void lines_that_start_anywhere_have_their_edges_cut_off(void) {
  for (int trial = 0; trial < 44; trial++) {
    bool large = trial >= 36;
    bool own = trial < 40;
    if (trial % 40 == 0) reopen(own ? GEMM_OWN : GEMM_CUBLAS);
    Case t = any_case();
    t.m += large ? 2100 : 1;
    t.n += large ? 2100 : 1;
    if (large) t.k = 233;
    t.shifts[0] = (int)random_between(0, 15);
    t.shifts[1] = (int)random_between(1, 15);
    t.shifts[2] = trial % 2 ? t.shifts[1] : (int)random_between(0, 15);
    CHECK(agrees_with_cblas(t) == (own && t.shifts[1] % 2 == t.shifts[2] % 2));
  }
}

/* Each block goes through many tiles, and the shallowest have fewer steps than there are stages. */
static void many_tiles_however_it_makes_way(void) {
  reopen(GEMM_OWN);
  for (int trial = 0; trial < 6; trial++) {
    SmReservation reservation =
        gpu_share_sms((SmPlan){.reserved = trial % 3 * 60, .yield_depth = trial % 2 * 100});
    if (trial == 4) gpu_release_sms(QUEUE, &reservation);
    CHECK(agrees_with_cblas((Case){2501, 2203, 1 + 20 * trial, .alpha = -1, .beta = trial != 2}));
  }
}

static void it_takes_large_products_unless_turned_off(void) {
  const Case large = {4352, 4352, 128, .alpha = -1, .beta = 1};
  reopen(GEMM_AUTO);
  CHECK(agrees_with_cblas(large));
  CHECK(!agrees_with_cblas((Case){256, 256, 256, .alpha = -1, .beta = 1}));
  gpu_share_sms((SmPlan){.yield_depth = 1});
  CHECK(!agrees_with_cblas(large));
  reopen(GEMM_CUBLAS);
  CHECK(!agrees_with_cblas(large));
}

static void *square(void *x) {
  HPL_dgemm(HplRowMajor, HplNoTrans, HplNoTrans, 2, 2, 2, 1, x, 2, x, 2, 0, (double *)x + 4, 2);
  return NULL;
}

static void a_thread_that_has_not_called_cuda_can_use_it(void) {
  reopen(GEMM_OWN);
  Array x = array_random(8);
  Array expected = array_clone(x);
  square(expected.host);
  uint64_t calls = hplgpu_own_gemm_count().calls;
  pthread_t thread;
  pthread_create(&thread, NULL, square, array_upload(&x));
  pthread_join(thread, NULL);
  gpu_drain();
  array_download(x);
  CHECK(arrays_agree(x, expected, 1e-12));
  CHECK(hplgpu_own_gemm_count().calls == calls + 1);
  array_free(x);
  array_free(expected);
}

static View random_matrix(int64_t rows, int64_t cols) {
  int64_t ld = cols + 16; /* with room for a row's checksum */
  View v =
      view_of(gpu_alloc(GPU_DEVICE, (size_t)(rows * ld) * sizeof(double)), rows, cols, ld, true);
  Axis whole = {1, 1, 0};
  gpu_generate(QUEUE, &(Generate){.to = v, .n = max64(rows, cols), .rows = whole, .cols = whole});
  return v;
}

/* A stage that is freed too soon shows only under full load, and only now and then. The first round
 * leaves a checksum of each row's bits, and the others must have the same, however they are run. */
static void a_hundred_rounds_at_full_size_have_the_same_bits(void) {
  enum { ORDER = 16384, DEPTH = 2048, ROUNDS = 102 };
  static const int yield_depths[] = {0, DEPTH, 2 * DEPTH, RARE_YIELD_DEPTH, 0};
  reopen(GEMM_OWN);
  View a = view_transposed(random_matrix(DEPTH, ORDER));
  View b = random_matrix(DEPTH, ORDER);
  View c = random_matrix(ORDER, ORDER);
  CheckState found = {.first_fault = UINT64_MAX};
  CheckState *state = gpu_alloc(GPU_DEVICE, sizeof *state);
  gpu_copy_bytes(QUEUE, state, &found, sizeof found);
  uint64_t calls = hplgpu_own_gemm_count().calls;
  for (int round = 0; round < ROUNDS; round++) {
    SmReservation reservation =
        gpu_share_sms((SmPlan){.reserved = round % 2 * 40, .yield_depth = yield_depths[round % 5]});
    gpu_gemm(QUEUE, &(Gemm){1, 0, a, b, c});
    gpu_release_sms(QUEUE, &reservation);
    gpu_gemm(QUEUE, &(Gemm){-0.3, 1, a, b, c});
    for (int k = 193; k <= 233; k += 40) /* which end in a short step */
      gpu_gemm(QUEUE, &(Gemm){1, 1, view_cols(a, 0, k), view_rows(b, 0, k), c});
    gpu_seal(QUEUE, &(Seal){c, (uint64_t)round, round ? state : NULL});
  }
  gpu_copy_bytes(QUEUE, &found, state, sizeof found);
  gpu_drain();
  check_case("round %lld", (long long)found.first_fault);
  CHECK(found.first_fault == UINT64_MAX);
  CHECK(hplgpu_own_gemm_count().calls - calls == 4UL * ROUNDS);
  gpu_free(a.data);
  gpu_free(b.data);
  gpu_free(c.data);
  gpu_free(state);
}

/* With the argument `small`, for the stand-in and compute-sanitizer, the last test is left out. */
int main(int argc, char **argv) {
  static const Test tests[] = {
      GPU_TEST(shapes_edges_and_orders),
      GPU_TEST(nan_and_infinity_spread_as_in_cblas),
      GPU_TEST(what_it_cannot_do_goes_to_cublas),
      GPU_TEST(lines_that_start_anywhere_have_their_edges_cut_off),
      GPU_TEST(many_tiles_however_it_makes_way),
      GPU_TEST(it_takes_large_products_unless_turned_off),
      GPU_TEST(a_thread_that_has_not_called_cuda_can_use_it),
      GPU_TEST(a_hundred_rounds_at_full_size_have_the_same_bits),
  };
  bool small = argc > 1 && strcmp(argv[1], "small") == 0;
  skip_gpu_tests_if(why_no_kernel);
  return run_tests(tests, sizeof tests / sizeof *tests - small);
}
