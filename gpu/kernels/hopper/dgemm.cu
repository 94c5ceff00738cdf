// Launches our DGEMM. gpu/core/own_gemm.h has its contract, and dgemm_block.cuh its device code.
#include "gpu/core/sm_plan.h"
#include "gpu/kernels/hopper/dgemm_params.cuh"

#if defined(__CUDA_ARCH_FEAT_SM90_ALL) && CUDART_VERSION >= 12010 // 12.0 has no st.async
#include "gpu/kernels/hopper/dgemm_block.cuh"

template <bool A_ALONG_K, bool B_ALONG_K>
static __global__ void __cluster_dims__(2) __launch_bounds__(BLOCK_THREADS, 1)
    dgemm(const __grid_constant__ Product p) {
  run_block<A_ALONG_K, B_ALONG_K>(p);
}
#else
template <bool A_ALONG_K, bool B_ALONG_K> static __global__ void dgemm(const Product) {}
#endif

// By whether A, and then B, is contiguous along k.
static void (*const KERNELS[])(Product) = {dgemm<false, false>, dgemm<false, true>,
                                           dgemm<true, false>, dgemm<true, true>};

static decltype(cuTensorMapEncodeTiled) *encode_map;

// The empty kernel of other targets has no launch bounds, which tells the two apart.
int own_gemm_load(void *map_encoder, bool *present) {
  encode_map = (decltype(encode_map))map_encoder;
  cudaFuncAttributes attributes;
  cudaError_t status = cudaFuncGetAttributes(&attributes, KERNELS[0]);
  *present = encode_map && status == cudaSuccess && attributes.maxThreadsPerBlock == BLOCK_THREADS;
  if (!*present) return status;
  for (auto kernel : KERNELS)
    if (status == cudaSuccess)
      status =
          cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, SHARED_BYTES);
  return status;
}

static bool map_operand(CUtensorMap *map, View operand) {
  static_assert(BOX == DEPTH, "a box is the same whichever way the operand lies");
  const View lines = view_as_rows(operand);
  const cuuint64_t size[] = {(cuuint64_t)lines.cols, (cuuint64_t)lines.rows};
  const cuuint64_t pitch = view_pitch(lines);
  const cuuint32_t box[] = {BOX, DEPTH}, strides[] = {1, 1};
  return encode_map(map, CU_TENSOR_MAP_DATA_TYPE_FLOAT64, 2, lines.data, size, &pitch, box, strides,
                    CU_TENSOR_MAP_INTERLEAVE_NONE, CU_TENSOR_MAP_SWIZZLE_128B,
                    CU_TENSOR_MAP_L2_PROMOTION_L2_128B,
                    CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE) == CUDA_SUCCESS;
}

// The kernel's C is row-major, so its A and B are the transposes of b and a.
static bool describe(Product *p, const Gemm &g) {
  // A band is as wide as lets its part of B stay in half of the L2 cache, within these bounds.
  constexpr int BAND_BYTES = 24 << 20, NARROWEST_BAND = 12, WIDEST_BAND = 32;
  p->c = view_doubles(g.c), p->ldc = g.c.ld, p->m = g.c.cols, p->n = g.c.rows;
  p->steps = ceil_div(g.a.cols, DEPTH), p->alpha = g.alpha, p->adds = g.beta != 0;
  p->short_step = g.a.cols % DEPTH <= DEPTH - 4 ? g.a.cols % DEPTH : 0;
  p->down = ceil_div(p->m, 2 * TILE), p->across = ceil_div(p->n, TILE);
  p->band = min(WIDEST_BAND, max(NARROWEST_BAND, BAND_BYTES / (BOXES * BOX_BYTES) / p->steps));
  p->rows_at_once = 2 * TILE / p->steps; // so a tile is stored within half of the next one's steps
  return map_operand(&p->a, g.b) && map_operand(&p->b, g.a);
}

// Lockstep (see await_wave) is for products that are deep, and long enough to repay the waiting at
// their start. They get a band of their own: the 66 clusters of an H100 SXM cover 12 x 11 tiles of
// it, and a square needs the least of A and B.
static void choose_lockstep(Product *p) {
  constexpr int MIN_STEPS = LOCKSTEP_DEPTH / DEPTH, MIN_WAVES = 32, SQUARE_BAND = 11;
  if (p->steps >= MIN_STEPS && p->down * p->across >= MIN_WAVES * p->first_wave)
    p->wave = p->first_wave, p->band = SQUARE_BAND;
}

// While SMs are reserved for the panel, an early launch runs on the others, and exits when they are
// released. A late launch on all SMs goes on from the same tile counter, and may find nothing left.
int launch_own_gemm(Launch at, const OwnGemm *op) {
  const Yielding &yielding = op->yielding;
  Product late = {};
  if (!describe(&late, op->gemm)) return cudaErrorInvalidValue;
  const int64_t pairs = (int64_t)late.down * late.across;
  const int64_t quota = ceil_div(yielding.yield_depth, op->gemm.a.cols);
  const int unreserved =
      yielding.reserved_sms ? max(0, at.multiprocessors - yielding.reserved_sms) : 0;
  late.first_wave = min64(pairs, max(1, at.multiprocessors / 2));
  const int early_blocks = 2 * min64(pairs, unreserved / 2);
  const int late_blocks = 2 * min64(pairs, late.first_wave + (quota ? ceil_div(pairs, quota) : 0));
  late.counter = op->counter, late.blocks = early_blocks + late_blocks;
  if (!quota || yielding.yield_depth >= RARE_YIELD_DEPTH) choose_lockstep(&late);

  Product early = late;
  early.wave = late.wave ? early_blocks / 2 : 0;
  early.released = yielding.released, early.reservation = yielding.reservation;
  late.quota = quota;
  auto kernel = KERNELS[2 * !op->gemm.b.row_major + op->gemm.a.row_major];
  auto stream = (cudaStream_t)at.stream;
  if (early_blocks) kernel<<<early_blocks, BLOCK_THREADS, SHARED_BYTES, stream>>>(early);
  kernel<<<late_blocks, BLOCK_THREADS, SHARED_BYTES, stream>>>(late);
  return cudaGetLastError();
}
