// The fused leaf of a panel: up to 32 columns factored in one launch.
//
// Each thread keeps a few rows of the leaf in registers from start to end. Rows are never moved
// between threads: an exchange only changes the place at which a row is finally stored. For each
// column every block posts its best row to a mailbox in global memory and reads all the others',
// which is the only wait between blocks. With other ranks, the best block then takes its row to
// one more round of the same kind; see election.h.
#include "gpu/kernels/leaf_rows.cuh"

constexpr int MOST_BLOCKS = 160, MOST_HELPERS = 16;
constexpr int ROW_BITS = 20, ROW_MASK = (1 << ROW_BITS) - 1;

// Two sets, used in turn: no block can be more than one column ahead of another.
struct BlockMail {
  Letter claims[2][MOST_BLOCKS];
  Letter rows[2][MOST_BLOCKS][LEAF_WIDEST];
};
static_assert(sizeof(BlockMail) <= STEP_SCRATCH_OFFSET, "the mailboxes fit the scratch");

// A claim fits one letter, because its row takes the place of most of the second stamp.
DEVICE_INLINE Letter letter_of(Claim claim, uint32_t serial) {
  return {letter_of(claim.magnitude, serial).low,
          letter_of(claim.magnitude, serial << ROW_BITS | (claim.row & ROW_MASK)).high};
}

DEVICE_INLINE bool claim_is_fresh(Letter letter, uint32_t serial) {
  return letter.low >> 32 == serial &&
         ((uint32_t)(letter.high >> 32) & ~ROW_MASK) == serial << ROW_BITS;
}

DEVICE_INLINE Claim claim_in(Letter letter) {
  int row = (int)(letter.high >> 32) & ROW_MASK;
  return {letter_bits(letter), row == ROW_MASK ? NO_ROW : row};
}

template <int WIDTH> struct Shared {
  alignas(16) double offered[WARPS][WIDTH]; // each warp's best row
  alignas(16) double pivot_row[WIDTH];      // zero in the columns that are finished
  Claim claims[WARPS];
  double scale;
  int places[LEAF_WIDEST]; // of the pivots, from the leaf's top; negative on another rank
  uint32_t won;            // a bit for each column whose pivot this rank offered
  bool stopped;
};

// The best of all blocks' claims, and whose it is.
DEVICE_INLINE Claim best_of_grid(const Letter *claims, uint32_t serial, Waiter waiter, int *owner) {
  const int lane = threadIdx.x;
  Claim mine = {0, NO_ROW};
  int block = 0;
  for (int first = 0; first < gridDim.x; first += 2 * WARP) {
    int a = min(first + lane, gridDim.x - 1), b = min(first + WARP + lane, gridDim.x - 1);
    Letter from_a, from_b;
    waiter.until(NOBODY, [&] {
      from_a = peek(&claims[a]);
      from_b = peek(&claims[b]);
      return claim_is_fresh(from_a, serial) && claim_is_fresh(from_b, serial);
    });
    if (beats(claim_in(from_a), mine)) mine = claim_in(from_a), block = a;
    if (beats(claim_in(from_b), mine)) mine = claim_in(from_b), block = b;
  }
  Claim best = best_of_warp(mine);
  *owner = __shfl_sync(ALL_LANES, block, lane_of(mine.row == best.row));
  return best;
}

// The first warp of each block: posts the block's best row, and learns the column's pivot row.
template <int WIDTH, bool TOGETHER>
DEVICE_INLINE void elect(const FactorLeaf &op, Shared<WIDTH> &shared, BlockMail *mail, int column,
                         uint32_t serial, Waiter waiter) {
  const int lane = threadIdx.x;
  auto rows = mail->rows[serial % 2];
  Claim mine = lane < WARPS ? shared.claims[lane] : Claim{0, NO_ROW};
  Claim best = best_of_warp(mine);
  if (lane == 0) post(&mail->claims[serial % 2][blockIdx.x], letter_of(best, serial));
  int warp = lane_of(mine.row == best.row), owner;
  // Rows travel without the padding of a narrow leaf, since ranks may run kernels of different
  // widths.
  const int unfinished = op.width - column;
  double entry = 0;
  if (lane < op.width && best.row != NO_ROW)
    entry = shared.offered[warp][lane < unfinished ? lane : lane + WIDTH - op.width];
  if (!TOGETHER && lane < WIDTH)
    post(&rows[blockIdx.x][lane], letter_of(__double_as_longlong(entry), serial));
  best = best_of_grid(mail->claims[serial % 2], serial, waiter, &owner);

  int place = best.row, pivot = op.first + best.row;
  double size, scale;
  if (TOGETHER) {
    const Election &vote = op.election;
    int offered = best.row == NO_ROW ? NO_ROW : relative_row(&vote.rows, pivot);
    Offer winner = elect_among_ranks(vote, blockIdx.x == owner, {entry, offered},
                                     vote.serial + column, waiter);
    entry = winner.entry;
    pivot = winner.row;
    if (pivot != offered) place = pivot < vote.rows.width ? pivot - op.first : ~pivot;
    if (pivot == offered && lane == 0) shared.won |= 1u << column;
    size = fabs(entry); // only the first lane's counts
    scale = pivot_scale(size);
  } else {
    Letter letter = peek(&rows[owner][lane % WIDTH]);
    size = __longlong_as_double(best.magnitude);
    scale = pivot_scale(size); // while the row is on its way
    if (!letter_is_fresh(letter, serial))
      waiter.until(NOBODY, [&] {
        return letter_is_fresh(letter = peek(&rows[owner][lane % WIDTH]), serial);
      });
    entry = __longlong_as_double(letter_bits(letter));
  }
  if (lane < WIDTH) shared.pivot_row[lane] = lane < unfinished ? entry : 0;
  if (lane == 0) {
    shared.scale = size >= DBL_MIN ? copysign(scale, entry) : 1;
    shared.places[column] = place;
  }
  // The pivot row is final, and may be in no register of this rank's.
  if (blockIdx.x > 0 || lane >= op.width) return;
  int j = lane < unfinished ? column + lane : lane - unfinished;
  view_doubles(op.panel)[(op.first + j) * op.panel.ld + op.first + column] = entry;
  if (lane == 0) op.pivots[op.first + column] = pivot;
}

