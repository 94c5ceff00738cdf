/* Chunks through NCCL. All of them, along rows and down columns, go through one communicator and
 * one stream in the order of the program, which is the same on every rank. A round is posted
 * whole. */
#ifndef SOLVER_COMM_MPI_NCCL_H
#define SOLVER_COMM_MPI_NCCL_H

#include "hpl/solver/comm/comm.h"

#define NCCL_REMEDY "NCCL_DEBUG=WARN says more, and --transport staged does without it"

/* With all ranks, while NCCL's errors are tolerated. If any has met one, all must abort it. */
void nccl_open(const Group *world, double patience);
/* A barrier. NCCL's start and its connecting block for ever on a rank that has met an error, so
 * such a rank goes to the FailureHandler unless the others come within so many seconds. */
void nccl_await_ranks(const Group *world, double patience);
void nccl_close(Comm *comm);
void nccl_abort(Comm *comm);

/* Posts the transfer's rounds that are ready, if it may. Returns whether any round ended. */
bool nccl_progress(Transfer *transfer, bool may_post);

#endif
