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
#define TUNED(type, name, value) type name;
#include "gpu/core/tuning_table.h"

  /* The sizes of partition (green context) that a panel may get; `shares` in the JSON. */
  int partition_sms[PARTITION_SIZES];
  /* For panels whose leaves choose the pivots, and for those whose hosts do; `fused_steps` and
   * `stepwise_steps` in the JSON. */
  Narrowing narrowing, host_pivot_narrowing;
  /* NB by the order of one rank's local matrix: under each of `sides`, and then for the rest. */
  int sides[SIZE_CLASSES - 1], mixed_sides[SIZE_CLASSES - 1]; /* the latter for HPL-MxP */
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
