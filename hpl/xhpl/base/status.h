/* xhpl's exit statuses. */
#ifndef XHPL_BASE_STATUS_H
#define XHPL_BASE_STATUS_H

typedef enum {
  STATUS_OK = 0,
  STATUS_BAD_INPUT = 1, /* or results that could not be written */
  STATUS_WRONG_ANSWER = 2,
  STATUS_SKIPPED = 3,
  STATUS_DEVICE = 4, /* or communication */
  STATUS_TOO_SLOW = 5,
} Status;

/* The status that reports both: the lower, of those that are not STATUS_OK. */
static inline Status status_of_both(Status a, Status b) {
  return a == STATUS_OK || (b != STATUS_OK && b < a) ? b : a;
}

static inline void status_add(Status *so_far, Status more) {
  *so_far = status_of_both(*so_far, more);
}

#endif
