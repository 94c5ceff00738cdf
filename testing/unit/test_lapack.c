/* hplgpu_dgetrf, hplgpu_dgetrs and hplgpu_dgesv on every route. */
#include "testing/unit/lapack_trial.h"

#include "gpu/core/context.h"
#include "gpu/core/mempool.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static void shapes_on(enum hplgpu_route wanted) {
  take(wanted, SIZE_MAX);
  trials(4, 2, 90);
  trial(1, 1, 1, RANDOM);
  trial(1, 700, 0, RANDOM);
  trial(3000, 3, 0, RANDOM);
  trial(600, 600, 3, BAD_L);
  trial(530, 1100, 0, RANDOM);
}

static void on_the_cpu(void) {
  shapes_on(HPLGPU_ROUTE_CPU);
  trials(1, 130, 300);
}

static void from_host_memory(void) { shapes_on(HPLGPU_ROUTE_OFFLOAD); }
static void on_the_device(void) { shapes_on(HPLGPU_ROUTE_DEVICE); }

static void larger_than_the_memory_allowed(void) {
  take(HPLGPU_ROUTE_OFFLOAD, 1 << 20);
  trials(1, 370, 420);
  trial(400, 400, 90, WILD_ROWS);
  trial(150, 1500, 0, RANDOM);
  trial(700, 330, 0, RANDOM);
  take(HPLGPU_ROUTE_DEVICE, 1 << 20);
  trials(1, 370, 420);
  for (int i = 0; i < 2; i++) trial(150 + 550 * i, 1500 - 1170 * i, 0, RANDOM);
}

/* Row 20 of U has only that entry. The rows below it are solved first, and must not be spoiled. */
static void a_solve_divides_by_any_diagonal(void) {
  enum { N = 70, ROW = 20 };
  static const double entries[] = {0x1p-1070, INFINITY, 0, NAN};
  for (int i = 0; i < 16; i++) {
    take(HPLGPU_ROUTE_OFFLOAD, i / 8 ? 48 << 10 : SIZE_MAX);
    Operand u = operand_of(N, N, i / 4 % 2, false);
    double entry = entries[i % 4];
    double b[N] = {0};
    int ipiv[N];
    check_case("%d", i);
    for (int row = 0; row < N; row++) {
      ipiv[row] = row + 1;
      for (int j = 0; j < N; j++) {
        double *at = view_at(u.view, row, j);
        *at = j == row ? 4 : j < row || row == ROW ? 0 : *at / N;
        b[row] += *at;
      }
    }
    *view_at(u.view, ROW, ROW) = entry;
    b[ROW] = i % 4 ? 1 : entry;
    uint64_t before = calls_on(route);
    CHECK(hplgpu_dgetrs(order_of(u.view), HplNoTrans, N, 1, u.array.host, (int)u.view.ld, ipiv, b,
                        u.view.row_major ? 1 : N) == 0);
    CHECK(calls_on(route) == before + 1);
    CHECK(isnan(entry) ? isnan(b[ROW]) : b[ROW] == (i % 4 ? 1 / entry : 1));
    for (int row = i % 4 ? ROW + 1 : 0; row < N; row++) CHECK(fabs(b[row] - 1) < 1e-13);
    array_free(u.array);
  }
}

/* These would take the stand-in too long. */
static void large_and_hard(void) {
  take(HPLGPU_ROUTE_DEVICE, SIZE_MAX);
  trials(2, 1100, 1300);
  trial(5001, 5001, 5, BAD_L);
  trial(200000, 70, 0, RANDOM);
  take(HPLGPU_ROUTE_OFFLOAD, 50 << 20);
  trial(3000, 3000, 2100, WILD_ROWS);
}

