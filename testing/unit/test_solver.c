/* The solver as a library: matrices of the test's own, in its own memory. It is linked with neither
 * MPI nor the benchmark, and once more with the stand-in for CUDA, which needs MPI. */
#include "testing/unit/check.h"

#include "hpl/solver/lu/lu.h"
#include "hpl/solver/lu/shape.h"

#include <dlfcn.h>
#include <math.h>
#include <string.h>

static bool on_stand_in;

static SolverOptions options_for(int64_t m, int64_t n, Placement placement) {
  return (SolverOptions){.m = m,
                         .n = n,
                         .nb = (int)random_between(1, 40),
                         .p = 1,
                         .q = 1,
                         .placement = placement,
                         .variant = {.nbmin = 4,
                                     .ndiv = 2,
                                     .rfact = (int)random_between(0, 2),
                                     .depth = (int)random_between(0, 2),
                                     .l1 = (int)random_between(0, 1),
                                     .u = (int)random_between(0, 1),
                                     .align = 8},
                         .force_exchange = random_between(0, 2) == 0};
}

/* Row-major, with a gap after each row that must stay as it is. */
static View view_in(Array *array, const SolverOptions *options, bool placed) {
  double *data = placed && options->placement == PLACE_DEVICE ? array_upload(array) : array->host;
  if (data != array->host) gpu_drain();
  return view_of(data, options->m, options->n, options->n + 3, true);
}

static Array matrix_for(const SolverOptions *options) {
  return array_random(options->m * (options->n + 3) + 1);
}

/* The largest entry of P A - L U, or infinity if a pivot or an entry of L is not what partial
 * pivoting gives. */
static double distance(View a, View factors, const int32_t *pivots) {
  double largest = 0;
  for (int64_t k = 0; k < min64(a.rows, a.cols); k++) {
    if (pivots[k] < k || pivots[k] >= a.rows) return INFINITY;
    for (int64_t j = 0; j < a.cols; j++) {
      double top = *view_at(a, k, j);
      *view_at(a, k, j) = *view_at(a, pivots[k], j);
      *view_at(a, pivots[k], j) = top;
    }
  }
  for (int64_t i = 0; i < a.rows; i++)
    for (int64_t j = 0; j < a.ld; j++) {
      double sum = i <= j || j >= a.cols ? *view_at(factors, i, j) : 0;
      for (int64_t k = 0; j < a.cols && k < min64(i, j + 1); k++)
        sum += *view_at(factors, i, k) * *view_at(factors, k, j);
      double error = fabs(sum - *view_at(a, i, j));
      if (isnan(error) || (j < min64(i, a.cols) && fabs(*view_at(factors, i, j)) > 1))
        return INFINITY;
      largest = fmax(largest, error);
    }
  return largest;
}

static void factors_any_shape(Placement placement) {
  for (int trial = 0; trial < 40; trial++) {
    Comm comm = {0};
    Grid grid = grid_of_one(&comm);
    SolverOptions options = options_for(random_between(trial > 1, 130 * (trial > 0)),
                                        random_between(trial != 1, 130 * (trial != 1)), placement);
    options.keep_factors = true;
    check_case("%d x %d, nb = %d", (int)options.m, (int)options.n, options.nb);
    Array a = matrix_for(&options);
    Array factors = array_clone(a);
    int64_t zero_column = trial % 5 == 4 ? min64(options.m, options.n) / 2 : -1;
    for (int64_t i = 0; zero_column >= 0 && i < options.m; i++)
      *view_at(view_in(&a, &options, false), i, zero_column) =
          *view_at(view_in(&factors, &options, false), i, zero_column) = 0;
    View local = view_in(&factors, &options, true);
    Lu *lu;
    if (CHECK(lu_open(&lu, &grid, &options, &local) == SOLVER_OK && lu_factor(lu) == SOLVER_OK)) {
      CHECK(lu_first_zero_pivot(lu) == zero_column);
      gpu_drain();
      if (placement == PLACE_DEVICE) array_download(factors);
      CHECK(distance(view_in(&a, &options, false), view_in(&factors, &options, false),
                     lu_pivots(lu)) < 1e-12);
    }
    lu_close(lu);
    array_free(a);
    array_free(factors);
  }
}

static void any_shape_is_factored_on_the_host(void) { factors_any_shape(PLACE_HOST); }
static void any_shape_is_factored_on_the_device(void) { factors_any_shape(PLACE_DEVICE); }

typedef struct {
  Listener listener;
  int open_spans, spans;
  double share;
} Tally;

static void count_events(Listener *self, const SolverEvent *event) {
  Tally *tally = (Tally *)self;
  tally->spans += event->kind == EVENT_SPAN_BEGIN;
  tally->open_spans += (event->kind == EVENT_SPAN_BEGIN) - (event->kind == EVENT_SPAN_END);
  if (event->kind == EVENT_PROGRESS && CHECK(event->share >= tally->share && event->share <= 1))
    tally->share = event->share;
}

