/* Queues as CUDA streams, and what is put on them other than arithmetic: copies and events. */
#include "gpu/core/link.h"
#include "gpu/core/memory.h"
#include "gpu/core/spin.h"
#include "gpu/cuda/vendor.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_PARTS = 24, WORKSPACE_BYTES = 32 << 20 };

/* cublasSetStream resets a handle's workspace, so each stream keeps a handle of its own. */
typedef struct {
  cudaStream_t cuda;
  int multiprocessors;
  cublasHandle_t handle;
  void *workspace;
} Stream;

/* A green context that has been asked for, with a stream for each queue that has used it. */
typedef struct {
  GpuPart part;
  GreenContext green; /* all zeros if it was refused */
  Stream streams[GPU_QUEUES];
} PartStreams;

typedef struct Queues {
  Stream whole[GPU_QUEUES];
  Stream *current[GPU_QUEUES]; /* where each queue's work goes now */
  PartStreams parts[MAX_PARTS];
  int part_count;
  int lowest, highest; /* priorities */
  cudaEvent_t handover;
  void *scratch;
} Queues;

/* A GPU that could not be opened has no queues, and does no work. */
static Stream *stream_of(GpuQueue queue) {
  static Stream none;
  return backend.queues ? backend.queues->current[queue] : &none;
}

cudaStream_t queue_stream(GpuQueue queue) { return stream_of(queue)->cuda; }

static cublasHandle_t handle_of(Stream *stream) {
  if (stream->handle || gpu_failed()) return stream->handle;
  bool whole = stream->multiprocessors == gpu_multiprocessors();
  size_t bytes = whole ? WORKSPACE_BYTES : WORKSPACE_BYTES / 8;
  stream->workspace = device_alloc(GPU_DEVICE, bytes);
  stream->handle = cublas_new_handle(stream->cuda);
  if (CUBLAS(cublasSetWorkspace, stream->handle, stream->workspace, bytes) && !whole)
    (void)CUBLAS(cublasSetSmCountTarget, stream->handle, stream->multiprocessors);
  return stream->handle;
}

cublasHandle_t queue_cublas(GpuQueue queue) { return handle_of(stream_of(queue)); }

static int priority_of(const Queues *queues, GpuQueue queue) {
  return queue == GPU_QUEUE_BULK ? queues->lowest : queues->highest;
}

bool queues_open(void) {
  Queues *queues = backend.queues = backend_part_new(sizeof *queues);
  if (!queues) return false;
  (void)CUDA(cudaDeviceGetStreamPriorityRange, &queues->lowest, &queues->highest);
  for (int q = 0; q < GPU_QUEUES; q++) {
    Stream *stream = queues->current[q] = &queues->whole[q];
    stream->multiprocessors = gpu_multiprocessors();
    if (q != GPU_QUEUE_DEFAULT)
      (void)CUDA(cudaStreamCreateWithPriority, &stream->cuda, cudaStreamNonBlocking,
                 priority_of(queues, (GpuQueue)q));
  }
  /* Made now, so that the free memory seen afterwards is really free. */
  handle_of(queues->current[GPU_QUEUE_BULK]);
  handle_of(queues->current[GPU_QUEUE_PANEL]);
  spin_watch_open();
  queues->scratch = device_alloc(GPU_DEVICE, LAUNCH_SCRATCH_BYTES);
  device_set_bytes(GPU_QUEUE_PANEL, queues->scratch, 0, LAUNCH_SCRATCH_BYTES);
  device_wait(GPU_QUEUE_PANEL);
  return CUDA(cudaEventCreateWithFlags, &queues->handover, cudaEventDisableTiming);
}

static void close_stream(Stream *stream) {
  if (stream->handle && gpu_failed())
    cublas.cublasDestroy(stream->handle);
  else if (stream->handle)
    (void)CUBLAS(cublasDestroy, stream->handle);
  device_free(GPU_DEVICE, stream->workspace);
  if (stream->cuda) CUDA_RELEASE(cudaStreamDestroy, stream->cuda);
}

void queues_close(void) {
  Queues *queues = backend.queues;
  if (!queues) return;
  for (PartStreams *entry = queues->parts; entry < queues->parts + queues->part_count; entry++) {
    for (int q = 0; q < GPU_QUEUES; q++) close_stream(&entry->streams[q]);
    green_context_destroy(&entry->green);
  }
  for (int q = 0; q < GPU_QUEUES; q++) close_stream(&queues->whole[q]);
  if (queues->handover) CUDA_RELEASE(cudaEventDestroy, queues->handover);
  device_free(GPU_DEVICE, queues->scratch);
  spin_watch_close();
  free(queues);
  backend.queues = NULL;
}

