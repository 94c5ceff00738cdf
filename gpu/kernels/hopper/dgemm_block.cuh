// One block of our DGEMM, a persistent kernel: row-major C = alpha A B, or C += alpha A B.
//
// A thread-block cluster of two takes a pair of tiles, one above the other, so each block
// multicasts half of B to both. The warps are specialized, and meet only at mbarriers:
//
//   the producer, one thread, loads the operands by TMA into a pipeline, DEPTH of k to a stage;
//   eight consumer warps multiply 64 x 32 each, and leave the finished tile in shared memory;
//   the epilogue, one thread, stores that to C by TMA while the next tile is multiplied.
//
// The card runs at its power limit, so the design spends the least energy, not the least cycles.
#ifndef GPU_KERNELS_HOPPER_DGEMM_BLOCK_CUH
#define GPU_KERNELS_HOPPER_DGEMM_BLOCK_CUH

#include "gpu/kernels/hopper/dgemm_params.cuh"
#include "gpu/kernels/hopper/ptx.cuh"

constexpr uint32_t NO_PAIR = UINT32_MAX;

// A position in the pipeline. A stage holds the boxes of A, then those of B.
struct Pipeline {
  uint32_t memory, stage, parity;

  __device__ uint32_t data() const { return memory + stage * STAGE_BYTES; }
  __device__ uint32_t full() const { return memory + FULL + 8 * stage; }
  __device__ uint32_t empty() const { return memory + EMPTY + 8 * stage; }
  __device__ void advance() {
    if (++stage == STAGES) stage = 0, parity ^= 1;
  }
};

// A reader's position in the circular queue of the pairs that this cluster has claimed. No slot
// needs freeing, since the producer is never more than STAGES + 2 pairs ahead of the epilogue.
struct TileQueue {
  uint32_t memory, count;

  __device__ uint32_t barrier() const { return memory + SLOT_READY + 8 * (count % SLOTS); }
  __device__ uint32_t word() const { return memory + SLOT_WORDS + 4 * (count % SLOTS); }
  __device__ uint32_t next() {
    mbarrier_wait_cluster(barrier(), count / SLOTS % 2);
    uint32_t pair = shared_word(word());
    count++;
    return pair;
  }
};

// The first row and column of this block's tile. The pairs go down bands of a few columns, whose
// part of B stays in the L2 cache.
DEVICE_INLINE int2 corner_of(const Product &p, uint32_t pair) {
  uint32_t left = pair / (p.band * p.down) * p.band;
  uint32_t width = min(p.band, p.across - left), place = pair - left * p.down;
  return make_int2((place / width * 2 + blockIdx.x % 2) * TILE, (left + place % width) * TILE);
}

DEVICE_INLINE bool must_exit(const Product &p) {
  return p.released && (int8_t)(*(const volatile uint8_t *)p.released - p.reservation) >= 0;
}

// The clusters of the first wave get unequal quotas, so that SMs come free one after another.
DEVICE_INLINE uint32_t quota_of(const Product &p) {
  uint32_t cluster = blockIdx.x / 2;
  return cluster < p.first_wave ? p.quota - (uint64_t)cluster * p.quota / p.first_wave : p.quota;
}

// The cluster's first block claims the next pair from the tile counter, and tells both.
DEVICE_INLINE void claim_pair(const Product &p, TileQueue queue, bool last) {
  if (blockIdx.x % 2) return;
  uint32_t pair = last ? NO_PAIR : atomicAdd(&p.counter->claimed, 1);
  for (int block = 0; block < 2; block++)
    dsmem_send_word(block, queue.word(), pair < p.down * p.across ? pair : NO_PAIR,
                    queue.barrier());
}

// Clusters in lockstep find in the L2 cache what the first of them has loaded. So none gets through
// more than one part in LEAD_PARTS of its pair before all pairs of that wave are claimed.
constexpr int LEAD_PARTS = 8;

// Gives up after two or three tiles' time, as when another kernel holds some SMs. The cluster then
// runs freely for the rest of its launch.
DEVICE_INLINE bool await_wave(const Product &p, uint32_t pair) {
  constexpr int POLLS_PER_STEP = 12;
  const uint32_t end = min(pair - pair % p.wave + p.wave, p.down * p.across);
#pragma unroll 1
  for (int polls = 0; polls < POLLS_PER_STEP * p.steps; polls++) {
    if (*(const volatile uint32_t *)&p.counter->claimed >= end) return true;
    __nanosleep(100);
  }
  return false;
}

