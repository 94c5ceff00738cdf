/* How the streams share the GPU's SMs. Stream priority is not enough: a small kernel must still
 * wait for a running product's tile to end, and our own FP64 and INT8 products are persistent
 * kernels, which hold their SMs to the end. */
#ifndef GPU_CORE_SM_PLAN_H
#define GPU_CORE_SM_PLAN_H

#include "gpu/core/operations.h"
#include "gpu/core/queue.h"

/* A green context. The card is split into `groups` of `size` SMs, and this is the one at `index`;
 * for an index of `groups`, it is the rest. A size of 0 is the whole card. */
typedef struct {
  int size, groups, index;
} GpuPart;

/* All zeros lets every stream use the whole card. */
typedef struct {
  GpuPart panel; /* where GPU_QUEUE_PANEL runs */
  GpuPart bulk;  /* where GPU_QUEUE_BULK and GPU_QUEUE_NETWORK run */
  /* For persistent kernels on GPU_QUEUE_BULK. They leave `reserved` SMs idle until gpu_release_sms.
   * And each block exits, for another to go on, whenever its tiles' depths add up to `yield_depth`,
   * which lets kernels with priority in; 0 for never. */
  int reserved, yield_depth;
} SmPlan;

/* Our DGEMM keeps its blocks in step in products of the first depth or more, if it yields no more
 * often than the second says. That is for letting short kernels in: beside one that holds its SMs,
 * the blocks would wait in vain. */
enum { LOCKSTEP_DEPTH = 2048, RARE_YIELD_DEPTH = 1 << 18 };

/* So many SMs for the panel alone, and the rest for the update. */
static inline SmPlan sm_plan_split(int panel_sms) {
  return (SmPlan){.panel = {panel_sms, 1, 0}, .bulk = {panel_sms, 1, 1}};
}

/* Creates a plan's green contexts and their streams, which is slow the first time. Returns the SMs
 * that the panel then has, or 0 if the driver cannot partition the card so. */
int gpu_prepare_sms(SmPlan plan);

typedef struct {
  bool held; /* false if no SMs were reserved, as on a card without our persistent kernels */
  uint8_t number;
} SmReservation;

/* Later work follows this plan, and each stream stays in order. Where the driver cannot make its
 * green contexts, the streams stay where they were. */
SmReservation gpu_share_sms(SmPlan plan);

/* Gives the reserved SMs to the running product once the stream has come here. */
void gpu_release_sms(GpuQueue queue, SmReservation *reservation);

/* The device implements these two, like those of device.h. For a stream with so many SMs. */
LeafShape gpu_leaf_shape(int sms, int64_t rows);
/* The most columns for gpu_factor_leaves on the SMs that the stream has now, in a panel of this
 * height; 0 if it cannot run. */
int gpu_leaves_width(GpuQueue queue, int64_t rows);

#endif
