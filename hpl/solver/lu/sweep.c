/* The order of the work: a right-looking LU with look-ahead, for any grid.
 *
 * Why it cannot deadlock. With DEPTH d, the step that makes panel k queues these tasks in order:
 *
 *   task                                    runs on  waits for
 *   1 prepare a pending panel, at first use ROWS     its broadcast: 8 of an earlier step
 *   2 laswp it in panel k's columns         links    1; their last update
 *   3 update those columns                  BULK     2      (1 to 3 for each of k - d .. k - 1)
 *   4 retire panel k - d - 1                host     its 1; its 8, this rank's sends included
 *   5 laswp panel k - d in the sections     links    its 1; each section's last update
 *   6 broadcast panel k's diagonal block    links    3      (ahead of the last section's 5)
 *   7 factor panel k                        PANEL    3; 6; 7 on the rest of the process column
 *   8 broadcast it along the process row    links    7 on the root; 4 on each receiver
 *   9 update the sections by panel k - d    BULK     5
 *  10 laswp it in L, if that is kept        links    9
 *
 * Where the process rows share the solve for U (slices.c), the hosts wait for the end of 2 before
 * 3, and of every 5 between 6 and 7. Each then solves for its slice and starts an allgather, which
 * 3 or 9 waits for. That may be in flight while a leaf spins; hosts only poll it until 7 is queued.
 *
 * With d = 0 there is no 2 or 3, and 1, 5, 9 and 10 follow 8. A section's 9 may be queued as soon
 * as its 5 is over, which is all that it waits for. The collectives have their places too: in 7 the
 * process column agrees on the leaf width, and perhaps on each pivot (factor.c), and after 10 the
 * grid may agree to stop (verify.c).
 *
 * All ranks have the same tasks, because widths and sections (shape.c) depend only on the sizes, on
 * the pivoting that lu_open agrees, and on tuning that no model of card changes (tuning.h). A task
 * waits only for earlier ones, or for itself on other ranks. So the grid's earliest unfinished task
 * can run, if it gets what else it needs:
 *
 * - Hosts. A host blocks only in wait.h, which keeps all its transfers moving, and only for a task
 *   that it has already queued. Every rank lists a transfer's messages in one order (transfer.h).
 * - SMs. Only 7 and NCCL wait on the GPU for other work. A product always ends: its blocks wait for
 *   each other only briefly, and one whose reserved SMs are never released finishes on the others.
 *   A leaf's blocks are launched cooperatively, so they run together or not at all, and
 *   gpu_leaf_shape sizes a leaf to leave NCCL's SMs free. Ranks on one card each have a partition
 *   for their leaves, or else their leaves wait for no other rank (shape.c).
 * - CUDA calls that block their host until the GPU is idle, as a kernel's first launch may. No such
 *   call is made while a leaf needs this host (pivots.c), nor NCCL's kernel (comm/mpi/nccl.c). A
 *   leaf that elects only through peers needs nothing more of this host: the others have all had 6,
 *   and agreed on the leaf width. */
#include "hpl/solver/lu/state.h"

#include "hpl/solver/comm/wait.h"
#include "hpl/solver/lu/verify.h"
#include "hpl/solver/matrix/substitute.h"

#include <math.h>

/* How far a sweep has come. Panels [applied, made) are pending: they are factored, but have been
 * applied only to the columns of later panels. */
typedef struct {
  int64_t made, applied;
} Sweep;

static Panel *panel_of(const Lu *lu, int64_t step) {
  return &lu->panels[step % (lu->schedule.depth + 1)];
}

/* The flops of applying the first k columns' panels to the first `end` columns. */
static double flops_of(double n, double k, double end) {
  k = fmin(k, end);
  return k * (2 * n * end - (n + end) * k + 2.0 / 3.0 * k * k);
}

static void report_progress(const Lu *lu, int64_t column) {
  const Matrix *matrix = &lu->system.matrix;
  double n = (double)matrix->order;
  double k = (double)column;
  double begin = (double)(slab_begin(matrix) * matrix->cols.procs);
  double end = fmin(n, (double)slab_global_end(matrix));
  double done = flops_of(n, begin, begin) + flops_of(n, k, end) - flops_of(n, k, begin);
  announce_progress(&lu->system, done / flops_of(n, n, n));
}

/* Waits until a panel has been sent and prepared, so that its place can take another. This also
 * keeps the host from queueing more than a few steps ahead of the device. */
static void retire(Lu *lu, Panel *panel) {
  announce(&lu->system, "broadcast");
  wait_for_transfer(panel->broadcast, NULL);
  announce(&lu->system, "update");
  wait_for_event(lu->system.comm, panel->ready, matrix_idle_work(&lu->system.matrix));
}

/* The device runs behind the host. Once a panel has retired, the updates are known to be done up to
 * `depth` panels before it. */
static void count_step(const Lu *lu, const Sweep *sweep, const Panel *retired) {
  int64_t behind = (int64_t)lu->schedule.depth * retired->width;
  report_progress(lu, sweep->made > lu->schedule.depth ? max64(0, retired->first - behind) : 0);
}

/* Applies the oldest pending panel to the columns that the step's shape updates. */
static void apply_oldest(Lu *lu, Sweep *sweep) {
  Panel *oldest = panel_of(lu, sweep->applied++);
  update_begin(lu, oldest);
  update_finish(lu);
  keep_step(lu, oldest);
}

