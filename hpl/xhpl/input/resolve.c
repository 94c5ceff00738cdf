#include "hpl/xhpl/input/resolve.h"

#include "hpl/xhpl/base/fatal.h"
#include "hpl/xhpl/input/datfile.h"
#include "hpl/xhpl/input/sizing.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* The operating system needs some of the host's memory, but none of the device's. */
static const double HOST_SHARE = 0.8;

/* Returns the length, which is DATFILE_MAX_BYTES + 1 for a longer file, or a negated errno. */
static int64_t read_file(const char *name, char *bytes) {
  FILE *file = fopen(name, "rb");
  if (!file) return -errno;
  int64_t length = (int64_t)fread(bytes, 1, DATFILE_MAX_BYTES + 1, file);
  if (ferror(file)) length = -errno;
  fclose(file);
  return length;
}

bool plan_read(const Group *world, const Options *options, Plan *plan, char *error) {
  const char *name = options_input(options);
  char *bytes = allocate(DATFILE_MAX_BYTES + 1, 1);
  bool wanted = options->input || !options->accept;
  int64_t length = !wanted ? -ENOENT : world->me == 0 ? read_file(name, bytes) : 0;
  group_broadcast(world, &length, sizeof length);
  bool optional =
      !options->input && (options->automatic || options->probe || options->orders.n.count > 0);
  bool read = length == -ENOENT && optional;
  if (read) {
    plan_set_defaults(plan);
  } else if (length < 0) {
    snprintf(error, MESSAGE_BYTES, "%.256s: %s%s", name, strerror((int)-length),
             options->input ? "" : "; name an input file, or give -N or --auto");
  } else {
    group_broadcast(world, bytes, (size_t)length);
    read = datfile_parse(name, bytes, (size_t)length, plan, error);
    plan->file = name;
  }
  free(bytes);
  return read;
}

Problem problem_at(const Plan *plan, const Options *options, bool use_gpu, Cursor at) {
  int grid = at.of[BY_GRID];
  int kept_bits = gpu_emulation_bits(options->mantissa_bits);
  Variant variant = plan->variant;
  variant.pfact = plan->pfact.values[at.of[BY_PFACT]];
  variant.nbmin = plan->nbmin.values[at.of[BY_NBMIN]];
  variant.ndiv = plan->ndiv.values[at.of[BY_NDIV]];
  variant.rfact = plan->rfact.values[at.of[BY_RFACT]];
  variant.bcast = plan->bcast.values[at.of[BY_BCAST]];
  variant.depth = plan->depth.values[at.of[BY_DEPTH]];
  variant.swap = (variant.swap + at.of[BY_SWAP]) % (SWAP_MIXED + 1);
  Problem problem = {.n = plan->n.values[at.of[BY_N]],
                     .nb = plan->nb.values[at.of[BY_NB]],
                     .p = plan->p.values[grid],
                     .q = plan->q.values[grid],
                     .pmap = plan->pmap,
                     .tile = plan->tiles[grid],
                     .nb_is_chosen = plan->nb_is_chosen,
                     .variant = variant,
                     .threshold = plan->threshold,
                     .use_gpu = use_gpu,
                     .judges_gpu =
                         use_gpu && (options_judge_hardware(options) || options->gemm == GEMM_OWN),
                     .placement = use_gpu ? (Placement)options->placement : PLACE_HOST,
                     .emulated = options->math == MATH_EMULATED,
                     .mantissa_bits = kept_bits < MAX_MANTISSA_BITS ? kept_bits : 0,
                     .verify = options->verify,
                     .force_exchange = options->force_exchange,
                     .mxp = options->mxp,
                     .diagonal = (Diagonal)options->matrix,
                     .fp16 = options->mxp && use_gpu && plan->fp16};
  if (plan->nb_is_chosen) problem.nb = suitable_block_size(&problem);
  return problem;
}

Problem problem_on_cpu(const Problem *problem) {
  Problem on_cpu = *problem;
  on_cpu.use_gpu = on_cpu.judges_gpu = on_cpu.emulated = on_cpu.fp16 = false;
  on_cpu.mantissa_bits = 0;
  on_cpu.placement = PLACE_HOST;
  if (problem->nb_is_chosen) on_cpu.nb = suitable_block_size(&on_cpu);
  return on_cpu;
}

static int index_of_largest(const List *list) {
  int best = 0;
  for (int i = 1; i < list->count; i++)
    if (list->values[i] > list->values[best]) best = i;
  return best;
}

/* The N that is solved in about this time, at the cards' nominal rate or a modest one for each CPU
 * thread. On GPUs it is at least one whose rate can be judged. */
static int order_for_time(const Problem *problem, const Machine *machine, double seconds) {
  const Tuning *tuning = gpu_tuning();
  double rate = problem->use_gpu ? tuning->update_flops * tuning->multiprocessors
                                 : 2e10 * machine->ranks[machine->world->me].threads;
  double order = cbrt(1.5 * seconds * rate * problem->p * problem->q);
  if (problem->use_gpu) order = fmax(order, steady_order(*problem));
  return (int)group_min(machine->world, round_up((int64_t)fmin(order, INT_MAX / 2), 256));
}

