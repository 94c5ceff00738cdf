#include "hpl/xhpl/judge/setup.h"

#include "hpl/xhpl/machine/job.h"

#include <math.h>
#include <stdlib.h>

/* The ranks that have some problem: how many, and the lowest. */
typedef struct {
  int count, first;
} Cases;

static void add_case(Cases *cases, int rank) {
  if (cases->count++ == 0) cases->first = rank;
}

static void judge_launcher(const Machine *machine, Findings *findings) {
  char text[MESSAGE_BYTES];
  if (machine_tell_wrong_launcher(machine, text, sizeof text))
    findings_add_measured(findings, FINDING_WRONG_LAUNCHER, (Subject){0}, 1, job_launcher().ranks,
                          "%s", text);
}

/* One core is enough for a lone rank whose matrix is on the GPU, and that is how Open MPI binds it
 * by default. Under --compare the finding `confined` says more. */
static bool needs_several_cores(const Machine *machine, const Options *options) {
  return !options->compare && (machine->world->size > 1 || options->placement == PLACE_HOST ||
                               options->placement == PLACE_SPLIT);
}

static void judge_cores_of_gpus(const Machine *machine, const Options *options,
                                Findings *findings) {
  const RankInfo *ranks = machine->ranks;
  Cases far = {0};
  Cases one_core = {0};
  for (int r = 0; r < machine->world->size; r++) {
    if (ranks[r].gpu_state != GPU_WORKING) continue;
    if (ranks[r].far_from_gpu) add_case(&far, r);
    if (ranks[r].bound && ranks[r].cores == 1) add_case(&one_core, r);
  }
  if (far.count)
    findings_add(
        findings, FINDING_FAR_FROM_GPU, of_rank(far.first),
        "ranks_far_from_their_gpu=%d, the first on host=%s cpus=%s pci=%s; launches and copies "
        "take longer. Try mpirun --bind-to none or srun --cpu-bind=none, in a job that has "
        "cores next to each GPU",
        far.count, ranks[far.first].host, ranks[far.first].cpus, ranks[far.first].gpu.pci);
  if (one_core.count && needs_several_cores(machine, options))
    findings_add(findings, FINDING_ONE_CORE, of_rank(one_core.first),
                 "ranks_bound_to_one_core=%d, the first on host=%s cpus=%s; the threads that drive "
                 "the GPU and move data must take turns. Try mpirun --bind-to none, or srun "
                 "--cpu-bind=none with more --cpus-per-task",
                 one_core.count, ranks[one_core.first].host, ranks[one_core.first].cpus);
}

/* The job may have too many ranks, so a node lacks GPUs only if another node has more. */
static bool lacks_gpus(const Machine *machine, int node) {
  int *gpus = allocate((size_t)machine->world->size, sizeof *gpus);
  int most = 0;
  for (int r = 0; r < machine->world->size; r++) {
    const RankInfo *rank = &machine->ranks[r];
    gpus[rank->node] +=
        (rank->gpu.name[0] && rank->gpu_owner == r) + (rank->node == r) * rank->idle_gpus;
    most = (int)max64(most, gpus[rank->node]);
  }
  bool lacks = gpus[node] < most;
  free(gpus);
  return lacks;
}

/* A strict run lists every case, since each is a part to be mended. */
static void judge_gpus(const Machine *machine, const Options *options, Findings *findings) {
  const RankInfo *ranks = machine->ranks;
  int idle = 0;
  int sharing = 0;
  for (int r = 0; r < machine->world->size; r++) {
    idle += ranks[r].node == r && !options->expect_gpus ? ranks[r].idle_gpus : 0;
    sharing += ranks[r].gpu_owner != r;
  }
  bool every = findings_are_strict();
  for (int r = 0; r < machine->world->size && idle; r++) {
    if (ranks[r].node != r || ranks[r].idle_gpus == 0) continue;
    findings_add(findings, FINDING_IDLE_GPUS, of_host(r),
                 "idle_gpus=%d, the first on host=%s; start one rank for each GPU",
                 every ? ranks[r].idle_gpus : idle, ranks[r].host);
    if (!every) break;
  }
  for (int r = 0; r < machine->world->size; r++) {
    if (ranks[r].gpu_owner == r) continue;
    findings_add(
        findings, FINDING_SHARED_GPU, of_rank(r),
        "ranks_sharing_a_gpu=%d, the first on host=%s pci=%s; they split its memory and its time",
        every ? 1 : sharing, ranks[r].host, ranks[r].gpu.pci)
        ->cause = lacks_gpus(machine, ranks[r].node) ? CAUSE_PART : CAUSE_UNSURE;
    if (!every) break;
  }
}

