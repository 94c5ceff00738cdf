#include "hpl/xhpl/run/ending.h"

#include "gpu/core/spin.h"
#include "hpl/xhpl/base/say.h"
#include "hpl/xhpl/report/report.h"
#include "hpl/xhpl/run/trial.h"
#include "hpl/xhpl/watch/activity.h"
#include "hpl/xhpl/watch/heartbeat.h"
#include "hpl/xhpl/watch/node_watch.h"

#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

/* Open MPI's mpirun sends SIGTERM a second after a rank has gone, and SIGKILL a second after that,
 * or as soon as a rank leaves. So a roll call must end within that second, and before any rank
 * leaves. */
static const double LISTENING = 0.1, ROLL_CALL = 0.6, UNTIL_SIGNAL = 1.5, GRACE = 0.3;
enum { EXIT_SECONDS = 4 };

static const Machine *machine;
static atomic_int caught, exit_status;

static void on_alarm(int number) {
  static const char text[] =
      "xhpl: error: stopped without a summary, because the output is blocked; is anything reading "
      "it?\n";
  (void)number;
  struct pollfd stream = {.fd = STDERR_FILENO, .events = POLLOUT};
  if (poll(&stream, 1, 0) == 1) (void)!write(STDERR_FILENO, text, sizeof text - 1);
  _exit(exit_status);
}

/* Whatever is written on the way out may block for ever, in a pipe that nobody reads. */
static void arm_exit_alarm(int status) {
  if (!atomic_compare_exchange_strong(&exit_status, &(int){0}, status)) return;
  sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, NULL);
  alarm(EXIT_SECONDS);
}

void ending_note_signal(int number) {
  arm_exit_alarm(128 + number);
  caught = number;
}

void ending_set_alarm(void) { arm_exit_alarm((int)fatal_status(STATUS_DEVICE)); }

/* Keeps notices moving for that long, or until `is_over`, which may be NULL. */
static void listen_for(double seconds, bool (*is_over)(void)) {
  for (double start = gpu_deadline_clock(); gpu_deadline_clock() - start < seconds;) {
    heartbeat_poll(0);
    if (is_over && is_over()) return;
    nanosleep(&(struct timespec){.tv_nsec = 2000000}, NULL);
  }
}

static bool has_signal(void) { return caught; }

static bool keeps_notices(int rank) { return rank == ROOT_RANK || notices_is_backup(rank); }

/* Rank 0 looks after all ranks, and a backup after those that would write the results before it. */
static bool is_watched(int rank) {
  int me = machine->world->me;
  return me == ROOT_RANK || (keeps_notices(me) && keeps_notices(rank) && rank < me);
}

static bool is_absent(int rank) { return is_watched(rank) && !notices_heard_from(rank); }

static bool all_are_present(void) {
  for (int r = 0; r < machine->world->size; r++)
    if (is_absent(r)) return false;
  return true;
}

static void call_roll(void) {
  for (int r = 0; r < machine->world->size; r++)
    if (is_absent(r)) notices_call_roll(r);
  listen_for(ROLL_CALL - LISTENING, all_are_present);
}

/* A launcher answers a rank's death with a signal to the others, and so does a user's cancel. After
 * a cancel all ranks answer. If most do not, the network was only slow. Returns the new count. */
static int add_absent_ranks(Notice **notices, int count) {
  call_roll();
  int first = count;
  bool one_node = true;
  for (int r = 0; r < machine->world->size; r++) {
    if (!is_absent(r)) continue;
    *notices = reallocate(*notices, (size_t)count + 1, sizeof(Notice));
    (*notices)[count++] = (Notice){
        NOTICE_DEAD, machine->world->me, r,
        .why = "was killed or has crashed, by its silence when the launcher ended the run"};
    one_node &= machine->ranks[r].node == machine->ranks[(*notices)[first].peer].node;
  }
  if (!one_node && 2 * (count - first) > machine->world->size) return first;
  for (int i = first; i < count; i++)
    complain("error: dead_rank=%d host=%s did not answer when the launcher ended the run",
             (*notices)[i].peer, machine->ranks[(*notices)[i].peer].host);
  return count;
}

static bool has_kind(const Notice *notices, int count, NoticeKind least, NoticeKind most) {
  for (int i = 0; i < count; i++)
    if (notices[i].kind >= least && notices[i].kind <= most) return true;
  return false;
}

/* A death on this node shows in node_watch.h; one elsewhere only by a roll call. It may first show
 * as an error of MPI or NCCL, before the launcher's signal has come. */
static Findings find_cause(bool spans_nodes) {
  listen_for(machine->world->size > 1 && (spans_nodes || !caught) ? LISTENING : 0,
             caught ? all_are_present : NULL);
  int count;
  Notice *notices = notices_in_force(&count);
  if (spans_nodes && !has_kind(notices, count, NOTICE_GPU_FAILED, NOTICE_DEAD)) {
    if (has_kind(notices, count, NOTICE_ERROR, NOTICE_ERROR)) listen_for(UNTIL_SIGNAL, has_signal);
    if (caught) count = add_absent_ranks(&notices, count);
  }
  /* A rank that seems stuck when the user cancels the run is within its timeout. */
  bool is_cancelled = caught;
  for (int i = 0; i < count; i++)
    is_cancelled &=
        notices[i].kind == NOTICE_PRESENT || (!notices[i].final && notices[i].kind != NOTICE_DEAD);
  Findings findings = judge_ending(machine, notices, is_cancelled ? 0 : count);
  free(notices);
  return findings;
}

