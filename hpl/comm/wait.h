/* The one place where a rank blocks. While it waits it keeps every transfer moving, runs the
 * solver's background work, and tells the monitor whom it is waiting for. */
#ifndef HPL_COMM_WAIT_H
#define HPL_COMM_WAIT_H

#include "hpl/comm/transfer.h"

void wait_for_event(const GpuEvent *event);
void wait_for_request(MPI_Request *request, int world_rank);

/* Until all that it receives has arrived; until its sends have ended too. */
void wait_for_arrival(Transfer *transfer);
void wait_for_transfer(Transfer *transfer);

/* Work to poll during every wait, or NULL. It must not wait itself. */
void wait_set_background(void (*work)(void *context), void *context);

/* Give up the core at every poll: for ranks that share cores. */
void wait_set_yielding(bool yielding);

/* The time spent so far waiting for other ranks. */
double wait_seconds(void);

#endif
