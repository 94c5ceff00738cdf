#include "hpl/xhpl/report/json.h"

#include "hpl/xhpl/base/fatal.h"
#include "hpl/xhpl/base/say.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { SCHEMA = 1, MAX_DEPTH = 8 };

static FILE *file;
static const char *file_name;
static double records_written;

static struct {
  FILE *stream;
  char *text;
  size_t length;
  char closing_brackets[MAX_DEPTH];
  int depth;
  bool needs_comma;
} record;

bool json_open(const char *path) {
  file = fopen(path, "a");
  file_name = path;
  if (!file) return false;
  setvbuf(file, NULL, _IONBF, 0);
  /* A run that met a full disk may have left half a line. */
  FILE *before = ftell(file) > 0 ? fopen(path, "r") : NULL;
  if (before && fseek(before, -1, SEEK_END) == 0 && fgetc(before) != '\n') fputc('\n', file);
  if (before) fclose(before);
  return true;
}

void json_close(void) {
  if (file) fclose(file);
  file = NULL;
}

bool json_has_other_writer(void) {
  struct stat now;
  return file && fstat(fileno(file), &now) == 0 && S_ISREG(now.st_mode) &&
         now.st_size > lseek(fileno(file), 0, SEEK_CUR);
}

/* The length of the well-formed UTF-8 character at `at`, or 0. */
static int character_length(const unsigned char *at) {
  static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};
  if (*at < 0x80) return 1;
  int length = *at >= 0xf8 ? 0 : *at >= 0xf0 ? 4 : *at >= 0xe0 ? 3 : *at >= 0xc0 ? 2 : 0;
  unsigned code = *at & (0x7fU >> length);
  for (int i = 1; i < length; i++) {
    if ((at[i] & 0xc0) != 0x80) return 0;
    code = code << 6 | (at[i] & 0x3f);
  }
  bool surrogate = code >= 0xd800 && code <= 0xdfff;
  return code < smallest[length] || code > 0x10ffff || surrogate ? 0 : length;
}

void json_write_text(FILE *to, const char *text) {
  fputc('"', to);
  for (const unsigned char *at = (const unsigned char *)text; *at;) {
    int length = character_length(at);
    if (length == 0 || *at < 0x20 || *at == 0x7f)
      fprintf(to, "\\u%04x", length ? *at : 0xfffd);
    else
      fprintf(to, "%s%.*s", strchr("\"\\", *at) ? "\\" : "", length, at);
    at += length ? length : 1;
  }
  fputc('"', to);
}

static bool begin_value(const char *key) {
  if (!record.stream) return false;
  if (record.needs_comma) fputs(", ", record.stream);
  if (key) fprintf(record.stream, "\"%s\": ", key);
  record.needs_comma = true;
  return true;
}

static void begin_container(const char *key, const char *brackets) {
  if (!begin_value(key)) return;
  fputc(brackets[0], record.stream);
  record.closing_brackets[record.depth++] = brackets[1];
  record.needs_comma = false;
}

void json_begin_object(const char *key) { begin_container(key, "{}"); }
void json_begin_array(const char *key) { begin_container(key, "[]"); }

void json_end(void) {
  if (!record.stream) return;
  fputc(record.closing_brackets[--record.depth], record.stream);
  record.needs_comma = true;
}

void json_text(const char *key, const char *text) {
  if (!begin_value(key)) return;
  if (text)
    json_write_text(record.stream, text);
  else
    fputs("null", record.stream);
}

void json_number(const char *key, double value) {
  if (!begin_value(key)) return;
  char text[32] = "null";
  for (int digits = 15; digits <= 17 && isfinite(value); digits++) {
    snprintf(text, sizeof text, "%.*g", digits, value);
    if (strtod(text, NULL) == value) break;
  }
  fputs(text, record.stream);
}

void json_integers(const char *key, const int *values, int count) {
  json_begin_array(key);
  for (int i = 0; i < count; i++) json_number(NULL, values[i]);
  json_end();
}

void json_bool(const char *key, bool value) {
  if (begin_value(key)) fputs(value ? "true" : "false", record.stream);
}

void json_begin_record(const char *kind) {
  output_lock();
  if (!file) return;
  record.stream = open_memstream(&record.text, &record.length);
  if (!record.stream) fatal(STATUS_BAD_INPUT, "out of memory for a JSON record");
  record.depth = 0;
  record.needs_comma = false;
  json_begin_object(NULL);
  json_number("schema", SCHEMA);
  json_text("record", kind);
}

void json_end_record(void) {
  if (record.stream) {
    json_end();
    fputc('\n', record.stream);
    fclose(record.stream);
    record.stream = NULL;
    fwrite(record.text, 1, record.length, file);
    output_flush(file, file_name);
    free(record.text);
    records_written++;
  }
  output_unlock();
}

double json_records_written(void) { return records_written; }

void json_time(const char *key, struct timespec when) {
  struct tm parts;
  char text[48];
  size_t used = strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&when.tv_sec, &parts));
  snprintf(text + used, sizeof text - used, ".%03ldZ", when.tv_nsec / 1000000);
  json_text(key, text);
}
