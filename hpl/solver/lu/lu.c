/* The LU's memory and handles. One function lays it out, for sizing a problem and for allocating
 * it. */
#include "hpl/solver/lu/state.h"

#include "gpu/core/link.h"
#include "hpl/solver/comm/buffer.h"
#include "hpl/solver/matrix/algebra.h"

#include <math.h>
#include <stdlib.h>

static void shape(Lu *lu, const SolverOptions *options, Comm *comm, Position place,
                  const View *local) {
  System *system = &lu->system;
  system_shape(system, options, comm, place, 1);
  lu->owns_matrix = !local;
  if (local) {
    system->matrix.resident = *local;
    system->matrix.width = local->cols;
    system->matrix.slab_width = max64(local->cols, 1);
  }
  bool alone = options->p == 1 && !options->force_exchange;
  lu->schedule = (Schedule){
      .card = gpu_tuning(),
      .on_device = system->on_device,
      .emulated = options->emulated,
      .pivoting = alone               ? PIVOTS_LOCAL
                  : system->on_device ? PIVOTS_ELECTED
                                      : PIVOTS_BY_HOST,
      .rows_travel = !alone,
      .depth = (int)min64(options->variant.depth, ceil_div(system->matrix.order, system->nb)),
      .nccl_sms = gpu_link_multiprocessors()};
  /* What an inverse may add to the error is more than a matrix of few rows would otherwise have. */
  bool few_rows = options->general && options->m <= 2L * GPU_INVERSE_ORDER;
  lu->inverts = system->on_device && options->variant.u == TRANSPOSED && !few_rows;
  /* Emulation's wide panels and fast updates make that solve 8% of a rank's time, and else 1%. */
  lu->slices = lu->inverts && options->emulated && options->p > 1;
  lu->section_count = section_count(&lu->schedule, &system->matrix);
}

static double doubles_in(const System *system, int64_t lines, int64_t length) {
  return (double)lines * (double)leading_dimension(system, length);
}

static RowLists lay_out_lists(Workspace *memory, ArenaKind kind, int64_t nb) {
  int32_t *at = workspace_take(memory, kind, ROW_LISTS * (double)nb, sizeof *at);
  if (!at) return (RowLists){0};
  return (RowLists){at, at + nb, at + 2 * nb, at + 3 * nb, at + 4 * nb, at + 5 * nb};
}

static void lay_out_panel(Lu *lu, Panel *panel) {
  System *system = &lu->system;
  Workspace *memory = &system->memory;
  const SolverOptions *options = &system->options;
  int64_t nb = system->nb;
  int64_t rows = system->matrix.height + (options->p > 1 ? nb : 0);
  int64_t head = round_up(ceil_div(nb, 2) + options->verify, system->align); /* in doubles */
  double doubles = (double)head + doubles_in(system, nb + options->verify, rows);
  void *message = workspace_take(memory, ARENA_MESSAGES, doubles, sizeof(double));
  panel->pivots = message;
  panel->storage = message ? (double *)message + head : NULL;
  panel->broadcast = lay_out_transfer(system, "broadcast", TRAFFIC_PANELS, doubles);
  if (options->p > 1 || options->variant.l1 == TRANSPOSED)
    WORKSPACE_TAKE(memory, ARENA_MESSAGES, panel->block, doubles_in(system, nb, nb));
  if (lu->inverts) {
    int64_t order = min64(nb, GPU_INVERSE_ORDER);
    panel->inverses = view_transposed(
        workspace_matrix(memory, ARENA_WORK, nb, order, round_up(order, system->align)));
    if (options->general) WORKSPACE_TAKE(memory, ARENA_WORK, panel->unsafe, ceil_div(nb, order));
  }
  panel->lists = lay_out_lists(memory, ARENA_WORK, nb);
  panel->host_lists = lay_out_lists(memory, ARENA_PINNED, nb);
  WORKSPACE_TAKE(memory, ARENA_PINNED, panel->host_pivots, nb);
  WORKSPACE_TAKE(memory, ARENA_HOST, panel->u_starts, options->p + 1.0);
  WORKSPACE_TAKE(memory, ARENA_HOST, panel->displaced_starts, options->p + 1.0);
  panel->updated = workspace_event(memory);
  panel->may_broadcast = workspace_event(memory);
  panel->ready = workspace_event(memory);
}

