/* The modes in which a plan can be run. Each has the work done, hands the results to hpl/xhpl/judge
 * and the verdicts to hpl/xhpl/report, and returns the status of its findings. */
#ifndef XHPL_RUN_RUN_H
#define XHPL_RUN_RUN_H

#include "hpl/xhpl/input/resolve.h"
#include "hpl/xhpl/judge/hardware.h"
#include "hpl/xhpl/judge/links.h"
#include "hpl/xhpl/judge/speed.h"

/* Called by all ranks, which all get the same status. `speeds` is NULL outside --accept. */
Status run_plan(const Machine *machine, const Plan *plan, const Options *options, GpuSpeed *speeds);
Status run_probe(const Machine *machine, const Plan *plan, const Options *options,
                 GpuSpeed *speeds);
Status run_tune(const Machine *machine, const Plan *plan, const Options *options);

/* --accept's test of the links, which opens them itself. False if it could not be made. */
bool run_links(const Machine *machine, const Options *options, LinkEvidence *evidence,
               Status *status);

/* --accept's test of each GPU's memory, or else of its SMs, for so many seconds. The status and
 * `least`, by world rank, count on rank 0 only. */
Status run_hardware_test(const Machine *machine, bool of_memory, double seconds,
                         HardwareResult *least);

/* --accept: runs the other modes in turn, on the teams that it forms. `given` is the plan as it was
 * read, and `so_far` the status of the findings on how the run was set up. */
Status run_acceptance(Machine *machine, const Plan *given, const Options *options, Status so_far);

/* Rank 0 alone: reports what is wrong with the GPUs as they are. */
Status take_inventory(const Machine *machine, const Options *options);

/* With all ranks, which all get the same status: reports each GPU that has failed and is not named
 * yet; with `absent`, also each rank that has none. */
Status report_dead_gpus(Machine *machine, bool absent);

/* Rank 0 alone: says where each of the plan's matrices would live, in how much memory, and for how
 * long. */
Status dry_run(const Machine *machine, const Plan *plan, const Options *options);

/* With all ranks: the same for each stage of --accept. `given` is the plan as it was read. */
Status dry_run_acceptance(Machine *machine, const Plan *given, const Plan *settled,
                          const Options *options);

/* With all ranks, before memory is measured: opens the links of the plan's grids, or of the pairs,
 * or with neither none. Returns why the transport cannot be had, or NULL. */
const char *open_links(const Machine *machine, const Plan *plan, const Links *pairs,
                       const Options *options);

/* With all ranks. False if the GPU of a rank with a team has failed, so that none may be opened. */
bool close_links(const Machine *machine);

/* Rank 0 alone: the findings on the trials of the paths. `refusal` is what open_links returned.
 * Data that arrived changed goes to `evidence`, unless that is NULL. */
Findings judge_open_links(const Machine *machine, const char *refusal, LinkEvidence *evidence);

/* A thread that watches the run from outside, so that it works even while the main thread is stuck
 * in BLAS, MPI or the driver. It answers signals, enforces --timeout, names a rank of the node that
 * has died, and prints progress. */
void monitor_start(const Machine *machine, const Options *options);
void monitor_stop(void);

#endif
