/* Judges the GPUs that the ranks have, before anything is solved on them. */
#ifndef XHPL_JUDGE_INVENTORY_H
#define XHPL_JUDGE_INVENTORY_H

#include "hpl/xhpl/input/options.h"
#include "hpl/xhpl/judge/diagnosis.h"

Findings judge_inventory(const Machine *machine, const Options *options);
void judge_uniformity(const Machine *machine, const Options *options, Findings *findings);

/* A finding for each GPU that has failed and has none yet; with `absent`, also for each rank that
 * has no GPU. */
Findings judge_dead_gpus(const Machine *machine, const Diagnoses *so_far, bool absent);

/* The number of ranks that most nodes have; of two that are as common, the larger. */
int usual_node_size(const Machine *machine);

#endif
