// The kernel of MemoryPass. It reads and writes 16 bytes at a time, with several loads in flight,
// and so runs at the memory's bandwidth. That needs the streaming hints, ldcs and stcs.
#include "gpu/kernels/common.cuh"

// A block takes one stretch of neighbouring pairs of words, so that few pages are in use at a time.
constexpr int LOADS = 4, STRETCH = 32 * LOADS * THREADS;

using Counter = unsigned long long;

// Counts into a tally of the thread's own, since a dead chip would make billions of atomics.
DEVICE_INLINE void check_word(MemoryTally *mine, uint64_t index, uint64_t expected,
                              uint64_t found) {
  mine->checked++;
  if (found == expected) return;
  mine->bits |= found ^ expected;
  if (mine->wrong++ > 0) return;
  mine->index = index;
  mine->expected = expected;
  mine->found = found;
}

DEVICE_INLINE void add_tally(MemoryTally *all, const MemoryTally &mine) {
  uint64_t checked = sum_of_warp(mine.checked);
  if (threadIdx.x % WARP == 0) atomicAdd((Counter *)&all->checked, checked);
  if (mine.wrong == 0) return;
  atomicOr((Counter *)&all->bits, mine.bits);
  if (atomicAdd((Counter *)&all->wrong, mine.wrong) > 0) return;
  all->index = mine.index;
  all->expected = mine.expected;
  all->found = mine.found;
}

static __global__ void __launch_bounds__(THREADS) memory_pass(MemoryPass op) {
  ulonglong2 *pairs = (ulonglong2 *)op.words;
  const uint64_t start = (uint64_t)blockIdx.x * STRETCH, end = min64(start + STRETCH, op.count / 2);
  MemoryTally mine = {};
  for (uint64_t first = start + threadIdx.x; first < end; first += LOADS * THREADS) {
    ulonglong2 found[LOADS] = {};
#pragma unroll
    for (int i = 0; i < LOADS; i++)
      if (op.checks && first + i * THREADS < end) found[i] = __ldcs(pairs + first + i * THREADS);
#pragma unroll
    for (int i = 0; i < LOADS; i++) {
      const uint64_t pair = first + i * THREADS, index = 2 * pair;
      if (pair >= end) break;
      if (op.checks) {
        check_word(&mine, index, pattern_word(op.before, index), found[i].x);
        check_word(&mine, index + 1, pattern_word(op.before, index + 1), found[i].y);
      }
      __stcs(pairs + pair,
             make_ulonglong2(pattern_word(op.after, index), pattern_word(op.after, index + 1)));
    }
  }
  add_tally(op.tally, mine);
}

int launch_memory_pass(Launch at, const MemoryPass *op) {
  return launch(at, memory_pass, ceil_div(op->count / 2, STRETCH), THREADS, *op);
}
