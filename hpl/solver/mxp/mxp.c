/* The memory and handles of an HPL-MxP solve. One function lays it out, for sizing a problem and
 * for allocating it. */
#include "hpl/solver/mxp/state.h"

#include "hpl/solver/comm/buffer.h"
#include "hpl/solver/matrix/algebra.h"

#include <stdlib.h>

enum { LINE = 64 }; /* FP16 elements of a cache line */

/* A stride of 2 KiB or a multiple sends every row to the same few cache sets. */
static int64_t stride_for(int64_t width) {
  int64_t ld = round_up(max64(width, 1), LINE);
  return ld % 512 == 0 ? ld + LINE : ld;
}

static ElementType narrow_type(const Mxp *mxp) {
  return mxp->system.options.fp16 ? TYPE_F16 : TYPE_F32;
}

static View take_matrix(Workspace *memory, ElementType type, int64_t rows, int64_t cols,
                        int64_t ld) {
  void *data =
      workspace_take(memory, ARENA_WORK, (double)rows * (double)ld, (size_t)type_bytes(type));
  return view_typed(type, data, rows, cols, ld, true);
}

/* A rank owns one diagonal block in so many. */
static int64_t diagonal_cycle(const SolverOptions *options) {
  int64_t cycle = options->p;
  while (cycle % options->q) cycle += options->p;
  return cycle;
}

Inverses inverses_at(const Mxp *mxp, int64_t first) {
  int64_t nb = mxp->system.nb;
  int64_t top = first / nb / diagonal_cycle(&mxp->system.options) * 2 * nb;
  int64_t order = min64(nb, mxp->order - first);
  return (Inverses){view_block(mxp->inverses, top, 0, order, order),
                    view_block(mxp->inverses, top + nb, 0, order, order)};
}

static void lay_out_matrices(Mxp *mxp, Workspace *memory) {
  Matrix *matrix = &mxp->system.matrix;
  ElementType type = narrow_type(mxp);
  int64_t nb = mxp->system.nb;
  int64_t height = axis_count(matrix->rows, mxp->order);
  int64_t width = axis_count(matrix->cols, mxp->order);
  int64_t ld = stride_for(width);
  mxp->a = take_matrix(memory, TYPE_F32, height, width, ld);
  mxp->factors = view_typed(type, mxp->a.data, height, width, ld * 4 / type_bytes(type), true);

  int64_t blocks = ceil_div(mxp->order, nb * diagonal_cycle(&mxp->system.options));
  mxp->inverses = take_matrix(memory, type, 2 * nb * blocks, nb, round_up(nb, MIXED_UNIT));
  mxp->panel = take_matrix(memory, type, max64(height, width), nb, nb).data;
  mxp->rounded = take_matrix(memory, type, nb, nb, stride_for(nb));
  mxp->solved = take_matrix(memory, type, nb, nb, stride_for(nb));
}

static void lay_out_step(Mxp *mxp, Workspace *memory, Step *step) {
  System *system = &mxp->system;
  static const char *const NAMES[MESSAGES] = {"inverse of L", "inverse of U", "panel of L",
                                              "panel of U"};
  const int64_t lengths[MESSAGES] = {system->nb, system->nb, mxp->a.rows, mxp->a.cols};
  for (int kind = 0; kind < MESSAGES; kind++) {
    Message *message = &step->messages[kind];
    int members = goes_along_row(kind) ? system->options.q : system->options.p;
    double bytes = (double)lengths[kind] * (double)(system->nb * type_bytes(narrow_type(mxp)));
    if (members > 1) message->buffer = workspace_take(memory, ARENA_MESSAGES, bytes, 1);
    message->transfer =
        lay_out_transfer(system, NAMES[kind], goes_along_row(kind) ? TRAFFIC_PANELS : TRAFFIC_ROWS,
                         bytes / sizeof(double));
    message->made = workspace_event(memory);
  }
}

