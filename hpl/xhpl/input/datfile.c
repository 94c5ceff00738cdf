#include "hpl/xhpl/input/datfile.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

typedef enum { FILE_NAME, DEVICE, COUNT, VALUES, VALUE, REAL } Kind;

enum { REFUSE = INT_MIN, TITLE_LINES = 2 };

typedef struct {
  Kind kind;
  const char *name;
  const char *label; /* the first word of netlib's comment, which people glue to the value */
  size_t offset;
  int least, most;
  int fallback; /* for a value out of range, or REFUSE */
} Line;

#define AT(field) offsetof(Plan, field)
#define COUNT_OF(name)                                                                             \
  { COUNT, "the number of " name, "#", 0, 1, MAX_VALUES, REFUSE }

/* The lines after the title, in order. VALUES takes as many as the last COUNT said. */
static const Line LINES[] = {
    {FILE_NAME, "the output file's name", "output", AT(output_file), 0, 0, 0},
    {DEVICE, "the output device", "device", AT(output_device), 0, 0, 0},
    COUNT_OF("problem sizes"),
    {VALUES, "N", "Ns", AT(n), 0, INT_MAX, REFUSE},
    COUNT_OF("block sizes"),
    {VALUES, "NB", "NBs", AT(nb), 1, INT_MAX, REFUSE},
    {VALUE, "PMAP", "PMAP", AT(pmap), 0, 1, 0},
    COUNT_OF("process grids"),
    {VALUES, "P", "Ps", AT(p), 1, INT_MAX, REFUSE},
    {VALUES, "Q", "Qs", AT(q), 1, INT_MAX, REFUSE},
    {REAL, "the threshold", "threshold", AT(threshold), 0, 0, 0},
    COUNT_OF("PFACTs"),
    {VALUES, "PFACT", "PFACTs", AT(pfact), 0, 2, 2},
    COUNT_OF("NBMINs"),
    {VALUES, "NBMIN", "NBMINs", AT(nbmin), 1, INT_MAX, REFUSE},
    COUNT_OF("NDIVs"),
    {VALUES, "NDIV", "NDIVs", AT(ndiv), 2, INT_MAX, REFUSE},
    COUNT_OF("RFACTs"),
    {VALUES, "RFACT", "RFACTs", AT(rfact), 0, 2, 2},
    COUNT_OF("BCASTs"),
    {VALUES, "BCAST", "BCASTs", AT(bcast), 0, 5, 1},
    COUNT_OF("DEPTHs"),
    {VALUES, "DEPTH", "DEPTHs", AT(depth), 0, INT_MAX, REFUSE},
    {VALUE, "SWAP", "SWAP", AT(variant.swap), 0, 2, 1},
    {VALUE, "the swapping threshold", "swapping", AT(variant.swap_threshold), 0, INT_MAX, 0},
    {VALUE, "L1", "L1", AT(variant.l1), 0, 1, 0},
    {VALUE, "U", "U", AT(variant.u), 0, 1, 0},
    {VALUE, "EQUIL", "Equilibration", AT(variant.equil), 0, 1, 1},
    {VALUE, "ALIGN", "memory", AT(variant.align), 1, INT_MAX, 4},
};

typedef struct {
  const char *name;
  const char *at; /* within the current line */
  int line;       /* as an editor numbers it */
  int noted_line;
  int count;
  Plan *plan;
  char *error;
} Reader;

/* Returns false, for a reader that fails with this message. */
__attribute__((format(printf, 3, 4))) static bool set_message(const Reader *reader, char *message,
                                                              const char *format, ...) {
  int used = snprintf(message, MESSAGE_BYTES, "%.256s:%d: ", reader->name, reader->line);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(message + used, MESSAGE_BYTES - (size_t)used, format, arguments);
  va_end(arguments);
  return false;
}

static void skip_line(Reader *reader) {
  reader->at += strcspn(reader->at, "\n");
  if (!*reader->at) return;
  reader->at++;
  reader->line++;
}

/* Moves to the line's next word, and returns its length. */
static int next_word(Reader *reader) {
  reader->at += strspn(reader->at, " ");
  return (int)strcspn(reader->at, " \n");
}

static int quoted_length(int length) { return length < 40 ? length : 40; }

/* Whether a number may end here: anything else glued to it could be part of it, as in 10k. */
static bool ends_number(const Line *line, const char *at) {
  size_t label = strlen(line->label);
  if (line->kind == VALUES && at[0] == ',') return at[1] == ' ' || at[1] == '\n';
  return strchr(" \n#!(", *at) || strncmp(at, "//", 2) == 0 ||
         (strncasecmp(at, line->label, label) == 0 && !isalnum((unsigned char)at[label]));
}

/* 10 000 would be 10 with a surplus value, but no value is written with a leading zero. */
static bool is_group_of_digits(const char *at) {
  at += *at == ',';
  return at[0] == ' ' && at[1] == '0' && strspn(at + 1, "0123456789") == 3;
}

static bool refuse_word(Reader *reader, const Line *line, int index, int length) {
  const char *word = reader->at;
  bool numeric = isdigit((unsigned char)word[0]) || (strchr("+-.", word[0]) && length > 1);
  char found[64] = "the end of the line";
  if (length > 0) snprintf(found, sizeof found, "\"%.*s\"", quoted_length(length), word);
  if (line->kind == VALUES && index > 0 && !numeric)
    return set_message(reader, reader->error,
                       "expected %d values of %s, as the count above says, found %d and then %s",
                       reader->count, line->name, index, found);
  return set_message(reader, reader->error, "expected %s as %s, found %s", line->name,
                     line->kind == REAL ? "a number such as 16.0"
                     : numeric          ? "a whole number in plain digits"
                                        : "a whole number",
                     found);
}

