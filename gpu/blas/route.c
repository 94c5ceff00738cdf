/* Finds where a call's operands lie, gives it to the first engine that takes it, and counts it. */
#include "gpu/blas/engines.h"

/* CBLAS comes after these. */
static const struct {
  Engine *run;
  enum hplgpu_route route; /* where its calls are counted */
} GPU_ENGINES[] = {{emulated_engine, HPLGPU_ROUTE_EMULATED},
                   {own_gemm_engine, HPLGPU_ROUTE_DEVICE},
                   {cublas_engine, HPLGPU_ROUTE_DEVICE},
                   {offload_engine, HPLGPU_ROUTE_OFFLOAD},
                   {bus_engine, HPLGPU_ROUTE_OFFLOAD}};

struct hplgpu_count hplgpu_route_count(enum hplgpu_route route) {
  emulation_collect();
  brief_lock();
  struct hplgpu_count count =
      (unsigned)route < ROUTES ? backend.counts[route] : (struct hplgpu_count){0};
  brief_unlock();
  return count;
}

/* False after an error. */
static bool locate(Call *call, View output, const View *inputs, int count) {
  bool resident = on_device(output.data);
  call->operands = resident ? ON_DEVICE : ON_HOST;
  for (int i = 0; i < count; i++)
    if (on_device(inputs[i].data) != resident) call->operands = ON_BOTH;
  if (gpu_in_use() && gpu_failed()) { /* where a pointer lies can no longer be told */
    report_earlier_failure(call->routine);
    return false;
  }
  if (call->operands != ON_BOTH || call->kind == CALL_COPY) return true;
  report_error(HPLGPU_ILLEGAL_ARGUMENT,
               "%s: the result lies on the %s, but an operand does not; all must lie together",
               call->routine, resident ? "device" : "host");
  return false;
}

static bool offer_to_gpu(const Call *call) {
  for (size_t i = 0; i < sizeof GPU_ENGINES / sizeof *GPU_ENGINES; i++) {
    if (!GPU_ENGINES[i].run(call)) continue;
    count_work(&backend.counts[GPU_ENGINES[i].route], call->flops);
    return true;
  }
  return false;
}

static bool any_operand(bool (*is)(const void *), View output, const View *inputs, int count) {
  for (int i = 0; i < count; i++)
    if (is(inputs[i].data)) return true;
  return is(output.data);
}

/* Whether a program's call is for the CPU whatever GPU there is. Callers with queues of their own
 * are not asked about: they use the backend's blocks, which locate finds without the driver. */
static bool needs_no_gpu(const Call *call, View output, const View *inputs, int count) {
  return call->queue == GPU_QUEUE_DEFAULT && !any_operand(driver_may_own, output, inputs, count) &&
         !worth_offloading(call);
}

/* Calls that use the GPU are serialized by the lock, but those on the CPU run concurrently. */
static void route(Call *call, View output, const View *inputs, int count) {
  call->operands = ON_HOST;
  if (backend.lost_to_fork && my_session != SESSION_ON_HOST) {
    if (any_operand(host_cannot_read, output, inputs, count)) {
      report_error(HPLGPU_DEVICE_FAILURE, "%s: an operand is not in host memory, and %s",
                   call->routine, WHY_NOT_AFTER_FORK);
      return;
    }
  } else if (my_session != SESSION_ON_HOST && !needs_no_gpu(call, output, inputs, count)) {
    backend_lock();
    bool present = gpu_present();
    void *callers = present ? device_enter() : NULL;
    bool over = !locate(call, output, inputs, count) || offer_to_gpu(call);
    if (present) device_leave(callers);
    backend_unlock();
    if (over) return;
  }
  if (cblas_engine(call)) count_work(&backend.counts[HPLGPU_ROUTE_CPU], call->flops);
}

static void scale(const char *routine, GpuQueue queue, View c, double beta) {
  Call call = {routine, queue, CALL_SCALE, .gemm = {.beta = beta, .c = view_as_rows(c)}};
  if (!view_empty(c) && beta != 1) route(&call, c, NULL, 0);
}

void gpu_scale(GpuQueue queue, View c, double beta) { scale("HPL_dgemm", queue, c, beta); }

void gpu_hinted_gemm(GpuQueue queue, const Gemm *op, GemmHint hint) {
  if (view_empty(op->c) || op->a.cols == 0 || op->alpha == 0) {
    gpu_scale(queue, op->c, op->beta);
    return;
  }
  Call call = gemm_call(queue, op);
  call.hint = hint;
  route(&call, op->c, (View[]){op->a, op->b}, 2);
}

void gpu_gemm(GpuQueue queue, const Gemm *op) { gpu_hinted_gemm(queue, op, GEMM_PLAIN); }

void gpu_trsm(GpuQueue queue, const Trsm *op) {
  if (view_empty(op->b) || op->alpha == 0) {
    scale("HPL_dtrsm", queue, op->b, 0);
    return;
  }
  Call call = trsm_call(queue, op);
  route(&call, op->b, &op->t, 1);
}

void gpu_dcopy(GpuQueue queue, const VectorCopy *op) {
  Call call = {"HPL_dcopy", queue, CALL_COPY, .copy = *op};
  if (op->n > 0) route(&call, view_vector(op->y, op->n), (View[]){view_vector(op->x, op->n)}, 1);
}
