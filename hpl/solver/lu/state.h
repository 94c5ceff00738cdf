/* The state of the pivoted LU, and the tasks that sweep.c puts together. For the files of lu/
 * only. */
#ifndef SOLVER_LU_STATE_H
#define SOLVER_LU_STATE_H

#include "hpl/solver/comm/transfer.h"
#include "hpl/solver/lu/lu.h"
#include "hpl/solver/lu/pivots.h"
#include "hpl/solver/lu/shape.h"

/* A panel's ipiv as a permutation: lists of up to NB rows, for gathers and scatters that do laswp
 * in parallel. */
typedef struct {
  /* For each of the panel's top rows; see TracePivots. */
  int32_t *sources, *targets;
  /* Where rows travel between ranks, these four steer the moves. */
  int32_t *my_pivot_rows; /* the local rows that this rank contributes to U */
  int32_t *u_order;       /* where each row of U lies among the rows that have arrived */
  int32_t *given_rows;    /* the displaced top rows, in the order of their new owners */
  int32_t *taken_rows;    /* the local rows that receive those that come to this rank */
} RowLists;

enum { ROW_LISTS = sizeof(RowLists) / sizeof(int32_t *) }; /* they lie one after another */

/* Global columns [first, first + width), from the diagonal down, as this process row sees them. */
typedef struct {
  int64_t first;
  int width;
  bool mine;          /* this process column factors it */
  bool diagonal;      /* this process row holds its top rows */
  int64_t top, below; /* the local rows at `first` and at `first + width` */

  int32_t *pivots; /* relative to `first`; heads the broadcast message */
  double *storage; /* the rest of the message */
  View columns;    /* column-major: the diagonal block, then this process row's rows below it */
  double *block;   /* a row-major copy of the diagonal block */
  View l1;         /* the diagonal block in the storage order that HPL.dat asks for */
  Transfer *broadcast;
  int32_t *host_pivots;      /* where the host chooses them */
  SmReservation reservation; /* the SMs that the update leaves for it */

  /* Made when the panel is prepared. */
  bool prepared;
  View inverses;   /* of its diagonal blocks, where the solver `inverts` */
  int32_t *unsafe; /* a flag for each of those, with a `general` matrix; else NULL */
  RowLists lists, host_lists;
  int *u_starts, *displaced_starts; /* where each process row's rows start in the two messages */

  GpuEvent *updated;       /* its columns are up to date, and its memory is no longer in use */
  GpuEvent *may_broadcast; /* the root has factored it; a receiver's buffer is free */
  GpuEvent *ready;         /* it is prepared */
} Panel;

/* Some local columns, on their way through the update by one panel. The columns right of the next
 * panel are cut into several sections, so that one's arithmetic covers another's traffic. */
typedef struct {
  Panel *panel;        /* NULL once all its work is queued */
  int64_t first, end;  /* its local columns, now or last */
  View columns;        /* all their local rows */
  unsigned depends_on; /* a bit for each section that last updated some of them */

  /* A row of blocks takes much memory, so two buffers hold four things. Each pair shares
   * one, and the first of it is finished with before the second is written. */
  double *buffers[2];
  View displaced, pivot_rows; /* top rows bound for their new owners; the pivot rows in order */
  View arrived, u_copy; /* the pivot rows by owner; U on a rank whose matrix has no place for it */

  /* See slices.c. Then pivot_rows and arrived are this rank's slice alone, that slice of U takes
   * the place of `arrived`, and u_copy that of pivot_rows. */
  bool sliced, slice_is_solved;

  Transfer *exchange;
  bool swapped;     /* its exchanges were queued early, beside the look-ahead */
  GpuEvent *packed; /* what it sends, or has swapped early, is in the buffers */
  GpuEvent *done;   /* its columns are updated */
} Section;

/* The first four serve the update's queue, and the last two the panel's. */
enum { BEFORE, AFTER, ROW_PANEL, PRODUCT, PANEL_U, PANEL_L, VERIFIER_SUMS };

typedef struct {
  double *probe;
  Sums sums[VERIFIER_SUMS];
  CheckState *state, *host_state;
  GpuEvent *fetched; /* the latest copy of `state` to `host_state` has ended */
  bool has_stopped;
} Verifier;

struct Lu {
  System system;
  bool owns_matrix;

