/* Seeded properties of the reader of HPL.dat. Most useful under the sanitizers. */
#include "hpl/xhpl/input/datfile.h"
#include "testing/unit/check.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char CLEAN[] = "title\nsecond title\nout.txt name\n8 device\n3 #\n29 1000 70717 Ns\n"
                            "2 #\n1 256 NBs\n1 PMAP\n2 #\n2 1 Ps\n3 4 Qs\n16.5 threshold\n"
                            "3 #\n0 1 2 PFACTs\n2 #\n2 4 NBMINs\n1 #\n3 NDIVs\n2 #\n2 0 RFACTs\n"
                            "2 #\n5 3 BCASTs\n2 #\n0 7 DEPTHs\n1 SWAP\n96 swapping\n1 L1\n1 U\n"
                            "0 Equilibration\n3 memory\n";

static Plan clean, plan;
static char error[MESSAGE_BYTES];

/* From a block of exactly that size, so that reading past its end is caught. */
static bool parse(const char *bytes, size_t length, Plan *into) {
  char *exact = memcpy(malloc(length + !length), bytes, length);
  error[0] = '\0';
  bool read = datfile_parse("f", exact, length, into, error);
  free(exact);
  return read;
}

#define ANY_OF(array) (array)[random_between(0, sizeof(array) / sizeof *(array)-1)]

static char *add_blanks(char *at, int least) {
  static const char *const blanks[] = {" ", "\t", "\xc2\xa0", "  ", "\xe2\x80\xaf"};
  for (int64_t count = random_between(least, 3); count > 0; count--)
    at = stpcpy(at, ANY_OF(blanks));
  return at;
}

static void respaced_files_give_the_same_plan(void) {
  static const char *const line_ends[] = {"\n", "\r\n", "\r"};
  CHECK(parse(CLEAN, strlen(CLEAN), &clean));
  CHECK(clean.n.values[2] == 70717 && clean.q.values[1] == 4 && clean.variant.align == 3);
  for (int trial = 0; trial < 2000; trial++) {
    char text[16384];
    const char *line_end = ANY_OF(line_ends);
    char *at = stpcpy(text, trial % 3 ? "" : "\xef\xbb\xbf");
    int line = 0;
    for (const char *in = CLEAN; in[trial % 2]; in++) { /* half lack the last line's end */
      if (*in == ' ') {
        at = add_blanks(at, in[1] == '#' ? 0 : 1);
      } else if (*in == '\n') {
        for (int64_t ends = ++line >= 2 ? random_between(1, 3) : 1; ends > 0; ends--)
          at = add_blanks(stpcpy(add_blanks(at, 0), line_end), 0);
      } else {
        *at++ = *in;
      }
    }
    check_case("trial %d", trial);
    CHECK(parse(text, (size_t)(at - text), &plan) && memcmp(&plan, &clean, sizeof plan) == 0);
  }
}

/* CLEAN as UTF-16 with its mark, and with `count` copies of some units put in before `where`. */
static bool parse_utf16(bool big_endian, const char *where, const uint16_t *units, size_t length,
                        size_t count, bool odd_byte) {
  size_t before = (size_t)(where - CLEAN);
  size_t added = length * count;
  size_t total = 1 + strlen(CLEAN) + added;
  unsigned char *bytes = calloc(2 * total + 1, 1);
  for (size_t i = 0; i < total; i++) {
    unsigned unit = i == 0                ? 0xfeff
                    : i <= before         ? (unsigned)CLEAN[i - 1]
                    : i <= before + added ? units[(i - 1 - before) % length]
                                          : (unsigned)CLEAN[i - 1 - added];
    bytes[2 * i + big_endian] = (unsigned char)unit;
    bytes[2 * i + !big_endian] = (unsigned char)(unit >> 8);
  }
  bool read = parse((const char *)bytes, 2 * total + odd_byte, &plan);
  free(bytes);
  return read;
}

