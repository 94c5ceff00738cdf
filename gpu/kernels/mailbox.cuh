// A leaf's spin-waits, and its messages to other ranks. gpu/core/election.h has the protocol.
#ifndef GPU_KERNELS_MAILBOX_CUH
#define GPU_KERNELS_MAILBOX_CUH

#include "gpu/kernels/common.cuh"

DEVICE_INLINE void store_volatile(StampedWord *box, StampedWord word) {
  asm volatile("st.volatile.global.v2.u64 [%0], {%1, %2};" ::"l"(box), "l"(word.low),
               "l"(word.high));
}

DEVICE_INLINE StampedWord load_volatile(const StampedWord *box) {
  StampedWord word;
  asm volatile("ld.volatile.global.v2.u64 {%0, %1}, [%2];"
               : "=l"(word.low), "=l"(word.high)
               : "l"(box));
  return word;
}

DEVICE_INLINE int lane_of(bool holds) { return __ffs(__ballot_sync(ALL_LANES, holds)) - 1; }

// About milliseconds.
DEVICE_INLINE uint32_t coarse_time() {
  uint64_t nanoseconds;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(nanoseconds));
  return (uint32_t)(nanoseconds >> 20);
}

// Every spin-wait goes through this, so that each ends on a timeout or when the host says so.
struct Waiter {
  volatile SpinWatch *watch;
  bool *stopped; // in shared memory: the block must exit

  // The watch is in host memory and slow to read, so only a long wait polls it. `name` is the rank
  // that is waited for, which the host needs to say who hangs.
  template <class Arrived>
  __device__ __forceinline__ void until(int32_t name, Arrived arrived) const {
    constexpr uint32_t PERIOD = 256;
    uint32_t polls = 0, since = 0;
    while (!arrived()) {
      if (++polls % PERIOD) continue;
      if (polls == PERIOD) since = coarse_time();
      if (watch->stop) {
        *stopped = true;
        return; // naming nobody: leaves queued behind one that timed out wait for all ranks
      }
      if (name >= 0) watch->awaited = name;
      if (coarse_time() - since > watch->patience) watch->gave_up = watch->stop = 1;
    }
    // After a stop the name stays, for the error message.
    if (name >= 0 && polls >= PERIOD && !watch->stop) watch->awaited = -1;
  }
};

constexpr int32_t NOBODY = -1; // in place of a rank: a block of this kernel, or its own host

// A rank's candidate row, spread over a warp: each lane holds one entry.
struct Offer {
  double entry;
  int row;
};

DEVICE_INLINE void post_offer(OfferBox *box, Offer offer, uint32_t serial) {
  const int lane = threadIdx.x % WARP;
  store_volatile(&box->entries[lane], stamped(__double_as_longlong(offer.entry), serial));
  if (lane == 0) store_volatile(&box->row, stamped(offer.row, serial));
}

// Each lane reads the row, and the entry of its choice.
DEVICE_INLINE Offer read_offer(const OfferBox *box, int index, uint32_t serial, Waiter waiter,
                               int32_t name) {
  StampedWord entry, row;
  waiter.until(name, [&] {
    entry = load_volatile(&box->entries[index]);
    row = load_volatile(&box->row);
    return has_stamp(entry, serial) && has_stamp(row, serial);
  });
  return {__longlong_as_double(payload_of(entry)), (int)payload_of(row)};
}

DEVICE_INLINE Offer best_of_island(const Election &vote, uint32_t serial, Waiter waiter) {
  const int lane = threadIdx.x % WARP, member = min(lane, vote.members - 1);
  const OfferBox *boxes = vote.boxes[vote.me]->offers[serial % 2];
  Offer head = read_offer(&boxes[member], 0, serial, waiter, vote.names[member]);
  int winner = lane_of(leads_warp({magnitude_of(head.entry), head.row}));
  return read_offer(&boxes[winner], lane, serial, waiter, vote.names[winner]);
}

// A poll of host memory takes a whole round trip over the bus. One that leaves right behind the
// offer is sure to come too early, and the next then comes late. This is about what a host needs to
// answer.
DEVICE_INLINE void delay_first_poll() {
  constexpr uint32_t CYCLES = 1500;
  for (const uint32_t start = clock(); (uint32_t)clock() - start < CYCLES;) continue;
}

// One warp of every block calls this, and learns the column's pivot row. One block `speaks` for the
// rank; the others' offer is not read.
DEVICE_INLINE Offer elect_among_ranks(const Election &vote, bool speaks, Offer offer,
                                      uint32_t serial, Waiter waiter) {
  const int lane = threadIdx.x % WARP, set = serial % 2;
  if (speaks && !vote.relayed)
    for (int m = 0; m < vote.members; m++)
      post_offer(&vote.boxes[m]->offers[set][vote.me], offer, serial);
  if (!vote.relayed) return best_of_island(vote, serial, waiter);

  if (speaks && vote.members > 1) post_offer(&vote.boxes[0]->offers[set][vote.me], offer, serial);
  if (!speaks || vote.me > 0)
    return read_offer(&vote.boxes[vote.me]->offers[set][FROM_RELAY], lane, serial, waiter,
                      vote.me > 0 ? vote.names[0] : NOBODY);
  if (vote.members > 1) offer = best_of_island(vote, serial, waiter);
  post_offer(&vote.relay->offers[set][0], offer, serial);
  delay_first_poll();
  offer = read_offer(&vote.relay->offers[set][FROM_RELAY], lane, serial, waiter, NOBODY);
  for (int m = 0; m < vote.members; m++)
    post_offer(&vote.boxes[m]->offers[set][FROM_RELAY], offer, serial);
  return offer;
}

// One thread, after a barrier: says that the rows which its block has written are complete.
DEVICE_INLINE void announce_rows(Mailbox *box, int sender, uint32_t serial, uint32_t rows) {
  __threadfence_system();
  *(volatile uint64_t *)&box->delivered[sender][blockIdx.x] = (uint64_t)serial << 32 | rows;
}

// Returns which rows the sender has written.
DEVICE_INLINE uint32_t await_rows(Mailbox *box, int sender, uint32_t serial, Waiter waiter,
                                  int32_t name) {
  uint64_t note;
  waiter.until(name, [&] {
    note = *(volatile uint64_t *)&box->delivered[sender][blockIdx.x];
    return note >> 32 == serial;
  });
  __threadfence_system();
  return (uint32_t)note;
}

#endif
