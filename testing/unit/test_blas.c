/* HPL_dgemm, HPL_dtrsm and HPL_dcopy against CBLAS, over all their options and on every route. It
 * is linked twice: with CUDA, and with the stand-in for it. */
#include "gpu/core/context.h"
#include "testing/unit/check.h"

#include <cblas.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum { TRIALS = 250 };

static enum hplgpu_route route;

/* The small limits make the offload route cut even these matrices into many tiles. */
static void take(enum hplgpu_route wanted, int trial) {
  static const size_t limits[] = {8 << 10, 100 << 10, 4 << 20};
  route = wanted;
  hplgpu_set_threshold(route == HPLGPU_ROUTE_OFFLOAD ? 0 : INFINITY);
  hplgpu_set_memory_limit(limits[trial * 3 / TRIALS]);
}

static int any_size(void) {
  return (int)(random_between(0, 2) ? random_between(1, 150) : random_between(0, 3));
}

static double any_factor(void) {
  static const double factors[] = {0, 1, 1, 1, -1, 0.75};
  return factors[random_between(0, 5)];
}

/* A matrix at an offset of 0 or 1 in a larger array, so that half of them are not 16-byte aligned.
 */
typedef struct {
  Array array;
  int offset, ld;
} Operand;

static Operand operand_of(int order, int trans, int rows, int cols) {
  bool by_rows = (order == HplRowMajor) == (trans == HplNoTrans);
  Operand x = {.offset = (int)random_between(0, 1),
               .ld = (int)(max64(1, by_rows ? cols : rows) + random_between(0, 2))};
  x.array = array_random(2 + (int64_t)x.ld * (by_rows ? rows : cols));
  return x;
}

static double *on_host(const Operand *x) { return x->array.host + x->offset; }

static double *on_route(Operand *x) {
  return route == HPLGPU_ROUTE_DEVICE ? array_upload(&x->array) + x->offset : on_host(x);
}

static void fill(const Operand *x, double value) {
  for (int64_t i = 0; i < x->array.count; i++) x->array.host[i] = value;
}

static Operand clone_of(Operand x) { return (Operand){array_clone(x.array), x.offset, x.ld}; }

/* Releases both. A host result is not waited for: it must be complete on return. */
static bool agree(Operand found, Operand expected) {
  if (found.array.device) array_download(found.array);
  bool same = arrays_agree(found.array, expected.array, 1e-12);
  array_free(found.array);
  array_free(expected.array);
  return same;
}

static void dgemm_trial(void) {
  int order = (int)random_between(HplRowMajor, HplColumnMajor);
  int transa = (int)random_between(HplNoTrans, HplConjTrans);
  int transb = (int)random_between(HplNoTrans, HplConjTrans);
  int m = any_size();
  int n = any_size();
  int k = any_size();
  double alpha = any_factor();
  double beta = any_factor();
  check_case("%d %d %d, %d x %d x %d, %g %g", order, transa, transb, m, n, k, alpha, beta);
  Operand a = operand_of(order, transa, m, k);
  Operand b = operand_of(order, transb, k, n);
  Operand c = operand_of(order, HplNoTrans, m, n);
  if (beta == 0) fill(&c, NAN); /* it must not be read */
  Operand expected = clone_of(c);
  cblas_dgemm(order, transa, transb, m, n, k, alpha, on_host(&a), a.ld, on_host(&b), b.ld, beta,
              on_host(&expected), c.ld);
  if (alpha == 0) fill(&a, NAN);
  double before = hplgpu_route_count(route).flops;
  HPL_dgemm(order, transa, transb, m, n, k, alpha, on_route(&a), a.ld, on_route(&b), b.ld, beta,
            on_route(&c), c.ld);
  CHECK(agree(c, expected));
  CHECK(hplgpu_route_count(route).flops - before == (alpha == 0 ? 0 : 2.0 * m * n * k));
  array_free(a.array);
  array_free(b.array);
}

