/* Each kernel of crt.h by itself against its C twin, on a real GPU. The twin works on an array's
 * host copy and the kernel on its device copy. Whole arrays are compared, with room around the
 * results, so a write out of place fails too. */
#include "gpu/ops/launching.h"
#include "testing/unit/check.h"
#include "testing/unit/crt_twins.h"

#include <stdio.h>
#include <string.h>

/* On either side of a thread's, a warp's, a block's and a tile's share. */
static const int EDGES[] = {1, 2, 3, 4, 5, 17, 31, 32, 33, 127, 128, 129, 255, 256, 257, 700, 1029};

static int64_t some_edge(void) {
  return EDGES[random_between(0, sizeof EDGES / sizeof *EDGES - 1)];
}

/* Whole tiles for so many vectors, and perhaps a spare one. */
static int64_t room_for(int64_t vectors) {
  return round_up(vectors, CRT_TILE) + CRT_TILE * random_between(0, 1);
}

static double power_of_two(int reach) { return ldexp(1, (int)random_between(-reach, reach)); }
static double random_sign(void) { return random_between(0, 1) ? 1 : -1; }

/* Every number of moduli in turn, all of them first. */
static Crt some_crt(int trial) { return crt_constants(MAX_MANTISSA_BITS - trial % 9 * 15 / 4); }

static Array random_bytes(int64_t count) { return array_random(count / 8 + 64); }

static int32_t *integers_in(const double *data) { return (int32_t *)data; }

/* A matrix among NaNs, which any read beyond its edges would bring in. */
static View matrix_in(Array *array, int64_t rows, int64_t cols, bool row_major) {
  int64_t ld = (row_major ? cols : rows) + random_between(0, 3);
  *array = array_random(ld * ((row_major ? rows : cols) + 1) + 2);
  for (int64_t e = 0; e < array->count; e++) array->host[e] = NAN;
  return view_of(array->host + random_between(1, 2), rows, cols, ld, row_major);
}

static View uploaded(View view, Array *array) {
  view.data = array_upload(array) + (view_doubles(view) - array->host);
  return view;
}

/* What the kernel left. It takes over the device's copy. */
static Array downloaded(Array *array) {
  Array copy = array_clone(*array);
  copy.device = array->device;
  array->device = NULL;
  array_download(copy);
  return copy;
}

/* Both of these free the arrays. */
static bool same_values(Array twin, Array kernel) {
  bool same = arrays_agree(twin, kernel, 0);
  array_free(twin);
  array_free(kernel);
  return same;
}

static bool same_bytes(Array twin, Array kernel) {
  const uint8_t *expected = (uint8_t *)twin.host;
  const uint8_t *found = (uint8_t *)kernel.host;
  int64_t at = 0;
  while (at < 8 * twin.count && expected[at] == found[at]) at++;
  bool same = at == 8 * twin.count;
  if (!same) printf("# byte %lld is %d and %d\n", (long long)at, expected[at], found[at]);
  array_free(twin);
  array_free(kernel);
  return same;
}

/* Vectors from TOO_SPARSE on are declined. The kernel's sample misjudges the two before. */
enum {
  ORDINARY,
  ZEROS,
  JUST_DENSE_ENOUGH,
  SMALL_IN_PLACES,
  LARGE_IN_PLACES,
  TOO_SPARSE,
  LAST_DOMINATES,
  TOO_LARGE,
  TOO_SMALL,
  VANISHING,
  ONE_NAN,
  ONE_INFINITY,
  ODDITIES
};

static void spoil(View vector, int oddity) {
  int64_t length = vector.cols;
  int64_t kept = ceil_div(5 * length, 8) - (oddity == TOO_SPARSE);
  int64_t start = random_between(0, length - 1);
  for (int64_t k = 0; k < length; k++) {
    double *entry = view_at(vector, 0, (start + k) % length);
    if (oddity == ZEROS) *entry *= 0;
    if ((oddity == JUST_DENSE_ENOUGH || oddity == TOO_SPARSE) && k >= kept) *entry = 0;
    bool in_place = (start + k) % length % 128 == 0 && length > 1000;
    if (oddity == SMALL_IN_PLACES && in_place) *entry /= 100;
    if (oddity == LARGE_IN_PLACES && in_place) *entry *= 8;
    if (oddity == TOO_LARGE) *entry = copysign(0x1p451, *entry);
    if (oddity == TOO_SMALL) *entry = copysign(0x1p-460, *entry);
    if (oddity == VANISHING) *entry = copysign(0x1p-1070, *entry);
  }
  if (oddity == LAST_DOMINATES) *view_at(vector, 0, length - 1) *= 0x1p30;
  if (oddity == ONE_NAN) *view_at(vector, 0, start) = NAN;
  if (oddity == ONE_INFINITY) *view_at(vector, 0, start) = -INFINITY;
}