/* While only counting there are no panels, and DEPTH may be huge, so one stands for all. */
static void lay_out_panels(Lu *lu) {
  if (lu->panels) {
    for (int slot = 0; slot <= lu->schedule.depth; slot++) lay_out_panel(lu, &lu->panels[slot]);
    return;
  }
  Workspace *memory = &lu->system.memory;
  Workspace before = *memory;
  lay_out_panel(lu, &(Panel){0});
  for (int kind = 0; kind < ARENAS; kind++)
    memory->bytes[kind] += (memory->bytes[kind] - before.bytes[kind]) * lu->schedule.depth;
}

static void lay_out_matrix(System *system) {
  Matrix *matrix = &system->matrix;
  Workspace *memory = &system->memory;
  matrix->resident = workspace_matrix(memory, ARENA_WORK, matrix->height, matrix->slab_width,
                                      leading_dimension(system, matrix->slab_width));
  if (matrix->slabs == 1 || system->options.keep_factors) return; /* the caller stores it */
  /* In whole blocks, so that a block column is either all stored or all resident. */
  int64_t stored = round_up(max64(0, matrix->width - matrix->slab_width), system->nb);
  int64_t bounce =
      matrix->slab_width *
      max64(1, min64(gpu_tuning()->bounce_doubles / matrix->slab_width, matrix->height / 16));
  matrix->stored = workspace_matrix(memory, ARENA_STORE, matrix->height, stored, max64(stored, 1));
  matrix->bounce = workspace_matrix(memory, ARENA_WORK, 2, bounce, bounce);
  int64_t run = round_up(max64(system->nb, bounce / system->nb), gpu_tuning()->align);
  system->fetched = workspace_matrix(memory, ARENA_WORK, run, system->nb, system->nb);
}

static void lay_out_section(Lu *lu, Section *section, int64_t width) {
  System *system = &lu->system;
  Workspace *memory = &system->memory;
  double by_rows = doubles_in(system, system->nb, width);
  double by_columns =
      system->options.variant.u == TRANSPOSED ? 0 : doubles_in(system, width, system->nb);
  double u_copy = by_rows + gpu_tuning()->align;
  WORKSPACE_TAKE(memory, ARENA_MESSAGES, section->buffers[0],
                 lu->slices ? u_copy : fmax(by_rows, by_columns));
  if (lu->schedule.rows_travel)
    WORKSPACE_TAKE(memory, ARENA_MESSAGES, section->buffers[1],
                   fmax(u_copy, lu->slices ? slices_doubles(system, width) : 0));
  section->exchange = lay_out_transfer(system, "row swaps", TRAFFIC_ROWS, by_rows);
  section->packed = workspace_event(memory);
  section->done = workspace_event(memory);
}

static void lay_out_verifier(Verifier *verifier, Workspace *memory, int64_t length) {
  WORKSPACE_TAKE(memory, ARENA_WORK, verifier->probe, length);
  WORKSPACE_TAKE(memory, ARENA_WORK, verifier->state, 1);
  WORKSPACE_TAKE(memory, ARENA_PINNED, verifier->host_state, 1);
  verifier->fetched = workspace_event(memory);
  for (int i = 0; i < VERIFIER_SUMS; i++) {
    WORKSPACE_TAKE(memory, ARENA_WORK, verifier->sums[i].products, length);
    WORKSPACE_TAKE(memory, ARENA_WORK, verifier->sums[i].magnitudes, length);
  }
}

