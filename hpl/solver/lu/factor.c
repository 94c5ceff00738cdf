/* Factors a panel by recursion, as getrf2 does. RFACT, NDIV, NBMIN and PFACT all steer one
 * function. The recursion ends at leaves: a few columns, which on a GPU one kernel factors. */
#include "hpl/solver/lu/state.h"

#include "hpl/solver/lu/verify.h"
#include "hpl/solver/matrix/algebra.h"

#include <float.h>
#include <math.h>

typedef struct {
  Lu *lu;
  Panel *panel;
  const IdleWork *meanwhile;
  PanelRows places;
  View rows; /* what is exchanged: the columns, and the one that verifies them */
  Pivoting pivoting;
  bool preloading;
  bool as_getf2; /* see factor_column_as_getf2 */
  bool in_runs;  /* the recursion ends at runs of leaves, which make their own updates */
  int leaf;      /* the most columns at which it ends */
} Factoring;

/* The opposite of relative_row; -1 for a row of another rank. */
static int64_t panel_row(const Factoring *f, int64_t relative) {
  const Panel *panel = f->panel;
  Axis rows = f->lu->system.matrix.rows;
  if (relative < panel->width) return relative;
  if (axis_owner(rows, panel->first + relative) != rows.me) return -1;
  return axis_count(rows, panel->first + relative) - panel->below + panel->width;
}

/* The one exchange that a column costs: afterwards every rank's offer is the pivot row. */
static int64_t agree_on_pivot(const Factoring *f, int column) {
  Lu *lu = f->lu;
  PivotOffer *offer = lu->offer;
  size_t bytes = sizeof *offer + (size_t)f->rows.cols * sizeof(double);
  wait_for_queue(&lu->system, GPU_QUEUE_PANEL, f->meanwhile);
  bool sane = offer->row >= column && offer->row < f->panel->columns.rows;
  offer->row = sane ? relative_row(&f->places, (int32_t)offer->row) : -1;
  int messages =
      group_allreduce(lu->system.grid->column, offer, bytes, keep_better_offer, f->meanwhile);
  count_pivot_traffic(&lu->system, messages, messages * (double)bytes);
  return max64(offer->row, column);
}

static void factor_leaf_by_columns(const Factoring *f, int first, int end) {
  const Panel *panel = f->panel;
  FactorStep step = {.panel = f->rows, .offer = f->lu->offer, .column = first, .end = end};
  for (int next = first; next <= end; next++) {
    step.search = next < end;
    step.first_candidate = panel->diagonal ? next : panel->width;
    gpu_factor_step(GPU_QUEUE_PANEL, &step);
    if (!step.search) break;
    int64_t pivot = agree_on_pivot(f, next);
    panel->host_pivots[next] = (int32_t)pivot;
    step.eliminate = true;
    step.column = next;
    step.vacated = panel_row(f, pivot);
  }
}

/* Through a vector that the LU has no other use for. */
static void swap_panel_rows(const Factoring *f, int64_t one, int64_t other) {
  View rows = view_transposed(f->rows);
  View held = view_vector(f->lu->system.x, rows.rows);
  copy_column(GPU_QUEUE_PANEL, held, view_cols(rows, one, 1));
  copy_column(GPU_QUEUE_PANEL, view_cols(rows, one, 1), view_cols(rows, other, 1));
  copy_column(GPU_QUEUE_PANEL, view_cols(rows, other, 1), held);
}

/* Unlike in the leaves, a NaN below the diagonal is never chosen, and a pivot whose
 * reciprocal might overflow is divided by. The host works on a copy of the column. */
