#include "hpl/solver/matrix/workspace.h"

#include "gpu/core/mempool.h"
#include "hpl/solver/comm/buffer.h"

#include <math.h>
#include <stdlib.h>

/* One of the two. */
typedef struct Handle {
  GpuEvent *event;
  Transfer *transfer;
  struct Handle *next;
} Handle;

void *workspace_take(Workspace *memory, ArenaKind kind, double count, size_t size) {
  uintptr_t unit = sizeof(double) * (uintptr_t)memory->align;
  char *start = memory->bases[kind] ? memory->bases[kind] + (size_t)memory->bytes[kind] : NULL;
  memory->bytes[kind] +=
      sizeof(double) * ceil(count * (double)size / sizeof(double)) + (double)unit;
  return start ? start + (unit - (uintptr_t)start % unit) % unit : NULL;
}

View workspace_matrix(Workspace *memory, ArenaKind kind, int64_t rows, int64_t cols, int64_t ld) {
  double *data = workspace_take(memory, kind, (double)rows * (double)ld, sizeof *data);
  return view_of(data, rows, cols, ld, true);
}

static Handle *add_handle(Workspace *memory) {
  Handle *handle = calloc(1, sizeof *handle);
  if (!handle) return NULL;
  handle->next = memory->handles;
  return memory->handles = handle;
}

GpuEvent *workspace_event(Workspace *memory) {
  if (!memory->is_allocated) return NULL;
  Handle *handle = add_handle(memory);
  if (handle && (handle->event = gpu_event_new(memory->on_device, false))) return handle->event;
  memory->lacks_handle = true;
  return NULL;
}

Transfer *workspace_transfer(Workspace *memory, Group *group, TransferSettings settings) {
  if (!memory->is_allocated) return NULL;
  Handle *handle = add_handle(memory);
  if (handle && (handle->transfer = transfer_new(group, settings))) return handle->transfer;
  memory->lacks_handle = true;
  return NULL;
}

static GpuSpace space_for(const Workspace *memory, int kind) {
  if (!memory->on_device) return GPU_HOST;
  return kind <= ARENA_MESSAGES ? GPU_DEVICE : kind == ARENA_PINNED ? GPU_PINNED : GPU_HOST;
}

static bool is_comm_buffer(const Workspace *memory, int kind) {
  return memory->uses_buffer && kind == ARENA_MESSAGES;
}

Needs workspace_needs(const Workspace *memory) {
  Needs needs = {.messages = memory->uses_buffer ? memory->bytes[ARENA_MESSAGES] : 0};
  for (int kind = 0; kind < ARENAS; kind++)
    *(space_for(memory, kind) == GPU_DEVICE ? &needs.device : &needs.host) += memory->bytes[kind];
  return needs;
}

bool workspace_allocate(Workspace *memory, Comm *comm) {
  for (int kind = 0; kind < ARENAS; kind++) {
    if (memory->bytes[kind] >= (double)SIZE_MAX) return false;
    size_t bytes = (size_t)memory->bytes[kind];
    if (bytes == 0) continue;
    memory->bases[kind] = is_comm_buffer(memory, kind)
                              ? buffer_reserve(comm, bytes, SIZE_MAX)
                              : mempool_alloc(space_for(memory, kind), bytes);
    memory->bytes[kind] = 0;
    if (!memory->bases[kind]) return false;
  }
  memory->is_allocated = true;
  return true;
}

void workspace_free(Workspace *memory) {
  for (Handle *handle = memory->handles, *next; handle; handle = next) {
    next = handle->next;
    gpu_event_free(handle->event);
    transfer_free(handle->transfer);
    free(handle);
  }
  for (int kind = 0; kind < ARENAS; kind++)
    if (!is_comm_buffer(memory, kind)) mempool_free(memory->bases[kind]);
}