static void find_exponents_of(int64_t rows, int64_t length, bool row_major, int oddity) {
  check_case("%lld x %lld, order %d, oddity %d", (long long)rows, (long long)length, row_major,
             oddity);
  Array entries;
  View x = matrix_in(&entries, rows, length, row_major);
  for (int64_t v = 0; v < rows; v++) {
    double scale = power_of_two(400);
    for (int64_t k = 0; k < length; k++)
      *view_at(x, v, k) = random_sign() * (1.5 + random_entry()) * scale;
  }
  int64_t odd = random_between(0, 1) ? rows - 1 : random_between(0, rows - 1);
  spoil(view_rows(x, odd, 1), oddity);

  Array exponents = array_random(rows + 40);
  double longest = some_crt((int)rows).longest;
  LAUNCH(GPU_QUEUE_DEFAULT, find_exponents,
         (&(FindExponents){uploaded(x, &entries), integers_in(array_upload(&exponents)), longest}));
  twin_find_exponents(&(FindExponents){x, integers_in(exponents.host), longest});

  Array found = downloaded(&exponents);
  CHECK((integers_in(found.host)[odd] == NO_EXPONENT) == (oddity >= TOO_SPARSE));
  CHECK(same_bytes(exponents, found));
  array_free(entries);
}

static void find_exponents(void) {
  for (int trial = 0; trial < 12 * ODDITIES; trial++) {
    int oddity = trial / 2 % ODDITIES;
    int64_t rows = some_edge();
    int64_t length = trial < 2 * ODDITIES ? CRT_DEEPEST : some_edge();
    if (length == CRT_DEEPEST) rows = min64(rows, 33);
    find_exponents_of(rows, max64(length, oddity >= TOO_SPARSE ? 2 : 1), trial & 1, oddity);
  }
}

/* The lists are followed by a NO_EXPONENT, which must not count. */
static void judge_product(void) {
  DeclinedCount *count = gpu_alloc(GPU_PINNED, sizeof *count);
  *count = (DeclinedCount){0};
  for (int trial = 0; trial < 30; trial++) {
    check_case("trial %d", trial);
    Array lists[2];
    Array verdict = array_random(1);
    JudgeProduct op = {.flops = 1ULL << 50, .count = count};
    for (int side = 0; side < 2; side++) {
      int64_t length = op.lengths[side] = trial % 5 ? some_edge() : 40000;
      lists[side] = array_random(length);
      int32_t *list = integers_in(lists[side].host);
      for (int64_t v = 0; v < length; v++) list[v] = (int32_t)random_between(-500, 500);
      list[length] = NO_EXPONENT;
      if (trial % 3 == side + 1)
        list[trial & 1 ? length - 1 : random_between(0, length - 1)] = NO_EXPONENT;
      op.exponents[side] = integers_in(array_upload(&lists[side]));
    }
    op.declined = integers_in(array_upload(&verdict));
    LAUNCH(GPU_QUEUE_DEFAULT, judge_product, &op);
    array_download(verdict);
    CHECK(*integers_in(verdict.host) == (trial % 3 > 0));
    CHECK(count->calls == (uint64_t)(trial - trial / 3) && count->flops == count->calls << 50);
    array_free(lists[0]);
    array_free(lists[1]);
    array_free(verdict);
  }
  gpu_free(count);
}

/* The flag of a verdict, on both sides. */
static Array verdict_of(bool declined) {
  Array verdict = array_random(1);
  *integers_in(verdict.host) = declined;
  array_upload(&verdict);
  return verdict;
}

static View small_integers_in(Array *array, int64_t rows, int64_t cols, bool row_major) {
  View x = matrix_in(array, rows, cols, row_major);
  for (int64_t e = 0; e < rows * cols; e++)
    *view_at(x, e % rows, e / rows) = (double)random_between(-99, 99);
  return x;
}