static void lay_out_vectors(Vectors *vectors, Workspace *memory, const Matrix *matrix) {
  WORKSPACE_TAKE(memory, ARENA_HOST, vectors->row_sums, matrix->height);
  WORKSPACE_TAKE(memory, ARENA_HOST, vectors->r, matrix->height);
  WORKSPACE_TAKE(memory, ARENA_HOST, vectors->x, matrix->width);
  WORKSPACE_TAKE(memory, ARENA_HOST, vectors->start, matrix->width);
  for (int i = 0; i <= RESTART; i++)
    WORKSPACE_TAKE(memory, ARENA_HOST, vectors->basis[i], matrix->height);
  for (int i = 0; i < RESTART; i++)
    WORKSPACE_TAKE(memory, ARENA_HOST, vectors->directions[i], matrix->width);
}

static void lay_out(Mxp *mxp) {
  Workspace *memory = &mxp->system.memory;
  const Matrix *matrix = &mxp->system.matrix;
  system_lay_out(&mxp->system);
  lay_out_matrices(mxp, memory);
  for (int slot = 0; slot < 2; slot++) lay_out_step(mxp, memory, &mxp->steps[slot]);
  WORKSPACE_TAKE(memory, ARENA_PINNED, mxp->zero_pivot, 1);
  WORKSPACE_TAKE(memory, ARENA_WORK, mxp->forward, matrix->height);
  lay_out_vectors(&mxp->vectors, memory, matrix);
  mxp->updated = workspace_event(memory);
  mxp->inverted = workspace_event(memory);
}

int64_t mxp_unit(Placement placement) { return placement == PLACE_HOST ? 1 : MIXED_UNIT; }

static void shape(Mxp *mxp, SolverOptions options, Comm *comm, Position place) {
  options.variant.align = gpu_tuning()->align;
  system_shape(&mxp->system, &options, comm, place, mxp_unit(options.placement));
  mxp->order = round_up(options.m, mxp_unit(options.placement));
}

Needs mxp_needs(const SolverOptions *options, Comm *comm) {
  Mxp mxp = {0};
  shape(&mxp, *options, comm, (Position){0});
  lay_out(&mxp);
  return workspace_needs(&mxp.system.memory);
}

/* Nothing writes the inverses' other triangles afterwards. */
static void clear_inverses(View inverses) {
  int64_t doubles = (int64_t)(view_pitch(inverses) / sizeof(double));
  set_zero(GPU_QUEUE_BULK, view_of(inverses.data, inverses.rows, doubles, doubles, true));
}

static bool take_memory(Mxp *mxp) {
  lay_out(mxp);
  if (!workspace_allocate(&mxp->system.memory, mxp->system.comm)) return false;
  lay_out(mxp);
  clear_inverses(mxp->inverses);
  return !mxp->system.memory.lacks_handle;
}

SolverStatus mxp_open(Mxp **opened, Grid *grid, const SolverOptions *options) {
  *opened = NULL;
  bool valid = system_accepts(options, grid) && options->n >= options->m &&
               options->placement != PLACE_SPLIT;
  if (!group_all(grid->all, valid)) return SOLVER_BAD_OPTIONS;
  Mxp *mxp = calloc(1, sizeof *mxp);
  if (mxp) {
    shape(mxp, *options, grid->all->comm, (Position){grid->column->me, grid->row->me});
    mxp->system.grid = grid;
  }
  if (!group_all(grid->all, mxp && take_memory(mxp)) || !mxp) {
    mxp_close(mxp);
    return SOLVER_NO_MEMORY;
  }
  if (mxp->system.memory.uses_buffer) buffers_map(grid->all, NULL);
  *opened = mxp;
  return SOLVER_OK;
}

void mxp_close(Mxp *mxp) {
  if (!mxp) return;
  buffers_unmap(mxp->system.grid->all);
  workspace_free(&mxp->system.memory);
  free(mxp);
}

System *mxp_system(Mxp *mxp) { return &mxp->system; }

View mxp_matrix(const Mxp *mxp) { return mxp->a; }

void mxp_reset(Mxp *mxp, double scale) {
  mxp->scale = scale;
  *mxp->zero_pivot = INT64_MAX;
}

int64_t mxp_first_zero_pivot(const Mxp *mxp) {
  int64_t column = group_min(mxp->system.grid->all, *mxp->zero_pivot);
  return column < mxp->order ? column : -1;
}
