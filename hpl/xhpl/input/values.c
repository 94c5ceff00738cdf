#include "hpl/xhpl/input/values.h"

#include "gpu/backend.h"

#include <ctype.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool read_file(const char *text, void *field) {
  *(const char **)field = text;
  /* Neither the next flag nor "-", which elsewhere means a standard stream. */
  return *text != '\0' && *text != '-';
}

/* Returns where the digits end, or NULL. A leading zero is refused, or 10,000 would be read as the
 * list 10 and 0. */
static const char *read_digits(const char *text, int least, int *value) {
  char *end;
  long long number = strtoll(text, &end, 10);
  if (!isdigit((unsigned char)*text) || (*text == '0' && end > text + 1) || number < least ||
      number > INT_MAX)
    return NULL;
  *value = (int)number;
  return end;
}

static bool read_count(const char *text, void *field) {
  const char *end = read_digits(text, 1, field);
  return end && !*end;
}

static bool read_bits(const char *text, void *field) {
  const char *end = read_digits(text, MIN_MANTISSA_BITS, field);
  return end && !*end && *(int *)field <= MAX_MANTISSA_BITS;
}

static bool read_count_or_0(const char *text, void *field) {
  const char *end = read_digits(text, 0, field);
  return end && !*end;
}

/* With `shares`, an item may be a percentage. */
static bool read_items(const char *text, int least, List *list, double *shares) {
  for (list->count = 0; list->count < MAX_VALUES; text++) {
    char *end;
    double percent = strtod(text, &end);
    bool is_share = shares && *end == '%' && percent > 0 && percent <= 100;
    if (shares) shares[list->count] = is_share ? percent / 100 : 0;
    text = is_share ? end + 1 : read_digits(text, least, &list->values[list->count]);
    list->count++;
    if (!text || *text != ',') return text && !*text;
    text += strspn(text + 1, " ");
  }
  return false;
}

static bool read_list(const char *text, void *field) { return read_items(text, 1, field, NULL); }

static bool read_orders(const char *text, void *field) {
  Orders *orders = field;
  return read_items(text, 0, &orders->n, orders->shares);
}

static bool read_flops(const char *text, void *field) {
  char *end;
  *(double *)field = strtod(text, &end);
  return end > text && !*end && *(double *)field >= 0;
}

typedef struct {
  const char *names; /* each between spaces; two spaces in a row allow a bare number */
  double factor;
} Unit;

static bool read_with_unit(const char *text, const Unit *units, double *value) {
  char *end;
  char word[8];
  double number = strtod(text, &end);
  if (end == text || !(number > 0) || !isfinite(number) || strlen(end) > 4) return false;
  snprintf(word, sizeof word, " %.4s ", end);
  for (const Unit *unit = units; unit->names; unit++) {
    *value = number * unit->factor;
    if (strcasestr(unit->names, word)) return true;
  }
  return false;
}

static bool read_positive(const char *text, void *field) {
  return read_with_unit(text, (Unit[]){{"  ", 1}, {0}}, field);
}

static bool read_share(const char *text, void *field) {
  return read_with_unit(text, (Unit[]){{"  ", 1}, {" % ", 0.01}, {0}}, field) &&
         *(double *)field <= 1;
}

static bool read_size(const char *text, void *field) {
  static const Unit units[] = {{"  B ", 1},
                               {" K KB KiB ", 0x1p10},
                               {" M MB MiB ", 0x1p20},
                               {" G GB GiB ", 0x1p30},
                               {" T TB TiB ", 0x1p40},
                               {0}};
  return read_with_unit(text, units, field) && *(double *)field >= 256 && *(double *)field < 0x1p62;
}

static bool read_chunk(const char *text, void *field) {
  return read_size(text, field) && *(double *)field <= 0x1p30;
}

static bool read_time(const char *text, void *field) {
  static const Unit units[] = {{"  s ", 1}, {" m min ", 60}, {" h ", 3600}, {" d ", 86400}, {0}};
  return read_with_unit(text, units, field);
}

const ValueType VALUE_FILE = {"FILE", "a file name that does not start with -", read_file};
const ValueType VALUE_COUNT = {"COUNT", "a whole number from 1 to 2147483647", read_count};
const ValueType VALUE_BITS = {"BITS", "a whole number from 24 to 54", read_bits};
const ValueType VALUE_LIST = {"LIST", "whole numbers from 1, such as 256,512", read_list};
const ValueType VALUE_ORDERS = {
    "LIST", "orders up to 2147483647 or shares of memory, such as 20000,40000 or 80%", read_orders};
const ValueType VALUE_FLOPS = {"FLOPS", "a number of flops, such as 1e9", read_flops};
const ValueType VALUE_RATE = {"RATE", "a rate in GFLOP/s, such as 45000", read_positive};
const ValueType VALUE_SHARE = {"SHARE", "a share up to 1, such as 0.95 or 95%", read_share};
const ValueType VALUE_SIZE = {"SIZE", "a size of 256 bytes or more, such as 512M or 40G",
                              read_size};
const ValueType VALUE_CHUNK = {"SIZE", "a size from 256 bytes to 1G, such as 4M", read_chunk};
const ValueType VALUE_TIME = {"TIME", "a time such as 90s, 30m or 2h", read_time};
const ValueType VALUE_COUNT_OR_0 = {"COUNT", "a whole number from 0 to 2147483647",
                                    read_count_or_0};
const ValueType VALUE_BANDWIDTH = {"RATE", "a rate in GB/s, such as 20", read_positive};
const ValueType VALUE_CELSIUS = {"DEGREES", "degrees Celsius, such as 85", read_positive};
