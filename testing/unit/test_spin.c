/* On a real GPU: a leaf that waits for a rank that never answers can be seen, stopped and
 * outwaited. */
#include "gpu/core/spin.h"
#include "testing/unit/check.h"

#include <stdio.h>
#include <string.h>

enum { ROWS = 3000, COLUMNS = 40, SILENT_RANK = 7 };

static char message[256];

static void remember_error(enum hplgpu_error kind, const char *text, void *context) {
  (void)kind, (void)context;
  if (!message[0]) snprintf(message, sizeof message, "%s", text);
}

static bool within(double seconds, bool (*holds)(const GpuEvent *), const GpuEvent *event) {
  for (double start = gpu_clock(); gpu_clock() - start < seconds;)
    if (holds(event)) return true;
  return false;
}

static bool names_the_silent_rank(const GpuEvent *event) {
  return !gpu_event_reached(event) && gpu_spin_awaits() == SILENT_RANK;
}

/* Returns whether the device counts as failed afterwards. */
static bool wait_in_vain(double patience, bool stop) {
  hplgpu_release();
  gpu_set_patience(patience);
  hplgpu_set_error_handler(remember_error, NULL);
  message[0] = '\0';
  CHECK(!hplgpu_why_no_gpu());
  Array panel = array_random(ROWS * COLUMNS);
  Array pivots = array_random(COLUMNS);
  Array mail = array_for_mailbox(COLUMNS);
  Mailbox *box = (Mailbox *)array_upload(&mail);
  FactorLeaf leaf = {view_of(array_upload(&panel), ROWS, COLUMNS, ROWS, false),
                     (int32_t *)array_upload(&pivots),
                     0,
                     8,
                     {.members = 2,
                      .boxes = {box, box},
                      .names = {-1, SILENT_RANK},
                      .serial = 1,
                      .rows = {{COLUMNS, 2, 0}, 0, COLUMNS, COLUMNS, true}}};
  GpuEvent *done = gpu_event_new(true, false);
  gpu_factor_leaf(GPU_QUEUE_PANEL, &leaf);
  leaf.election.serial += leaf.width;
  leaf.election.names[1]++; /* the next leaf misses a rank that is not at fault */
  gpu_factor_leaf(GPU_QUEUE_PANEL, &leaf);
  gpu_event_record(GPU_QUEUE_PANEL, done);
  CHECK(within(patience, names_the_silent_rank, done));
  if (stop) gpu_stop_spinning();
  CHECK(within(30, gpu_event_reached, done));
  bool failed = gpu_failed();
  gpu_event_free(done);
  array_free(panel);
  array_free(pivots);
  array_free(mail);
  hplgpu_release();
  hplgpu_set_error_handler(NULL, NULL);
  return failed;
}

static void the_host_can_end_a_spin(void) { CHECK(!wait_in_vain(10, true)); }

static void a_spin_ends_by_itself_and_names_the_rank(void) {
  CHECK(wait_in_vain(1, false));
  check_case("%s", message);
  CHECK(strstr(message, "gave up after 1s of waiting for rank 7") != NULL);
}

int main(void) {
  static const Test tests[] = {GPU_TEST(the_host_can_end_a_spin),
                               GPU_TEST(a_spin_ends_by_itself_and_names_the_rank)};
  return RUN_TESTS(tests);
}
