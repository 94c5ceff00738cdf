/* The operations of gpu/core/mixed.h. Each runs where its result lies. */
#include "gpu/ops/ops.h"

#include "gpu/ops/launching.h"
#include "gpu/ops/twins.h"

static void count_for(View result, double flops) {
  count_work(&backend.counts[on_device(result.data) ? HPLGPU_ROUTE_DEVICE : HPLGPU_ROUTE_CPU],
             flops);
}

void gpu_generate_single(GpuQueue queue, const GenerateSingle *op) {
  if (!view_empty(op->to)) ROUTE(queue, generate_single, op, op->to.data);
}

void gpu_generated_product(GpuQueue queue, const GeneratedProduct *op) {
  if (axis_count(op->a.rows, op->a.n) > 0) ROUTE(queue, generated_product, op, op->products);
}

void gpu_narrow(GpuQueue queue, const Narrow *op) {
  if (!view_empty(op->to)) ROUTE(queue, narrow, op, op->to.data);
}

void gpu_invert_leaf(GpuQueue queue, const InvertLeaf *op) {
  ROUTE(queue, invert_leaf, op, op->a.data);
  count_for(op->a, 4.0 / 3 * pow((double)op->a.rows, 3));
}

void gpu_narrow_product(GpuQueue queue, const NarrowProduct *op) {
  if (op->a.rows > 0) ROUTE(queue, narrow_product, op, op->y);
}

void gpu_mixed_gemm(GpuQueue queue, const Gemm *given) {
  if (view_empty(given->c)) return;
  Gemm op = gemm_with_column_major_c(*given);
  if (on_device(op.c.data))
    device_mixed_gemm(queue, &op);
  else
    host_single_gemm(&op);
  count_for(op.c, 2.0 * (double)op.c.rows * (double)op.c.cols * (double)op.a.cols);
}