/* The queue's stream on a part, or for size 0 on the whole card; NULL where there can be none. */
static Stream *stream_in(Queues *queues, GpuPart part, GpuQueue queue) {
  if (part.size == 0) return &queues->whole[queue];
  PartStreams *entry = queues->parts;
  PartStreams *end = entry + queues->part_count;
  while (entry < end && memcmp(&entry->part, &part, sizeof part) != 0) entry++;
  if (entry == queues->parts + MAX_PARTS) return NULL;
  if (entry == end) {
    queues->part_count++;
    entry->part = part;
    if (part.size < gpu_multiprocessors()) entry->green = green_context_create(part);
  }
  Stream *stream = &entry->streams[queue];
  if (!entry->green.context ||
      !(stream->cuda ||
        green_context_stream(&entry->green, priority_of(queues, queue), &stream->cuda)))
    return NULL;
  stream->multiprocessors = entry->green.multiprocessors;
  if (queue != GPU_QUEUE_NETWORK) handle_of(stream);
  return stream;
}

/* The queue stays in order: its new stream first waits for its old one. */
static void move_queue(Queues *queues, GpuQueue queue, Stream *to) {
  Stream *from = queues->current[queue];
  if (from != to && CUDA(cudaEventRecord, queues->handover, from->cuda))
    (void)CUDA(cudaStreamWaitEvent, to->cuda, queues->handover, 0);
  queues->current[queue] = to;
}

static const GpuQueue PLACED[] = {GPU_QUEUE_PANEL, GPU_QUEUE_BULK, GPU_QUEUE_NETWORK};
enum { PLACED_COUNT = sizeof PLACED / sizeof *PLACED };

static bool find_streams(SmPlan plan, Stream **streams) {
  for (int i = 0; i < PLACED_COUNT; i++)
    if (!backend.queues ||
        !(streams[i] = stream_in(backend.queues, i ? plan.bulk : plan.panel, PLACED[i])))
      return false;
  return true;
}

int gpu_prepare_sms(SmPlan plan) {
  Stream *streams[PLACED_COUNT];
  return find_streams(plan, streams) ? streams[0]->multiprocessors : 0;
}

void device_place_queues(SmPlan plan) {
  Stream *streams[PLACED_COUNT];
  if (!find_streams(plan, streams)) return;
  for (int i = 0; i < PLACED_COUNT; i++) move_queue(backend.queues, PLACED[i], streams[i]);
}

void device_wait(GpuQueue queue) { (void)CUDA(cudaStreamSynchronize, queue_stream(queue)); }

void gpu_drain(void) {
  for (int q = 0; backend.queues && q < GPU_QUEUES; q++) device_wait((GpuQueue)q);
}

Launch device_launch_site(GpuQueue queue) {
  return (Launch){queue_stream(queue), stream_of(queue)->multiprocessors,
                  gpu_link_multiprocessors(), backend.queues->scratch, (SpinWatch *)backend.watch};
}

LeafShape gpu_leaf_shape(int sms, int64_t rows) {
  return leaf_shape_for(rows, sms - gpu_link_multiprocessors());
}

void device_copy(GpuQueue queue, void *to, size_t to_pitch, const void *from, size_t from_pitch,
                 size_t bytes, size_t lines) {
  const size_t widest_pitch = INT32_MAX;
  if (lines == 1 || (to_pitch == bytes && from_pitch == bytes)) {
    (void)CUDA(cudaMemcpyAsync, to, from, bytes * lines, cudaMemcpyDefault, queue_stream(queue));
  } else if (to_pitch <= widest_pitch && from_pitch <= widest_pitch) {
    (void)CUDA(cudaMemcpy2DAsync, to, to_pitch, from, from_pitch, bytes, lines, cudaMemcpyDefault,
               queue_stream(queue));
  } else {
    for (size_t i = 0; i < lines; i++)
      device_copy(queue, (char *)to + i * to_pitch, bytes, (const char *)from + i * from_pitch,
                  bytes, bytes, 1);
  }
}

void device_zero(GpuQueue queue, View v) {
  v = view_as_rows(v);
  (void)CUDA(cudaMemset2DAsync, v.data, view_pitch(v), 0, view_line_bytes(v), (size_t)v.rows,
             queue_stream(queue));
}

void device_set_bytes(GpuQueue queue, void *to, uint8_t value, size_t count) {
  (void)CUDA(cudaMemset2DAsync, to, count, value, count, 1, queue_stream(queue));
}

void *device_event_new(bool timed) {
  cudaEvent_t event = NULL;
  unsigned flags = timed ? cudaEventDefault : cudaEventDisableTiming;
  return CUDA(cudaEventCreateWithFlags, &event, flags) ? event : NULL;
}

void device_event_free(void *event) { CUDA_RELEASE(cudaEventDestroy, event); }
void device_event_record(GpuQueue queue, void *event) {
  (void)CUDA(cudaEventRecord, event, queue_stream(queue));
}
void device_event_await(GpuQueue queue, void *event) {
  (void)CUDA(cudaStreamWaitEvent, queue_stream(queue), event, 0);
}

bool device_event_reached(void *event) {
  if (gpu_failed()) return true;
  cudaError_t status = cudaEventQuery(event);
  if (status == cudaErrorNotReady) return false;
  cuda_succeeded(status, "cudaEventQuery");
  spin_watch_check();
  return true;
}

bool device_event_wait(void *event) { return CUDA(cudaEventSynchronize, event); }

double device_event_seconds(void *from, void *to) {
  float milliseconds = 0;
  return CUDA(cudaEventElapsedTime, &milliseconds, from, to) ? 1e-3 * milliseconds : 0;
}
