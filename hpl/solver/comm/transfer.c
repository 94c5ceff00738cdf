#include "hpl/solver/comm/transfer.h"

#include "gpu/core/link.h"
#include "hpl/solver/comm/flow.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

size_t staging_bytes_for(size_t chunk_bytes) { return chunk_bytes * 2 * WINDOW; }

size_t transfer_staging_bytes(const Comm *comm, double largest_message) {
  if (!comm->uses[TRANSPORT_STAGED]) return 0;
  return staging_bytes_for((size_t)fmin(largest_message, (double)comm->chunk_bytes));
}

Transfer *transfer_new(Group *group, TransferSettings settings) {
  Transfer *transfer = malloc(sizeof *transfer);
  if (!transfer) return NULL;
  bool staged = settings.staging_bytes > 0;
  if (staged)
    settings.chunk_bytes = settings.staging_bytes / staging_bytes_for(1);
  else if (settings.chunk_bytes == 0)
    settings.chunk_bytes = group->comm->chunk_bytes;
  *transfer = (Transfer){.group = group, .settings = settings};
  for (size_t i = 0; staged && i < WINDOW; i++) {
    transfer->sends.slots[i].staging = settings.staging + i * settings.chunk_bytes;
    transfer->receives.slots[i].staging = settings.staging + (WINDOW + i) * settings.chunk_bytes;
  }
  for (int i = 0; settings.on_device && group->size > 1 && i < WINDOW; i++) {
    transfer->sends.slots[i].event = gpu_event_new(true, false);
    if (staged) transfer->receives.slots[i].event = gpu_event_new(true, false);
    if (gpu_link_multiprocessors() > 0) transfer->nccl.slots[i].event = gpu_event_new(true, false);
  }
  return transfer;
}

static void close_flow(Flow *flow) {
  for (int i = 0; i < WINDOW; i++) gpu_event_free(flow->slots[i].event);
  free(flow->chunks);
}

void transfer_free(Transfer *transfer) {
  if (!transfer) return;
  close_flow(&transfer->sends);
  close_flow(&transfer->receives);
  close_flow(&transfer->nccl);
  free(transfer);
}

const Group *transfer_group(const Transfer *transfer) { return transfer->group; }
size_t transfer_chunk(const Transfer *transfer) { return transfer->settings.chunk_bytes; }

static void clear_flow(Flow *flow) {
  flow->count = 0;
  memset(flow->passed, 0, sizeof flow->passed);
}

void transfer_clear(Transfer *transfer) {
  clear_flow(&transfer->sends);
  clear_flow(&transfer->receives);
  clear_flow(&transfer->nccl);
  transfer->round = transfer->fence_round = 0;
  transfer->traffic = (Traffic){0};
  transfer->nccl_receives_end = transfer->rounds_posted = transfer->rounds_ended = 0;
}

static void append(Transfer *transfer, Chunk chunk) {
  Flow *flow = chunk.send ? &transfer->sends : &transfer->receives;
  if (chunk.path == TRANSPORT_NCCL) flow = &transfer->nccl;
  if (flow->count == flow->capacity) {
    flow->capacity = 2 * flow->capacity + 16;
    flow->chunks =
        comm_realloc(transfer->group->comm, flow->chunks, (size_t)flow->capacity, sizeof chunk);
  }
  flow->chunks[flow->count++] = chunk;
  if (flow == &transfer->nccl && !chunk.send) transfer->nccl_receives_end = flow->count;
  transfer->traffic.messages += chunk.send;
  transfer->traffic.bytes += chunk.send ? (double)chunk.bytes : 0;
}

void transfer_add(Transfer *transfer, int from, int to, void *data, size_t bytes) {
  const Group *group = transfer->group;
  if (from == to || (group->me != from && group->me != to)) return;
  int peer = group->me == from ? to : from;
  TransportKind path =
      transfer->settings.on_device ? path_to(group->comm, group->world_rank[peer]) : TRANSPORT_MPI;
  for (size_t done = 0; done < bytes; done += transfer_chunk(transfer)) {
    size_t size = bytes - done < transfer_chunk(transfer) ? bytes - done : transfer_chunk(transfer);
    append(transfer,
           (Chunk){(char *)data + done, size, peer, transfer->round, group->me == from, path});
  }
}

void transfer_next_round(Transfer *transfer) { transfer->round++; }
void transfer_fence(Transfer *transfer) { transfer->fence_round = transfer->round; }

