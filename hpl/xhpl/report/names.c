/* How tests, ranks, GPUs and sizes are written, wherever they appear. */
#include "hpl/xhpl/report/parts.h"

const char *size_text(double bytes) {
  static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  static char texts[2][32];
  static int next;
  char *text = texts[next++ % 2];
  int unit = 0;
  for (; bytes >= 1024 && unit < 6; unit++) bytes /= 1024;
  snprintf(text, sizeof *texts, "%.*f%s", unit ? 2 : 0, bytes, units[unit]);
  return text;
}

const char *rank_text(int rank, const RankInfo *info) {
  static char text[256];
  int used = snprintf(text, sizeof text, "rank=%d host=%s", rank, info->host);
  if (info->gpu.name[0])
    snprintf(text + used, sizeof text - (size_t)used, " pci=%s uuid=%s", info->gpu.pci,
             info->gpu.uuid);
  return text;
}

const char *math_name(bool mxp, bool emulated) { return mxp ? "mixed" : MATH_NAMES[emulated]; }

void put_power(int where, double watts, double gflops) {
  figures(LOG_IF_KNOWN | where, "gpu_watts=%.7g gflops_per_gpu_watt=%.4g", watts, gflops / watts);
}

void json_gpu(const char *key, const GpuInfo *gpu) {
  if (!gpu->name[0]) {
    json_text(key, NULL);
    return;
  }
  json_begin_object(key);
  figures(JSON, "name=%s pci=%s uuid=%s", gpu->name, gpu->pci, gpu->uuid);
  json_end();
}

void put_shape(int where, const Problem *problem) {
  figures(where, "n=%d nb=%d p=%d q=%d", problem->n, problem->nb, problem->p, problem->q);
}

void json_begin_rank(int rank, const RankInfo *info) {
  json_begin_object(NULL);
  figures(JSON, "rank=%d host=%s", rank, info->host);
  json_gpu("gpu", &info->gpu);
}

void json_members(const Machine *machine, int leader, int grid_size) {
  json_begin_array("ranks");
  for (int rank = leader; rank < machine->world->size; rank++)
    if (machine_in_group(machine, leader, grid_size, rank)) json_number(NULL, rank);
  json_end();
  json_begin_array("gpus");
  for (int rank = leader; rank < machine->world->size; rank++)
    if (machine_in_group(machine, leader, grid_size, rank) && machine->ranks[rank].gpu.name[0])
      json_gpu(NULL, &machine->ranks[rank].gpu);
  json_end();
}
