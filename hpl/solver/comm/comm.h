/* All that a process remembers about communication. Nothing here needs MPI: what only several
 * processes do lies in mpi/, and is reached through a Network. */
#ifndef SOLVER_COMM_COMM_H
#define SOLVER_COMM_COMM_H

#include "gpu/core/card.h"
#include "hpl/solver/observer.h"
#include "hpl/solver/options.h"

#include <stddef.h>

/* The path that device buffers take between two ranks; host buffers always go through plain MPI.
 * After the first, from the most direct to the last resort. */
typedef enum {
  TRANSPORT_AUTO,
  TRANSPORT_PEER,
  TRANSPORT_NCCL,
  TRANSPORT_MPI,
  TRANSPORT_STAGED,
  TRANSPORTS
} TransportKind;

typedef struct Comm Comm;
typedef struct Transfer Transfer;

/* A set of ranks: an MPI communicator, unless the process is alone. */
typedef struct {
  Comm *comm;
  int size, me;
  int *world_rank; /* of each member */
  int transfers;   /* started so far, which gives each its tag */
} Group;

typedef struct {
  double messages, bytes;
} Traffic;

/* Work to go on with during a wait. It must not wait itself. */
typedef struct {
  void (*poll)(void *context);
  void *context;
} IdleWork;

/* Only groups of several ranks call these. The headers that wrap them say what they do. */
typedef struct {
  /* Either buffer may be NULL. */
  void (*sendrecv)(const Group *group, int peer, const void *out, void *in, size_t bytes,
                   const IdleWork *meanwhile);
  void *(*gather)(const Group *group, const void *item, size_t bytes, bool to_all);
  Group *(*split)(const Group *group, int colour, int key);
  void (*free)(Group *group);
  const struct Path *paths[TRANSPORTS];
  bool (*nccl_progress)(Transfer *transfer, bool may_post);
} Network;

/* A failure on one rank cannot be returned while others wait for it. So, as in MPI, it goes to a
 * handler, which must end all ranks. A process that is alone never needs one. */
typedef void FailureHandler(SolverStatus status, const char *message);

/* Where a rank is. */
typedef struct {
  int node;           /* the same number on all ranks of a node */
  char nccl_host[64]; /* NCCL_HOSTID, which NCCL takes in place of the node */
  GpuInfo gpu;
  bool talks;    /* it has partners; one that has none may lack a GPU that works */
  int nccl_rank; /* among those that talk, while NCCL is open */
} Site;

/* Another rank's communication buffer, as this rank addresses it. */
typedef struct {
  void *memory;
  const char *refusal; /* why it could not be mapped, or NULL */
} Mapping;

/* All zeros is a process that is alone. */
struct Comm {
  Observer observer;
  const Network *network;
  FailureHandler *on_failure;
  int world_size;
  bool yields; /* it shares its cores, and so gives one up at every poll */

  /* mpi/transport.c chooses these. The arrays go by world rank, and are NULL until then. */
  Site *sites;
  TransportKind *paths;  /* TRANSPORT_AUTO where none is chosen */
  bool uses[TRANSPORTS]; /* on any link; without links, the one that would be taken */
  size_t chunk_bytes;    /* into which longer messages are cut */
  struct GpuLink *nccl;

  char *buffer; /* see buffer.h */
  size_t buffer_bytes;
  Mapping *mappings; /* by world rank, while the buffers are mapped */

  Transfer *active; /* those that have not ended, in the order in which they were started */
  void *inbox;      /* of a reduction */
  size_t inbox_bytes;

  Group self; /* of a process that is alone */
  int self_rank;
};

static inline TransportKind path_to(const Comm *comm, int world_rank) {
  return comm->paths && comm->paths[world_rank] ? comm->paths[world_rank] : TRANSPORT_STAGED;
}

/* These are for work with other ranks only, since they fail through the FailureHandler. */
_Noreturn void comm_abort(const Comm *comm, SolverStatus status, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void *comm_calloc(const Comm *comm, size_t count, size_t size);
void *comm_realloc(const Comm *comm, void *memory, size_t count, size_t size);

#endif
