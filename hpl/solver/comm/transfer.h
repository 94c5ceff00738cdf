/* A transfer moves host or device buffers within a group, in the background. Device buffers must
 * lie in the communication buffer (buffer.h), and each takes the path that was chosen for its link.
 *
 * It is written from the whole group's point of view: every member lists the same messages in the
 * same order, and keeps those that it takes part in. Messages are listed in rounds, and a send
 * waits for what its rank receives in earlier rounds. That one global order is what keeps every
 * transport free of deadlock. */
#ifndef SOLVER_COMM_TRANSFER_H
#define SOLVER_COMM_TRANSFER_H

#include "gpu/backend.h"
#include "hpl/solver/comm/comm.h"

enum { TRANSFER_TAGS = 16380 }; /* a group's transfers take MPI's tags from 1 to this in rotation */

/* The pinned memory that staged chunks of this size pass through. */
size_t staging_bytes_for(size_t chunk_bytes);
/* That which a transfer of device buffers needs on the paths in use, for messages up to this
 * size. */
size_t transfer_staging_bytes(const Comm *comm, double largest_message);

typedef struct {
  const char *name; /* for the observer */
  bool on_device;
  char *staging; /* it stays the caller's, and its size sets that of a chunk */
  size_t staging_bytes;
  size_t chunk_bytes; /* without staging; 0 for the paths' own */
  Traffic *total;     /* what this rank sends is added to it, unless it is NULL */
} TransferSettings;

/* A transfer is made once and used many times. NULL if there is no memory. */
Transfer *transfer_new(Group *group, TransferSettings settings);
void transfer_free(Transfer *transfer);

const Group *transfer_group(const Transfer *transfer);
size_t transfer_chunk(const Transfer *transfer); /* the size into which longer messages are cut */

/* Starts a new list. The last one must have ended. */
void transfer_clear(Transfer *transfer);

/* `data` is the sender's buffer on the sender, and the receiver's on the receiver. */
void transfer_add(Transfer *transfer, int from, int to, void *data, size_t bytes);
void transfer_next_round(Transfer *transfer);

/* From this round on a rank receives only once its earlier sends have ended, so their buffers may
 * be overwritten. One fence a list. */
void transfer_fence(Transfer *transfer);

/* Touches no buffer until `ready` is reached. That must not be recorded again meanwhile. */
void transfer_start(Transfer *transfer, const GpuEvent *ready);

/* Stops moving it on, wherever it is. */
void transfer_abandon(Transfer *transfer);

/* Whom it is waiting for (see observer.h), counting its sends or not; PEER_NONE if nobody. */
int transfer_awaits(const Transfer *transfer, bool sends_too);

/* Moves every started transfer on as far as it can go now. */
void transfers_progress(Comm *comm);

#endif
