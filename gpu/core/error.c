#include "gpu/core/error.h"

#include "gpu/core/context.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static void print_error(const char *message) { fprintf(stderr, "hplgpu: %s\n", message); }

void exit_on_error(enum hplgpu_error kind, const char *message) {
  print_error(message);
  fflush(NULL);
  /* Not exit: an atexit function that calls the library would wait for the lock held here. */
  _Exit((int)kind);
}

void hplgpu_set_error_handler(hplgpu_error_handler *handler, void *context) {
  backend.handler = handler;
  backend.handler_context = context;
}

void report_error(enum hplgpu_error kind, const char *format, ...) {
  char message[sizeof backend.failure];
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message, sizeof message, format, arguments);
  va_end(arguments);
  if (kind == HPLGPU_DEVICE_FAILURE && my_session != SESSION_ON_HOST && !gpu_failed())
    snprintf(backend.failure, sizeof backend.failure, "%s", message);
  if (kind == HPLGPU_DEVICE_FAILURE && my_session == SESSION_ON_GPU) return;
  if (backend.handler)
    backend.handler(kind, message, backend.handler_context);
  else if (my_session == SESSION_ON_HOST)
    print_error(message);
  else
    exit_on_error(kind, message);
}

void report_earlier_failure(const char *routine) {
  report_error(HPLGPU_DEVICE_FAILURE, "%s: the GPU failed earlier: %s", routine, backend.failure);
}

bool gpu_failed(void) { return backend.failure[0] != '\0'; }

static bool unsupported;

void note_unsupported(void) { unsupported = true; }
bool gpu_is_unsupported(void) { return unsupported; }
