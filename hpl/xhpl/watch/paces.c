#include "hpl/xhpl/watch/paces.h"

#include "hpl/solver/comm/mpi/calls.h"
#include "hpl/xhpl/base/fatal.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* Each gather has this long to end in the background, so no rank waits for one. */
enum { STEPS_BETWEEN_GATHERS = 8 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* of `arrived` and its count */

static struct {
  Listener listener;
  const Group *grid;
  const Stopwatch *watch;
  int64_t steps;
  MPI_Request request;
  Pace mine, *arriving, *arrived;
  int arrived_count;
} paces;

static void finish_gather(void) {
  if (paces.request == MPI_REQUEST_NULL) return;
  mpi_wait(paces.grid->comm, &paces.request, PEER_SEVERAL, NULL);
  if (paces.grid->me != 0) return;
  pthread_mutex_lock(&lock);
  paces.arrived_count = paces.grid->size;
  memcpy(paces.arrived, paces.arriving, (size_t)paces.arrived_count * sizeof(Pace));
  pthread_mutex_unlock(&lock);
}

static void on_event(Listener *self, const SolverEvent *event) {
  (void)self;
  if (event->kind != EVENT_PROGRESS || ++paces.steps % STEPS_BETWEEN_GATHERS != 0) return;
  finish_gather();
  const Group *grid = paces.grid;
  paces.mine = (Pace){grid->world_rank[grid->me], paces.watch->update_flops,
                      paces.watch->seconds[PHASE_UPDATE]};
  MPI(Igather, &paces.mine, sizeof(Pace), MPI_BYTE, paces.arriving, sizeof(Pace), MPI_BYTE, 0,
      mpi_comm(grid), &paces.request);
}

void paces_start(const Group *grid, const Stopwatch *watch) {
  paces.listener.on_event = on_event;
  paces.grid = grid;
  paces.watch = watch;
  paces.steps = 0;
  paces.request = MPI_REQUEST_NULL;
  paces.arriving = allocate((size_t)grid->size, sizeof(Pace));
  paces.arrived = allocate((size_t)grid->size, sizeof(Pace));
  observer_add(&grid->comm->observer, &paces.listener);
}

void paces_stop(void) {
  if (!paces.grid) return;
  observer_remove(&paces.grid->comm->observer, &paces.listener);
  finish_gather();
  pthread_mutex_lock(&lock);
  paces.arrived_count = 0;
  pthread_mutex_unlock(&lock);
  free(paces.arriving);
  free(paces.arrived);
  paces.grid = NULL;
}

Pace *paces_now(int *count) {
  pthread_mutex_lock(&lock);
  *count = paces.arrived_count;
  Pace *copy = allocate((size_t)*count, sizeof *copy);
  for (int i = 0; i < *count; i++) copy[i] = paces.arrived[i];
  pthread_mutex_unlock(&lock);
  return copy;
}