/* Small integers make every order of summing exact. The first shape has more tiles than SMs. */
static void declined_gemm(void) {
  for (int trial = 0; trial < 20; trial++) {
    int64_t m = trial ? some_edge() : 1700;
    int64_t n = trial ? min64(some_edge(), 257) : 1700;
    int64_t k = trial ? min64(some_edge(), 129) : 17;
    check_case("%lld x %lld x %lld", (long long)m, (long long)n, (long long)k);
    Array a;
    Array b;
    Array c;
    bool declined = trial % 5 < 4;
    Array verdict = verdict_of(declined);
    Gemm g = {-2, trial % 3 * 0.5, small_integers_in(&a, m, k, trial & 1),
              small_integers_in(&b, k, n, trial & 2), small_integers_in(&c, m, n, false)};
    for (int64_t e = 0; e < c.count; e++) /* a NaN must not be read, and would hide a write */
      c.host[e] = g.beta == 0 && declined ? NAN : isnan(c.host[e]) ? 1 : c.host[e];
    DeclinedGemm op = {{g.alpha, g.beta, uploaded(g.a, &a), uploaded(g.b, &b), uploaded(g.c, &c)},
                       integers_in(verdict.device)};
    LAUNCH(GPU_QUEUE_DEFAULT, declined_gemm, &op);
    for (int64_t e = 0; declined && e < m * n; e++) {
      double *entry = view_at(g.c, e % m, e / m);
      *entry = g.beta ? g.beta * *entry : 0;
      for (int64_t l = 0; l < k; l++)
        *entry += g.alpha * *view_at(g.a, e % m, l) * *view_at(g.b, l, e / m);
    }
    Array found = downloaded(&c);
    CHECK(same_values(c, found));
    array_free(a);
    array_free(b);
    array_free(verdict);
  }
}

/* Once scaled: of every size up to the largest, and often a tie or on the edge of a residue. */
static double scaled_entry(const Crt *crt) {
  double p = crt->moduli[random_between(0, crt->count - 1)].p;
  switch (random_between(0, 7)) {
  case 0:
    return random_sign() * crt->longest;
  case 1:
    return random_sign() * 0;
  case 2:
    return (double)random_between(-300, 300) + 0.5;
  case 3:
    return p * (double)random_between(-(1LL << 40), 1LL << 40) - (double)random_between(0, 1) -
           128 * (double)random_between(0, 1);
  case 4:
    return random_sign() * (ldexp(1, (int)random_between(0, 54)) - 1);
  default:
    return ldexp(2 * random_entry() * crt->longest, (int)random_between(-60, 0));
  }
}

static void take_residues(void) {
  for (int trial = 0; trial < 48; trial++) {
    Crt crt = some_crt(trial / 4);
    int64_t rows = some_edge();
    int64_t length = trial < 6 ? CRT_DEEPEST - trial : some_edge();
    if (trial < 6) rows = min64(rows, 33);
    check_case("%lld x %lld, trial %d", (long long)rows, (long long)length, trial);
    Array entries;
    View x = matrix_in(&entries, rows, length, trial & 1);
    Array list = array_random(rows + CRT_TILE);
    int32_t *exponents = integers_in(list.host);
    for (int64_t v = 0; v < rows; v++) {
      exponents[v] = v % 7 == 3 ? NO_EXPONENT : (int32_t)random_between(-500, 500);
      for (int64_t k = 0; k < length; k++)
        *view_at(x, v, k) = v % 7 == 3 ? NAN : ldexp(scaled_entry(&crt), exponents[v]);
    }
    int64_t depth = round_up(length, CRT_DEPTH);
    Planes to = {NULL, room_for(rows) * depth, depth, trial & 2 ? LAYOUT_TILED : LAYOUT_PLAIN};
    Array residues = random_bytes(MAX_MODULI * to.stride);

    to.data = (uint8_t *)array_upload(&residues);
    LAUNCH(GPU_QUEUE_DEFAULT, take_residues,
           (&(TakeResidues){uploaded(x, &entries), integers_in(array_upload(&list)), to, crt}));
    to.data = (uint8_t *)residues.host;
    twin_take_residues(&(TakeResidues){x, exponents, to, crt});

    Array found = downloaded(&residues);
    CHECK(same_bytes(residues, found));
    array_free(entries);
    array_free(list);
  }
}