/* Whether all that would write the results before this rank are lost. Of a node that is frozen
 * whole, only the last rank's silence is heard, so the others are called. */
static bool takes_over(const Findings *findings, const Notice *own) {
  int me = machine->world->me;
  bool names_root = false;
  bool names_its_node = false;
  for (int i = 0; i < findings->count; i++) {
    names_root |= findings->items[i].about.rank == ROOT_RANK;
    names_its_node |= machine->ranks[findings->items[i].about.rank].node == ROOT_RANK;
  }
  if (!names_root && (!names_its_node || machine->ranks[me].node == ROOT_RANK)) return false;
  if (!names_root) call_roll();
  for (int r = 0; r < me; r++)
    if (is_watched(r) && !is_absent(r) && !(own->kind == NOTICE_DEAD && own->peer == r))
      return false;
  return true;
}

/* Returns the exit status. A second thread that comes here only keeps the notices moving. */
static int shut_down(Notice why, int status) {
  static atomic_flag taken = ATOMIC_FLAG_INIT;
  arm_exit_alarm(status);
  gpu_stop_spinning();
  while (atomic_flag_test_and_set(&taken)) listen_for(EXIT_SECONDS, NULL);
  node_watch_disarm();
  why.final = true;
  notice_post(why);
  heartbeat_poll(0);
  double began = gpu_deadline_clock();
  output_lock(); /* never released: nothing may follow the summary */
  Activity now = activity_now();
  bool spans_nodes = machine_has_several_nodes(machine);
  Findings findings = keeps_notices(machine->world->me) ? find_cause(spans_nodes) : (Findings){0};
  if (is_root(machine) || takes_over(&findings, &why)) {
    if (findings.count > 0) status = (int)fatal_status(findings_status(&findings));
    report_ending(&findings, &now, status);
  }
  findings_free(&findings);
  double grace = machine->world->size == 1 ? 0 : GRACE;
  if (spans_nodes) grace += ROLL_CALL + (why.kind == NOTICE_ERROR ? UNTIL_SIGNAL : 0);
  listen_for(began + grace - gpu_deadline_clock(), NULL);
  return status;
}

void ending_leave(Notice why) {
  _exit(shut_down(why, why.kind == NOTICE_PRESENT && caught ? 128 + caught
                                                            : (int)fatal_status(STATUS_DEVICE)));
}

static bool find_dead_neighbour(Notice *notice) {
  int dead = node_watch_dead_rank();
  if (dead < 0) return false;
  ending_set_alarm();
  /* If the launcher is killing all ranks in turn, the first is not to blame. */
  nanosleep(&(struct timespec){.tv_nsec = 50000000}, NULL);
  complain_as_rank("dead_rank=%d on this host was killed or has crashed", dead);
  *notice = (Notice){NOTICE_DEAD, .peer = dead, .why = "was killed or has crashed"};
  return true;
}

/* A backup stays unless rank 0 has long been silent too. */
static bool is_called_to_end(void) {
  int count = 0;
  Notice *notices = keeps_notices(machine->world->me) ? notices_in_force(&count) : NULL;
  bool ends = false;
  bool has_root = true;
  for (int i = 0; i < count; i++) {
    ends |= notices[i].final && notices[i].kind != NOTICE_PRESENT;
    has_root &= notices[i].kind < NOTICE_SILENT || notices[i].peer != ROOT_RANK;
  }
  free(notices);
  return ends && (is_root(machine) || !has_root);
}

void ending_check(void) {
  Notice why = {NOTICE_PRESENT, .peer = -1};
  bool signalled = caught; /* read first: a launcher answers a death with a signal */
  if (find_dead_neighbour(&why) || signalled || is_called_to_end()) ending_leave(why);
}

/* A rank's death may first show as an error of MPI or CUDA. */
static void before_fatal_exit(Status cause, const char *message) {
  NoticeKind kind = cause == STATUS_SKIPPED  ? NOTICE_NO_MEMORY
                    : cause != STATUS_DEVICE ? NOTICE_PRESENT
                    : gpu_is_unsupported()   ? NOTICE_UNSUPPORTED
                    : trial_gpu_ended_run()  ? NOTICE_GPU_FAILED
                                             : NOTICE_ERROR;
  Notice why = {kind, .peer = kind == NOTICE_ERROR ? gpu_spin_awaits() : -1};
  snprintf(why.why, sizeof why.why, "%s", message);
  find_dead_neighbour(&why);
  shut_down(why, (int)fatal_status(cause));
}

void ending_prepare(const Machine *watched) {
  machine = watched;
  fatal_set_hook(before_fatal_exit);
}
