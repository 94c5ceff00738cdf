#include "hpl/solver/matrix/system.h"

#include "hpl/solver/comm/wait.h"

#include <string.h>

int64_t leading_dimension(const System *system, int64_t extent) {
  int64_t ld = round_up(max64(extent + system->options.verify, 1), system->align);
  /* A stride of 2 KiB or a multiple sends every line to the same few cache sets. */
  return ld % 256 == 0 ? ld + system->align : ld;
}

bool system_accepts(const SolverOptions *o, const Grid *grid) {
  return o->m >= 0 && o->m <= INT32_MAX && o->n >= 0 && o->nb > 0 && o->variant.align > 0 &&
         o->variant.depth >= 0 && o->p == grid->column->size && o->q == grid->row->size &&
         o->placement != PLACE_AUTO && (o->placement != PLACE_SPLIT || o->slab_blocks > 0) &&
         (o->placement == PLACE_HOST || gpu_multiprocessors() > 0);
}

static void shape_matrix(System *system, Position place) {
  const SolverOptions *options = &system->options;
  Matrix *matrix = &system->matrix;
  matrix->m = options->m;
  matrix->n = options->n;
  matrix->order = min64(matrix->m, matrix->n);
  matrix->rows = (Axis){system->nb, options->p, place.row};
  matrix->cols = (Axis){system->nb, options->q, place.column};
  matrix->height = axis_count(matrix->rows, matrix->m);
  matrix->width =
      round_up(axis_count(matrix->cols, matrix->n), system->on_device ? gpu_tuning()->align : 1);
  matrix->slab_width = max64(matrix->width, 1);
  matrix->slabs = 1;
  if (options->placement != PLACE_SPLIT) return;
  matrix->slab_width = options->slab_blocks * system->nb;
  matrix->slabs = max64(1, ceil_div(matrix->n, matrix->slab_width * options->q));
  matrix->width = min64(matrix->width, matrix->slabs * matrix->slab_width);
}

void system_shape(System *system, const SolverOptions *options, Comm *comm, Position place,
                  int64_t unit) {
  system->options = *options;
  system->comm = comm;
  system->on_device = options->placement != PLACE_HOST;
  system->nb = round_up(min64(options->nb, max64(options->n, 1)), unit);
  system->align = options->variant.align;
  while (system->on_device && system->align % gpu_tuning()->align) system->align *= 2;
  system->memory = (Workspace){.on_device = system->on_device,
                               .uses_buffer = system->on_device && options->p * options->q > 1,
                               .align = system->align};
  shape_matrix(system, place);
}

int64_t longest_vector(const System *system) {
  return max64(max64(system->matrix.height, system->matrix.width), system->nb + 1);
}

void system_lay_out(System *system) {
  Matrix *matrix = &system->matrix;
  Workspace *memory = &system->memory;
  WORKSPACE_TAKE(memory, ARENA_WORK, system->y, matrix->height);
  WORKSPACE_TAKE(memory, ARENA_WORK, system->x, matrix->width);
  WORKSPACE_TAKE(memory, ARENA_PINNED, system->pinned, longest_vector(system));
  WORKSPACE_TAKE(memory, ARENA_PINNED, system->host_y, matrix->height);
  WORKSPACE_TAKE(memory, ARENA_PINNED, system->host_x, matrix->width);
  system->marker = workspace_event(memory);
  system->y_fetched = workspace_event(memory);
  matrix->moved = workspace_event(memory);
  for (int half = 0; half < 2; half++) matrix->free[half] = workspace_event(memory);
}

Transfer *lay_out_transfer(System *system, const char *name, int traffic, double doubles) {
  TransferSettings settings = {name, system->on_device, .total = &system->traffic[traffic]};
  bool along_row = traffic == TRAFFIC_PANELS;
  if (system->on_device && (along_row ? system->options.q : system->options.p) > 1)
    settings.staging_bytes = transfer_staging_bytes(system->comm, doubles * sizeof(double));
  if (settings.staging_bytes > 0)
    settings.staging = workspace_take(&system->memory, ARENA_PINNED, 1, settings.staging_bytes);
  if (!system->grid) return NULL;
  return workspace_transfer(&system->memory, along_row ? system->grid->row : system->grid->column,
                            settings);
}

void wait_for_queue(System *system, GpuQueue queue, const IdleWork *meanwhile) {
  gpu_event_record(queue, system->marker);
  wait_for_event(system->comm, system->marker, meanwhile);
}

void *fetch_vector(System *system, View vector) {
  gpu_copy_bytes(GPU_QUEUE_BULK, system->pinned, vector.data, (size_t)view_bytes(vector));
  wait_for_queue(system, GPU_QUEUE_BULK, NULL);
  return system->pinned;
}

void put_vector(System *system, double *to, const double *from, int64_t count) {
  size_t bytes = (size_t)count * sizeof *from;
  gpu_copy_bytes(GPU_QUEUE_BULK, to, memcpy(system->pinned, from, bytes), bytes);
  wait_for_queue(system, GPU_QUEUE_BULK, NULL);
}

void sum_along_row(System *system, double *total, const double *part) {
  int64_t count = system->matrix.height;
  memcpy(total, fetch_vector(system, view_vector(part, count)), (size_t)count * sizeof *total);
  group_sum(system->grid->row, total, count);
}

void announce(const System *system, const char *activity) {
  notify(&system->comm->observer, (SolverEvent){.kind = EVENT_ACTIVITY, .name = activity});
}

void announce_step(const System *system) {
  notify(&system->comm->observer, (SolverEvent){.kind = EVENT_STEP});
}

void announce_progress(const System *system, double share) {
  notify(&system->comm->observer, (SolverEvent){EVENT_PROGRESS, .share = share});
}

void span_begin(const System *system, GpuQueue queue, Phase phase, int64_t column) {
  notify(&system->comm->observer,
         (SolverEvent){EVENT_SPAN_BEGIN, .queue = queue, .phase = phase, .column = column});
}

void span_end(const System *system, GpuQueue queue) {
  notify(&system->comm->observer,
         (SolverEvent){EVENT_SPAN_END, .queue = queue, .flops = system->update_flops});
}