static void too_little_memory_goes_to_the_cpu(void) {
  take(HPLGPU_ROUTE_OFFLOAD, 1000);
  route = HPLGPU_ROUTE_CPU;
  trial(60, 60, 2, RANDOM);
  Operand a = operand_of(60, 60, false, true);
  Operand factors = clone_of(a);
  int ipiv[60];
  uint64_t before = calls_on(HPLGPU_ROUTE_CPU);
  CHECK(hplgpu_dgetrf(HplColumnMajor, 60, 60, placed(&factors), (int)a.view.ld, ipiv) == 0);
  fetch(factors);
  check_factors(a, factors, ipiv, RANDOM);
  CHECK(calls_on(HPLGPU_ROUTE_CPU) == before + 1);
  array_free(a.array);
  array_free(factors.array);
}

/* Calls of any sizes follow each other, and each may leave its memory for the next. */
static void kept_memory_stays_within_the_limit(void) {
  enum { LIMIT = 2 << 20 };
  take(HPLGPU_ROUTE_OFFLOAD, LIMIT);
  for (int round = 0; round < 12; round++) {
    int n = (int)random_between(10, 300);
    trial(n, n, (int)random_between(1, 20000 / n), RANDOM);
    CHECK(mempool_bytes() > 0 && mempool_bytes() <= LIMIT);
  }
  trial(350, 350, 0, RANDOM);
  Array a = array_random(20L * 20);
  Array b = array_random(20L * 4000); /* beside it, the small LU must not sit in that large block */
  CHECK(hplgpu_dgesv(HplColumnMajor, 20, 4000, a.host, 20, (int[20]){0}, b.host, 20) == 0);
  array_free(a);
  array_free(b);
  CHECK(mempool_bytes() <= LIMIT);
  hplgpu_release();
  CHECK(mempool_bytes() == 0);
}

/* The largest difference between A's factors now and the given ones. */
static double factors_differ_by(Operand a, Operand expected) {
  Operand factors = clone_of(a);
  int n = (int)a.view.rows;
  int *ipiv = calloc((size_t)n, sizeof *ipiv);
  CHECK(hplgpu_dgetrf(order_of(a.view), n, n, placed(&factors), (int)a.view.ld, ipiv) == 0);
  fetch(factors);
  double largest = 0;
  for (int64_t i = 0; i < a.array.count; i++) {
    double difference = fabs(factors.array.host[i] - expected.array.host[i]);
    if (!(difference <= largest)) largest = difference;
  }
  free(ipiv);
  array_free(factors.array);
  return largest;
}

/* So that small matrices take several steps, until hplgpu_release. */
static void use_blocks_of(int nb) {
  CHECK(!hplgpu_why_no_gpu());
  for (int i = 0; i < SIZE_CLASSES; i++) {
    backend.tuning.block_sizes[NB_ONE_GPU][i] = nb;
    backend.tuning.block_sizes[NB_EMULATED][i] = 2 * nb;
  }
}

/* Only a matrix of over 512 rows has U solved for with inverses. */
static void inverses_are_used_only_where_safe(void) {
  take(HPLGPU_ROUTE_DEVICE, SIZE_MAX);
  trial(1040, 1040, 0, PARTLY_BAD_L); /* the second block of the first panel */
  trial(530, 530, 2, HIDDEN_BAD_L);
  use_blocks_of(64);
  for (Kind kind = WILD_ROWS; kind <= HIDDEN_BAD_L; kind++)
    trial(520, 200 + 80 * (int)kind, 0, kind);
  hplgpu_release();
}

/* With four blocks or more it is cut into slabs. The limit makes each of many pieces. */
static void a_host_matrix_is_factored_while_it_arrives(void) {
  take(HPLGPU_ROUTE_OFFLOAD, 2 << 20);
  use_blocks_of(32);
  trials(2, 120, 300);
  trial(128, 128, 1, RANDOM);
  trial(40, 2100, 0, RANDOM);
  trial(1, 300, 0, RANDOM);
  hplgpu_set_memory_limit(6 << 20);
  for (int i = 0; i < 3; i++) trial(2100, 130, 0, RANDOM);
  hplgpu_set_memory_limit(SIZE_MAX);
  Operand a = operand_of(200, 200, false, false);
  Operand expected = clone_of(a);
  eliminate(expected.view, (int[200]){0});
  size_t bytes = (size_t)a.array.count * sizeof(double);
  Operand pinned = a;
  pinned.array.host = memcpy(gpu_alloc(GPU_PINNED, bytes), a.array.host, bytes);
  CHECK(hplgpu_dgetrf(HplColumnMajor, 200, 200, pinned.array.host, (int)a.view.ld, (int[200]){0}) ==
        0);
  CHECK(arrays_agree(pinned.array, expected.array, 1e-10));
  gpu_free(pinned.array.host);
  array_free(a.array);
  array_free(expected.array);
  hplgpu_release();
}

