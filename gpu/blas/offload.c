/* The offload engine: host operands of any size are cut into tiles that pass through a fixed pool
 * of device buffers. Uploads, arithmetic and downloads run on three queues, and so overlap. */
#include "gpu/blas/engines.h"
#include "gpu/blas/staging.h"
#include "gpu/core/mempool.h"
#include "gpu/core/parallel.h"

#include <stdlib.h>

/* A result tile is square, and is built from operand tiles that are DEPTH_RATIO times thinner. */
enum { LARGEST_TILE = 8192, SMALLEST_TILE = 16, DEPTH_RATIO = 8, RESULTS = 2 };

/* An operand tile that is still in a buffer does not cross the bus again. Buffers beyond the fewest
 * take at most one part in CACHE_PARTS of the free memory. */
enum { MIN_OPERANDS = 4, MAX_OPERANDS = 48, CACHE_PARTS = 16 };

typedef struct {
  double *data;
  GpuEvent *filled, *released; /* by the upload; by the last work that used it */
  View holds;                  /* its host tile; an operand's is cached during one product */
} Buffer;

typedef struct Offload {
  double *memory;
  int64_t tile, depth;
  Buffer buffers[RESULTS + MAX_OPERANDS];
  int operands, results_taken, operands_taken;
  Buffer *unsent; /* the result that is downloaded while the next is computed */
  Staging staging;
  bool wrote; /* the latest call has begun to change its result */
} Offload;

static size_t pool_bytes(int64_t tile, int operands) {
  return (size_t)(tile * tile * RESULTS + tile * tile / DEPTH_RATIO * operands) * sizeof(double);
}

static void size_pool(Offload *pool) {
  size_t free_bytes = gpu_free_memory();
  size_t budget = free_bytes / 2;
  if (backend.offload_memory_limit < budget) budget = backend.offload_memory_limit;
  int64_t tile = LARGEST_TILE;
  while (tile > SMALLEST_TILE && pool_bytes(tile, MIN_OPERANDS) > budget) tile /= 2;
  size_t most = pool_bytes(tile, MIN_OPERANDS) + free_bytes / CACHE_PARTS;
  if (most < budget) budget = most;
  pool->operands = MAX_OPERANDS;
  while (pool->operands > MIN_OPERANDS && pool_bytes(tile, pool->operands) > budget)
    pool->operands--;
  pool->tile = tile;
  pool->depth = tile / DEPTH_RATIO;
}

void gpu_offload_prepare(void) {
  if (backend.offload || gpu_failed()) return;
  Offload *pool = backend.offload = backend_part_new(sizeof *pool);
  if (!pool) return;
  mempool_trim(0); /* they count against the same limit */
  size_pool(pool);
  int64_t tile = pool->tile;
  double *next = pool->memory = gpu_alloc(GPU_DEVICE, pool_bytes(tile, pool->operands));
  for (int i = 0; next && i < RESULTS + pool->operands; i++) {
    pool->buffers[i] = (Buffer){
        .data = next, .filled = gpu_event_new(true, false), .released = gpu_event_new(true, false)};
    next += tile * (i < RESULTS ? tile : pool->depth);
  }
  staging_open(&pool->staging, tile * pool->depth, tile);
}

void gpu_offload_release(void) {
  Offload *pool = backend.offload;
  if (!pool) return;
  for (int i = 0; i < RESULTS + pool->operands; i++) {
    gpu_event_free(pool->buffers[i].filled);
    gpu_event_free(pool->buffers[i].released);
  }
  gpu_free(pool->memory);
  staging_close(&pool->staging);
  free(pool);
  backend.offload = NULL;
}

int64_t offload_tile(void) { return backend.offload ? backend.offload->tile : 0; }

bool offload_wrote(void) { return backend.offload && backend.offload->wrote; }

OffloadScratch offload_scratch(void) {
  const Offload *pool = backend.offload;
  return (OffloadScratch){pool->buffers[0].data, pool->staging.memory, pool->staging.capacity};
}

static Buffer *next_result(Offload *pool) {
  pool->results_taken = (pool->results_taken + 1) % RESULTS;
  return &pool->buffers[pool->results_taken];
}

static Buffer *next_operand(Offload *pool) {
  pool->operands_taken = (pool->operands_taken + 1) % pool->operands;
  return &pool->buffers[RESULTS + pool->operands_taken];
}

/* In its own storage order. */
static View place_in(const Buffer *buffer, View host) {
  View device = host;
  device.data = buffer->data;
  device.ld = round_up(view_as_rows(host).cols, 2);
  return device;
}

/* Gives `host` its place in the buffer, and copies it there if `read`. The queue's later work waits
 * for the copy. */
static View load(Offload *pool, GpuQueue queue, Buffer *buffer, View host, bool read) {
  View device = place_in(buffer, host);
  gpu_event_await(GPU_QUEUE_UPLOAD, buffer->released);
  if (read) staging_upload(&pool->staging, GPU_QUEUE_UPLOAD, device, host);
  gpu_event_record(GPU_QUEUE_UPLOAD, buffer->filled);
  gpu_event_await(queue, buffer->filled);
  return device;
}

