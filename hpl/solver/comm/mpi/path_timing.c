#include "hpl/solver/comm/mpi/path_timing.h"

#include "hpl/solver/comm/buffer.h"
#include "hpl/solver/comm/mpi/link_test.h"

#include <math.h>

/* All pairs are timed at once, so eight such messages take a second only below 0.14 GB/s. */
enum { MAX_PAIRS = 16, PASSES = 2, MESSAGE_BYTES = 16 << 20, STAGED_CHUNK = 2 << 20 };

/* A near tie goes to the direct path, so that the choice is steady. */
static const double CLEARLY_FASTER = 1.25;

typedef struct {
  int count;
  int ends[MAX_PAIRS][2];
  struct {
    double direct, staged;
  } rates[MAX_PAIRS];
} PairSample;

static int pair_of(const PairSample *sample, int rank) {
  for (int i = 0; i < sample->count; i++)
    if (sample->ends[i][0] == rank || sample->ends[i][1] == rank) return i;
  return -1;
}

/* The farthest in rank is the likeliest to lie on another socket, or behind another switch. */
static int farthest_free_partner(const Group *world, const bool *links, const PairSample *sample) {
  for (int distance = world->size / 2; distance > 0; distance--)
    for (int sign = 1; sign >= -1; sign -= 2) {
      int rank = (world->me + world->size + sign * distance) % world->size;
      if (links[rank] && pair_of(sample, rank) < 0) return rank;
    }
  return world->size;
}

/* Pairs with no rank in common, spread evenly over the ranks. */
static PairSample draw_pairs(const Group *world, const bool *links) {
  PairSample sample = {0};
  for (int64_t i = 0; i < MAX_PAIRS; i++) {
    int first = (int)(i * world->size / MAX_PAIRS);
    int partner = pair_of(&sample, world->me) < 0 && world->me >= first
                      ? farthest_free_partner(world, links, &sample)
                      : world->size;
    int64_t none = (int64_t)world->size * world->size;
    int64_t pair =
        group_min(world, partner < world->size ? (int64_t)world->me * world->size + partner : none);
    if (pair == none) continue;
    int rank = (int)(pair / world->size);
    int other = (int)(pair % world->size);
    sample.ends[sample.count][0] = (int)min64(rank, other);
    sample.ends[sample.count++][1] = (int)max64(rank, other);
  }
  return sample;
}

/* Of the slower direction, or 0 if either changed the data. */
static double rate_on(Group *pair, const Group *together, TransportKind kind) {
  TransportKind *path = &pair->comm->paths[pair->world_rank[!pair->me]];
  TransportKind chosen = *path;
  *path = kind;
  size_t staging_bytes = kind == TRANSPORT_STAGED ? staging_bytes_for(STAGED_CHUNK) : 0;
  LinkTest test = link_test_open(pair, 1, MESSAGE_BYTES,
                                 (TransferSettings){.on_device = true,
                                                    .staging_bytes = staging_bytes,
                                                    .chunk_bytes = MESSAGE_BYTES});
  buffers_map(pair, NULL);
  double rate = INFINITY;
  for (int from = 0; from < 2; from++) {
    OneWay way = link_test_one_way(&test, together, from, PASSES);
    rate = fmin(rate, way.corrupt ? 0 : way.rate);
  }
  buffers_unmap(pair);
  link_test_close(&test);
  *path = chosen;
  return rate;
}

/* Keeps each path's best rate so far. */
static void time_pairs(Group *world, TransportKind kind, PairSample *sample) {
  int mine = pair_of(sample, world->me);
  Group *together = group_split(world, mine < 0 ? -1 : 0, world->me);
  if (together) {
    Group *pair = group_split(together, mine, world->me);
    sample->rates[mine].direct = fmax(sample->rates[mine].direct, rate_on(pair, together, kind));
    sample->rates[mine].staged =
        fmax(sample->rates[mine].staged, rate_on(pair, together, TRANSPORT_STAGED));
    group_free(pair);
  }
  group_free(together);
  buffer_reserve(world->comm, 0, 0);
  group_largest(world, (double *)sample->rates, 2L * sample->count);
}

/* A path that changed the data loses even if the staged one did too, so that it is told of. */
static double direct_share(const PairSample *sample, int i) {
  return sample->rates[i].direct > 0 ? sample->rates[i].direct / sample->rates[i].staged : 0;
}

static bool has_lost(const PairSample *sample, int i) {
  return CLEARLY_FASTER * direct_share(sample, i) < 1;
}

/* How many pairs have lost: of all, or with a node given, of those that have an end there. */
static int count_losses(const Comm *comm, const PairSample *sample, const int *node) {
  int losses = 0;
  for (int i = 0; i < sample->count; i++)
    losses += has_lost(sample, i) && (!node || comm->sites[sample->ends[i][0]].node == *node ||
                                      comm->sites[sample->ends[i][1]].node == *node);
  return losses;
}

static PathTiming worst_of(const PairSample *sample) {
  int worst = 0;
  for (int i = 1; i < sample->count; i++)
    if (direct_share(sample, i) < direct_share(sample, worst)) worst = i;
  return (PathTiming){sample->count,
                      sample->ends[worst][0],
                      sample->ends[worst][1],
                      sample->rates[worst].direct,
                      sample->rates[worst].staged,
                      0};
}

PathTiming time_path(Group *world, TransportKind kind, bool *links) {
  const Comm *comm = world->comm;
  PairSample sample = draw_pairs(world, links);
  time_pairs(world, kind, &sample);
  /* Noise only ever slows a pass, so a loss counts once it has been seen twice. */
  if (count_losses(comm, &sample, NULL) > 0 && worst_of(&sample).direct_rate > 0)
    time_pairs(world, kind, &sample);
  bool everywhere = 2 * count_losses(comm, &sample, NULL) > sample.count;
  bool here = everywhere || count_losses(comm, &sample, &comm->sites[world->me].node) > 0;
  for (int r = 0; r < world->size; r++)
    links[r] = links[r] && (here || count_losses(comm, &sample, &comm->sites[r].node) > 0);
  return worst_of(&sample);
}
