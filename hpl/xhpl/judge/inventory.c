#include "hpl/xhpl/judge/inventory.h"

#include <math.h>
#include <stdlib.h>

/* The driver and each process on a card take some, so a little is always in use. Where the GPU
 * shares memory with the host, the page cache may fill it. */
static bool is_memory_in_use(const RankInfo *rank) {
  return rank->gpu.memory == MEMORY_APART && rank->free_at_start < 0.9 * rank->gpu.bytes - 0x1p30;
}

/* PCIe cards without a bridge report their NVLinks as down, so by itself that is only a warning. */
static void judge_nvlinks(const Inventory *card, const Options *options, int r,
                          Findings *findings) {
  double up = fmax(card->nvlinks_up, 0);
  if (card->known && up < options->expect_nvlinks)
    findings_add_measured(findings, FINDING_MISSING_NVLINKS, of_rank(r), up,
                          options->expect_nvlinks, "has nvlinks_up=%g, but expect_nvlinks=%d", up,
                          options->expect_nvlinks);
  if (options->accept && options->expect_nvlinks < 0 && card->nvlinks_down > 0)
    findings_add_measured(
        findings, FINDING_NVLINKS_DOWN, of_rank(r), up, up + card->nvlinks_down,
        "has nvlinks_down=%g and nvlinks_up=%g; --expect-nvlinks says how many must be up",
        card->nvlinks_down, up);
}

static bool some_card_has_nvml(const Machine *machine) {
  for (int r = 0; r < machine->world->size; r++)
    if (machine->ranks[r].inventory.known) return true;
  return false;
}

static void judge_card(const Machine *machine, const Options *options, int r, Findings *findings) {
  const RankInfo *rank = &machine->ranks[r];
  const Inventory *card = &rank->inventory;
  if (rank->short_of_memory || (options_judge_hardware(options) && is_memory_in_use(rank)))
    findings_add_measured(findings, FINDING_MEMORY_HELD, of_rank(r), rank->free_at_start,
                          rank->gpu.bytes > 0 ? rank->gpu.bytes : NAN,
                          "has only free_bytes=%.0f; is another program using this GPU?",
                          rank->free_at_start);
  if (options_judge_hardware(options) && (card->remap_failed > 0 || card->remap_pending > 0))
    findings_add(findings, FINDING_REMAPPING, of_rank(r), "%s",
                 card->remap_failed > 0
                     ? "has failed to remap a bad row of its memory"
                     : "has a bad row of memory that awaits a reset to be remapped");
  judge_nvlinks(card, options, r, findings);
  bool needs_sensors = (options->accept && !options->no_telemetry) || options_need_sensors(options);
  if (needs_sensors && rank->why_no_telemetry[0])
    findings_add(findings, FINDING_UNTESTED, of_rank(r), "its sensors cannot be read: %s%s",
                 rank->why_no_telemetry,
                 options->accept ? "; --no-telemetry does without them" : "")
        ->cause = some_card_has_nvml(machine) ? CAUSE_PART : CAUSE_NO_PART;
}

/* A job that was given no GPUs looks just like nodes that have lost theirs. */
static bool no_rank_sees_a_gpu(const Machine *machine) {
  return machine_count_ranks(machine, GPU_ABSENT) == machine->world->size;
}

static bool has_failure_finding(const Diagnoses *so_far, int rank) {
  for (int i = 0; i < so_far->count; i++)
    if (so_far->items[i].finding.kind == FINDING_DEVICE_FAILED &&
        so_far->items[i].finding.about.rank == rank)
      return true;
  return false;
}

/* A driver or cuBLAS that cannot even list a GPU is the node's fault, if other GPUs work. */
static Cause cause_of_failure(const Machine *machine, const RankInfo *rank) {
  if (rank->gpu_state == GPU_ABSENT) return no_rank_sees_a_gpu(machine) ? CAUSE_UNSURE : CAUSE_PART;
  if (!rank->unsupported) return CAUSE_PART;
  return !rank->gpu.name[0] && machine_count_ranks(machine, GPU_WORKING) > 0 ? CAUSE_PART
                                                                             : CAUSE_NO_PART;
}

