/* The backend's global state, apart from its errors and NVIDIA's loaded libraries. */
#ifndef GPU_CORE_CONTEXT_H
#define GPU_CORE_CONTEXT_H

#include "gpu/core/card.h"
#include "gpu/core/election.h"
#include "gpu/core/tuning.h"

#include <pthread.h>
#include <stdbool.h>

typedef struct {
  pthread_mutex_t lock;  /* held by whichever public routine is using the GPU */
  pthread_mutex_t brief; /* for counters and the like; never held across a wait */

  enum { GPU_NOT_LOOKED_FOR, GPU_NOT_FOUND, GPU_FOUND } search;
  const char *why_not_found;
  bool kept_to_cpu;
  bool called_cuda;   /* from then on, a forked child cannot use CUDA */
  bool forked;        /* this is a child */
  bool lost_to_fork;  /* and its parent had called CUDA */
  int device;         /* the index of the open GPU, or -1 */
  void *cuda_context; /* its primary context */
  bool owns_process;  /* see gpu_own_process */
  int capability;     /* such as 90 */
  unsigned engines;   /* as in its GpuInfo */
  int multiprocessors, driver_version;
  Tuning tuning;
  volatile SpinWatch *watch; /* pinned, while a GPU is open */
  double patience;           /* of a spinning kernel, in seconds */

  _Atomic double threshold; /* negative until it is set, or read from the environment */
  int gemm_choice;          /* a GemmChoice; negative leaves it to the environment */
  size_t offload_memory_limit;
  size_t session_memory_limit; /* the same once the program has set it, but none before */
  int mantissa_bits; /* of the program's own emulated products; 0 for as many as DGEMM's */
  int host_threads;  /* 0 for all that the process may use */

  hplgpu_error_handler *handler; /* NULL for the default */
  void *handler_context;
  char failure[512]; /* the device's first, or empty */

  struct hplgpu_count counts[ROUTES]; /* under the brief lock */
  struct hplgpu_count own_gemm_count; /* a part of the device route's */
  uint64_t emulation_declined;        /* under the brief lock too */

  /* Each is private to one file, and NULL while that holds nothing. */
  struct Block *blocks;        /* core/memory.c */
  struct Mempool *mempool;     /* core/mempool.c */
  struct Queues *queues;       /* cuda/queue.c */
  struct Offload *offload;     /* blas/offload.c */
  struct Emulation *emulation; /* blas/emulate.c */
  struct OwnEngine *own_gemm;  /* blas/own_gemm.c */
  struct Transfers *transfers; /* blas/transfer.c */
} Context;

extern Context backend;

/* What this thread is in the middle of; see gpu/blas/session.h. In a session the lock is neither
 * taken nor released, and no work is counted. */
typedef enum { NO_SESSION, SESSION_ON_HOST, SESSION_ON_GPU } Session;
extern _Thread_local Session my_session;

void backend_lock(void);
void backend_unlock(void);
void brief_lock(void);
void brief_unlock(void);

void count_work(struct hplgpu_count *count, double flops);

/* Forgets the open GPU without freeing anything, when CUDA no longer knows what was held. */
void backend_abandon_gpu(void);

extern const char WHY_NOT_AFTER_FORK[];

/* Whether calls may go to a GPU. One that has failed still counts. */
static inline bool gpu_in_use(void) { return backend.search == GPU_FOUND && !backend.kept_to_cpu; }

#endif
