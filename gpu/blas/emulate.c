/* The emulated engine: cuts a product into regions and takes each through the steps of crt.h.
 *
 * The residues of B are held for as many columns as fit the workspace, and those of A are made a
 * strip at a time. A B that will come again (GEMM_REPEATED) is cached at the start of the
 * workspace, and other products use what lies after it. */
#include "gpu/blas/engines.h"
#include "gpu/blas/session.h"
#include "gpu/ops/launching.h"

#include <stdlib.h>

/* The largest region of the result that one launch multiplies; cuBLAS's sums are wider, so it gets
 * half the rows. B's part stays in the L2 cache while A's passes by, so rows are what is cheap. */
enum { REGION_ROWS = 16384, REGION_COLUMNS = 4096 };

typedef struct {
  TileCounter counter;
  int32_t declined;
} DeviceState;

typedef struct {
  char *memory;
  int64_t bytes;
  Crt crt;
  View kept;          /* the B whose exponents and residues start the memory, */
  int64_t kept_bytes; /* or 0 for none */
  DeclinedCount collected;
} Workspace;

typedef struct Emulation {
  Workspace spaces[GPU_QUEUES];
  DeviceState *states;   /* one for each queue, */
  DeclinedCount *counts; /* and so are these, in pinned memory */
  bool fused;            /* the GPU has the kernel multiply_residues */
  bool lent;             /* see session_emulate */
} Emulation;

/* The queue whose workspace, state and count this one uses. */
static GpuQueue lender_of(const Emulation *engine, GpuQueue queue) {
  return engine->lent && queue == GPU_QUEUE_BULK ? GPU_QUEUE_DEFAULT : queue;
}

/* How one product is cut up, and where its parts lie in the workspace. */
typedef struct {
  GpuQueue queue;
  const Crt *crt;
  DeviceState *state;
  bool fused;
  int64_t depth, held, rows, columns; /* padded: k, B's columns in the workspace, and a region */
  int32_t *row_exponents, *column_exponents;
  uint8_t *a, *b;
  char *sums[2]; /* multiply_residues fills one while it rebuilds from the other */
} Cut;

int gpu_emulation_moduli(int bits) { return crt_constants(bits).count; }
int gpu_emulation_bits(int bits) { return ilogb(crt_constants(bits).longest); }

/* Rounding moves an entry by at most 1/2, a scaled norm is at least longest / 2, and the terms'
 * magnitudes come to at least 1/64 of the product of two norms. */
double gpu_emulation_error(int64_t k, int bits) {
  return 128 * sqrt((double)k) / crt_constants(bits).longest;
}

double gpu_emulation_bytes(int64_t m, int64_t n, int64_t k, int bits) {
  double rows = (double)round_up(m, CRT_TILE);
  double columns = (double)round_up(n, CRT_TILE);
  double strip = fmin(rows, REGION_ROWS);
  double depth = (double)round_up(min64(k, CRT_DEEPEST), CRT_DEPTH);
  double sums = fmin(4 * rows, 2 * REGION_ROWS) * fmin(columns, REGION_COLUMNS);
  return sizeof(int32_t) * (rows + columns) +
         gpu_emulation_moduli(bits) * (depth * (strip + columns) + sums);
}

/* Whole tiles, such that parts of this length cut `length` into the fewest and most equal ones. */
static int64_t even_part(int64_t length, int64_t longest) {
  return round_up(ceil_div(length, ceil_div(length, longest)), CRT_TILE);
}

/* Lays the workspace out from `start` to `end`. False if that cannot hold `least_held` of B's
 * columns. The largest regions gain less than making A's residues twice would cost, so they are
 * taken only where all of B fits. */
