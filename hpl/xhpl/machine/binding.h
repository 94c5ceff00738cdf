/* Shares a node's GPUs and cores among its ranks, so that no wrapper script has to. */
#ifndef XHPL_MACHINE_BINDING_H
#define XHPL_MACHINE_BINDING_H

#include "hpl/solver/comm/group.h"
#include "hpl/xhpl/machine/rank_info.h"

enum { MAX_GPUS = 32 };

/* The GPUs that one rank can see. */
typedef struct {
  int count;
  char uuids[MAX_GPUS][sizeof((GpuInfo){0}.uuid)];
  bool near[MAX_GPUS]; /* to the processors that the rank may run on */
} VisibleGpus;

/* Gives each rank the index of a GPU in its own list, or -1 if it sees none. The ranks are spread
 * over the GPUs as evenly as possible; where that leaves a choice, a near GPU comes first. */
void assign_gpus(const VisibleGpus *visible, int ranks, int *choices);

/* Collective over a node. Opens this rank's GPU, sets its threads, and describes both. */
void bind_rank(const Group *node, bool look_for_gpu, RankInfo *info);

#endif
