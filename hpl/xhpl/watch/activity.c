#include "hpl/xhpl/watch/activity.h"

#include "gpu/core/card.h"
#include "gpu/core/spin.h"
#include "hpl/xhpl/watch/heartbeat.h"

#include <math.h>
#include <stdatomic.h>
#include <time.h>

static const char *_Atomic phase = "start-up";
static atomic_int peer = PEER_NONE;
static atomic_bool idle;
static _Atomic double last_step, limit, started, flops, share_done;

Activity activity_now(void) {
  return (Activity){phase, peer, idle, last_step, limit, started, flops, share_done};
}

const char *activity_phase(const char *now) { return atomic_exchange(&phase, now); }
void activity_step(void) { last_step = gpu_deadline_clock(); }

void activity_limit(double seconds) {
  activity_step();
  limit = seconds;
}

void activity_idle(bool now) {
  activity_step();
  idle = now;
}

void activity_solve(double total) {
  share_done = 0;
  activity_step();
  started = last_step;
  flops = total;
}

static void set_peer(int now) { atomic_store_explicit(&peer, now, memory_order_relaxed); }

/* A transfer that does not end may be waiting for this rank's own GPU, and NCCL cannot tell. So in
 * a long wait the GPU is given an event, the canary, on a stream that waits for nothing. */
typedef struct {
  Listener listener;
  GpuEvent *canary;
  double recorded;
  bool gpu_is_stuck;
} WaitWatch;

static bool gpu_is_stuck(WaitWatch *watch) {
  const double patience = 0.5;
  double time = gpu_deadline_clock();
  if (gpu_multiprocessors() == 0 || idle || time - fmax(last_step, watch->recorded) < patience)
    return false;
  if (!gpu_event_reached(watch->canary)) return true;
  if (!watch->canary) watch->canary = gpu_event_new(true, false);
  gpu_event_record(GPU_QUEUE_PEER, watch->canary);
  watch->recorded = time;
  return false;
}

static void on_poll(WaitWatch *watch, int awaited, int64_t polls) {
  int spun_for = awaited == PEER_GPU ? gpu_spin_awaits() : -1;
  set_peer(watch->gpu_is_stuck ? PEER_GPU : spun_for >= 0 ? spun_for : awaited);
  if (polls % 64 == 63) heartbeat_poll(HEARTBEAT_INTERVAL);
  if (polls <= 1000) return;
  if (polls % 64 == 63) watch->gpu_is_stuck = awaited >= 0 && gpu_is_stuck(watch);
  if (idle) nanosleep(&(struct timespec){.tv_nsec = 200000}, NULL);
}

static void on_event(Listener *self, const SolverEvent *event) {
  WaitWatch *watch = (WaitWatch *)self;
  switch (event->kind) {
  case EVENT_ACTIVITY:
    activity_phase(event->name);
    break;
  case EVENT_STEP:
    activity_step();
    break;
  case EVENT_PROGRESS:
    share_done = event->share;
    activity_step();
    break;
  case EVENT_WAIT_BEGIN:
    heartbeat_poll(HEARTBEAT_INTERVAL);
    break;
  case EVENT_WAIT_POLL:
    on_poll(watch, event->peer, event->polls);
    break;
  case EVENT_WAIT_END:
    gpu_event_free(watch->canary);
    *watch = (WaitWatch){watch->listener, .canary = NULL};
    set_peer(PEER_NONE);
    break;
  default:
    break;
  }
}

void activity_listen(Observer *observer) {
  static WaitWatch watch = {.listener.on_event = on_event};
  observer_add(observer, &watch.listener);
}
