/* The shape of each step of the LU: the choices that decide how well a panel hides behind an
 * update. It is a pure function of the sizes and the card, never of timing, so a solve repeats bit
 * for bit. */
#ifndef SOLVER_LU_SHAPE_H
#define SOLVER_LU_SHAPE_H

#include "hpl/solver/comm/group.h"
#include "hpl/solver/matrix/matrix.h"

enum { MAX_SECTIONS = 8 };

typedef enum {
  PIVOTS_LOCAL,   /* this rank has all rows, and a leaf kernel finds its pivots by itself */
  PIVOTS_ELECTED, /* the process column's leaf kernels stay resident, and exchange candidates */
  PIVOTS_BY_HOST, /* the hosts reduce each, between launches: on CPUs, and on time-sliced GPUs */
} Pivoting;

/* What the shapes depend on, besides the matrix's distribution. */
typedef struct {
  const Tuning *card;
  bool on_device, emulated;
  Pivoting pivoting;
  bool rows_travel; /* a panel's row swaps are messages within the process column */
  int depth;        /* of the look-ahead */

  /* Of this rank's GPU. */
  GpuSharing sharing; /* among the grid's ranks */
  int nccl_sms;       /* that NCCL's kernels may hold */
  /* The SMs that the driver has granted a partition (green context), or 0: for each of the card's
   * `partition_sms`, and for this rank's own on a card that several use under MPS. */
  int granted_sms[PARTITION_SIZES], rank_sms;
} Schedule;

/* A step factors the panel of global columns [first, first + width), and updates those to its
 * right. */
typedef struct {
  int64_t first;
  int width;
  /* Section i of the update is local columns [cuts[i], cuts[i + 1]). The look-ahead ends at
   * cuts[0]. */
  int64_t cuts[MAX_SECTIONS + 1];
  SmPlan sms;
  int panel_sms;  /* that the panel's kernels may use */
  bool exclusive; /* no update runs on those meanwhile */
  int swap_sms; /* that the next look-ahead's product leaves for the other columns' row swaps; or 0
                 */
} StepShape;

/* The step at a global column, in a sweep that ends at `end`: there it has no panel. An
 * `overlapped` panel is factored beside the update. */
StepShape step_shape(const Schedule *schedule, const Matrix *matrix, int64_t first, int64_t end,
                     bool overlapped);

/* How many sections an update has, and the most columns that one of them will ever have. */
int section_count(const Schedule *schedule, const Matrix *matrix);
int64_t widest_section(const Schedule *schedule, const Matrix *matrix, int section);
int64_t widest_look_ahead(const Schedule *schedule, const Matrix *matrix);

/* Before the first step: creates the green contexts that the shapes may use, and notes their sizes.
 * False if a panel needs SMs of its own and can have none. */
bool schedule_partition_gpu(Schedule *schedule);

/* Whether this rank's leaf kernels may spin while they wait for other ranks. */
bool schedule_allows_spinning(Schedule *schedule);

#endif
