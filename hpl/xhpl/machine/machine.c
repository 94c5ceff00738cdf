#include "hpl/xhpl/machine/machine.h"

#include "gpu/core/limits.h"
#include "hpl/xhpl/base/say.h"
#include "hpl/xhpl/machine/binding.h"
#include "hpl/xhpl/machine/job.h"
#include "hpl/xhpl/watch/notices.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Left free for kernels that load on first use, and cuBLAS's handles. */
static const double DEVICE_RESERVE = 384 << 20;
/* For dry runs, which open no connections: NCCL takes about 384 MiB for each peer, here eight. */
static const double NCCL_ESTIMATE = 8.0 * (384 << 20);
/* Left free for the program itself, BLAS's and MPI's buffers, and the offload route's. */
static const double HOST_RESERVE = 256 << 20;
/* And for page tables, which take 0.2% for each time that the memory is mapped. */
static const double HOST_RESERVE_SHARE = 0.01;

/* A GPU is short of memory with less than this share of what another of its model has free. */
static const double SHORT_SHARE = 0.9;

int machine_count_ranks(const Machine *machine, GpuState state) {
  int count = 0;
  for (int r = 0; r < machine->world->size; r++) count += machine->ranks[r].gpu_state == state;
  return count;
}

static void name_ranks_without_gpu(const Machine *machine, const char *problem) {
  int named = 0;
  for (int r = 0; r < machine->world->size && named < 64; r++) {
    const RankInfo *rank = &machine->ranks[r];
    if (rank->gpu_state != GPU_ABSENT) continue;
    complain("error: rank=%d host=%s has no GPU (%s), %s", r, rank->host, rank->why_no_gpu,
             problem);
    named++;
  }
}

static bool agree_on_backend(Machine *machine, const MachineRequest *request) {
  int absent = machine_count_ranks(machine, GPU_ABSENT);
  bool none = absent == machine->world->size;
  machine->gpus_assumed = none && request->dry_run && request->gpu_memory_limit > 0;
  if (machine->gpus_assumed && card_profile()) gpu_assume_card(card_profile());
  bool goes_on = machine->gpus_assumed || request->survives_dead_gpus;
  machine->use_gpu = !request->cpu_only && (!none || goes_on);
  if (goes_on) return true;
  /* Ranks that solve alone go on, and the one without a working card is listed as failed. */
  if (request->each == EACH_RANK && machine_count_ranks(machine, GPU_WORKING) > 0) return true;
  if (machine_count_ranks(machine, GPU_BROKEN) > 0) return false; /* that rank has said why */
  if (absent == 0 || (none && !request->needs_gpu)) return true;
  if (is_root(machine))
    name_ranks_without_gpu(machine, none ? "but the options ask for one"
                                         : "but other ranks have one; --backend cpu uses none");
  return false;
}

static void allgather_info(Machine *machine, RankInfo mine) {
  RankInfo *all = group_gather(machine->world, &mine, sizeof mine, true);
  output_lock(); /* the monitor's thread may be naming a rank */
  memcpy(machine->ranks, all, (size_t)machine->world->size * sizeof *all);
  output_unlock();
  free(all);
}

/* Only the first of the ranks on a card or its MIG instances reads its sensors, so that its energy
 * counts once. */
static bool is_first_on_card(const Machine *machine) {
  const RankInfo *mine = &machine->ranks[machine->world->me];
  for (const RankInfo *other = machine->ranks; other < mine; other++)
    if (other->node == mine->node && other->gpu_state == GPU_WORKING &&
        strcmp(other->gpu.pci, mine->gpu.pci) == 0)
      return false;
  return mine->gpu_state == GPU_WORKING;
}

void machine_form_teams(Machine *machine, Each each, const bool *left_out) {
  Group *world = machine->world;
  struct {
    int leader, size;
  } *teams = allocate((size_t)world->size, sizeof *teams);
  for (int r = 0; r < world->size; r++) {
    RankInfo *rank = &machine->ranks[r];
    int key = each == EACH_RANK ? r : each == EACH_NODE ? rank->node : 0;
    bool included = !left_out || !left_out[r];
    if (included && teams[key].size == 0) teams[key].leader = r;
    rank->team = included ? teams[key].leader : NO_TEAM;
    rank->team_rank = included ? teams[key].size++ : INT_MAX;
  }
  machine->smallest_team = 0;
  for (int key = 0; key < world->size; key++)
    if (teams[key].size && (!machine->smallest_team || teams[key].size < machine->smallest_team))
      machine->smallest_team = teams[key].size;
  free(teams);
  machine->each = each;
  group_free(machine->team);
  machine->team = group_split(world, machine->ranks[world->me].team, world->me);
}

