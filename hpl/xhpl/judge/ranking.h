/* Estimates, and which of a run's tests is the best. */
#ifndef XHPL_JUDGE_RANKING_H
#define XHPL_JUDGE_RANKING_H

#include "hpl/xhpl/judge/result.h"

typedef struct {
  Problem problem;
  double gflops; /* 0 if there is none */
} Best;

typedef struct {
  Problem problem;
  Projection projection; /* NaN seconds if the test cannot run */
  double gflops;
  double gpu_watts; /* of all its GPUs while it was timed; NaN unless each has telemetry */
  bool device_failed;
  char reason[sizeof((Result){0}.reason)];
} Estimate;

/* A finding if the test could not be estimated. */
Findings judge_estimate(const Estimate *estimate);

/* Settings that --tune has estimated, perhaps several times. */
typedef struct {
  Best mean;
  int estimates;
  double lowest, highest, gpu_watts;
} Candidate;

void candidate_add(Candidate *candidate, const Estimate *estimate);

/* Puts the fastest first. */
void sort_candidates(Candidate *candidates, int count);

/* The share by which estimates of the same settings have differed, and at least 1%. */
double noise_among(const Candidate *candidates, int count);

#endif
