#include "gpu/core/parallel.h"

#include "gpu/core/context.h"
#include "gpu/core/view.h"

#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>

/* Starting a thread costs about as much as copying a fifth of BYTES_PER_THREAD. */
enum { MAX_THREADS = 16, BYTES_PER_THREAD = 2 << 20, CHUNKS_PER_THREAD = 4 };

enum { POLLS_BEFORE_SLEEP = 8000 }; /* a few milliseconds */

/* One calling thread's pool of workers, and the loop that they are running. */
typedef struct {
  RangeBody *body; /* NULL tells them to exit */
  const void *context;
  int64_t count, chunks;
  _Atomic int64_t taken;
  sem_t begun, ended; /* each is posted once for every worker that a loop asks for */
  pthread_t workers[MAX_THREADS];
  int started;
  int keepers;
} Pool;

static _Thread_local Pool my_pool;

static int usable_threads(void) {
  if (backend.host_threads > 0) return backend.host_threads;
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

/* Waking a processor can take as long as a loop does, so a thread does not sleep at once. */
static void await(sem_t *signal) {
  for (int polls = 0; (polls < POLLS_BEFORE_SLEEP ? sem_trywait : sem_wait)(signal) != 0; polls++)
    sched_yield();
}

static void take_chunks(Pool *pool) {
  for (int64_t i; (i = pool->taken++) < pool->chunks;)
    pool->body(pool->context, pool->count * i / pool->chunks, pool->count * (i + 1) / pool->chunks);
}

static void *work(void *argument) {
  Pool *pool = argument;
  for (await(&pool->begun); pool->body; await(&pool->begun)) {
    take_chunks(pool);
    sem_post(&pool->ended);
  }
  return NULL;
}

static void join_workers(Pool *pool) {
  if (pool->started == 0) return;
  pool->body = NULL;
  for (int i = 0; i < pool->started; i++) sem_post(&pool->begun);
  while (pool->started > 0) pthread_join(pool->workers[--pool->started], NULL);
}

void parallel_keep_threads(bool keep) {
  my_pool.keepers += keep ? 1 : -1;
  if (my_pool.keepers == 0) join_workers(&my_pool);
}

void parallel_for(int64_t count, double bytes, RangeBody *body, const void *context) {
  int64_t threads = min64(min64(count, MAX_THREADS), (int64_t)(bytes / BYTES_PER_THREAD));
  if (threads > 1) threads = min64(threads, usable_threads());
  if (threads <= 1) {
    body(context, 0, count);
    return;
  }
  Pool *pool = &my_pool;
  pool->body = body;
  pool->context = context;
  pool->count = count;
  pool->chunks = min64(count, threads * CHUNKS_PER_THREAD);
  pool->taken = 0;
  if (pool->started == 0) {
    sem_init(&pool->begun, 0, 0);
    sem_init(&pool->ended, 0, 0);
  }
  int asked = 0;
  for (; asked < threads - 1; asked++) {
    if (asked == pool->started) {
      if (pthread_create(&pool->workers[asked], NULL, work, pool) != 0) break;
      pool->started++;
    }
    sem_post(&pool->begun);
  }
  take_chunks(pool);
  for (; asked > 0; asked--) await(&pool->ended);
  if (pool->keepers == 0) join_workers(pool);
}
