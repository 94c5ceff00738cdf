#include "hpl/xhpl/run/pairs.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The ranks that have a team, node by node. */
typedef struct {
  int count;
  int *ranks;
  int *starts; /* of each node's among them, and then their end */
} Nodes;

static Nodes nodes_of(const Machine *machine) {
  int size = machine->world->size;
  Nodes nodes = {0, allocate((size_t)size, sizeof(int)), allocate((size_t)size + 1, sizeof(int))};
  int listed = 0;
  for (int node = 0; node < size; node++) {
    if (machine->ranks[node].node != node) continue;
    for (int r = node; r < size; r++)
      if (machine->ranks[r].node == node && machine->ranks[r].team != NO_TEAM)
        nodes.ranks[listed++] = r;
    if (listed > nodes.starts[nodes.count]) nodes.starts[++nodes.count] = listed;
  }
  return nodes;
}

static int size_of(const Nodes *nodes, int node) {
  return nodes->starts[node + 1] - nodes->starts[node];
}

static int member_of(const Nodes *nodes, int node, int place) {
  return nodes->ranks[nodes->starts[node] + place % size_of(nodes, node)];
}

static void nodes_free(Nodes *nodes) {
  free(nodes->ranks);
  free(nodes->starts);
}

int nodes_with_teams(const Machine *machine) {
  Nodes nodes = nodes_of(machine);
  nodes_free(&nodes);
  return nodes.count;
}

void add_pair(Ranks *pairs, int a, int b) {
  ranks_add(pairs, a);
  ranks_add(pairs, b);
}

/* All ranks of two nodes meet at once, so that adapters that they share are always loaded alike.
 * With no shift each meets the one in its own place, which often shares its rail of the network. */
static void add_node_pairs(Ranks *pairs, const Nodes *nodes, int a, int b, int shift) {
  for (int i = 0; a != b && i < max64(size_of(nodes, a), size_of(nodes, b)); i++)
    add_pair(pairs, member_of(nodes, a, i), member_of(nodes, b, i + shift));
}

/* Of two nodes each is the other's next, so there the second meeting is with another place. */
static void add_ring(Ranks *pairs, const Nodes *nodes) {
  for (int node = 0; node < nodes->count; node++) {
    for (int i = 0; i < size_of(nodes, node); i++)
      for (int j = i + 1; j < size_of(nodes, node); j++)
        add_pair(pairs, member_of(nodes, node, i), member_of(nodes, node, j));
    add_node_pairs(pairs, nodes, node, (node + 1) % nodes->count, nodes->count == 2 ? node : 0);
  }
}

void add_all_pairs_if_few(Ranks *further, const Machine *machine) {
  enum { FEW_RANKS = 16 };
  Nodes nodes = nodes_of(machine);
  for (int a = 0; a < nodes.count && nodes.starts[nodes.count] <= FEW_RANKS; a++)
    for (int b = a + 1; b < nodes.count; b++)
      for (int shift = 0; shift < size_of(&nodes, b); shift++)
        add_node_pairs(further, &nodes, a, b, shift);
  nodes_free(&nodes);
}

void add_pairs_at_distance(Ranks *further, const Machine *machine, const bool *marked,
                           int distance) {
  Nodes nodes = nodes_of(machine);
  for (int node = 0; node < nodes.count; node++)
    if (marked[machine->ranks[member_of(&nodes, node, 0)].node])
      add_node_pairs(further, &nodes, node, (node + distance) % nodes.count, 0);
  nodes_free(&nodes);
}

static int next_in(const Group *group) { return group->world_rank[(group->me + 1) % group->size]; }

static void add_neighbours(Ranks *pairs, const Machine *machine, const Grid *grid) {
  int me = machine->world->me;
  int mine[2] = {grid ? next_in(grid->row) : me, grid ? next_in(grid->column) : me};
  int *all = group_gather(machine->world, mine, sizeof mine, true);
  for (int i = 0; i < 2 * machine->world->size; i++) add_pair(pairs, i / 2, all[i]);
  free(all);
}

static bool has_rank(Ranks ranks, int rank) {
  for (int i = 0; i < ranks.count; i++)
    if (ranks.items[i] == rank) return true;
  return false;
}

/* Each pair once, in the order in which they were planned. */
static Links links_of(const Machine *machine, Ranks pairs) {
  const RankInfo *ranks = machine->ranks;
  Links links = {.pairs = allocate((size_t)pairs.count / 2, sizeof(Pair))};
  Ranks *partners = allocate((size_t)machine->world->size, sizeof *partners);
  for (int i = 0; i < pairs.count; i += 2) {
    int a = (int)min64(pairs.items[i], pairs.items[i + 1]);
    int b = (int)max64(pairs.items[i], pairs.items[i + 1]);
    if (a == b || ranks[a].team == NO_TEAM || ranks[b].team == NO_TEAM || has_rank(partners[a], b))
      continue;
    ranks_add(&partners[a], b);
    links.pairs[links.count++] = (Pair){{a, b}, ranks[a].node == ranks[b].node, .batch = -1};
  }
  for (int r = 0; r < machine->world->size; r++) ranks_free(&partners[r]);
  free(partners);
  return links;
}

static int by_ends(const void *a, const void *b) {
  const int *x = ((const Pair *)a)->ends;
  const int *y = ((const Pair *)b)->ends;
  return x[0] != y[0] ? x[0] - y[0] : x[1] - y[1];
}

/* Each batch takes every pair whose ranks are still free. */
static void assign_batches(Links *links, int ranks, bool within) {
  bool *busy = allocate((size_t)ranks, sizeof *busy);
  for (bool any = true; any; links->batches += any) {
    any = false;
    memset(busy, 0, (size_t)ranks * sizeof *busy);
    for (int i = 0; i < links->count; i++) {
      Pair *pair = &links->pairs[i];
      if (pair->batch >= 0 || pair->within != within || busy[pair->ends[0]] || busy[pair->ends[1]])
        continue;
      pair->batch = links->batches;
      any = busy[pair->ends[0]] = busy[pair->ends[1]] = true;
    }
  }
  free(busy);
}

Links pair_up(const Machine *machine, const Grid *grid, Ranks further) {
  Ranks pairs = {0};
  Nodes nodes = nodes_of(machine);
  add_ring(&pairs, &nodes);
  nodes_free(&nodes);
  add_neighbours(&pairs, machine, grid);
  for (int i = 0; i < further.count; i++) ranks_add(&pairs, further.items[i]);
  Links links = links_of(machine, pairs);
  ranks_free(&pairs);
  assign_batches(&links, machine->world->size, true);
  assign_batches(&links, machine->world->size, false);
  qsort(links.pairs, (size_t)links.count, sizeof(Pair), by_ends);
  return links;
}

void links_free(Links *links) {
  free(links->pairs);
  free(links->figures);
  *links = (Links){0};
}

double rate_to_next(const Links *links, const Group *group) {
  int me = group->world_rank[group->me];
  for (int i = 0; i < links->count; i++)
    for (int end = 0; end < 2; end++)
      if (links->pairs[i].ends[end] == me && links->pairs[i].ends[!end] == next_in(group))
        return links->figures[i].rates[end];
  return NAN;
}
