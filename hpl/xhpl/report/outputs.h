/* Opens the files that a run writes, and refuses outputs that would overwrite each other. */
#ifndef XHPL_REPORT_OUTPUTS_H
#define XHPL_REPORT_OUTPUTS_H

#include "hpl/xhpl/input/options.h"

#include <limits.h>

/* Returns false after explaining why it could not. */
bool outputs_open(const Plan *plan, const Options *options);

/* For a run that cannot start, and so gets no log. */
void outputs_open_json_only(const Options *options);

bool has_log(void);

/* Explains errno, and returns false. */
bool cannot_write(const char *path);

/* Replaces a file atomically: writes a temporary file beside it, and renames that. */
typedef struct {
  FILE *stream;
  char target[PATH_MAX], temporary[PATH_MAX + 32]; /* a pipe or a device has no temporary file */
} Replacement;

/* Both return false with errno set. Without `keep`, the old file stays in any case. */
bool replacement_open(Replacement *file, const char *path);
bool replacement_close(Replacement *file, bool keep);

#endif
