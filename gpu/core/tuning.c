#include "gpu/core/tuning.h"

#include "gpu/core/context.h"

#include <string.h>

/* docs/tuning.md says which of these were measured. */
static const Tuning H100 = {
    .multiprocessors = 132,
    .update_flops = 0.4e12,
    .panel_flops = 0.3e12,
    .bytes = 50e9,
    .column_seconds = 20e-6,
    .column_bytes = 100,
    .depth_overhead = 96,
    .own_depth_overhead = 33,
    .emulated_depth_overhead = 600,
    .cpu_depth_overhead = 16,
    .shares = {8, 16, 32},
    .short_panel = 8192,
    .short_update = 16384,
    .fused_steps = {512, 8},
    .stepwise_steps = {256, 20},
    .sections = 4,
    .rehearsed_rows = 4096,
    .tile = 128,
    .cpu_section_columns = 1024,
    .align = 16,
    .bounce_doubles = 4 << 20,
    .even_product = 1e9,
    .own_least_depth = 128,
    .own_least_waves = 8,
    .own_least_fill = 0.9,
    .least_spare = 24,
    .swap_spare = 8,
    .turn_depth = 32768,
    .most_halved_solve = 4096,
    .mixed_share = 16,
    .mixed_column_flops = 2.5e6,
    .mixed_strip = 1024,
    .mixed_piece = 16e12,
    .nccl_mixed_piece = 4e12,
    .cpu_mixed_piece = 4e9,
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

/* FP64 operations of one multiprocessor in a cycle, with its tensor cores where they do FP64. */
static int flops_per_cycle(int capability) {
  if (capability == 90) return 256;
  if (capability == 80 || capability == 100) return 128;
  return capability == 60 || capability == 70 ? 64 : 4;
}

/* The H800 and the H20 are Hoppers with most of their FP64 turned off. */
int peak_flops_per_cycle(int capability, const char *name) {
  bool cut_down = strstr(name, "H800") || (strstr(name, "H20") && !strstr(name, "H200"));
  return cut_down || flops_per_cycle(capability) < 64 ? 0 : flops_per_cycle(capability);
}

/* Slower arithmetic also makes a product's traffic count for less, and an update last longer. */
Tuning tuning_for(int capability, int multiprocessors) {
  double pace = (double)flops_per_cycle(capability) / flops_per_cycle(90);
  Tuning tuning = H100;
  tuning.multiprocessors = multiprocessors;
  tuning.update_flops *= pace;
  tuning.panel_flops *= pace;
  tuning.depth_overhead *= pace;
  tuning.short_update = (int)(tuning.short_update * pace * multiprocessors / H100.multiprocessors);
  return tuning;
}

const Tuning *gpu_tuning(void) { return backend.multiprocessors ? &backend.tuning : &H100; }