static bool read_integer(Reader *reader, const Line *line, int index, int *value) {
  int length = next_word(reader);
  if (length == 0) return refuse_word(reader, line, index, length);
  char *end;
  long long number = strtoll(reader->at, &end, 10);
  if (end > reader->at && strncmp(end, ".0", 2) == 0 && ends_number(line, end + 2)) end += 2;
  if (end == reader->at || !ends_number(line, end)) return refuse_word(reader, line, index, length);
  if (is_group_of_digits(end)) return refuse_word(reader, line, index, length + 4);

  int digits = quoted_length((int)(end - reader->at));
  Plan *plan = reader->plan;
  if (number >= line->least && number <= line->most) {
    *value = (int)number;
  } else if (line->fallback == REFUSE || number > INT_MAX || number < INT_MIN) {
    return set_message(reader, reader->error, "expected %s from %d to %d, found %.*s", line->name,
                       line->least, line->most, digits, reader->at);
  } else {
    *value = line->fallback;
    if (reader->noted_line != reader->line && plan->note_count < MAX_NOTES)
      set_message(reader, plan->notes[plan->note_count++], "%s %.*s is out of range; using %d",
                  line->name, digits, reader->at, line->fallback);
    reader->noted_line = reader->line;
  }
  reader->at = end + (*end == ',');
  return true;
}

static bool read_real(Reader *reader, const Line *line, double *value) {
  int length = next_word(reader);
  char *end;
  *value = strtod(reader->at, &end);
  return (end > reader->at && ends_number(line, end) && isfinite(*value)) ||
         refuse_word(reader, line, 0, length);
}

static bool read_list(Reader *reader, const Line *line, List *list) {
  list->count = reader->count;
  for (int i = 0; i < list->count; i++)
    if (!read_integer(reader, line, i, &list->values[i])) return false;
  return true;
}

static bool read_file_name(Reader *reader, char *name, size_t size) {
  size_t length = (size_t)next_word(reader);
  if (length >= size)
    return set_message(reader, reader->error,
                       "expected a file name of under %zu bytes, found one of %zu", size, length);
  memcpy(name, reader->at, length);
  name[length] = '\0';
  return true;
}

static int device_of(const char *word) {
  long number = strtol(word, NULL, 10);
  return number == TO_STANDARD_OUTPUT || number == TO_STANDARD_ERROR ? (int)number : TO_FILE;
}

static bool read_line(Reader *reader, const Line *line) {
  void *field = (char *)reader->plan + line->offset;
  while (*reader->at && next_word(reader) == 0) skip_line(reader);
  if (!*reader->at)
    return set_message(reader, reader->error, "expected %s, found the end of the file", line->name);
  switch (line->kind) {
  case FILE_NAME:
    return read_file_name(reader, field, sizeof reader->plan->output_file);
  case DEVICE:
    *(int *)field = device_of(reader->at);
    return true;
  case COUNT:
    return read_integer(reader, line, 0, &reader->count);
  case VALUES:
    return read_list(reader, line, field);
  case VALUE:
    return read_integer(reader, line, 0, field);
  default:
    return read_real(reader, line, field);
  }
}

static bool read_plan(Reader reader, int title_lines) {
  plan_set_defaults(reader.plan);
  for (int i = 0; i < title_lines; i++) skip_line(&reader);
  for (size_t i = 0; i < sizeof LINES / sizeof *LINES; i++) {
    if (!read_line(&reader, &LINES[i])) return false;
    skip_line(&reader);
  }
  return true;
}

/* A title of the wrong length shifts every line, and the error shows far from its cause. */
static void check_title_length(Reader reader) {
  enum { LONGEST_TITLE = 8 };
  char *error = reader.error;
  char ignored[MESSAGE_BYTES];
  /* A surplus line further down also parses with a longer title. If the device line was read as 6
   * or 7, the title was not too long. */
  bool has_device = reader.plan->output_device != TO_FILE;
  reader.error = ignored;
  for (int lines = has_device ? TITLE_LINES : LONGEST_TITLE; lines >= 0; lines--) {
    if (lines == TITLE_LINES || !read_plan(reader, lines)) continue;
    reader.line = 1 + (lines < TITLE_LINES ? lines : TITLE_LINES);
    set_message(&reader, error,
                "expected a title of 2 lines before the output file's name, found %d: %s", lines,
                lines > TITLE_LINES
                    ? "this title line is one too many"
                    : "add a title line, or the name or device line if that is what is missing");
  }
}

bool datfile_parse(const char *name, const char *bytes, size_t length, Plan *plan, char *error) {
  Reader reader = {.name = name, .line = 1, .plan = plan, .error = error};
  if (length > DATFILE_MAX_BYTES)
    return set_message(&reader, error, "expected a file of at most 1 MiB, found a larger one");
  char *text = plain_text(bytes, length);
  reader.at = text;
  bool read = read_plan(reader, TITLE_LINES);
  if (!read) check_title_length(reader);
  free(text);
  return read;
}
