#include "gpu/core/context.h"

Context backend = {.lock = PTHREAD_MUTEX_INITIALIZER,
                   .brief = PTHREAD_MUTEX_INITIALIZER,
                   .device = -1,
                   .patience = 300,
                   .threshold = -1,
                   .gemm_choice = -1,
                   .offload_memory_limit = 1280 << 20,
                   .session_memory_limit = SIZE_MAX};

_Thread_local Session my_session;

void backend_lock(void) {
  if (!my_session) pthread_mutex_lock(&backend.lock);
}

void backend_unlock(void) {
  if (!my_session) pthread_mutex_unlock(&backend.lock);
}

void brief_lock(void) { pthread_mutex_lock(&backend.brief); }
void brief_unlock(void) { pthread_mutex_unlock(&backend.brief); }

void count_work(struct hplgpu_count *count, double flops) {
  if (my_session) return;
  brief_lock();
  count->calls++;
  count->flops += flops;
  brief_unlock();
}

const char WHY_NOT_AFTER_FORK[] = "this process was forked from one that had started CUDA";

void backend_abandon_gpu(void) {
  brief_lock();
  backend.device = -1;
  backend.watch = NULL;
  backend.blocks = NULL;
  backend.mempool = NULL;
  backend.queues = NULL;
  backend.offload = NULL;
  backend.emulation = NULL;
  backend.own_gemm = NULL;
  backend.transfers = NULL;
  brief_unlock();
}

/* The fork does not wait for the GPU, so a thread that the child lacks may have held the lock, and
 * left any part half made. */
static void start_child(void) {
  brief_unlock();
  pthread_mutex_init(&backend.lock, NULL);
  backend.forked = true;
  if (!backend.called_cuda || backend.search == GPU_NOT_FOUND) return;
  backend.lost_to_fork = true;
  backend.search = GPU_NOT_LOOKED_FOR;
  backend_abandon_gpu();
  backend.multiprocessors = 0;
  backend.failure[0] = '\0';
}

__attribute__((constructor)) static void prepare_for_fork(void) {
  pthread_atfork(brief_lock, brief_unlock, start_child);
}

void gpu_own_process(void) { backend.owns_process = true; }

int gpu_multiprocessors(void) { return backend.multiprocessors; }

static const Tuning *without_gpu = &DEFAULT_TUNING;

void gpu_assume_card(const CardModel *model) {
  static Tuning assumed;
  assumed = tuning_for(model, model->usual_sms);
  without_gpu = &assumed;
}

const Tuning *gpu_tuning(void) {
  return my_session != SESSION_ON_HOST && backend.multiprocessors ? &backend.tuning : without_gpu;
}
