/* A plan's process grids, and the mapping of ranks to them. */
#include "hpl/xhpl/input/resolve.h"

#include "hpl/xhpl/input/sizing.h"

#include <limits.h>
#include <stdlib.h>

/* How a grid's ranks, the first of this rank's team, are distributed over the nodes. */
typedef struct {
  int nodes;
  int fewest, most;   /* ranks on one node */
  int node, position; /* this rank's node, in the order of their first ranks, and its place there */
} NodeLayout;

static NodeLayout layout_of(const Machine *machine, int ranks) {
  const Group *team = machine->team;
  int my_node = machine->ranks[machine->world->me].node;
  int *counts = allocate((size_t)machine->world->size, sizeof *counts);
  NodeLayout layout = {.fewest = INT_MAX};
  for (int member = 0; member < ranks; member++) {
    if (member == team->me) layout.position = counts[my_node];
    counts[machine->ranks[team->world_rank[member]].node]++;
  }
  for (int node = 0; node < machine->world->size; node++) {
    if (counts[node] == 0) continue;
    if (node == my_node) layout.node = layout.nodes;
    layout.nodes++;
    layout.fewest = (int)min64(layout.fewest, counts[node]);
    layout.most = (int)max64(layout.most, counts[node]);
  }
  free(counts);
  return layout;
}

/* The tallest tile that divides the grid. Its height is the greatest common divisor of P and the
 * node's ranks, and so its width divides Q. */
static Tile tallest_tile(int p, NodeLayout layout) {
  int height = layout.most;
  while (p % height || layout.most % height) height--;
  return (Tile){.nodes = layout.nodes, .p = height, .q = layout.most / height};
}

/* A dimension of 0 was not given, and passes. */
static bool divides(Tile tile, int p, int q) {
  return (!tile.p || p % tile.p == 0) && (!tile.q || q % tile.q == 0);
}

/* Completes the tile of -p and -q, and checks it against the nodes and the grid. */
static bool fit_given_tile(Tile *tile, int p, int q, NodeLayout layout, char *error) {
  int ranks = layout.most;
  if (layout.fewest != ranks) {
    snprintf(error, MESSAGE_BYTES,
             "-p and -q need the same number of ranks on each node, but the %d x %d grid has from "
             "%d to %d: start the same number on each, or leave out -p and -q",
             p, q, layout.fewest, ranks);
    return false;
  }
  if (!tile->p) tile->p = (int)max64(1, ranks / tile->q);
  if (!tile->q) tile->q = (int)max64(1, ranks / tile->p);
  bool matches = (int64_t)tile->p * tile->q == ranks;
  if (matches && divides(*tile, p, q)) return true;
  Tile fix = tallest_tile(p, layout);
  snprintf(error, MESSAGE_BYTES,
           "-p and -q make a node's tile %d x %d, which does not %s the %d x %d grid, with "
           "ranks_per_node=%d: try -p %d -q %d",
           tile->p, tile->q, matches ? "divide" : "match a node's ranks in", p, q, ranks, fix.p,
           fix.q);
  return false;
}

/* For a dry run of more ranks than were started, whose nodes are not known. */
static bool fit_dry_run_tile(Tile *tile, int p, int q, char *error) {
  if (!divides(*tile, p, q)) {
    snprintf(error, MESSAGE_BYTES,
             "the tile of -p and -q does not divide the %d x %d grid: -p must divide %d, and -q "
             "must divide %d",
             p, q, p, q);
    return false;
  }
  *tile = tile->p && tile->q ? (Tile){p / tile->p * (q / tile->q), tile->p, tile->q} : (Tile){0};
  return true;
}

static bool resolve_tile(Tile *tile, int p, int q, const Plan *plan, const Options *options,
                         const Machine *machine, char *error) {
  *tile = (Tile){.p = options->node_p, .q = options->node_q};
  if (!machine->team) return true;
  if (p * q > machine->smallest_team) return fit_dry_run_tile(tile, p, q, error);
  NodeLayout layout = layout_of(machine, p * q);
  tile->nodes = layout.nodes;
  if (tile->p || tile->q) return fit_given_tile(tile, p, q, layout, error);
  if (layout.nodes == 1 || (!plan->file && layout.fewest == layout.most))
    *tile = tallest_tile(p, layout);
  return true;
}

static void add_grid(Plan *plan, int p, int q, Tile tile) {
  plan->tiles[plan->p.count] = tile;
  plan->p.values[plan->p.count++] = p;
  plan->q.values[plan->q.count++] = q;
}

/* Adds the grid of all ranks that has p rows, if there is one and -p and -q allow it. */
static bool try_grid(Plan *plan, int p, const Options *options, const Machine *machine) {
  int q = machine->smallest_team / p;
  char unused[MESSAGE_BYTES];
  Tile tile;
  if (p * q != machine->smallest_team || !resolve_tile(&tile, p, q, plan, options, machine, unused))
    return false;
  add_grid(plan, p, q, tile);
  return true;
}

