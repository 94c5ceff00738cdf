/* Sends a checked message each way over links that have just been given a path. That opens their
 * connections before memory is measured, and shows a path that only claims to work. */
#ifndef SOLVER_COMM_MPI_PATH_TRIAL_H
#define SOLVER_COMM_MPI_PATH_TRIAL_H

#include "hpl/solver/comm/mpi/world.h"

#define AWARE_MPI_REMEDY "use --transport auto or staged"

/* The first thing that went wrong at one rank, in the trial of a path. */
typedef struct {
  bool tried; /* the rank had links to try */
  int rank, peer;
  bool corrupts; /* the trial message came from `peer`, but changed; else this rank met an error */
  char why[160]; /* empty if nothing went wrong */
} LinkFailure;

typedef struct {
  int from, to;
  bool changed;
} TrialMessage;

/* A path that failed its trial. */
typedef struct {
  int links; /* on which it failed; 0 if on none */
  LinkFailure first;
  LinkFailure *by_rank;
  TrialMessage *messages; /* all that arrived, whole or not; only rank 0 has them */
  int message_count;
} TransportFailure;

/* With all ranks: fills in `first` and `by_rank`, or returns zero if nothing went wrong on any. */
TransportFailure gather_failures(const Group *world, const LinkFailure *mine);

/* With all ranks. `links` marks this rank's partners by world rank; afterwards it marks those with
 * which the trial failed, and both ends agree. Returns what failed, but for its count. An error of
 * NCCL is a failure of the trial if the path is `optional`, and otherwise of the device. So is a
 * message of NCCL's that has not arrived after `patience` seconds. */
TransportFailure try_links(Group *world, TransportKind kind, bool optional, double patience,
                           bool *links);

#endif
