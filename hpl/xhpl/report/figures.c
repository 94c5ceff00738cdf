#include "hpl/xhpl/report/figures.h"

#include "hpl/xhpl/report/parts.h"

#include <math.h>
#include <stdarg.h>
#include <string.h>

static const char YES[] = "yes", NO[] = "no";

/* One for each thread, since the monitor's may report while the main one is within a line. */
static _Thread_local char line[2048];
static _Thread_local size_t length;

const char *yes_no(bool value) { return value ? YES : NO; }

const char *figures_take_line(void) {
  line[length] = '\0';
  length = 0;
  return line;
}

static void append(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(line + length, sizeof line - length, format, arguments);
  va_end(arguments);
  length += strlen(line + length);
}

typedef struct {
  const char *key;    /* NULL for a word without = */
  const char *format; /* of the value in the log */
  char conversion;    /* printf's letter, or 0 for a word that takes no argument */
  const char *text;
  double number;
} Figure;

static Figure parse_word(char *word, va_list *arguments) {
  Figure figure = {.format = word};
  char *equals = strchr(word, '=');
  if (equals) {
    *equals = '\0';
    figure.key = strcmp(word, "%s") == 0 ? va_arg(*arguments, const char *) : word;
    figure.format = equals + 1;
  }
  const char *percent = strchr(figure.format, '%');
  if (!percent) return figure;
  figure.conversion = percent[strcspn(percent, "defgs")];
  if (figure.conversion == 's')
    figure.text = va_arg(*arguments, const char *);
  else
    figure.number = figure.conversion == 'd' ? va_arg(*arguments, int) : va_arg(*arguments, double);
  return figure;
}

static void add_to_line(Figure figure) {
  if (length > 0 && figure.format[0] != ';') append(" ");
  if (figure.key) append("%s=", figure.key);
  if (figure.text)
    append(figure.format, figure.text);
  else if (figure.conversion == 'd')
    append(figure.format, (int)figure.number);
  else
    append(figure.format, strstr(figure.format, "%%") ? 100 * figure.number : figure.number);
}

static void add_to_record(Figure figure) {
  if (!figure.key || !figure.conversion) return;
  if (figure.text == YES || figure.text == NO)
    json_bool(figure.key, figure.text == YES);
  else if (figure.text)
    json_text(figure.key, figure.text);
  else
    json_number(figure.key, figure.number);
}

void figures(int where, const char *format, ...) {
  char words[strlen(format) + 1];
  memcpy(words, format, sizeof words);
  char *rest = NULL;
  va_list arguments;
  va_start(arguments, format);
  for (char *word = strtok_r(words, " \n", &rest); word; word = strtok_r(NULL, " \n", &rest)) {
    Figure figure = parse_word(word, &arguments);
    bool known = figure.text ? figure.text[0] != '\0' : !isnan(figure.number);
    if (where & LOG && (known || (where & LOG_IF_KNOWN) == LOG)) add_to_line(figure);
    if (where & JSON && (known || (where & JSON_IF_KNOWN) == JSON)) add_to_record(figure);
  }
  va_end(arguments);
  if (!(where & LOG) || !strchr(format, '\n') || length == 0) return;
  const char *text = figures_take_line();
  if (has_log()) say("%s", text);
}