/* Some entries are small integers, whose fractions nearly cancel, or have the extreme sums. */
static void choose_sums(const Rebuild *op, int64_t i, int64_t j) {
  int64_t kind = random_between(0, 7);
  int64_t common = kind == 0 ? random_between(-2, 2) : random_between(-1, 1) * (1 << 28);
  for (int q = 0; q < op->crt.count; q++) {
    int64_t p = (int64_t)op->crt.moduli[q].p;
    int64_t sum = kind < 2 ? common : random_between(-(1 << 28), 1 << 28);
    int64_t at = sum_offset(op, q, i, j);
    if (op->sums.wide)
      ((int32_t *)op->sums.data)[at] = (int32_t)sum;
    else
      ((uint8_t *)op->sums.data)[at] =
          (uint8_t)((sum % p + p) * (op->crt.moduli[q].factors & 255) % p);
  }
}

/* They bring the rebuilt integers near the entries of c. */
static Array exponents_for(int64_t vectors, const Crt *crt) {
  Array list = array_random(round_up(vectors, CRT_TILE) / 2);
  for (int64_t v = 0; v < vectors; v++)
    integers_in(list.host)[v] = (int32_t)random_between(-9, 9) - ilogb(crt->longest);
  return list;
}

/* One rebuilding, for the twin and for a kernel. */
typedef struct {
  Array c, row_exponents, column_exponents, sums, verdict;
  Rebuild twin, kernel;
} Rebuilding;

static Rebuilding rebuilding_of(int64_t m, int64_t n, bool wide, int trial) {
  static const double scalars[][2] = {{1, 0}, {-1, 1}, {0.7, -1.3}, {-0x1p-1040, 0}, {0x1p1020, 3}};
  static const double odd_entries[] = {NAN, INFINITY, -INFINITY, 0x1p-1070};
  Crt crt = some_crt(trial);
  ResidueSums sums = {NULL, room_for(m), round_up(n, CRT_TILE), wide};
  Rebuilding r = {.row_exponents = exponents_for(m, &crt),
                  .column_exponents = exponents_for(n, &crt),
                  .sums = random_bytes(crt.count * sums.rows * sums.cols * (wide ? 4 : 1)),
                  .verdict = verdict_of(trial % 13 == 12)};
  sums.data = r.sums.host;
  View c = matrix_in(&r.c, m, n, false);
  r.twin = (Rebuild){c,
                     scalars[trial % 5][0],
                     scalars[trial % 5][1],
                     integers_in(r.row_exponents.host),
                     integers_in(r.column_exponents.host),
                     integers_in(r.verdict.host),
                     sums,
                     crt};
  for (int64_t e = 0; e < r.c.count; e++) /* a NaN would hide a write beyond the edges */
    r.c.host[e] = random_between(0, 19) ? random_entry() : odd_entries[random_between(0, 3)];
  for (int64_t j = 0; j < n; j++)
    for (int64_t i = 0; i < m; i++) choose_sums(&r.twin, i, j);

  r.kernel = r.twin;
  r.kernel.c = uploaded(c, &r.c);
  r.kernel.row_exponents = integers_in(array_upload(&r.row_exponents));
  r.kernel.column_exponents = integers_in(array_upload(&r.column_exponents));
  r.kernel.declined = integers_in(r.verdict.device);
  r.kernel.sums.data = array_upload(&r.sums);
  return r;
}

/* The kernel multiply_residues fills whole tiles, where the twin stops at the edges of c. */
static void excuse_rest_of_tiles(const Rebuild *twin, const uint8_t *found) {
  for (int q = 0; q < twin->crt.count; q++)
    for (int64_t j = 0; j < round_up(twin->c.cols, CRT_TILE); j++)
      for (int64_t i = j < twin->c.cols ? twin->c.rows : 0; i < round_up(twin->c.rows, CRT_TILE);
           i++) {
        int64_t at = sum_offset(twin, q, i, j);
        ((uint8_t *)twin->sums.data)[at] = found[at];
      }
}

/* Frees it too. */
static void compare_rebuilding(Rebuilding *r, bool multiplied) {
  Array c = downloaded(&r->c);
  Array sums = downloaded(&r->sums);
  if (multiplied) excuse_rest_of_tiles(&r->twin, (uint8_t *)sums.host);
  CHECK(same_values(r->c, c));
  CHECK(same_bytes(r->sums, sums));
  array_free(r->row_exponents);
  array_free(r->column_exponents);
  array_free(r->verdict);
}