  Schedule schedule;
  StepShape shape; /* of the step that is being queued */
  bool inverts;    /* U is solved for by products, at twice the rate of cublasDtrsm */
  bool slices;     /* the process rows share that solve, where a section is wide enough */

  Panel *panels; /* a ring of depth + 1 */
  Section ahead; /* the next panel's columns */
  Section sections[MAX_SECTIONS];
  int section_count;
  Section *deferred;       /* the last section, whose rows wait for update_send_deferred */
  SmReservation swap_sms;  /* that the look-ahead's product leaves for the other columns' swaps */
  GpuEvent *swap_sms_free; /* that product is about to start */

  PivotExchange pivot_exchange;
  PivotOffer *offer;
  Transfer *diagonal_block;
  GpuEvent *block_packed;
  int32_t *saved_pivots; /* each counted from its panel's first row: for later slabs, or for L */
  int32_t *kept_pivots;  /* on the host, for lu_pivots */
  Verifier verifier;
};

/* Makes this the shape of the work that is queued from now on. */
static inline SmReservation take_shape(Lu *lu, StepShape shape) {
  lu->shape = shape;
  return lu->system.on_device ? gpu_share_sms(shape.sms) : (SmReservation){0};
}

/* factor.c: getrf of panel->columns with the process column, which fills in the pivots. */
void panel_factor(Lu *lu, Panel *panel, const IdleWork *meanwhile);
/* Makes one call of each shape that panel_factor would make, on whatever the panel holds. */
void panel_preload(Lu *lu, Panel *panel);

/* swap.c: laswp. Planning is once a panel. Then each section's rows set off, and end as its
 * pivot_rows. */
void swap_plan(Lu *lu, Panel *panel);
void swap_begin(Lu *lu, Section *section);
void swap_finish(Lu *lu, Section *section);
/* Does swap_finish's work ahead of time, on the swap_sms. */
void swap_early(Lu *lu, Section *section);

/* slices.c. For sections of so many columns: the size of buffers[1], and whether every process row
 * gets a slice. */
double slices_doubles(const System *system, int64_t cols);
bool slices_fit(const System *system, int64_t cols);
/* A process row's slice: within a matrix that is as wide as the section, and in buffers[1]. */
View slice_within(const System *system, View whole, int owner);
View slice_buffer(const System *system, const Section *section, int owner);
/* What one process row sends another: its pivot rows in the other's slice; later its slice of U. */
View slice_message(const System *system, const Section *section, int from, int to);
void slices_add_messages(const System *system, const Section *section);
/* Once this rank's solve is queued; and once the others' slices of U have arrived. */
void slices_send_u(const Lu *lu, Section *section);
void slices_join(const Lu *lu, const Section *section, View u);

/* panel.c. A place in the ring is assigned to a step once the panel's columns are queued for their
 * last update. Its process column loads it from the matrix, factors it and broadcasts it. Every
 * rank prepares it before its first use: lists the rows to swap, and inverts its diagonal
 * blocks. */
void panel_assign(Lu *lu, Panel *panel, const StepShape *shape);
void panel_load(Lu *lu, Panel *panel);
void panel_factor_and_send(Lu *lu, Panel *panel, const IdleWork *meanwhile);
void panel_prepare(Lu *lu, Panel *panel);

/* update.c. Applies a panel to the columns of the next step's panel. */
void update_ahead(Lu *lu, Panel *panel, const StepShape *next);
/* Starts applying it to the sections of the step's shape. By the end of update_finish all of that
 * is queued; until then, the idle work queues the sections whose rows have arrived. */
void update_begin(Lu *lu, Panel *panel);
/* NCCL passes messages in the order of the program, and the last section's can set off only when
 * the update before is over. The next panel's diagonal block must not wait behind them, so they are
 * deferred until this. With slices it also waits for the rows, and queues this rank's solves. */
void update_send_deferred(Lu *lu);
IdleWork update_idle_work(Lu *lu);
void update_finish(Lu *lu);
/* Swaps the rows of the resident columns left of a panel, whose swaps are planned, as getrf
 * does. */
void update_left(Lu *lu, Panel *panel);
/* Makes the sections' calls of cuBLAS on zeros, except for their one large product each. */
void update_preload(Lu *lu, Panel *panel);

/* keep.c: with keep_factors, these leave L and the pivots as getrf does. The first is for each
 * panel once its update is queued, and the second for the end. */
void keep_step(Lu *lu, Panel *panel);
void keep_finish(Lu *lu);

#endif
