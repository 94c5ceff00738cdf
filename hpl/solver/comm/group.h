/* What a group's ranks do together with host memory. Every member makes the same calls in the same
 * order. Transfers keep moving while any of these waits. */
#ifndef SOLVER_COMM_GROUP_H
#define SOLVER_COMM_GROUP_H

#include "hpl/solver/comm/comm.h"

/* Combines `theirs` into `mine`. It must be commutative, so that all members get the same bits. */
typedef void Reduction(void *mine, const void *theirs, size_t bytes);

/* By recursive doubling. Unlike MPI_Allreduce it always knows which rank it is waiting for, and its
 * order of additions is fixed. Returns how many messages this member sent. */
int group_allreduce(const Group *group, void *data, size_t bytes, Reduction *reduce,
                    const IdleWork *meanwhile);

void group_sum(const Group *group, double *values, int64_t count);
/* The largest magnitudes. A NaN beats any number, where MPI_MAX may drop it. */
void group_largest(const Group *group, double *values, int64_t count);
int64_t group_min(const Group *group, int64_t value);
bool group_all(const Group *group, bool value);
void group_barrier(const Group *group);

/* The rest need a Network. */

/* Members with the same colour form a group, ordered by key. A negative colour gets NULL. */
static inline Group *group_split(const Group *group, int colour, int key) {
  return group->comm->network->split(group, colour, key);
}

static inline void group_free(Group *group) {
  if (group) group->comm->network->free(group);
}

/* Returns a new array of every member's item: on all of them, or else on member 0 only. */
static inline void *group_gather(const Group *group, const void *item, size_t bytes, bool to_all) {
  return group->comm->network->gather(group, item, bytes, to_all);
}

/* topology.c. The members of a group that use this rank's GPU, itself included. */
typedef struct {
  int count, place;
  bool mps; /* they run side by side; else the driver gives them time slices */
} GpuSharing;

GpuSharing group_gpu_sharing(const Group *group);

/* With the group: a new array that gives each member the first of its island. The members of an
 * island, at most `largest`, all have peer links to each other. */
int *group_islands(const Group *group, int largest);

#endif
