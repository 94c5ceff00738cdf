/* A stand-in for CUDA, cuBLAS, NCCL, NVML and the kernels, linked beneath the real gpu/ code so
 * that its host logic runs without a GPU. It proves nothing about kernels or speed.
 *
 * Device addresses fault when the host touches them, and device memory starts as NaN. Work is
 * queued, and runs when the schedule says. The environment steers it:
 *
 *   FAKECUDA_SCHEDULE    late (the default) runs only what a wait needs; now; or a random seed
 *   FAKECUDA_DEVICES     how many GPUs there are (1)
 *   FAKECUDA_FIRST       the number of the first, which gives each its address and UUID (0)
 *   FAKECUDA_MEMORY      bytes on each (8 GiB)
 *   FAKECUDA_LARGEST     the most bytes that one allocation can have
 *   FAKECUDA_TOTAL       bytes that each claims to have, if another program holds the rest
 *   FAKECUDA_MPS         1 says that an MPS server is in use; -1 is a driver too old to say
 *   FAKECUDA_MIG         1 makes the GPUs instances of one card
 *   FAKECUDA_UNIFIED     1 makes their memory NUMA nodes; 2 makes it the host's own
 *   FAKECUDA_PIN_LIMIT   the most bytes that one cudaHostRegister takes
 *   FAKECUDA_PIN_COUNT   the most registrations at once
 *   FAKECUDA_FAIL        the number of a call that fails
 *   FAKECUDA_FAIL_NAME   a function whose calls fail
 *   FAKECUDA_FAIL_AFTER  how many of them succeed first (0)
 *   FAKECUDA_STATUS      the status that they fail with
 *   FAKECUDA_SIGNAL      a signal that the process sends itself in place of failing
 *   FAKECUDA_NO_PEERS    1 makes cards that have no direct path to each other
 *   FAKECUDA_IPC_LOSES   1 loses what is written to another process's memory
 *   FAKECUDA_NCCL_REFUSES  a bit for each rank that NCCL cannot connect to
 *   FAKECUDA_NCCL_HANGS  1 keeps its kernels from moving anything, until it is aborted
 *   FAKECUDA_SLOW_LINKS  a bit for each rank to which messages take long, by the simulated clock
 *   FAKECUDA_SLOW_IPC    1 makes copies to another process take long, likewise
 *   FAKECUDA_SLOW_NCCL   1 does so with NCCL's sends
 *   FAKECUDA_BAD_LINKS   a bit for each rank to which messages arrive changed
 *   FAKECUDA_BAD_FROM    the bytes from which they do (4096)
 *   FAKECUDA_LINKS_AFTER  how many of those messages are sound before the trouble begins (0)
 *   FAKECUDA_BAD_COUNT   how many are then changed (all)
 *   FAKECUDA_LATE        the milliseconds by which each message of a reduction or a barrier is late
 *   FAKECUDA_PATIENCE    the milliseconds after which a spinning leaf gives up
 *   FAKECUDA_LAZY        one product in this many holds the host until the GPU is idle
 *   FAKECUDA_MISSING     a library that cannot be loaded, such as libcublas
 *   FAKECUDA_DROP_WAIT   the number of a cudaStreamWaitEvent that does nothing
 *   FAKECUDA_IDLE_AFTER  the number of products after which the card computes none
 *   FAKECUDA_SPOIL_TYPE  a cudaDataType whose cublasGemmEx results are wrong
 *   FAKECUDA_SPOIL_BY    the percentage of the right ones that they then are (150)
 *   FAKECUDA_WRONG_GEMM  a ProbeGemm whose product has one wrong entry
 *   FAKECUDA_WRONG_ENTRY  the index of that entry (0)
 *   FAKECUDA_STUCK_BIT   and other faults of memory and SMs: see hardware.c
 *   FAKECUDA_MAJOR       the compute capability's major version (9)
 *   FAKECUDA_MINOR       and its minor version (0)
 *   FAKECUDA_NAME        the card's name (Fake GPU)
 *   FAKECUDA_WATCHDOG    1 says that a display limits how long kernels run
 *   FAKECUDA_AWARE_MPI   1 makes MPI take device buffers, and say so; 2 only says, -1 only takes
 *   FAKECUDA_MATH_MODE   what cublasGetMathMode answers
 *   FAKECUDA_LEAF_ROWS   the tallest panel that the fused leaf takes
 *   FAKECUDA_RUN_ROWS    the tallest that has runs of leaves (0)
 *   FAKECUDA_BLOCK_ROWS  the rows that it keeps on each SM (768)
 *   FAKECUDA_HOPPER      0 takes away the kernels that only Hopper has
 *   FAKECUDA_OWN_GEMM_IDLE  1 makes our own DGEMM compute nothing
 *   FAKECUDA_OWN_GEMM_WAITS  1 keeps it from ending while SMs are reserved
 *   FAKECUDA_HEALTH      what NVML reports; see nvml.c
 *   FAKECUDA_CLOCK       a seed: time is simulated, as clock.c explains
 *   FAKECUDA_TRACE       a file that gets the name of every call, and a line when a fault acts
 */
