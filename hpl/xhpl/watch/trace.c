#include "hpl/xhpl/watch/trace.h"

#include "hpl/solver/comm/mpi/calls.h"
#include "hpl/xhpl/base/fatal.h"

#include <stdio.h>

/* Consecutive steps show how a panel overlaps the update before it. */
enum { WINDOW_STEPS = 2 };

/* A pivot that goes through the host is a wait for every column, which would drown all else. */
static const double SHORTEST_WAIT = 50e-6;

typedef struct {
  Listener listener;
  Observer *observer;
  TraceEvent *events;
  int count, capacity, rank, period;
  double dropped;
  double origin;
  int64_t first_step;
  TraceEvent open[TRACKS];       /* the wait, and the transfers, that have not ended */
  const void *transfers[TRACKS]; /* that hold each track */
} Tracer;

static Tracer tracer;

static bool is_kept(const TraceEvent *event) { return event->step % tracer.period < WINDOW_STEPS; }

static void thin_to(int period) {
  int count = tracer.count;
  tracer.period = period;
  tracer.count = 0;
  for (int i = 0; i < count; i++)
    if (is_kept(&tracer.events[i])) tracer.events[tracer.count++] = tracer.events[i];
}

static void keep(TraceEvent event) {
  int64_t steps = tracer.observer->steps - tracer.first_step;
  while (tracer.count == tracer.capacity && is_kept(&event) && tracer.period <= steps)
    thin_to(2 * tracer.period);
  if (!is_kept(&event)) return;
  if (tracer.count < tracer.capacity)
    tracer.events[tracer.count++] = event;
  else
    tracer.dropped++;
}

static TraceEvent event_of(const char *name, int track, int64_t step, double start,
                           int64_t detail) {
  TraceEvent event = {"", start, 0, detail, (int)(step - tracer.first_step), tracer.rank, track};
  snprintf(event.name, sizeof event.name, "%s", name);
  return event;
}

static void begin(int track, const char *name, int64_t detail) {
  tracer.open[track] =
      event_of(name, track, tracer.observer->steps, gpu_clock() - tracer.origin, detail);
}

static void end(int track, double shortest) {
  TraceEvent *event = &tracer.open[track];
  event->seconds = gpu_clock() - tracer.origin - event->start;
  if (event->seconds >= shortest) keep(*event);
  event->name[0] = '\0';
}

/* Hands the track of one transfer, or a free one for NULL, to another. Returns it, or TRACKS. */
static int hand_over_track(const void *from, const void *to) {
  int track = TRACK_TRANSFERS;
  while (track < TRACKS && tracer.transfers[track] != from) track++;
  if (track < TRACKS) tracer.transfers[track] = to;
  return track;
}

static void on_event(Listener *self, const SolverEvent *event) {
  (void)self;
  if (event->kind == EVENT_SPAN_TIMED) {
    TraceEvent span =
        event_of(event->name, (int)event->queue, event->step, event->start, event->column);
    span.seconds = event->seconds;
    keep(span);
  } else if (event->kind == EVENT_WAIT_POLL && event->polls == 0) {
    begin(TRACK_HOST, event->peer == PEER_GPU ? "wait for GPU" : "wait for rank", event->peer);
  } else if (event->kind == EVENT_WAIT_END && tracer.open[TRACK_HOST].name[0]) {
    end(TRACK_HOST, SHORTEST_WAIT);
  } else if (event->kind == EVENT_TRANSFER_BEGIN) {
    int track = hand_over_track(NULL, event->transfer);
    if (track < TRACKS) begin(track, event->name, (int64_t)event->bytes);
    tracer.dropped += track == TRACKS;
  } else if (event->kind == EVENT_TRANSFER_END) {
    int track = hand_over_track(event->transfer, NULL);
    if (track < TRACKS) end(track, 0);
  }
}

void trace_enable(const Group *world) {
  tracer =
      (Tracer){{.on_event = on_event}, .capacity = TRACE_EVENTS / world->size, .rank = world->me};
  tracer.events = allocate((size_t)tracer.capacity, sizeof *tracer.events);
  trace_forget();
}

void trace_forget(void) {
  tracer.count = 0;
  tracer.dropped = 0;
  tracer.period = WINDOW_STEPS;
}

bool trace_start(Observer *observer) {
  if (!tracer.events) return false;
  trace_forget();
  tracer.observer = observer;
  tracer.first_step = observer->steps;
  tracer.origin = gpu_clock();
  observer_add(observer, &tracer.listener);
  return true;
}

void trace_stop(void) {
  if (tracer.events) observer_remove(tracer.observer, &tracer.listener);
}

Trace trace_gather(const Group *world) {
  thin_to((int)-group_min(world, -tracer.period));
  Trace trace = {NULL, tracer.count, tracer.period, tracer.dropped};
  group_sum(world, &trace.dropped, 1);
  trace.events = group_concatenate(world, tracer.events, sizeof *tracer.events, &trace.count);
  return trace;
}
