/* What ranks tell rank 0, which keeps the results, when a run is stuck or ends early. Its backups
 * are told of endings too, since one takes over if rank 0 is lost. Any thread may call these. */
#ifndef XHPL_WATCH_NOTICES_H
#define XHPL_WATCH_NOTICES_H

#include "hpl/solver/comm/mpi/world.h"

enum { ROOT_RANK = 0 };
enum { TAG_HEARTBEAT = FIRST_FREE_TAG, TAG_NOTICE };

typedef enum {
  NOTICE_NONE,
  NOTICE_ROLL_CALL,   /* asks for NOTICE_PRESENT */
  NOTICE_PRESENT,     /* the sender lives */
  NOTICE_WAITING,     /* it has timed out waiting for others */
  NOTICE_GPU_STUCK,   /* it has long waited for its GPU */
  NOTICE_BUSY,        /* it has long been inside one call */
  NOTICE_ERROR,       /* it met one that may be the echo of another rank's */
  NOTICE_GPU_FAILED,  /* its own */
  NOTICE_UNSUPPORTED, /* the build or the command cannot use its GPU */
  NOTICE_NO_MEMORY,   /* on its host */
  /* These two are about `peer`. */
  NOTICE_SILENT,
  NOTICE_DEAD,
} NoticeKind;

typedef struct {
  NoticeKind kind;
  int from;
  int peer;   /* a rank that it concerns besides, or -1 */
  bool final; /* the sender is leaving; else the notice lapses unless it is repeated */
  bool alone; /* the sender's work waits for no other rank */
  char why[300];
} Notice;

void notices_open(const Group *world);

/* The backups are rank 1, which most likely sees rank 0's files, and this rank of another node. */
void notices_set_backup(int remote_rank);
bool notices_is_backup(int rank);

/* It leaves with the next notices_exchange. */
void notice_post(Notice notice);
void notices_call_roll(int rank);

/* Under mpi_lock: sends what is posted, takes in what has come, and answers a roll call. */
void notices_exchange(void);
bool notices_pending(void); /* some are posted, and have not been received yet */

/* A new array of those that hold now, this rank's own among them. */
Notice *notices_in_force(int *count);
bool notices_heard_from(int rank);

#endif