static void an_appended_column_is_solved_for_while_a_listener_hears(void) {
  enum { N = 200 };
  Comm comm = {0};
  Grid grid = grid_of_one(&comm);
  Tally tally = {{.on_event = count_events}, .share = 0};
  observer_add(&comm.observer, &tally.listener);
  SolverOptions options = options_for(N, N + 1, PLACE_HOST);
  options.nb = 16;
  Array array = matrix_for(&options);
  View a = view_in(&array, &options, true);
  for (int i = 0; i < N; i++) {
    *view_at(a, i, N) = 0;
    for (int j = 0; j < N; j++) *view_at(a, i, N) += *view_at(a, i, j) * j;
  }
  Lu *lu;
  if (CHECK(lu_open(&lu, &grid, &options, &a) == SOLVER_OK)) {
    CHECK(lu_factor(lu) == SOLVER_OK && lu_back_substitute(lu) == SOLVER_OK);
    for (int j = 0; j < N; j++) CHECK(fabs(lu_system(lu)->x[j] - j) < 1e-8);
    CHECK(tally.spans > N / 16 && tally.open_spans == 0 && tally.share > 0.9);
  }
  lu_close(lu);
  array_free(array);
}

static SolverStatus status_of_opening(SolverOptions options, const View *local) {
  Comm comm = {0};
  Grid grid = grid_of_one(&comm);
  Lu *lu;
  SolverStatus status = lu_open(&lu, &grid, &options, local);
  CHECK((lu != NULL) == (status == SOLVER_OK));
  lu_close(lu);
  return status;
}

static void what_cannot_be_done_is_a_status(void) {
  const SolverOptions good = options_for(3, 3, PLACE_HOST);
  SolverOptions bad[] = {good, good, good, good, good};
  bad[0].nb = 0;
  bad[1].m = -1;
  bad[2].q = 2;
  bad[3].variant.ndiv = 1;
  bad[4].placement = PLACE_AUTO;
  CHECK(status_of_opening(good, NULL) == SOLVER_OK);
  for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
    CHECK(status_of_opening(bad[i], NULL) == SOLVER_BAD_OPTIONS);
  double entries[9];
  View too_short = view_of(entries, 2, 3, 3, true);
  View by_columns = view_of(entries, 3, 3, 3, false);
  CHECK(status_of_opening(good, &too_short) == SOLVER_BAD_OPTIONS);
  CHECK(status_of_opening(good, &by_columns) == SOLVER_BAD_OPTIONS);
#ifndef __SANITIZE_ADDRESS__ /* whose allocator ends the program instead */
  CHECK(status_of_opening(options_for(1 << 29, 1 << 29, PLACE_HOST), NULL) == SOLVER_NO_MEMORY);
  /* More bytes than a size_t can count. */
  CHECK(status_of_opening(options_for(2000000000, 2000000000, PLACE_HOST), NULL) ==
        SOLVER_NO_MEMORY);
#endif
}

/* Of the second step, whose panel ends at column 2 NB. */
static int64_t look_ahead_width(int64_t order, int nb, int depth) {
  SolverOptions options = options_for(order, order, PLACE_DEVICE);
  options.nb = nb;
  System system = {0};
  system_shape(&system, &options, NULL, (Position){0}, 1);
  Schedule schedule = {&DEFAULT_TUNING, .on_device = true, .depth = depth};
  int64_t width = step_shape(&schedule, &system.matrix, nb, order, true).cuts[0] - nb;
  CHECK(width <= widest_look_ahead(&schedule, &system.matrix));
  return width;
}

static void a_large_update_starts_with_a_cache_line(void) {
  CHECK(look_ahead_width(65536, 233, 1) == 480 - 233);
  CHECK(look_ahead_width(65536, 256, 1) == 256);
  CHECK(look_ahead_width(65536, 233, 2) == 233);
  CHECK(look_ahead_width(1000, 233, 1) == 233);
}

static int yield_depth_on_two_columns(int nb, Schedule schedule) {
  SolverOptions options = options_for(65536, 65536, PLACE_DEVICE);
  options.nb = nb;
  options.q = 2;
  System system = {0};
  system_shape(&system, &options, NULL, (Position){0}, 1);
  schedule.card = &DEFAULT_TUNING;
  schedule.on_device = true;
  return step_shape(&schedule, &system.matrix, nb, options.n, true).sms.yield_depth;
}

static void an_update_yields_rarely_only_where_its_blocks_can_keep_in_step(void) {
  int usual = DEFAULT_TUNING.turn_depth;
  CHECK(yield_depth_on_two_columns(2048, (Schedule){0}) == RARE_YIELD_DEPTH);
  CHECK(yield_depth_on_two_columns(1024, (Schedule){0}) == usual);
  CHECK(yield_depth_on_two_columns(2048, (Schedule){.nccl_sms = 16}) == usual);
  CHECK(yield_depth_on_two_columns(2048, (Schedule){.emulated = true}) == usual);
  CHECK(yield_depth_on_two_columns(2048, (Schedule){.sharing = {.count = 2, .mps = true}}) == 1);
}

static void it_is_linked_without_mpi(void) {
  CHECK(on_stand_in || !dlsym(RTLD_DEFAULT, "MPI_Init"));
}

int main(int argc, char **argv) {
  static const Test tests[] = {TEST(any_shape_is_factored_on_the_host),
                               GPU_TEST(any_shape_is_factored_on_the_device),
                               TEST(an_appended_column_is_solved_for_while_a_listener_hears),
                               TEST(what_cannot_be_done_is_a_status),
                               TEST(a_large_update_starts_with_a_cache_line),
                               TEST(an_update_yields_rarely_only_where_its_blocks_can_keep_in_step),
                               TEST(it_is_linked_without_mpi)};
  on_stand_in = argc > 0 && strstr(argv[0], "-fake");
  return RUN_TESTS(tests);
}
