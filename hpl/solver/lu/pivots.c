#include "hpl/solver/lu/pivots.h"

#include "gpu/core/spin.h"
#include "hpl/solver/comm/buffer.h"
#include "hpl/solver/comm/group.h"
#include "hpl/solver/comm/wait.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

void pivots_lay_out(PivotExchange *exchange, System *system) {
  Workspace *memory = &system->memory;
  exchange->system = system;
  size_t bytes = mailbox_bytes(system->nb + system->options.verify);
  exchange->mailbox = workspace_take(memory, ARENA_MESSAGES, 1, bytes);
  exchange->relay = workspace_take(memory, ARENA_PINNED, 1, bytes);
}

static void join_island(PivotExchange *exchange, const Group *column, const int *firsts) {
  Election *election = &exchange->election;
  int64_t offset = buffer_offset(column->comm, exchange->mailbox);
  int64_t *offsets = group_gather(column, &offset, sizeof offset, true);
  for (int m = 0; m < column->size; m++) {
    int rank = column->world_rank[m];
    election->relayed |= firsts[m] != 0;
    if (firsts[m] != firsts[column->me]) continue;
    if (m == column->me) election->me = election->members;
    election->boxes[election->members] =
        m == column->me ? exchange->mailbox : buffer_of_peer(column->comm, rank, offsets[m]);
    election->names[election->members++] = m == column->me ? -1 : rank;
  }
  free(offsets);
}

void pivots_open(PivotExchange *exchange) {
  System *system = exchange->system;
  const Group *column = system->grid->column;
  Election *election = &exchange->election;
  /* The mailbox must be zero before any other rank learns its address. */
  memset(exchange->relay, 0, sizeof *exchange->relay);
  gpu_copy_bytes(GPU_QUEUE_PANEL, exchange->mailbox, exchange->relay, sizeof *exchange->relay);
  wait_for_queue(system, GPU_QUEUE_PANEL, NULL);

  bool forced = system->options.force_exchange;
  *election = (Election){.relayed = forced, .relay = exchange->relay, .serial = 1};
  if (column->size == 1) {
    election->boxes[0] = exchange->mailbox;
    election->names[election->members++] = -1;
    exchange->relays = system->grid->column;
  } else {
    int *firsts = group_islands(column, forced ? 1 : ISLAND_LARGEST);
    join_island(exchange, column, firsts);
    free(firsts);
    if (election->relayed)
      exchange->relays = group_split(column, election->me == 0 ? 0 : -1, column->me);
  }
  exchange->leaf_done = gpu_event_new(true, false);
}

/* After a failure a leaf may still wait for this host, and freeing memory would wait for it. */
void pivots_close(PivotExchange *exchange) {
  if (exchange->system && gpu_failed()) gpu_stop_spinning();
  if (exchange->system && exchange->system->options.p > 1) group_free(exchange->relays);
  gpu_event_free(exchange->leaf_done);
}

void keep_better_offer(void *mine, const void *theirs, size_t bytes) {
  const PivotOffer *a = mine;
  const PivotOffer *b = theirs;
  bool better = b->magnitude != a->magnitude ? b->magnitude > a->magnitude : b->row < a->row;
  if (b->row >= 0 && (a->row < 0 || better)) memcpy(mine, theirs, bytes);
}

/* Each row comes from one island, and is zeros from the others. */
static void join_rows(void *mine, const void *theirs, size_t bytes) {
  uint64_t *words = mine;
  for (size_t i = 0; i < bytes / sizeof *words; i++) words[i] |= ((const uint64_t *)theirs)[i];
}

/* Words in pinned memory that the leaf will write, with `serial` in their upper halves. */
typedef struct {
  const volatile uint64_t *words;
  size_t count;
  uint32_t serial;
  const GpuEvent *leaf_done;
} LeafMessage;

static bool has_arrived(const LeafMessage *message) {
  for (size_t i = 0; i < message->count; i++)
    if (message->words[i] >> 32 != message->serial) return false;
  atomic_thread_fence(memory_order_acquire);
  return true;
}

/* A leaf that has ended without sending its message was stopped, or its device has failed. */
static int poll_message(void *context) {
  const LeafMessage *message = context;
  return has_arrived(message) || gpu_event_reached(message->leaf_done) ? PEER_NONE : PEER_GPU;
}

/* It queues no other work meanwhile: a call of cuBLAS may wait for the kernel, which is waiting for
 * the host. */
