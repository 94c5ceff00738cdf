#include "testing/unit/lapack_trial.h"

#include <cblas.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

Operand operand_of(int64_t rows, int64_t cols, bool row_major, bool on_device) {
  int64_t ld = (row_major ? cols : rows) + random_between(0, 3);
  Array array = array_random((row_major ? rows : cols) * ld);
  return (Operand){array, view_of(array.host, rows, cols, ld, row_major), on_device};
}

Operand clone_of(Operand x) {
  x.array = array_clone(x.array);
  x.view.data = x.array.host;
  return x;
}

double *placed(Operand *x) { return x->on_device ? array_upload(&x->array) : x->array.host; }

void fetch(Operand x) {
  if (x.on_device) array_download(x.array);
}

static bool gaps_agree(Operand x, Operand y) {
  View lines = view_as_rows(x.view);
  for (int64_t i = 0; i < x.array.count; i++)
    if (i % lines.ld >= lines.cols && x.array.host[i] != y.array.host[i]) return false;
  return true;
}

int order_of(View v) { return v.row_major ? HplRowMajor : HplColumnMajor; }

static void scale_rows(View a, int most) {
  for (int64_t i = 0; i < a.rows; i++) {
    int exponent = (int)random_between(-most, most);
    for (int64_t j = 0; j < a.cols; j++) *view_at(a, i, j) = ldexp(*view_at(a, i, j), exponent);
  }
}

/* L U, where U has a dominant diagonal, and below its own L is -0.9 in columns [first, end) and
 * small in the others. */
static void give_bad_l(View a, int64_t first, int64_t end) {
  for (int64_t j = 0; j < a.cols; j++) {
    double sum = 0;
    for (int64_t i = 0; i < a.rows; i++) {
      double u = i < j ? random_entry() : i == j ? 4 : 0;
      *view_at(a, i, j) = u + sum;
      sum += u * (i >= first && i < end ? -0.9 : 0.01);
    }
  }
}

static void make_hard(View a, Kind kind) {
  int64_t column = min64(a.rows, a.cols) / 2;
  if (kind == WILD_ROWS) scale_rows(a, 400);
  if (kind == WILD_COLUMNS) scale_rows(view_transposed(a), 600);
  if (kind == BAD_L || kind == HIDDEN_BAD_L) give_bad_l(a, 0, a.cols);
  if (kind == PARTLY_BAD_L) give_bad_l(a, column / 2, column);
  if (kind == WITH_NAN || kind == WITH_INFINITY)
    *view_at(a, a.rows - 1, column) = kind == WITH_NAN ? NAN : INFINITY;
  for (int64_t i = 0; i < a.rows; i++) {
    if (kind == ZERO_COLUMN) *view_at(a, i, column) = 0;
    if (kind == SUBNORMAL) *view_at(a, i, column) *= 0x1p-1030;
    for (int64_t j = 0; kind == HIDDEN_BAD_L && j < a.cols; j++)
      *view_at(a, i, j) = ldexp(*view_at(a, i, j), 450 - (int)min64(3 * i, 900));
    for (int64_t j = 0; kind == TIES && j < a.cols; j++)
      *view_at(a, i, j) = copysign(1, *view_at(a, i, j));
  }
}

static void swap_rows(View a, int64_t i, int64_t k) {
  for (int64_t j = 0; j < a.cols; j++) {
    double held = *view_at(a, i, j);
    *view_at(a, i, j) = *view_at(a, k, j);
    *view_at(a, k, j) = held;
  }
}

/* A packed row-major copy of a part of v, or of its magnitudes. */
static View part_of(View v, Part part, bool magnitudes) {
  View copy = view_of(calloc((size_t)view_bytes(v), 1), v.rows, v.cols, v.cols, true);
  for (int64_t i = 0; i < v.rows; i++)
    for (int64_t j = 0; j < v.cols; j++) {
      bool kept = part == PART_ALL || (part == PART_UPPER) == (j >= i);
      double entry = kept ? *view_at(v, i, j) : part == PART_UNIT_LOWER && i == j;
      *view_at(copy, i, j) = magnitudes ? fabs(entry) : entry;
    }
  return copy;
}

