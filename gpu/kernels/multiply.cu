// The INT8 products of crt.h on Hopper's tensor cores. Each sum is reduced to a byte while it is
// still in a register, so a quarter as much reaches memory as from cuBLAS.
//
// A cluster of two blocks takes a tile of CRT_TILE x CRT_TILE for one modulus, and then the next.
// Each block has half of the tile's columns, and fetches half of the rows for both. In a block, two
// groups of four warps multiply, and one more warp fetches.
#include "gpu/kernels/common.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "gpu/kernels/hopper.cuh"
#endif

constexpr int GROUP = 4 * WARP, BLOCK_THREADS = 2 * GROUP + WARP;
constexpr int HALF = CRT_TILE / 2, HALF_BYTES = HALF * CRT_DEPTH, STAGE_BYTES = 3 * HALF_BYTES;
constexpr int STAGES = 4, SWIZZLE_PERIOD = 1024;
constexpr int SHARED_BYTES = STAGES * STAGE_BYTES + SWIZZLE_PERIOD;

#ifdef __CUDA_ARCH_FEAT_SM90_ALL

// The tiles in order: modulus by modulus, in bands of a few columns, so that those in progress
// share their operands in the L2 cache.
struct Tile {
  int modulus, row, column;
};

struct Tiles {
  int down, across;

  __device__ int count() const { return MODULI * down * across; }
  __device__ Tile operator[](int index) const {
    constexpr int BAND = 8;
    int within = index % (down * across), left = within / (BAND * down) * BAND;
    int width = min(BAND, across - left), place = within - left * down;
    return {index / (down * across), place / width * CRT_TILE,
            (left + place % width) * CRT_TILE + (int)(blockIdx.x % 2) * HALF};
  }
};

// A place in the ring of stages. A stage holds the tile's rows, then this block's columns.
struct Ring {
  uint32_t memory, barriers, stage, parity;

  __device__ uint32_t data() const { return memory + stage * STAGE_BYTES; }
  __device__ uint32_t filled() const { return barriers + 8 * stage; }
  __device__ uint32_t emptied() const { return barriers + 8 * (STAGES + stage); }
  __device__ void advance() {
    stage = (stage + 1) % STAGES;
    parity ^= stage == 0;
  }
};

DEVICE_INLINE void fetch(const MultiplyResidues &op, Tiles tiles, Ring ring) {
  const int half = blockIdx.x % 2;
  for (int index = blockIdx.x / 2; index < tiles.count(); index += gridDim.x / 2) {
    Tile tile = tiles[index];
    const int8_t *a =
        op.a.data + tile.modulus * op.a.stride + (tile.row + half * HALF) * op.a.depth;
    const int8_t *b = op.b.data + tile.modulus * op.b.stride + tile.column * op.b.depth;
    for (int k = 0; k < op.a.depth; k += CRT_DEPTH, ring.advance()) {
      barrier_wait(ring.emptied(), ring.parity ^ 1);
      barrier_arrive_expecting(ring.filled(), STAGE_BYTES);
      bulk_load_to_both(ring.data() + half * HALF_BYTES, a + k * HALF, HALF_BYTES, ring.filled());
      bulk_load(ring.data() + 2 * HALF_BYTES, b + k * HALF, HALF_BYTES, ring.filled());
    }
  }
}

// The interleaving of the rows makes a thread's sums runs of 16 in a column of the result.
DEVICE_INLINE void store_reduced(const Rebuild &result, Tile tile, const int32_t (&sums)[128]) {
  const Modulus m = result.crt.moduli[tile.modulus];
  const int lane = threadIdx.x % WARP, column = tile.column + threadIdx.x / WARP * 16 + lane / 4;
  uint8_t *to = (uint8_t *)result.sums + tile.modulus * result.stride + column * result.ld +
                tile.row + lane % 4 * 16;
  auto four = [&](int d) {
    return pack_bytes(reduced_sum(sums[d], &m), reduced_sum(sums[d + 1], &m),
                      reduced_sum(sums[d + 4], &m), reduced_sum(sums[d + 5], &m));
  };
#pragma unroll
  for (int h = 0; h < 2; h++)
#pragma unroll
    for (int run = 0; run < 4; run++) {
      int d = 32 * run + 2 * h;
      __stcs((uint4 *)(to + 8 * h * result.ld + 64 * run),
             make_uint4(four(d), four(d + 8), four(d + 16), four(d + 24)));
    }
}

DEVICE_INLINE void multiply(const MultiplyResidues &op, Tiles tiles, Ring ring) {
  const int group = threadIdx.x / GROUP, member = threadIdx.x % GROUP;
  auto release = [&](uint32_t emptied) {
    if (member < 2) barrier_arrive_in(member, emptied);
  };
  int32_t sums[128] = {};
  for (int index = blockIdx.x / 2; index < tiles.count(); index += gridDim.x / 2) {
    uint32_t in_use = 0;
    for (int k = 0; k < op.a.depth; k += CRT_DEPTH, ring.advance()) {
      uint64_t rows = matrix_descriptor(ring.data());
      uint64_t columns = matrix_descriptor(ring.data() + 2 * HALF_BYTES + group * HALF_BYTES / 2);
      barrier_wait(ring.filled(), ring.parity);
      wgmma_fence();
#pragma unroll
      for (int part = 0; part < CRT_DEPTH / 32; part++)
        wgmma_int8(sums, columns + 2 * part, rows + 2 * part, k + part > 0);
      wgmma_commit();
      wgmma_wait<1>();
      if (k > 0) release(in_use);
      in_use = ring.emptied();
    }
    wgmma_wait<0>();
    pin_registers(sums);
    release(in_use);
    store_reduced(op.result, tiles[index], sums);
  }
}

static __global__ void __cluster_dims__(2) __launch_bounds__(BLOCK_THREADS, 1)
    multiply_residues(const __grid_constant__ MultiplyResidues op) {
  extern __shared__ char memory[];
  __shared__ uint64_t barriers[2 * STAGES];
  Ring ring = {(uint32_t)round_up(shared_address(memory), SWIZZLE_PERIOD), shared_address(barriers),
               0, 0};
  Tiles tiles = {(int)ceil_div(op.result.c.rows, CRT_TILE),
                 (int)ceil_div(op.result.c.cols, CRT_TILE)};
  if (threadIdx.x < 2 * STAGES) /* a stage is emptied by both groups of both blocks */
    barrier_init(shared_address(&barriers[threadIdx.x]), threadIdx.x < STAGES ? 1 : 4);
  cluster_sync();

  if (threadIdx.x < 2 * GROUP) multiply(op, tiles, ring);
  if (threadIdx.x == 2 * GROUP) fetch(op, tiles, ring);
  __syncwarp();
  cluster_sync(); // neither block may leave while the other can still write to it
}

#else

static __global__ void multiply_residues(const MultiplyResidues) {}

#endif

// Only the real kernel has barriers in shared memory.
int multiply_residues_load(bool *present) {
  cudaFuncAttributes attributes;
  cudaError_t status = cudaFuncGetAttributes(&attributes, multiply_residues);
  *present = status == cudaSuccess && attributes.sharedSizeBytes > 0;
  if (!*present) return status;
  return cudaFuncSetAttribute(multiply_residues, cudaFuncAttributeMaxDynamicSharedMemorySize,
                              SHARED_BYTES);
}

int launch_multiply_residues(Launch at, const MultiplyResidues *op) {
  int blocks = at.multiprocessors / 2 * 2;
  multiply_residues<<<blocks, BLOCK_THREADS, SHARED_BYTES, (cudaStream_t)at.stream>>>(*op);
  return cudaGetLastError();
}
