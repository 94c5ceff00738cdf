/* Makes one plan of the file, the flags and the hardware. */
#ifndef XHPL_INPUT_RESOLVE_H
#define XHPL_INPUT_RESOLVE_H

#include "hpl/solver/comm/grid.h"
#include "hpl/xhpl/input/options.h"

enum { PROBE_ORDER = 8192 }; /* unless -N gives one */

/* Rank 0 reads the input file, if there is one to read, and all ranks parse it. Returns false on
 * every rank, with a message in `error`. */
bool plan_read(const Group *world, const Options *options, Plan *plan, char *error);

/* grids.c. Applies -P, -Q, -p, -q and --auto to the file's grids. It needs neither the transport
 * nor the free memory. Returns false on every rank, with a message in `error`. */
bool plan_resolve_grids(Plan *plan, const Options *options, const Machine *machine, char *error);

/* Makes one of the plan's grids. Collective over the team; ranks left out get NULL. */
Grid *plan_grid(const Plan *plan, const Machine *machine, int index);

/* Applies -N, -NB and --auto, and chooses what neither they nor the file gave. The grids must have
 * been settled, and the memory measured. Collective. */
Status plan_resolve(Plan *plan, const Options *options, const Machine *machine, char *error);

/* The share of the memory that the first N is to take; 0 if that N is given as a number. */
double share_of_memory(const Options *options, const Machine *machine);

/* The test at the cursor, with the flags applied, but not yet placed in memory. */
Problem problem_at(const Plan *plan, const Options *options, bool use_gpu, Cursor at);

/* What --compare solves beside it. */
Problem problem_on_cpu(const Problem *problem);

#endif