static void damaged_utf16_outside_the_values_still_reads(void) {
  /* NUL, lone surrogates, a pair the wrong way round, a mark the wrong way round, and U+FFFF. */
  static const uint16_t damage[][2] = {
      {0, 0}, {0xd800, 0xd800}, {0xdc00, 'x'}, {0xdc00, 0xd800}, {0xfffe, 0xffff}};
  const char *const places[] = {CLEAN, strchr(CLEAN, '\n'), strstr(CLEAN, "\n2 #"),
                                strchr(CLEAN, '\0')};
  CHECK(parse(CLEAN, strlen(CLEAN), &clean));
  for (int trial = 0; trial < 5 * 4 * 8; trial++) {
    size_t count = trial & 4 ? 10000 : 1;
    check_case("trial %d", trial);
    CHECK(parse_utf16(trial & 1, places[trial / 8 % 4], damage[trial / 32], 2, count, trial & 2) &&
          memcmp(&plan, &clean, sizeof plan) == 0);
  }
}

static void utf16_within_a_word_is_kept(void) {
  static const uint16_t name[] = {0xe9, 0x20ac, 0xd83d, 0xde00, 0xd800};
  CHECK(parse_utf16(false, strstr(CLEAN, ".txt"), name, 5, 1, false));
  CHECK(strcmp(plan.output_file, "out\u00e9\u20ac\U0001f600\ufffd.txt") == 0);
  /* Dropping half a pair would join the digits around it. */
  CHECK(!parse_utf16(false, strstr(CLEAN, "717"), &name[4], 1, 1, false));
}

static bool all_within(const List *list, int least, int most) {
  for (int i = 0; i < list->count; i++)
    if (list->values[i] < least || list->values[i] > most) return false;
  return list->count >= 1 && list->count <= MAX_VALUES;
}

static bool is_sane(const Plan *p) {
  return all_within(&p->n, 0, INT32_MAX) && all_within(&p->nb, 1, INT32_MAX) &&
         all_within(&p->p, 1, INT32_MAX) && all_within(&p->q, 1, INT32_MAX) &&
         p->p.count == p->q.count && all_within(&p->pfact, 0, 2) && all_within(&p->rfact, 0, 2) &&
         all_within(&p->nbmin, 1, INT32_MAX) && all_within(&p->ndiv, 2, INT32_MAX) &&
         all_within(&p->bcast, 0, 5) && all_within(&p->depth, 0, INT32_MAX) &&
         p->variant.swap >= 0 && p->variant.swap <= 2 &&
         (p->pmap | p->variant.l1 | p->variant.u | p->variant.equil) >> 1 == 0 &&
         p->variant.align >= 1;
}

static void any_bytes_give_a_plan_or_a_message(void) {
  static const char spice[] = "0123456789-+.,eE \n\r#\xff\xfe\xc2\xa0%";
  int plans = 0;
  for (int trial = 0; trial < 20000; trial++) {
    char text[sizeof CLEAN];
    size_t length = trial % 8 ? sizeof text - 1 : (size_t)random_between(0, sizeof text - 1);
    memcpy(text, CLEAN, sizeof text);
    for (int64_t edits = trial % 16 == 1 ? 400 : random_between(0, 4); edits > 0; edits--)
      ANY_OF(text) = (char)(random_between(0, 3) ? ANY_OF(spice) : random_between(0, 255));
    if (trial % 64 == 2) memcpy(text, trial % 128 == 2 ? "\xff\xfe" : "\xfe\xff", 3);
    check_case("trial %d", trial);
    bool read = parse(text, length, &plan);
    plans += read;
    CHECK(read ? is_sane(&plan) : strncmp(error, "f:", 2) == 0 && strstr(error, ": expected "));
  }
  CHECK(plans > 2000 && plans < 18000); /* both outcomes were tried */
}

int main(void) {
  static const Test tests[] = {
      TEST(respaced_files_give_the_same_plan), TEST(damaged_utf16_outside_the_values_still_reads),
      TEST(utf16_within_a_word_is_kept), TEST(any_bytes_give_a_plan_or_a_message)};
  return RUN_TESTS(tests);
}
