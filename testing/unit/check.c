#include "testing/unit/check.h"

#include <fcntl.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>

static int failures;
static char current_case[256];
static uint64_t random_state;
static const char *(*why_not_this_gpu)(void);
static const char *wanted = "";

bool check_that(bool holds, const char *what, const char *file, int line) {
  if (!holds && failures++ < 10) printf("# %s:%d: %s [%s]\n", file, line, what, current_case);
  return holds;
}

void check_case(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(current_case, sizeof current_case, format, arguments);
  va_end(arguments);
}

void skip_gpu_tests_if(const char *(*why_not)(void)) { why_not_this_gpu = why_not; }

void run_only(const char *prefix) { wanted = prefix; }

static int by_value(const void *a, const void *b) {
  return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

void report_time(void (*call)(void *), void *context, int parts, const char *format, ...) {
  enum { BATCHES = 7, CALLS = 20 };
  GpuEvent *marks[BATCHES + 1];
  double times[BATCHES];
  for (int i = 0; i <= BATCHES; i++) marks[i] = gpu_event_new(true, true);
  for (int i = 0; i <= BATCHES; i++) { /* the first batch warms up */
    for (int calls = 0; calls < CALLS; calls++) call(context);
    gpu_event_record(GPU_QUEUE_DEFAULT, marks[i]);
  }
  gpu_drain();
  for (int i = 0; i < BATCHES; i++)
    times[i] = 1e6 * gpu_event_seconds(marks[i], marks[i + 1]) / CALLS / parts;
  for (int i = 0; i <= BATCHES; i++) gpu_event_free(marks[i]);
  qsort(times, BATCHES, sizeof *times, by_value);
  printf("# %8.3f us (%.3f to %.3f) for ", times[BATCHES / 2], times[0], times[BATCHES - 1]);
  va_list arguments;
  va_start(arguments, format);
  vprintf(format, arguments);
  va_end(arguments);
  putchar('\n');
}

/* A system test may need the whole card; see runs_alone in testing/system/harness.py. The lock is
 * taken before main, which may open the GPU, and held until the process ends. */
__attribute__((constructor)) static void share_the_gpu(void) {
  char path[PATH_MAX];
  const char *build = getenv("XHPL_BUILD");
  if (!build) return;
  snprintf(path, sizeof path, "%s/tests.lock", build);
  int file = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666);
  if (file >= 0) flock(file, LOCK_SH);
}

int run_tests(const Test *tests, size_t count) {
  bool failed = false;
  setvbuf(stdout, NULL, _IOLBF, 0);
  printf("1..%zu\n", count);
  for (size_t i = 0; i < count; i++) {
    const char *why_not = tests[i].needs_gpu ? hplgpu_why_no_gpu() : NULL;
    if (tests[i].needs_gpu && !why_not && why_not_this_gpu) why_not = why_not_this_gpu();
    if (strncmp(tests[i].name, wanted, strlen(wanted)) != 0) why_not = "not asked for";
    failures = 0;
    current_case[0] = '\0';
    random_state = 20261225;
    if (!why_not) tests[i].run();
    printf("%s %zu - %s%s%s\n", failures ? "not ok" : "ok", i + 1, tests[i].name,
           why_not ? " # SKIP " : "", why_not ? why_not : "");
    failed |= failures > 0;
  }
  hplgpu_release();
  return failed;
}

/* SplitMix64. */
static uint64_t random_bits(void) {
  uint64_t z = random_state += 0x9e3779b97f4a7c15ULL;
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9ULL;
  z = (z ^ z >> 27) * 0x94d049bb133111ebULL;
  return z ^ z >> 31;
}

int64_t random_between(int64_t least, int64_t most) {
  return least + (int64_t)(random_bits() % (uint64_t)(most - least + 1));
}

double random_entry(void) { return (double)(random_bits() >> 11) * 0x1p-53 - 0.5; }

static size_t bytes_of(Array array) { return (size_t)array.count * sizeof(double); }

Array array_random(int64_t count) {
  Array array = {malloc((size_t)max64(count, 1) * sizeof(double)), NULL, count};
  for (int64_t i = 0; i < count; i++) array.host[i] = random_entry();
  return array;
}

Array array_for_mailbox(int64_t panel_columns) {
  size_t count = mailbox_bytes(panel_columns) / sizeof(double);
  return (Array){calloc(count, sizeof(double)), NULL, (int64_t)count};
}

Array array_clone(Array array) {
  return (Array){memcpy(malloc(bytes_of(array) + 1), array.host, bytes_of(array)), NULL,
                 array.count};
}

double *array_upload(Array *array) {
  if (!array->device) array->device = gpu_alloc(GPU_DEVICE, bytes_of(*array));
  gpu_copy_bytes(GPU_QUEUE_DEFAULT, array->device, array->host, bytes_of(*array));
  gpu_drain();
  return array->device;
}

void array_download(Array array) {
  if (array.device) gpu_copy_bytes(GPU_QUEUE_DEFAULT, array.host, array.device, bytes_of(array));
  gpu_drain();
}

void array_free(Array array) {
  free(array.host);
  gpu_free(array.device);
}

bool arrays_agree(Array a, Array b, double tolerance) {
  for (int64_t i = 0; i < a.count; i++) {
    double x = a.host[i];
    double y = b.host[i];
    if (x == y || fabs(x - y) <= tolerance || (isnan(x) && isnan(y))) continue;
    printf("# entry %lld is %.17g and %.17g\n", (long long)i, x, y);
    return false;
  }
  return true;
}
