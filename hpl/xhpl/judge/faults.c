/* Which parts silent data corruption may have come from: a checksum that does not hold, or a
 * solution that differs from that of the rounds before. */
#include "hpl/xhpl/judge/round.h"

#include "hpl/solver/comm/patterns.h"

enum { SEVERAL = -1 };

/* The sender of the rank's message, by its index in the process row or column, or SEVERAL. */
static int sender_of(const Result *result) {
  const Problem *problem = &result->problem;
  const Fault *fault = &result->check.fault;
  int64_t block = fault->column / problem->nb;
  if (fault->operation == OPERATION_BROADCAST)
    return broadcast_sender(problem->variant.bcast, (int)(block % problem->q),
                            result->position.column, problem->q);
  if (fault->operation == OPERATION_DIAGONAL_BLOCK)
    return broadcast_sender(BCAST_2RING, (int)(block % problem->p), result->position.row,
                            problem->p);
  return fault->operation == OPERATION_ROW_EXCHANGE && problem->p == 2 ? !result->position.row
                                                                       : SEVERAL;
}

/* A trsm and an update are checked against the rank's own inputs, so an error there is its
 * own. A panel takes unchecked pivot rows from the whole process column. A message may have been
 * corrupted by its sender, the link or its receiver, and then fails at every later hop too: only
 * the first hop is a finding. */
static void judge_checksum(const Machine *machine, const Result *results, int rank,
                           Findings *findings) {
  const Result *mine = &results[rank];
  const Fault *fault = &mine->check.fault;
  bool is_own = fault->operation == OPERATION_TRSM || fault->operation == OPERATION_UPDATE;
  bool along_row = fault->operation == OPERATION_BROADCAST;
  int sender = sender_of(mine);
  int peer = -1;
  Ranks others = {0};
  for (int r = 0; r < machine->world->size && !is_own; r++) {
    Position at = results[r].position;
    if (results[r].round == 0 || machine->ranks[r].team != machine->ranks[rank].team ||
        (along_row ? at.row != mine->position.row : at.column != mine->position.column))
      continue;
    if (sender == SEVERAL) ranks_add(&others, r);
    if (sender == (along_row ? at.column : at.row) && r != rank) peer = r;
  }
  /* A row exchange goes both ways, so there the sender's fault is not an earlier hop's. */
  bool is_later_hop =
      peer >= 0 && results[peer].check.fault.here && fault->operation != OPERATION_ROW_EXCHANGE;
  if (is_later_hop) {
    ranks_free(&others);
    return;
  }
  Finding *finding =
      findings_add(findings, FINDING_FAULT, about_rank(about_round(mine), rank),
                   "%s of step %lld fails its checksum", OPERATION_NAMES[fault->operation],
                   (long long)(fault->column / mine->problem.nb));
  finding->peer = peer;
  finding->exercised = others;
}

void judge_faults(const Machine *machine, const Result *results, int rank, Findings *findings) {
  const Result *result = &results[rank];
  const Problem *problem = &result->problem;
  if (result->check.fault.here) judge_checksum(machine, results, rank, findings);
  if (machine->ranks[rank].team != rank || !result->differs || result->check.fault.found) return;
  Subject test = about_round(result);
  findings_add(findings, FINDING_FAULT,
               problem->p * problem->q == 1 ? about_rank(test, rank)
                                            : about_solvers(test, rank, problem, true),
               "the solution differs from that of the rounds before");
}
