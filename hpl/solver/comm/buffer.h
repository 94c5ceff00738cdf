/* The communication buffer: the device memory that all of a rank's messages lie in. It is an
 * allocation of its own that lasts from solve to solve, because other processes map it: through
 * CUDA IPC, or inside an MPI that keeps its mappings, and with them the memory, long after it is
 * freed. */
#ifndef SOLVER_COMM_BUFFER_H
#define SOLVER_COMM_BUFFER_H

#include "hpl/solver/comm/comm.h"

/* Returns memory of a size in that range: what there is, if that will do. NULL after an error, or
 * for a size of 0. Nobody may have it mapped. */
void *buffer_reserve(Comm *comm, size_t least_bytes, size_t most_bytes);

/* With the group: maps the buffer of each member that has a peer link to this rank. With `only`,
 * which marks world ranks, it maps just those, and a refusal is kept in comm->mappings. */
void buffers_map(const Group *group, const bool *only);
void buffers_unmap(const Group *group);

/* A place in this rank's buffer as an offset; and an offset in a peer's, as this rank addresses
 * it. */
int64_t buffer_offset(const Comm *comm, const void *place);
void *buffer_of_peer(const Comm *comm, int world_rank, int64_t offset);

#endif
