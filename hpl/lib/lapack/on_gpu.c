/* getrf, getrs and gesv on the GPU. The work is done in copies, and the caller's matrices are
 * written only once all allocations are made. */
#include "hpl/lib/lapack/call.h"

#include "gpu/blas/session.h"
#include "gpu/blas/transfer.h"
#include "gpu/core/mempool.h"
#include "hpl/lib/lapack/factoring.h"
#include "hpl/lib/lapack/slabs.h"
#include "hpl/lib/lapack/substitution.h"

#include <math.h>

enum { MAX_KEPT_BYTES = 1 << 30 }; /* of the device's memory, for the next call */

static void solve(const LapackCall *call, Substitution *s, double device_bytes) {
  if (substitution_open(s, call->b, !on_device(call->a.data), device_bytes))
    substitution_solve(s, call, call->a);
}

/* A kernel's first launch may need memory, so the solve comes before a small A is written, while
 * the CPU can still take over. But a split matrix lies together only once it has been written. */
static void deliver(const LapackCall *call, const Factoring *f, Slabs *slabs, Substitution *s) {
  bool solves = call->info == 0 && !view_empty(call->b);
  bool split = factoring_is_split(f);
  if (solves && !split) substitution_solve(s, call, matrix_place(slabs->matrix, 0, call->a.cols));
  slabs_deliver(slabs);
  if (solves && split) substitution_solve(s, call, call->a);
}

static void factor(LapackCall *call, Factoring *f, Slabs *slabs, Substitution *s,
                   double device_bytes) {
  double for_lu = device_bytes - substitution_share(call->b, device_bytes);
  if (!factoring_open_on_gpu(f, call->a, for_lu)) return;
  bool factors_on_host = factoring_is_split(f) && !on_device(call->a.data);
  double left = device_bytes - workspace_needs(&lu_system(f->lu)->memory).device;
  if (!view_empty(call->b) && !substitution_open(s, call->b, factors_on_host, left)) return;

  slabs_begin(slabs, &lu_system(f->lu)->matrix, call->a);
  session_emulate(true);
  SolverStatus status = lu_factor(f->lu);
  session_emulate(false); /* the solves use the same queue, and are not to lose accuracy */
  if (status != SOLVER_OK) return;
  call->info = lu_first_zero_pivot(f->lu) + 1;
  set_pivots(call, lu_pivots(f->lu));
  deliver(call, f, slabs, s);
}

/* A pooled block may be larger than its use, so blocks stay only if the call fits beside them. */
static double memory_for(const LapackCall *call) {
  double device_bytes = session_memory(gpu_transfers_prepare(session_memory(0)));
  double for_lu = call->routine == GETRS ? 0 : factoring_max_bytes(call->a);
  mempool_trim(device_bytes - for_lu - substitution_share(call->b, INFINITY));
  return device_bytes;
}

bool lapack_on_gpu(LapackCall *call) {
  double device_bytes = memory_for(call);
  if (gpu_failed()) return false;
  Factoring f = {0};
  Slabs slabs = {0};
  Substitution s = {0};
  if (call->routine == GETRS)
    solve(call, &s, device_bytes);
  else
    factor(call, &f, &slabs, &s, device_bytes);
  bool wrote = s.wrote || slabs_wrote(&slabs);
  gpu_drain();
  substitution_close(&s);
  slabs_close(&slabs);
  lu_close(f.lu);
  mempool_trim(MAX_KEPT_BYTES);
  if (!wrote) gpu_transfers_release(); /* sized for a shortage that may pass */
  return wrote;
}
