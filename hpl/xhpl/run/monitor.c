#include "hpl/xhpl/run/runner.h"

#include "gpu/core/spin.h"
#include "hpl/xhpl/base/say.h"
#include "hpl/xhpl/judge/round.h"
#include "hpl/xhpl/report/report.h"
#include "hpl/xhpl/run/ending.h"
#include "hpl/xhpl/watch/activity.h"
#include "hpl/xhpl/watch/heartbeat.h"
#include "hpl/xhpl/watch/node_watch.h"

#include <errno.h>
#include <math.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

enum { TICK_MILLISECONDS = 100 };

static pthread_t thread;
static int wakeup; /* an eventfd, since a semaphore's deadline follows the wall clock */
static atomic_bool stopping;
static const Machine *watched;
static const Options *given;

static void on_signal(int number) {
  int saved = errno;
  ending_note_signal(number);
  eventfd_write(wakeup, 1);
  errno = saved;
}

/* What this rank is stuck in. NCCL connects inside calls that wait for other ranks. */
static Notice describe_stall(const Activity *now, double limit) {
  Notice notice = {NOTICE_WAITING, .peer = now->peer >= 0 ? now->peer : -1,
                   .alone = !gpu_errors_are_fatal()};
  char whom[48] = "busy itself";
  if (now->peer >= 0) snprintf(whom, sizeof whom, "waiting for rank %d", now->peer);
  if (now->peer == PEER_GPU) strcpy(whom, "waiting for its GPU");
  if (now->peer == PEER_SEVERAL) strcpy(whom, "waiting for the other ranks");
  if (now->peer == PEER_GPU) notice.kind = NOTICE_GPU_STUCK;
  if (now->peer == PEER_NONE && !now->idle && !strstr(now->phase, "NCCL"))
    notice.kind = NOTICE_BUSY;
  snprintf(notice.why, sizeof notice.why,
           "no step has finished for timeout=%gs in phase=\"%s\", %s", limit, now->phase, whom);
  return notice;
}

/* Ranks pass their deadlines at slightly different times, so each tells rank 0 what it knows from
 * half way there. A rank without work waits for as long as the others live. */
static void check_deadline(const Activity *now, double limit) {
  double stalled = now->idle ? 0 : gpu_deadline_clock() - now->last_step;
  Silence silence = heartbeat_silence();
  Notice stall = describe_stall(now, limit);
  bool is_silent = silence.seconds > limit / 2;
  bool overdue = fmax(stalled, silence.seconds) >= limit;
  if (is_silent)
    notice_post((Notice){NOTICE_SILENT, .peer = silence.rank, .final = overdue,
                         .why = "gave no sign of life, and the run timed out"});
  if (stalled > limit / 2 && stall.kind != NOTICE_WAITING) notice_post(stall);
  if (!overdue) return;
  ending_set_alarm();
  complain_as_rank("%s", stall.why);
  if (is_silent)
    complain("error: silent_rank=%d has given no sign of life for seconds=%.1f", silence.rank,
             silence.seconds);
  ending_leave(stall);
}

/* Without a deadline, only the main thread is in MPI until the run ends. An MPI that moves device
 * buffers may need that thread's GPU, so there this one holds back for longer. */
static void keep_deadline(const Activity *now, double since_last_tick) {
  double limit = given->timeout > 0 ? given->timeout : now->limit;
  if (limit == 0) return;
  if (since_last_tick > fmax(limit / 2, 1)) { /* the process was suspended */
    activity_step();
    heartbeat_forget_silence();
    report_resume();
    return;
  }
  heartbeat_poll(given->transport == TRANSPORT_MPI ? limit / 4 : 2 * HEARTBEAT_INTERVAL);
  check_deadline(now, limit);
}

static void name_straggler(char *text, size_t size) {
  int count;
  Pace *paces = paces_now(&count);
  int rank = worst_straggler(watched, given, paces, count);
  if (rank >= 0)
    snprintf(text, size, " straggler_rank=%d host=%s", rank, watched->ranks[rank].host);
  free(paces);
}

static void print_progress(const Activity *now) {
  static Activity last; /* as it was when the last line was printed */
  static double printed;
  if (!is_root(watched) || given->progress == PROGRESS_OFF || now->flops == 0) return;
  if (last.started != now->started) {
    last = (Activity){.started = now->started, .last_step = now->started};
    printed = now->started;
  }
  double elapsed = now->last_step - now->started;
  /* Less often as a run goes on, so that a day's log stays readable. */
  double pause = fmin(60, fmax(given->progress == PROGRESS_ON ? 0.5 : 4, elapsed / 20));
  if (now->share_done <= last.share_done || gpu_deadline_clock() - printed < pause) return;
  char straggler[128] = "";
  name_straggler(straggler, sizeof straggler);
  if (!output_try_lock()) return;
  double rate = (now->share_done - last.share_done) / (now->last_step - last.last_step);
  complain("progress=%.1f%% gflops=%.4g seconds_left=%.0f%s", 100 * now->share_done,
           rate * now->flops / 1e9, (1 - now->share_done) * elapsed / now->share_done, straggler);
  output_unlock();
  printed = gpu_deadline_clock();
  last = *now;
}

/* Once, on rank 0. The formula that warns before a solve knows little of other cards and networks.
 * The pace is taken from the first progress on, since that lags by a step. */
static void watch_time_limit(const Activity *now) {
  static Activity first;
  static bool told;
  if (told || !is_root(watched) || now->flops == 0 || now->share_done == 0) return;
  if (first.started != now->started) first = *now;
  double seconds = now->last_step - first.last_step;
  double share = now->share_done - first.share_done;
  if (seconds < 2 || share < 0.01 || !output_try_lock()) return;
  told = warn_of_time_limit(watched, "at its pace so far, this solve", (Subject){0},
                            (1 - now->share_done) * seconds / share);
  output_unlock();
}

static void *watch(void *unused) {
  double last_tick = gpu_deadline_clock();
  while (!stopping) {
    poll(&(struct pollfd){.fd = wakeup, .events = POLLIN}, 1, TICK_MILLISECONDS);
    ending_check();
    Activity now = activity_now();
    keep_deadline(&now, gpu_deadline_clock() - last_tick);
    last_tick = gpu_deadline_clock();
    print_progress(&now);
    watch_time_limit(&now);
  }
  return unused;
}

static void handle_signals(void (*handler)(int)) {
  struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESTART};
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
}

void monitor_start(const Machine *machine, const Options *options) {
  watched = machine;
  given = options;
  /* This thread tells more than a kernel can. */
  if (options->timeout > 0) gpu_set_patience(options->timeout + 2);
  ending_prepare(machine);
  activity_step();
  wakeup = eventfd(0, EFD_CLOEXEC);
  int error = pthread_create(&thread, NULL, watch, NULL);
  if (error) fatal(STATUS_DEVICE, "cannot start a thread: %s", strerror(error));
  handle_signals(on_signal);
  /* A closed pipe or a file size limit is then a failed write, which is reported as one. */
  signal(SIGPIPE, SIG_IGN);
  signal(SIGXFSZ, SIG_IGN);
}

void monitor_stop(void) {
  node_watch_disarm();
  handle_signals(SIG_DFL);
  stopping = true;
  eventfd_write(wakeup, 1);
  pthread_join(thread, NULL);
}
