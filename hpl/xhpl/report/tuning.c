/* What the GPUs are tuned as: notes at the start of the log, and keys of the record `run`. */
#include "hpl/xhpl/report/parts.h"

static bool has_profile(const GpuInfo *gpu) { return gpu->profile != gpu->model; }

static bool is_unmeasured(const GpuInfo *gpu) { return card_model(gpu->model)->source != MEASURED; }

static bool is_known_to_be_weak(const GpuInfo *gpu) {
  return card_model(gpu->model)->source != ASSUMED && has_weak_fp64(card_model(gpu->model));
}

static const GpuInfo *first_gpu(const Machine *machine, bool (*is)(const GpuInfo *)) {
  for (const RankInfo *rank = machine->ranks; rank < machine->ranks + machine->world->size; rank++)
    if (rank->gpu_state == GPU_WORKING && is(&rank->gpu)) return &rank->gpu;
  return NULL;
}

void say_models(const Machine *machine, const Options *options) {
  const GpuInfo *gpu = first_gpu(machine, has_profile);
  if (gpu)
    say("note: HPL_GPU_PROFILE gives gpu=\"%s\" the tuning and engines of profile=%s; that tests "
        "code, and its rates are neither card's",
        gpu->name, card_model(gpu->profile)->name);
  else if ((gpu = first_gpu(machine, is_unmeasured)))
    say("note: gpu=\"%s\" is tuned as model=%s, which is unmeasured; --tune may find better "
        "settings",
        gpu->name, card_model(gpu->model)->name);
  bool native = !(options->mxp || options->math == MATH_EMULATED);
  if (native && !options->accept && !options->probe &&
      (gpu = first_gpu(machine, is_known_to_be_weak)))
    say("note: gpu=\"%s\" has little FP64 hardware. --math emulated makes the large products from "
        "INT8 ones, and --mxp factors in low precision and refines; both "
        "should be faster on it, but neither is for TOP500",
        gpu->name);
}

void json_model(const GpuInfo *gpu) {
  json_text("model", gpu->name[0] ? card_model(gpu->model)->name : NULL);
  json_text("profile", has_profile(gpu) ? card_model(gpu->profile)->name : NULL);
}

static void json_narrowing(const char *key, Narrowing rule) {
  json_integers(key, (int[]){rule.narrowest, rule.steps_left}, 2);
}

void json_tuning(const Tuning *tuning) {
  static const char *const kinds[NB_KINDS] = {
      "nb_cpu",      "nb_offload",       "nb_one_gpu",           "nb_several_gpus",
      "nb_emulated", "nb_mixed_one_gpu", "nb_mixed_several_gpus"};
  json_begin_object("tuning");
#define TUNED(type, name, value) json_number(#name, tuning->name);
#include "gpu/core/tuning_table.h"
  json_integers("shares", tuning->partition_sms, PARTITION_SIZES);
  json_narrowing("fused_steps", tuning->narrowing);
  json_narrowing("stepwise_steps", tuning->host_pivot_narrowing);
  json_integers("mixed_sides", tuning->mixed_sides, SIZE_CLASSES - 1);
  json_integers("sides", tuning->sides, SIZE_CLASSES - 1);
  for (int kind = 0; kind < NB_KINDS; kind++)
    json_integers(kinds[kind], tuning->block_sizes[kind], SIZE_CLASSES);
  json_end();
}
