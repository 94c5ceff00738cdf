#include "gpu/core/card.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

enum { TENSOR = CARD_FP16 | CARD_INT8, HOPPER = TENSOR | CARD_HOPPER };

/* A card takes the first row that matches it. The FP64 rates are NVIDIA's published peaks, over the
 * SMs and the boost clock. The watts are fitted to the rates in docs/validation.md. */
static const CardModel MODELS[] = {
    /* name, capabilities, in the device's name, engines, FP64 a cycle, watts a TFLOP/s, SMs,
     * source */
    {"p100", 60, 60, "", 0, 64, 24, 56, PUBLISHED},
    {"v100", 70, 70, "", CARD_FP16, 64, 24, 80, PUBLISHED},
    {"gtx16", 75, 75, "GTX 16", CARD_INT8, 4, 0, 24, PUBLISHED}, /* INT8 by dp4a: no tensor cores */
    {"t4", 75, 75, "", TENSOR, 4, 0, 40, PUBLISHED},             /* and RTX 20 */
    {"a100", 80, 80, "", TENSOR, 128, 24, 108, PUBLISHED},
    {"a10", 86, 86, "", TENSOR, 4, 0, 72, PUBLISHED},   /* and A40, RTX 30 */
    {"l40s", 89, 89, "", TENSOR, 4, 0, 142, PUBLISHED}, /* and L4, RTX 40 */
    {"h200", 90, 90, "H200", HOPPER, 256, 15.2, 132,
     MEASURED}, /* before "H20", which matches it too */
    {"h20", 90, 90, "H20", HOPPER, 6, 0, 78, PUBLISHED},
    {"h800", 90, 90, "H800", HOPPER, 4, 0, 132, PUBLISHED},
    {"h100", 90, 90, "", HOPPER, 256, 15.2, 132, MEASURED},
    {"b200", 100, 100, "", TENSOR, 128, 24, 148, PUBLISHED},
    {"b300", 103, 103, "", TENSOR, 4, 0, 148, PUBLISHED},
    {"rtx50", 120, 120, "", TENSOR, 4, 0, 170, PUBLISHED},
    /* Any other card is taken to have little FP64, as most have, so that none is found too slow. */
    {"other", 75, INT_MAX, "", TENSOR, 4, 0, 64, ASSUMED},
    {"other-volta", 70, 74, "", CARD_FP16, 4, 0, 8, ASSUMED},
    {"other-pascal", 0, 69, "", 0, 4, 0, 28, ASSUMED},
};

enum { MODEL_COUNT = sizeof MODELS / sizeof *MODELS };

const CardModel *card_model(int row) { return &MODELS[row]; }

static int row_of_card(const GpuInfo *gpu) {
  int capability = 10 * gpu->major + gpu->minor;
  const CardModel *model = MODELS;
  while (capability < model->first_capability || capability > model->last_capability ||
         !strstr(gpu->name, model->in_device_name))
    model++;
  return (int)(model - MODELS);
}

const CardModel *card_profile(void) {
  const char *name = getenv("HPL_GPU_PROFILE");
  for (int row = 0; name && row < MODEL_COUNT; row++)
    if (strcasecmp(name, MODELS[row].name) == 0) return &MODELS[row];
  return NULL;
}

const char *card_profile_error(void) {
  static char text[64 + MODEL_COUNT * 16 + 32];
  const char *name = getenv("HPL_GPU_PROFILE");
  if (!name || !*name || card_profile()) return NULL;
  char *at = text + sprintf(text, "HPL_GPU_PROFILE: expected");
  for (int row = 0; row < MODEL_COUNT; row++)
    at += sprintf(at, "%c%.15s", row ? '|' : ' ', MODELS[row].name);
  sprintf(at, ", found \"%.32s\"", name);
  return text;
}

void card_identify(GpuInfo *gpu, int sms) {
  gpu->model = row_of_card(gpu);
  gpu->profile = card_profile() ? (int)(card_profile() - MODELS) : gpu->model;
  const CardModel *model = card_model(gpu->model);
  gpu->engines = model->engines & card_model(gpu->profile)->engines;
  gpu->peak_flops = has_weak_fp64(model) ? 0 : 1e6 * gpu->megahertz * sms * model->fp64_per_cycle;
  gpu->is_mig = strstr(gpu->name, "MIG");
}
