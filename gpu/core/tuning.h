/* Every figure that steers speed and not correctness. The JSON record `run` echoes them.
 *
 * The defaults are an H100's, and a card's row overrides the rates and the choice of engines. It
 * must not override what shapes a step or a message, NB included: each rank works that out for
 * itself, and the ranks of a grid must agree on it whatever their cards. */
#ifndef GPU_CORE_TUNING_H
#define GPU_CORE_TUNING_H

#include "gpu/core/card.h"

/* Near the end of a solve a step's width is halved, down to `narrowest`, while a rank's part of the
 * trailing matrix is less than `steps_left` steps wide. */
typedef struct {
  int narrowest, steps_left;
} Narrowing;

enum { PARTITION_SIZES = 3, SIZE_CLASSES = 4 };

/* The kinds of solve that have an NB of their own. */
enum {
  NB_CPU,
  NB_OFFLOAD,
  NB_ONE_GPU,
  NB_SEVERAL_GPUS,
  NB_EMULATED,
  NB_MIXED_ONE_GPU,
  NB_MIXED_SEVERAL_GPUS,
  NB_KINDS
};

typedef struct {
  int multiprocessors;
  /* What one SM does in a second: flops of an update and of a panel, and bytes. */
  double update_flops, panel_flops, bytes;
  /* A column that is pivoted through the host: its round trip, and its bytes for each row. */
  double column_seconds, column_bytes;
  /* A product of depth k runs at about k / (k + overhead) of the rate of a deep one. FP16 products
   * count as emulated. */
  double depth_overhead, own_depth_overhead, emulated_depth_overhead, cpu_depth_overhead;

  /* The sizes of partition (green context) that a panel may get; `shares` in the JSON. A panel
   * whose leaves choose their own pivots gets the largest, once it has at most `short_panel` rows
   * and the update beside it at most `short_update` columns. */
  int partition_sms[PARTITION_SIZES];
  int short_panel, short_update;
  /* For such panels, and where the hosts choose the pivots; `fused_steps` and `stepwise_steps` in
   * the JSON. */
  Narrowing narrowing, host_pivot_narrowing;

  int rehearsed_rows; /* taller panels than this take kernels that the warm-up has not loaded */
  int sections;       /* the blocks of columns that overlap their laswp with the update */
  int tile;           /* sections are whole multiples of this wide */
  int cpu_section_columns; /* a CPU's sections are about this wide */
  int align;               /* in doubles: cuBLAS is fastest on lines of whole multiples of it */
  int bounce_doubles;      /* a split matrix crosses the bus in runs of this size */

  double even_product; /* from this m n k on, misaligned edges get calls of their own */
  /* Our own DGEMM takes products of this depth that have this many tiles for each SM,
   * and fill this share of them. */
  int own_least_depth, own_least_waves;
  double own_least_fill;
  /* Emulation takes products of this depth whose result has this many rows and columns. Residues
   * cost in proportion to the operands, and rebuilding to the result, so thinner ones lose. */
  int emulated_least_depth, emulated_least_side;
  int least_spare;       /* the SMs that it leaves a panel, unless the leaves need more */
  int swap_spare;        /* and those that it leaves the laswp of a 1 x 1 grid */
  int turn_depth;        /* SmPlan's usual yield_depth on a grid */
  int most_halved_solve; /* the most right-hand sides for our recursive trsm */

  /* HPL-MxP. A diagonal block has `mixed_share` SMs, and each of its columns lasts as
   * long as one SM takes for `mixed_column_flops` of an update. */
  int mixed_share;
  double mixed_column_flops;
  int mixed_strip; /* a triangle is multiplied in strips of this width */
  double mixed_piece, nccl_mixed_piece,
      cpu_mixed_piece;               /* the most flops of one product of an update */
  int mixed_sides[SIZE_CLASSES - 1]; /* in place of `sides` */

  /* NB by the order of one rank's local matrix: under each of `sides`, and then for the rest. */
  int sides[SIZE_CLASSES - 1];
  int block_sizes[NB_KINDS][SIZE_CLASSES];
} Tuning;

extern const Tuning DEFAULT_TUNING;
Tuning tuning_for(const CardModel *model, int sms);

/* The open GPU's, or without one the default. */
const Tuning *gpu_tuning(void);

/* For a plan: while no GPU is open, the tuning is this model's. */
void gpu_assume_card(const CardModel *model);

/* NB of one of the NB_KINDS, where one rank's share of the matrix has this order. */
int tuned_block_size(const Tuning *tuning, int kind, double side);

#endif