static bool cut_up(const Gemm *op, Cut *cut, char *start, const char *end, int64_t least_held) {
  int64_t m = round_up(op->c.rows, CRT_TILE);
  int64_t n = round_up(op->c.cols, CRT_TILE);
  int64_t vector = cut->crt->count * cut->depth;
  int64_t most_rows = REGION_ROWS / (cut->fused ? 1 : 2);
  for (int64_t rows = most_rows; rows >= CRT_TILE; rows /= 2) {
    cut->rows = even_part(m, rows);
    cut->columns = even_part(n, min64(rows, REGION_COLUMNS));
    int64_t sums = cut->crt->count * cut->rows * cut->columns * (cut->fused ? 2 : 4);
    int64_t left = end - start - (int64_t)sizeof(int32_t) * (m + n) - cut->rows * vector - sums;
    cut->held = left >= n * vector ? n : left / vector / cut->columns * cut->columns;
    if (cut->held < (rows == most_rows ? n : least_held)) continue;
    cut->column_exponents = (int32_t *)start;
    cut->b = (uint8_t *)(cut->column_exponents + n);
    cut->row_exponents = (int32_t *)(cut->b + cut->held * vector);
    cut->a = (uint8_t *)(cut->row_exponents + m);
    cut->sums[0] = (char *)(cut->a + cut->rows * vector);
    cut->sums[1] = cut->sums[0] + (cut->fused ? sums / 2 : 0);
    return true;
  }
  return false;
}

/* Lays out a product's workspace, and says whether B's residues are cached there already. */
static bool place(const Call *call, Workspace *space, Cut *cut, bool *prepared) {
  const Gemm *op = &call->gemm;
  char *end = space->memory + space->bytes;
  if (call->hint == GEMM_REPEATED && cut_up(op, cut, space->memory, end, op->c.cols)) {
    *prepared = space->kept_bytes > 0 && view_same(space->kept, op->b);
    space->kept = op->b;
    space->kept_bytes = (char *)cut->row_exponents - space->memory;
    return true;
  }
  if (cut_up(op, cut, space->memory + space->kept_bytes, end, 1)) return true;
  space->kept_bytes = 0;
  return cut_up(op, cut, space->memory, end, 1);
}

void gpu_forget_operand(GpuQueue queue) {
  if (my_session == SESSION_ON_HOST) return; /* which has no lock, and emulates nothing */
  backend_lock();
  Emulation *engine = backend.emulation;
  if (engine) engine->spaces[lender_of(engine, queue)].kept_bytes = 0;
  backend_unlock();
}

bool session_may_emulate(void) {
  return backend.emulation && backend.emulation->spaces[GPU_QUEUE_DEFAULT].memory;
}

void session_emulate(bool emulates) {
  if (!session_may_emulate()) return;
  backend.emulation->lent = emulates;
  gpu_forget_operand(GPU_QUEUE_DEFAULT);
}

static void find_exponents(const Cut *cut, View vectors, int32_t *exponents) {
  LAUNCH(cut->queue, find_exponents, (&(FindExponents){vectors, exponents, cut->crt->longest}));
}

static void take_residues(const Cut *cut, View vectors, const int32_t *exponents, Planes to) {
  LAUNCH(cut->queue, take_residues, (&(TakeResidues){vectors, exponents, to, *cut->crt}));
}

static Planes planes_of(const Cut *cut, uint8_t *data, int64_t vectors) {
  return (Planes){data, vectors * cut->depth, cut->depth, cut->fused ? LAYOUT_TILED : LAYOUT_PLAIN};
}

/* The region's rebuilding may be left in step->earlier, for the next region or the caller. */
static void multiply_region(const Cut *cut, MultiplyResidues *step) {
  step->result.sums.data = cut->sums[step->earlier.sums.data == cut->sums[0]];
  if (cut->fused)
    LAUNCH(cut->queue, multiply_residues, step);
  else
    device_multiply_residues(cut->queue, step);
  if (cut->fused && only_adds(step->result.alpha, step->result.beta))
    step->earlier = step->result;
  else
    LAUNCH(cut->queue, rebuild, &step->result);
}

