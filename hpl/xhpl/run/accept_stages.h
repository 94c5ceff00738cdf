/* What each stage of --accept runs, for the test itself and for its dry run. */
#ifndef XHPL_RUN_ACCEPT_STAGES_H
#define XHPL_RUN_ACCEPT_STAGES_H

#include "hpl/xhpl/input/resolve.h"
#include "hpl/xhpl/judge/acceptance.h"

bool accept_needs(const Options *given, AcceptStage stage, bool use_gpu, int ranks, int node_size);
int accept_probe_order(const Options *given);
double accept_sm_seconds(const Options *given);

/* The user's grid and its bar are for the whole machine, so they hold only while that is whole. */
void accept_options(Options *options, const Options *given, AcceptStage stage, bool use_gpu,
                    bool whole);

#endif
