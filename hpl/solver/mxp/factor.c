/* Right-looking LU without pivoting, with a look-ahead of one step.
 *
 * While a step's panels update the matrix, the next step is made. Its diagonal block is updated
 * first, and factored beside what follows: the update of its panels, and of some of the rest. Then
 * its panels are solved for, and they travel during what is left of the update. */
#include "hpl/solver/mxp/state.h"

#include "hpl/solver/comm/patterns.h"
#include "hpl/solver/comm/wait.h"

static const GpuQueue BULK = GPU_QUEUE_BULK;

/* Local rows [top, bottom) of local columns [left, right). */
typedef struct {
  int64_t top, bottom, left, right;
} Region;

static View view_of_region(View v, Region r) {
  return view_block(v, r.top, r.left, r.bottom - r.top, r.right - r.left);
}

static Region diagonal_of(const Step *step) {
  return (Region){step->top, step->below, step->left, step->right};
}

static Region l_of(const Mxp *mxp, const Step *step) {
  return (Region){step->below, mxp->a.rows, step->left, step->right};
}

static Region u_of(const Mxp *mxp, const Step *step) {
  return (Region){step->top, step->below, step->right, mxp->a.cols};
}

static Region rest_of(const Mxp *mxp, const Step *step) {
  return (Region){step->below, mxp->a.rows, step->right, mxp->a.cols};
}

static double flops_of(const Step *step, Region r) {
  return 2.0 * (double)step->width * (double)(r.bottom - r.top) * (double)(r.right - r.left);
}

/* A CPU serves the network between products, and NCCL's kernels can start only there. */
static double largest_piece(const System *system) {
  const Tuning *tuning = gpu_tuning();
  if (!system->on_device) return tuning->cpu_mixed_piece;
  bool over_nccl = system->grid->all->size > 1 && system->comm->uses[TRANSPORT_NCCL];
  return over_nccl ? tuning->nccl_mixed_piece : tuning->mixed_piece;
}

/* Applies a step to the region's top rows, until the allowance of flops is spent, and takes those
 * rows off the region. Returns what is left of the allowance. */
static double update(Mxp *mxp, const Step *step, Region *region, double allowance) {
  double most = largest_piece(&mxp->system);
  int64_t tile = 2L * gpu_tuning()->tile;
  while (allowance > 0 && flops_of(step, *region) > 0) {
    double share = fmin(1, fmin(allowance, most) / flops_of(step, *region));
    Region piece = *region;
    int64_t rows = (int64_t)ceil(share * (double)(piece.bottom - piece.top));
    region->top = piece.bottom = min64(piece.bottom, piece.top + round_up(rows, tile));
    View c = view_of_region(mxp->a, piece);
    span_begin(&mxp->system, BULK, PHASE_UPDATE, step->first);
    subtract_factors(mxp, BULK, c,
                     view_rows(step->messages[PANEL_OF_L].view, piece.top - step->below, c.rows),
                     view_cols(step->messages[PANEL_OF_U].view, piece.left - step->right, c.cols));
    mxp->system.update_flops += flops_of(step, piece);
    span_end(&mxp->system, BULK);
    allowance -= flops_of(step, piece);
    transfers_progress(mxp->system.comm);
  }
  return allowance;
}

static View packed(View like, void *data) {
  return view_typed(like.type, data, like.rows, like.cols, max64(like.cols, 1), true);
}

/* Starts a broadcast, behind the work on the queue. Of `made`, receivers use only the shape. */
static void broadcast(const Mxp *mxp, GpuQueue queue, Step *step, int kind, View made) {
  const System *system = &mxp->system;
  Message *message = &step->messages[kind];
  Axis across = goes_along_row(kind) ? system->matrix.cols : system->matrix.rows;
  int root = axis_owner(across, step->first);
  message->view = message->buffer ? packed(made, message->buffer) : made;
  if (message->buffer && root == across.me) gpu_copy(queue, message->view, made);
  gpu_event_record(queue, message->made);
  if (view_empty(made)) return;
  transfer_clear(message->transfer);
  add_broadcast(message->transfer, system->options.variant.bcast, root, message->view.data,
                (size_t)view_bytes(made));
  transfer_start(message->transfer, message->made);
}

