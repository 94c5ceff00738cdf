// trsm and trtri for small unit lower triangles. A warp takes a column or a few. Each lane holds
// some rows of them, and broadcasts each by a shuffle once it is solved.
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

int launch_small_trsm(Launch at, const Trsm *op) {
  int64_t cols = op->b.cols;
  if (cols <= at.multiprocessors * WARPS)
    return launch(at, small_trsm<1>, ceil_div(cols, WARPS), THREADS, op->t, op->b);
  int64_t blocks = min64(ceil_div(cols, 4 * WARPS), 4 * at.multiprocessors);
  return launch(at, small_trsm<4>, blocks, THREADS, op->t, op->b);
}

// A warp solves for one column of the identity. The triangle passes through shared memory in strips
// of a few columns, each of which is loaded while the one before is used.
constexpr int INVERTING_WARPS = 4, INVERTING_THREADS = INVERTING_WARPS * WARP;

static __global__ void __launch_bounds__(INVERTING_THREADS) invert_blocks(InvertBlocks op) {
  constexpr int HELD = GPU_INVERSE_ORDER / WARP, STRIP = 16;
  constexpr int LOADED = GPU_INVERSE_ORDER / INVERTING_THREADS;
  __shared__ double strip[STRIP][GPU_INVERSE_ORDER]; // zero on and above the diagonal
  const int lane = threadIdx.x % WARP, column = blockIdx.x * INVERTING_WARPS + threadIdx.x / WARP;
  const int corner = column - column % GPU_INVERSE_ORDER, one = column - corner;
  const int order = min64(GPU_INVERSE_ORDER, op.lower.cols - corner);
  const double *block = view_doubles(op.lower) + corner * (op.lower.ld + 1);
  double x[HELD], coming[LOADED][STRIP];
  const auto load_strip = [&](int first) {
#pragma unroll
    for (int r = 0; r < LOADED; r++) {
      const int i = r * INVERTING_THREADS + threadIdx.x, below = i < order ? i - first : 0;
      const double *entry = block + first * op.lower.ld + i;
#pragma unroll
      for (int e = 0; e < STRIP; e++, entry += op.lower.ld)
        coming[r][e] = e < below ? __ldg(entry) : 0;
    }
  };
  load_strip(one - one % WARP);
#pragma unroll
  for (int r = 0; r < HELD; r++) x[r] = r * WARP + lane == one;
#pragma unroll
  for (int held = 0; held < HELD; held++) {
    if (held < one / WARP || held * WARP >= order) continue; // in all of the block's warps alike
#pragma unroll 1
    for (int first = held * WARP; first < (held + 1) * WARP; first += STRIP) {
      __syncthreads();
#pragma unroll
      for (int e = 0; e < LOADED * STRIP; e++)
        strip[e % STRIP][e / STRIP * INVERTING_THREADS + threadIdx.x] =
            coming[e / STRIP][e % STRIP];
      __syncthreads();
      load_strip(first + STRIP);
#pragma unroll
      for (int e = 0; e < STRIP; e++) {
        double solved = __shfl_sync(ALL_LANES, x[held], (first + e) % WARP);
#pragma unroll
        for (int r = held; r < HELD; r++) x[r] = fma(-strip[e][r * WARP + lane], solved, x[r]);
      }
    }
  }
  if (column >= op.lower.cols) return;
#pragma unroll
  for (int r = 0; r < HELD; r++)
    if (r * WARP + lane < order)
      view_doubles(op.inverses)[column * op.inverses.ld + r * WARP + lane] = x[r];
}

int launch_invert_blocks(Launch at, const InvertBlocks *op) {
  return launch(at, invert_blocks, ceil_div(op->lower.cols, INVERTING_WARPS), INVERTING_THREADS,
                *op);
}

// Adds |a(i, j)| times both weights[j], for each j < count.
DEVICE_INLINE double2 add_row(double2 sums, View a, int i, int count, const double2 *weights) {
#pragma unroll 8
  for (int j = 0; j < count; j++) {
    const double size = fabs(*view_at(a, i, j));
    sums.x += size * weights[j].x, sums.y += size * weights[j].y;
  }
  return sums;
}

// A thread block takes a diagonal block, and each thread a row. x and y are for the two w.
static __global__ void __launch_bounds__(GPU_INVERSE_ORDER) judge_inverses(JudgeInverses op) {
  __shared__ double2 pivots[GPU_INVERSE_ORDER], w[GPU_INVERSE_ORDER], solved[GPU_INVERSE_ORDER];
  const int i = threadIdx.x, corner = blockIdx.x * GPU_INVERSE_ORDER;
  const int order = min64(GPU_INVERSE_ORDER, op.blocks.lower.cols - corner);
  const View l = view_block(op.blocks.lower, corner, corner, order, order);
  const View inverse = view_cols(op.blocks.inverses, corner, order);
  const bool has_row = i < order;
  if (has_row) pivots[i] = make_double2(0, fabs(*view_at(l, i, i)));
  __syncthreads();
  if (has_row) w[i] = add_row(make_double2(1, pivots[i].y), l, i, i, pivots);
  __syncthreads();
  if (has_row) solved[i] = add_row(w[i], inverse, i, i, w);
  __syncthreads();
  bool unsafe = false;
  if (has_row) {
    const double2 grown = add_row(solved[i], l, i, i, solved);
    const double limit = MAX_INVERSE_GROWTH;
    unsafe = !(grown.x / limit <= w[i].x && grown.y / limit <= w[i].y);
  }
  unsafe = __syncthreads_or(unsafe);
  if (i == 0) op.unsafe[blockIdx.x] = unsafe;
}

int launch_judge_inverses(Launch at, const JudgeInverses *op) {
  return launch(at, judge_inverses, ceil_div(op->blocks.lower.cols, GPU_INVERSE_ORDER),
                (unsigned)GPU_INVERSE_ORDER, *op);
}

// A thread takes a column. Few matrices come here, so it is plain and not fast.
static __global__ void __launch_bounds__(THREADS) substitute_unsafe(SubstituteUnsafe op) {
  const int64_t column = (int64_t)blockIdx.x * THREADS + threadIdx.x;
  if (column >= op.x.cols || !needs_substitution(&op, column)) return;
  for (int i = 0; i < op.x.rows; i++) {
    double sum = *view_at(op.b, i, column);
#pragma unroll 8
    for (int j = 0; j < i; j++) sum = fma(-*view_at(op.t, i, j), *view_at(op.x, j, column), sum);
    *view_at(op.x, i, column) = sum;
  }
}

int launch_substitute_unsafe(Launch at, const SubstituteUnsafe *op) {
  return launch(at, substitute_unsafe, ceil_div(op->x.cols, THREADS), THREADS, *op);
}
