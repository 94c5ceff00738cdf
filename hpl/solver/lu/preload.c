/* CUDA loads a kernel lazily, when a shape first needs it, and first waits for all that the GPU is
 * doing. In a solve that holds a panel up for a whole update, with the other ranks' leaves spinning
 * meanwhile. A small warm-up solve has no tall columns or long rows, so those shapes are gone
 * through here. */
#include "hpl/solver/lu/state.h"

#include "hpl/solver/matrix/algebra.h"
#include "hpl/solver/matrix/substitute.h"

static void preload_steps(Lu *lu) {
  System *system = &lu->system;
  Panel *panel = &lu->panels[0];
  int64_t order = system->matrix.order;
  for (int64_t first = 0; first < order && !gpu_failed(); first += panel->width) {
    StepShape shape = step_shape(&lu->schedule, &system->matrix, first, order, true);
    panel_assign(lu, panel, &shape);
    if (panel->mine) panel_preload(lu, panel);
    gpu_release_sms(GPU_QUEUE_PANEL, &panel->reservation);
    wait_for_queue(system, GPU_QUEUE_PANEL, NULL);
    set_zero(GPU_QUEUE_BULK, panel->l1); /* emulation would decline what else it might hold */
    set_zero(GPU_QUEUE_BULK, panel->inverses);
    update_preload(lu, panel);
    wait_for_queue(system, GPU_QUEUE_BULK, NULL);
    announce_step(system);
  }
  take_shape(lu, (StepShape){0});
}

void lu_preload_kernels(Lu *lu) {
  System *system = &lu->system;
  const Matrix *matrix = &system->matrix;
  if (!system->on_device) return;
  if (matrix->m / system->options.p > gpu_tuning()->rehearsed_rows) preload_steps(lu);
  if (matrix->slabs == 1 && matrix->n > matrix->m) back_substitute(system);
}
