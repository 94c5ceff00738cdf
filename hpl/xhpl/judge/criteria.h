/* The limits that verdicts apply: the flags that were given, and defaults for the rest. */
#ifndef XHPL_JUDGE_CRITERIA_H
#define XHPL_JUDGE_CRITERIA_H

#include "hpl/xhpl/base/finding.h"
#include "hpl/xhpl/input/options.h"
#include "hpl/xhpl/input/sizing.h"

typedef struct {
  /* A part is slow under this share of the rate of others like it. The noisier the measurement, the
   * lower the share: a whole solve; one kind of kernel; copies over a shared bus or link. */
  double solve_share, work_share, copy_share;
  double drift, corrected_ecc;
  /* Times shorter than these are mostly noise, and are not compared: with like parts, and with
   * earlier rounds. A strict run always applies a share that was given, and only --accept, which
   * says what it has not judged, waives the defaults. */
  double shortest_seconds, shortest_for_drift;
  bool widened; /* by criteria_for_solves */
} Criteria;

static inline Criteria criteria_of(const Options *options) {
  double given = options->slow_below;
  bool strict = options_are_strict(options);
  double shortest = options->accept ? 0.1 : strict ? 0 : 0.5;
  return (Criteria){.solve_share = given ? given : 0.95,
                    .work_share = given ? given : 0.9,
                    .copy_share = given ? given : 0.7,
                    .drift = options->max_drift ? options->max_drift : 0.05,
                    .corrected_ecc =
                        options->max_corrected_ecc >= 0 ? options->max_corrected_ecc : 10,
                    .shortest_seconds = strict && given ? 0 : shortest,
                    .shortest_for_drift = options->max_drift ? 0 : shortest};
}

static inline double seconds_at(const Problem *problem, double gflops) {
  return problem_flops(problem) / 1e9 / gflops;
}

static inline bool is_unsteady(const Problem *problem, double gflops) {
  return problem->use_gpu && seconds_at(problem, gflops) < STEADY_SECONDS;
}

/* Twice what a sound card's clock has caused in an unsteady solve. */
static const double UNSTEADY_FALL = 0.15;

/* For solves that usually run at this rate. If they are unsteady, --accept widens the limits that
 * were not given, and says that it has not judged the speed in full. */
static inline Criteria criteria_for_solves(const Options *options, const Problem *problem,
                                           double gflops) {
  Criteria criteria = criteria_of(options);
  if (!options->accept || !is_unsteady(problem, gflops)) return criteria;
  if (!options->slow_below) criteria.solve_share = criteria.work_share = 1 - UNSTEADY_FALL;
  if (!options->max_drift) criteria.drift = UNSTEADY_FALL;
  criteria.widened = !options->slow_below || !options->max_drift;
  return criteria;
}

/* For a solve that has failed a comparison. A fall that the clock could explain makes a suspect. */
static inline Cause cause_of_fall(const Problem *problem, double gflops, double usual) {
  bool is_small = gflops > (1 - UNSTEADY_FALL) * usual;
  return is_unsteady(problem, usual) && is_small ? CAUSE_UNSURE : CAUSE_PART;
}

#endif
