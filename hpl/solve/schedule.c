/* The choices that decide how well a panel hides behind an update on a GPU. */
#include "hpl/solve/solver.h"

#include <stdlib.h>
static int knob(const char *name, int otherwise) {
  const char *text = getenv(name);
  return text ? atoi(text) : otherwise;
}

int step_width(const Solver *solver, int64_t first) {
  int64_t left = solver->matrix.n - first;
  int64_t width = solver->nb;
  if (solver->on_device && solver->problem.p * solver->problem.q == 1) {
    int64_t least = knob("K_LEAST", 256);
    while (width % (2 * least) == 0 && left < knob("K_TAIL", 0) * width) width /= 2;
    while (width % (2 * least) == 0 && knob("K_HEAD", 0) && first < width &&
           width > knob("K_HEAD", 0))
      width /= 2;
  }
  return (int)min64(left, width - first % width);
}

void share_device(const Solver *solver, const Panel *panel, int64_t columns) {
  if (!solver->on_device) return;
  int reserved = 0;
  if (columns > 0 && panel->mine && solver->exchanging) reserved = knob("K_XRES", 8);
  if (columns > 0 && panel->mine && !solver->exchanging) {
    int64_t rows = panel->columns.rows;
    if (rows <= knob("K_ROWS", 0)) reserved = knob("K_RES", 32);
  }
  gpu_reserve_for_panel(reserved);
}

void prepare_sharing(const Solver *solver) {
  if (!solver->on_device) return;
  if (solver->exchanging)
    gpu_reserve_for_panel(knob("K_XRES", 8));
  else if (knob("K_ROWS", 0))
    gpu_reserve_for_panel(knob("K_RES", 32));
  gpu_reserve_for_panel(0);
}