/* The buffer that holds an operand tile. If none does, it takes the oldest that is not `in_use`. */
static Buffer *fetch_operand(Offload *pool, GpuQueue queue, View host, const Buffer *in_use) {
  View lines = view_as_rows(host);
  for (int i = RESULTS; i < RESULTS + pool->operands; i++)
    if (view_same(pool->buffers[i].holds, lines)) return &pool->buffers[i];
  Buffer *buffer = next_operand(pool);
  if (buffer == in_use) buffer = next_operand(pool);
  load(pool, queue, buffer, host, true);
  buffer->holds = lines;
  return buffer;
}

static void send_back(Offload *pool) {
  const Buffer *result = pool->unsent;
  if (!result) return;
  gpu_event_await(GPU_QUEUE_DOWNLOAD, result->filled);
  pool->wrote |= !gpu_failed();
  staging_download(&pool->staging, GPU_QUEUE_DOWNLOAD, result->holds,
                   place_in(result, result->holds));
  gpu_event_record(GPU_QUEUE_DOWNLOAD, result->released);
  pool->unsent = NULL;
}

/* Once a result's arithmetic is queued, downloads the previous result while that runs. */
static void store(Offload *pool, GpuQueue queue, Buffer *buffer, View host) {
  gpu_event_record(queue, buffer->filled);
  send_back(pool);
  buffer->holds = host;
  pool->unsent = buffer;
}

static void finish(Offload *pool) {
  send_back(pool);
  device_wait(GPU_QUEUE_DOWNLOAD);
}

static void gemm_tile(Offload *pool, GpuQueue queue, const Gemm *op, View a, View b, View c) {
  Buffer *result = next_result(pool);
  Gemm part = {
      .alpha = op->alpha, .beta = op->beta, .c = load(pool, queue, result, c, op->beta != 0)};
  for (int64_t k = 0; k < a.cols; k += pool->depth) {
    int64_t depth = min64(pool->depth, a.cols - k);
    Buffer *left = fetch_operand(pool, queue, view_cols(a, k, depth), NULL);
    Buffer *right = fetch_operand(pool, queue, view_rows(b, k, depth), left);
    part.a = place_in(left, view_cols(a, k, depth));
    part.b = place_in(right, view_rows(b, k, depth));
    resident_gemm(queue, &part);
    gpu_event_record(queue, left->released);
    gpu_event_record(queue, right->released);
    part.beta = 1;
  }
  store(pool, queue, result, c);
}

/* Equal tiles, so that no sliver is left to cost a whole pass over the other operand. */
static int64_t tile_for(const Offload *pool, int64_t extent) {
  return round_up(ceil_div(extent, ceil_div(extent, pool->tile)), SMALLEST_TILE);
}

static void gemm_in_tiles(GpuQueue queue, const Gemm *op) {
  Offload *pool = backend.offload;
  int64_t height = tile_for(pool, op->c.rows);
  int64_t width = tile_for(pool, op->c.cols);
  for (int i = 0; i < pool->operands; i++) pool->buffers[RESULTS + i].holds.data = NULL;
  for (int64_t j = 0; j < op->c.cols; j += width) {
    for (int64_t i = 0; i < op->c.rows && !gpu_failed(); i += height) {
      View c = view_block(op->c, i, j, min64(height, op->c.rows - i), min64(width, op->c.cols - j));
      gemm_tile(pool, queue, op, view_rows(op->a, i, c.rows), view_cols(op->b, j, c.cols), c);
    }
  }
  finish(pool);
}

/* A triangle that fits one operand buffer stays there while strips of b pass by. */
static void trsm_in_strips(GpuQueue queue, const Trsm *op) {
  Offload *pool = backend.offload;
  Buffer *triangle = next_operand(pool);
  Trsm part = *op;
  part.t = load(pool, queue, triangle, op->t, true);
  for (int64_t j = 0; j < op->b.cols && !gpu_failed(); j += pool->tile) {
    View strip = view_cols(op->b, j, min64(pool->tile, op->b.cols - j));
    Buffer *result = next_result(pool);
    part.b = load(pool, queue, result, strip, true);
    resident_trsm(queue, &part);
    gpu_event_record(queue, triangle->released);
    store(pool, queue, result, strip);
  }
  finish(pool);
}

/* The result is complete on return. */
bool offload_engine(const Call *call) {
  if (call->operands != ON_HOST || !worth_offloading(call) || !gpu_in_use()) return false;
  gpu_offload_prepare();
  if (backend.offload) backend.offload->wrote = false;
  device_wait(call->queue); /* host operands may be the targets of copies that it holds */
  if (gpu_failed()) return true;
  TrsmParts parts = {2 * backend.offload->depth, trsm_in_strips, gemm_in_tiles};
  parallel_keep_threads(true);
  if (call->kind == CALL_GEMM) gemm_in_tiles(GPU_QUEUE_BULK, &call->gemm);
  if (call->kind == CALL_TRSM) recursive_trsm(GPU_QUEUE_BULK, &call->trsm, &parts);
  parallel_keep_threads(false);
  return true;
}
