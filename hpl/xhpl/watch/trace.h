/* The listener behind --trace: it keeps this rank's spans, transfers and waits of the latest solve.
 *
 * All ranks together keep at most TRACE_EVENTS. A rank that runs out of its share keeps only two
 * steps of every four, then of every eight and so on, and in the end all ranks keep the same
 * ones. */
#ifndef XHPL_WATCH_TRACE_H
#define XHPL_WATCH_TRACE_H

#include "hpl/solver/comm/group.h"

enum { TRACE_EVENTS = 400000 };

/* A track is a GpuQueue, or one of these. Transfers that overlap lie on tracks of their own. */
enum { TRACK_HOST = GPU_QUEUES, TRACK_TRANSFERS, TRACKS = TRACK_TRANSFERS + 16 };

typedef struct {
  char name[16];
  double start, seconds; /* from the barrier at which the clock started */
  int64_t
      detail; /* a span's panel's first column; the bytes a transfer sent; whom a wait was for */
  int step, rank, track;
} TraceEvent;

/* Without this, the others do nothing. */
void trace_enable(const Group *world);

/* Forgets the last solve, and listens until the stop. False if there is to be no trace. */
bool trace_start(Observer *observer);
void trace_stop(void);
void trace_forget(void);

typedef struct {
  TraceEvent *events; /* a new array, by rank; only rank 0 has any */
  int count;
  int period;     /* two steps of every so many were kept */
  double dropped; /* events of those steps that still did not fit */
} Trace;

/* With all ranks. */
Trace trace_gather(const Group *world);

#endif
