#include "hpl/xhpl/watch/notices.h"

#include "hpl/xhpl/base/fatal.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

static const double LIFETIME = 1;

typedef struct Outgoing {
  Notice notice;
  int to;
  bool sent;
  MPI_Request request;
  struct Outgoing *next;
} Outgoing;

/* A rank's latest notice about itself, and its latest about another. */
enum { ABOUT_ITSELF, ABOUT_PEER, TOPICS };

typedef struct {
  Notice notice;
  double time;
} Kept;

static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static int me, ranks;
static atomic_int backups[] = {1, 1};
static Outgoing *outbox;
static Kept *kept; /* by rank and topic; NULL until there is one */

static int topic_of(const Notice *notice) {
  return notice->kind >= NOTICE_SILENT ? ABOUT_PEER : ABOUT_ITSELF;
}

void notices_open(const Group *world) {
  me = world->me;
  ranks = world->size;
}

void notices_set_backup(int remote_rank) { backups[1] = remote_rank; }

bool notices_is_backup(int rank) { return rank == backups[0] || rank == backups[1]; }

static void keep(const Notice *notice) {
  if (!kept) kept = allocate((size_t)ranks * TOPICS, sizeof *kept);
  Kept *place = &kept[notice->from * TOPICS + topic_of(notice)];
  bool says_less = notice->kind == NOTICE_PRESENT && place->notice.kind != NOTICE_NONE;
  if (!place->notice.final && !says_less) *place = (Kept){*notice, gpu_deadline_clock()};
}

/* One that will be repeated does not queue behind its like, so they never pile up before a busy
 * rank. */
static void send_to(int to, Notice notice) {
  notice.from = me;
  if (to == me) keep(&notice);
  Outgoing **end = &outbox;
  for (; *end; end = &(*end)->next)
    if (!notice.final && (*end)->to == to && (*end)->notice.kind == notice.kind) return;
  if (to == me || to >= ranks) return;
  *end = allocate(1, sizeof **end);
  **end = (Outgoing){notice, to, .sent = false};
}

void notice_post(Notice notice) {
  pthread_mutex_lock(&lock);
  send_to(ROOT_RANK, notice);
  for (int i = 0; i < 1 + (backups[1] != backups[0]); i++)
    if (notice.final || me == backups[i]) send_to(backups[i], notice);
  pthread_mutex_unlock(&lock);
}

void notices_call_roll(int rank) {
  pthread_mutex_lock(&lock);
  send_to(rank, (Notice){.kind = NOTICE_ROLL_CALL});
  pthread_mutex_unlock(&lock);
}

static void take_in(void) {
  for (;;) {
    int waiting;
    MPI_Status status;
    Notice notice;
    MPI(Iprobe, MPI_ANY_SOURCE, TAG_NOTICE, MPI_COMM_WORLD, &waiting, &status);
    if (!waiting) return;
    MPI(Recv, &notice, sizeof notice, MPI_BYTE, status.MPI_SOURCE, TAG_NOTICE, MPI_COMM_WORLD,
        MPI_STATUS_IGNORE);
    if (notice.kind == NOTICE_ROLL_CALL) {
      send_to(notice.from, (Notice){.kind = NOTICE_PRESENT, .peer = -1});
      notice.kind = NOTICE_PRESENT;
    }
    keep(&notice);
  }
}

void notices_exchange(void) {
  pthread_mutex_lock(&lock);
  take_in();
  for (Outgoing **link = &outbox; *link;) {
    Outgoing *outgoing = *link;
    int received;
    if (!outgoing->sent)
      MPI(Issend, &outgoing->notice, sizeof(Notice), MPI_BYTE, outgoing->to, TAG_NOTICE,
          MPI_COMM_WORLD, &outgoing->request);
    outgoing->sent = true;
    MPI(Test, &outgoing->request, &received, MPI_STATUS_IGNORE);
    if (received) {
      *link = outgoing->next;
      free(outgoing);
    } else {
      link = &outgoing->next;
    }
  }
  pthread_mutex_unlock(&lock);
}

bool notices_pending(void) {
  pthread_mutex_lock(&lock);
  bool pending = outbox;
  pthread_mutex_unlock(&lock);
  return pending;
}

Notice *notices_in_force(int *count) {
  pthread_mutex_lock(&lock);
  double now = gpu_deadline_clock();
  int places = kept ? ranks * TOPICS : 0;
  Notice *all = allocate((size_t)places, sizeof *all);
  *count = 0;
  for (int i = 0; i < places; i++)
    if (kept[i].notice.kind != NOTICE_NONE &&
        (kept[i].notice.final || now - kept[i].time < LIFETIME))
      all[(*count)++] = kept[i].notice;
  pthread_mutex_unlock(&lock);
  return all;
}

bool notices_heard_from(int rank) {
  pthread_mutex_lock(&lock);
  bool heard = rank == me;
  for (int topic = 0; topic < TOPICS && kept; topic++) {
    const Kept *place = &kept[rank * TOPICS + topic];
    heard |=
        place->notice.final || (place->time > 0 && gpu_deadline_clock() - place->time < LIFETIME);
  }
  pthread_mutex_unlock(&lock);
  return heard;
}
