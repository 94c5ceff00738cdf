/* Threads for the host loops that only move memory, which CBLAS's threads do not cover. */
#ifndef GPU_CORE_PARALLEL_H
#define GPU_CORE_PARALLEL_H

#include <stdbool.h>
#include <stdint.h>

/* Runs body(context, first, end) over [0, count), on as many threads as moving `bytes` is worth. */
typedef void RangeBody(const void *context, int64_t first, int64_t end);
void parallel_for(int64_t count, double bytes, RangeBody *body, const void *context);

/* While this is on, the calling thread's workers are kept from one loop to the next. Calls
 * come in pairs, which may nest. */
void parallel_keep_threads(bool keep);

#endif
