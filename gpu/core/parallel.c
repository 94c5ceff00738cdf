#include "gpu/core/parallel.h"

#include "gpu/core/context.h"
#include "gpu/core/view.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>

/* Starting a thread costs about as much as copying a fifth of BYTES_PER_THREAD. */
enum { MOST_THREADS = 16, BYTES_PER_THREAD = 2 << 20, SHARES_PER_THREAD = 4 };

enum { LOOKS_BEFORE_SLEEP = 8000 }; /* a few milliseconds */

/* The threads that help one caller, and its loop in hand. */
typedef struct {
  RangeBody *body; /* NULL sends them away */
  const void *context;
  int64_t count, shares;
  _Atomic int64_t taken;
  sem_t begun, ended; /* each is posted once for every helper that a loop asks for */
  pthread_t helpers[MOST_THREADS];
  int started;
  bool kept;
} Crew;

static _Thread_local Crew my_crew;

static int usable_threads(void) {
  if (backend.host_threads > 0) return backend.host_threads;
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

/* Waking a processor can take as long as a loop does, so a thread does not sleep at once. */
static void await(sem_t *signal) {
  for (int looks = 0; (looks < LOOKS_BEFORE_SLEEP ? sem_trywait : sem_wait)(signal) != 0; looks++)
    sched_yield();
}

static void take_shares(Crew *crew) {
  for (int64_t i; (i = crew->taken++) < crew->shares;)
    crew->body(crew->context, crew->count * i / crew->shares, crew->count * (i + 1) / crew->shares);
}

static void *help(void *argument) {
  Crew *crew = argument;
  for (await(&crew->begun); crew->body; await(&crew->begun)) {
    take_shares(crew);
    sem_post(&crew->ended);
  }
  return NULL;
}

static void dismiss(Crew *crew) {
  if (crew->started == 0) return;
  crew->body = NULL;
  for (int i = 0; i < crew->started; i++) sem_post(&crew->begun);
  while (crew->started > 0) pthread_join(crew->helpers[--crew->started], NULL);
}

void parallel_keep_threads(bool keep) {
  my_crew.kept = keep;
  if (!keep) dismiss(&my_crew);
}

void parallel_for(int64_t count, double bytes, RangeBody *body, const void *context) {
  int64_t threads = min64(min64(count, MOST_THREADS), (int64_t)(bytes / BYTES_PER_THREAD));
  if (threads > 1) threads = min64(threads, usable_threads());
  if (threads <= 1) {
    body(context, 0, count);
    return;
  }
  Crew *crew = &my_crew;
  crew->body = body;
  crew->context = context;
  crew->count = count;
  crew->shares = min64(count, threads * SHARES_PER_THREAD);
  crew->taken = 0;
  if (crew->started == 0) {
    sem_init(&crew->begun, 0, 0);
    sem_init(&crew->ended, 0, 0);
  }
  int asked = 0;
  for (; asked < threads - 1; asked++) {
    if (asked == crew->started) {
      if (pthread_create(&crew->helpers[asked], NULL, help, crew) != 0) break;
      crew->started++;
    }
    sem_post(&crew->begun);
  }
  take_shares(crew);
  for (; asked > 0; asked--) await(&crew->ended);
  if (!crew->kept) dismiss(crew);
}
