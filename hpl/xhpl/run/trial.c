#include "hpl/xhpl/run/trial.h"

#include "hpl/solver/comm/buffer.h"
#include "hpl/xhpl/base/say.h"
#include "hpl/xhpl/judge/round.h"
#include "hpl/xhpl/report/report.h"
#include "hpl/xhpl/watch/activity.h"

#include <math.h>
#include <stdatomic.h>
#include <string.h>

static atomic_bool errors_are_fatal;
static char first_failure[300];
static bool gpu_ended_run;

static void on_backend_error(enum hplgpu_error kind, const char *message, void *context) {
  (void)context;
  if (errors_are_fatal || kind == HPLGPU_ILLEGAL_ARGUMENT) {
    Telemetry seen;
    if (telemetry_stop(&seen)) report_last_telemetry(&seen);
    /* A leaf that gives up, or NCCL, may only be telling of another rank's failure. */
    gpu_ended_run = kind == HPLGPU_DEVICE_FAILURE && !strstr(message, "gave up") &&
                    !strcasestr(message, "nccl");
    fatal(STATUS_DEVICE, "%s", message);
  }
  if (first_failure[0]) return;
  snprintf(first_failure, sizeof first_failure, "%s", message);
  complain_as_rank("%s", message);
}

void trial_handle_errors(void) { hplgpu_set_error_handler(on_backend_error, NULL); }
void set_gpu_errors_fatal(bool are_fatal) { errors_are_fatal = are_fatal; }
bool gpu_errors_are_fatal(void) { return errors_are_fatal; }
bool trial_gpu_ended_run(void) { return gpu_ended_run; }
const char *trial_first_failure(void) { return first_failure[0] ? first_failure : NULL; }

void explain_out_of_memory(const Problem *requested, const Problem *placed, Budget budget,
                           char *text, size_t capacity) {
  Needs needs = solver_needs(placed);
  int used = snprintf(text, capacity, "does not fit in memory: each rank would need");
  if (placed->placement != PLACE_HOST)
    used +=
        snprintf(text + used, capacity - (size_t)used,
                 " device_bytes_needed=%.0f (%s) with device_bytes_available=%.0f (%s), and",
                 needs.device, size_text(needs.device), budget.device, size_text(budget.device));
  used += snprintf(text + used, capacity - (size_t)used,
                   " host_bytes_needed=%.0f (%s) with host_bytes_available=%.0f (%s);", needs.host,
                   size_text(needs.host), budget.host, size_text(budget.host));
  if (isfinite(budget.together))
    used += snprintf(text + used, capacity - (size_t)used,
                     " the GPU and the host have shared_bytes_available=%.0f together;",
                     budget.together);
  snprintf(text + used, capacity - (size_t)used, " largest_n=%d",
           (int)max64(0, largest_order(*requested, budget)));
}

/* A small solve of the same kind loads the kernels, which would otherwise happen on the clock. It
 * is skipped when the last one was alike. */
static void warm_up(const Problem *problem, Grid *grid, Budget budget) {
  static Problem last;
  Problem small = *problem;
  int64_t blocks = problem->p > 1 || problem->force_exchange ? 2 * max64(small.p, small.q) : 16;
  small.n = (int)min64(min64(small.n, blocks * small.nb), max64(16384, 2L * small.nb));
  if (small.placement == PLACE_HOST) small.n = (int)min64(small.n, 2L * small.nb);
  if (small.placement == PLACE_SPLIT) small.placement = PLACE_AUTO;
  if (!small.use_gpu || !place_problem(&small, budget)) return;
  /* The ranks must agree: one that the last grid left out remembers an earlier warm-up. */
  if (group_all(grid->all, small.n == last.n && small.nb == last.nb && small.p == last.p &&
                               small.q == last.q && small.placement == last.placement &&
                               small.mxp == last.mxp))
    return;
  last = small;
  Benchmark *benchmark = benchmark_open(&small, grid);
  if (!benchmark) return;
  benchmark->method->generate(benchmark);
  benchmark->method->solve(benchmark);
  benchmark_close(benchmark);
}

static Result blank_result(const Problem *problem) {
  Result result = {.problem = *problem,
                   .round = 1,
                   .verdict = VERDICT_SKIPPED,
                   .gflops = NAN,
                   .timing = {.seconds = NAN, .lu_seconds = NAN},
                   .check = check_not_made((Fault){.resolution = NAN})};
  clock_gettime(CLOCK_REALTIME, &result.start);
  result.end = result.start;
  return result;
}

/* Only what the sensors saw is kept of the round. */
static Result device_failure(const Result *round) {
  Result result = blank_result(&round->problem);
  result.round = round->round;
  result.has_telemetry = round->has_telemetry;
  result.telemetry = round->telemetry;
  result.verdict = VERDICT_FAILED;
  result.device_failed = true;
  result.unsupported = gpu_is_unsupported();
  snprintf(result.reason, sizeof result.reason, "the GPU failed: %s",
           first_failure[0] ? first_failure : "the rank has none");
  return result;
}

static bool has_lost_gpu(const Problem *problem) {
  return problem->use_gpu && (gpu_failed() || hplgpu_why_no_gpu());
}

static void warn_once(const char *slowdown) {
  static const char *told;
  if (!slowdown || slowdown == told) return;
  complain("warning: on host=%s %s", host_name(), slowdown);
  told = slowdown;
}

