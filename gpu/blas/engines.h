/* An engine is one implementation of gemm, trsm or copy, such as cuBLAS or our own kernel. route.c
 * offers each call to the engines in a fixed order, and the first that accepts it runs it. */
#ifndef GPU_BLAS_ENGINES_H
#define GPU_BLAS_ENGINES_H

#include "gpu/blas/blas.h"
#include "gpu/blas/settings.h"
#include "gpu/core/device.h"
#include "gpu/core/memory.h"

typedef struct {
  const char *routine; /* its public name */
  GpuQueue queue;
  enum { CALL_GEMM, CALL_SCALE, CALL_TRSM, CALL_COPY } kind;
  union {
    Gemm gemm; /* CALL_SCALE has only its beta and c */
    Trsm trsm;
    VectorCopy copy;
  };
  enum { ON_HOST, ON_DEVICE, ON_BOTH } operands; /* only a copy may have one on each side */
  double flops, bytes;                           /* the bytes that an offload would move */
  GemmHint hint;
} Call;

/* call.c */
Call gemm_call(GpuQueue queue, const Gemm *op);
Call trsm_call(GpuQueue queue, const Trsm *op);
/* Whether a product or a solve on the host reaches the threshold. */
bool worth_offloading(const Call *call);

/* Runs the call; or declines it, and returns false with the result untouched. */
typedef bool Engine(const Call *call);
Engine emulated_engine, own_gemm_engine, cublas_engine, offload_engine, bus_engine, cblas_engine;

/* resident.c and host.c, for engines that are built on theirs. */
void resident_gemm(GpuQueue queue, const Gemm *op);
void resident_trsm(GpuQueue queue, const Trsm *op);
void host_trsm(const Trsm *op);
void host_dcopy(const VectorCopy *op);

/* offload.c, after gpu_offload_prepare: the order of its tiles; whether its latest call has changed
 * any of the result; and two buffers that are idle between its calls. */
typedef struct {
  double *device, *pinned;
  int64_t capacity; /* of each */
} OffloadScratch;
int64_t offload_tile(void);
bool offload_wrote(void);
OffloadScratch offload_scratch(void);

/* own_gemm.c. Opening returns false after an error; on another GPU than Hopper it succeeds and
 * leaves the engine absent. own_gemm needs a product for which own_gemm_can is true. */
bool own_gemm_open(void);
void own_gemm_close(void);
void own_gemm(GpuQueue queue, const Gemm *op);
/* How a persistent kernel that is queued now must yield SMs. */
Yielding yielding_of(GpuQueue queue);

/* emulate.c. Collecting brings the counts up to date with the products that the device has declined
 * so far. It needs no backend_lock. */
void emulation_resize(GpuQueue queue, size_t bytes, int bits);
void emulation_close(void);
void emulation_collect(void);

/* recursive_trsm.c: solves by halving the triangle until `leaf` can take it, so that nearly all the
 * work is done by `gemm`. */
typedef struct {
  int64_t leaf_order;
  void (*leaf)(GpuQueue, const Trsm *);
  void (*gemm)(GpuQueue, const Gemm *);
} TrsmParts;
void recursive_trsm(GpuQueue queue, const Trsm *op, const TrsmParts *parts);

/* selftest.c */
bool self_test(void);

#endif