template <bool ALONG_K> DEVICE_INLINE int2 box_corner(int side, int k) {
  return ALONG_K ? make_int2(k, side) : make_int2(side, k);
}

template <bool A_ALONG_K, bool B_ALONG_K>
DEVICE_INLINE void produce(const Product &p, Pipeline pipe) {
  const int my_boxes = blockIdx.x % 2 * BOXES / 2;
  const uint32_t quota = quota_of(p);
  bool lockstep = p.wave > 0 && blockIdx.x % 2 == 0; // the other block waits for this one's boxes
  TileQueue queue = {pipe.memory, 0};
  claim_pair(p, queue, must_exit(p));
  for (uint32_t pair; (pair = queue.next()) != NO_PAIR;) {
    const int2 corner = corner_of(p, pair);
    const bool last = queue.count == quota || must_exit(p);
#pragma unroll 1
    for (int step = 0; step < p.steps; step++, pipe.advance()) {
      if (step == p.steps / LEAD_PARTS && lockstep) lockstep = !last && await_wave(p, pair);
      if (step == p.steps - 1) claim_pair(p, queue, last); // while the stage is still in use
      mbarrier_sleep(pipe.empty(), pipe.parity ^ 1);
      mbarrier_arrive_expect_tx(pipe.full(), STAGE_BYTES);
#pragma unroll
      for (int i = 0; i < BOXES / 2; i++)
        tma_multicast_2d(pipe.data() + (BOXES + my_boxes + i) * BOX_BYTES, &p.b,
                         box_corner<B_ALONG_K>(corner.y + (my_boxes + i) * BOX, step * DEPTH),
                         pipe.full());
#pragma unroll
      for (int i = 0; i < BOXES; i++)
        tma_load_2d(pipe.data() + i * BOX_BYTES, &p.a,
                    box_corner<A_ALONG_K>(corner.x + i * BOX, step * DEPTH), pipe.full());
    }
  }
  mbarrier_sleep(pipe.empty(), pipe.parity ^ 1); // the consumers look one stage past the end
  mbarrier_arrive(pipe.full());
}

// Where an entry lies in its box, under the 128-byte swizzle. Both arguments act by exclusive or.
template <bool ALONG_K> DEVICE_INLINE constexpr uint32_t place_in_box(int side, int k) {
  int line = ALONG_K ? side : k, within = ALONG_K ? k : side;
  return line * 128 ^ within * 8 ^ line % 8 * 16;
}

// The mma's k = t + 4 q is the box's k_of_lane(t) ^ k_of_register(q). With that order no load meets
// a bank conflict, whichever way the operands are stored.
DEVICE_INLINE constexpr int k_of_lane(int t) { return 5 * t; }
DEVICE_INLINE constexpr int k_of_register(int q) { return q % 2 + q / 2 * 8; }

// The mma's row g + 8 h is this row of a box of A: adjacent where one load can then take both.
template <bool ALONG_K> DEVICE_INLINE constexpr int row_of(int g, int h) {
  return ALONG_K ? g + 8 * h : 2 * g + h;
}

// Where a row lies in the finished tile. Those of odd g are kept apart, skewed by half the banks.
template <bool ALONG_K> DEVICE_INLINE constexpr uint32_t place_of_sums(uint32_t row) {
  constexpr uint32_t STEP = row_of<ALONG_K>(1, 0);
  return row / STEP % 2 * (TILE / 2 * ROW_BYTES + SKEW) +
         (row / (2 * STEP) * STEP + row % STEP) * ROW_BYTES;
}

// A whole step for the last few of k would multiply mostly zeros, which costs NB=193 about 2%.
// `a_boxes` and `b_boxes` are this warp's.
template <bool A_ALONG_K, bool B_ALONG_K>
DEVICE_INLINE void multiply_short_step(double (&c)[4][4][4], uint32_t a_boxes, uint32_t b_boxes,
                                       int depth) {
  const int lane = threadIdx.x % WARP, g = lane / 4, t = lane % 4;
#pragma unroll 1
  for (int k = 0; k < depth; k += 4) {
    double a[4][2], b[4];
#pragma unroll
    for (int j = 0; j < 4; j++)
      b[j] = shared_double(b_boxes + j / 2 * BOX_BYTES +
                           place_in_box<B_ALONG_K>(j % 2 * 8 + g, k + t));
#pragma unroll
    for (int e = 0; e < 8; e++)
      a[e / 2][e % 2] = shared_double(a_boxes + e / 2 * BOX_BYTES +
                                      place_in_box<A_ALONG_K>(row_of<A_ALONG_K>(g, e % 2), k + t));
#pragma unroll
    for (int e = 0; e < 16; e++) mma_f64(c[e / 4][e % 4], a[e / 4], b[e % 4]);
  }
}

