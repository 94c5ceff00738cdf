/* The LAPACK routines of libhplgpu: hplgpu_dgetrf, hplgpu_dgetrs and hplgpu_dgesv. A call goes to
 * the GPU if it is large or a matrix lies there, and otherwise, or if it comes back, to the CPU. */
#include "gpu/backend.h"
#include "gpu/blas/session.h"
#include "hpl/lib/arguments.h"
#include "hpl/lib/lapack/call.h"

#include <stdio.h>
#include <stdlib.h>

enum { A, B, IPIV, OPERANDS };

typedef struct {
  const char *routine;
  LapackCall call;
  View callers[OPERANDS];
  bool on_device[OPERANDS];
  View mirrors[OPERANDS]; /* on the host, of those on the device that the host needs */
} Request;

static bool is_large(const LapackCall *call) {
  return gpu_is_worth(lapack_flops(call), lapack_bytes(call));
}

static bool may_be_on_device(View v) { return !view_empty(v) && gpu_may_hold(v.data); }

static int no_host_memory(const Request *r) {
  session_begin_on_host();
  report_error(HPLGPU_DEVICE_FAILURE, "%s: too little host memory for its workspace", r->routine);
  session_end_on_host();
  return HPLGPU_INFO_NO_MEMORY;
}

/* These next return 0, or the call's result if that is settled. */

/* Has the call use a copy on the host of each operand from `first` up to `end` that lies on the
 * device. */
static int mirror(Request *r, int first, int end) {
  for (int i = first; i < end; i++) {
    View *copy = &r->mirrors[i];
    if (!r->on_device[i]) continue;
    *copy = r->callers[i];
    copy->ld = view_as_rows(*copy).cols;
    if (!(copy->data = malloc((size_t)view_bytes(*copy)))) return no_host_memory(r);
    GpuSession session;
    if (!session_begin_on_gpu(&session, r->routine)) return HPLGPU_INFO_FAILED;
    gpu_copy(GPU_QUEUE_BULK, *copy, r->callers[i]);
    gpu_drain();
    if (!session_end_on_gpu(&session)) return HPLGPU_INFO_FAILED;
    if (i == IPIV)
      r->call.ipiv = copy->data;
    else
      *(i == A ? &r->call.a : &r->call.b) = *copy;
  }
  return 0;
}

static int write_mirrors_back(const Request *r) {
  for (int i = 0; i < OPERANDS; i++) {
    if (!r->mirrors[i].data || (r->call.routine == GETRS && i != B)) continue;
    GpuSession session;
    if (!session_begin_on_gpu(&session, r->routine)) return HPLGPU_INFO_FAILED;
    gpu_copy(GPU_QUEUE_BULK, r->callers[i], r->mirrors[i]);
    gpu_drain();
    if (!session_end_on_gpu(&session)) return HPLGPU_INFO_FAILED;
  }
  return 0;
}

static int locate(Request *r) {
  for (int i = 0; i < OPERANDS; i++) {
    if (!may_be_on_device(r->callers[i])) continue;
    GpuSession session;
    if (session_begin_on_gpu(&session, r->routine)) {
      r->on_device[i] = on_device(r->callers[i].data);
      if (!session_end_on_gpu(&session)) return HPLGPU_INFO_FAILED;
    } else if (host_cannot_read(r->callers[i].data)) {
      report_error(HPLGPU_DEVICE_FAILURE, "%s: an operand is not in host memory, and %s",
                   r->routine, hplgpu_why_no_gpu());
      return HPLGPU_INFO_FAILED;
    }
  }
  return 0;
}

static int check_pivots(const Request *r) {
  session_begin_on_host();
  int info = check_ipiv(r->routine, &r->call);
  session_end_on_host();
  return info;
}

/* Changes the route if the GPU has done the work. */
static int try_gpu(Request *r, enum hplgpu_route *route) {
  static bool told; /* under the backend's lock */
  bool resident = r->on_device[A] || r->on_device[B];
  GpuSession session;
  if (!(resident || is_large(&r->call)) || !session_begin_on_gpu(&session, r->routine)) return 0;
  bool wrote = lapack_on_gpu(&r->call);
  if (wrote)
    *route = r->on_device[A] ? HPLGPU_ROUTE_DEVICE : HPLGPU_ROUTE_OFFLOAD;
  else
    session_forgive_shortage(&session);
  if (!wrote && !gpu_failed() && !told) {
    fprintf(stderr, "hplgpu: factorizations and solves go to the CPU while memory is short\n");
    told = true;
  }
  return session_end_on_gpu(&session) ? 0 : HPLGPU_INFO_FAILED;
}

static int use_cpu(Request *r) {
  int info = mirror(r, A, IPIV);
  if (info) return info;
  session_begin_on_host();
  bool done = lapack_on_host(&r->call);
  session_end_on_host();
  return done ? 0 : no_host_memory(r);
}

static int serve(const char *routine, const LapackArguments *arguments) {
  Request r = {.routine = routine};
  session_begin_on_host();
  int info = read_lapack(routine, &r.call, arguments);
  session_end_on_host();
  if (info || lapack_is_empty(&r.call)) return info;
  r.callers[A] = r.call.a;
  r.callers[B] = r.call.b;
  r.callers[IPIV] = view_list(r.call.ipiv, pivot_count(&r.call));

  enum hplgpu_route route = HPLGPU_ROUTE_CPU;
  info = locate(&r);
  if (!info) info = mirror(&r, IPIV, OPERANDS);
  if (!info) info = check_pivots(&r);
  if (!info) info = try_gpu(&r, &route);
  if (!info && route == HPLGPU_ROUTE_CPU) info = use_cpu(&r);
  if (!info) info = write_mirrors_back(&r);
  if (!info) session_count(route, lapack_flops(&r.call));
  for (int i = 0; i < OPERANDS; i++) free(r.mirrors[i].data);
  return info ? info : (int)r.call.info;
}

int hplgpu_dgetrf(enum HPL_ORDER order, int m, int n, double *a, int lda, int *ipiv) {
  return serve("hplgpu_dgetrf",
               &(LapackArguments){GETRF, order, .m = m, .n = n, .a = a, .lda = lda, .ipiv = ipiv});
}

int hplgpu_dgetrs(enum HPL_ORDER order, enum HPL_TRANS trans, int n, int nrhs, const double *a,
                  int lda, const int *ipiv, double *b, int ldb) {
  return serve("hplgpu_dgetrs",
               &(LapackArguments){GETRS, order, trans, n, n, nrhs, a, lda, ipiv, b, ldb});
}

int hplgpu_dgesv(enum HPL_ORDER order, int n, int nrhs, double *a, int lda, int *ipiv, double *b,
                 int ldb) {
  return serve("hplgpu_dgesv",
               &(LapackArguments){GESV, order, HplNoTrans, n, n, nrhs, a, lda, ipiv, b, ldb});
}
