/* The engine of our own DGEMM for Hopper, and the SM reservations of all persistent kernels. */
#include "gpu/blas/edges.h"
#include "gpu/blas/engines.h"
#include "gpu/ops/launching.h"

#include <stdlib.h>
#include <string.h>

const char *const GEMM_CHOICES[] = {"auto", "own", "cublas", NULL};

typedef struct {
  TileCounter counters[GPU_QUEUES];
  uint8_t released;
} DeviceState;

typedef struct OwnEngine {
  GemmChoice choice;
  DeviceState *state;
  Yielding yielding; /* of GPU_QUEUE_BULK, which has the lowest priority */
} OwnEngine;

void gpu_choose_gemm(GemmChoice choice) { backend.gemm_choice = (int)choice; }

static GemmChoice chosen(void) {
  if (backend.gemm_choice >= 0) return (GemmChoice)backend.gemm_choice;
  const char *text = getenv("HPL_GPU_GEMM");
  if (!text || !*text) return GEMM_AUTO;
  for (int i = 0; GEMM_CHOICES[i]; i++)
    if (strcmp(text, GEMM_CHOICES[i]) == 0) return (GemmChoice)i;
  report_error(HPLGPU_ILLEGAL_ARGUMENT, "HPL_GPU_GEMM: expected auto|own|cublas, found \"%s\"",
               text);
  return GEMM_CUBLAS;
}

bool own_gemm_open(void) {
  GemmChoice choice = chosen();
  if (choice == GEMM_CUBLAS) return true;
  if (!device_has_own_gemm()) {
    if (choice == GEMM_OWN && !gpu_failed()) {
      note_unsupported();
      report_error(HPLGPU_DEVICE_FAILURE, "our own DGEMM was asked for, but it needs a Hopper GPU "
                                          "and a build for sm_90 with CUDA 12.1 or later");
    }
    return !gpu_failed();
  }
  OwnEngine *engine = backend.own_gemm = backend_part_new(sizeof *engine);
  if (!engine || !(engine->state = gpu_alloc(GPU_DEVICE, sizeof *engine->state))) return false;
  engine->choice = choice;
  engine->yielding.released = &engine->state->released;
  device_set_bytes(GPU_QUEUE_BULK, engine->state, 0, sizeof *engine->state);
  device_wait(GPU_QUEUE_BULK);
  return !gpu_failed();
}

void own_gemm_close(void) {
  if (backend.own_gemm) gpu_free(backend.own_gemm->state);
  free(backend.own_gemm);
  backend.own_gemm = NULL;
}

bool gpu_has_own_gemm(void) { return backend.own_gemm; }

SmReservation gpu_share_sms(SmPlan plan) {
  device_place_queues(plan);
  if (!backend.own_gemm) return (SmReservation){0};
  Yielding *yielding = &backend.own_gemm->yielding;
  yielding->reserved_sms = plan.reserved;
  yielding->yield_depth = plan.yield_depth;
  if (plan.reserved > 0) yielding->reservation++;
  return (SmReservation){plan.reserved > 0, yielding->reservation};
}

void gpu_release_sms(GpuQueue queue, SmReservation *reservation) {
  if (reservation->held && backend.own_gemm)
    device_set_bytes(queue, &backend.own_gemm->state->released, reservation->number, 1);
  reservation->held = false;
}

Yielding yielding_of(GpuQueue queue) {
  return backend.own_gemm && queue == GPU_QUEUE_BULK ? backend.own_gemm->yielding : (Yielding){0};
}

void own_gemm(GpuQueue queue, const Gemm *op) {
  OwnGemm product = {*op, yielding_of(queue), &backend.own_gemm->state->counters[queue]};
  LAUNCH(queue, own_gemm, &product);
}

/* It gains by storing one tile while it multiplies the next, so each block needs many in a row.
 * They come in pairs and in one size, whereas cuBLAS also has small ones for thin products. If its
 * blocks must exit after every tile, as under MPS, nothing is gained. */
static bool is_faster(const Gemm *op, GpuQueue queue) {
  int yield_depth = yielding_of(queue).yield_depth;
  if (yield_depth > 0 && yield_depth <= op->a.cols) return false;
  const Tuning *tuning = gpu_tuning();
  double tile = OWN_GEMM_TILE * OWN_GEMM_TILE;
  double tiles = (double)round_up(op->c.rows, OWN_GEMM_TILE) *
                 (double)round_up(op->c.cols, 2L * OWN_GEMM_TILE) / tile;
  double filled = (double)op->c.rows * (double)op->c.cols / tile;
  return op->a.cols >= tuning->own_least_depth &&
         tiles >= tuning->own_least_waves * tuning->multiprocessors &&
         filled >= tuning->own_least_fill * tiles;
}

/* The edges come last, when the panel beside the product no longer needs its SMs. */
bool own_gemm_engine(const Call *call) {
  if (call->kind != CALL_GEMM || call->operands != ON_DEVICE || !backend.own_gemm) return false;
  GemmBlock block = aligned_block(&call->gemm);
  Gemm inner = gemm_block(&call->gemm, block);
  bool forced = backend.own_gemm->choice == GEMM_OWN;
  if (!own_gemm_can(&inner) || !(forced || is_faster(&inner, call->queue))) return false;
  if (call->hint != GEMM_EDGES_ONLY) own_gemm(call->queue, &inner);
  gemm_edges(call->queue, &call->gemm, block);
  count_work(&backend.own_gemm_count,
             2.0 * (double)block.rows * (double)block.cols * (double)inner.a.cols);
  return true;
}

struct hplgpu_count hplgpu_own_gemm_count(void) {
  brief_lock();
  struct hplgpu_count count = backend.own_gemm_count;
  brief_unlock();
  return count;
}