/* The diagonal does not show it, and the rows above it must stay finite. */
static void an_infinity_right_of_the_diagonal_spreads_only_downwards(void) {
  enum { M = 520, N = 550 }; /* so that inverses are used */
  take(HPLGPU_ROUTE_OFFLOAD, SIZE_MAX);
  Operand a = operand_of(M, N, false, false);
  int ipiv[M];
  for (int i = 0; i < M; i++) *view_at(a.view, i, i) = M;
  *view_at(a.view, M / 2, N - 1) = INFINITY;
  CHECK(hplgpu_dgetrf(HplColumnMajor, M, N, a.array.host, (int)a.view.ld, ipiv) == 0);
  for (int i = 0; i < M; i++) CHECK(!isfinite(*view_at(a.view, i, N - 1)) == (i >= M / 2));
  array_free(a.array);
}

static void the_lu_emulates_only_when_asked(void) {
  enum { N = 300 };
  take(HPLGPU_ROUTE_DEVICE, SIZE_MAX);
  use_blocks_of(64);
  if (!(backend.engines & CARD_INT8)) return;
  Operand a = operand_of(N, N, false, true);
  Operand exact = clone_of(a);
  eliminate(exact.view, (int[N]){0});
  hplgpu_set_mantissa_bits(30);
  CHECK(factors_differ_by(a, exact) < 1e-10);
  hplgpu_set_emulation(16 << 20);
  double error = factors_differ_by(a, exact);
  CHECK(error > 1e-9 && error < 1e-4);

  /* Many products of the second are declined by the device, and all of the last by the host. */
  uint64_t before[] = {hplgpu_emulation_declined(), calls_on(HPLGPU_ROUTE_EMULATED)};
  hplgpu_set_mantissa_bits(0);
  trial(N, N, 100, RANDOM);
  trial(N, N, 3, WILD_ROWS);
  take(HPLGPU_ROUTE_OFFLOAD, 800 << 10);
  trial(N, N, 0, RANDOM);
  hplgpu_set_emulation(1000);
  trial(N, N, 0, RANDOM);
  CHECK(hplgpu_emulation_declined() == before[0] && calls_on(HPLGPU_ROUTE_EMULATED) == before[1]);
  array_free(a.array);
  array_free(exact.array);
  hplgpu_release();
}

/* Only a solve that fetches its factors in blocks has products that could be emulated. */
static void a_solve_never_emulates(void) {
  enum { N = 300 };
  take(HPLGPU_ROUTE_OFFLOAD, SIZE_MAX);
  use_blocks_of(N + 4); /* one panel, so the LU has no update */
  if (!(backend.engines & CARD_INT8)) return;
  hplgpu_set_mantissa_bits(24);
  hplgpu_set_emulation(16 << 20);
  Operand a = operand_of(N, N, false, false);
  Operand factors = clone_of(a);
  Operand pivots = operand_of(N, 1, false, false);
  CHECK(hplgpu_dgetrf(HplColumnMajor, N, N, factors.array.host, (int)a.view.ld,
                      (int *)pivots.array.host) == 0);
  hplgpu_set_memory_limit(1 << 20);
  solve_with(a, &factors, &pivots, false, 20, WILD_COLUMNS); /* for random right-hand sides */
  array_free(a.array);
  array_free(factors.array);
  array_free(pivots.array);
  hplgpu_set_mantissa_bits(0);
  hplgpu_release();
}

static int errors;
static char last_error[512];

