/* Cuts a solve's buffers out of a few large allocations. The same calls first count the bytes,
 * which is all that sizing a problem needs, and then hand the memory out. It owns the solve's
 * events and transfers too, so that none is forgotten at the end. */
#ifndef SOLVER_MATRIX_WORKSPACE_H
#define SOLVER_MATRIX_WORKSPACE_H

#include "gpu/backend.h"
#include "hpl/solver/comm/transfer.h"

typedef enum {
  ARENA_WORK, /* where the arithmetic is done: on the device, unless the matrix is on the host */
  ARENA_MESSAGES, /* there too, for what other ranks read or write */
  ARENA_PINNED,   /* on the host, where the device can reach it */
  ARENA_STORE,    /* the host's share of a split matrix */
  ARENA_HOST,
  ARENAS
} ArenaKind;

typedef struct {
  bool on_device;
  bool uses_buffer;     /* ARENA_MESSAGES is the communication buffer of comm/buffer.h */
  int64_t align;        /* of every buffer, in doubles */
  char *bases[ARENAS];  /* NULL while it only counts */
  double bytes[ARENAS]; /* taken so far; doubles, because they may exceed any integer */
  bool is_allocated;
  struct Handle *handles; /* the events and transfers */
  bool lacks_handle;      /* there was no memory for one of those */
} Workspace;

/* In bytes, on the rank that needs most. */
typedef struct {
  double device, host;
  double messages; /* of the device's, those that lie in the communication buffer */
} Needs;

/* Memory for `count` items of `size` bytes; NULL while counting. */
void *workspace_take(Workspace *memory, ArenaKind kind, double count, size_t size);
#define WORKSPACE_TAKE(memory, kind, pointer, count)                                               \
  ((pointer) = workspace_take(memory, kind, (double)(count), sizeof *(pointer)))

/* A row-major matrix of doubles. */
View workspace_matrix(Workspace *memory, ArenaKind kind, int64_t rows, int64_t cols, int64_t ld);

/* These two are NULL while counting, and after setting lacks_handle. */
GpuEvent *workspace_event(Workspace *memory);
Transfer *workspace_transfer(Workspace *memory, Group *group, TransferSettings settings);

Needs workspace_needs(const Workspace *memory);

/* Allocates what was counted, and starts again from the beginning. False if there is too little. */
bool workspace_allocate(Workspace *memory, Comm *comm);
void workspace_free(Workspace *memory);

#endif
