#include "hpl/solver/comm/group.h"

#include "gpu/core/arithmetic.h"

int group_allreduce(const Group *group, void *data, size_t bytes, Reduction *reduce,
                    const IdleWork *meanwhile) {
  if (group->size == 1 || bytes == 0) return 0;
  Comm *comm = group->comm;
  if (bytes > comm->inbox_bytes)
    comm->inbox = comm_realloc(comm, comm->inbox, comm->inbox_bytes = bytes, 1);
  void *inbox = comm->inbox;
  int power = 1;
  while (power <= group->size / 2) power *= 2;
  /* Members beyond the largest power of two hand their data to one within it. */
  int me = group->me;
  if (me >= power) {
    comm->network->sendrecv(group, me - power, data, NULL, bytes, meanwhile);
    comm->network->sendrecv(group, me - power, NULL, data, bytes, meanwhile);
    return 1;
  }
  bool has_extra = me + power < group->size;
  if (has_extra) {
    comm->network->sendrecv(group, me + power, NULL, inbox, bytes, meanwhile);
    reduce(data, inbox, bytes);
  }
  for (int distance = 1; distance < power; distance *= 2) {
    comm->network->sendrecv(group, me ^ distance, data, inbox, bytes, meanwhile);
    reduce(data, inbox, bytes);
  }
  if (has_extra) comm->network->sendrecv(group, me + power, data, NULL, bytes, meanwhile);
  return __builtin_ctz((unsigned)power) + has_extra;
}

static void add(void *mine, const void *theirs, size_t bytes) {
  double *sums = mine;
  for (size_t i = 0; i < bytes / sizeof *sums; i++) sums[i] += ((const double *)theirs)[i];
}

static void keep_largest(void *mine, const void *theirs, size_t bytes) {
  double *values = mine;
  const double *others = theirs;
  for (size_t i = 0; i < bytes / sizeof *values; i++)
    values[i] = fabs(magnitude_of(others[i]) > magnitude_of(values[i]) ? others[i] : values[i]);
}

static void keep_least(void *mine, const void *theirs, size_t bytes) {
  (void)bytes;
  *(int64_t *)mine = min64(*(int64_t *)mine, *(const int64_t *)theirs);
}

void group_sum(const Group *group, double *values, int64_t count) {
  group_allreduce(group, values, (size_t)count * sizeof *values, add, NULL);
}

void group_largest(const Group *group, double *values, int64_t count) {
  group_allreduce(group, values, (size_t)count * sizeof *values, keep_largest, NULL);
}

int64_t group_min(const Group *group, int64_t value) {
  group_allreduce(group, &value, sizeof value, keep_least, NULL);
  return value;
}

bool group_all(const Group *group, bool value) { return group_min(group, value); }

void group_barrier(const Group *group) { group_all(group, true); }
