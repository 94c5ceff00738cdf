/* --dry-run: where each test's matrix would live and how long it would take, without solving. */
#include "hpl/xhpl/run/runner.h"

#include "gpu/core/probe.h"
#include "hpl/xhpl/base/say.h"
#include "hpl/xhpl/input/runtime.h"
#include "hpl/xhpl/judge/inventory.h"
#include "hpl/xhpl/report/report.h"

#include <math.h>

/* For what a stage of --accept does not time: opening links, allocating, warming up, checking. */
static const double STAGE_OVERHEAD_SECONDS = 1;

/* Cards with more memory also have more bandwidth: most can read theirs 15 to 40 times a second. */
static const double MEMORY_TEST_SECONDS = 3;

static void describe(const Machine *machine, const Options *options, const Problem *requested,
                     Budget budget) {
  Problem problem = *requested;
  if (place_problem(&problem, budget)) {
    report_memory(&problem, NULL, solve_runtime(machine, options, &problem));
    advise(machine, &problem);
  } else {
    char too_large[400];
    explain_out_of_memory(requested, &problem, budget, too_large, sizeof too_large);
    report_memory(&problem, too_large, NAN);
  }
}

static void describe_plan(const Machine *machine, const Plan *plan, const Options *options) {
  int lines = 0;
  for (int grid = 0; grid < plan->p.count && lines < MAX_SIZES; grid++) {
    Budget budget = machine_budget(machine, plan_ranks(plan, grid));
    report_budget(plan->p.values[grid], plan->q.values[grid], budget);
    Cursor cursor = {.of[BY_GRID] = grid};
    do {
      Problem problem = problem_at(plan, options, machine->use_gpu, cursor);
      describe(machine, options, &problem, budget);
    } while (++lines < MAX_SIZES && plan_advance(plan, &cursor, BY_DEPTH));
  }
  double sizes = plan_test_count(plan) / plan_combinations(plan, BY_DEPTH + 1);
  if (lines < sizes) say("dry run: sizes_not_shown=%.0f", sizes - lines);
}

Status dry_run(const Machine *machine, const Plan *plan, const Options *options) {
  describe_plan(machine, plan, options);
  report_total_runtime(plan_runtime(machine, plan, options));
  if (options->write_input && !report_input(plan, NULL, options)) return STATUS_BAD_INPUT;
  return output_failed() ? STATUS_BAD_INPUT : STATUS_OK;
}

/* The ranks that are planned for, which may be more than were started. */
typedef struct {
  int ranks, node_size;
} Job;

static Job job_of(const Machine *machine, const Plan *settled, const Options *options) {
  Job job = {machine->world->size, usual_node_size(machine)};
  for (int grid = 0; grid < settled->p.count; grid++)
    job.ranks = (int)max64(job.ranks, plan_ranks(settled, grid));
  if (job.ranks == machine->world->size) return job;
  int64_t tile = (int64_t)options->node_p * options->node_q;
  if (tile || options->expect_gpus)
    job.node_size = (int)min64(job.ranks, tile ? tile : options->expect_gpus);
  else if (is_root(machine))
    say("note: assuming ranks_per_node=%d; --expect-gpus gives another number", job.node_size);
  return job;
}

/* With all ranks, as the test itself would on a sound machine. False with a message in `error`. */
static bool plan_solves(Plan *plan, Machine *machine, Options *options, Job job, char *error) {
  machine_form_teams(machine, (Each)options->each, NULL);
  if (options->each == EACH_NODE && job.ranks > machine->world->size) {
    options->p.count = options->q.count = 1;
    suitable_grid(job.node_size, options->p.values, options->q.values);
  }
  return plan_resolve_grids(plan, options, machine, error) &&
         plan_resolve(plan, options, machine, error) == STATUS_OK;
}

/* With all ranks. Returns its seconds. */
static double describe_stage(Machine *machine, const Plan *given, const Options *given_options,
                             AcceptStage stage, Job job) {
  static Options options; /* these two are large */
  static Plan plan;
  char error[MESSAGE_BYTES];
  PlannedStage planned = {.stage = stage};
  planned.needed = accept_needs(given_options, stage, machine->use_gpu, job.ranks, job.node_size);
  accept_options(&options, given_options, stage, machine->use_gpu, true);
  plan = *given;
  AcceptStage test = accept_test_of(stage);
  bool solves = false;
  bool has_plan = false;
  if (planned.needed && stage != ACCEPT_INVENTORY) {
    planned.seconds = STAGE_OVERHEAD_SECONDS;
    if (test == ACCEPT_LINKS) {
      planned.message_bytes = (double)probe_copy_bytes(accept_probe_order(&options));
    } else if (test == ACCEPT_MEMORY) {
      planned.seconds = MEMORY_TEST_SECONDS;
    } else if (test == ACCEPT_SMS) {
      planned.seconds = accept_sm_seconds(given_options);
    } else if (test == ACCEPT_PROBE) {
      /* Each is timed after as long a warm-up; three copies get a quarter of the time each. */
      planned.probe_order = accept_probe_order(&options);
      planned.seconds += 2 * (PROBE_GEMMS + 0.75) * options.duration;
    } else {
      solves = true;
      planned.rounds = options.repeat;
      has_plan = plan_solves(&plan, machine, &options, job, error);
      if (has_plan) planned.seconds += plan_runtime(machine, &plan, &options);
    }
  }
  if (is_root(machine)) {
    report_planned_stage(&planned);
    if (has_plan) describe_plan(machine, &plan, &options);
    if (solves && !has_plan) say("dry run: this stage could not run: %s", error);
  }
  return planned.seconds;
}

Status dry_run_acceptance(Machine *machine, const Plan *given, const Plan *settled,
                          const Options *given_options) {
  if (is_root(machine) && !machine->use_gpu && given_options->backend != BACKEND_CPU)
    say("note: this plans for --backend cpu; --gpu-memory plans for GPUs that are not here");
  Job job = job_of(machine, settled, given_options);
  double total = 0;
  for (AcceptStage stage = 0; stage < ACCEPT_STAGES; stage++)
    total += describe_stage(machine, given, given_options, stage, job);
  if (is_root(machine)) report_total_runtime(total);
  return output_failed() ? STATUS_BAD_INPUT : STATUS_OK;
}
