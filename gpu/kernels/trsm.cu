// Forward substitution with a small unit lower triangle. A warp takes a few columns of b at a time;
// each lane holds two rows of them, and passes its row to the others when its turn comes.
#include "gpu/kernels/common.cuh"

constexpr int ORDER = SMALL_TRSM_ORDER;
static_assert(ORDER == 2 * WARP, "a lane holds two rows");

template <int COLUMNS>
static __global__ void __launch_bounds__(THREADS) small_trsm(View t, View b) {
  __shared__ double below[ORDER][ORDER + 1]; // by column; zero on and above the diagonal
  const int order = t.rows, lane = threadIdx.x % WARP;
#pragma unroll
  for (int pass = 0; pass < ORDER * ORDER / THREADS; pass++) {
    int along = threadIdx.x % ORDER, across = pass * (THREADS / ORDER) + threadIdx.x / ORDER;
    int i = t.row_major ? across : along, j = t.row_major ? along : across;
    below[j][i] = i > j && i < order ? *view_at(t, i, j) : 0;
  }
  __syncthreads();

  int64_t first = ((int64_t)blockIdx.x * WARPS + threadIdx.x / WARP) * COLUMNS;
  for (; first < b.cols; first += (int64_t)gridDim.x * WARPS * COLUMNS) {
    double upper[COLUMNS], lower[COLUMNS];
#pragma unroll
    for (int c = 0; c < COLUMNS; c++) {
      upper[c] = first + c < b.cols && lane < order ? *view_at(b, lane, first + c) : 0;
      lower[c] =
          first + c < b.cols && lane + WARP < order ? *view_at(b, lane + WARP, first + c) : 0;
    }
#pragma unroll 4
    for (int j = 0; j < min(order, WARP); j++)
#pragma unroll
      for (int c = 0; c < COLUMNS; c++) {
        double x = __shfl_sync(ALL_LANES, upper[c], j);
        if (lane > j) upper[c] = fma(-below[j][lane], x, upper[c]);
        lower[c] = fma(-below[j][lane + WARP], x, lower[c]);
      }
#pragma unroll 4
    for (int j = WARP; j < order; j++)
#pragma unroll
      for (int c = 0; c < COLUMNS; c++) {
        double x = __shfl_sync(ALL_LANES, lower[c], j - WARP);
        if (lane + WARP > j) lower[c] = fma(-below[j][lane + WARP], x, lower[c]);
      }
#pragma unroll
    for (int c = 0; c < COLUMNS; c++) {
      if (first + c < b.cols && lane < order) *view_at(b, lane, first + c) = upper[c];
      if (first + c < b.cols && lane + WARP < order) *view_at(b, lane + WARP, first + c) = lower[c];
    }
  }
}

// For many columns of a row-major b: a thread keeps one whole column in registers, so accesses
// coalesce and nothing is passed between lanes.
constexpr int WIDE_THREADS = 128;

static __global__ void __launch_bounds__(WIDE_THREADS) wide_trsm(View t, View b) {
  __shared__ alignas(16) double below[ORDER][ORDER];
  for (int e = threadIdx.x; e < ORDER * ORDER; e += WIDE_THREADS)
    below[e / ORDER][e % ORDER] = e % ORDER > e / ORDER ? *view_at(t, e % ORDER, e / ORDER) : 0;
  int64_t column = (int64_t)blockIdx.x * WIDE_THREADS + threadIdx.x;
  double x[ORDER];
#pragma unroll
  for (int i = 0; i < ORDER; i++) x[i] = column < b.cols ? b.data[i * b.ld + column] : 0;
  __syncthreads();
  if (column >= b.cols) return;
#pragma unroll
  for (int j = 0; j < ORDER; j++) {
    b.data[j * b.ld + column] = x[j];
#pragma unroll
    for (int i = j + 1; i < ORDER; i++) x[i] = fma(-below[j][i], x[j], x[i]);
  }
}

int launch_small_trsm(Launch at, const Trsm *op) {
  int64_t cols = op->b.cols;
  if (op->b.row_major && op->t.rows == ORDER && cols >= 8192)
    return launch(at, wide_trsm, ceil_div(cols, WIDE_THREADS), WIDE_THREADS, op->t, op->b);
  if (cols <= 16 * WARPS)
    return launch(at, small_trsm<1>, ceil_div(cols, WARPS), THREADS, op->t, op->b);
  int64_t blocks = min64(ceil_div(cols, 4 * WARPS), 4 * at.multiprocessors);
  return launch(at, small_trsm<4>, blocks, THREADS, op->t, op->b);
}