static void note_error(enum hplgpu_error kind, const char *message, void *context) {
  (void)kind, (void)context;
  errors++;
  strncpy(last_error, message, sizeof last_error - 1);
}

static void illegal_arguments_give_their_places(void) {
  double a[] = {1, 2, 3, 4};
  double b[] = {5, 6};
  int p[] = {1, 2};
  const int by = HplColumnMajor;
  CHECK(hplgpu_dgetrf(by, -1, 2, a, 2, p) == -2); /* without a handler it is only printed */
  errors = 0;
  hplgpu_set_error_handler(note_error, NULL);
  const int found[][2] = {{1, hplgpu_dgetrf(0, 2, 2, a, 2, p)},
                          {3, hplgpu_dgetrf(by, 2, -1, a, 2, p)},
                          {4, hplgpu_dgetrf(by, 2, 2, NULL, 2, p)},
                          {5, hplgpu_dgetrf(HplRowMajor, 1, 2, a, 1, p)},
                          {6, hplgpu_dgetrf(by, 2, 2, a, 2, NULL)},
                          {2, hplgpu_dgetrs(by, 0, 2, 1, a, 2, p, b, 2)},
                          {4, hplgpu_dgetrs(by, HplTrans, 2, -1, a, 2, p, b, 2)},
                          {7, hplgpu_dgetrs(by, HplTrans, 2, 1, a, 2, (int[]){1, 3}, b, 2)},
                          {7, hplgpu_dgetrs(by, HplTrans, 2, 1, a, 2, (int[]){0, 1}, b, 2)},
                          {9, hplgpu_dgetrs(by, HplTrans, 2, 1, a, 2, p, b, 1)},
                          {2, hplgpu_dgesv(by, -1, 1, a, 2, p, b, 2)},
                          {7, hplgpu_dgesv(by, 2, 1, a, 2, p, NULL, 2)},
                          {0, hplgpu_dgetrf(by, 0, 2, NULL, 1, NULL)},
                          {0, hplgpu_dgetrs(by, HplTrans, 2, 0, NULL, 2, NULL, NULL, 2)}};
  for (size_t i = 0; i < sizeof found / sizeof *found; i++) CHECK(found[i][1] == -found[i][0]);
  CHECK(hplgpu_dgesv(by, 2, 1, a, 2, p, b, 1) == -8 &&
        strstr(last_error, "hplgpu_dgesv: LDB is 1"));
  CHECK(errors == 13 && a[0] == 1 && b[0] == 5);
  CHECK(hplgpu_dgesv(by, 2, 0, a, 2, p, NULL, 2) == 0 && a[0] == 2 && p[0] == 2);
  hplgpu_set_error_handler(NULL, NULL);
}

static void set_parts(void *to) {
  backend.blocks = to, backend.mempool = to, backend.queues = to, backend.offload = to;
  backend.emulation = to, backend.own_gemm = to, backend.transfers = to;
}

/* The lock is held as another thread's large call would hold it, which may be freeing any part of
 * the backend. */
