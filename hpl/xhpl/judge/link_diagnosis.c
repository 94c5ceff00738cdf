#include "hpl/xhpl/judge/link_diagnosis.h"

#include <stdio.h>
#include <stdlib.h>

void observe_link(LinkObservations *all, LinkObservation one) {
  all->items = reallocate(all->items, (size_t)all->count + 1, sizeof one);
  one.round = all->round;
  all->items[all->count++] = one;
}

enum { SENDER, RECEIVER, SIDES };

/* All that one kind of observation tells of one link in one direction. */
typedef struct {
  int ends[SIDES];
  LinkObservation last;
  unsigned tested, failed; /* a bit for each round */
  bool open;               /* it has failed, and no part explains that yet */
  bool intermittent;       /* it corrupts only some messages, so one that passes clears nothing */
} Link;

static int compare_links(const LinkObservation *x, const LinkObservation *y) {
  if (x->kind != y->kind) return (int)x->kind - (int)y->kind;
  return x->from != y->from ? x->from - y->from : x->to - y->to;
}

static int by_link(const void *a, const void *b) {
  const LinkObservation *x = a;
  const LinkObservation *y = b;
  return compare_links(x, y) ? compare_links(x, y) : x->round - y->round;
}

/* A new array, with the observations of each link merged into one entry. */
static Link *links_of(LinkObservations *all, int *count) {
  Link *links = allocate((size_t)all->count, sizeof *links);
  *count = 0;
  if (all->count > 0) qsort(all->items, (size_t)all->count, sizeof *all->items, by_link);
  for (int i = 0; i < all->count; i++) {
    const LinkObservation *one = &all->items[i];
    *count += i == 0 || compare_links(one, one - 1) != 0;
    Link *link = &links[*count - 1];
    *link = (Link){{one->from, one->to},
                   *one,
                   .tested = link->tested | 1U << one->round,
                   .failed = link->failed | (unsigned)(one->outcome == LINK_FAILED) << one->round};
  }
  return links;
}

bool rounds_agree(LinkObservations *all) {
  int round = all->round;
  int count;
  Link *links = links_of(all, &count);
  bool agree = true;
  for (int i = 0; i < count; i++)
    agree &= (links[i].failed >> round & 1) == (links[i].failed << 1 >> round & 1);
  free(links);
  return agree;
}

/* A rank's egress or ingress. */
typedef struct {
  int links, passes;
  bool faulty;
  /* Of its links that are open. One is evidence against this port if its other end has been
   * cleared. */
  int failures, evidence_links, evidence_nodes, last_node;
  bool intermittent;
  const Link *slowest; /* of those that it explains, for the finding to quote */
} Port;

/* The links within nodes, or those between them. */
typedef struct {
  const Machine *machine;
  bool within;
  int round;
  Link *links;
  int count;
  Port *ports[SIDES]; /* by world rank */
  ObservationKind kind;
  Findings *findings;
} Fabric;

static int node_of(const Fabric *fabric, int rank) { return fabric->machine->ranks[rank].node; }

static Port *port_of(const Fabric *fabric, const Link *link, int side) {
  return &fabric->ports[side][link->ends[side]];
}

static bool is_cleared(const Fabric *fabric, const Link *link, int side) {
  return port_of(fabric, link, side)->passes > 0;
}

/* Noise slows a link now and then, so a slow one counts only if it stays so. Changed data always
 * does. */
static void add_link(Fabric *fabric, Link link) {
  unsigned last_two = link.tested & 3U << fabric->round >> 1;
  bool steady = link.last.round == fabric->round && (link.failed & last_two) == last_two;
  link.intermittent = link.failed && !steady && fabric->kind != OF_SPEED;
  link.open = steady || link.intermittent;
  for (int side = 0; side < SIDES; side++) {
    port_of(fabric, &link, side)->links++;
    port_of(fabric, &link, side)->passes += !link.open && link.last.outcome == LINK_PASSED;
  }
  fabric->links[fabric->count++] = link;
}

