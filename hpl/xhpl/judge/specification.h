/* What a GPU's own properties promise, so that one card alone can be found slow with no bar given.
 * The margins are wide: this finds a card at half speed, and like cards find the last few
 * percent. */
#ifndef XHPL_JUDGE_SPECIFICATION_H
#define XHPL_JUDGE_SPECIFICATION_H

#include "hpl/xhpl/base/finding.h"
#include "hpl/xhpl/machine/machine.h"

typedef enum { RATE_DGEMM, RATE_SOLVE, RATE_MEMORY, RATE_HOST_LINK } CardRate;

/* What a sound card sustains, in GFLOP/s or GB/s; NaN where that is not known. */
double expected_rate(const RankInfo *rank, CardRate what);

/* Adds a finding if a rate is well under that. `sharers` GPUs loaded the host's buses at once.
 * False if nothing is known to hold it against. */
bool judge_rate(const RankInfo *rank, CardRate what, double measured, int sharers, Subject gpu,
                Findings *findings);

/* Adds one if the card ran a solve far under its clock, and not for want of power. */
void judge_clock(const Telemetry *seen, const RankInfo *rank, Subject gpu, Findings *findings);

bool crosses_pcie(const RankInfo *rank);

#endif
