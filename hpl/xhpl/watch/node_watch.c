/* Each rank holds a robust mutex in shared memory for as long as it lives. The kernel marks the
 * mutex when its holder dies: before the launcher hears of it, and in any namespace of pids. */
#include "hpl/xhpl/watch/node_watch.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct {
  pthread_mutex_t alive;
  int rank;
  atomic_bool held;
} RankLock;

typedef struct {
  _Atomic(int) dead; /* the lock's index plus one */
  atomic_bool disarmed;
  RankLock locks[];
} NodeLocks;

static _Atomic(NodeLocks *) node_locks; /* stays mapped: the kernel reads it as the process ends */
static int node_size, node_rank;

/* Zeroed memory that the node's ranks share, or NULL. */
static void *share_memory(const Group *node, size_t bytes) {
  char name[] = "/dev/shm/xhpl-XXXXXX";
  int file = node->me == 0 ? mkstemp(name) : -1;
  bool made = file >= 0 && posix_fallocate(file, 0, (off_t)bytes) == 0;
  group_broadcast(node, &made, sizeof made);
  group_broadcast(node, name, sizeof name);
  if (made && node->me != 0) file = open(name, O_RDWR | O_NOFOLLOW);
  void *memory = made && file >= 0 ? mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0)
                                   : MAP_FAILED;
  group_barrier(node);
  if (file >= 0 && node->me == 0) unlink(name);
  if (file >= 0) close(file);
  return memory == MAP_FAILED ? NULL : memory;
}

static void hold_lock(RankLock *lock, int rank) {
  pthread_mutexattr_t kind;
  pthread_mutexattr_init(&kind);
  pthread_mutexattr_setpshared(&kind, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&kind, PTHREAD_MUTEX_ROBUST);
  lock->rank = rank;
  lock->held =
      pthread_mutex_init(&lock->alive, &kind) == 0 && pthread_mutex_lock(&lock->alive) == 0;
  pthread_mutexattr_destroy(&kind);
}

void node_watch_join(const Group *world) {
  Group *node = group_of_node(world);
  node_size = node->size;
  node_rank = node->me;
  NodeLocks *shared =
      node_size > 1 ? share_memory(node, sizeof(NodeLocks) + (size_t)node_size * sizeof(RankLock))
                    : NULL;
  if (shared) hold_lock(&shared->locks[node_rank], world->me);
  node_locks = shared;
  group_free(node);
}

/* Only one rank is told of a mutex's dead holder, and it tells the others. */
int node_watch_dead_rank(void) {
  NodeLocks *shared = node_locks;
  if (!shared) return -1;
  for (int i = 0; i < node_size && !shared->dead && !shared->disarmed; i++) {
    RankLock *lock = &shared->locks[i];
    if (i != node_rank && lock->held && pthread_mutex_trylock(&lock->alive) == EOWNERDEAD)
      atomic_compare_exchange_strong(&shared->dead, &(int){0}, i + 1);
  }
  return shared->dead ? shared->locks[shared->dead - 1].rank : -1;
}

void node_watch_disarm(void) {
  NodeLocks *shared = node_locks;
  if (shared) shared->disarmed = true;
}
