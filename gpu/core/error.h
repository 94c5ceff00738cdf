/* A failing device call goes to the error handler. From then on the device does no more work and
 * every event counts as reached, so that a caller can run to its end and ask gpu_failed. */
#ifndef GPU_CORE_ERROR_H
#define GPU_CORE_ERROR_H

#include "gpu/hplgpu.h"

#include <stdbool.h>

bool gpu_failed(void);

/* Says that a GPU is there and may be sound, but that this build or its settings cannot use it. To
 * be called before the error is reported, so that its handler blames no hardware. */
void note_unsupported(void);
bool gpu_is_unsupported(void);

void report_error(enum hplgpu_error kind, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* What happens where no handler is set. */
_Noreturn void exit_on_error(enum hplgpu_error kind, const char *message);
/* Tells the handler again of the device failure that keeps `routine` from running. */
void report_earlier_failure(const char *routine);

#endif