/* Well conditioned, and NaN wherever the routine must not look. */
static Operand triangle_of(int order, int uplo, int diag, int size) {
  Operand a = operand_of(order, HplNoTrans, size, size);
  View v = view_of(on_host(&a), size, size, a.ld, order == HplRowMajor);
  for (int i = 0; i < size; i++)
    for (int j = 0; j < size; j++) {
      double *entry = view_at(v, i, j);
      if (i == j)
        *entry = diag == HplUnit ? NAN : 2 + *entry;
      else
        *entry = (i > j) == (uplo == HplLower) ? *entry / 8 : NAN;
    }
  return a;
}

static void dtrsm_trial(void) {
  int order = (int)random_between(HplRowMajor, HplColumnMajor);
  int side = (int)random_between(HplLeft, HplRight);
  int uplo = (int)random_between(HplUpper, HplLower);
  int trans = (int)random_between(HplNoTrans, HplConjTrans);
  int diag = (int)random_between(HplNonUnit, HplUnit);
  int m = any_size();
  int n = any_size();
  double alpha = any_factor();
  check_case("%d %d %d %d %d, %d x %d, %g", order, side, uplo, trans, diag, m, n, alpha);
  int size = side == HplLeft ? m : n;
  Operand a = triangle_of(order, uplo, diag, size);
  Operand b = operand_of(order, HplNoTrans, m, n);
  Operand expected = clone_of(b);
  cblas_dtrsm(order, side, uplo, trans, diag, m, n, alpha, on_host(&a), a.ld, on_host(&expected),
              b.ld);
  double before = hplgpu_route_count(route).flops;
  HPL_dtrsm(order, side, uplo, trans, diag, m, n, alpha, on_route(&a), a.ld, on_route(&b), b.ld);
  CHECK(agree(b, expected));
  CHECK(hplgpu_route_count(route).flops - before == (alpha == 0 ? 0 : (double)size * m * n));
  array_free(a.array);
}

/* On the offload route, one side lies on the device. */
static void dcopy_trial(void) {
  int n = any_size();
  int incx = (int)random_between(-3, 3);
  int incy = (int)random_between(-3, 3);
  bool up = random_between(0, 1);
  check_case("%d, increments %d and %d, up %d", n, incx, incy, up);
  Operand x = {array_random(1 + (int64_t)n * abs(incx)), 0, 0};
  Operand y = {array_random(1 + (int64_t)n * abs(incy)), 0, 0};
  Operand expected = clone_of(y);
  for (int i = 0; i < n; i++)
    on_host(&expected)[(incy < 0 ? i - n + 1 : i) * (int64_t)incy] =
        on_host(&x)[(incx < 0 ? i - n + 1 : i) * (int64_t)incx];
  bool mixed = route == HPLGPU_ROUTE_OFFLOAD;
  uint64_t before = hplgpu_route_count(route).calls;
  HPL_dcopy(n, mixed && !up ? array_upload(&x.array) : on_route(&x), incx,
            mixed && up ? array_upload(&y.array) : on_route(&y), incy);
  CHECK(agree(y, expected));
  CHECK(hplgpu_route_count(route).calls - before == (n > 0));
  array_free(x.array);
}

#define ON_ROUTE(name, trial_function, wanted)                                                     \
  static void name(void) {                                                                         \
    for (int trial = 0; trial < TRIALS; trial++) {                                                 \
      take(wanted, trial);                                                                         \
      trial_function();                                                                            \
    }                                                                                              \
  }

ON_ROUTE(dgemm_on_the_cpu, dgemm_trial, HPLGPU_ROUTE_CPU)
ON_ROUTE(dtrsm_on_the_cpu, dtrsm_trial, HPLGPU_ROUTE_CPU)
ON_ROUTE(dcopy_on_the_cpu, dcopy_trial, HPLGPU_ROUTE_CPU)
ON_ROUTE(dgemm_on_the_device, dgemm_trial, HPLGPU_ROUTE_DEVICE)
ON_ROUTE(dtrsm_on_the_device, dtrsm_trial, HPLGPU_ROUTE_DEVICE)
ON_ROUTE(dcopy_on_the_device, dcopy_trial, HPLGPU_ROUTE_DEVICE)
ON_ROUTE(dgemm_offloaded, dgemm_trial, HPLGPU_ROUTE_OFFLOAD)
ON_ROUTE(dtrsm_offloaded, dtrsm_trial, HPLGPU_ROUTE_OFFLOAD)
ON_ROUTE(dcopy_across_the_bus, dcopy_trial, HPLGPU_ROUTE_OFFLOAD)

