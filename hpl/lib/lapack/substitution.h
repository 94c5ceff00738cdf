/* getrs on the GPU. B passes through in strips of columns, and factors that lie on the host in
 * block columns, each of which is uploaded while the one before is used. */
#ifndef HPL_LIB_LAPACK_SUBSTITUTION_H
#define HPL_LIB_LAPACK_SUBSTITUTION_H

#include "hpl/lib/lapack/call.h"
#include "hpl/solver/matrix/workspace.h"

typedef struct {
  Workspace memory;
  int64_t strip, block; /* in columns; no block if the factors lie on the device */
  double *unpermuted, *permuted;
  int32_t *pivots;           /* the call's, in 32 bits and counted from 0 */
  int32_t *rows, *host_rows; /* row i of P B is row rows[i] of B */
  double *diagonal;          /* U's, pinned */
  double *blocks[2];
  GpuEvent *used[2]; /* the work on that block is over */
  bool wrote;        /* it has begun to overwrite B */
} Substitution;

/* The device memory to set aside for it, out of so much. */
double substitution_share(View b, double device_bytes);

/* False for lack of memory. Either way it must be closed, which may also be done if it is zero. */
bool substitution_open(Substitution *s, View b, bool factors_on_host, double device_bytes);
void substitution_close(Substitution *s);

/* Overwrites the call's B, given its pivots and these factors. */
void substitution_solve(Substitution *s, const LapackCall *call, View factors);

#endif