static void count_evidence(const Fabric *fabric, int side) {
  for (int r = 0; r < fabric->machine->world->size; r++) {
    Port *port = &fabric->ports[side][r];
    *port =
        (Port){port->links, port->passes, port->faulty, .last_node = -1, .slowest = port->slowest};
  }
  for (const Link *link = fabric->links; link < fabric->links + fabric->count; link++) {
    Port *port = port_of(fabric, link, side);
    port->failures += link->open;
    port->intermittent |= link->open && link->intermittent;
    bool counts = link->open || (link->last.outcome == LINK_MARGINAL && port->passes == 0);
    if (!counts || !is_cleared(fabric, link, !side)) continue;
    int node = node_of(fabric, link->ends[!side]);
    port->evidence_links++;
    port->evidence_nodes += node != port->last_node;
    port->last_node = node;
  }
}

/* One bad adapter is a smaller explanation than two bad links, unless it has mostly worked. */
static bool is_proven(const Port *port) {
  return port->failures > 0 && port->evidence_links >= 2 &&
         (port->evidence_links > port->passes || port->evidence_nodes >= 3 || port->intermittent);
}

static void mark_faulty(const Fabric *fabric, Port *port, int side) {
  for (Link *link = fabric->links; link < fabric->links + fabric->count; link++) {
    if (!link->open || port_of(fabric, link, side) != port) continue;
    if (!port->faulty || link->last.rate < port->slowest->last.rate) port->slowest = link;
    port->faulty = true;
    link->open = false;
  }
}

/* The port with the most evidence goes first, since its failures say nothing of other ports. */
static bool mark_likeliest(const Fabric *fabric) {
  Port *best = NULL;
  int best_side = 0;
  for (int side = 0; side < SIDES; side++) {
    count_evidence(fabric, side);
    for (int r = 0; r < fabric->machine->world->size; r++) {
      Port *port = &fabric->ports[side][r];
      if (!is_proven(port) || (best && port->evidence_links <= best->evidence_links)) continue;
      best = port;
      best_side = side;
    }
  }
  if (best) mark_faulty(fabric, best, best_side);
  return best;
}

static Finding *add_finding(const Fabric *fabric, Subject part, const char *subject,
                            const Link *link, Cause cause) {
  double rate = link->last.rate / 1e9;
  double bar = link->last.bar / 1e9;
  Finding *finding =
      fabric->kind == OF_SPEED
          ? findings_add_measured(fabric->findings, FINDING_SLOW_LINK, part, rate, bar,
                                  "%s ran at gigabytes_per_second=%.4g, under the bar of %.4g",
                                  subject, rate, bar)
          : findings_add(fabric->findings, FINDING_CORRUPT_LINK, part, "%s changed %s%s", subject,
                         fabric->kind == OF_TRIALS ? "the trial message of a path" : "the data",
                         link->intermittent ? ", though not every time" : "");
  /* Within a node every explanation has that node. */
  if (fabric->within) cause = CAUSE_PART;
  finding->cause = link->last.unsure ? CAUSE_UNSURE : cause;
  return finding;
}

static bool is_whole_node_faulty(const Fabric *fabric, const Port *ports, int node) {
  int faulty = 0;
  for (int r = node; r < fabric->machine->world->size; r++) {
    if (node_of(fabric, r) != node || ports[r].links == 0) continue;
    if (!ports[r].faulty) return false;
    faulty++;
  }
  return faulty > 1 && !fabric->within;
}

static void add_port_findings(const Fabric *fabric, int side) {
  static const char *const subjects[2][SIDES] = {
      {"its links to other nodes", "its links from other nodes"},
      {"its links to the node's other GPUs", "its links from the node's other GPUs"}};
  Port *ports = fabric->ports[side];
  bool *reported = allocate((size_t)fabric->machine->world->size, sizeof *reported);
  for (int r = 0; r < fabric->machine->world->size; r++) {
    int node = node_of(fabric, r);
    if (!ports[r].faulty || reported[node]) continue;
    reported[node] = is_whole_node_faulty(fabric, ports, node);
    Subject part = {.part = reported[node] ? PART_HOST : PART_RANK,
                    .rank = reported[node] ? node : r};
    add_finding(fabric, part, subjects[fabric->within][side], ports[r].slowest, CAUSE_PART);
  }
  free(reported);
}

