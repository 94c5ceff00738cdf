#include "hpl/solver/comm/mpi/path_trial.h"

#include "gpu/core/link.h"
#include "hpl/solver/comm/buffer.h"
#include "hpl/solver/comm/mpi/link_test.h"
#include "hpl/solver/comm/mpi/nccl.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { TRIAL_BYTES = 2048 };

/* What one end makes of a link. It tells the other end. */
typedef enum { LINK_WORKS, LINK_FAILED_THERE, LINK_FAILED_HERE } LinkState;

typedef struct {
  int rank;
  LinkState mine, theirs;
  MPI_Request told, heard;
} Partner;

typedef struct {
  Group *world;
  TransportKind kind;
  int count;
  Partner *partners;
  LinkTest test;
  double patience, deadline;
  int late_peer; /* that was still awaited at the deadline, or PEER_NONE */
  LinkFailure failure;
  TrialMessage *arrived;
  int arrived_count;
} LinkTrial;

static const char WRONG_DATA[] = "a message arrived with wrong data";

static void fail(LinkTrial *trial, Partner *partner, const char *why) {
  partner->mine = LINK_FAILED_HERE;
  if (trial->failure.why[0]) return;
  trial->failure.rank = trial->world->me;
  trial->failure.peer = partner->rank;
  trial->failure.corrupts = why == WRONG_DATA;
  snprintf(trial->failure.why, sizeof trial->failure.why, "%s", why);
}

static void listen_to_partners(LinkTrial *trial) {
  for (Partner *p = trial->partners; p < trial->partners + trial->count; p++)
    MPI(Irecv, &p->theirs, sizeof p->theirs, MPI_BYTE, p->rank, TAG_TRIAL, mpi_comm(trial->world),
        &p->heard);
}

static void settle_with_partners(LinkTrial *trial) {
  for (Partner *p = trial->partners; p < trial->partners + trial->count; p++)
    MPI(Isend, &p->mine, sizeof p->mine, MPI_BYTE, p->rank, TAG_TRIAL, mpi_comm(trial->world),
        &p->told);
  /* Those that do not hear of an error first wait for their own deadline. */
  if (trial->kind == TRANSPORT_NCCL) nccl_await_ranks(trial->world, 1.5 * trial->patience);
  for (Partner *p = trial->partners; p < trial->partners + trial->count; p++) {
    mpi_wait(trial->world->comm, &p->told, p->rank, NULL);
    mpi_wait(trial->world->comm, &p->heard, p->rank, NULL);
    if (p->mine == LINK_WORKS && p->theirs != LINK_WORKS) p->mine = LINK_FAILED_THERE;
  }
}

/* NCCL waits for ever for a rank that has met an error, so such news ends the wait too. Of the
 * paths only NCCL can be aborted, so only it has a deadline. */
static int poll_trial(void *context) {
  LinkTrial *trial = context;
  for (Partner *p = trial->partners;
       trial->kind == TRANSPORT_NCCL && p < trial->partners + trial->count; p++) {
    int heard;
    MPI(Test, &p->heard, &heard, MPI_STATUS_IGNORE);
    if (gpu_link_error() || (heard && p->theirs != LINK_WORKS)) return PEER_NONE;
  }
  int awaited = transfer_awaits(trial->test.transfer, true);
  if (trial->kind != TRANSPORT_NCCL || awaited < 0 || gpu_deadline_clock() < trial->deadline)
    return awaited;
  trial->late_peer = awaited;
  return PEER_NONE;
}

/* Each partner has two slots: the message for it, and then the one from it. */
static void exchange(LinkTrial *trial) {
  const LinkTest *test = &trial->test;
  int me = trial->world->me;
  transfer_clear(test->transfer);
  for (int i = 0; i < trial->count; i++) {
    const Partner *p = &trial->partners[i];
    if (p->mine != LINK_WORKS) continue;
    link_test_write(test, 2 * i, (Content){me, p->rank, 0});
    link_test_add(test, 2 * i, me, p->rank, TRIAL_BYTES);
    link_test_add(test, 2 * i + 1, p->rank, me, TRIAL_BYTES);
  }
  link_test_upload(test, (size_t)test->slots * TRIAL_BYTES);
  listen_to_partners(trial);
  transfer_start(test->transfer, NULL);
  trial->deadline = gpu_deadline_clock() + trial->patience;
  wait_until(trial->world->comm, PEER_SEVERAL, poll_trial, trial, NULL);
}

