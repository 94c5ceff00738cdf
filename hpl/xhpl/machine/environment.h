/* The environment variables that xhpl sets or unsets for CUDA, NCCL and libfabric. No other file
 * sets any. */
#ifndef XHPL_MACHINE_ENVIRONMENT_H
#define XHPL_MACHINE_ENVIRONMENT_H

#include <stdbool.h>

enum { VARIABLE_COUNT = 7 };

typedef struct {
  const char *name;
  const char *value;        /* NULL unsets it */
  const char *why_override; /* NULL for a default, which yields to the user's value */
  const char *harmless;     /* a value that means the same as unsetting it, or NULL */
  bool warns;               /* an override is a warning, not a note: its user may depend on it */
} Variable;

extern const Variable VARIABLES[VARIABLE_COUNT];

/* What a process was started with; empty for a variable that was not set. Plain data. */
typedef struct {
  char values[VARIABLE_COUNT][16];
} GivenVariables;

/* To be called before MPI and CUDA start, which read them, and while there is only one thread.
 * False if there is no memory for that. */
bool environment_prepare(void);
const GivenVariables *environment_given(void);
bool environment_overrides(const GivenVariables *given, int variable);

#endif
