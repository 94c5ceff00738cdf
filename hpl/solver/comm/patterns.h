/* The collective patterns of HPL.dat, each written as the messages of a transfer. */
#ifndef SOLVER_COMM_PATTERNS_H
#define SOLVER_COMM_PATTERNS_H

#include "hpl/solver/comm/transfer.h"

/* `method` is one of HPL.dat's BCAST. */
void add_broadcast(Transfer *transfer, int method, int root, void *data, size_t bytes);

/* The member that `member` receives such a broadcast from: itself for the root, and -1 if
 * several. */
int broadcast_sender(int method, int root, int member, int members);

/* A buffer of rows that is cut into one piece for each member. */
typedef struct {
  char *data;
  size_t row_bytes;
  const int *starts; /* member m's rows are [starts[m], starts[m + 1]) */
} Pieces;

/* The root sends each member its piece. */
void add_scatter(Transfer *transfer, int root, Pieces pieces);

/* Each member starts with its piece and ends with all: in log2(members) rounds that double what it
 * holds, or round a ring. `even_out` first shifts rows so that the ring's pieces are equal. */
void add_gather_by_doubling(Transfer *transfer, Pieces pieces);
void add_gather_by_ring(Transfer *transfer, Pieces pieces, bool even_out);

#endif