/* Frees both factors. */
static View product_of(View a, View b) {
  View c =
      view_of(malloc((size_t)(a.rows * b.cols) * sizeof(double)), a.rows, b.cols, b.cols, true);
  cblas_dgemm(CblasRowMajor, a.row_major ? CblasNoTrans : CblasTrans, CblasNoTrans, (int)c.rows,
              (int)c.cols, (int)a.cols, 1, a.data, (int)a.ld, b.data, (int)b.ld, 0, c.data,
              (int)c.ld);
  free(a.data);
  free(b.data);
  return c;
}

/* P^T L U, or the same of their magnitudes. */
static View rebuilt(View factors, const int *ipiv, bool magnitudes) {
  int64_t order = min64(factors.rows, factors.cols);
  View a = product_of(part_of(view_cols(factors, 0, order), PART_UNIT_LOWER, magnitudes),
                      part_of(view_rows(factors, 0, order), PART_UPPER, magnitudes));
  for (int64_t i = order - 1; i >= 0; i--) swap_rows(a, i, ipiv[i] - 1);
  return a;
}

/* Frees the last two. */
static bool within_bound(View expected, View found, View sizes, int64_t terms) {
  bool within = true;
  for (int64_t i = 0; i < found.rows; i++)
    for (int64_t j = 0; j < found.cols; j++)
      within &= fabs(*view_at(found, i, j) - *view_at(expected, i, j)) <=
                4 * (double)terms * (DBL_EPSILON * *view_at(sizes, i, j) + DBL_TRUE_MIN);
  free(found.data);
  free(sizes.data);
  return within;
}

void eliminate(View a, int *ipiv) {
  for (int64_t k = 0; k < min64(a.rows, a.cols); k++) {
    int64_t best = k;
    for (int64_t i = k; i < a.rows; i++)
      if (fabs(*view_at(a, i, k)) > fabs(*view_at(a, best, k))) best = i;
    ipiv[k] = (int)best + 1;
    swap_rows(a, k, best);
    for (int64_t i = k + 1; i < a.rows; i++) {
      double multiplier = *view_at(a, i, k) /= *view_at(a, k, k);
      for (int64_t j = k + 1; j < a.cols; j++) *view_at(a, i, j) -= multiplier * *view_at(a, k, j);
    }
  }
}

void check_factors(Operand a, Operand factors, const int *ipiv, Kind kind) {
  int64_t order = min64(a.view.rows, a.view.cols);
  CHECK(gaps_agree(a, factors));
  if (kind == WITH_NAN || kind == WITH_INFINITY || (kind == RANDOM && order < 100)) {
    Operand expected = clone_of(a);
    int *pivots = calloc((size_t)order, sizeof *pivots);
    eliminate(expected.view, pivots);
    CHECK(memcmp(pivots, ipiv, (size_t)order * sizeof *ipiv) == 0);
    CHECK(arrays_agree(factors.array, expected.array, 1e-9));
    free(pivots);
    free(expected.array.host);
    return;
  }
  for (int64_t j = 0; j < order; j++) {
    if (!CHECK(ipiv[j] > j && ipiv[j] <= a.view.rows)) return;
    for (int64_t i = j + 1; i < a.view.rows; i++) CHECK(fabs(*view_at(factors.view, i, j)) <= 1);
  }
  CHECK(kind != TIES || ipiv[0] == 1);
  CHECK(within_bound(a.view, rebuilt(factors.view, ipiv, false), rebuilt(factors.view, ipiv, true),
                     order));
}

static void check_solution(View a, View factors, const int *ipiv, bool transposed, Operand b,
                           Operand x) {
  View sizes = rebuilt(factors, ipiv, true);
  View found = product_of(part_of(transposed ? view_transposed(a) : a, PART_ALL, false),
                          part_of(x.view, PART_ALL, false));
  sizes = product_of(transposed ? view_transposed(sizes) : sizes, part_of(x.view, PART_ALL, true));
  CHECK(within_bound(b.view, found, sizes, a.rows));
  CHECK(gaps_agree(b, x));
}

enum hplgpu_route route;

void take(enum hplgpu_route wanted, size_t memory_limit) {
  route = wanted;
  hplgpu_set_threshold(route == HPLGPU_ROUTE_CPU ? INFINITY : 0);
  hplgpu_set_memory_limit(memory_limit);
}

uint64_t calls_on(enum hplgpu_route counted) { return hplgpu_route_count(counted).calls; }