static void multiply(const Gemm *op, const Cut *cut, bool prepared) {
  Planes b = planes_of(cut, cut->b, cut->held);
  MultiplyResidues step = {.a = planes_of(cut, cut->a, cut->rows),
                           .b = b,
                           .result = {.alpha = op->alpha,
                                      .beta = op->beta,
                                      .declined = &cut->state->declined,
                                      .sums = {NULL, cut->rows, cut->columns, !cut->fused},
                                      .crt = *cut->crt},
                           .yielding = yielding_of(cut->queue),
                           .counter = &cut->state->counter};
  for (int64_t left = 0; left < op->c.cols; left += cut->held) {
    int64_t width = min64(cut->held, op->c.cols - left);
    if (!prepared)
      take_residues(cut, view_transposed(view_cols(op->b, left, width)),
                    cut->column_exponents + left, b);
    for (int64_t i = 0; i < op->c.rows; i += cut->rows) {
      int64_t height = min64(cut->rows, op->c.rows - i);
      take_residues(cut, view_rows(op->a, i, height), cut->row_exponents + i, step.a);
      for (int64_t j = 0; j < width; j += cut->columns) {
        step.b.data = b.data + j * cut->depth;
        step.result.c = view_block(op->c, i, left + j, height, min64(cut->columns, width - j));
        step.result.row_exponents = cut->row_exponents + i;
        step.result.column_exponents = cut->column_exponents + left + j;
        multiply_region(cut, &step);
      }
    }
  }
  if (!view_empty(step.earlier.c)) LAUNCH(cut->queue, rebuild, &step.earlier);
}

static bool wants(const Call *call) {
  const Emulation *engine = backend.emulation;
  if (call->kind != CALL_GEMM || call->operands != ON_DEVICE || call->hint == GEMM_TRIANGULAR ||
      call->hint == GEMM_EDGES_ONLY || !engine ||
      !engine->spaces[lender_of(engine, call->queue)].memory)
    return false;
  const Gemm *op = &call->gemm;
  const Tuning *tuning = gpu_tuning();
  return gpu_threshold() == 0 || (op->a.cols >= tuning->emulated_least_depth &&
                                  min64(op->c.rows, op->c.cols) >= tuning->emulated_least_side);
}

static bool decline(void) {
  if (my_session) return false; /* whose products are not counted */
  brief_lock();
  backend.emulation_declined++;
  brief_unlock();
  return false;
}

/* The solver's streams never synchronize to learn whether a product is accurate enough: one that
 * the device declines is made by a plain FP64 kernel. A program's own matrices may be declined all
 * the time, so its calls do synchronize, and fall back to the faster engines. */
bool emulated_engine(const Call *call) {
  if (!wants(call)) return false;
  const Gemm *op = &call->gemm;
  Emulation *engine = backend.emulation;
  GpuQueue lender = lender_of(engine, call->queue);
  Workspace *space = &engine->spaces[lender];
  DeclinedCount *count = &engine->counts[lender];
  Cut cut = {call->queue, &space->crt, &engine->states[lender], engine->fused,
             .depth = round_up(op->a.cols, CRT_DEPTH)};
  bool prepared = false;
  if (op->a.cols > CRT_DEEPEST || !place(call, space, &cut, &prepared)) return decline();

  bool waits = call->queue == GPU_QUEUE_DEFAULT;
  if (waits) *count = (DeclinedCount){0};
  find_exponents(&cut, op->a, cut.row_exponents);
  if (!prepared) find_exponents(&cut, view_transposed(op->b), cut.column_exponents);
  LAUNCH(cut.queue, judge_product,
         (&(JudgeProduct){{cut.row_exponents, cut.column_exponents},
                          {op->c.rows, op->c.cols},
                          (uint64_t)call->flops,
                          &cut.state->declined,
                          count}));
  if (waits) device_wait(cut.queue);
  if (waits && count->calls > 0) {
    space->kept_bytes = 0;
    return decline();
  }
  multiply(op, &cut, prepared);
  if (!waits) LAUNCH(cut.queue, declined_gemm, (&(DeclinedGemm){*op, &cut.state->declined}));
  return true;
}

/* A product that the device declined was counted as emulated when it was queued; but not on the
 * default queue, nor in a session, which uses that queue's count. */