/* The communication buffer stays as it is from the last test, if this one can afford that. */
static void reserve_buffer(const Problem *problem, Budget budget) {
  Needs needs = solver_needs(problem);
  double left = fmin(budget.device, budget.together - needs.host) - needs.device;
  buffer_reserve(world_comm(), (size_t)needs.messages, (size_t)(needs.messages + fmax(left, 0)));
}

void trial_open(Trial *trial, const Problem *requested, Grid *grid, Budget budget) {
  Problem problem = *requested;
  bool fits = place_problem(&problem, budget);
  *trial = (Trial){.grid = grid, .blank = blank_result(&problem)};
  trial->blank.position = (Position){grid->column->me, grid->row->me};
  char *reason = trial->blank.reason;
  set_gpu_errors_fatal(grid->all->size > 1);
  activity_phase("allocation");
  if (!fits) {
    explain_out_of_memory(requested, &problem, budget, reason, sizeof trial->blank.reason);
  } else if (!has_lost_gpu(&problem)) {
    hplgpu_set_memory_limit(
        (size_t)fmin(budget.device, budget.together - solver_needs(&problem).host));
    reserve_buffer(&problem, budget);
    warm_up(&problem, grid, budget);
    activity_phase("allocation");
    trial->benchmark = benchmark_open(&problem, grid);
    activity_step();
    if (!trial->benchmark)
      snprintf(reason, sizeof trial->blank.reason,
               "the system refused host_bytes_needed=%.0f on some rank, though they seemed free",
               solver_needs(&problem).host);
    else
      warn_once(trial->benchmark->system->slowdown);
  }
}

static void add_count(RouteUse *use, struct hplgpu_count count, double sign) {
  use->calls += sign * (double)count.calls;
  use->flops += sign * count.flops;
}

static void count_routes(Result *result, double sign) {
  result->declined += sign * (double)hplgpu_emulation_declined();
  add_count(&result->own_gemm, hplgpu_own_gemm_count(), sign);
  for (int route = 0; route < ROUTES; route++)
    add_count(&result->routes[route], hplgpu_route_count((enum hplgpu_route)route), sign);
}

/* FNV-1a. */
static uint64_t fingerprint_of(const double *x, int64_t n) {
  uint64_t hash = 14695981039346656037ULL;
  for (int64_t i = 0; i < 8 * n; i++)
    hash = (hash ^ ((const unsigned char *)x)[i]) * 1099511628211ULL;
  return hash;
}

Result trial_solve(Trial *trial) {
  Result result = trial->blank;
  const Problem *problem = &trial->blank.problem;
  result.round = ++trial->rounds;
  if (has_lost_gpu(problem)) return device_failure(&result);
  if (!trial->benchmark) return result;

  trial->benchmark->method->generate(trial->benchmark);
  count_routes(&result, -1);
  group_barrier(trial->grid->all);
  if (problem->use_gpu) telemetry_start();
  clock_gettime(CLOCK_REALTIME, &result.start);
  activity_solve(problem_flops(problem));
  if (can_show_stragglers(problem)) paces_start(trial->grid->all, &trial->benchmark->watch);
  result.timing = trial->benchmark->method->solve(trial->benchmark);
  paces_stop();
  activity_solve(0);
  clock_gettime(CLOCK_REALTIME, &result.end);
  result.has_telemetry = telemetry_stop(&result.telemetry);
  count_routes(&result, 1);
  for (int route = HPLGPU_ROUTE_DEVICE; route < ROUTES; route++)
    result.own_gpu_flops += result.routes[route].flops;
  group_sum(trial->grid->all, (double *)result.routes, 2L * ROUTES);
  group_sum(trial->grid->all, (double *)&result.own_gemm, 2);
  group_sum(trial->grid->all, &result.declined, 1);
  result.gflops = problem_flops(problem) / result.timing.seconds / 1e9;

  result.check = trial->benchmark->method->check(trial->benchmark);
  if (!result.timing.stopped) {
    result.fingerprint = fingerprint_of(trial->benchmark->solution, problem->n);
    result.differs = trial->first_fingerprint && result.fingerprint != trial->first_fingerprint;
  }
  judge_answer(&result);
  if (result.verdict != VERDICT_FAILED) trial->first_fingerprint = result.fingerprint;
  return has_lost_gpu(problem) ? device_failure(&result) : result;
}

Estimate trial_estimate(Trial *trial) {
  const Problem *problem = &trial->blank.problem;
  Estimate estimate = {
      .problem = *problem, .projection = {NAN, NAN}, .gflops = NAN, .gpu_watts = NAN};
  if (trial->benchmark && !has_lost_gpu(problem)) {
    trial->benchmark->method->generate(trial->benchmark);
    if (problem->use_gpu) telemetry_start();
    estimate.projection = trial->benchmark->method->project(trial->benchmark);
    Telemetry seen;
    if (telemetry_stop(&seen)) estimate.gpu_watts = seen.mean_watts;
  }
  estimate.device_failed = has_lost_gpu(problem);
  if (!estimate.device_failed)
    estimate.gflops = problem_flops(problem) / estimate.projection.seconds / 1e9;
  Result outcome = estimate.device_failed ? device_failure(&trial->blank) : trial->blank;
  memcpy(estimate.reason, outcome.reason, sizeof estimate.reason);
  return estimate;
}

void trial_close(Trial *trial) {
  if (trial->benchmark) benchmark_close(trial->benchmark);
  trial->benchmark = NULL;
  set_gpu_errors_fatal(false);
}
