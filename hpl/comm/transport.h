/* The ways to carry a transfer's messages, and the choice among them. */
#ifndef HPL_COMM_TRANSPORT_H
#define HPL_COMM_TRANSPORT_H

#include "hpl/comm/transfer.h"

typedef enum { TRANSPORT_AUTO, TRANSPORT_NCCL, TRANSPORT_MPI, TRANSPORT_STAGED } TransportKind;

extern const char *const TRANSPORT_NAMES[];

typedef struct {
  TransportKind wanted;
  size_t chunk_bytes; /* 0 for the transport's own choice */
  bool gpus_shared;   /* two ranks use one GPU */
  bool talks;         /* some grid has more than one rank */
} TransportRequest;

/* Sets the transport of device buffers, with all ranks; host buffers always go through plain MPI.
 * Returns why the one that was asked for cannot be had, or NULL. */
const char *transport_open(const Group *world, bool use_gpu, TransportRequest request);
void transport_close(void);
TransportKind transport_kind(void);

/* The rest is for transports and transfer.c. */

enum { WINDOW = 4 }; /* chunks in flight in each direction */

typedef struct {
  char *data;
  size_t bytes;
  int peer, round;
} Chunk;

/* The chunks that a rank sends, or those it receives. Each passes through two stages in order. */
typedef struct {
  Chunk *chunks;
  int count, capacity;
  int begun, handed_on, ended;
  MPI_Request requests[WINDOW];
  GpuEvent *copied[WINDOW];
  char *staging; /* WINDOW chunks; NULL where MPI takes the buffers themselves */
} Flow;

typedef struct {
  void (*start)(Transfer *transfer);
  /* The transfer is over when both flows have ended. */
  void (*advance)(Transfer *transfer);
} Transport;

struct Transfer {
  Group *group;
  const Transport *transport;
  size_t chunk_bytes;
  Flow sends, receives;
  int round, tag;
  int fence_round, sends_before_fence;
  const GpuEvent *gate; /* NULL once it is reached */
  GpuEvent *finished;
  Traffic traffic;
  Transfer *next_active;
};

extern const Transport MPI_TRANSPORT, NCCL_TRANSPORT;

size_t transport_chunk_bytes(void);
bool nccl_transport_open(const Group *world);
void nccl_transport_close(void);

#endif