static bool is_short_of_memory(const Machine *machine) {
  const RankInfo *mine = &machine->ranks[machine->world->me];
  /* Where the GPU shares memory with the host, the page cache may fill it. */
  if (mine->gpu_state != GPU_WORKING || mine->gpu.memory != MEMORY_APART) return false;
  for (const RankInfo *other = machine->ranks; other < machine->ranks + machine->world->size;
       other++)
    if (mine->free_at_start < SHORT_SHARE * other->free_at_start &&
        strcmp(other->gpu.name, mine->gpu.name) == 0)
      return true;
  return false;
}

Transports *transports(void) {
  static Transports chosen;
  return &chosen;
}

void machine_begin(Machine *machine, Group *world) {
  *machine = (Machine){
      .world = world, .each = EACH_NONE, .ranks = allocate((size_t)world->size, sizeof(RankInfo))};
  for (int r = 0; r < world->size; r++) machine->ranks[r].node = machine->ranks[r].gpu_owner = r;
}

bool machine_open(Machine *machine, const MachineRequest *request) {
  Group *world = machine->world;
  machine->request = *request;
  RankInfo mine = machine->ranks[world->me];
  snprintf(mine.host, sizeof mine.host, "%s", host_name());
  mine.variables = *environment_given();
  Group *node = group_of_node(world);
  mine.node = node->world_rank[0];
  allgather_info(machine, mine); /* first, so that a card that hangs as it is opened can be named */
  for (int r = world->size - 1; r > 0; r--)
    if (machine->ranks[r].node != ROOT_RANK) notices_set_backup(r);
  bind_rank(node, !request->cpu_only, &mine);
  group_free(node);

  if (mine.gpu_state == GPU_WORKING) mine.free_at_start = (double)gpu_free_memory();
  if (gpu_failed()) mine.gpu_state = GPU_BROKEN;
  allgather_info(machine, mine);
  mine.short_of_memory = is_short_of_memory(machine);
  mine.first_on_card = is_first_on_card(machine);
  if (request->telemetry && mine.first_on_card) {
    const char *why_not = telemetry_open(mine.gpu.uuid);
    snprintf(mine.why_no_telemetry, sizeof mine.why_no_telemetry, "%s", why_not ? why_not : "");
    if (!why_not && request->inventory) mine.inventory = telemetry_inventory();
  }
  allgather_info(machine, mine);
  machine_form_teams(machine, request->each, NULL);
  bool agreed = agree_on_backend(machine, request);
  gpu_keep_to_cpu(mine.gpu_state == GPU_UNUSED || mine.gpu_state == GPU_ABSENT);
  return agreed;
}

void machine_close(Machine *machine) {
  telemetry_close();
  group_free(machine->team);
  free(machine->ranks);
}

bool machine_has_several_nodes(const Machine *machine) {
  for (int r = 0; r < machine->world->size; r++)
    if (machine->ranks[r].node != 0) return true;
  return false;
}

bool machine_tell_wrong_launcher(const Machine *machine, char *text, size_t capacity) {
  Launcher launcher = job_launcher();
  if (machine->world->size > 1 || launcher.ranks <= 1) return false;
  snprintf(text, capacity,
           "the launcher started launched_ranks=%d (%s), but the MPI library \"%.80s\" sees only "
           "one, so each is a job of its own, perhaps on the same GPU; %s",
           launcher.ranks, launcher.variable, world_library(), launcher.remedy);
  return true;
}

bool machine_tell_override(const Machine *machine, int variable, char *text, size_t capacity) {
  int count = 0;
  const RankInfo *first = NULL;
  for (const RankInfo *rank = machine->ranks; rank < machine->ranks + machine->world->size; rank++)
    if (environment_overrides(&rank->variables, variable) && count++ == 0) first = rank;
  if (!first || !machine->use_gpu) return false;
  snprintf(text, capacity, "ignoring %s=%s on ranks=%d, the first on host=%s, since %s",
           VARIABLES[variable].name, first->variables.values[variable], count, first->host,
           VARIABLES[variable].why_override);
  return true;
}