static void factor_column_as_getf2(const Factoring *f, int column) {
  System *system = &f->lu->system;
  int64_t count = f->rows.rows - column;
  double *home = view_at(f->rows, column, column);
  double *x = system->pinned;
  gpu_copy_bytes(GPU_QUEUE_PANEL, x, home, (size_t)count * sizeof *x);
  wait_for_queue(system, GPU_QUEUE_PANEL, f->meanwhile);
  int64_t best = 0;
  for (int64_t i = 1; i < count; i++)
    if (fabs(x[i]) > fabs(x[best])) best = i;
  double pivot = x[best];
  x[best] = x[0];
  x[0] = pivot;
  if (fabs(pivot) >= DBL_MIN) {
    double reciprocal = 1 / pivot;
    for (int64_t i = 1; i < count; i++) x[i] *= reciprocal;
  } else if (pivot != 0) {
    for (int64_t i = 1; i < count; i++) x[i] /= pivot;
  }
  f->panel->host_pivots[column] = (int32_t)(column + best);
  if (best > 0) swap_panel_rows(f, column, column + best);
  gpu_copy_bytes(GPU_QUEUE_PANEL, home, x, (size_t)count * sizeof *x);
}

/* A panel is many launches, so the host looks after its other work between leaves. */
static void factor_leaf(const Factoring *f, int first, int end) {
  const System *system = &f->lu->system;
  if (f->as_getf2) {
    factor_column_as_getf2(f, first);
    return;
  }
  FactorLeaf leaf = {
      .panel = f->rows, .pivots = f->panel->pivots, .first = first, .width = end - first};
  if (f->pivoting == PIVOTS_LOCAL)
    (f->in_runs ? gpu_factor_leaves : gpu_factor_leaf)(GPU_QUEUE_PANEL, &leaf);
  if (f->pivoting == PIVOTS_ELECTED) pivots_factor_leaf(&f->lu->pivot_exchange, leaf);
  if (f->pivoting == PIVOTS_BY_HOST) factor_leaf_by_columns(f, first, end);
  if (!system->on_device || f->preloading) return;
  transfers_progress(system->comm);
  f->meanwhile->poll(f->meanwhile->context);
}

typedef struct {
  int64_t first, end;
} Range;

static View block(View a, Range rows, Range cols) {
  return view_block(a, rows.first, cols.first, rows.end - rows.first, cols.end - cols.first);
}

/* Turns the rows of finished columns into rows of U, in the columns `cols`. */
static void solve_rows(View a, Range finished, Range cols) {
  solve_unit_lower(GPU_QUEUE_PANEL, block(a, finished, finished), block(a, finished, cols));
}

static void eliminate(View a, Range finished, Range rows, Range cols) {
  subtract_product(GPU_QUEUE_PANEL, block(a, rows, cols), block(a, rows, finished),
                   block(a, finished, cols));
}

/* Factors columns that are up to date with all those to their left. Whole rows of the panel are
 * exchanged as soon as a pivot is known. */
static void factor_columns(const Factoring *f, Range all) {
  const SolverOptions *options = &f->lu->system.options;
  View a = f->panel->columns;
  int64_t width = all.end - all.first;
  if (width <= f->leaf) {
    factor_leaf(f, (int)all.first, (int)all.end);
    return;
  }
  /* On a GPU the leaf takes the place of NBMIN and PFACT. */
  int64_t smallest = f->lu->system.on_device ? f->leaf : options->variant.nbmin;
  int order = width > smallest ? options->variant.rfact : options->variant.pfact;
  int64_t size = width > smallest ? round_up(ceil_div(width, options->variant.ndiv), smallest) : 1;

  for (int64_t first = all.first; first < all.end; first += size) {
    Range piece = {first, min64(first + size, all.end)};
    Range left = {all.first, piece.first};
    Range right = {piece.end, all.end};
    if (order == LEFT_LOOKING) solve_rows(a, left, piece);
    if (order != RIGHT_LOOKING) eliminate(a, left, (Range){piece.first, a.rows}, piece);
    if (first == all.first || !f->preloading) factor_columns(f, piece);
    if (order == CROUT) eliminate(a, left, piece, right);
    if (order != LEFT_LOOKING) solve_rows(a, piece, right);
    if (order == RIGHT_LOOKING) eliminate(a, piece, (Range){piece.end, a.rows}, right);
  }
}