/* The squarest grid of all ranks that -p and -q allow. If they allow none it is the squarest of
 * all, for the error to name. */
static void choose_grid(Plan *plan, const Options *options, const Machine *machine) {
  int ranks = machine->smallest_team;
  int p;
  int q;
  suitable_grid(ranks, &p, &q);
  plan->p.count = plan->q.count = 0;
  for (int side = p; side > 0; side--) {
    if (ranks % side) continue;
    if (try_grid(plan, side, options, machine) || try_grid(plan, ranks / side, options, machine))
      return;
  }
  add_grid(plan, p, q, (Tile){0});
}

/* If only one of -P and -Q is given, the other is the ranks divided by it. */
static void take_given_grids(Plan *plan, const List *p, const List *q, int ranks) {
  plan->p.count = plan->q.count = (int)max64(p->count, q->count);
  for (int i = 0; i < plan->p.count; i++) {
    plan->p.values[i] = p->count ? p->values[i] : (int)max64(1, ranks / q->values[i]);
    plan->q.values[i] = q->count ? q->values[i] : (int)max64(1, ranks / p->values[i]);
  }
}

static bool grids_fit(const Plan *plan, const Options *options, const Machine *machine,
                      char *error) {
  int ranks = machine->smallest_team;
  for (int grid = 0; grid < plan->p.count; grid++) {
    long long size = (long long)plan->p.values[grid] * plan->q.values[grid];
    if (size <= (options->dry_run ? INT_MAX : ranks)) continue;
    int used = snprintf(error, MESSAGE_BYTES, "the %d x %d grid needs %lld ranks, but ",
                        plan->p.values[grid], plan->q.values[grid], size);
    size_t capacity = (size_t)(MESSAGE_BYTES - used);
    if (!machine_tell_wrong_launcher(machine, error + used, capacity))
      snprintf(error + used, capacity,
               "%s %d: start it with mpirun -np %lld, or choose another grid with -P and -Q",
               options->each == EACH_NODE ? "the smallest node has" : "xhpl was started with",
               ranks, size);
    return false;
  }
  return true;
}

/* For --tune: the grids next to the one that was chosen, two flatter ones and then a taller one. */
static void add_other_grids(Plan *plan, const Options *options, const Machine *machine) {
  int chosen = plan->p.values[0];
  for (int p = chosen - 1, added = 0; p >= 1 && added < 2; p--)
    added += try_grid(plan, p, options, machine);
  for (int p = chosen + 1; p <= machine->smallest_team; p++)
    if (try_grid(plan, p, options, machine)) break;
}

/* For --tune: each grid again, with a node's ranks along its rows instead of down its columns. */
static void add_other_mappings(Plan *plan) {
  for (int grid = 0, count = plan->p.count; grid < count && plan->p.count < MAX_VALUES; grid++) {
    Tile tile = plan->tiles[grid];
    int p = plan->p.values[grid];
    int q = plan->q.values[grid];
    if (tile.nodes < 2 || !tile.p) continue;
    Tile transposed = tallest_tile(q, (NodeLayout){.most = tile.p * tile.q});
    if (transposed.p > tile.q) add_grid(plan, p, q, (Tile){tile.nodes, transposed.q, transposed.p});
  }
}

bool plan_resolve_grids(Plan *plan, const Options *options, const Machine *machine, char *error) {
  bool given = options->p.count || options->q.count;
  bool may_choose = !given && (options->automatic || plan->p.count == 0);
  /* A probe is of all the links, whatever grid a stray ./HPL.dat gives. */
  bool ignores_file = options->each == EACH_RANK || (options->probe && !options->input);
  if (given)
    take_given_grids(plan, &options->p, &options->q, machine->smallest_team);
  else if (may_choose || ignores_file)
    choose_grid(plan, options, machine);
  if (!grids_fit(plan, options, machine, error)) return false;
  for (int grid = 0; grid < plan->p.count; grid++)
    if (!resolve_tile(&plan->tiles[grid], plan->p.values[grid], plan->q.values[grid], plan, options,
                      machine, error))
      return false;
  if (options->tune && may_choose) add_other_grids(plan, options, machine);
  if (options->tune && !options->node_p && !options->node_q && !plan->file)
    add_other_mappings(plan);
  return true;
}

Grid *plan_grid(const Plan *plan, const Machine *machine, int index) {
  int p = plan->p.values[index];
  int q = plan->q.values[index];
  Tile tile = plan->tiles[index];
  if (!machine->team) return NULL;
  if (!tile.p) return grid_new(machine->team, p, q, plan->pmap);
  NodeLayout layout = layout_of(machine, p * q);
  Position of_tile = grid_position(layout.node, p / tile.p, q / tile.q, plan->pmap);
  Position within = grid_position(layout.position, tile.p, tile.q, plan->pmap);
  return grid_new_at(
      machine->team, p * q,
      (Position){of_tile.row * tile.p + within.row, of_tile.column * tile.q + within.column});
}
