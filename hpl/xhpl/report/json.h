/* Writes JSON lines. Keys are NULL inside arrays. Without an open file and an open record, nothing
 * is written. */
#ifndef XHPL_REPORT_JSON_H
#define XHPL_REPORT_JSON_H

#include <stdbool.h>
#include <stdio.h>
#include <time.h>

/* Appends to the file. Returns false, with errno set, if it cannot be opened. */
bool json_open(const char *path);
void json_close(void);

/* Whether the file has grown since the last record of this process. */
bool json_has_other_writer(void);

/* A record holds output_lock, and reaches the file in one write when it ends. */
void json_begin_record(const char *kind);
void json_end_record(void);
double json_records_written(void);

void json_begin_object(const char *key);
void json_begin_array(const char *key);
void json_end(void);

/* Any bytes: what is not UTF-8 becomes U+FFFD. NULL becomes null. */
void json_text(const char *key, const char *text);
void json_write_text(FILE *to, const char *text); /* the same for another file */
/* What is not finite becomes null. */
void json_number(const char *key, double value);
void json_integers(const char *key, const int *values, int count);
void json_bool(const char *key, bool value);
void json_time(const char *key, struct timespec when); /* in UTC, to the millisecond */

#endif
