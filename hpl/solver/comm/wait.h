/* The one place where a rank blocks. While it waits it keeps every transfer moving, and tells the
 * observer whom it is waiting for. */
#ifndef SOLVER_COMM_WAIT_H
#define SOLVER_COMM_WAIT_H

#include "hpl/solver/comm/transfer.h"

/* Returns whom the thing still waits for (see observer.h), or PEER_NONE once it is over. */
typedef int Poll(void *thing);

/* Each may be given work for the meantime, or NULL. `peer` is whom the wait is for on the whole. */
void wait_until(Comm *comm, int peer, Poll *poll, void *thing, const IdleWork *meanwhile);
void wait_for_event(Comm *comm, const GpuEvent *event, const IdleWork *meanwhile);

/* Until all that it receives has arrived; until its sends have ended too. */
void wait_for_arrival(Transfer *transfer, const IdleWork *meanwhile);
void wait_for_transfer(Transfer *transfer, const IdleWork *meanwhile);

#endif