Findings judge_dead_gpus(const Machine *machine, const Diagnoses *so_far, bool absent) {
  Findings findings = {0};
  for (int r = 0; r < machine->world->size; r++) {
    const RankInfo *rank = &machine->ranks[r];
    bool broken = rank->gpu_state == GPU_BROKEN;
    if ((broken || (absent && rank->gpu_state == GPU_ABSENT)) && !has_failure_finding(so_far, r))
      findings_add(&findings, FINDING_DEVICE_FAILED, of_rank(r), "%s: %s",
                   broken ? "the GPU failed" : "has no GPU", rank->why_no_gpu)
          ->cause = cause_of_failure(machine, rank);
  }
  return findings;
}

typedef struct {
  int ranks, working; /* distinct GPUs that are in use */
  int present;        /* those, the broken and the idle */
} NodeCount;

/* A new array with each node's counts at its first rank. */
static NodeCount *count_on_nodes(const Machine *machine) {
  NodeCount *counts = allocate((size_t)machine->world->size, sizeof *counts);
  for (int r = 0; r < machine->world->size; r++) {
    const RankInfo *rank = &machine->ranks[r];
    NodeCount *node = &counts[rank->node];
    node->ranks++;
    node->working += rank->gpu_state == GPU_WORKING && rank->gpu_owner == r;
    node->present += (rank->gpu_state >= GPU_BROKEN && rank->gpu_owner == r) +
                     (rank->node == r) * rank->idle_gpus;
  }
  return counts;
}

int usual_node_size(const Machine *machine) {
  int ranks = machine->world->size;
  NodeCount *counts = count_on_nodes(machine);
  int *nodes = allocate((size_t)ranks + 1, sizeof *nodes);
  for (int r = 0; r < ranks; r++) nodes[counts[r].ranks]++;
  int usual = 1;
  for (int size = 1; size <= ranks; size++)
    if (nodes[size] >= nodes[usual]) usual = size;
  free(nodes);
  free(counts);
  return usual;
}

/* A node that has the GPUs, but no rank for each, shows only a mistake in the command. */
static void judge_nodes(const Machine *machine, const Options *options, Findings *findings) {
  NodeCount *counts = count_on_nodes(machine);
  int usual = usual_node_size(machine);
  int majority = 0; /* nodes of that size, less the others */
  for (int r = 0; r < machine->world->size; r++)
    if (counts[r].ranks > 0) majority += counts[r].ranks == usual ? 1 : -1;
  for (int r = 0; r < machine->world->size; r++) {
    NodeCount node = counts[r];
    if (node.ranks == 0) continue;
    if (options->expect_gpus && node.working != options->expect_gpus)
      findings_add_measured(findings, FINDING_MISSING_GPU, of_host(r), node.working,
                            options->expect_gpus,
                            "has working_gpus=%d in use of %d that are visible, but expect_gpus=%d",
                            node.working, node.present, options->expect_gpus)
          ->cause = node.present >= options->expect_gpus ? CAUSE_NO_PART
                    : no_rank_sees_a_gpu(machine)        ? CAUSE_UNSURE
                                                         : CAUSE_PART;
    else if (options->accept && node.ranks != usual)
      findings_add_measured(findings, FINDING_DIFFERS, of_host(r), node.ranks, usual,
                            "has ranks=%d, where others have %d", node.ranks, usual)
          ->cause = node.present >= usual || !machine->use_gpu ? CAUSE_NO_PART
                    : majority > 0                             ? CAUSE_PART
                                                               : CAUSE_UNSURE;
  }
  free(counts);
}

Findings judge_inventory(const Machine *machine, const Options *options) {
  Findings findings = {0};
  if (!machine->use_gpu && options->backend == BACKEND_AUTO && options_judge_hardware(options) &&
      !options->dry_run)
    findings_add(&findings, FINDING_NO_GPU, (Subject){0},
                 "no GPU is tested, because %s; --backend cpu says that this is meant",
                 machine->ranks[0].why_no_gpu);
  for (int r = 0; r < machine->world->size && machine->use_gpu; r++)
    if (machine->ranks[r].gpu_state == GPU_WORKING && machine->ranks[r].gpu_owner == r)
      judge_card(machine, options, r, &findings);
  judge_nodes(machine, options, &findings);
  if (options->accept) judge_uniformity(machine, options, &findings);
  return findings;
}
