/* Reads HPL.dat. */
#ifndef XHPL_INPUT_DATFILE_H
#define XHPL_INPUT_DATFILE_H

#include "hpl/xhpl/input/plan.h"

#include <stddef.h>

enum { DATFILE_MAX_BYTES = 1 << 20 };

/* Fills in the plan, or returns false with "NAME:LINE: what was expected and what was found" in
 * `error`, which holds MESSAGE_BYTES. Any bytes are safe to pass. */
bool datfile_parse(const char *name, const char *bytes, size_t length, Plan *plan, char *error);

/* Returns a new string without a byte-order mark, in which every line ends in '\n' and every kind
 * of blank is ' '. UTF-16 is recognised by its mark and becomes UTF-8. */
char *plain_text(const char *bytes, size_t length);

#endif
