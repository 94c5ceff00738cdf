#include "hpl/xhpl/machine/binding.h"

#include "gpu/blas/settings.h"
#include "gpu/core/limits.h"
#include "hpl/xhpl/base/fatal.h"
#include "hpl/xhpl/base/say.h"
#include "hpl/xhpl/machine/topology.h"

#include <dirent.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool uses(const VisibleGpus *visible, const int *choices, int rank, const char *uuid) {
  return choices[rank] >= 0 && strcmp(visible[rank].uuids[choices[rank]], uuid) == 0;
}

static int users_of(const VisibleGpus *visible, int ranks, const int *choices, const char *uuid) {
  int users = 0;
  for (int r = 0; r < ranks; r++) users += uses(visible, choices, r, uuid);
  return users;
}

/* Ranks choose in passes: those that see only one GPU, those near a free one, and then the rest. */
enum { SEES_ONE, NEAR_ONLY, ANY, PASSES };

/* The GPU that a rank takes in this pass, or -1. A GPU is free if it has at most `load` users. */
static int gpu_for(const VisibleGpus *visible, int ranks, const int *choices, int rank, int load,
                   int pass) {
  const VisibleGpus *own = &visible[rank];
  if (pass == SEES_ONE) return own->count == 1 ? 0 : -1;
  for (int g = 0; g < own->count; g++)
    if ((own->near[g] || pass == ANY) && users_of(visible, ranks, choices, own->uuids[g]) <= load)
      return g;
  return -1;
}

void assign_gpus(const VisibleGpus *visible, int ranks, int *choices) {
  for (int r = 0; r < ranks; r++) choices[r] = -1;
  for (int load = 0; load < ranks; load++)
    for (int pass = 0; pass < PASSES; pass++)
      for (int r = 0; r < ranks; r++)
        if (choices[r] < 0) choices[r] = gpu_for(visible, ranks, choices, r, load, pass);
}

static bool is_first_to_see(const VisibleGpus *visible, int rank, const char *uuid) {
  for (int r = 0; r < rank; r++)
    for (int g = 0; g < visible[r].count; g++)
      if (strcmp(visible[r].uuids[g], uuid) == 0) return false;
  return true;
}

static int count_idle_gpus(const VisibleGpus *visible, int ranks, const int *choices) {
  int idle = 0;
  for (int r = 0; r < ranks; r++)
    for (int g = 0; g < visible[r].count; g++)
      idle += is_first_to_see(visible, r, visible[r].uuids[g]) &&
              users_of(visible, ranks, choices, visible[r].uuids[g]) == 0;
  return idle;
}

static cpu_set_t allowed_processors(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? allowed : topology_all();
}

static cpu_set_t allowed_near(const GpuInfo *gpu) {
  cpu_set_t allowed = allowed_processors();
  cpu_set_t near = topology_near(gpu->pci);
  CPU_AND(&near, &near, &allowed);
  return near;
}

static bool has_local_processors(const GpuInfo *gpu) {
  cpu_set_t all = topology_all();
  cpu_set_t near = topology_near(gpu->pci);
  return !CPU_EQUAL(&near, &all);
}

/* A launcher's binding stands. A rank that has none binds itself to its GPU's NUMA node, so that
 * first touch puts its pinned memory there too. */
static void move_next_to(const GpuInfo *gpu) {
  cpu_set_t allowed = allowed_processors();
  cpu_set_t all = topology_all();
  cpu_set_t near = allowed_near(gpu);
  if (!CPU_EQUAL(&allowed, &all) || CPU_COUNT(&near) == 0) return;
  DIR *threads = opendir("/proc/self/task"); /* BLAS has started its own already */
  for (struct dirent *thread; threads && (thread = readdir(threads));)
    sched_setaffinity((pid_t)strtol(thread->d_name, NULL, 10), sizeof near, &near);
  if (threads) closedir(threads);
}

static void take_gpu(const Group *node, const GpuInfo *gpus, int count, RankInfo *info) {
  VisibleGpus mine = {.count = count};
  for (int g = 0; g < count; g++) {
    cpu_set_t near = allowed_near(&gpus[g]);
    memcpy(mine.uuids[g], gpus[g].uuid, sizeof mine.uuids[g]);
    mine.near[g] = CPU_COUNT(&near) > 0;
  }
  VisibleGpus *visible = group_gather(node, &mine, sizeof mine, true);
  int *choices = allocate((size_t)node->size, sizeof *choices);
  assign_gpus(visible, node->size, choices);
  info->idle_gpus = count_idle_gpus(visible, node->size, choices);
  int choice = choices[node->me];
  if (choice >= 0) {
    info->gpu = gpus[choice];
    int owner = 0;
    while (!uses(visible, choices, owner, info->gpu.uuid)) owner++;
    info->gpu_owner = node->world_rank[owner];
    info->far_from_gpu = !mine.near[choice] && has_local_processors(&info->gpu);
    if (node->size > 1) move_next_to(&info->gpu);
    say_identify_gpu(&info->gpu);
    gpu_open(choice);
  }
  info->gpu_state = gpu_failed() ? GPU_BROKEN : choice >= 0 ? GPU_WORKING : GPU_ABSENT;
  free(choices);
  free(visible);
}