static void lay_out(Lu *lu) {
  System *system = &lu->system;
  const Matrix *matrix = &system->matrix;
  Workspace *memory = &lu->system.memory;
  if (lu->owns_matrix) lay_out_matrix(system);
  system_lay_out(system);
  lay_out_panels(lu);
  lay_out_section(lu, &lu->ahead, widest_look_ahead(&lu->schedule, matrix));
  for (int i = 0; i < lu->section_count; i++)
    lay_out_section(lu, &lu->sections[i], widest_section(&lu->schedule, matrix, i));
  if (lu->schedule.pivoting == PIVOTS_ELECTED) pivots_lay_out(&lu->pivot_exchange, system);
  lu->offer = workspace_take(memory, ARENA_PINNED, 1,
                             sizeof(PivotOffer) + (size_t)(system->nb + 1) * sizeof(double));
  lu->block_packed = workspace_event(memory);
  lu->swap_sms_free = workspace_event(memory);
  lu->diagonal_block = lay_out_transfer(system, "diagonal block", TRAFFIC_ROWS,
                                        doubles_in(system, system->nb, system->nb));
  if (matrix->slabs > 1 || system->options.keep_factors)
    WORKSPACE_TAKE(memory, ARENA_WORK, lu->saved_pivots, matrix->order);
  if (system->options.keep_factors)
    WORKSPACE_TAKE(memory, ARENA_HOST, lu->kept_pivots, matrix->order);
  if (system->options.verify)
    lay_out_verifier(&lu->verifier, memory, longest_vector(system) + system->nb);
}

/* The backend sees the row-major updates transposed. A panel's largest product is its halves',
 * and has too few of the flops to be worth more than a gigabyte. */
static double emulation_bytes(const Lu *lu, GpuQueue queue) {
  const System *system = &lu->system;
  int64_t height = max64(system->matrix.height, system->nb);
  int64_t half = ceil_div(system->nb, 2);
  int bits = system->options.mantissa_bits;
  if (!system->options.emulated || system->options.lent_workspace) return 0;
  if (queue == GPU_QUEUE_PANEL)
    return fmin(1 << 30, gpu_emulation_bytes(height + system->nb, half, half, bits));
  return gpu_emulation_bytes(widest_section(&lu->schedule, &system->matrix, 0), height, system->nb,
                             bits);
}

static void manage_emulation(const Lu *lu, bool wanted) {
  const GpuQueue queues[] = {GPU_QUEUE_BULK, GPU_QUEUE_PANEL};
  for (int i = 0; i < 2; i++)
    gpu_emulate(queues[i], wanted ? (size_t)emulation_bytes(lu, queues[i]) : 0,
                lu->system.options.mantissa_bits);
}

Needs lu_needs(const SolverOptions *options, Comm *comm) {
  Lu lu = {0};
  shape(&lu, options, comm, (Position){0}, NULL);
  lay_out(&lu);
  Needs needs = workspace_needs(&lu.system.memory);
  needs.device += emulation_bytes(&lu, GPU_QUEUE_BULK) + emulation_bytes(&lu, GPU_QUEUE_PANEL);
  return needs;
}

static bool take_memory(Lu *lu) {
  lay_out(lu);
  if (!workspace_allocate(&lu->system.memory, lu->system.comm)) return false;
  void *store = lu->system.memory.bases[ARENA_STORE];
  if (store && !gpu_pin(store))
    lu->system.slowdown =
        "the system would not pin the host's share of the matrix, so copies will be slower";
  lu->panels = calloc((size_t)lu->schedule.depth + 1, sizeof *lu->panels);
  if (lu->panels) lay_out(lu);
  return lu->panels && !lu->system.memory.lacks_handle;
}