/* One N that fits with every grid and block size of the plan. */
static int order_for_plan(const Plan *plan, const Options *options, const Machine *machine,
                          double share) {
  int n = INT_MAX;
  Cursor at = {
      .of = {[BY_NB] = index_of_largest(&plan->nb), [BY_DEPTH] = index_of_largest(&plan->depth)}};
  for (; at.of[BY_GRID] < plan->p.count; at.of[BY_GRID]++) {
    Problem problem = problem_at(plan, options, machine->use_gpu, at);
    Budget budget = machine_budget(machine, problem.p * problem.q);
    n = (int)min64(n, order_for_share(problem, budget, share));
    if (options->compare)
      n = (int)min64(n, order_for_share(problem_on_cpu(&problem), budget, HOST_SHARE));
    if (options->round_seconds > 0)
      n = (int)min64(n, order_for_time(&problem, machine, options->round_seconds));
  }
  return n;
}

double share_of_memory(const Options *options, const Machine *machine) {
  if (options->orders.n.count > 0 || !options->automatic) return options->orders.shares[0];
  bool resident = machine->use_gpu && isinf(machine_budget(machine, 1).together) &&
                  (options->placement == PLACE_AUTO || options->placement == PLACE_DEVICE);
  return resident ? 1 : HOST_SHARE;
}

/* False if no matrix at all fits in the memory. */
static bool resolve_orders(Plan *plan, const Options *options, const Machine *machine) {
  Orders orders = options->orders;
  if (orders.n.count == 0 && options->probe) orders.n = (List){1, {PROBE_ORDER}};
  if (orders.n.count == 0 && options->automatic) {
    orders.n.count = 1;
    orders.shares[0] = share_of_memory(options, machine);
  }
  if (orders.n.count > 0) plan->n = orders.n;
  for (int i = 0; i < orders.n.count; i++) {
    if (orders.shares[i] == 0) continue;
    plan->n.values[i] = order_for_plan(plan, options, machine, orders.shares[i]);
    if (plan->n.values[i] == 0) return false;
  }
  return true;
}

static void list_chosen_block_sizes(Plan *plan, const Options *options, bool use_gpu) {
  List *sizes = &plan->nb;
  sizes->count = 0;
  for (int grid = 0; grid < plan->p.count; grid++) {
    for (int n = 0; n < plan->n.count; n++) {
      int nb =
          problem_at(plan, options, use_gpu, (Cursor){.of = {[BY_GRID] = grid, [BY_N] = n}}).nb;
      int i = 0;
      while (i < sizes->count && sizes->values[i] != nb) i++;
      if (i == sizes->count) sizes->values[sizes->count++] = nb;
    }
  }
}

/* For --tune: the values to try of what was not given, the most promising first. */
static void add_tuning_candidates(Plan *plan, const Options *options) {
  int nb = plan->nb.values[0];
  if (plan->nb_is_chosen) plan->nb = (List){5, {nb, 2 * nb, nb / 2, 3 * nb / 2, 3 * nb / 4}};
  plan->nb_is_chosen = false;
  if (plan->file) return;
  plan->bcast = (List){6, {1, 3, 5, 0, 2, 4}};
  if (!options->mxp) plan->depth = (List){3, {1, 2, 0}};
}

static void note_use_of_file(Plan *plan, const Options *options) {
  bool all_given =
      options->orders.n.count && options->nb.count && (options->p.count || options->q.count);
  if (options->automatic && options->input && !options->accept && !all_given &&
      plan->note_count < MAX_NOTES)
    snprintf(plan->notes[plan->note_count++], MESSAGE_BYTES,
             "--auto chooses N, NB and the grid in place of the file's; leave it out to run the "
             "file as it is");
  if (options->automatic && !options->input && !options->tune && plan->file &&
      plan_test_count(plan) > 1 && plan->note_count < MAX_NOTES)
    snprintf(
        plan->notes[plan->note_count++], MESSAGE_BYTES,
        "--auto takes its other settings from ./HPL.dat, which makes full_size_tests=%.0f; for "
        "one, run it in a folder without that file",
        plan_test_count(plan));
}

/* The ranks of a grid send each other their factors, so one card without them decides for all. */
static bool all_have_tensor_cores(const Machine *machine) {
  for (const RankInfo *rank = machine->ranks; rank < machine->ranks + machine->world->size; rank++)
    if (rank->gpu_state == GPU_WORKING && !(rank->gpu.engines & CARD_FP16)) return false;
  return true;
}

Status plan_resolve(Plan *plan, const Options *options, const Machine *machine, char *error) {
  plan->fp16 = all_have_tensor_cores(machine);
  if (options->nb.count > 0)
    plan->nb = options->nb;
  else
    plan->nb_is_chosen = (options->automatic && !options->accept) || plan->nb.count == 0;
  if (!resolve_orders(plan, options, machine)) {
    Budget budget = machine_budget(machine, plan_ranks(plan, 0));
    snprintf(error, MESSAGE_BYTES,
             "no N can be chosen: some rank has only device_bytes_available=%.0f "
             "host_bytes_available=%.0f; is another program using the memory?",
             budget.device, budget.host);
    return STATUS_SKIPPED;
  }
  if (plan->nb_is_chosen) list_chosen_block_sizes(plan, options, machine->use_gpu);
  if (options->tune && plan->n.count > 1) {
    snprintf(error, MESSAGE_BYTES, "--tune works on one N, but there are %d; give one with -N",
             plan->n.count);
    return STATUS_BAD_INPUT;
  }
  if (options->tune) add_tuning_candidates(plan, options);
  note_use_of_file(plan, options);
  return STATUS_OK;
}