/* Makes the panel at a global column, and returns the column after it. */
static int64_t step(Lu *lu, Sweep *sweep, int64_t first, int64_t end) {
  int depth = lu->schedule.depth;
  bool overlaps = depth > 0 && sweep->made - sweep->applied == depth;
  StepShape shape = step_shape(&lu->schedule, &lu->system.matrix, first, end, overlaps);
  Panel *next = panel_of(lu, sweep->made);

  /* Look ahead: bring the panel's columns up to date before all others. */
  for (int64_t pending = sweep->applied; pending < sweep->made; pending++)
    update_ahead(lu, panel_of(lu, pending), &shape);

  retire(lu, next);
  count_step(lu, sweep, next);
  panel_assign(lu, next, &shape);

  /* Factor and broadcast it, beside the oldest pending panel's update if DEPTH of them wait. */
  IdleWork updating = update_idle_work(lu);
  if (overlaps) update_begin(lu, panel_of(lu, sweep->applied++));
  panel_load(lu, next);
  update_send_deferred(lu);
  panel_factor_and_send(lu, next, &updating);
  update_finish(lu);
  if (overlaps) keep_step(lu, panel_of(lu, sweep->applied - 1));
  sweep->made++;

  if (depth == 0) apply_oldest(lu, sweep);
  return first + shape.width;
}

/* From here on no panel runs, and the columns from `end` on are updated. */
static void take_last_shape(Lu *lu, int64_t end) {
  take_shape(lu, step_shape(&lu->schedule, &lu->system.matrix, end, end, false));
}

static void end_sweep(Lu *lu) {
  for (int slot = 0; slot <= lu->schedule.depth; slot++) retire(lu, &lu->panels[slot]);

  /* Whatever comes next needs the last panel's diagonal block of U. */
  gpu_event_record(GPU_QUEUE_PANEL, lu->system.marker);
  gpu_event_await(GPU_QUEUE_BULK, lu->system.marker);
}

/* Applies the panels of global columns [first, end) to the resident slab. Those that lie in earlier
 * slabs are factored already, and only broadcast again. */
static void sweep_columns(Lu *lu, int64_t first, int64_t end) {
  Sweep sweep = {0};
  while (first < end && system_status(&lu->system) == SOLVER_OK) {
    first = step(lu, &sweep, first, end);
    if (verify_stops(lu, sweep.made, first)) break;
  }
  take_last_shape(lu, end);
  while (sweep.applied < sweep.made) apply_oldest(lu, &sweep);
  end_sweep(lu);
}

void lu_sample_steps(System *system, int64_t first, int steps, Sample *sample) {
  Lu *lu = (Lu *)system;
  int64_t end = min64(system->matrix.order, slab_global_end(&system->matrix));
  const int applied[MARKS] = {0, 1, 1 + steps};
  int64_t reached[MARKS];
  Sweep sweep = {0};
  verify_reset(lu);
  for (int mark = 0; mark < MARKS; mark++) {
    while (sweep.applied < applied[mark] && first < end && system_status(system) == SOLVER_OK)
      first = step(lu, &sweep, first, end);
    gpu_event_record(GPU_QUEUE_BULK, sample->marks[mark]);
    reached[mark] = sweep.applied < sweep.made ? panel_of(lu, sweep.applied)->first : first;
  }
  take_last_shape(lu, end);
  /* The pending panels are not applied, but the SMs that were reserved for them must come back. */
  for (int64_t pending = sweep.applied; pending < sweep.made; pending++)
    panel_prepare(lu, panel_of(lu, pending));
  end_sweep(lu);
  sample->first = reached[MARK_FIRST];
  sample->end = reached[MARK_END];
}

/* The caller of an Arrival may take the finished slab at once. */
static void fetch_next_slab(System *system) {
  if (system->matrix.arrival) wait_for_queue(system, GPU_QUEUE_BULK, &system->matrix.arrival->feed);
  span_begin(system, GPU_QUEUE_BULK, PHASE_SLABS, slab_global_end(&system->matrix));
  matrix_next_slab(&system->matrix);
  span_end(system, GPU_QUEUE_BULK);
  announce(system, "slab exchange");
  wait_for_queue(system, GPU_QUEUE_BULK, matrix_idle_work(&system->matrix));
}

/* A matrix that is all on the device is one slab. */
SolverStatus lu_factor(Lu *lu) {
  const Matrix *matrix = &lu->system.matrix;
  verify_reset(lu);
  for (int slab = 0; slab < matrix->slabs; slab++) {
    if (slab > 0) fetch_next_slab(&lu->system);
    sweep_columns(lu, 0, min64(matrix->order, slab_global_end(matrix)));
    if (lu->verifier.has_stopped) return SOLVER_CHECK_FAILED;
  }
  keep_finish(lu);
  return system_status(&lu->system);
}

SolverStatus lu_back_substitute(Lu *lu) {
  System *system = &lu->system;
  if (system->matrix.n != system->matrix.m + 1) return SOLVER_BAD_OPTIONS;
  announce(system, "back substitution");
  span_begin(system, GPU_QUEUE_BULK, PHASE_BACKSOLVE, system->matrix.m);
  back_substitute(system);
  span_end(system, GPU_QUEUE_BULK);
  return system_status(system);
}