template <bool A_ALONG_K, bool B_ALONG_K>
DEVICE_INLINE void multiply(const Product &p, Pipeline pipe) {
  const int warp = threadIdx.x / WARP, lane = threadIdx.x % WARP, g = lane / 4, t = lane % 4;
  const int a_box = warp % 2 * 4, b_box = warp / 2 * 2;
  uint32_t a_at =
      a_box * BOX_BYTES + place_in_box<A_ALONG_K>(row_of<A_ALONG_K>(g, 0), k_of_lane(t));
  uint32_t b_at = (BOXES + b_box) * BOX_BYTES + place_in_box<B_ALONG_K>(g, k_of_lane(t));
  asm volatile("" : "+r"(a_at), "+r"(b_at)); // or they would be worked out again in each step
  double a[2][8], b[4][4];
  auto load_a = [&](int i) {
    auto at = [&](int h, int q) {
      return (pipe.data() + a_at ^ place_in_box<A_ALONG_K>(0, k_of_register(q))) + i * BOX_BYTES +
             h * 8 * 128;
    };
#pragma unroll
    for (int q = 0; q < 4; q++)
      if (A_ALONG_K)
        a[i % 2][2 * q] = shared_double(at(0, q)), a[i % 2][2 * q + 1] = shared_double(at(1, q));
      else
        shared_pair(&a[i % 2][2 * q], at(0, q));
  };
  auto load_b = [&](int j) {
#pragma unroll
    for (int q = 0; q < 4; q++)
      b[j][q] = shared_double(
          (pipe.data() + b_at ^ place_in_box<B_ALONG_K>(j % 2 * 8, k_of_register(q))) +
          j / 2 * BOX_BYTES);
  };
  // A stage may be freed only when its last loads have been used. ptxas would move the arrival
  // above their mma, but for the wait between them.
  auto next_stage = [&] {
    uint32_t used = pipe.empty();
    pipe.advance();
    mbarrier_sleep(pipe.full(), pipe.parity);
    if (lane < 2) mbarrier_arrive_remote(lane, used);
    load_a(0);
  };

  TileQueue queue = {pipe.memory, 0};
  if (queue.next() == NO_PAIR) return;
  mbarrier_sleep(pipe.full(), 0);
  load_a(0);
#pragma unroll
  for (int j = 0; j < 4; j++) load_b(j);
  do {
    double c[4][4][4] = {};
#pragma unroll 1
    for (int step = p.short_step > 0; step < p.steps; step++) {
      // Each load is issued well after its registers were last read, and well before they are next.
#pragma unroll
      for (int i = 0; i < 3; i++) {
        mma_f64(c[i][0], a[i % 2], b[0]);
        scheduling_fence();
        load_a(i + 1);
#pragma unroll
        for (int j = 1; j < 4; j++) mma_f64(c[i][j], a[i % 2], b[j]);
        scheduling_fence();
      }
      mma_f64(c[3][0], a[1], b[0]);
      next_stage();
#pragma unroll
      for (int j = 1; j < 4; j++) {
        mma_f64(c[3][j], a[1], b[j]);
        scheduling_fence();
        load_b(j - 1);
      }
      load_b(3);
    }
    if (p.short_step) {
      multiply_short_step<A_ALONG_K, B_ALONG_K>(c, pipe.data() + a_box * BOX_BYTES,
                                                pipe.data() + (BOXES + b_box) * BOX_BYTES,
                                                p.short_step);
      next_stage();
#pragma unroll
      for (int j = 0; j < 4; j++) load_b(j);
    }

    mbarrier_sleep(pipe.memory + SUMS_EMPTY, queue.count % 2);
    const uint32_t to = pipe.memory + SUMS + (b_box * BOX + 2 * t) * 8 +
                        place_of_sums<A_ALONG_K>(a_box * BOX + row_of<A_ALONG_K>(g, 0));
#pragma unroll
    for (int e = 0; e < 32; e++) {
      int i = e / 8, h = e / 4 % 2, j = e % 4;
      store_shared_pair(to + place_of_sums<A_ALONG_K>(i * BOX + row_of<A_ALONG_K>(0, h)) + j * 64,
                        p.alpha * c[i][j][2 * h], p.alpha * c[i][j][2 * h + 1]);
    }
    fence_proxy_async();
    __syncwarp();
    if (lane == 0) mbarrier_arrive(pipe.memory + SUMS_FULL);
  } while (queue.next() != NO_PAIR);
}

