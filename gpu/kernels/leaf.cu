// The fused leaf of a panel: up to 32 columns factored in one launch.
//
// Each thread keeps a few rows of the leaf in registers from start to end. Rows are never moved
// between threads: an exchange only changes the place at which a row is finally stored. The choice
// of each column's pivot is the only wait between blocks.
#include "gpu/kernels/leaf_pivot.cuh"
#include "gpu/kernels/leaf_rows.cuh"

constexpr int MOST_HELPERS = 16;

// A thread's rows. The registers of each rotate by one for each column, so that the current column
// is always in the first and the loop need not be unrolled. A finished one comes round to the last.
// From take_pivot until eliminate, only `next` has moved on to the new column.
template <int WIDTH, int ROWS> struct Rows {
  double a[ROWS][WIDTH];
  int place[ROWS]; // negative for a row that is not, or no longer, this thread's to store
  double multiplier[ROWS];
  double next[ROWS]; // the entry in the column to be decided

  __device__ __forceinline__ void load(const FactorLeaf &op, const double *corner) {
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      place[r] = (blockIdx.x * ROWS + r) * THREADS + threadIdx.x;
      if (place[r] >= op.panel.rows - op.first) place[r] = -1;
      const double *entry = corner + place[r];
#pragma unroll
      for (int j = 0; j < WIDTH; j++, entry += op.panel.ld)
        a[r][j] = place[r] >= 0 && j < op.width ? *entry : 0;
      next[r] = a[r][0];
    }
  }

  __device__ __forceinline__ Claim best_from(int lowest) const {
    Claim best = {0, NO_ROW};
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      Claim claim = {magnitude_of(next[r]), place[r]};
      if (place[r] >= lowest && beats(claim, best)) best = claim;
    }
    return best;
  }

  __device__ __forceinline__ void offer(int row, double *to) const {
#pragma unroll
    for (int r = 0; r < ROWS; r++)
      if (place[r] == row)
#pragma unroll
        for (int j = 0; j < WIDTH; j++) to[j] = a[r][j];
  }

  // As much of the elimination as the next claim needs.
  __device__ __forceinline__ void take_pivot(const Shared<WIDTH> &shared, int column) {
    const int pivot = shared.places[column];
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      place[r] = place[r] == pivot ? -1 : place[r] == column ? pivot : place[r];
      multiplier[r] = a[r][0] * shared.scale;
      next[r] = fma(-multiplier[r], shared.pivot_row[column % 2][1], a[r][1]);
    }
  }

  __device__ __forceinline__ void eliminate(const Shared<WIDTH> &shared, int column) {
#pragma unroll
    for (int j = 1; j < WIDTH; j++)
#pragma unroll
      for (int r = 0; r < ROWS; r++)
        a[r][j - 1] = fma(-multiplier[r], shared.pivot_row[column % 2][j], a[r][j]);
#pragma unroll
    for (int r = 0; r < ROWS; r++) a[r][WIDTH - 1] = multiplier[r];
  }

  __device__ __forceinline__ void store(const FactorLeaf &op, double *corner) const {
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      if (place[r] < 0) continue;
      double *entry = corner + (op.width - 1) * op.panel.ld + place[r];
#pragma unroll
      for (int j = 0; j < WIDTH; j++, entry -= op.panel.ld)
        if (j < op.width) *entry = a[r][WIDTH - 1 - j];
    }
  }
};

// The same object, at an address that the shuffle hides from the compiler. That would otherwise
// work it out again from a slow special register at every use.
template <class T> DEVICE_INLINE T &at_known_address(T &shared) {
  uint32_t address = __shfl_sync(ALL_LANES, shared_address(&shared), 0);
  return *(T *)__cvta_shared_to_generic(address);
}