/* Large enough to have its odd edges split off, and to be staged by several threads. */
static void large_ragged_product(void) {
  enum { M = 1301, N = 1103, K = 801 };
  for (int wanted = HPLGPU_ROUTE_DEVICE; wanted <= HPLGPU_ROUTE_OFFLOAD; wanted++) {
    take(wanted, 0);
    hplgpu_set_memory_limit(128 << 20);
    Operand a = operand_of(HplRowMajor, HplTrans, M, K);
    Operand b = operand_of(HplRowMajor, HplNoTrans, K, N);
    Operand c = operand_of(HplRowMajor, HplNoTrans, M, N);
    Operand expected = clone_of(c);
    cblas_dgemm(CblasRowMajor, CblasTrans, CblasNoTrans, M, N, K, -1, on_host(&a), a.ld,
                on_host(&b), b.ld, 1, on_host(&expected), c.ld);
    HPL_dgemm(HplRowMajor, HplTrans, HplNoTrans, M, N, K, -1, on_route(&a), a.ld, on_route(&b),
              b.ld, 1, on_route(&c), c.ld);
    CHECK(agree(c, expected));
    array_free(a.array);
    array_free(b.array);
  }
}

/* The operands begin at one address, and change between calls. */
static void tiles_are_reused_only_where_they_are_the_same(void) {
  enum { N = 100 };
  for (int trial = 0; trial < TRIALS; trial += 5) {
    take(HPLGPU_ROUTE_OFFLOAD, trial);
    Array x = array_random(2L * N * N);
    int trans = (int)random_between(HplNoTrans, HplTrans);
    int ldb = N + (int)random_between(0, 1);
    int k = (int)random_between(1, 12);
    for (int call = 0; call < 2; call++, cblas_dscal((int)x.count, -0.5, x.host, 1)) {
      Operand c = operand_of(HplColumnMajor, HplNoTrans, N, N);
      Operand expected = clone_of(c);
      cblas_dgemm(CblasColMajor, CblasNoTrans, trans, N, N, k, 1, x.host, N, x.host, ldb, 1,
                  on_host(&expected), c.ld);
      HPL_dgemm(HplColumnMajor, HplNoTrans, trans, N, N, k, 1, x.host, N, x.host, ldb, 1,
                on_host(&c), c.ld);
      CHECK(agree(c, expected));
    }
    array_free(x);
  }
}

static enum hplgpu_route route_of_product(int m, int n, int k) {
  Array x = array_random((int64_t)m * k + (int64_t)k * n + (int64_t)m * n);
  uint64_t before = hplgpu_route_count(HPLGPU_ROUTE_CPU).calls;
  HPL_dgemm(HplColumnMajor, HplNoTrans, HplNoTrans, m, n, k, 1, x.host, m, x.host + (int64_t)m * k,
            k, 1, x.host + (int64_t)k * (m + n), m);
  array_free(x);
  return hplgpu_route_count(HPLGPU_ROUTE_CPU).calls > before ? HPLGPU_ROUTE_CPU
                                                             : HPLGPU_ROUTE_OFFLOAD;
}

static void threshold_weighs_flops_and_bytes(void) {
  hplgpu_set_threshold(1e6);
  CHECK(route_of_product(50, 50, 50) == HPLGPU_ROUTE_CPU);
  CHECK(route_of_product(600, 600, 600) == HPLGPU_ROUTE_OFFLOAD);
  CHECK(route_of_product(2000, 2000, 2) == HPLGPU_ROUTE_CPU); /* many flops, but more bytes */
}

static char told[512];

static void remember_error(enum hplgpu_error kind, const char *message, void *context) {
  *(enum hplgpu_error *)context = kind;
  snprintf(told, sizeof told, "%s", message);
}

