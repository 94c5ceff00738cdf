/* Runs one call on the GPU, in a program that knows nothing of it: its thread is left as it was
 * found, and a lack of memory only sends the call back. */
#ifndef HPL_LIB_PRELOAD_DISPATCH_H
#define HPL_LIB_PRELOAD_DISPATCH_H

#include "gpu/blas/engines.h"
#include "hpl/lib/lapack/call.h"

/* Set while a thread is on the GPU, or in the program's BLAS with a call that has been counted. */
extern _Thread_local bool within_call;

/* The index of the GPU that ran the latest call. */
extern _Atomic int latest_gpu;

/* A call of either kind. */
typedef struct {
  double flops, bytes;
  const Call *blas;
  LapackCall *lapack;
} Job;

typedef enum { RAN_ON_GPU, NOT_FOR_GPU, SHORT_OF_MEMORY } Dispatch;

/* Unless it has run, the call's result is untouched. Ends the program if the GPU fails, or is
 * required and missing. */
Dispatch dispatch(const Job *job);

/* Makes a GPU required from now on. Ends the program unless there is one, without opening it. */
void require_gpu(void);

/* report.c: what the process says of its calls when it ends. It starts at the first call. */
void report_start(bool wanted);
void report_count(Dispatch where, double flops);

#endif