static void a_small_call_neither_opens_the_gpu_nor_waits_for_it(void) {
  hplgpu_release();
  take(HPLGPU_ROUTE_CPU, SIZE_MAX);
  hplgpu_set_threshold(1e9);
  backend_lock();
  void *nowhere = mmap(NULL, 1 << 16, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  set_parts(nowhere);
  alarm(240);
  double a[] = {0, 2, 4, 0};
  double b[] = {8, 6};
  CHECK(hplgpu_dgesv(HplColumnMajor, 2, 1, a, 2, (int[2]){0}, b, 2) == 0 && b[0] == 3 && b[1] == 2);
  alarm(0);
  set_parts(NULL);
  munmap(nowhere, 1 << 16);
  backend_unlock();
  CHECK(backend.search == GPU_NOT_LOOKED_FOR);
}

/* Counts the wrong solutions of systems on both sides of the threshold. */
static void *solve_many(void *wrong) {
  enum { MOST = 60 };
  double a[MOST * MOST];
  double b[MOST];
  int ipiv[MOST];
  for (int n = 1; n <= MOST; n += 3) {
    for (int i = 0; i < n * n; i++) a[i] = 1 + (i / n + i % n == n - 1);
    for (int i = 0; i < n; i++) b[i] = n + 1;
    *(int *)wrong += hplgpu_dgesv(HplColumnMajor, n, 1, a, n, ipiv, b, n) != 0;
    for (int i = 0; i < n; i++) *(int *)wrong += !(fabs(b[i] - 1) < 1e-12);
  }
  return NULL;
}

static void threads_may_call_at_once(void) {
  pthread_t threads[3];
  int wrong[3] = {0};
  for (int on_gpu = 0; on_gpu < 2; on_gpu++) {
    take(on_gpu ? HPLGPU_ROUTE_OFFLOAD : HPLGPU_ROUTE_CPU, SIZE_MAX);
    for (int i = 0; i < 3; i++) pthread_create(&threads[i], NULL, solve_many, &wrong[i]);
    for (int i = 0; i < 3; i++) CHECK(pthread_join(threads[i], NULL) == 0 && wrong[i] == 0);
  }
}

/* For test_lapack.py, which has the stand-in fail: the result is right, or said to be none. */
static int solve_once(const char *where) {
  enum { MOST = 130 };
  bool on_device = strcmp(where, "device") == 0;
  bool split = strcmp(where, "split") == 0;
  int n = split ? MOST : 20;
  take(HPLGPU_ROUTE_OFFLOAD, on_device ? SIZE_MAX : split ? 200 << 10 : 64 << 10);
  hplgpu_set_error_handler(note_error, NULL);
  if (!on_device) use_blocks_of(split ? 16 : 4); /* so that it arrives in slabs */
  if (errors) return 2;
  Operand a = operand_of(n, n, false, on_device);
  Operand b = right_hand_sides(a.view, false, 1, RANDOM);
  b.on_device = false;
  if (on_device && !hplgpu_why_no_gpu() && !errors)
    a.array.device = gpu_alloc(GPU_DEVICE, (size_t)a.array.count * sizeof(double));
  double *data = errors ? NULL : placed(&a);
  if (errors) return 2;
  int info = hplgpu_dgesv(HplColumnMajor, n, 1, data, (int)a.view.ld, (int[MOST]){0}, b.array.host,
                          (int)b.view.ld);
  if (info == HPLGPU_INFO_FAILED && errors == 1) return 4;
  for (int i = 0; i < n; i++)
    if (info || errors || !(fabs(b.array.host[i] - (i == 0)) < 1e-10)) return 1;
  return calls_on(HPLGPU_ROUTE_CPU) ? 3 : 0;
}

int main(int argc, char **argv) {
  static const Test tests[] = {TEST(on_the_cpu),
                               TEST(illegal_arguments_give_their_places),
                               TEST(a_small_call_neither_opens_the_gpu_nor_waits_for_it),
                               TEST(threads_may_call_at_once),
                               GPU_TEST(from_host_memory),
                               GPU_TEST(on_the_device),
                               GPU_TEST(larger_than_the_memory_allowed),
                               GPU_TEST(a_solve_divides_by_any_diagonal),
                               GPU_TEST(too_little_memory_goes_to_the_cpu),
                               GPU_TEST(kept_memory_stays_within_the_limit),
                               GPU_TEST(inverses_are_used_only_where_safe),
                               GPU_TEST(a_host_matrix_is_factored_while_it_arrives),
                               GPU_TEST(an_infinity_right_of_the_diagonal_spreads_only_downwards),
                               GPU_TEST(the_lu_emulates_only_when_asked),
                               GPU_TEST(a_solve_never_emulates),
                               GPU_TEST(large_and_hard)};
  const char *how = argc > 1 ? argv[1] : "";
  if (strcmp(how, "once") == 0) _exit(solve_once(argc > 2 ? argv[2] : ""));
  if (argc > 2) run_only(argv[2]);
  return run_tests(tests, sizeof tests / sizeof *tests - (strcmp(how, "small") == 0));
}
