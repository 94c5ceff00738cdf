/* The limits that verdicts apply: the flags that were given, and defaults for the rest. */
#ifndef XHPL_JUDGE_CRITERIA_H
#define XHPL_JUDGE_CRITERIA_H

#include "hpl/xhpl/input/options.h"

#include <math.h>

typedef struct {
  /* A part is slow under this share of the rate of others like it. The noisier the measurement, the
   * lower the share: a whole solve; one kind of kernel; copies over a shared bus or link. */
  double solve_share, work_share, copy_share;
  double drift, corrected_ecc;
  /* Times shorter than these are mostly noise, and are not compared: with like parts, and with
   * earlier rounds. A strict run always applies a share that was given. */
  double shortest_seconds, shortest_for_drift;
} Criteria;

static inline Criteria criteria_of(const Options *options) {
  double given = options->slow_below;
  bool strict = options_are_strict(options);
  double shortest = strict ? 0.1 : 0.5;
  return (Criteria){.solve_share = given ? given : 0.95,
                    .work_share = given ? given : 0.9,
                    .copy_share = given ? given : 0.7,
                    .drift = options->max_drift ? options->max_drift : 0.05,
                    .corrected_ecc =
                        options->max_corrected_ecc >= 0 ? options->max_corrected_ecc : 10,
                    .shortest_seconds = strict && given ? 0 : shortest,
                    .shortest_for_drift = options->max_drift ? 0 : shortest};
}

/* For solves that usually take so long. The clock of a power-capped GPU swings about twice a
 * second, so sound short solves differ by some 25 ms, or 7%. The defaults allow for twice that. */
static inline Criteria criteria_for_solves(const Options *options, double seconds) {
  Criteria criteria = criteria_of(options);
  double steady_share = fmax(0.85, seconds / (seconds + 0.05));
  if (!options->slow_below) criteria.solve_share = fmin(criteria.solve_share, steady_share);
  if (!options->max_drift) criteria.drift = fmax(criteria.drift, 1 - steady_share);
  return criteria;
}

#endif
