/* Normalizes the encoding, line ends and blanks of a file that any editor may have saved. */
#include "hpl/xhpl/input/datfile.h"

#include "hpl/xhpl/base/fatal.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

static uint32_t utf16_unit(const char *bytes, size_t index) {
  const unsigned char *pair = (const unsigned char *)bytes + 2 * index;
  bool big_endian = bytes[0] == '\xfe';
  return (uint32_t)pair[!big_endian] << 8 | pair[big_endian];
}

static char *put_utf8(char *out, uint32_t code) {
  static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
  int more = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  *out++ = (char)(leads[more] | code >> 6 * more);
  while (more--) *out++ = (char)(0x80 | (code >> 6 * more & 0x3f));
  return out;
}

/* Half a surrogate pair becomes U+FFFD, and an odd byte at the end is dropped. Not by iconv: the
 * iconv.h of a conda environment renames its functions to those of another library. */
static char *utf8_from_utf16(const char *bytes, size_t *length) {
  enum { HIGH = 0xd800, LOW = 0xdc00, HALVES = 0x400 };
  size_t units = *length / 2;
  char *text = allocate(units, 3);
  char *out = text;
  for (size_t i = 0; i < units; i++) {
    uint32_t code = utf16_unit(bytes, i);
    if (code - HIGH < HALVES && i + 1 < units && utf16_unit(bytes, i + 1) - LOW < HALVES)
      code = 0x10000 + (code - HIGH) * HALVES + utf16_unit(bytes, ++i) - LOW;
    out = put_utf8(out, code - HIGH < 2 * HALVES ? 0xfffd : code);
  }
  *length = (size_t)(out - text);
  return text;
}

static const struct {
  const char *found, *plain;
} REPLACEMENTS[] = {
    {"\r\r\n", "\n"},      {"\r\n", "\n"},        {"\r", "\n"},          {"\t", " "},
    {"\f", " "},           {"\v", " "},           {"\xc2\xa0", " "},     {"\xe2\x80\x87", " "},
    {"\xe2\x80\xaf", " "}, {"\xe2\x80\x89", " "}, {"\xe3\x80\x80", " "}, {"\xef\xbb\xbf", ""},
    {"\xe2\x80\x8b", ""},
};

/* Copies one character or its replacement, and returns how many bytes it read. */
static size_t translate(const char *in, size_t left, bool after_ascii, char **out) {
  for (size_t r = 0; r < sizeof REPLACEMENTS / sizeof *REPLACEMENTS; r++) {
    size_t size = strlen(REPLACEMENTS[r].found);
    if (size <= left && memcmp(in, REPLACEMENTS[r].found, size) == 0) {
      *out = stpcpy(*out, REPLACEMENTS[r].plain);
      return size;
    }
  }
  bool latin1_no_break_space = *in == '\xa0' && after_ascii;
  *(*out)++ = (char)(latin1_no_break_space ? ' ' : *in == '\0' ? '?' : *in);
  return 1;
}

char *plain_text(const char *bytes, size_t length) {
  char *converted = NULL;
  if (length >= 2 && (memcmp(bytes, "\xff\xfe", 2) == 0 || memcmp(bytes, "\xfe\xff", 2) == 0))
    bytes = converted = utf8_from_utf16(bytes, &length);
  char *text = allocate(length + 2, 1);
  char *out = text;
  for (size_t i = 0; i < length;)
    i += translate(bytes + i, length - i, out == text || !(out[-1] & 0x80), &out);
  if (out > text && out[-1] != '\n') *out++ = '\n';
  *out = '\0';
  free(converted);
  return text;
}