static bool was_told(const char *words) {
  bool found = strstr(told, words);
  if (!found) printf("# the message was \"%s\"\n", told);
  told[0] = '\0';
  return found;
}

static void illegal_arguments_are_named(void) {
  enum hplgpu_error kind = 0;
  double x[16] = {7};
  hplgpu_set_error_handler(remember_error, &kind);
  HPL_dgemm(0, HplNoTrans, HplNoTrans, 2, 2, 2, 1, x, 2, x, 2, 0, x, 2);
  CHECK(was_told("HPL_dgemm: ORDER is 0"));
  HPL_dgemm(HplRowMajor, HplNoTrans, 114, 2, 2, 2, 1, x, 2, x, 2, 0, x, 2);
  CHECK(was_told("TRANSB is 114"));
  HPL_dgemm(HplRowMajor, HplNoTrans, HplNoTrans, 2, 2, -1, 1, x, 2, x, 2, 0, x, 2);
  CHECK(was_told("K is -1"));
  HPL_dgemm(HplRowMajor, HplNoTrans, HplNoTrans, 2, 2, 3, 1, x, 2, x, 2, 0, x, 2);
  CHECK(was_told("LDA is 2, but must be at least 3"));
  HPL_dgemm(HplColumnMajor, HplNoTrans, HplNoTrans, 2, 2, 2, 1, x, 2, NULL, 2, 0, x, 2);
  CHECK(was_told("B is NULL"));
  HPL_dtrsm(HplRowMajor, 0, HplLower, HplNoTrans, HplUnit, 2, 2, 1, x, 2, x, 2);
  CHECK(was_told("HPL_dtrsm: SIDE is 0"));
  HPL_dtrsm(HplRowMajor, HplLeft, HplLower, HplNoTrans, HplUnit, 2, 3, 1, x, 2, x, 2);
  CHECK(was_told("LDB is 2"));
  HPL_dcopy(2, NULL, 1, x, 1);
  CHECK(was_told("HPL_dcopy: X is NULL"));
  CHECK(kind == HPLGPU_ILLEGAL_ARGUMENT && x[0] == 7);
  hplgpu_set_error_handler(NULL, NULL);
}

static void mixed_operands_are_refused(void) {
  enum hplgpu_error kind = 0;
  Array x = array_random(4);
  double *device = array_upload(&x);
  hplgpu_set_error_handler(remember_error, &kind);
  HPL_dgemm(HplRowMajor, HplNoTrans, HplNoTrans, 2, 2, 2, 1, x.host, 2, device, 2, 0, device, 2);
  CHECK(was_told("HPL_dgemm: the result lies on the device"));
  HPL_dtrsm(HplRowMajor, HplLeft, HplLower, HplNoTrans, HplUnit, 2, 2, 1, device, 2, x.host, 2);
  CHECK(was_told("HPL_dtrsm: the result lies on the host"));
  CHECK(kind == HPLGPU_ILLEGAL_ARGUMENT);
  hplgpu_set_error_handler(NULL, NULL);
  array_free(x);
}

enum { SQUARE = 40 };

static void *add_square_often(void *argument) {
  double *x = argument;
  for (int i = 0; i < 20; i++)
    HPL_dgemm(HplRowMajor, HplNoTrans, HplNoTrans, SQUARE, SQUARE, SQUARE, 1, x, SQUARE, x, SQUARE,
              1, x + (int64_t)SQUARE * SQUARE, SQUARE);
  return NULL;
}

static void threads_take_turns(void) {
  take(HPLGPU_ROUTE_OFFLOAD, 0);
  Array arrays[3] = {array_random(2L * SQUARE * SQUARE)};
  pthread_t threads[3];
  for (int t = 1; t < 3; t++) {
    arrays[t] = array_clone(arrays[0]);
    pthread_create(&threads[t], NULL, add_square_often, arrays[t].host);
  }
  add_square_often(arrays[0].host);
  for (int t = 1; t < 3; t++) {
    pthread_join(threads[t], NULL);
    CHECK(arrays_agree(arrays[0], arrays[t], 0));
    array_free(arrays[t]);
  }
  array_free(arrays[0]);
}

