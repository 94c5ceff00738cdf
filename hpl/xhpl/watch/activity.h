/* What this rank is doing, kept where the monitor's thread can read it. */
#ifndef XHPL_WATCH_ACTIVITY_H
#define XHPL_WATCH_ACTIVITY_H

#include "hpl/solver/observer.h"

typedef struct {
  const char *phase;
  int peer;         /* whom it waits for */
  bool idle;        /* it has no work, and waits for those that have */
  double last_step; /* when something last finished, by gpu_deadline_clock */
  double limit;     /* on the time since then, where the user has set none; or 0 */
  /* Of the timed solve in progress; `flops` is 0 outside one. */
  double started, flops, share_done;
} Activity;

Activity activity_now(void);

/* Keeps it up to date from the solver's events, and sends heartbeats whenever the solver waits. */
void activity_listen(Observer *observer);

/* Returns the phase before. The text must outlive the program. */
const char *activity_phase(const char *phase);
void activity_idle(bool idle);
void activity_step(void);
void activity_limit(double seconds);
void activity_solve(double flops);

#endif
