#include "hpl/solver/comm/mpi/nccl.h"

#include "gpu/core/link.h"
#include "hpl/solver/comm/flow.h"
#include "hpl/solver/comm/mpi/calls.h"

typedef struct {
  const Comm *comm;
  double deadline;
} TimedBarrier;

static void abort_if_stuck(void *context) {
  const TimedBarrier *barrier = context;
  if (gpu_link_error() && gpu_deadline_clock() > barrier->deadline)
    comm_abort(barrier->comm, SOLVER_LINK_FAILED,
               "NCCL failed here, and other ranks are stuck in it: %s; " NCCL_REMEDY,
               gpu_link_error());
}

void nccl_await_ranks(const Group *world, double patience) {
  TimedBarrier barrier = {world->comm, gpu_deadline_clock() + patience};
  MPI_Request request;
  MPI(Ibarrier, mpi_comm(world), &request);
  mpi_wait(world->comm, &request, PEER_SEVERAL, &(IdleWork){abort_if_stuck, &barrier});
}

void nccl_open(const Group *world, double patience) {
  Comm *comm = world->comm;
  Group *members = group_split(world, comm->sites[world->me].talks ? 0 : -1, world->me);
  if (members) {
    for (int m = 0; m < members->size; m++) comm->sites[members->world_rank[m]].nccl_rank = m;
    GpuLinkId id = {{0}};
    bool has_id = group_all(members, members->me != 0 || gpu_link_new_id(&id));
    group_broadcast(members, &id, sizeof id);
    if (has_id) comm->nccl = gpu_link_open(&id, members->size, members->me);
    if (gpu_failed()) comm_abort(comm, SOLVER_LINK_FAILED, "NCCL could not start: the GPU failed");
  }
  nccl_await_ranks(world, patience);
  group_free(members);
}

void nccl_close(Comm *comm) {
  gpu_link_close(comm->nccl);
  comm->nccl = NULL;
}

void nccl_abort(Comm *comm) {
  gpu_link_abort(comm->nccl);
  comm->nccl = NULL;
}

/* NCCL's own earlier rounds precede it on the queue, but those of other paths must have ended,
 * sends too. The first launch of any kernel may hold the host until the GPU is idle, so a round
 * that is posted must be able to end without this host. */
static bool is_ready(const Transfer *transfer, int round) {
  return flow_round(&transfer->receives) >= round && flow_round(&transfer->sends) >= round;
}

static void post_round(Transfer *transfer, int round) {
  const Comm *comm = transfer->group->comm;
  Flow *flow = &transfer->nccl;
  Slot *slot = &flow->slots[transfer->rounds_posted++ % WINDOW];
  gpu_link_begin();
  for (slot->end = flow->passed[0];
       slot->end < flow->count && flow->chunks[slot->end].round == round; slot->end++) {
    const Chunk *chunk = &flow->chunks[slot->end];
    gpu_link_post(GPU_QUEUE_NETWORK, comm->nccl, chunk->send,
                  comm->sites[transfer->group->world_rank[chunk->peer]].nccl_rank, chunk->data,
                  chunk->bytes);
  }
  gpu_link_end();
  gpu_event_record(GPU_QUEUE_NETWORK, slot->event);
  flow->passed[0] = slot->end;
}

bool nccl_progress(Transfer *transfer, bool may_post) {
  Flow *flow = &transfer->nccl;
  while (may_post && !flow_is_posted(flow) &&
         transfer->rounds_posted - transfer->rounds_ended < WINDOW &&
         is_ready(transfer, flow->chunks[flow->passed[0]].round))
    post_round(transfer, flow->chunks[flow->passed[0]].round);
  if (transfer->rounds_ended == transfer->rounds_posted) return false;
  gpu_link_poll(transfer->group->comm->nccl);
  const Slot *oldest = &flow->slots[transfer->rounds_ended % WINDOW];
  if (!gpu_event_reached(oldest->event)) return false;
  transfer->rounds_ended++;
  flow->passed[STAGES - 1] = oldest->end;
  return true;
}