// The registers of a row rotate by one each column, so that the current column is always in the
// first and the loop need not be unrolled. A finished column comes round to the last.
template <int WIDTH, int ROWS, bool TOGETHER>
static __global__ void __launch_bounds__(THREADS, 1)
    factor_leaf(FactorLeaf op, BlockMail *mail, uint32_t serial, SpinWatch *watch) {
  __shared__ Shared<WIDTH> shared;
  double *corner = view_doubles(op.panel) + op.first * (op.panel.ld + 1);
  const int warp = threadIdx.x / WARP;
  const Waiter waiter = {watch, &shared.stopped};
  const int lowest_offer =
      TOGETHER && !op.election.rows.diagonal ? op.election.rows.width - op.first : 0;
  if (threadIdx.x == 0) shared.won = shared.stopped = false;

  double a[ROWS][WIDTH];
  int place[ROWS]; // negative for a row that is not, or no longer, this thread's to store
#pragma unroll
  for (int r = 0; r < ROWS; r++) {
    place[r] = (blockIdx.x * ROWS + r) * THREADS + threadIdx.x;
    if (place[r] >= op.panel.rows - op.first) place[r] = -1;
#pragma unroll
    for (int j = 0; j < WIDTH; j++)
      a[r][j] = place[r] >= 0 && j < op.width ? corner[j * op.panel.ld + place[r]] : 0;
  }

#pragma unroll 1
  for (int column = 0; column < op.width; column++) {
    Claim mine = {0, NO_ROW};
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      Claim claim = {magnitude_of(a[r][0]), place[r]};
      if (place[r] >= max(column, lowest_offer) && beats(claim, mine)) mine = claim;
    }
    Claim best = best_of_warp(mine);
    if (threadIdx.x % WARP == 0) shared.claims[warp] = best;
#pragma unroll
    for (int r = 0; r < ROWS; r++)
      if (place[r] == best.row)
#pragma unroll
        for (int j = 0; j < WIDTH; j++) shared.offered[warp][j] = a[r][j];
    __syncthreads();
    if (warp == 0) elect<WIDTH, TOGETHER>(op, shared, mail, column, serial + column, waiter);
    __syncthreads();
    if (shared.stopped) return;

    double multiplier[ROWS];
#pragma unroll
    for (int r = 0; r < ROWS; r++) {
      int pivot = shared.places[column];
      place[r] = place[r] == pivot ? -1 : place[r] == column ? pivot : place[r];
      multiplier[r] = a[r][0] * shared.scale;
    }
#pragma unroll
    for (int j = 1; j < WIDTH; j++)
#pragma unroll
      for (int r = 0; r < ROWS; r++)
        a[r][j - 1] = fma(-multiplier[r], shared.pivot_row[j], a[r][j]);
#pragma unroll
    for (int r = 0; r < ROWS; r++) a[r][WIDTH - 1] = multiplier[r];
  }

#pragma unroll
  for (int r = 0; r < ROWS; r++)
#pragma unroll
    for (int j = 0; j < WIDTH; j++) {
      int column = j - (WIDTH - op.width);
      if (place[r] >= 0 && column >= 0) corner[column * op.panel.ld + place[r]] = a[r][j];
    }
  exchange_other_columns<TOGETHER>(op, shared.places, shared.won, waiter);
}

struct Shape {
  int width, rows_per_thread;
  int most_blocks; // beyond which the next shape is better, where it fits
  void (*kernels[2])(FactorLeaf, BlockMail *, uint32_t, SpinWatch *); // alone, and together
};

template <int WIDTH, int ROWS> constexpr Shape shape_of(int most_blocks) {
  return {
      WIDTH, ROWS, most_blocks, {factor_leaf<WIDTH, ROWS, false>, factor_leaf<WIDTH, ROWS, true>}};
}

// A tall leaf is narrower, so that it takes fewer multiprocessors from the update beside it.
static const Shape SHAPES[] = {shape_of<32, 1>(32), shape_of<32, 2>(32), shape_of<32, 3>(33),
                               shape_of<16, 5>(MOST_BLOCKS), shape_of<8, 10>(MOST_BLOCKS)};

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