void emulation_collect(void) {
  if (device_was_reset()) return; /* which has unmapped the counts */
  brief_lock();
  Emulation *engine = backend.emulation;
  for (int q = GPU_QUEUE_DEFAULT + 1; engine && q < GPU_QUEUES; q++) {
    const volatile DeclinedCount *count = &engine->counts[q];
    DeclinedCount now = {count->calls, count->flops};
    uint64_t calls = now.calls - engine->spaces[q].collected.calls;
    double flops = (double)(now.flops - engine->spaces[q].collected.flops);
    engine->spaces[q].collected = now;
    backend.emulation_declined += calls;
    backend.counts[HPLGPU_ROUTE_EMULATED].calls -= calls;
    backend.counts[HPLGPU_ROUTE_EMULATED].flops -= flops;
    backend.counts[HPLGPU_ROUTE_DEVICE].calls += calls;
    backend.counts[HPLGPU_ROUTE_DEVICE].flops += flops;
  }
  brief_unlock();
}

uint64_t hplgpu_emulation_declined(void) {
  emulation_collect();
  brief_lock();
  uint64_t count = backend.emulation_declined;
  brief_unlock();
  return count;
}

static void publish(Emulation *engine) {
  brief_lock();
  backend.emulation = engine;
  brief_unlock();
}

static void free_engine(Emulation *engine) {
  for (int q = 0; q < GPU_QUEUES; q++) gpu_free(engine->spaces[q].memory);
  gpu_free(engine->states);
  gpu_free(engine->counts);
  free(engine);
}

void emulation_close(void) {
  Emulation *engine = backend.emulation;
  if (!engine) return;
  gpu_drain();
  emulation_collect();
  publish(NULL);
  free_engine(engine);
}

static void open_engine(void) {
  if (!(backend.engines & CARD_INT8)) {
    note_unsupported();
    report_error(HPLGPU_DEVICE_FAILURE, "emulation needs INT8 tensor cores, and this GPU has none");
    return;
  }
  Emulation *engine = backend_part_new(sizeof *engine);
  if (!engine) return;
  engine->states = gpu_alloc(GPU_DEVICE, GPU_QUEUES * sizeof *engine->states);
  engine->counts = gpu_alloc(GPU_PINNED, GPU_QUEUES * sizeof *engine->counts);
  if (!engine->states || !engine->counts) {
    free_engine(engine);
    return;
  }
  memset(engine->counts, 0, GPU_QUEUES * sizeof *engine->counts);
  device_set_bytes(GPU_QUEUE_BULK, engine->states, 0, GPU_QUEUES * sizeof *engine->states);
  device_wait(GPU_QUEUE_BULK);
  engine->fused = device_can_multiply_residues();
  publish(engine);
}

void emulation_resize(GpuQueue queue, size_t bytes, int bits) {
  if (!backend.emulation && bytes > 0 && !gpu_failed()) open_engine();
  Emulation *engine = backend.emulation;
  if (!engine) return;
  Workspace *space = &engine->spaces[queue];
  gpu_free(space->memory);
  space->memory = bytes > 0 ? gpu_alloc(GPU_DEVICE, bytes) : NULL;
  space->bytes = (int64_t)bytes;
  space->kept_bytes = 0;
  space->crt = crt_constants(bits);
  for (int q = 0; q < GPU_QUEUES; q++)
    if (engine->spaces[q].memory) return;
  emulation_close();
}

void hplgpu_set_mantissa_bits(int bits) {
  if (bits != 0 && (bits < MIN_MANTISSA_BITS || bits > MAX_MANTISSA_BITS)) {
    report_error(HPLGPU_ILLEGAL_ARGUMENT,
                 "hplgpu_set_mantissa_bits: bits is %d, not 0 or from %d to %d", bits,
                 MIN_MANTISSA_BITS, MAX_MANTISSA_BITS);
    return;
  }
  backend_lock();
  backend.mantissa_bits = bits;
  if (backend.emulation) backend.emulation->spaces[GPU_QUEUE_DEFAULT].crt = crt_constants(bits);
  backend_unlock();
}
