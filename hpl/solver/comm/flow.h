/* The inside of a transfer, for transfer.c and the paths. */
#ifndef SOLVER_COMM_FLOW_H
#define SOLVER_COMM_FLOW_H

#include "hpl/solver/comm/transfer.h"

#include <limits.h>

enum { WINDOW = 4, STAGES = 4 };

typedef struct {
  char *data;
  size_t bytes;
  int peer, round;
  bool send;
  TransportKind path;
} Chunk;

/* What a chunk holds while it is in flight. */
typedef struct {
  union {
    void *pointer;
    int integer;
  } request; /* holds an MPI_Request, which is either */
  GpuEvent *event;
  char *staging;  /* pinned memory for a chunk, or NULL */
  int64_t offset; /* peer: where the receiver wants it */
  int end;        /* NCCL, whose slots hold whole rounds: the chunk after the round's last */
} Slot;

/* A list of chunks, of which up to WINDOW are in flight. Each passes the stages in order, and none
 * overtakes another. */
typedef struct {
  Chunk *chunks;
  int count, capacity;
  int passed[STAGES];
  Slot slots[WINDOW];
} Flow;

static inline int flow_ended(const Flow *flow) { return flow->passed[STAGES - 1]; }

/* The round of its first chunk that has not ended, or INT_MAX. */
static inline int flow_round(const Flow *flow) {
  return flow_ended(flow) < flow->count ? flow->chunks[flow_ended(flow)].round : INT_MAX;
}

static inline bool flow_is_posted(const Flow *flow) { return flow->passed[0] == flow->count; }

struct Transfer {
  Group *group;
  TransferSettings settings;       /* with the chunk_bytes that it uses */
  Flow sends, receives;            /* those that the host moves on, stage by stage */
  Flow nccl;                       /* both ways */
  int nccl_receives_end;           /* the chunk after the last that it receives */
  int rounds_posted, rounds_ended; /* of NCCL's */
  int round, fence_round, tag;
  const GpuEvent *ready; /* NULL once it is reached */
  Traffic traffic;       /* of this list */
  bool has_begun;
  Transfer *next_active;
};

/* A stage of a path. False to be tried again later; a NULL one is passed at once. */
typedef bool PathStage(const Transfer *transfer, const Chunk *chunk, Slot *slot);

typedef struct Path {
  PathStage *send[STAGES], *receive[STAGES];
} Path;

#endif
