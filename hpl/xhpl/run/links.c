/* Opens the transport for every link that the plan's grids have, or that a probe tests. */
#include "hpl/xhpl/run/run.h"

#include "hpl/solver/comm/mpi/transport.h"
#include "hpl/xhpl/input/resolve.h"
#include "hpl/xhpl/judge/setup.h"
#include "hpl/xhpl/report/report.h"
#include "hpl/xhpl/run/pairs.h"
#include "hpl/xhpl/run/trial.h"
#include "hpl/xhpl/watch/activity.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

enum { TRIAL_SECONDS = 600, PATIENCE_SECONDS = 30, MIN_TIMED_ORDER = 8192 };

static void mark_others(bool *partners, const Group *group) {
  for (int m = 0; m < group->size; m++) partners[group->world_rank[m]] |= m != group->me;
}

static void mark_pairs(bool *partners, const Links *links, int me) {
  for (int i = 0; i < links->count; i++)
    for (int end = 0; end < 2; end++)
      partners[links->pairs[i].ends[end]] |= links->pairs[i].ends[!end] == me;
}

/* Between them the patterns and the pivots use every pair of a process row, and of a column. */
static void mark_grids(bool *partners, const Machine *machine, const Plan *plan,
                       const Options *options) {
  for (int index = 0; index < plan->p.count; index++) {
    Grid *grid = plan_grid(plan, machine, index);
    if (options->probe) {
      Links links = pair_up(machine, grid, (Ranks){0});
      mark_pairs(partners, &links, machine->world->me);
      links_free(&links);
    } else if (grid) {
      mark_others(partners, grid->row);
      mark_others(partners, grid->column);
    }
    grid_free(grid);
  }
}

/* A test of the hardware must not go round a slow path. And a smaller solve would be over before
 * the paths had been timed. */
static bool chooses_by_speed(const Plan *plan, const Options *options) {
  const Orders *given = &options->orders;
  if (options->probe || options_are_strict(options)) return false;
  if (options->automatic && given->n.count == 0) return true;
  const List *orders = given->n.count > 0 ? &given->n : &plan->n;
  for (int i = 0; i < orders->count; i++)
    if (orders->values[i] >= MIN_TIMED_ORDER || given->shares[i] > 0) return true;
  return false;
}

/* The solver knows no hosts. The text lasts until the next call. */
static const char *with_failing_rank(const Machine *machine, const char *refusal) {
  static char text[sizeof transports()->refusal + sizeof machine->ranks->host + 32];
  const LinkFailure *failure = transports()->refused_for;
  if (!failure) return refusal;
  snprintf(text, sizeof text, "rank=%d host=%s: %s", failure->rank,
           machine->ranks[failure->rank].host, refusal);
  return text;
}

const char *open_links(const Machine *machine, const Plan *plan, const Links *pairs,
                       const Options *options) {
  const RankInfo *me = &machine->ranks[machine->world->me];
  bool communicates = (plan || pairs) && machine->use_gpu && machine->world->size > 1 &&
                      options->each != EACH_RANK && !options->dry_run;
  bool *partners = communicates ? allocate((size_t)machine->world->size, sizeof *partners) : NULL;
  if (communicates && plan) mark_grids(partners, machine, plan, options);
  if (communicates && pairs) mark_pairs(partners, pairs, machine->world->me);
  TransportRequest request = {.wanted = (TransportKind)options->transport,
                              .chunk_bytes = (size_t)options->chunk / 256 * 256,
                              .partners = partners,
                              .node = me->node,
                              .gpu = me->gpu,
                              .patience = options->timeout > 0
                                              ? fmin(PATIENCE_SECONDS, options->timeout / 2)
                                              : PATIENCE_SECONDS,
                              .by_speed = plan && chooses_by_speed(plan, options)};
  /* This one needs no library, and the most host memory. */
  if (machine->gpus_assumed) request.wanted = TRANSPORT_STAGED;
  set_gpu_errors_fatal(communicates); /* the others would wait for a rank that failed */
  /* NCCL connects inside calls that wait for ever for a rank that has failed. */
  const char *phase = activity_now().phase;
  if (communicates) activity_limit(TRIAL_SECONDS);
  const char *why_not = transport_open(machine->world, machine->use_gpu, request, transports());
  activity_limit(0);
  activity_phase(phase);
  set_gpu_errors_fatal(false);
  free(partners);
  return why_not ? with_failing_rank(machine, why_not) : NULL;
}

bool close_links(const Machine *machine) {
  transport_close(machine->world->comm, transports());
  return group_all(machine->world, !machine->team || !gpu_failed());
}

Findings judge_open_links(const Machine *machine, const char *refusal, LinkEvidence *evidence) {
  Findings findings = judge_transport(machine, refusal);
  if (!refusal && !findings_are_strict()) return findings;
  LinkEvidence own = {0};
  observe_trials(evidence ? evidence : &own);
  findings_take(&findings, judge_links(machine, &own, report_diagnoses()));
  return findings;
}
