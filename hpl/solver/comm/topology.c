/* What the chosen paths and the ranks' GPUs mean for a group of several. */
#include "hpl/solver/comm/group.h"

#include <stdlib.h>
#include <string.h>

GpuSharing group_gpu_sharing(const Group *group) {
  const Site *mine = &group->comm->sites[group->world_rank[group->me]];
  GpuSharing sharing = {.mps = true};
  for (int m = 0; m < group->size; m++) {
    const Site *site = &group->comm->sites[group->world_rank[m]];
    if (site->node != mine->node || strcmp(site->gpu.uuid, mine->gpu.uuid) != 0) continue;
    sharing.count++;
    sharing.place += m < group->me;
    sharing.mps &= site->gpu.mps;
  }
  return sharing;
}

int *group_islands(const Group *group, int largest) {
  size_t size = (size_t)group->size;
  bool *mine = comm_calloc(group->comm, size, sizeof *mine);
  for (int m = 0; m < group->size; m++)
    mine[m] = group->comm->paths[group->world_rank[m]] == TRANSPORT_PEER;
  bool *linked = group_gather(group, mine, size * sizeof *mine, true);
  int *firsts = comm_calloc(group->comm, size, sizeof *firsts);
  for (int m = 0; m < group->size; m++) {
    firsts[m] = m;
    for (int first = 0; first < m && firsts[m] == m; first++) {
      int members = 0;
      int peers = 0;
      for (int other = first; other < m; other++) {
        members += firsts[other] == first;
        peers += firsts[other] == first && linked[(size_t)m * size + (size_t)other];
      }
      if (members > 0 && members < largest && peers == members) firsts[m] = first;
    }
  }
  free(linked);
  free(mine);
  return firsts;
}
