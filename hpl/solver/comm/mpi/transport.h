/* Chooses the path that device buffers take between each pair of ranks. */
#ifndef SOLVER_COMM_MPI_TRANSPORT_H
#define SOLVER_COMM_MPI_TRANSPORT_H

#include "hpl/solver/comm/mpi/path_timing.h"
#include "hpl/solver/comm/mpi/path_trial.h"

extern const char *const TRANSPORT_NAMES[];

typedef struct {
  TransportKind wanted;
  size_t chunk_bytes;   /* 0 for the transport's own choice */
  const bool *partners; /* by world rank: those that this one will talk to; NULL on all for none */
  int node;             /* the same number on all ranks of a node */
  GpuInfo gpu;
  double patience; /* the seconds after which a trial message of NCCL's counts as lost */
  bool by_speed;   /* with TRANSPORT_AUTO: a direct path must also be as fast as the staged one */
} TransportRequest;

/* The same on all ranks, until the transport is closed. */
typedef struct {
  char name[32];         /* of the paths in use, such as "peer+nccl" */
  int links[TRANSPORTS]; /* pairs of ranks */
  TransportFailure failures[TRANSPORTS];
  PathTiming timings[TRANSPORTS];
  int links_without_peer_access; /* by design, which is no failure */
  bool mpi_claims_cuda;
  char refusal[480];
  const LinkFailure *refused_for; /* the error of one rank, on no link, that caused it; or NULL */
} Transports;

/* With all ranks, and again after each close: gives each link the best path that carries a trial
 * message, and tells how in `chosen`. Returns why the one that was asked for cannot be had, or
 * NULL. */
const char *transport_open(Group *world, bool use_gpu, TransportRequest request,
                           Transports *chosen);
void transport_close(Comm *comm, Transports *chosen);

typedef enum { PATH_MET_ERROR, PATH_CORRUPTS, PATH_IS_SLOW } PathTrouble;
const char *transport_remedy(TransportKind kind, PathTrouble trouble);

#endif
