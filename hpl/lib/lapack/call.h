/* A call of getrf, getrs or gesv as data. */
#ifndef HPL_LIB_LAPACK_CALL_H
#define HPL_LIB_LAPACK_CALL_H

#include "gpu/core/view.h"

typedef enum { GETRF, GETRS, GESV } LapackRoutine;

typedef struct {
  LapackRoutine routine;
  bool transposed; /* getrs solves with A's transpose */
  View a, b;       /* getrf's b is empty */
  void *ipiv;      /* on the host, and counted from 1 */
  bool ilp64;      /* it has integers of 64 bits */
  int64_t info;    /* the first zero pivot's column, counted from 1; or 0 */
} LapackCall;

static inline int64_t pivot_count(const LapackCall *call) {
  return min64(call->a.rows, call->a.cols);
}

static inline bool lapack_is_empty(const LapackCall *call) {
  return view_empty(call->routine == GETRS ? call->b : call->a);
}

/* These two count from 0. */
int64_t pivot_at(const LapackCall *call, int64_t row);
void set_pivots(const LapackCall *call, const int32_t *pivots);

/* By the leading terms, as for the threshold and the counts. */
double lapack_flops(const LapackCall *call);
/* What crosses the bus, if all lies on the host and fits the device. */
double lapack_bytes(const LapackCall *call);

/* on_gpu.c. For a call that is legal and not empty, within a session on the GPU. True if it wrote
 * the result, though only some of it if the GPU has failed. False, with nothing written, if memory
 * is short or the GPU has failed. */
bool lapack_on_gpu(LapackCall *call);

/* on_host.c. For a call that is legal and not empty, and has 32-bit integers, within a session on
 * the host. False, with nothing written, for lack of memory. */
bool lapack_on_host(LapackCall *call);

#endif