bool machine_in_group(const Machine *machine, int leader, int grid_size, int rank) {
  return machine->ranks[rank].team == leader && machine->ranks[rank].team_rank < grid_size;
}

void machine_share_failures(Machine *machine, const char *failure) {
  RankInfo mine = machine->ranks[machine->world->me];
  if (group_all(machine->world, !failure)) return;
  if (failure) {
    mine.gpu_state = GPU_BROKEN;
    mine.unsupported = gpu_is_unsupported();
    snprintf(mine.why_no_gpu, sizeof mine.why_no_gpu, "%s", failure);
  }
  allgather_info(machine, mine);
}

void machine_measure(Machine *machine) {
  RankInfo mine = machine->ranks[machine->world->me];
  group_barrier(machine->world);
  mine.host_memory = host_memory_free("", mine.gpu.memory == MEMORY_NUMA_NODE);
  mine.address_space = address_space_free();
  if (mine.gpu_state == GPU_WORKING) mine.device_memory = (double)gpu_free_memory();
  if (gpu_failed()) mine.gpu_state = GPU_BROKEN;
  allgather_info(machine, mine);
}

/* Ranks that have not been started are taken to be on other nodes. */
static bool may_span_nodes(const Machine *machine, int grid_size) {
  if (grid_size > machine->smallest_team) return machine->each == EACH_NONE;
  for (int member = 0; member < grid_size; member++)
    if (machine->ranks[machine->team->world_rank[member]].node !=
        machine->ranks[machine->world->me].node)
      return true;
  return false;
}

double machine_nccl_estimate(const Machine *machine, int grid_size) {
  if (!machine->request.dry_run || !machine->use_gpu || grid_size == 1) return 0;
  TransportKind transport = machine->request.transport;
  bool between_nodes = transport == TRANSPORT_AUTO || transport == TRANSPORT_PEER;
  bool by_nccl =
      transport == TRANSPORT_NCCL || (between_nodes && may_span_nodes(machine, grid_size));
  return by_nccl ? NCCL_ESTIMATE : 0;
}

static Budget budget_for(const Machine *machine, int grid_size, int team) {
  int size = machine->world->size;
  int *on_node = allocate((size_t)size, sizeof(int));
  int *on_gpu = allocate((size_t)size, sizeof(int));
  for (const RankInfo *rank = machine->ranks; rank < machine->ranks + size; rank++) {
    on_node[rank->node] += rank->team_rank < grid_size;
    on_gpu[rank->gpu_owner] += rank->team_rank < grid_size;
  }
  double reserve = DEVICE_RESERVE + machine_nccl_estimate(machine, grid_size);
  Budget least = {machine->use_gpu ? INFINITY : 0, INFINITY, INFINITY};
  double limit = machine->request.gpu_memory_limit;
  if (machine->gpus_assumed) least.device = limit - reserve;
  for (const RankInfo *rank = machine->ranks; rank < machine->ranks + size; rank++) {
    if (rank->team_rank >= grid_size) continue;
    double share = rank->host_memory / on_node[rank->node] * (1 - HOST_RESERVE_SHARE);
    share -= fmin(HOST_RESERVE, share / 2);
    least.host = fmin(least.host, share);
    if (rank->gpu.memory == MEMORY_OF_HOST)
      least.together = fmin(least.together, fmax(0, share - reserve));
    /* OpenBLAS touches little of its buffer, but spins for ever if it cannot map all of it. */
    least.host = fmin(least.host, fmax(0, rank->address_space - HOST_RESERVE));
    bool ignored = rank->short_of_memory && machine->each != EACH_NONE && rank->team != team;
    if (rank->gpu_state == GPU_WORKING && !ignored)
      least.device = fmin(least.device, rank->device_memory / on_gpu[rank->gpu_owner] - reserve);
  }
  if (limit > 0) least.device = fmin(least.device, limit);
  least.device = isinf(least.device) ? 0 : fmax(fmin(least.device, least.together), 0);
  free(on_node);
  free(on_gpu);
  return least;
}

Budget machine_budget(const Machine *machine, int grid_size) {
  return budget_for(machine, grid_size, NO_TEAM);
}

Budget machine_team_budget(const Machine *machine, int grid_size) {
  return budget_for(machine, grid_size, machine->ranks[machine->world->me].team);
}
