#include "hpl/solver/comm/buffer.h"

#include "gpu/backend.h"
#include "gpu/core/peer.h"
#include "hpl/solver/comm/group.h"

#include <stdlib.h>

void *buffer_reserve(Comm *comm, size_t least_bytes, size_t most_bytes) {
  if (comm->buffer_bytes >= least_bytes && comm->buffer_bytes <= most_bytes) return comm->buffer;
  gpu_free(comm->buffer);
  comm->buffer = least_bytes ? gpu_alloc(GPU_DEVICE, least_bytes) : NULL;
  comm->buffer_bytes = comm->buffer ? least_bytes : 0;
  return comm->buffer;
}

static bool is_peer(const Group *group, int member, const bool *only) {
  int rank = group->world_rank[member];
  return member != group->me && path_to(group->comm, rank) == TRANSPORT_PEER &&
         (!only || only[rank]);
}

void buffers_map(const Group *group, const bool *only) {
  struct {
    GpuPeerHandle handle;
    bool exported;
  } mine = {0}, *all;
  Comm *comm = group->comm;
  Mapping *peers = comm->mappings = comm_calloc(comm, (size_t)comm->world_size, sizeof *peers);
  bool needed = false;
  for (int m = 0; m < group->size; m++) needed |= is_peer(group, m, only);
  const char *own_refusal = needed ? gpu_peer_export(comm->buffer, &mine.handle) : NULL;
  mine.exported = !own_refusal;
  all = group_gather(group, &mine, sizeof mine, true);
  for (int m = 0; m < group->size; m++) {
    int rank = group->world_rank[m];
    if (!is_peer(group, m, only)) continue;
    peers[rank].refusal = own_refusal || !all[m].exported
                              ? own_refusal
                              : gpu_peer_map(&all[m].handle, &peers[rank].memory);
    if (peers[rank].refusal && !only)
      comm_abort(comm, SOLVER_LINK_FAILED,
                 "cannot share GPU memory with rank %d: %s; --transport staged does without it",
                 rank, peers[rank].refusal);
  }
  free(all);
}

void buffers_unmap(const Group *group) {
  Mapping *peers = group->comm->mappings;
  if (!peers) return;
  for (int m = 0; m < group->size; m++) {
    int rank = group->world_rank[m];
    if (peers[rank].memory && !peers[rank].refusal) gpu_peer_unmap(peers[rank].memory);
  }
  free(peers);
  group->comm->mappings = NULL;
  group_barrier(group); /* from here on it may be freed */
}

int64_t buffer_offset(const Comm *comm, const void *place) {
  assert((size_t)((const char *)place - comm->buffer) < comm->buffer_bytes);
  return (const char *)place - comm->buffer;
}

void *buffer_of_peer(const Comm *comm, int world_rank, int64_t offset) {
  return (char *)comm->mappings[world_rank].memory + offset;
}