static bool await_message(const PivotExchange *exchange, LeafMessage message) {
  enum {
    EAGER_POLLS = 20000
  }; /* some tens of microseconds, which is far more than a column takes */
  for (int polls = 0; polls < EAGER_POLLS; polls++)
    if (has_arrived(&message)) return true;
  wait_until(exchange->system->comm, PEER_GPU, poll_message, &message, NULL);
  return has_arrived(&message);
}

static void reduce_between_islands(PivotExchange *exchange, void *data, size_t bytes,
                                   Reduction *reduce) {
  int messages = group_allreduce(exchange->relays, data, bytes, reduce, NULL);
  count_pivot_traffic(exchange->system, messages, messages * (double)bytes);
}

static void store_stamped(volatile StampedWord *box, uint64_t bits, uint32_t serial) {
  StampedWord word = stamped(bits, serial);
  box->low = word.low;
  box->high = word.high;
}

static bool relay_offer(PivotExchange *exchange, uint32_t serial) {
  const OfferBox *out = &exchange->relay->offers[serial % 2][0];
  OfferBox *in = &exchange->relay->offers[serial % 2][FROM_RELAY];
  if (!await_message(exchange, (LeafMessage){(const uint64_t *)out, sizeof *out / sizeof(uint64_t),
                                             serial, exchange->leaf_done}))
    return false;
  struct { /* a PivotOffer */
    uint64_t magnitude;
    int64_t row;
    uint64_t entries[LEAF_WIDEST];
  } offer;
  for (int j = 0; j < LEAF_WIDEST; j++) offer.entries[j] = payload_of(out->entries[j]);
  offer.magnitude = offer.entries[0] & INT64_MAX;
  offer.row = payload_of(out->row) == NO_ROW ? -1 : (int64_t)payload_of(out->row);
  reduce_between_islands(exchange, &offer, sizeof offer, keep_better_offer);
  for (int j = 0; j < LEAF_WIDEST; j++) store_stamped(&in->entries[j], offer.entries[j], serial);
  store_stamped(&in->row, (uint64_t)offer.row, serial);
  return true;
}

static void relay_leaf(PivotExchange *exchange, uint32_t serial, int width, size_t rows_bytes) {
  Mailbox *relay = exchange->relay;
  gpu_event_record(GPU_QUEUE_PANEL, exchange->leaf_done);
  for (int column = 0; column < width; column++)
    if (!relay_offer(exchange, serial + (uint32_t)column)) return;
  if (!await_message(exchange,
                     (LeafMessage){relay->delivered[0], LEAF_MOVERS, serial, exchange->leaf_done}))
    return;
  reduce_between_islands(exchange, mailbox_rows(relay), rows_bytes, join_rows);
  atomic_thread_fence(memory_order_release);
  for (int mover = 0; mover < LEAF_MOVERS; mover++)
    ((volatile uint64_t *)relay->delivered[FROM_RELAY])[mover] = (uint64_t)serial << 32;
}

/* On member 0, for the whole island. Between islands the relay counts for itself. */
static void count_peer_traffic(PivotExchange *exchange, int width, size_t rows_bytes) {
  const Election *election = &exchange->election;
  double others = election->me == 0 ? election->members - 1 : 0;
  double copies = others * (election->relayed ? 2 : election->members);
  double rows_copies = election->relayed ? 1 + 1.0 / election->rows.axis.procs : 1;
  count_pivot_traffic(exchange->system, copies * (width + 1),
                      copies * width * sizeof(OfferBox) +
                          others * (double)rows_bytes * rows_copies);
}

/* A kernel launch can block its host until the GPU is idle, and a blocked host moves no transfers.
 * With NCCL that could deadlock: this leaf waits for another rank, whose host is blocked behind an
 * NCCL kernel, which waits for a transfer of ours. So the host waits for the leaf to end before it
 * launches anything else. */
static void wait_for_leaf(PivotExchange *exchange) {
  gpu_event_record(GPU_QUEUE_PANEL, exchange->leaf_done);
  wait_for_event(exchange->system->comm, exchange->leaf_done, NULL);
}

void pivots_factor_leaf(PivotExchange *exchange, FactorLeaf leaf) {
  size_t rows_bytes = (size_t)(leaf.panel.cols - leaf.width) * (size_t)leaf.width * sizeof(double);
  leaf.election = exchange->election;
  gpu_factor_leaf(GPU_QUEUE_PANEL, &leaf);
  if (exchange->relays)
    relay_leaf(exchange, exchange->election.serial, leaf.width, rows_bytes);
  else if (exchange->system->comm->uses[TRANSPORT_NCCL])
    wait_for_leaf(exchange);
  count_peer_traffic(exchange, leaf.width, rows_bytes);
  exchange->election.serial += (uint32_t)leaf.width;
}