#ifndef TESTING_FAKECUDA_FAKE_H
#define TESTING_FAKECUDA_FAKE_H

#include "gpu/cuda/vendor.h"

long fake_setting(const char *name, long otherwise);

/* Misuse of CUDA that a real card might let pass, or answer with a wrong result. */
_Noreturn void fake_abort(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Counts a product, and tells whether the card has stopped computing them. */
bool fake_is_idle(void);

/* Adds a line to FAKECUDA_TRACE. */
void fake_trace(const char *what, const char *more);

/* Counts a call. Returns the status that it must fail with, or 0. */
int fake_call(const char *function, int failure);
#define FAKE_CALL(failure)                                                                         \
  do {                                                                                             \
    int status_ = fake_call(__func__, failure);                                                    \
    if (status_) return status_;                                                                   \
  } while (0)

/* Where device memory really lies. They abort unless all of it is within one allocation. */
bool fake_is_device(const void *pointer);
void *fake_bytes(const void *device, size_t bytes);
View fake_view(View device);
View fake_aligned_view(View device); /* whose lines must start on multiples of 16 bytes */
void fake_require_pinned(const void *pointer);

/* For ipc.c: the file that an allocation lies in from now on; a device address for another's. */
int fake_export(void *device, size_t *bytes);
void *fake_import(void *contents, size_t bytes);
void fake_close_import(void *device);

/* Runs on a copy of its arguments. Returns false to be tried again later. */
typedef bool Work(void *arguments);
void fake_enqueue(void *stream, Work *work, const void *arguments, size_t bytes);

/* The work of a Gemm with real addresses, whose c is column-major. */
Work fake_run_gemm;

/* Other ranks wait for what the stream holds now, so it also runs when this rank has waited a while
 * for something else. */
void fake_keep_running(void *stream);
void fake_serve_others(void);

/* A leaf with other ranks, whose panel and pivots have their real addresses. */
void fake_enqueue_leaf(Launch at, FactorLeaf real);

/* The SMs that must be free for NCCL's kernel to start; 0 without a communicator. */
int fake_nccl_blocks(void);

cudaStream_t fake_new_stream(void);
cudaStream_t fake_stream_of(cublasHandle_t handle);

/* Moves the simulated clock on, if there is one, by the time of so many pieces of work. */
void fake_pass_time(double pieces);
double fake_pace(void); /* how many times as long as a sound card's its work takes now */

/* Lets the random schedule run something, or finishes all that is queued. */
void fake_tick(void);
void fake_drain(void);

/* A library's functions, for the loader. The list ends with a NULL name. */
typedef struct {
  const char *name;
  void (*function)(void);
} Symbol;
#define SYMBOL(name) {VENDOR_TEXT(name), (void (*)(void))(name)},

extern const Symbol CUBLAS_SYMBOLS[], CUBLASLT_SYMBOLS[], DRIVER_SYMBOLS[], NCCL_SYMBOLS[],
    NVML_SYMBOLS[];

#endif