static View received(const Mxp *mxp, const Step *step, int kind) {
  announce(&mxp->system, "broadcast");
  wait_for_arrival(step->messages[kind].transfer, NULL);
  return step->messages[kind].view;
}

/* Waits until a step's messages have left, so that it can stand for another. This also keeps the
 * host from queueing more than a few steps ahead of the device. */
static void retire(Mxp *mxp, const Step *step) {
  announce(&mxp->system, "broadcast");
  for (int kind = 0; kind < MESSAGES; kind++)
    wait_for_transfer(step->messages[kind].transfer, NULL);
  announce(&mxp->system, "update");
  wait_for_event(mxp->system.comm, step->messages[PANEL_OF_U].made, NULL);
}

static Step *assign_step(Mxp *mxp, int64_t first) {
  const Matrix *matrix = &mxp->system.matrix;
  int64_t nb = mxp->system.nb;
  Step *step = &mxp->steps[first / nb % 2];
  retire(mxp, step);
  announce_progress(&mxp->system,
                    1 - pow(1 - (double)max64(0, first - 3 * nb) / (double)mxp->order, 3));
  step->first = first;
  step->width = min64(nb, mxp->order - first);
  step->in_my_rows = axis_owner(matrix->rows, first) == matrix->rows.me;
  step->in_my_columns = axis_owner(matrix->cols, first) == matrix->cols.me;
  step->top = axis_count(matrix->rows, first);
  step->below = axis_count(matrix->rows, first + step->width);
  step->left = axis_count(matrix->cols, first);
  step->right = axis_count(matrix->cols, first + step->width);
  return step;
}

static bool is_last(const Mxp *mxp, const Step *step) {
  return step->first + step->width == mxp->order;
}

/* After the event `updated`. */
static void make_inverses(Mxp *mxp, Step *step) {
  const GpuQueue queue = GPU_QUEUE_PANEL;
  View shape = view_block(mxp->inverses, 0, 0, step->width, step->width);
  Inverses inverses = {shape, shape};
  announce(&mxp->system, "panel");
  gpu_event_await(queue, mxp->updated);
  if (step->in_my_rows && step->in_my_columns) {
    inverses = inverses_at(mxp, step->first);
    span_begin(&mxp->system, queue, PHASE_PANEL, step->first);
    invert_block(mxp, view_of_region(mxp->a, diagonal_of(step)), inverses, step->first);
    span_end(&mxp->system, queue);
  }
  if (step->in_my_rows && !is_last(mxp, step))
    broadcast(mxp, queue, step, INVERSE_OF_L, inverses.lower);
  if (step->in_my_columns && !is_last(mxp, step))
    broadcast(mxp, queue, step, INVERSE_OF_U, inverses.upper);
  gpu_event_record(queue, mxp->inverted);
}

static void make_panel(Mxp *mxp, Step *step, int kind) {
  bool is_l = kind == PANEL_OF_L;
  Region region = is_l ? l_of(mxp, step) : u_of(mxp, step);
  View home = view_of_region(mxp->factors, region);
  if (!view_empty(home)) {
    View inverse = received(mxp, step, is_l ? INVERSE_OF_U : INVERSE_OF_L);
    View rounded = packed(home, mxp->panel);
    span_begin(&mxp->system, BULK, PHASE_TRSM, step->first);
    gpu_narrow(BULK, &(Narrow){rounded, view_of_region(mxp->a, region)});
    (is_l ? solve_for_l : solve_for_u)(mxp, BULK, home, rounded, inverse);
    span_end(&mxp->system, BULK);
  }
  *(is_l ? &home.cols : &home.rows) = step->width;
  broadcast(mxp, BULK, step, kind, home);
}

static void make_panels(Mxp *mxp, Step *step) {
  gpu_event_await(BULK, mxp->inverted);
  make_panel(mxp, step, PANEL_OF_L);
  make_panel(mxp, step, PANEL_OF_U);
}

static Step *first_step(Mxp *mxp, int64_t first) {
  Step *step = assign_step(mxp, first);
  gpu_event_record(BULK, mxp->updated);
  make_inverses(mxp, step);
  make_panels(mxp, step);
  return step;
}

/* cuBLAS's FP16 products keep their SMs until they end, so a diagonal block runs beside
 * one only on some of its own. */
