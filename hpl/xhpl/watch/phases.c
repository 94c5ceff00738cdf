#include "hpl/xhpl/watch/phases.h"

#include "hpl/xhpl/base/fatal.h"
#include "hpl/xhpl/watch/trace.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const PHASE_NAMES[PHASES] = {"panel", "swap",      "trsm", "update",
                                         "slabs", "backsolve", "wait"};

struct Span {
  SolverEvent what;
  GpuEvent *from, *to;
  Span *next;
};

static void begin_span(Stopwatch *watch, const SolverEvent *event) {
  Span *span = watch->unused;
  if (span) {
    watch->unused = span->next;
  } else {
    span = allocate(1, sizeof *span);
    span->from = gpu_event_new(watch->on_device, true);
    span->to = gpu_event_new(watch->on_device, true);
  }
  span->what = *event;
  span->what.step = watch->observer->steps;
  watch->open[event->queue] = span;
  gpu_event_record(event->queue, span->from);
}

static void end_span(Stopwatch *watch, const SolverEvent *event) {
  Span *span = watch->open[event->queue];
  span->what.flops = event->flops;
  gpu_event_record(event->queue, span->to);
  span->next = watch->running;
  watch->running = span;
}

/* Adds up the spans that are over, and keeps their events for use again. */
static void collect(Stopwatch *watch) {
  for (Span **link = &watch->running; *link;) {
    Span *span = *link;
    if (!gpu_event_reached(span->to)) {
      link = &span->next;
      continue;
    }
    SolverEvent *timed = &span->what;
    timed->seconds = gpu_event_seconds(span->from, span->to);
    watch->seconds[timed->phase] += timed->seconds;
    if (timed->phase == PHASE_UPDATE) watch->update_flops = fmax(watch->update_flops, timed->flops);
    if (watch->origin) {
      timed->kind = EVENT_SPAN_TIMED;
      timed->name = PHASE_NAMES[timed->phase];
      timed->start = gpu_event_seconds(watch->origin, span->from);
      notify(watch->observer, *timed);
    }
    *link = span->next;
    span->next = watch->unused;
    watch->unused = span;
  }
}

static void on_event(Listener *self, const SolverEvent *event) {
  Stopwatch *watch = (Stopwatch *)self;
  if (event->kind == EVENT_SPAN_BEGIN) begin_span(watch, event);
  if (event->kind == EVENT_SPAN_END) end_span(watch, event);
  if (event->kind == EVENT_PROGRESS) collect(watch);
  if (event->kind == EVENT_WAIT_BEGIN && event->peer != PEER_GPU) watch->wait_began = gpu_clock();
  if (event->kind == EVENT_WAIT_END && event->peer != PEER_GPU)
    watch->seconds[PHASE_WAIT] += gpu_clock() - watch->wait_began;
}

void stopwatch_start(Stopwatch *watch, Observer *observer, bool on_device) {
  watch->listener.on_event = on_event;
  watch->observer = observer;
  watch->on_device = on_device;
  memset(watch->seconds, 0, sizeof watch->seconds);
  watch->update_flops = 0;
  observer_add(observer, &watch->listener);
  if (!trace_start(observer)) return;
  if (!watch->origin) watch->origin = gpu_event_new(on_device, true);
  gpu_event_record(GPU_QUEUE_BULK, watch->origin);
}

void stopwatch_stop(Stopwatch *watch) {
  collect(watch);
  trace_stop();
  observer_remove(watch->observer, &watch->listener);
}

static void free_spans(Span *span) {
  while (span) {
    Span *next = span->next;
    gpu_event_free(span->from);
    gpu_event_free(span->to);
    free(span);
    span = next;
  }
}

void stopwatch_free(Stopwatch *watch) {
  free_spans(watch->running);
  free_spans(watch->unused);
  gpu_event_free(watch->origin);
}
