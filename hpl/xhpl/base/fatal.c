#include "hpl/xhpl/base/fatal.h"

#include "hpl/xhpl/base/say.h"

#include <mpi.h>
#include <stdarg.h>
#include <stdlib.h>

static FatalHook *before_exit;
static _Atomic(Status) earned;

void fatal_remember(Status so_far) { earned = status_of_both(earned, so_far); }
Status fatal_status(Status cause) { return status_of_both(earned, cause); }

void fatal_set_hook(FatalHook *hook) { before_exit = hook; }

void fatal(Status status, const char *format, ...) {
  char message[1024];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  complain_as_rank("%s", message);
  if (before_exit) before_exit(status, message);
  status = fatal_status(status);
  int running = 0;
  MPI_Initialized(&running);
  if (running) MPI_Abort(MPI_COMM_WORLD, (int)status);
  _Exit((int)status);
}

static void *checked(void *memory, size_t count, size_t size) {
  if (!memory) fatal(STATUS_SKIPPED, "out of host memory for %zu items of %zu bytes", count, size);
  return memory;
}

void *allocate(size_t count, size_t size) {
  return checked(calloc(count ? count : 1, size), count, size);
}

void *reallocate(void *memory, size_t count, size_t size) {
  return checked(reallocarray(memory, count ? count : 1, size), count, size);
}
