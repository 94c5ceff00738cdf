/* The workers of a process pool end by _exit, and run no exit handlers. So the report is made there
 * too, with nothing that a signal's handler may not call. Signals themselves are the program's. */
#include "hpl/lib/preload/dispatch.h"

#include <dlfcn.h>
#include <link.h>
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* They are written under the brief lock, and read without it. */
static struct { _Atomic double calls, flops; } counts[SHORT_OF_MEMORY + 1];

static _Atomic bool started;
static _Atomic pid_t counted_process; /* a child of vfork sees its parent's counts */
static _Atomic enum { UNWRITTEN, WRITING, WRITTEN } progress;

/* A pool may end its workers by a signal, and then this is all that is heard of them. */
static void tell_of_child(void) {
  fprintf(stderr, "hplgpu: forked process %d has made its first call on GPU %d\n", (int)getpid(),
          latest_gpu);
}

void report_count(Dispatch where, double flops) {
  brief_lock();
  bool first = counts[where].calls == 0;
  atomic_store_explicit(&counts[where].calls, counts[where].calls + 1, memory_order_relaxed);
  atomic_store_explicit(&counts[where].flops, counts[where].flops + flops, memory_order_relaxed);
  brief_unlock();
  if (first && where == RAN_ON_GPU && counted_process && backend.forked) tell_of_child();
}

static char *append(char *at, const char *key, double whole_number) {
  char digits[40];
  int count = 0;
  unsigned __int128 left = (unsigned __int128)whole_number;
  do digits[count++] = (char)('0' + left % 10);
  while (left /= 10);
  at = stpcpy(at, key);
  while (count > 0) *at++ = digits[--count];
  return at;
}

static void write_counts(void) {
  char line[384];
  char *at =
      append(line, "hplgpu: cpu_calls=", counts[NOT_FOR_GPU].calls + counts[SHORT_OF_MEMORY].calls);
  at = append(at, " gpu_calls=", counts[RAN_ON_GPU].calls);
  at = append(at, " cpu_flops=", counts[NOT_FOR_GPU].flops + counts[SHORT_OF_MEMORY].flops);
  at = append(at, " gpu_flops=", counts[RAN_ON_GPU].flops);
  at = append(at, " short_of_memory=", counts[SHORT_OF_MEMORY].calls);
  at = counts[RAN_ON_GPU].calls > 0 ? append(at, " gpu=", latest_gpu) : stpcpy(at, " gpu=none");
  *at++ = '\n';
  ssize_t ignored = write(STDERR_FILENO, line, (size_t)(at - line));
  (void)ignored;
}

/* A second thread that is ending the process gives the first a moment to finish. */
static void write_once(void) {
  if (atomic_compare_exchange_strong(&progress, &(unsigned){UNWRITTEN}, WRITING)) {
    write_counts();
    progress = WRITTEN;
  }
  for (int waited = 0; progress != WRITTEN && waited < 1000; waited++) poll(NULL, 0, 1);
}

/* Only for a process that has made calls, and not if a full pipe would keep it from ending. */
static void report_abrupt_end(void) {
  double calls =
      counts[RAN_ON_GPU].calls + counts[NOT_FOR_GPU].calls + counts[SHORT_OF_MEMORY].calls;
  struct pollfd error = {STDERR_FILENO, POLLOUT, 0};
  if (calls > 0 && counted_process == getpid() && poll(&error, 1, 1000) > 0 &&
      error.revents == POLLOUT)
    write_once();
}

/* NOLINTNEXTLINE(bugprone-reserved-identifier) */
void _exit(int status) {
  report_abrupt_end();
  _Exit(status);
}

static void count_afresh(void) {
  memset(counts, 0, sizeof counts);
  progress = UNWRITTEN;
  counted_process = getpid();
}

void report_start(bool wanted) {
  started = true;
  if (!wanted) return;
  counted_process = getpid();
  pthread_atfork(NULL, NULL, count_afresh);
}

/* By its file's name, as its routines' names may be the very trouble. */
static int tell_if_blas(struct dl_phdr_info *object, size_t size, void *ours) {
  static const char *const words[] = {"blas", "blis", "libmkl", "libsci_", "armpl", "essl"};
  (void)size;
  const char *file = strrchr(object->dlpi_name, '/');
  if (!file || object->dlpi_addr == (uintptr_t)ours || strstr(file, "cublas")) return 0;
  for (size_t i = 0; i < sizeof words / sizeof *words; i++)
    if (strncmp(file, "/lib", 4) == 0 && strstr(file, words[i])) {
      fprintf(stderr,
              "hplgpu: this process loaded %s, but none of its calls came here: preload.md lists "
              "the routines and names that are served\n",
              file + 1);
      return 1;
    }
  return 0;
}

static bool is_1(const char *variable) {
  const char *text = getenv(variable);
  return text && strcmp(text, "1") == 0;
}

__attribute__((destructor)) static void report_exit(void) {
  bool wanted = is_1("HPL_GPU_REPORT");
  Dl_info ours;
  if (wanted) write_once();
  if (!started && (wanted || is_1("HPL_GPU_REQUIRE")) && dladdr(&backend, &ours))
    dl_iterate_phdr(tell_if_blas, ours.dli_fbase);
}
