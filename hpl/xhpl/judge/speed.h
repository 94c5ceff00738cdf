/* --accept compares each GPU's speed with three baselines: GPUs of the same model (screen.h), its
 * own earlier rate, and its specification. This applies the last two, and keeps count of all three,
 * so that the verdict can say what was not judged. */
#ifndef XHPL_JUDGE_SPEED_H
#define XHPL_JUDGE_SPEED_H

#include "hpl/xhpl/judge/probe.h"
#include "hpl/xhpl/judge/screen.h"

typedef enum { AGAINST_LIKE_GPUS, AGAINST_EARLIER, AGAINST_SPECIFICATION, BASELINES } Baseline;

typedef struct {
  bool judged[BASELINES];
  bool too_short;  /* a solve of its group was too short for the usual limits on speed */
  int first_order; /* of its first solves alone; 0 until then */
  double first_gflops;
} GpuSpeed;

/* In each of these, `speeds` is by world rank. */

Findings judge_probe_speeds(const Machine *machine, const Probe *probes, int order,
                            GpuSpeed *speeds);

/* After a stage in which each GPU has solved HPL alone. With `tuned`, xhpl chose the settings. */
Findings judge_solve_speeds(const Machine *machine, const Options *options, const History *history,
                            const Screen *screen, bool tuned, GpuSpeed *speeds);

/* After every stage that has solved. */
void note_short_solves(const Options *options, const History *history, GpuSpeed *speeds);

typedef struct {
  int gpus, judged[BASELINES];
  const char *why_not; /* NULL if no solve was too short and no GPU lacked a specification */
} SpeedCoverage;

SpeedCoverage speed_coverage(const Machine *machine, const GpuSpeed *speeds);

#endif