static void meet_other_ranks(Lu *lu) {
  const Group *all = lu->system.grid->all;
  if (lu->system.memory.uses_buffer) {
    buffers_map(all, NULL);
    lu->schedule.sharing = group_gpu_sharing(all);
  }
  if (lu->schedule.pivoting != PIVOTS_ELECTED) return;
  if (group_all(all, schedule_allows_spinning(&lu->schedule)))
    pivots_open(&lu->pivot_exchange);
  else
    lu->schedule.pivoting = PIVOTS_BY_HOST;
  /* Nothing hides the first section's allgather, so the process column must be one island. */
  lu->slices &= lu->schedule.pivoting == PIVOTS_ELECTED && !lu->pivot_exchange.election.relayed;
}

static bool accepts(const SolverOptions *o, const Grid *grid, const View *local) {
  if (!system_accepts(o, grid) || o->variant.nbmin < 1 || o->variant.ndiv < 2) return false;
  if (o->placement == PLACE_SPLIT) return !local && (!o->keep_factors || o->p * o->q == 1);
  return !local || (local->row_major && local->type == TYPE_F64 && local->ld >= local->cols &&
                    local->rows == axis_count((Axis){o->nb, o->p, grid->column->me}, o->m) &&
                    local->cols == axis_count((Axis){o->nb, o->q, grid->row->me}, o->n));
}

SolverStatus lu_open(Lu **opened, Grid *grid, const SolverOptions *options, const View *local) {
  *opened = NULL;
  if (!group_all(grid->all, accepts(options, grid, local))) return SOLVER_BAD_OPTIONS;
  Lu *lu = calloc(1, sizeof *lu);
  if (lu) {
    shape(lu, options, grid->all->comm, (Position){grid->column->me, grid->row->me}, local);
    lu->system.grid = grid;
  }
  if (!group_all(grid->all, lu && take_memory(lu)) || !lu) {
    lu_close(lu);
    return SOLVER_NO_MEMORY;
  }
  meet_other_ranks(lu);
  if (!schedule_partition_gpu(&lu->schedule))
    lu->system.slowdown =
        "the GPU could not be partitioned (that takes CUDA 12.5 and its driver), so "
        "panels with P > 1 on a shared GPU will be much slower";
  manage_emulation(lu, true);
  if (options->offload) {
    gpu_offload_prepare();
    gpu_pin(lu->system.memory.bases[ARENA_WORK]);
  }
  *opened = lu;
  return SOLVER_OK;
}

void lu_close(Lu *lu) {
  if (!lu) return;
  take_shape(lu, (StepShape){0});
  pivots_close(&lu->pivot_exchange);
  buffers_unmap(lu->system.grid->all);
  manage_emulation(lu, false);
  if (lu->system.options.offload) gpu_offload_release();
  workspace_free(&lu->system.memory);
  free(lu->panels);
  free(lu);
}

System *lu_system(Lu *lu) { return &lu->system; }
const int32_t *lu_pivots(const Lu *lu) { return lu->kept_pivots; }

int64_t lu_first_zero_pivot(Lu *lu) {
  System *system = &lu->system;
  const Matrix *matrix = &system->matrix;
  wait_for_queue(system, GPU_QUEUE_BULK, NULL); /* the host is about to write to `pinned` */
  for (int64_t row = 0; row < matrix->height; row++) system->pinned[row] = 1;
  for (int64_t first = 0; first < matrix->order; first += system->nb) {
    if (axis_owner(matrix->rows, first) != matrix->rows.me ||
        axis_owner(matrix->cols, first) != matrix->cols.me)
      continue;
    int64_t width = min64(system->nb, matrix->order - first);
    int64_t top = axis_count(matrix->rows, first);
    View columns = matrix_columns(matrix, axis_count(matrix->cols, first), width);
    copy_diagonal(GPU_QUEUE_BULK, system->pinned + top, view_rows(columns, top, width));
  }
  wait_for_queue(system, GPU_QUEUE_BULK, NULL);
  int64_t found = matrix->order;
  for (int64_t row = matrix->height - 1; row >= 0; row--)
    if (system->pinned[row] == 0) found = axis_global(matrix->rows, row);
  found = group_min(system->grid->all, found);
  return found < matrix->order ? found : -1;
}
