#include "hpl/solver/comm/wait.h"

#include <sched.h>

void wait_until(Comm *comm, int peer, Poll *poll, void *thing, const IdleWork *meanwhile) {
  notify(&comm->observer, (SolverEvent){EVENT_WAIT_BEGIN, .peer = peer});
  int awaited;
  for (int64_t polls = 0; (awaited = poll(thing)) != PEER_NONE; polls++) {
    notify(&comm->observer, (SolverEvent){EVENT_WAIT_POLL, .peer = awaited, .polls = polls});
    transfers_progress(comm);
    if (meanwhile) meanwhile->poll(meanwhile->context);
    if (comm->yields || polls > 1000) sched_yield();
  }
  notify(&comm->observer, (SolverEvent){EVENT_WAIT_END, .peer = peer});
}

static int poll_event(void *event) { return gpu_event_reached(event) ? PEER_NONE : PEER_GPU; }
static int poll_arrival(void *transfer) { return transfer_awaits(transfer, false); }
static int poll_transfer(void *transfer) { return transfer_awaits(transfer, true); }

void wait_for_event(Comm *comm, const GpuEvent *event, const IdleWork *meanwhile) {
  wait_until(comm, PEER_GPU, poll_event, (void *)event, meanwhile);
}

void wait_for_arrival(Transfer *transfer, const IdleWork *meanwhile) {
  wait_until(transfer_group(transfer)->comm, PEER_SEVERAL, poll_arrival, transfer, meanwhile);
}

void wait_for_transfer(Transfer *transfer, const IdleWork *meanwhile) {
  wait_until(transfer_group(transfer)->comm, PEER_SEVERAL, poll_transfer, transfer, meanwhile);
}