// The part of a finished tile that lies within C.
struct Sums {
  uint32_t from;
  double *to;
  int rows, cols;
};

// A few rows at a time, so that the producer's loads do not queue behind them. The TMA moves
// multiples of 16 bytes, so an odd last column is left out.
template <bool A_ALONG_K, bool ADDS>
DEVICE_INLINE void store_rows(const Product &p, Sums sums, int rows_at_once) {
  constexpr int RUN = 4; // of rows whose places repeat
  const int bytes = sums.cols / 2 * 16;
#pragma unroll 1
  for (int row = 0, unread = 0; row < sums.rows; row += RUN) {
#pragma unroll
    for (int i = 0; i < RUN; i++, sums.to += p.ldc)
      if (row + i < sums.rows)
        (ADDS ? tma_reduce_add : tma_store)(sums.to, sums.from + place_of_sums<A_ALONG_K>(i),
                                            bytes);
    sums.from += place_of_sums<A_ALONG_K>(RUN);
    if ((unread += RUN) >= rows_at_once) tma_wait_read(), unread = 0;
  }
  tma_wait_read();
}

template <bool A_ALONG_K> DEVICE_INLINE void store_last_column(const Product &p, Sums sums) {
#pragma unroll 1
  for (int row = 0; row < sums.rows; row++) {
    double sum = shared_double(sums.from + place_of_sums<A_ALONG_K>(row) + (sums.cols - 1) * 8);
    double *to = sums.to + row * p.ldc + sums.cols - 1;
    if (p.adds)
      atomicAdd(to, sum); // which, unlike a load, is not waited for
    else
      *to = sum;
  }
}

template <bool A_ALONG_K> DEVICE_INLINE void epilogue(const Product &p, uint32_t memory) {
  TileQueue queue = {memory, 0};
  for (uint32_t pair = queue.next(); pair != NO_PAIR;) {
    const int2 corner = corner_of(p, pair);
    const Sums sums = {memory + SUMS, p.c + corner.x * p.ldc + corner.y, min(TILE, p.m - corner.x),
                       min(TILE, p.n - corner.y)};
    mbarrier_sleep(memory + SUMS_FULL, queue.count % 2 ^ 1);
    pair = queue.next();
    const int rows_at_once = pair == NO_PAIR ? TILE : p.rows_at_once;
    if (sums.cols % 2) store_last_column<A_ALONG_K>(p, sums);
    if (sums.cols > 1 && p.adds) store_rows<A_ALONG_K, true>(p, sums, rows_at_once);
    if (sums.cols > 1 && !p.adds) store_rows<A_ALONG_K, false>(p, sums, rows_at_once);
    mbarrier_arrive(memory + SUMS_EMPTY);
  }
  tma_wait();
}

template <bool A_ALONG_K, bool B_ALONG_K> DEVICE_INLINE void run_block(const Product &p) {
  extern __shared__ char shared[];
  const Pipeline pipe = {(uint32_t)round_up(shared_address(shared), BOX_BYTES), 0, 0};
  if (uint32_t at = FULL + 8 * threadIdx.x; at < SLOT_WORDS)
    mbarrier_init(pipe.memory + at, at < SUMS_FULL ? 1 : at == SUMS_FULL ? WARPS : 2 * WARPS);
  cluster_sync();

  const int warp = __shfl_sync(ALL_LANES, threadIdx.x / WARP, 0); // now known to be uniform
  if (warp < WARPS) {
    setmaxnreg_inc<232>();
    multiply<A_ALONG_K, B_ALONG_K>(p, pipe);
  } else {
    setmaxnreg_dec<40>();
    if (warp == WARPS && elect_one()) produce<A_ALONG_K, B_ALONG_K>(p, pipe);
    if (warp == WARPS + 1 && elect_one()) epilogue<A_ALONG_K>(p, pipe.memory);
  }
  __syncwarp();
  cluster_sync(); // neither block may exit while the other can still write to it
  if (threadIdx.x == 0 && atomicInc(&p.counter->blocks_done, p.blocks - 1) == p.blocks - 1)
    p.counter->claimed = 0;
}

#endif
