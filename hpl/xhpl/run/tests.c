/* Runs every test of a plan, grid by grid. */
#include "hpl/xhpl/run/runner.h"

#include "hpl/xhpl/base/say.h"
#include "hpl/xhpl/input/runtime.h"
#include "hpl/xhpl/report/report.h"

#include <stdlib.h>

/* Rank 0 alone. The first test that will not end stands for those after it. */
static void warn_of_runtime(const Runner *runner, const Problem *problem) {
  enum { LONG_SOLVE_SECONDS = 600 };
  static bool told_of_length;
  static bool told_of_limit;
  const Options *options = runner->options;
  const Machine *machine = runner->machine;
  double seconds = test_runtime(machine, options, problem);
  double solve = options->compare ? seconds : solve_runtime(machine, options, problem);
  if (options->automatic && options->orders.n.count == 0 && solve > LONG_SOLVE_SECONDS &&
      !options->accept && !told_of_length) {
    say("note: --auto chose n=%d, which will take about projected_seconds=%.0f; -N with half of "
        "that takes an eighth as long",
        problem->n, solve);
    told_of_length = true;
  }
  if (!told_of_limit)
    told_of_limit = warn_of_time_limit(machine, "the next test", about_test(problem), seconds);
}

static void run_grid(Runner *runner, int grid) {
  const Machine *machine = runner->machine;
  const Options *options = runner->options;
  Cursor cursor = {.of[BY_GRID] = grid};
  do {
    Problem problem = problem_at(runner->plan, options, machine->use_gpu, cursor);
    Problem placed = problem;
    if (is_root(machine) && place_problem(&placed, runner->budget)) {
      status_add(&runner->decision.status, advise(machine, &placed));
      fatal_remember(runner->decision.status);
      if (!options->estimate) warn_of_runtime(runner, &placed);
    }
    (options->estimate  ? run_estimate
     : options->compare ? run_comparison
                        : run_rounds)(runner, &problem);
  } while (!runner->decision.stop && plan_advance(runner->plan, &cursor, BY_NDIV));
}

/* A run that solved nothing leaves the file alone. The status counts on rank 0. */
static Status save_trace(const Machine *machine, const char *path) {
  Trace trace = trace_gather(machine->world);
  if (is_root(machine) && trace.count == 0)
    complain("warning: nothing was solved, so %s was not written", path);
  bool saved = trace.count == 0 || write_timeline(path, machine, &trace);
  free(trace.events);
  return saved ? STATUS_OK : STATUS_BAD_INPUT;
}

Status run_plan(const Machine *machine, const Plan *plan, const Options *options,
                GpuSpeed *speeds) {
  Runner runner = {.machine = machine, .plan = plan, .options = options, .speeds = speeds};
  runner.tested = allocate((size_t)machine->world->size, sizeof *runner.tested);
  if (is_root(machine) && !options->estimate && plan_test_count(plan) > 1)
    warn_of_time_limit(machine, "the tests together", (Subject){0},
                       plan_runtime(machine, plan, options));
  if (options->trace) trace_enable(machine->world);
  for (int grid = 0; grid < plan->p.count && !runner.decision.stop; grid++) {
    int p = plan->p.values[grid];
    int q = plan->q.values[grid];
    runner_take_grid(&runner, grid);
    if (is_root(machine) && p * q < machine->smallest_team)
      say("note: the grid p=%d q=%d leaves spare_ranks=%d", p, q, machine->smallest_team - p * q);
    run_grid(&runner, grid);
  }
  grid_free(runner.grid);
  if (options->trace) status_add(&runner.decision.status, save_trace(machine, options->trace));
  /* A run that has stopped early has failed already. */
  if (is_root(machine) && !runner.decision.stop && options_judge_hardware(options))
    runner_report(&runner, judge_untested_gpus(machine, runner.tested));
  if (is_root(machine) && !output_failed()) runner_conclude(&runner);
  free(runner.tested);
  runner.grid = NULL;
  return broadcast_decision(&runner);
}
