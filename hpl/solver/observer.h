/* How the solver tells what it is doing. It prints nothing and times nothing itself: progress
 * lines, timeouts, the phases' sums and the trace are listeners, which its caller adds. */
#ifndef SOLVER_OBSERVER_H
#define SOLVER_OBSERVER_H

#include "gpu/core/queue.h"

#include <stdint.h>

/* The kinds of work on a stream. */
typedef enum {
  PHASE_PANEL,
  PHASE_SWAP,
  PHASE_TRSM,
  PHASE_UPDATE,
  PHASE_SLABS,
  PHASE_BACKSOLVE,
  PHASE_WAIT, /* the host's, for other ranks */
  PHASES
} Phase;

/* Whom a rank waits for: a world rank, or one of these. */
enum { PEER_NONE = -1, PEER_GPU = -2, PEER_SEVERAL = -3 };

typedef enum {
  EVENT_ACTIVITY, /* the host starts on `name`, which is a string constant */
  EVENT_STEP,     /* some piece of work has finished */
  EVENT_PROGRESS, /* the same, and the factorization has done this `share` of its flops */
  /* What is put on `queue` between these two is of one `phase`, for the panel at `column`. The
   * end has the `flops` of all updates that this rank has queued so far. */
  EVENT_SPAN_BEGIN,
  EVENT_SPAN_END,
  EVENT_SPAN_TIMED, /* from a listener that times those: it ran from `start` for `seconds` */
  /* The host blocks, for `peer`. Waits do not nest, and many end before the first poll. */
  EVENT_WAIT_BEGIN,
  EVENT_WAIT_POLL,
  EVENT_WAIT_END,
  /* A transfer of this `name` has its data, and sends `bytes`. */
  EVENT_TRANSFER_BEGIN,
  EVENT_TRANSFER_END,
} EventKind;

typedef struct {
  EventKind kind;
  const char *name;
  GpuQueue queue;
  Phase phase;
  int peer;
  int64_t column, polls;
  int64_t step; /* of EVENT_SPAN_TIMED: the observer's `steps` when the span began */
  double share, flops, start, seconds, bytes;
  const void *transfer; /* tells the ends of transfers that overlap apart */
} SolverEvent;

/* It is the first member of a listener's own state. It must not start a transfer, and may
 * wait only at EVENT_PROGRESS, which all ranks of a grid reach in one order. */
typedef struct Listener {
  void (*on_event)(struct Listener *self, const SolverEvent *event);
  struct Listener *next;
} Listener;

/* All zeros has no listeners. */
typedef struct {
  Listener *listeners;
  int64_t steps; /* how many have finished */
} Observer;

static inline void observer_add(Observer *observer, Listener *listener) {
  listener->next = observer->listeners;
  observer->listeners = listener;
}

static inline void observer_remove(Observer *observer, const Listener *listener) {
  for (Listener **link = &observer->listeners; *link; link = &(*link)->next)
    if (*link == listener) {
      *link = listener->next;
      return;
    }
}

static inline void notify(Observer *observer, SolverEvent event) {
  observer->steps += event.kind == EVENT_STEP || event.kind == EVENT_PROGRESS;
  for (Listener *listener = observer->listeners; listener; listener = listener->next)
    listener->on_event(listener, &event);
}

#endif
