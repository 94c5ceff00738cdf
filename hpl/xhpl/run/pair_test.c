/* Two ranks send each other checked data, as a solve would send it. */
#include "hpl/xhpl/run/pairs.h"

#include "hpl/solver/comm/buffer.h"
#include "hpl/solver/comm/mpi/link_test.h"
#include "hpl/xhpl/run/trial.h"
#include "hpl/xhpl/watch/activity.h"

#include <math.h>

enum { PASSES = 4, ROUND_TRIPS = 16, SMALL_MESSAGE = 256 };

/* The start of the last message goes to and fro, so a change in it may have come either way. */
static void test_latency(const LinkTest *test, const Group *together, PairFigures *figures) {
  for (int pass = 0; pass < PASSES; pass++)
    figures->latency = fmin(figures->latency,
                            link_test_seconds(test, together, 0, SMALL_MESSAGE, 2 * ROUND_TRIPS));
  link_test_download(test, SMALL_MESSAGE);
  bool whole =
      group_all(test->group, link_test_holds(test, 0, (Content){1, 0, PASSES - 1}, SMALL_MESSAGE));
  if (!whole && !figures->corrupt[0] && !figures->corrupt[1])
    figures->corrupt[0] = figures->corrupt[1] = 1;
}

/* `together` is all pairs that are tested now, or NULL if no path joins this one. */
static PairFigures test_pair(Group *pair, const Group *together, bool use_gpu, size_t bytes) {
  int other = pair->world_rank[!pair->me];
  PairFigures figures = {
      {NAN, NAN}, NAN, .transport = use_gpu ? path_to(pair->comm, other) : TRANSPORT_MPI};
  if (!together) return figures;
  size_t staging_bytes = use_gpu ? transfer_staging_bytes(pair->comm, (double)bytes) : 0;
  LinkTest test = link_test_open(
      pair, 1, bytes, (TransferSettings){.on_device = use_gpu, .staging_bytes = staging_bytes});
  if (use_gpu) buffers_map(pair, NULL);
  for (int from = 0; from < 2; from++) {
    OneWay way = link_test_one_way(&test, together, from, PASSES);
    figures.rates[from] = way.rate;
    figures.corrupt[from] = way.corrupt;
  }
  test_latency(&test, together, &figures);
  buffers_unmap(pair);
  link_test_close(&test);
  return figures;
}

static int my_pair(const Links *links, int batch, int me) {
  for (int i = 0; i < links->count; i++)
    if (links->pairs[i].batch == batch &&
        (links->pairs[i].ends[0] == me || links->pairs[i].ends[1] == me))
      return i;
  return -1;
}

void test_links(const Machine *machine, Links *links, size_t bytes) {
  const Group *world = machine->world;
  const TransportKind *paths = world->comm->paths; /* none where even the last resort failed */
  links->bytes = (double)bytes;
  links->figures = allocate((size_t)links->count, sizeof *links->figures);
  activity_phase("testing the links");
  set_gpu_errors_fatal(true);
  for (int batch = 0; batch < links->batches; batch++) {
    int index = my_pair(links, batch, world->me);
    Group *pair = group_split(world, index, world->me);
    bool has_path = pair && (!paths || paths[pair->world_rank[!pair->me]]);
    Group *all = group_split(world, has_path ? 0 : -1, world->me);
    PairFigures figures = pair ? test_pair(pair, all, machine->use_gpu, bytes) : (PairFigures){0};
    if (pair && pair->me == 0) links->figures[index] = figures;
    group_free(all);
    group_free(pair);
    activity_idle(true);
    group_barrier(world);
    activity_idle(false);
  }
  buffer_reserve(machine->world->comm, 0, 0);
  set_gpu_errors_fatal(false);
  group_sum(world, (double *)links->figures,
            links->count * (int64_t)(sizeof(PairFigures) / sizeof(double)));
}