static void split_sms(const Mxp *mxp, bool wanted) {
  int share = gpu_tuning()->mixed_share;
  if (mxp->system.on_device && 3 * share < gpu_tuning()->multiprocessors)
    gpu_share_sms(sm_plan_split(wanted ? share : 0));
}

/* The flops of the update that last as long as a diagonal block beside it. */
static double flops_beside(const Mxp *mxp, const Step *step) {
  const Tuning *tuning = gpu_tuning();
  double order = (double)step->width;
  int share = tuning->mixed_share;
  if (!mxp->system.on_device) return 0;
  return (tuning->multiprocessors - share) *
         (order * tuning->mixed_column_flops + 2 * order * order * order / share);
}

/* Applies a step, and returns the next, made. */
static Step *advance(Mxp *mxp, const Step *step) {
  const SolverOptions *options = &mxp->system.options;
  Step *next = assign_step(mxp, step->first + step->width);
  Region diagonal = diagonal_of(next);
  Region regions[] = {u_of(mxp, next), l_of(mxp, next), rest_of(mxp, next)};
  Region *rest = &regions[2];
  /* On a grid, a share of the rest is done while the inverses are made and sent. */
  double meanwhile = options->p * options->q > 1 ? flops_of(step, *rest) / 3 : 0;
  received(mxp, step, PANEL_OF_L);
  received(mxp, step, PANEL_OF_U);
  announce(&mxp->system, "update");
  update(mxp, step, &diagonal, INFINITY);
  for (int i = 0; i < 3 && options->variant.depth == 0; i++)
    update(mxp, step, &regions[i], INFINITY);
  gpu_event_record(BULK, mxp->updated);

  bool overlaps =
      next->in_my_rows && next->in_my_columns && !is_last(mxp, next) && options->variant.depth > 0;
  double beside = overlaps ? flops_beside(mxp, next) : 0;
  split_sms(mxp, overlaps);
  for (int i = 0; i < 3; i++) beside = update(mxp, step, &regions[i], beside);
  make_inverses(mxp, next);
  split_sms(mxp, false);
  for (int i = 0; i < 3; i++) update(mxp, step, &regions[i], i < 2 ? INFINITY : meanwhile);
  make_panels(mxp, next);
  update(mxp, step, rest, INFINITY);
  return next;
}

static void end_sweep(Mxp *mxp) {
  for (int slot = 0; slot < 2; slot++) retire(mxp, &mxp->steps[slot]);
  wait_for_queue(&mxp->system, BULK, NULL);
}

static void factor_from(Mxp *mxp, int64_t first) {
  if (first >= mxp->order) return;
  const Step *step = first_step(mxp, first);
  while (!is_last(mxp, step) && system_status(&mxp->system) == SOLVER_OK) step = advance(mxp, step);
  end_sweep(mxp);
}

SolverStatus mxp_factor(Mxp *mxp) {
  factor_from(mxp, 0);
  announce_progress(&mxp->system, 1);
  return system_status(&mxp->system);
}

void mxp_sample_steps(System *system, int64_t first, int steps, Sample *sample) {
  Mxp *mxp = mxp_of(system);
  gpu_event_record(BULK, sample->marks[MARK_START]);
  const Step *step = first_step(mxp, first);
  /* No rank starts before all have their panels, or one would time its wait for the others. */
  retire(mxp, step);
  group_barrier(system->grid->all);
  gpu_event_record(BULK, sample->marks[MARK_FIRST]);
  for (int i = 0; i < steps && !is_last(mxp, step) && system_status(system) == SOLVER_OK; i++)
    step = advance(mxp, step);
  gpu_event_record(BULK, sample->marks[MARK_END]);
  end_sweep(mxp);
  sample->first = first;
  sample->end = step->first;
}

/* CUDA loads a kernel when a shape first needs it, which takes as long as many steps of a small
 * solve. The first step and the last few have nearly all the shapes. */
void mxp_preload_kernels(Mxp *mxp) {
  enum { LAST_BLOCKS = 8 };
  System *system = &mxp->system;
  int64_t blocks = LAST_BLOCKS * max64(system->options.p, system->options.q);
  int64_t first = max64(0, ceil_div(mxp->order, system->nb) - blocks) * system->nb;
  if (first > system->nb) mxp_sample_steps(system, 0, 1, &(Sample){0});
  factor_from(mxp, first);
}