static void judge_watchdogs(const Machine *machine, Findings *findings) {
  const RankInfo *ranks = machine->ranks;
  Cases found = {0};
  for (int r = 0; r < machine->world->size; r++)
    if (ranks[r].gpu_state == GPU_WORKING && ranks[r].gpu.watchdog) add_case(&found, r);
  if (found.count)
    findings_add(
        findings, FINDING_WATCHDOG, of_rank(found.first),
        "ranks_with_a_display_watchdog=%d, the first on host=%s pci=%s; the driver may kill "
        "a kernel that runs for seconds, as a large update can. If a launch times out, "
        "lower NB or N, or stop the display server",
        found.count, ranks[found.first].host, ranks[found.first].gpu.pci);
}

static void judge_variables(const Machine *machine, Findings *findings) {
  char text[MESSAGE_BYTES];
  for (int i = 0; i < VARIABLE_COUNT; i++)
    if (VARIABLES[i].warns && machine_tell_override(machine, i, text, sizeof text))
      findings_add(findings, FINDING_IGNORED_VARIABLE, (Subject){0}, "%s", text);
}

Findings judge_binding(const Machine *machine, const Options *options) {
  const RankInfo *ranks = machine->ranks;
  Cases oversubscribed = {0};
  int cores_used = 0; /* on the first node */
  for (int r = 0; r < machine->world->size; r++) {
    if (ranks[r].oversubscribed) add_case(&oversubscribed, r);
    if (ranks[r].node == 0) cores_used += ranks[r].cores;
  }
  Findings findings = {0};
  judge_launcher(machine, &findings);
  judge_variables(machine, &findings);
  judge_gpus(machine, options, &findings);
  judge_watchdogs(machine, &findings);
  if (oversubscribed.count)
    findings_add(
        &findings, FINDING_OVERSUBSCRIBED, of_rank(oversubscribed.first),
        "oversubscribed_ranks=%d, the first on host=%s cpus=%s; they have more threads than cores",
        oversubscribed.count, ranks[oversubscribed.first].host, ranks[oversubscribed.first].cpus);
  if (cores_used < ranks[0].node_cores && (options->compare || !machine->use_gpu))
    findings_add(&findings, FINDING_CONFINED, of_host(0),
                 "the launcher has bound the ranks of host=%s to cores=%d of %d, which slows the "
                 "CPU; try mpirun --bind-to none",
                 ranks[0].host, cores_used, ranks[0].node_cores);
  judge_cores_of_gpus(machine, options, &findings);
  return findings;
}

static bool met_error(const LinkFailure *failure) { return failure->why[0] && !failure->corrupts; }

/* An error that every rank meets comes of how the job was started, or of the site's software. An
 * NCCL error may also be the consequence of one on another node. */
static Cause cause_of_error(const Machine *machine, const TransportFailure *path,
                            TransportKind kind) {
  bool all = true;
  bool several_nodes = false;
  for (int r = 0; r < machine->world->size; r++) {
    const LinkFailure *failure = &path->by_rank[r];
    all &= met_error(failure) || !failure->tried;
    several_nodes |= met_error(failure) && failure->peer >= 0 &&
                     machine->ranks[r].node != machine->ranks[path->first.rank].node;
  }
  return all || (several_nodes && kind == TRANSPORT_NCCL) ? CAUSE_UNSURE : CAUSE_PART;
}

/* The rank that met the error is the part exercised: its peer has done nothing yet. */
static void name_failing_rank(Finding *finding, const LinkFailure *failure, Cause cause) {
  finding->about = of_rank(failure->rank);
  finding->peer = failure->peer;
  finding->cause = cause;
  ranks_add(&finding->exercised, failure->rank);
}