/* All ranks of the process column must take the same leaves. Where the panel is too tall for a
 * resident one on any of them, the hosts choose the pivots. */
static void choose_leaf(Factoring *f) {
  const System *system = &f->lu->system;
  f->leaf = 1;
  if (f->as_getf2) f->pivoting = PIVOTS_BY_HOST;
  if (!system->on_device || f->as_getf2) return;
  if (f->pivoting == PIVOTS_LOCAL && f->lu->shape.exclusive) {
    f->leaf = gpu_leaves_width(GPU_QUEUE_PANEL, f->rows.rows);
    f->in_runs = f->leaf > 0;
  }
  if (f->pivoting != PIVOTS_BY_HOST && !f->in_runs) {
    f->leaf = (int)group_min(system->grid->column,
                             gpu_leaf_shape(f->lu->shape.panel_sms, f->rows.rows).width);
    if (f->leaf == 0) f->pivoting = PIVOTS_BY_HOST;
  }
  if (f->pivoting == PIVOTS_BY_HOST) f->leaf = GPU_STEP_WIDTH;
}

static Factoring factoring_of(Lu *lu, Panel *panel, const IdleWork *meanwhile, bool as_getf2) {
  const System *system = &lu->system;
  Factoring f = {
      .lu = lu,
      .panel = panel,
      .meanwhile = meanwhile,
      .places = {system->matrix.rows, panel->first, panel->below, panel->width, panel->diagonal},
      .rows = view_cols(panel->columns, 0, panel->width + system->options.verify),
      .pivoting = lu->schedule.pivoting,
      .as_getf2 = as_getf2};
  lu->pivot_exchange.election.rows = f.places;
  choose_leaf(&f);
  return f;
}

void panel_preload(Lu *lu, Panel *panel) {
  Factoring f = factoring_of(lu, panel, NULL, false);
  f.preloading = true;
  factor_columns(&f, (Range){0, panel->width});
}

static void factor_panel(Lu *lu, Panel *panel, const IdleWork *meanwhile, bool as_getf2) {
  Factoring f = factoring_of(lu, panel, meanwhile, as_getf2);
  verify_before_panel(lu, panel);
  factor_columns(&f, (Range){0, panel->width});
  verify_after_panel(lu, panel);
  if (f.pivoting == PIVOTS_BY_HOST)
    gpu_copy(GPU_QUEUE_PANEL, view_list(panel->pivots, panel->width),
             view_list(panel->host_pivots, panel->width));
}

/* The leaves multiply by reciprocals, and take any NaN in a column for its pivot. So they have done
 * what getf2 does only if no pivot is subnormal, infinite or NaN. */
static bool has_abnormal_pivot(System *system, const Panel *panel) {
  copy_diagonal(GPU_QUEUE_PANEL, system->pinned, view_rows(panel->columns, 0, panel->width));
  wait_for_queue(system, GPU_QUEUE_PANEL, matrix_idle_work(&system->matrix));
  for (int i = 0; i < panel->width && system_status(system) == SOLVER_OK; i++)
    if (system->pinned[i] != 0 && !isnormal(system->pinned[i])) return true;
  return false;
}

/* The matrix still has the panel's columns as they were, so a GPU can try the fast way first. */
void panel_factor(Lu *lu, Panel *panel, const IdleWork *meanwhile) {
  System *system = &lu->system;
  bool must_match_getf2 = system->options.general && system->options.p == 1;
  factor_panel(lu, panel, meanwhile, must_match_getf2 && !system->on_device);
  if (!must_match_getf2 || !system->on_device || !has_abnormal_pivot(system, panel)) return;
  matrix_fetch(&system->matrix, GPU_QUEUE_PANEL, panel->columns, panel->top,
               axis_count(system->matrix.cols, panel->first));
  factor_panel(lu, panel, meanwhile, true);
}
