/* What is reported before the first test: the libraries, the machine and the plan. */
#include "hpl/xhpl/report/parts.h"

#include "gpu/core/link.h"
#include "hpl/solver/comm/mpi/transport.h"
#include "hpl/xhpl/machine/job.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Calls `visit` for each library in use. */
static void each_library(void (*visit)(const char *name, const char *version)) {
  GpuLibraries found = gpu_libraries();
  const char *const libraries[][2] = {{"mpi", world_library()}, {"blas", found.blas},
                                      {"cuda", found.cuda},     {"driver", found.driver},
                                      {"cublas", found.cublas}, {"nccl", gpu_link_version()}};
  for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
    if (libraries[i][1][0]) visit(libraries[i][0], libraries[i][1]);
}

static void print_library(const char *name, const char *version) {
  printf("%-7s %s\n", name, version);
}

void report_version(void) {
  GpuInfo first;
  const char *why_none = NULL;
  int gpus = gpu_list(&first, 1, &why_none);
  (void)gpu_link_why_not(); /* loads NCCL */
  printf("xhpl (hpl-cublas) %s\n", PACKAGE_VERSION);
  each_library(print_library);
  print_library("gpu", gpus > 0 ? first.name : why_none ? why_none : "none");
}

static void put_library(const char *name, const char *version) {
  figures(BOTH, strchr(version, ' ') ? "%s=\"%s\"" : "%s=%s", name, version);
}

static void put_rank(int r, const RankInfo *rank) {
  json_begin_rank(r, rank);
  figures(LOG, "rank=%d host=%s", r, rank->host);
  figures(LOG_IF_KNOWN, "gpu=\"%s\" pci=%s", rank->gpu.name, rank->gpu.pci);
  figures(BOTH, "threads=%d cpus=%s", rank->threads, rank->cpus);
  figures(LOG_IF_KNOWN, "uuid=%s\n", rank->gpu.uuid);
  json_model(&rank->gpu);
  json_end();
}

static void put_environment(void) {
  figures(LOG, "environment");
  json_begin_array("environment");
  for (int i = 0; i < VARIABLE_COUNT; i++) {
    const char *value = getenv(VARIABLES[i].name);
    const char *given = environment_given()->values[i];
    figures(LOG, "%s=%.15s", VARIABLES[i].name, value ? value : "unset");
    json_begin_object(NULL);
    json_text("name", VARIABLES[i].name);
    json_text("value", value);
    json_text("given", given[0] ? given : NULL);
    json_end();
  }
  json_end();
  figures(LOG, "\n");
}

void report_run(const Machine *machine, char **argv) {
  GpuLibraries libraries = gpu_libraries();
  json_begin_record("run");
  json_text("version", PACKAGE_VERSION);
  json_bool("writes_findings", true);
  json_time("start", job_run_start());
  json_text("job_id", job_id()[0] ? job_id() : NULL);
  figures(LOG_IF_KNOWN, "job_id=%s job_seconds_left=%.0f\n", job_id(),
          isfinite(job_seconds_left()) ? job_seconds_left() : NAN);
  json_begin_array("command");
  for (; *argv; argv++) json_text(NULL, *argv);
  json_end();
  json_begin_array("ranks");
  for (int r = 0; r < machine->world->size; r++) put_rank(r, &machine->ranks[r]);
  json_end();
  json_begin_object("libraries");
  each_library(put_library);
  json_end();
  figures(LOG_IF_KNOWN, "cublas_math=%s\n", libraries.math_mode);
  put_environment();
  json_tuning(gpu_tuning());
  json_end_record();
}

void report_transports(const Options *options) {
  const Transports *chosen = transports();
  const int *links = chosen->links;
  int all = 0;
  for (int kind = TRANSPORT_AUTO + 1; kind < TRANSPORTS; kind++) all += links[kind];
  if (all == 0) return;
  say("links peer=%d nccl=%d mpi=%d staged=%d", links[TRANSPORT_PEER], links[TRANSPORT_NCCL],
      links[TRANSPORT_MPI], links[TRANSPORT_STAGED]);
  for (int kind = 0; kind < TRANSPORTS; kind++) {
    const PathTiming *timing = &chosen->timings[kind];
    if (timing->pairs > 0)
      say("timed path=%s pairs=%d gbs=%.3g staged_gbs=%.3g", TRANSPORT_NAMES[kind], timing->pairs,
          timing->direct_rate / 1e9, timing->staged_rate / 1e9);
  }
  if (chosen->links_without_peer_access > 0)
    say("note: the cards have no peer access on links=%d, so those take another path",
        chosen->links_without_peer_access);
  if (links[TRANSPORT_STAGED] > 0 && chosen->mpi_claims_cuda &&
      options->transport != TRANSPORT_STAGED)
    say("note: this MPI says that it is CUDA-aware; if it is, --transport mpi may be faster than "
        "staged");
}

static void say_backend(const Machine *machine, const Plan *plan, const Options *options) {
  bool whole = plan->threshold == rint(plan->threshold) && fabs(plan->threshold) < 1e6;
  /* Under --accept each stage opens a transport of its own, so none has been chosen yet. */
  bool not_open = options->accept && machine->use_gpu;
  figures(LOG, "backend=%s math=%s transport=%s eps=%e", machine->use_gpu ? "gpu" : "cpu",
          math_name(options->mxp, options->math == MATH_EMULATED),
          not_open ? TRANSPORT_NAMES[options->transport] : transports()->name, 0x1p-53);
  figures(LOG, whole ? "threshold=%.1f\n" : "threshold=%g\n", plan->threshold);
}