static uint64_t all_calls(void) {
  return calls_on(HPLGPU_ROUTE_CPU) + calls_on(HPLGPU_ROUTE_DEVICE) +
         calls_on(HPLGPU_ROUTE_OFFLOAD) + calls_on(HPLGPU_ROUTE_EMULATED);
}

static bool maybe_on_device(void) { return route != HPLGPU_ROUTE_CPU && random_between(0, 1); }

Operand right_hand_sides(View op, bool row_major, int nrhs, Kind kind) {
  Operand b = operand_of(op.rows, nrhs, row_major, maybe_on_device());
  for (int64_t i = 0; kind != WILD_COLUMNS && i < op.rows; i++)
    for (int64_t j = 0; j < nrhs; j++)
      *view_at(b.view, i, j) = *view_at(op, i, j % op.cols) * (double)(j + 1);
  return b;
}

void solve_with(Operand a, Operand *factors, Operand *pivots, bool transposed, int nrhs,
                Kind kind) {
  int n = (int)a.view.rows;
  Operand b =
      right_hand_sides(transposed ? view_transposed(a.view) : a.view, a.view.row_major, nrhs, kind);
  Operand x = clone_of(b);
  CHECK(hplgpu_dgetrs(order_of(a.view), transposed ? HplTrans : HplNoTrans, n, nrhs,
                      placed(factors), (int)a.view.ld, (int *)placed(pivots), placed(&x),
                      (int)x.view.ld) == 0);
  fetch(x);
  check_solution(a.view, factors->view, (int *)pivots->array.host, transposed, b, x);
  array_free(b.array);
  array_free(x.array);
}

void trial(int m, int n, int nrhs, Kind kind) {
  Operand a = operand_of(m, n, random_between(0, 1), route == HPLGPU_ROUTE_DEVICE);
  check_case("%d x %d, %d right-hand sides, kind %d, order %d", m, n, nrhs, kind, order_of(a.view));
  make_hard(a.view, kind);
  Operand factors = clone_of(a);
  Operand pivots = operand_of(m, 1, false, maybe_on_device());
  Operand b = right_hand_sides(a.view, a.view.row_major, (int)max64(nrhs, 1), kind);
  Operand x = clone_of(b);
  uint64_t before[] = {calls_on(route), all_calls()};
  int order = order_of(a.view);
  int lda = (int)a.view.ld;
  int info = nrhs ? hplgpu_dgesv(order, n, nrhs, placed(&factors), lda, (int *)placed(&pivots),
                                 placed(&x), (int)x.view.ld)
                  : hplgpu_dgetrf(order, m, n, placed(&factors), lda, (int *)placed(&pivots));
  fetch(factors);
  fetch(pivots);
  fetch(x);
  const int *ipiv = (int *)pivots.array.host;
  int first_zero = 0;
  for (int i = (int)min64(m, n); i > 0; i--)
    if (*view_at(factors.view, i - 1, i - 1) == 0) first_zero = i;
  CHECK(info == first_zero && (kind != ZERO_COLUMN || info == min64(m, n) / 2 + 1));
  check_factors(a, factors, ipiv, kind);
  CHECK(info == 0 || arrays_agree(b.array, x.array, 0));
  bool solved = nrhs > 0 && info == 0 && kind <= SUBNORMAL;
  if (solved) {
    check_solution(a.view, factors.view, ipiv, false, b, x);
    solve_with(a, &factors, &pivots, false, 1, kind);
    solve_with(a, &factors, &pivots, kind != WILD_COLUMNS && kind != SUBNORMAL, nrhs, kind);
  }
  CHECK(calls_on(route) - before[0] == 1 + 2U * solved &&
        all_calls() - before[1] == 1 + 2U * solved);
  const Operand all[] = {a, factors, pivots, b, x};
  for (size_t i = 0; i < sizeof all / sizeof *all; i++) array_free(all[i].array);
}

void trials(int rounds, int least, int most) {
  for (int round = 0; round < rounds; round++)
    for (Kind kind = 0; kind < KINDS; kind++) {
      int n = (int)random_between(least, most);
      if ((round + kind) % 2)
        trial((int)random_between(least, most), n, 0, kind);
      else
        trial(n, n, (int)random_between(1, 70), kind);
    }
}