static void check(LinkTrial *trial) {
  bool broken =
      trial->kind == TRANSPORT_NCCL && (gpu_link_error() || trial->late_peer != PEER_NONE ||
                                        transfer_awaits(trial->test.transfer, true) != PEER_NONE);
  /* A copy could queue behind NCCL's kernel, which spins until it is aborted. */
  if (!broken) link_test_download(&trial->test, (size_t)trial->test.slots * TRIAL_BYTES);
  for (int i = 0; i < trial->count; i++) {
    Partner *p = &trial->partners[i];
    if (broken && gpu_link_error()) fail(trial, p, gpu_link_error());
    if (broken && !gpu_link_error()) p->mine = LINK_FAILED_THERE;
    if (p->rank == trial->late_peer) fail(trial, p, "the trial message hangs");
    if (p->mine != LINK_WORKS) continue;
    bool changed = !link_test_holds(&trial->test, 2 * i + 1,
                                    (Content){p->rank, trial->world->me, 0}, TRIAL_BYTES);
    if (changed) fail(trial, p, WRONG_DATA);
    trial->arrived[trial->arrived_count++] = (TrialMessage){p->rank, trial->world->me, changed};
  }
}

/* A rank without partners goes through the same steps, but does not touch its GPU. */
static void send_and_check(LinkTrial *trial) {
  exchange(trial);
  if (trial->count > 0) check(trial);
  settle_with_partners(trial);
  if (trial->kind == TRANSPORT_NCCL) {
    bool works = true;
    for (int i = 0; i < trial->count; i++) works &= trial->partners[i].mine == LINK_WORKS;
    transfer_abandon(trial->test.transfer);
    if (!group_all(trial->world, works)) nccl_abort(trial->world->comm);
  }
}

static void on_fault(int signal_number) {
  (void)signal_number;
  /* NOLINTNEXTLINE(bugprone-signal-handler): the process is lost either way */
  comm_abort(
      world_comm(), SOLVER_LINK_FAILED,
      "MPI crashed on a buffer in GPU memory, so it is not CUDA-aware here; " AWARE_MPI_REMEDY);
}

TransportFailure gather_failures(const Group *world, const LinkFailure *mine) {
  int first = (int)group_min(world, mine->why[0] ? world->me : world->size);
  if (first == world->size) return (TransportFailure){0};
  LinkFailure *all = group_gather(world, mine, sizeof *mine, true);
  return (TransportFailure){.first = all[first], .by_rank = all};
}

TransportFailure try_links(Group *world, TransportKind kind, bool optional, double patience,
                           bool *links) {
  LinkTrial trial = {world, kind,
                     .partners = comm_calloc(world->comm, (size_t)world->size, sizeof(Partner))};
  trial.patience = patience;
  trial.late_peer = PEER_NONE;
  for (int r = 0; r < world->size; r++)
    if (links[r]) trial.partners[trial.count++].rank = r;
  trial.failure.tried = trial.count > 0;
  trial.arrived = comm_calloc(world->comm, (size_t)trial.count, sizeof *trial.arrived);
  trial.test = link_test_open(
      world, 2 * trial.count, TRIAL_BYTES,
      (TransferSettings){.on_device = true,
                         .chunk_bytes = TRIAL_BYTES,
                         .staging_bytes =
                             kind == TRANSPORT_STAGED ? staging_bytes_for(TRIAL_BYTES) : 0});
  buffers_map(world, links);
  const Mapping *mappings = world->comm->mappings;
  for (Partner *p = trial.partners; kind == TRANSPORT_PEER && p < trial.partners + trial.count; p++)
    if (mappings[p->rank].refusal) fail(&trial, p, mappings[p->rank].refusal);
  listen_to_partners(&trial);
  settle_with_partners(&trial);

  struct sigaction before;
  sigaction(SIGSEGV, kind == TRANSPORT_MPI ? &(struct sigaction){.sa_handler = on_fault} : NULL,
            &before);
  gpu_link_tolerate_errors(optional && kind == TRANSPORT_NCCL);
  send_and_check(&trial);
  link_test_close(&trial.test);
  gpu_link_tolerate_errors(false);
  sigaction(SIGSEGV, &before, NULL);
  buffers_unmap(world);
  buffer_reserve(world->comm, 0, 0);

  for (Partner *p = trial.partners; p < trial.partners + trial.count; p++)
    links[p->rank] = p->mine != LINK_WORKS;
  free(trial.partners);
  TransportFailure failure = gather_failures(world, &trial.failure);
  if (failure.by_rank) {
    failure.message_count = trial.arrived_count;
    failure.messages =
        group_concatenate(world, trial.arrived, sizeof *trial.arrived, &failure.message_count);
  }
  free(trial.arrived);
  return failure;
}