static bool small_calls_are_right(void) {
  const double a[] = {2, 0, 1, 4};
  double c[4];
  double x[4];
  HPL_dgemm(HplRowMajor, HplNoTrans, HplNoTrans, 2, 2, 2, 1, a, 2, a, 2, 0, c, 2);
  HPL_dcopy(4, c, 1, x, 1);
  HPL_dtrsm(HplRowMajor, HplLeft, HplLower, HplNoTrans, HplNonUnit, 2, 2, 1, a, 2, x, 2);
  return c[2] == 6 && c[3] == 16 && memcmp(x, a, sizeof a) == 0;
}

static bool holds_in_a_child(bool (*claim)(void)) {
  pid_t child = fork();
  if (child == 0) {
    alarm(120);
    _exit(!claim());
  }
  int status = -1;
  return waitpid(child, &status, 0) == child && status == 0;
}

static void small_calls_open_no_gpu(void) {
  hplgpu_release();
  hplgpu_set_threshold(1e9);
  CHECK(small_calls_are_right());
  CHECK(backend.search == GPU_NOT_LOOKED_FOR);
  CHECK(holds_in_a_child(small_calls_are_right));
}

static bool all_calls_take_the_cpu(void) {
  hplgpu_set_threshold(0);
  uint64_t before = hplgpu_route_count(HPLGPU_ROUTE_CPU).calls;
  bool right = small_calls_are_right();
  hplgpu_release();
  const char *why = hplgpu_why_no_gpu();
  return right && hplgpu_route_count(HPLGPU_ROUTE_CPU).calls == before + 3 && why &&
         strstr(why, "forked");
}

static double *parents_device_memory;

static bool device_operands_are_refused(void) {
  enum hplgpu_error kind = 0;
  double x = 0;
  hplgpu_set_error_handler(remember_error, &kind);
  HPL_dcopy(1, parents_device_memory, 1, &x, 1);
  return kind == HPLGPU_DEVICE_FAILURE && was_told("forked");
}

static void a_child_is_told_that_it_has_no_device_memory(void) {
  Array x = array_random(1);
  parents_device_memory = array_upload(&x);
  CHECK(holds_in_a_child(device_operands_are_refused));
  array_free(x);
}

/* The lock is held as another thread's offload would hold it. */
static void small_calls_and_forks_do_not_wait_for_the_gpu(void) {
  take(HPLGPU_ROUTE_OFFLOAD, 0);
  CHECK(small_calls_are_right());
  hplgpu_set_threshold(1e9);
  backend_lock();
  alarm(240);
  CHECK(small_calls_are_right());
  CHECK(holds_in_a_child(all_calls_take_the_cpu));
  alarm(0);
  backend_unlock();
  CHECK(hplgpu_why_no_gpu() == NULL);
}

int main(void) {
  static const Test tests[] = {
      TEST(dgemm_on_the_cpu),
      TEST(dtrsm_on_the_cpu),
      TEST(dcopy_on_the_cpu),
      TEST(illegal_arguments_are_named),
      GPU_TEST(dgemm_on_the_device),
      GPU_TEST(dtrsm_on_the_device),
      GPU_TEST(dcopy_on_the_device),
      GPU_TEST(dgemm_offloaded),
      GPU_TEST(dtrsm_offloaded),
      GPU_TEST(dcopy_across_the_bus),
      GPU_TEST(large_ragged_product),
      GPU_TEST(tiles_are_reused_only_where_they_are_the_same),
      GPU_TEST(threshold_weighs_flops_and_bytes),
      GPU_TEST(threads_take_turns),
      GPU_TEST(mixed_operands_are_refused),
      TEST(small_calls_open_no_gpu),
      GPU_TEST(small_calls_and_forks_do_not_wait_for_the_gpu),
      GPU_TEST(a_child_is_told_that_it_has_no_device_memory),
  };
  return RUN_TESTS(tests);
}
