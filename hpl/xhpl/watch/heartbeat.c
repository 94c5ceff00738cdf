#include "hpl/xhpl/watch/heartbeat.h"

#include "hpl/xhpl/watch/notices.h"

#include <stdatomic.h>

static struct {
  atomic_bool running;
  int me, next, previous;
  MPI_Request sent, awaited;
  bool heard_last, told_last;
  _Atomic double polled, heard, silence;
} beats;

/* A beat ends only once it is received, so they never pile up before a busy rank. */
static void send_beat(const bool *is_last) {
  MPI(Issend, is_last, 1, MPI_C_BOOL, beats.next, TAG_HEARTBEAT, MPI_COMM_WORLD, &beats.sent);
}

static void await_beat(void) {
  MPI(Irecv, &beats.heard_last, 1, MPI_C_BOOL, beats.previous, TAG_HEARTBEAT, MPI_COMM_WORLD,
      &beats.awaited);
}

static bool has_ended(MPI_Request *request) {
  int ended;
  MPI(Test, request, &ended, MPI_STATUS_IGNORE);
  return ended;
}

/* False once the last beat has come. */
static bool listen_at(double now) {
  while (beats.awaited != MPI_REQUEST_NULL && has_ended(&beats.awaited)) {
    beats.heard = now;
    if (!beats.heard_last) await_beat();
  }
  bool listening = beats.awaited != MPI_REQUEST_NULL;
  beats.silence = listening ? now - beats.heard : 0;
  return listening;
}

void heartbeat_start(const Group *world) {
  notices_open(world);
  if (world->size == 1) return;
  beats.me = world->me;
  beats.next = (world->me + 1) % world->size;
  beats.previous = (world->me + world->size - 1) % world->size;
  beats.sent = MPI_REQUEST_NULL;
  beats.heard = gpu_deadline_clock();
  await_beat();
  beats.running = true;
}

void heartbeat_poll(double seconds) {
  static const bool not_last = false;
  if (!beats.running) return;
  double now = gpu_deadline_clock();
  if (now - beats.polled < seconds || !mpi_try_lock()) return;
  if (beats.running) {
    beats.polled = now;
    if (has_ended(&beats.sent)) send_beat(&not_last);
    listen_at(now);
    notices_exchange();
  }
  mpi_unlock();
}

static int poll_last_beats(void *unused) {
  static const bool last = true;
  (void)unused;
  bool listening = listen_at(gpu_deadline_clock());
  notices_exchange();
  if (beats.me != ROOT_RANK && notices_pending() && !beats.told_last) return ROOT_RANK;
  if (!has_ended(&beats.sent)) return beats.next;
  if (beats.told_last) return listening ? beats.previous : PEER_NONE;
  /* The last beat goes round from rank 0, which so takes notices until nobody has one left. */
  if (beats.me != ROOT_RANK && listening) return beats.previous;
  send_beat(&last);
  beats.told_last = true;
  return beats.next;
}

void heartbeat_stop(void) {
  if (!beats.running) return;
  mpi_lock();
  beats.running = false;
  mpi_unlock();
  wait_until(world_comm(), PEER_SEVERAL, poll_last_beats, NULL, NULL);
}

Silence heartbeat_silence(void) { return (Silence){beats.previous, beats.silence}; }

void heartbeat_forget_silence(void) {
  beats.heard = gpu_deadline_clock();
  beats.silence = 0;
}