static void rebuild(void) {
  for (int trial = 0; trial < 54; trial++) {
    int64_t m = trial < 4 ? 2047 + trial : some_edge();
    int64_t n = min64(some_edge(), 40000 / m);
    check_case("%lld x %lld, trial %d", (long long)m, (long long)n, trial);
    Rebuilding r = rebuilding_of(m, n, trial & 1, trial);
    LAUNCH(GPU_QUEUE_DEFAULT, rebuild, &r.kernel);
    twin_rebuild(&r.twin);
    compare_rebuilding(&r, false);
  }
}

/* Any bytes will do. The first vector gives the largest sum. */
static Planes planes_in(Array *array, int64_t vectors, int64_t depth) {
  Planes planes = {NULL, room_for(vectors) * depth, depth, LAYOUT_TILED};
  *array = random_bytes(MAX_MODULI * planes.stride);
  planes.data = (uint8_t *)array->host;
  for (int64_t word = 0; word < array->count; word++) /* spreads the entries' bits over all bytes */
    ((uint64_t *)planes.data)[word] *= 0x9e3779b97f4a7c15;
  for (int q = 0; q < MAX_MODULI && vectors > 2; q++)
    for (int64_t k = 0; k < depth; k++)
      planes.data[q * planes.stride + residue_offset(planes, 0, k)] = UINT8_MAX;
  return planes;
}

/* The shapes reach a second, narrower band of tiles, several tiles for each cluster, and depths on
 * either side of the ring of stages. The earlier result is larger, smaller or absent, and the
 * blocks make way in each of their manners. All share one counter, which each must leave at zero.
 */
static void multiply_residues(void) {
  static const int shapes[][3] = {
      {1, 1, 128},     {256, 256, 512},  {255, 257, 256},       {257, 129, 640}, {300, 2305, 128},
      {1300, 70, 384}, {17, 1030, 1152}, {33, 17, CRT_DEEPEST}, {3, 1030, 8192}, {4500, 2, 128},
      {5, 600, 2048},  {2, 5000, 256},   {700, 20, 128}};
  Array state = array_random(2);
  state.host[0] = state.host[1] = 0;
  double *zeros = array_upload(&state);
  for (int s = 0; s < (int)(sizeof shapes / sizeof *shapes); s++) {
    int m = shapes[s][0];
    int n = shapes[s][1];
    check_case("%d x %d x %d", m, n, shapes[s][2]);
    Array a;
    Array b;
    Rebuilding result = rebuilding_of(m, n, false, s);
    Rebuilding earlier = rebuilding_of(s % 2 ? 1029 : some_edge(), some_edge() % 300, false, s);
    MultiplyResidues twin = {.result = result.twin};
    MultiplyResidues kernel = {.result = result.kernel, .counter = (TileCounter *)zeros};
    earlier.twin.alpha = earlier.kernel.alpha = random_sign();
    earlier.twin.beta = earlier.kernel.beta = 1;
    if (s != 2) twin.earlier = earlier.twin, kernel.earlier = earlier.kernel;
    kernel.a = twin.a = planes_in(&a, m, shapes[s][2]);
    kernel.b = twin.b = planes_in(&b, n, shapes[s][2]);
    kernel.a.data = (uint8_t *)array_upload(&a);
    kernel.b.data = (uint8_t *)array_upload(&b);
    kernel.yielding = (Yielding){.reserved_sms = s % 3 == 0 ? 40 * s
                                                 : s == 4   ? 4
                                                            : 0,
                                 .released = (uint8_t *)(zeros + 1),
                                 .reservation = s != 4,
                                 .yield_depth = s % 3 == 2};
    gpu_share_sms(sm_plan_split(s % 2 ? 0 : 8)); /* so few SMs get many tiles each */
    LAUNCH(GPU_QUEUE_PANEL, multiply_residues, &kernel);
    gpu_drain();
    twin_multiply_residues(&twin);

    compare_rebuilding(&result, true);
    compare_rebuilding(&earlier, false);
    array_download(state);
    CHECK(*(uint64_t *)state.host == 0);
    array_free(a);
    array_free(b);
  }
  array_free(state);
}

int main(void) {
  static const Test tests[] = {GPU_TEST(find_exponents), GPU_TEST(judge_product),
                               GPU_TEST(declined_gemm),  GPU_TEST(take_residues),
                               GPU_TEST(rebuild),        GPU_TEST(multiply_residues)};
  bool without_last = !hplgpu_why_no_gpu() && !device_can_multiply_residues();
  if (without_last) puts("# multiply_residues is left out: it needs Hopper, and a build for it");
  return run_tests(tests, sizeof tests / sizeof *tests - without_last);
}
