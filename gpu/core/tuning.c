#include "gpu/core/tuning.h"

#include "gpu/core/view.h"

/* An H100's. docs/tuning.md says which of these were measured. */
const Tuning DEFAULT_TUNING = {
#define TUNED(type, name, value) .name = (value),
#include "gpu/core/tuning_table.h"
    .partition_sms = {8, 16, 32},
    .narrowing = {512, 8},
    .host_pivot_narrowing = {256, 20},
    .mixed_sides = {12000, 28000, 80000},
    .sides = {2000, 12000, 24000},
    .block_sizes = {[NB_CPU] = {128, 192, 384, 384},
                    [NB_OFFLOAD] = {1024, 1024, 2048, 2048},
                    [NB_ONE_GPU] = {512, 512, 1024, 2048},
                    [NB_SEVERAL_GPUS] = {512, 512, 1024, 1024},
                    [NB_EMULATED] = {2048, 2048, 2048, 4096},
                    [NB_MIXED_ONE_GPU] = {1024, 2048, 4096, 8192},
                    [NB_MIXED_SEVERAL_GPUS] = {1024, 2048, 4096, 4096}},
};

/* With less FP64 than the H100, a product's memory traffic counts for less, an update lasts longer,
 * and emulation pays on thinner products. But vectors shorter than SHORTEST_EMULATED would often
 * fail its test of accuracy by chance. */
Tuning tuning_for(const CardModel *model, int sms) {
  enum { H100_FP64_PER_CYCLE = 256, SHORTEST_EMULATED = 256 };
  double pace = (double)model->fp64_per_cycle / H100_FP64_PER_CYCLE;
  Tuning t = DEFAULT_TUNING;
  t.update_flops *= pace;
  t.panel_flops *= pace;
  t.depth_overhead *= pace;
  t.short_update = (int)(t.short_update * pace * sms / t.multiprocessors);
  t.emulated_least_depth = (int)max64(SHORTEST_EMULATED, (int)(t.emulated_least_depth * pace));
  t.emulated_least_side = (int)max64(SHORTEST_EMULATED, (int)(t.emulated_least_side * pace));
  t.multiprocessors = sms;
  return t;
}

int tuned_block_size(const Tuning *tuning, int kind, double side) {
  bool mixed = kind == NB_MIXED_ONE_GPU || kind == NB_MIXED_SEVERAL_GPUS;
  const int *sides = mixed ? tuning->mixed_sides : tuning->sides;
  int size_class = 0;
  while (size_class < SIZE_CLASSES - 1 && side >= sides[size_class]) size_class++;
  return tuning->block_sizes[kind][size_class];
}
