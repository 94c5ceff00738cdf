/* Doubts about how a run was set up, which are known before anything is solved. */
#ifndef XHPL_JUDGE_SETUP_H
#define XHPL_JUDGE_SETUP_H

#include "hpl/xhpl/base/finding.h"
#include "hpl/xhpl/input/options.h"

/* How the ranks were started, and how they are bound to GPUs and cores. Unless the run is strict,
 * one finding for each kind of problem names its first case, however many ranks there are. */
Findings judge_binding(const Machine *machine, const Options *options);

/* Findings for each path that failed its trial, and that a slower one has replaced. In a strict
 * run, data that arrived changed is left to judge_links. With a `refusal`, also one for the
 * transport that could not be opened, unless that was for changed data alone. */
Findings judge_transport(const Machine *machine, const char *refusal);

/* Whether a test that is meant to exercise the GPU will do so, where its matrix has been placed. */
Findings judge_placement(const Problem *problem);

/* A warning if `what`, such as "this test", takes longer than the batch job has left. */
Findings judge_time_limit(const char *what, Subject about, double projected_seconds);

#endif