template <int WIDTH, int ROWS, int BLOCKS, bool TOGETHER>
static __global__ void __launch_bounds__(THREADS, 1)
    factor_leaf(FactorLeaf op, BlockMail *mail, uint32_t serial, SpinWatch *watch) {
  __shared__ Shared<WIDTH> memory;
  Shared<WIDTH> &shared = at_known_address(memory);
  double *corner = view_doubles(op.panel) + op.first * (op.panel.ld + 1);
  const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP;
  const Waiter waiter = {watch, &shared.stopped};
  const int lowest_offer =
      TOGETHER && !op.election.rows.diagonal ? op.election.rows.width - op.first : 0;
  if (threadIdx.x == 0) shared.won = shared.stopped = false;
  Rows<WIDTH, ROWS> rows;
  rows.load(op, corner);

  bool stopped = false;
#pragma unroll 1
  for (int column = 0; column < op.width; column++, serial++) {
    Claim mine = rows.best_from(max(column, lowest_offer));
    bool leads = leads_warp(mine);
    if (leads) shared.claims[warp] = mine;
    if (stopped) return; // all threads alike; tested this late so that none waits for its load
    __syncthreads();
    Claim of_warp = lane < WARPS ? shared.claims[lane] : Claim{0, NO_ROW};
    bool acts = lane_of(leads_warp(of_warp)) == warp;
    if (acts && lane == warp)
      post(&mail->claims[serial % 2][blockIdx.x], letter_of(of_warp, serial));
    if (column > 0) rows.eliminate(shared, column - 1); // while the claims are on their way
    if (acts) {
      if (leads) rows.offer(mine.row, shared.offered);
      __syncwarp();
      elect<WIDTH, BLOCKS, TOGETHER>(op, shared, mail, column, serial, waiter);
    }
    __syncthreads();
    stopped = shared.stopped;
    rows.take_pivot(shared, column);
  }
  if (stopped) return;
  rows.eliminate(shared, op.width - 1);
  rows.store(op, corner);
  if (blockIdx.x == 0) store_pivots(op, shared, corner);
  exchange_other_columns<TOGETHER>(op, shared.places, shared.won, waiter);
}

struct Shape {
  int width, rows_per_thread;
  int most_blocks; // whose claims the kernel reads; beyond that the next shape is better
  void (*kernels[2])(FactorLeaf, BlockMail *, uint32_t, SpinWatch *); // alone, and together
};

template <int WIDTH, int ROWS, int BLOCKS> constexpr Shape shape_of() {
  static_assert(MOST_HELPERS <= BLOCKS && LEAF_MOVERS <= BLOCKS && BLOCKS <= MOST_BLOCKS,
                "every block's claim is read");
  return {WIDTH,
          ROWS,
          BLOCKS,
          {factor_leaf<WIDTH, ROWS, BLOCKS, false>, factor_leaf<WIDTH, ROWS, BLOCKS, true>}};
}

// A tall leaf is narrower, so that it takes fewer multiprocessors from the update beside it.
static const Shape SHAPES[] = {shape_of<32, 1, 32>(), shape_of<32, 2, 32>(), shape_of<32, 3, 33>(),
                               shape_of<16, 6, MOST_BLOCKS>(), shape_of<8, 10, MOST_BLOCKS>()};

static int64_t blocks_for(const Shape &shape, int64_t rows) {
  return ceil_div(rows, shape.rows_per_thread * THREADS);
}

static const Shape *shape_for(int64_t rows, int multiprocessors) {
  for (const Shape &shape : SHAPES)
    if (blocks_for(shape, rows) <= min(shape.most_blocks, multiprocessors)) return &shape;
  return nullptr;
}

LeafShape leaf_shape_for(int64_t rows, int multiprocessors) {
  const Shape *shape = shape_for(rows, multiprocessors);
  if (!shape || multiprocessors < LEAF_MOVERS) return {};
  return {shape->width, (int)max64(blocks_for(*shape, rows), MOST_HELPERS)};
}

int launch_factor_leaf(Launch at, const FactorLeaf *op) {
  static uint32_t next_serial = 1;
  at.multiprocessors = leaf_room(at.multiprocessors);
  // The whole panel's shape. The one for the rows that are left may be wider and have more blocks,
  // which would not fit into the room that the update has left for the panel.
  const Shape *shape = shape_for(op->panel.rows, at.multiprocessors);
  int64_t rows = op->panel.rows - op->first;
  if (!shape || op->width > shape->width) return cudaErrorInvalidConfiguration;
  // Blocks without rows help to exchange the other columns of a wide panel.
  bool together = op->election.members > 0;
  int64_t helpful =
      together ? LEAF_MOVERS
               : min64(ceil_div(op->panel.cols, 16 * WARPS), min(MOST_HELPERS, at.multiprocessors));
  uint32_t serial = next_serial;
  next_serial += op->width;
  void *arguments[] = {(void *)op, &at.scratch, &serial, &at.watch};
  // Cooperative, because blocks that wait for each other must all be running.
  return cudaLaunchCooperativeKernel((void *)shape->kernels[together],
                                     dim3(max64(blocks_for(*shape, rows), helpful)), dim3(THREADS),
                                     arguments, 0, (cudaStream_t)at.stream);
}