void transfer_start(Transfer *transfer, const GpuEvent *ready) {
  transfer->tag = 1 + transfer->group->transfers;
  transfer->group->transfers = transfer->tag % TRANSFER_TAGS;
  if (transfer->sends.count + transfer->receives.count + transfer->nccl.count == 0) return;
  if (transfer->settings.total) {
    transfer->settings.total->messages += transfer->traffic.messages;
    transfer->settings.total->bytes += transfer->traffic.bytes;
  }
  transfer->ready = ready;
  transfer->has_begun = false;
  Transfer **last = &transfer->group->comm->active;
  while (*last) last = &(*last)->next_active;
  *last = transfer;
  transfer->next_active = NULL;
  transfers_progress(transfer->group->comm);
}

void transfer_abandon(Transfer *transfer) {
  Transfer **link = &transfer->group->comm->active;
  while (*link && *link != transfer) link = &(*link)->next_active;
  if (*link) *link = transfer->next_active;
}

static const Chunk *first_unfinished(const Flow *flow, int end) {
  return flow_ended(flow) < end ? &flow->chunks[flow_ended(flow)] : NULL;
}

int transfer_awaits(const Transfer *transfer, bool sends_too) {
  const Chunk *chunk = first_unfinished(&transfer->receives, transfer->receives.count);
  if (!chunk)
    chunk = first_unfinished(&transfer->nccl,
                             sends_too ? transfer->nccl.count : transfer->nccl_receives_end);
  if (!chunk && sends_too) chunk = first_unfinished(&transfer->sends, transfer->sends.count);
  if (!chunk) return PEER_NONE;
  return transfer->ready ? PEER_GPU : transfer->group->world_rank[chunk->peer];
}

/* A send needs what arrives in earlier rounds, and a receive beyond the fence the sends before
 * it. */
static bool may_begin(const Transfer *transfer, const Chunk *chunk) {
  int nccl_round = flow_round(&transfer->nccl);
  if (chunk->send) return min64(flow_round(&transfer->receives), nccl_round) >= chunk->round;
  return chunk->round < transfer->fence_round ||
         min64(flow_round(&transfer->sends), nccl_round) >= transfer->fence_round;
}

static bool pass_stage(const Transfer *transfer, Flow *flow, int stage) {
  int next = flow->passed[stage];
  if (next >= (stage ? flow->passed[stage - 1] : min64(flow->count, flow_ended(flow) + WINDOW)))
    return false;
  const Chunk *chunk = &flow->chunks[next];
  if (stage == 0 && !may_begin(transfer, chunk)) return false;
  const Path *path = transfer->group->comm->network->paths[chunk->path];
  PathStage *work = (chunk->send ? path->send : path->receive)[stage];
  return !work || work(transfer, chunk, &flow->slots[next % WINDOW]);
}

/* Returns whether a chunk ended, which may let others begin. */
static bool advance_flow(const Transfer *transfer, Flow *flow) {
  int ended_before = flow_ended(flow);
  for (int stage = 0; stage < STAGES; stage++)
    while (pass_stage(transfer, flow, stage)) flow->passed[stage]++;
  return flow_ended(flow) > ended_before;
}

/* While it does, no later transfer may post to NCCL; see is_ready in mpi/nccl.c. */
static bool needs_host(const Transfer *transfer) {
  return !flow_is_posted(&transfer->nccl) || flow_round(&transfer->sends) < INT_MAX ||
         flow_round(&transfer->receives) < INT_MAX;
}

static void announce(const Transfer *transfer, EventKind kind) {
  notify(&transfer->group->comm->observer,
         (SolverEvent){kind, transfer->settings.name, .bytes = transfer->traffic.bytes,
                       .transfer = transfer});
}

void transfers_progress(Comm *comm) {
  bool nccl_is_free = true;
  for (Transfer **link = &comm->active; *link;) {
    Transfer *transfer = *link;
    if (transfer->ready && gpu_event_reached(transfer->ready)) transfer->ready = NULL;
    if (!transfer->ready && !transfer->has_begun) announce(transfer, EVENT_TRANSFER_BEGIN);
    transfer->has_begun = !transfer->ready;
    for (bool moved = !transfer->ready; moved;) {
      moved = advance_flow(transfer, &transfer->receives);
      moved |= advance_flow(transfer, &transfer->sends);
      moved |= comm->network->nccl_progress(transfer, nccl_is_free);
    }
    nccl_is_free &= !needs_host(transfer);
    if (transfer_awaits(transfer, true) == PEER_NONE) {
      *link = transfer->next_active;
      announce(transfer, EVENT_TRANSFER_END);
    } else {
      link = &transfer->next_active;
    }
  }
}
