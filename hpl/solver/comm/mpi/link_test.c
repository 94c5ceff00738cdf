#include "hpl/solver/comm/mpi/link_test.h"

#include "hpl/solver/comm/buffer.h"

#include <math.h>
#include <string.h>

LinkTest link_test_open(Group *group, int slots, size_t bytes, TransferSettings settings) {
  size_t all = (size_t)slots * bytes;
  if (slots == 0) settings = (TransferSettings){.chunk_bytes = bytes};
  if (settings.on_device && gpu_failed()) report_earlier_failure("testing a link");
  LinkTest test = {group, .bytes = bytes, .slots = slots};
  test.host = gpu_alloc(settings.on_device ? GPU_PINNED : GPU_HOST, all + settings.staging_bytes);
  if (test.host) {
    settings.name = "link test";
    settings.staging = (char *)memset(test.host, 0, all) + all;
    test.transfer = transfer_new(group, settings);
  }
  if (!test.transfer)
    comm_abort(group->comm, SOLVER_NO_MEMORY, "out of host memory for messages of %zu bytes", all);
  test.messages = settings.on_device ? buffer_reserve(group->comm, all, all) : test.host;
  return test;
}

void link_test_close(LinkTest *test) {
  transfer_free(test->transfer);
  gpu_free(test->host);
}

static uint64_t *words_of(const LinkTest *test, int slot) {
  return (uint64_t *)(test->host + (size_t)slot * test->bytes);
}

static uint64_t word_at(const LinkTest *test, Content content, size_t index) {
  const int *ranks = test->group->world_rank;
  uint64_t message = (uint64_t)ranks[content.from] << 40 ^ (uint64_t)ranks[content.to] << 16 ^
                     (uint64_t)content.pass;
  return (message * 0xbf58476d1ce4e5b9ULL + index + 1) * 0x9e3779b97f4a7c15ULL;
}

void link_test_write(const LinkTest *test, int slot, Content content) {
  uint64_t *words = words_of(test, slot);
  for (size_t i = 0; i < test->bytes / sizeof *words; i++) words[i] = word_at(test, content, i);
}

bool link_test_holds(const LinkTest *test, int slot, Content content, size_t bytes) {
  const uint64_t *words = words_of(test, slot);
  uint64_t changed = 0;
  for (size_t i = 0; i < bytes / sizeof *words; i++)
    changed |= words[i] ^ word_at(test, content, i);
  return !changed;
}

/* Between the host and the device, if there is one, behind the work of GPU_QUEUE_BULK. */
static void copy_and_wait(const LinkTest *test, void *to, const void *from, size_t bytes) {
  if (to == from) return;
  GpuEvent *done = gpu_event_new(true, false);
  gpu_copy_bytes(GPU_QUEUE_BULK, to, from, bytes);
  gpu_event_record(GPU_QUEUE_BULK, done);
  wait_for_event(test->group->comm, done, NULL);
  gpu_event_free(done);
}

void link_test_upload(const LinkTest *test, size_t bytes) {
  copy_and_wait(test, test->messages, test->host, bytes);
}

void link_test_download(const LinkTest *test, size_t bytes) {
  copy_and_wait(test, test->host, test->messages, bytes);
}

void link_test_add(const LinkTest *test, int slot, int from, int to, size_t bytes) {
  transfer_add(test->transfer, from, to, test->messages + (size_t)slot * test->bytes, bytes);
}

double link_test_seconds(const LinkTest *test, const Group *together, int from, size_t bytes,
                         int legs) {
  group_barrier(together);
  double seconds = -gpu_clock();
  for (int leg = 0; leg < legs; leg++, from = !from) {
    transfer_clear(test->transfer);
    link_test_add(test, 0, from, !from, bytes);
    transfer_start(test->transfer, NULL);
    wait_for_transfer(test->transfer, NULL);
  }
  seconds += gpu_clock();
  group_largest(test->group, &seconds, 1);
  return seconds / legs;
}

OneWay link_test_one_way(const LinkTest *test, const Group *together, int from, int passes) {
  bool sends = test->group->me == from;
  OneWay found = {0};
  for (int pass = 0; pass < passes; pass++) {
    Content content = {from, !from, pass};
    if (sends) link_test_write(test, 0, content);
    if (sends) link_test_upload(test, test->bytes);
    double seconds = link_test_seconds(test, together, from, test->bytes, 1);
    found.rate = fmax(found.rate, (double)test->bytes / seconds);
    if (!sends) link_test_download(test, test->bytes);
    found.corrupt |=
        !group_all(test->group, sends || link_test_holds(test, 0, content, test->bytes));
    notify(&test->group->comm->observer, (SolverEvent){.kind = EVENT_STEP});
  }
  return found;
}
