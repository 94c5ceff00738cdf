/* --accept's test of the links. A round in which some fail is followed by another, until two agree.
 * Each gives the nodes at the ends of those links new partners, which tells a bad node from its
 * neighbour, and both from a bad link. */
#include "hpl/xhpl/run/runner.h"

#include "hpl/xhpl/report/report.h"
#include "hpl/xhpl/run/pairs.h"

#include <stdlib.h>

enum { MAX_ROUNDS = 4, WIDENED_ROUNDS = 2, NEW_PARTNERS = 2 };

/* The links that a checksum's message may have come over. */
static void add_doubted_pairs(Ranks *further, const Diagnoses *so_far) {
  for (int i = 0; i < so_far->count; i++) {
    const Finding *finding = &so_far->items[i].finding;
    if (!so_far->items[i].open || finding->about.part != PART_RANK) continue;
    for (int j = 0; j < finding->exercised.count; j++)
      add_pair(further, finding->about.rank, finding->exercised.items[j]);
  }
}

static void add_failed_pairs(Ranks *further, const LinkObservations *seen) {
  for (int i = 0; i < seen->count; i++)
    if (seen->items[i].kind == OF_TRIALS && seen->items[i].outcome == LINK_FAILED)
      add_pair(further, seen->items[i].from, seen->items[i].to);
}

static void widen(Ranks *further, const Machine *machine, const LinkEvidence *evidence, int round) {
  bool *in_doubt = nodes_with_failed_links(evidence, machine);
  for (int i = 0; i < NEW_PARTNERS; i++)
    add_pairs_at_distance(further, machine, in_doubt, 2 + NEW_PARTNERS * round + i);
  free(in_doubt);
}

static void broadcast_pairs(const Group *world, Ranks *further) {
  group_broadcast(world, &further->count, sizeof further->count);
  further->items = reallocate(further->items, (size_t)further->count, sizeof *further->items);
  group_broadcast(world, further->items, (size_t)further->count * sizeof *further->items);
}

/* False if no pair could be tested. Where the last resort fails on some links, the others still
 * are. */
static bool run_round(const Machine *machine, const Options *options, Links *links,
                      LinkEvidence *evidence, Status *status) {
  const char *refusal = open_links(machine, NULL, links, options);
  bool is_open = !refusal || transports()->failures[TRANSPORT_STAGED].links > 0;
  if (is_open) test_links(machine, links, probe_copy_bytes(accept_probe_order(options)));
  if (!is_root(machine)) return is_open;
  status_add(status, report_and_free(machine, judge_open_links(machine, refusal, evidence)));
  if (is_open) observe_pairs(evidence, machine, options, links);
  return is_open;
}

bool run_links(const Machine *machine, const Options *options, LinkEvidence *evidence,
               Status *status) {
  const Group *world = machine->world;
  Ranks further = {0};
  Links links = {0};
  if (is_root(machine)) add_all_pairs_if_few(&further, machine);
  if (is_root(machine)) add_doubted_pairs(&further, report_diagnoses());
  if (is_root(machine)) add_failed_pairs(&further, &evidence->seen);
  bool tested = false;
  bool again = true;
  for (int round = 0; again; round++) {
    if (!close_links(machine)) {
      tested = false;
      break;
    }
    evidence->seen.round++;
    broadcast_pairs(world, &further);
    links_free(&links);
    links = pair_up(machine, NULL, further);
    tested = run_round(machine, options, &links, evidence, status);
    again = is_root(machine) && round + 1 < MAX_ROUNDS && !rounds_agree(&evidence->seen);
    if (again && round < WIDENED_ROUNDS) widen(&further, machine, evidence, round);
    group_broadcast(world, &again, sizeof again);
  }
  if (is_root(machine)) {
    report_transports(options);
    Findings findings = judge_links(machine, evidence, report_diagnoses());
    if (tested) judge_link_criterion(&findings, options, &links);
    report_links(machine, tested ? &links : &(Links){0}, &findings);
    status_add(status, findings_close(&findings));
  }
  links_free(&links);
  ranks_free(&further);
  *status = broadcast_decision(&(Runner){machine, .options = options, .decision.status = *status});
  return tested;
}
