/* The arithmetic of a step: a diagonal block's inverses, and the products that use them. */
#include "hpl/solver/mxp/state.h"

/* c = alpha x t, for a triangular t with its zeros stored. Strips of columns skip most of those. */
static void times_triangle(const Mxp *mxp, GpuQueue queue, Gemm op, bool upper) {
  int64_t order = op.b.rows;
  int64_t strip = mxp->system.on_device ? gpu_tuning()->mixed_strip : MIXED_LEAF;
  for (int64_t left = 0; left < order; left += strip) {
    int64_t width = min64(strip, order - left);
    int64_t top = upper ? 0 : left;
    int64_t depth = upper ? left + width : order - left;
    gpu_mixed_gemm(queue, &(Gemm){op.alpha, 0, view_cols(op.a, top, depth),
                                  view_block(op.b, top, left, depth, width),
                                  view_cols(op.c, left, width)});
  }
}

/* c = alpha t x */
static void triangle_times(const Mxp *mxp, GpuQueue queue, Gemm op, bool upper) {
  times_triangle(
      mxp, queue,
      (Gemm){op.alpha, 0, view_transposed(op.b), view_transposed(op.a), view_transposed(op.c)},
      !upper);
}

void solve_for_l(const Mxp *mxp, GpuQueue queue, View to, View rounded, View upper) {
  times_triangle(mxp, queue, (Gemm){1.0 / GAIN, 0, rounded, upper, to}, true);
}

void solve_for_u(const Mxp *mxp, GpuQueue queue, View to, View rounded, View lower) {
  triangle_times(mxp, queue, (Gemm){1.0 / GAIN, 0, lower, rounded, to}, false);
}

void subtract_factors(const Mxp *mxp, GpuQueue queue, View c, View l, View u) {
  gpu_mixed_gemm(queue, &(Gemm){-1 / mxp->scale, 1, l, u, c});
}

/* The same block of each of the matrices that a factorization uses. */
typedef struct {
  View a, lower, upper, rounded, solved;
} Blocks;

static Blocks part_of(Blocks whole, int64_t i, int64_t j, int64_t rows, int64_t cols) {
  return (Blocks){view_block(whole.a, i, j, rows, cols), view_block(whole.lower, i, j, rows, cols),
                  view_block(whole.upper, i, j, rows, cols),
                  view_block(whole.rounded, i, j, rows, cols),
                  view_block(whole.solved, i, j, rows, cols)};
}

/* One step of the LU on the square's halves. The inverses' corners then follow from the halves':
 * -L22^-1 L21 L11^-1, and -U11^-1 U12 U22^-1. */
static void invert_square(const Mxp *mxp, Blocks square, int64_t first) {
  const GpuQueue queue = GPU_QUEUE_PANEL;
  if (square.a.rows <= MIXED_LEAF) {
    gpu_invert_leaf(queue, &(InvertLeaf){square.a, square.lower, square.upper, GAIN,
                                         (float)(GAIN * mxp->scale), first, mxp->zero_pivot});
    return;
  }
  int64_t half = round_up(square.a.rows / 2, MIXED_LEAF);
  int64_t rest = square.a.rows - half;
  Blocks b11 = part_of(square, 0, 0, half, half);
  Blocks b12 = part_of(square, 0, half, half, rest);
  Blocks b21 = part_of(square, half, 0, rest, half);
  Blocks b22 = part_of(square, half, half, rest, rest);
  invert_square(mxp, b11, first);
  gpu_narrow(queue, &(Narrow){b21.rounded, b21.a});
  gpu_narrow(queue, &(Narrow){b12.rounded, b12.a});
  solve_for_l(mxp, queue, b21.solved, b21.rounded, b11.upper);
  solve_for_u(mxp, queue, b12.solved, b12.rounded, b11.lower);
  subtract_factors(mxp, queue, b22.a, b21.solved, b12.solved);
  invert_square(mxp, b22, first + half);

  double minus = -1 / mxp->scale;
  times_triangle(mxp, queue, (Gemm){1.0 / GAIN, 0, b21.solved, b11.lower, b21.rounded}, false);
  triangle_times(mxp, queue, (Gemm){minus, 0, b22.lower, b21.rounded, b21.lower}, false);
  times_triangle(mxp, queue, (Gemm){1.0 / GAIN, 0, b12.solved, b22.upper, b12.rounded}, true);
  triangle_times(mxp, queue, (Gemm){minus, 0, b11.upper, b12.rounded, b12.upper}, true);
}

void invert_block(const Mxp *mxp, View block, Inverses inverses, int64_t first) {
  Blocks whole = {block, inverses.lower, inverses.upper, mxp->rounded, mxp->solved};
  invert_square(mxp, part_of(whole, 0, 0, block.rows, block.rows), first);
}
