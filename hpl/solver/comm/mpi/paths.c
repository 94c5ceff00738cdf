#include "hpl/solver/comm/mpi/paths.h"

#include "gpu/core/peer.h"
#include "hpl/solver/comm/buffer.h"
#include "hpl/solver/comm/mpi/calls.h"

static MPI_Request *request_of(Slot *slot) {
  _Static_assert(sizeof(MPI_Request) <= sizeof slot->request, "an MPI_Request must fit a slot");
  return (MPI_Request *)&slot->request;
}

static bool request_is_done(const Transfer *transfer, const Chunk *chunk, Slot *slot) {
  (void)transfer, (void)chunk;
  int done;
  MPI(Test, request_of(slot), &done, MPI_STATUS_IGNORE);
  return done;
}

static bool post(const Transfer *transfer, const Chunk *chunk, Slot *slot, void *data,
                 size_t bytes) {
  if (chunk->send)
    MPI(Isend, data, (int)bytes, MPI_BYTE, chunk->peer, transfer->tag, mpi_comm(transfer->group),
        request_of(slot));
  else
    MPI(Irecv, data, (int)bytes, MPI_BYTE, chunk->peer, transfer->tag, mpi_comm(transfer->group),
        request_of(slot));
  return true;
}

static bool copy(GpuQueue queue, void *to, const void *from, const Chunk *chunk, Slot *slot) {
  gpu_copy_bytes(queue, to, from, chunk->bytes);
  gpu_event_record(queue, slot->event);
  return true;
}

/* mpi: MPI takes the buffers themselves. */

static bool post_data(const Transfer *transfer, const Chunk *chunk, Slot *slot) {
  return post(transfer, chunk, slot, chunk->data, chunk->bytes);
}

const Path MPI_PATH = {{post_data, request_is_done}, {post_data, request_is_done}};

/* staged: through pinned memory, so that one chunk's copy overlaps another's message. */

static bool download(const Transfer *transfer, const Chunk *chunk, Slot *slot) {
  (void)transfer;
  return copy(GPU_QUEUE_DOWNLOAD, slot->staging, chunk->data, chunk, slot);
}

static bool post_staging(const Transfer *transfer, const Chunk *chunk, Slot *slot) {
  return post(transfer, chunk, slot, slot->staging, chunk->bytes);
}

static bool send_when_copied(const Transfer *transfer, const Chunk *chunk, Slot *slot) {
  return gpu_event_reached(slot->event) && post_staging(transfer, chunk, slot);
}

static bool upload(const Transfer *transfer, const Chunk *chunk, Slot *slot) {
  return request_is_done(transfer, chunk, slot) &&
         copy(GPU_QUEUE_UPLOAD, chunk->data, slot->staging, chunk, slot);
}

static bool is_copied(const Transfer *transfer, const Chunk *chunk, Slot *slot) {
  (void)transfer, (void)chunk;
  return gpu_event_reached(slot->event);
}

const Path STAGED_PATH = {{download, NULL, send_when_copied, request_is_done},
                          {post_staging, NULL, upload, is_copied}};

/* peer: the receiver says where it wants the chunk, and the sender copies it there and says so.
 * Only those two notes go through MPI. */

static bool tell_place(const Transfer *transfer, const Chunk *chunk, Slot *slot) {
  slot->offset = buffer_offset(transfer->group->comm, chunk->data);
  MPI(Isend, &slot->offset, sizeof slot->offset, MPI_BYTE, chunk->peer,
      transfer->tag + TRANSFER_TAGS, mpi_comm(transfer->group), request_of(slot));
  return true;
}

static bool ask_place(const Transfer *transfer, const Chunk *chunk, Slot *slot) {
  MPI(Irecv, &slot->offset, sizeof slot->offset, MPI_BYTE, chunk->peer,
      transfer->tag + TRANSFER_TAGS, mpi_comm(transfer->group), request_of(slot));
  return true;
}

static bool push(const Transfer *transfer, const Chunk *chunk, Slot *slot) {
  if (!request_is_done(transfer, chunk, slot)) return false;
  void *there =
      buffer_of_peer(transfer->group->comm, transfer->group->world_rank[chunk->peer], slot->offset);
  gpu_peer_copy(GPU_QUEUE_PEER, there, chunk->data, chunk->bytes);
  gpu_event_record(GPU_QUEUE_PEER, slot->event);
  return true;
}

static bool tell_done(const Transfer *transfer, const Chunk *chunk, Slot *slot) {
  return gpu_event_reached(slot->event) &&
         post(transfer, chunk, slot, &slot->offset, sizeof slot->offset);
}

static bool ask_done(const Transfer *transfer, const Chunk *chunk, Slot *slot) {
  return request_is_done(transfer, chunk, slot) &&
         post(transfer, chunk, slot, &slot->offset, sizeof slot->offset);
}

const Path PEER_PATH = {{ask_place, push, tell_done, request_is_done},
                        {tell_place, ask_done, NULL, request_is_done}};