static void judge_path(Findings *findings, const Machine *machine, TransportKind kind) {
  const TransportFailure *path = &transports()->failures[kind];
  Cause cause = cause_of_error(machine, path, kind);
  for (int r = 0; r < machine->world->size; r++) {
    const LinkFailure *failure = &path->by_rank[r];
    if (findings_are_strict() ? !met_error(failure) : r != path->first.rank) continue;
    char peer[32] = "";
    if (failure->peer >= 0) snprintf(peer, sizeof peer, " with peer=%d", failure->peer);
    name_failing_rank(
        findings_add(findings, FINDING_PATH_FAILED, (Subject){0},
                     "path=%s failed its trial on links=%d, as at rank=%d host=%s%s "
                     "(%s), so a slower one is used; %s",
                     TRANSPORT_NAMES[kind], path->links, r, machine->ranks[r].host, peer,
                     failure->why,
                     transport_remedy(kind, met_error(failure) ? PATH_MET_ERROR : PATH_CORRUPTS)),
        failure, cause);
  }
}

/* There is no fallback from staging through the host, or from a path that was asked for. */
static bool is_last_choice(const Machine *machine, int kind) {
  return kind == TRANSPORT_STAGED || kind == (int)machine->request.transport;
}

static void judge_timing(Findings *findings, const Machine *machine, TransportKind kind) {
  const PathTiming *timing = &transports()->timings[kind];
  double direct = timing->direct_rate / 1e9;
  double staged = timing->staged_rate / 1e9;
  findings_add_measured(
      findings, FINDING_SLOW_PATH, of_rank(timing->from), direct, staged,
      "path=%s is not used on links=%d: between rank=%d of host=%s and peer=%d of "
      "peer_host=%s it %s gbs=%.3g, and staged gave staged_gbs=%.3g; %s",
      TRANSPORT_NAMES[kind], timing->links_lost, timing->from, machine->ranks[timing->from].host,
      timing->to, machine->ranks[timing->to].host,
      direct > 0 ? "gave" : "changed a long message, which counts as", direct, staged,
      transport_remedy(kind, direct > 0 ? PATH_IS_SLOW : PATH_CORRUPTS))
      ->peer = timing->to;
}

static void judge_refusal(Findings *findings, const Machine *machine, const char *why) {
  bool tried = false;
  for (int kind = 0; kind < TRANSPORTS; kind++) {
    const TransportFailure *path = &transports()->failures[kind];
    if (path->links == 0 || !is_last_choice(machine, kind)) continue;
    tried = true;
    Cause cause = cause_of_error(machine, path, (TransportKind)kind);
    for (int r = 0; r < machine->world->size; r++)
      if (met_error(&path->by_rank[r]))
        name_failing_rank(findings_add(findings, FINDING_TRANSPORT_FAILED, (Subject){0}, "%s", why),
                          &path->by_rank[r], cause);
  }
  if (!tried) findings_add(findings, FINDING_TRANSPORT_FAILED, (Subject){0}, "%s", why);
}

Findings judge_transport(const Machine *machine, const char *refusal) {
  Findings findings = {0};
  for (int kind = 0; kind < TRANSPORTS; kind++) {
    if (transports()->failures[kind].links > 0 && !is_last_choice(machine, kind))
      judge_path(&findings, machine, (TransportKind)kind);
    if (transports()->timings[kind].links_lost > 0)
      judge_timing(&findings, machine, (TransportKind)kind);
  }
  if (refusal) judge_refusal(&findings, machine, refusal);
  return findings;
}

Findings judge_placement(const Problem *problem) {
  Findings findings = {0};
  if (problem->judges_gpu && problem->placement == PLACE_HOST)
    findings_add(&findings, FINDING_HOST_PLACEMENT, (Subject){0},
                 "at n=%d placement=host tests the GPU only with large calls, if there are any; "
                 "each test's gpu_flops gives their share",
                 problem->n);
  return findings;
}

Findings judge_time_limit(const char *what, Subject about, double projected_seconds) {
  Findings findings = {0};
  double left = job_seconds_left();
  if (projected_seconds > left)
    findings_add_measured(
        &findings, FINDING_TIME_LIMIT, about, projected_seconds, left,
        "%s will probably not end within the job's time limit: projected_seconds=%.0f, "
        "but job_seconds_left=%.0f; a solve that is cut short gives no result",
        what, ceil(projected_seconds), left);
  return findings;
}
