#include "hpl/lib/preload/dispatch.h"

#include "hpl/lib/lapack/call.h"

#include <errno.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>

enum {
  MAX_GPUS = 64,
  MIN_TILE = 1024, /* smaller ones spend their time on the bus */
  LONGEST_PAUSE = 63,
};

_Thread_local bool within_call;
_Atomic int latest_gpu;

/* These are under the backend's lock. After a shortage, opening the GPU for every call would cost
 * more than the calls do, so ever more of them are let pass before the next try. */
static int pause_length, pause_left;
static bool exiting, required;

/* Slurm's comes last: under another launcher it describes that launcher's daemon. */
static const char *const LOCAL_RANKS[] = {
    "OMPI_COMM_WORLD_LOCAL_RANK", "MV2_COMM_WORLD_LOCAL_RANK", "MPI_LOCALRANKID",
    "PALS_LOCAL_RANKID",          "FLUX_TASK_LOCAL_ID",        "SLURM_LOCALID"};

/* Among those of this node; -1 without a launcher. */
static long local_rank(void) {
  for (size_t i = 0; i < sizeof LOCAL_RANKS / sizeof *LOCAL_RANKS; i++) {
    const char *text = getenv(LOCAL_RANKS[i]);
    if (!text || !*text) continue;
    char *end;
    long rank = strtol(text, &end, 10);
    if (*end != '\0' || rank < 0)
      report_error(HPLGPU_ILLEGAL_ARGUMENT, "%s: expected a rank, found \"%s\"", LOCAL_RANKS[i],
                   text);
    return rank;
  }
  return -1;
}

static _Noreturn void exit_without_gpu(const char *why) {
  char message[sizeof backend.failure];
  snprintf(message, sizeof message, "HPL_GPU_REQUIRE is set, but %s", why);
  exit_on_error(HPLGPU_DEVICE_FAILURE, message);
}

/* What NVIDIA's libraries may change in a thread, or stumble over: they do arithmetic of their own
 * on it, which a program's traps would turn into SIGFPE. */
typedef struct {
  int error_number, cancelling;
  fenv_t arithmetic;
} ThreadState;

static ThreadState enter_backend(void) {
  ThreadState programs = {.error_number = errno};
  pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &programs.cancelling);
  feholdexcept(&programs.arithmetic);
  backend_lock();
  return programs;
}

static void leave_backend(const ThreadState *programs) {
  backend_unlock();
  fesetenv(&programs->arithmetic);
  pthread_setcancelstate(programs->cancelling, NULL);
  errno = programs->error_number;
}

void require_gpu(void) {
  GpuInfo first;
  const char *why;
  ThreadState programs = enter_backend();
  required = true;
  if (gpu_list(&first, 1, &why) == 0) exit_without_gpu(why);
  leave_backend(&programs);
}

/* A failure of the device is judged when the call is over. */
static void defer_failure(enum hplgpu_error kind, const char *message, void *context) {
  (void)context;
  if (kind != HPLGPU_DEVICE_FAILURE) exit_on_error(kind, message);
}

/* Runs before CUDA's own exit handlers, which were registered earlier. */
static void leave_gpu_at_exit(void) {
  if (within_call) return; /* exit was called from a signal's handler */
  backend_lock();
  exiting = true;
  backend_unlock();
}

static void open_gpu(void) {
  static GpuInfo list[MAX_GPUS];
  static bool registered;
  const char *why;
  hplgpu_set_error_handler(defer_failure, NULL);
  gpu_choose_gemm(GEMM_CUBLAS); /* which multiplies all tiles, so ours need not load or pass */
  backend.offload_memory_limit = SIZE_MAX;
  long rank = local_rank();
  int count = rank < 0 ? 0 : gpu_list(list, MAX_GPUS, &why);
  if (count > 0) gpu_open((int)(rank % count));
  if (gpu_present()) {
    registered = registered || atexit(leave_gpu_at_exit) == 0;
    return;
  }
  if (required) exit_without_gpu(backend.why_not_found);
  fprintf(stderr, "hplgpu: large calls stay on the CPU, because %s\n", backend.why_not_found);
}

static void back_off(void) {
  static bool told;
  if (!told)
    fprintf(stderr, "hplgpu: large calls stay on the CPU while memory is short: %s\n",
            gpu_failed() ? backend.failure : "the GPU has too little free for the call");
  told = true;
  gpu_close();
  pause_left = pause_length;
  pause_length = (int)min64(2 * pause_length + 1, LONGEST_PAUSE);
}

/* As lapack_on_gpu, these two return whether they wrote. */
static bool run_blas(const Call *call) {
  gpu_offload_prepare();
  if (gpu_failed() || offload_tile() < MIN_TILE) return false;
  return offload_engine(call) && offload_wrote();
}

/* The lock and the context are held already. */
static bool run_lapack(LapackCall *call) {
  my_session = SESSION_ON_GPU;
  bool wrote = lapack_on_gpu(call);
  my_session = NO_SESSION;
  return wrote;
}

static Dispatch run(const Job *job) {
  if (backend.search == GPU_NOT_LOOKED_FOR) open_gpu();
  if (!gpu_in_use()) return NOT_FOR_GPU;
  device_enter();
  bool wrote = job->blas ? run_blas(job->blas) : run_lapack(job->lapack);
  if (wrote && !gpu_failed()) {
    pause_length = 0;
    latest_gpu = backend.device;
    return RAN_ON_GPU;
  }
  if (gpu_failed() && (!device_ran_out_of_memory() || wrote))
    exit_on_error(HPLGPU_DEVICE_FAILURE, backend.failure);
  back_off();
  return SHORT_OF_MEMORY;
}

static Dispatch run_if_due(const Job *job) {
  if (exiting) return NOT_FOR_GPU;
  if (backend.lost_to_fork) return run(job); /* which only says so */
  if (pause_left > 0) {
    pause_left--;
    return SHORT_OF_MEMORY;
  }
  void *programs = driver_context();
  Dispatch where = run(job);
  device_leave(programs);
  if (gpu_failed()) exit_on_error(HPLGPU_DEVICE_FAILURE, backend.failure);
  return where;
}

Dispatch dispatch(const Job *job) {
  ThreadState programs = enter_backend();
  Dispatch where = run_if_due(job);
  leave_backend(&programs);
  return where;
}