static void format_ranges(const cpu_set_t *set, char *text, size_t size) {
  size_t used = 0;
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    if (!CPU_ISSET(cpu, set)) continue;
    int first = cpu;
    while (cpu + 1 < CPU_SETSIZE && CPU_ISSET(cpu + 1, set)) cpu++;
    if (used + 16 > size) {
      snprintf(text + used, size - used, ",...");
      return;
    }
    used += (size_t)snprintf(text + used, size - used, "%s%d", used ? "," : "", first);
    if (cpu > first) used += (size_t)snprintf(text + used, size - used, "-%d", cpu);
  }
}

/* 0 if the user has asked for none, or for nonsense such as OMP_NUM_THREADS=0. */
static int requested_threads(void) {
  const char *names[] = {host_blas_variable(), "OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    const char *text = getenv(names[i]);
    long count = text ? strtol(text, NULL, 10) : 0;
    if (count > 0 && count <= CPU_SETSIZE) return (int)count;
  }
  return 0;
}

/* Sets the BLAS threads. A core that several ranks may run on is divided among them. */
static void take_cores(const Group *node, RankInfo *info) {
  cpu_set_t allowed = allowed_processors();
  cpu_set_t all = topology_all();
  cpu_set_t node_cores = topology_cores(&all);
  cpu_set_t cores = topology_cores(&allowed);
  cpu_set_t *all_sets = group_gather(node, &cores, sizeof cores, true);
  double share = 1e-6; /* so that a sum such as three thirds is not rounded down */
  for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
    int sharers = 0;
    for (int r = 0; r < node->size; r++) sharers += CPU_ISSET(cpu, &all_sets[r]) != 0;
    if (CPU_ISSET(cpu, &cores)) share += 1.0 / sharers;
  }
  free(all_sets);
  share = fmin(share, processor_quota("") / node->size + 1e-6);
  info->cores = CPU_COUNT(&cores);
  info->node_cores = CPU_COUNT(&node_cores);
  gpu_set_host_threads(requested_threads() ? requested_threads() : (int)max64(1, (int64_t)share));
  info->threads = host_blas_threads();
  info->oversubscribed = info->threads > share * CPU_COUNT(&allowed) / info->cores;
  format_ranges(&allowed, info->cpus, sizeof info->cpus);
}

/* An OpenMP runtime that is told to bind confines the main thread to its first place, as if a
 * launcher had. The rank's processors are those of all the places. Returns the variable that asked
 * for this, or NULL. */
static const char *take_openmp_places(void) {
  host_blas_threads(); /* MKL loads its runtime on first use */
  cpu_set_t places = topology_openmp_places();
  if (CPU_COUNT(&places) == 0) return NULL;
  static const char *const names[] = {"OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY",
                                      "OMP_PROC_BIND"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++)
    if (getenv(names[i]) && sched_setaffinity(0, sizeof places, &places) == 0) return names[i];
  return NULL;
}

/* The runtimes of a node's ranks know nothing of each other, and all start from the first place. */
static bool shares_places(const Group *node, const cpu_set_t *mine) {
  cpu_set_t *all_sets = group_gather(node, mine, sizeof *mine, true);
  bool shares = false;
  for (int r = 0; r < node->size; r++) {
    CPU_AND(&all_sets[r], &all_sets[r], mine);
    shares |= r != node->me && CPU_COUNT(&all_sets[r]) > 0;
  }
  free(all_sets);
  return shares;
}

static void name_openmp_variable(const char *variable, bool collides, const RankInfo *info) {
  if (collides)
    complain("note: %s puts the BLAS threads of several ranks on the same processors; unset it, "
             "or have the launcher give each rank cores of its own",
             variable);
  else
    complain("note: %s binds the BLAS threads of rank=0 within cpus=%s", variable, info->cpus);
}

void bind_rank(const Group *node, bool look_for_gpu, RankInfo *info) {
  const char *openmp_variable = take_openmp_places();
  GpuInfo gpus[MAX_GPUS];
  const char *why_none = NULL;
  int count = look_for_gpu ? gpu_list(gpus, MAX_GPUS, &why_none) : 0;
  /* Only where there is no GPU may the CPU stand in. */
  if (gpu_is_unsupported() && !gpu_failed())
    report_error(HPLGPU_DEVICE_FAILURE, "a GPU is visible, but %s; --backend cpu does without it",
                 why_none);
  snprintf(info->why_no_gpu, sizeof info->why_no_gpu, "%s", why_none ? why_none : "");
  info->gpu_owner = node->world_rank[node->me];
  cpu_set_t allowed = allowed_processors();
  info->bound = CPU_COUNT(&allowed) < sysconf(_SC_NPROCESSORS_ONLN);
  topology_open(count > 0 && (count > 1 || node->size > 1 || info->bound));
  if (look_for_gpu) take_gpu(node, gpus, count, info);
  take_cores(node, info);
  topology_close();
  bool collides = shares_places(node, &allowed) && openmp_variable && info->threads > 1;
  if (openmp_variable && node->world_rank[node->me] == 0)
    name_openmp_variable(openmp_variable, collides, info);
  info->oversubscribed |= collides;
  node->comm->yields = info->oversubscribed;
}
