/* xhpl: plan, run, report. */
#include "hpl/solver/comm/mpi/transport.h"
#include "hpl/xhpl/base/say.h"
#include "hpl/xhpl/judge/setup.h"
#include "hpl/xhpl/machine/job.h"
#include "hpl/xhpl/report/report.h"
#include "hpl/xhpl/run/run.h"
#include "hpl/xhpl/run/trial.h"
#include "hpl/xhpl/watch/activity.h"
#include "hpl/xhpl/watch/heartbeat.h"
#include "hpl/xhpl/watch/node_watch.h"

#include <stdlib.h>

/* Large, and needed until the end. */
static Options options;
static Plan plan, plan_as_read;
static Machine machine;

/* For an error that every rank has found alike. */
static Status refuse(Status status, const char *message) {
  if (is_root(&machine)) complain("error: %s", message);
  return status;
}

/* The same, for a machine on which the run cannot start. That must reach the JSON too, or the file
 * would end with an earlier run's pass. `findings` count on rank 0. */
static Status refuse_machine(Status status, const char *message, Findings findings) {
  if (is_root(&machine)) {
    if (message) complain("error: %s", message);
    report_refusal();
    report_findings(&machine, &findings);
    status_add(&status, findings_status(&findings));
  }
  findings_free(&findings);
  group_broadcast(machine.world, &status, sizeof status);
  return status;
}

static Status refuse_gpus(bool absent) {
  refuse_machine(STATUS_DEVICE, NULL, (Findings){0});
  report_dead_gpus(&machine, absent);
  return STATUS_DEVICE;
}

static Status run_mode(Status so_far) {
  if (options.accept && options.dry_run)
    return dry_run_acceptance(&machine, &plan_as_read, &plan, &options);
  if (options.accept) return run_acceptance(&machine, &plan_as_read, &options, so_far);
  if (is_root(&machine)) status_add(&so_far, take_inventory(&machine, &options));
  group_broadcast(machine.world, &so_far, sizeof so_far);
  fatal_remember(so_far);
  if (options.dry_run) return is_root(&machine) ? dry_run(&machine, &plan, &options) : STATUS_OK;
  if (options.tune) return status_of_both(so_far, run_tune(&machine, &plan, &options));
  return status_of_both(so_far,
                        (options.probe ? run_probe : run_plan)(&machine, &plan, &options, NULL));
}

static Status run_on_machine(char **argv) {
  const Group *world = machine.world;
  char error[MESSAGE_BYTES];
  if (!plan_resolve_grids(&plan, &options, &machine, error)) return refuse(STATUS_BAD_INPUT, error);
  const char *refusal = open_links(&machine, options.accept ? NULL : &plan, NULL, &options);
  if (refusal)
    return refuse_machine(STATUS_DEVICE, refusal,
                          is_root(&machine) ? judge_open_links(&machine, refusal, NULL)
                                            : (Findings){0});
  machine_measure(&machine);
  /* An acceptance test goes on with what works, and plans each stage afresh. */
  bool needs_all = options.each != EACH_RANK && !options_accept(&options);
  if (needs_all && !group_all(world, !gpu_failed())) return refuse_gpus(false);
  Status status = plan_resolve(&plan, &options, &machine, error);
  if (status == STATUS_SKIPPED && !options.accept) {
    Findings findings = {0};
    findings_add(&findings, FINDING_SKIPPED, (Subject){0}, "%s", error);
    return refuse_machine(status, error, findings);
  }
  if (status != STATUS_OK && !options.accept) return refuse(status, error);
  if (!group_all(world, !is_root(&machine) || report_open())) return STATUS_BAD_INPUT;
  Findings binding = {0};
  if (is_root(&machine)) {
    binding = judge_binding(&machine, &options);
    findings_take(&binding, judge_open_links(&machine, NULL, NULL));
    report_start(&machine, &binding, &plan, &options, argv);
  }
  status = findings_close(&binding);
  return group_all(world, !output_failed()) ? run_mode(status) : STATUS_BAD_INPUT;
}

static Status run(Group *world, char **argv) {
  char error[MESSAGE_BYTES];
  if (!plan_read(world, &options, &plan, error)) return refuse(STATUS_BAD_INPUT, error);
  /* A launcher may pass the environment on to some nodes only, so rank 0's counts for all. */
  group_broadcast(world, &options.backend, sizeof options.backend);
  group_broadcast(world, &options.gpu_threshold, sizeof options.gpu_threshold);
  group_broadcast(world, &options.gemm, sizeof options.gemm);
  gpu_choose_gemm((GemmChoice)options.gemm);
  if (options.gpu_threshold < 0) unsetenv("HPL_GPU_THRESHOLD");
  if (options.gpu_threshold >= 0) hplgpu_set_threshold(options.gpu_threshold);

  plan_as_read = plan;
  MachineRequest request = {.cpu_only = options.backend == BACKEND_CPU,
                            .needs_gpu = options_need_gpu(&options),
                            .survives_dead_gpus = options_accept(&options),
                            .inventory = options_judge_hardware(&options),
                            .telemetry = !options.no_telemetry,
                            .each = (Each)options.each,
                            .gpu_memory_limit = options.gpu_memory,
                            .dry_run = options.dry_run,
                            .transport = (TransportKind)options.transport};
  Status status = machine_open(&machine, &request) ? run_on_machine(argv) : refuse_gpus(true);
  transport_close(world->comm, transports());
  hplgpu_release();
  if (group_all(world, !trial_first_failure())) return status;
  return status_of_both(status, refuse_gpus(false));
}

static Status print_information(void) {
  if (options.help)
    options_print_help(stdout);
  else
    report_version();
  log_flush();
  return output_failed() ? STATUS_BAD_INPUT : STATUS_OK;
}

static void on_failure(SolverStatus status, const char *message) {
  if (status == SOLVER_MPI_FAILED)
    fatal(STATUS_DEVICE, "MPI failed during %s: %s", activity_now().phase, message);
  fatal(status == SOLVER_NO_MEMORY ? STATUS_SKIPPED : STATUS_DEVICE, "%s", message);
}

int main(int argc, char **argv) {
  char error[MESSAGE_BYTES];
  job_begin();
  output_guard_closed_streams();
  gpu_own_process();
  trial_handle_errors();
  bool understood = options_parse(argc, argv, &options, error);
  /* Before MPI, which may refuse to start on a login node. */
  if (understood && (options.help || options.version)) return print_information();

  findings_set_strict(options_are_strict(&options) && !options.dry_run);
  if (!environment_prepare()) {
    complain("error: there is no memory to set environment variables");
    return STATUS_SKIPPED;
  }
  Group *world = world_start(&argc, &argv, on_failure);
  activity_listen(&world->comm->observer);
  say_identify_rank(world->me);
  machine_begin(&machine, world);
  report_prepare(&machine, &plan, &options, argv);
  heartbeat_start(world);
  monitor_start(&machine, &options);
  node_watch_join(world);
  Status status;
  if (group_all(world, understood)) {
    status = run(world, argv);
  } else {
    /* Ranks may have different environments, so the first that has an error tells it. */
    if (group_min(world, understood ? world->size : world->me) == world->me)
      complain("error: %s", error);
    status = STATUS_BAD_INPUT;
  }
  report_summary((int)status);
  if (!group_all(world, !output_failed())) status = STATUS_BAD_INPUT;
  heartbeat_stop();
  monitor_stop();
  machine_close(&machine);
  world_stop(world);
  return (int)status;
}