static void say_machine_notes(const Machine *machine, const Options *options) {
  GpuLibraries libraries = gpu_libraries();
  if (!machine->use_gpu && options->backend == BACKEND_AUTO)
    say("note: running on the CPU, because %s", machine->ranks[0].why_no_gpu);
  say_models(machine, options);
  if (libraries.ignored_switches[0])
    say("note: ignoring %s, which would change cuBLAS's arithmetic", libraries.ignored_switches);
  char text[MESSAGE_BYTES];
  for (int i = 0; i < VARIABLE_COUNT; i++)
    if (!VARIABLES[i].warns && machine_tell_override(machine, i, text, sizeof text))
      say("note: %s", text);
  if (!machine->use_gpu && options->transport != TRANSPORT_AUTO)
    say("note: --transport applies to GPUs; the CPU uses plain MPI");
  for (int r = 0; r < machine->world->size; r++) {
    if (!machine->ranks[r].why_no_telemetry[0]) continue;
    say("note: no telemetry from rank=%d and perhaps others: %s", r,
        machine->ranks[r].why_no_telemetry);
    break;
  }
}

static void say_tiles(const Plan *plan) {
  for (int grid = 0; grid < plan->p.count; grid++) {
    Tile tile = plan->tiles[grid];
    int p = plan->p.values[grid];
    int q = plan->q.values[grid];
    if (tile.nodes > 1 && tile.p)
      say("grid p=%d q=%d nodes=%d node_p=%d node_q=%d", p, q, tile.nodes, tile.p, tile.q);
    else if (tile.nodes > 1)
      say("grid p=%d q=%d nodes=%d: ranks are placed by PMAP alone, since %s", p, q, tile.nodes,
          plan->file ? "the file gives it and there is no -p or -q"
                     : "the nodes have different numbers of them");
  }
}

static void say_assumptions(const Machine *machine, const Plan *plan) {
  double for_nccl = 0;
  for (int grid = 0; grid < plan->p.count; grid++)
    for_nccl = fmax(for_nccl, machine_nccl_estimate(machine, plan_ranks(plan, grid)));
  if (machine->gpus_assumed)
    say("note: assuming GPUs of the model %s with gpu_memory=%s each, because %s",
        card_profile() ? card_profile()->name : "h100",
        size_text(machine->request.gpu_memory_limit), machine->ranks[0].why_no_gpu);
  if (for_nccl > 0)
    say("note: assuming that NCCL takes nccl_memory=%s of each GPU; a real run may choose another "
        "N",
        size_text(for_nccl));
}

static void json_list(const char *key, const List *list) {
  json_integers(key, list->values, list->count);
}

static void json_tiles(const char *key, const Plan *plan, bool rows) {
  json_begin_array(key);
  for (const Tile *tile = plan->tiles; tile < plan->tiles + plan->p.count; tile++)
    json_number(NULL, tile->p ? (double)(rows ? tile->p : tile->q) : NAN);
  json_end();
}

void json_plan(const Machine *machine, const Plan *plan, const char *input) {
  json_begin_record("plan");
  json_text("input", input);
  json_list("n", &plan->n);
  json_list("nb", &plan->nb);
  json_list("p", &plan->p);
  json_list("q", &plan->q);
  json_tiles("node_p", plan, true);
  json_tiles("node_q", plan, false);
  json_bool("gpus_assumed", machine->gpus_assumed);
  json_list("pfact", &plan->pfact);
  json_list("nbmin", &plan->nbmin);
  json_list("ndiv", &plan->ndiv);
  json_list("rfact", &plan->rfact);
  json_list("bcast", &plan->bcast);
  json_list("depth", &plan->depth);
  figures(JSON, "pmap=%d threshold=%g swap=%d swap_threshold=%d", plan->pmap, plan->threshold,
          plan->variant.swap, plan->variant.swap_threshold);
  figures(JSON, "l1=%d u=%d equil=%d align=%d", plan->variant.l1, plan->variant.u,
          plan->variant.equil, plan->variant.align);
  json_number("tests", plan_test_count(plan));
  json_end_record();
}

void report_start(const Machine *machine, const Findings *binding, const Plan *plan,
                  const Options *options, char **argv) {
  output_lock();
  classic_banner(options->mxp);
  say_backend(machine, plan, options);
  report_run(machine, argv);
  report_transports(options);
  say_machine_notes(machine, options);
  for (int i = 0; i < binding->count; i++)
    say("%s %s", finding_prefix(&binding->items[i]), binding->items[i].message);
  say("input=\"%s\" tests=%.0f", plan->file ? plan->file : "", plan_test_count(plan));
  for (int i = 0; i < plan->note_count; i++) say("note: %s", plan->notes[i]);
  say_tiles(plan);
  say_assumptions(machine, plan);
  if (!options->probe && !options->accept) classic_parameters(plan);
  json_plan(machine, plan, plan->file);
  report_criteria(options);
  json_findings(machine, binding);
  output_unlock();
}