/* With both ends cleared only the link is left. An end that is not cleared is at fault either way,
 * as itself or as an end of the link. With neither cleared, either may be sound. */
static void add_link_finding(const Fabric *fabric, const Link *link) {
  bool sender = is_cleared(fabric, link, SENDER) && !link->intermittent;
  bool receiver = is_cleared(fabric, link, RECEIVER) && !link->intermittent;
  Cause cause = sender && receiver   ? CAUSE_LINK
                : sender || receiver ? CAUSE_PART_OR_LINK
                                     : CAUSE_UNSURE;
  int side = sender && !receiver ? RECEIVER : SENDER;
  int peer = link->ends[!side];
  char subject[160];
  snprintf(subject, sizeof subject, "the link %s peer=%d peer_host=%s",
           side == SENDER ? "to" : "from", peer, fabric->machine->ranks[peer].host);
  add_finding(fabric, of_rank(link->ends[side]), subject, link, cause)->peer = peer;
}

static void close_links_of(const Fabric *fabric, const bool *ranks, bool only_intermittent) {
  for (Link *link = fabric->links; link < fabric->links + fabric->count; link++)
    if ((ranks[link->ends[SENDER]] || ranks[link->ends[RECEIVER]]) &&
        (link->intermittent || !only_intermittent))
      link->open = false;
}

/* Whether every link of this end's port has failed, and with a known culprit at its other end. */
static bool met_only_culprits(const Fabric *fabric, const Link *of, int side,
                              const bool *culprits) {
  if (culprits[of->ends[side]]) return false;
  for (const Link *link = fabric->links; link < fabric->links + fabric->count; link++)
    if (link->ends[side] == of->ends[side] && !(link->failed && culprits[link->ends[!side]]))
      return false;
  return true;
}

/* A culprit explains the failures of its links, but may hide a second fault at their other ends. */
static void add_uncleared_ends(const Fabric *fabric, const bool *culprits) {
  for (Link *link = fabric->links; link < fabric->links + fabric->count; link++)
    if (link->open && (met_only_culprits(fabric, link, SENDER, culprits) ||
                       met_only_culprits(fabric, link, RECEIVER, culprits))) {
      link->last.unsure = true;
      add_link_finding(fabric, link);
    }
}

static void diagnose_fabric(Fabric *fabric, const Link *links, int count, const bool *culprits,
                            bool *faulty) {
  int ranks = fabric->machine->world->size;
  fabric->links = allocate((size_t)count, sizeof *links);
  for (int side = 0; side < SIDES; side++)
    fabric->ports[side] = allocate((size_t)ranks, sizeof(Port));
  for (const Link *link = links; link < links + count; link++)
    if (link->last.kind == fabric->kind &&
        (node_of(fabric, link->ends[0]) == node_of(fabric, link->ends[1])) == fabric->within)
      add_link(fabric, *link);
  if (!fabric->within) add_uncleared_ends(fabric, culprits);
  close_links_of(fabric, culprits, false);
  while (mark_likeliest(fabric)) {
  }
  for (int r = 0; r < ranks; r++)
    faulty[r] |= fabric->ports[SENDER][r].faulty || fabric->ports[RECEIVER][r].faulty;
  close_links_of(fabric, faulty, true);
  for (int side = 0; side < SIDES; side++) add_port_findings(fabric, side);
  for (int i = 0; i < fabric->count; i++)
    if (fabric->links[i].open) add_link_finding(fabric, &fabric->links[i]);
  for (int side = 0; side < SIDES; side++) free(fabric->ports[side]);
  free(fabric->links);
}

void diagnose_links(const Machine *machine, LinkObservations *all, ObservationKind kind,
                    bool *culprits, Findings *findings) {
  int count;
  Link *links = links_of(all, &count);
  bool *faulty = allocate((size_t)machine->world->size, sizeof *faulty);
  for (int within = 0; within < 2; within++)
    diagnose_fabric(&(Fabric){machine, within, all->round, .kind = kind, .findings = findings},
                    links, count, culprits, faulty);
  for (int r = 0; r < machine->world->size; r++) culprits[r] |= faulty[r];
  free(faulty);
  free(links);
}
