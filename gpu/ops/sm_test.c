#include "gpu/ops/hardware_tests.h"

#include "gpu/ops/launching.h"
#include "gpu/ops/twins.h"

#include <math.h>

static const GpuQueue QUEUE = GPU_QUEUE_BULK;

typedef union {
  uint64_t word;
  double fp64;
} Word64;

typedef union {
  uint32_t word;
  float fp32;
  uint16_t halves[2];
} Word32;

static View halves_of(Word32 *pair) { return view_typed(TYPE_F16, pair->halves, 2, 1, 2, false); }

/* The product and the sum are exact in FP64, so this rounds once. */
static uint32_t fma_of_halves(Word32 x, Word32 a, Word32 b) {
  for (int i = 0; i < 2; i++) {
    double exact = (double)narrow_load(halves_of(&x), i, 0) * narrow_load(halves_of(&a), i, 0) +
                   narrow_load(halves_of(&b), i, 0);
    double spacing = exact == 0 ? 1 : ldexp(1, (int)max64(ilogb(exact) - 10, -24));
    narrow_store(halves_of(&x), i, 0, (float)(rint(exact / spacing) * spacing));
  }
  return x.word;
}

static uint64_t scalar_step(SmUnit unit, uint64_t x, uint64_t a, uint64_t b) {
  if (unit == UNIT_FP64)
    return (Word64){.fp64 = fma((Word64){x}.fp64, (Word64){a}.fp64, (Word64){b}.fp64)}.word;
  Word32 x32 = {(uint32_t)x};
  Word32 a32 = {(uint32_t)a};
  Word32 b32 = {(uint32_t)b};
  if (unit == UNIT_FP32) return (Word32){.fp32 = fmaf(x32.fp32, a32.fp32, b32.fp32)}.word;
  if (unit == UNIT_SPECIAL_FUNCTION) return (Word32){.fp32 = sqrtf(x32.fp32) / a32.fp32}.word;
  return unit == UNIT_FP16 ? fma_of_halves(x32, a32, b32) : x32.word * a32.word + b32.word;
}

/* The sum of all products of two tiles is the product of the tiles' sums. */
static uint64_t tensor_answer(SmUnit unit, uint64_t seed) {
  enum { LARGEST_TILE = 512 };
  TensorShape shape = tensor_shape(unit);
  int entries = shape.order * shape.depth;
  int64_t sums[2][LARGEST_TILE] = {{0}};
  for (int i = 0; i < 2 * TILES * entries; i++)
    sums[i / (TILES * entries)][i % entries] += tile_entry(unit, seed, i);
  uint64_t answer = 0;
  for (int a = 0; a < entries; a += shape.depth)
    for (int b = 0; b < entries; b += shape.depth) {
      int64_t entry = 0;
      for (int k = 0; k < shape.depth; k++) entry += sums[0][a + k] * sums[1][b + k];
      answer += entry_answer(unit == UNIT_TENSOR_FP64   ? (Word64){.fp64 = (double)entry}.word
                             : unit == UNIT_TENSOR_INT8 ? (uint32_t)entry
                                                        : (Word32){.fp32 = (float)entry}.word);
    }
  return answer;
}

uint64_t known_answer(SmUnit unit, uint64_t seed) {
  if (unit >= UNIT_TENSOR_FP64) return tensor_answer(unit, seed);
  uint64_t answer = 0;
  for (int lane = 0; lane < 32; lane++) answer += lane_answer(unit, seed, lane, scalar_step);
  return answer;
}

static void take_next_seed(SmTest *op) {
  op->seed = scramble(op->seed);
  for (SmUnit unit = 0; unit < UNIT_SHARED_MEMORY; unit++)
    op->answers[unit] = known_answer(unit, op->seed);
}

static unsigned units_with(const uint32_t *counts) {
  unsigned units = 0;
  for (int unit = 0; unit < UNITS; unit++) units |= (unsigned)(counts[unit] > 0) << unit;
  return units;
}

static void sum_up(const SmTally *tallies, SmResult *result) {
  for (int sm = 0; sm < MAX_SMS; sm++)
    result->units |= units_with(tallies[sm].right) | units_with(tallies[sm].wrong);
  for (int sm = 0; sm < MAX_SMS && result->units; sm++) {
    unsigned wrong = units_with(tallies[sm].wrong);
    result->tested_sms += (units_with(tallies[sm].right) | wrong) == result->units;
    for (int unit = 0; unit < UNITS; unit++) {
      result->answers += (double)tallies[sm].right[unit] + tallies[sm].wrong[unit];
      result->wrong_answers += tallies[sm].wrong[unit];
    }
    if (wrong && result->wrong_sms++ == 0) {
      result->first_wrong_sm = sm;
      result->wrong_units = wrong;
    }
  }
}

SmResult gpu_test_sms(SmRequest request) {
  const size_t bytes = MAX_SMS * sizeof(SmTally);
  SmResult result = {.sms = gpu_multiprocessors()};
  SmTally *tallies = gpu_alloc(GPU_PINNED, bytes);
  SmTest op = {.tallies = gpu_alloc(GPU_DEVICE, bytes),
               .spoiled_sm = request.spoiled_sm,
               .spoiled_unit = request.spoiled_unit};
  if (tallies && op.tallies) {
    device_set_bytes(QUEUE, op.tallies, 0, bytes);
    take_next_seed(&op);
    double start = gpu_clock();
    do {
      LAUNCH(QUEUE, sm_test, &op);
      take_next_seed(&op); /* meanwhile, so that the GPU hardly rests */
      device_wait(QUEUE);
      request.progress();
    } while (gpu_clock() - start < request.seconds && !gpu_failed());
    gpu_copy_bytes(QUEUE, tallies, op.tallies, bytes);
    device_wait(QUEUE);
    if (!gpu_failed()) sum_up(tallies, &result);
  }
  gpu_free(op.tallies);
  gpu_free(tallies);
  return result;
}
