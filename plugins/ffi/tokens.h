// Reading names and punctuation from a value. Each function moves `*text` past what it takes.
#ifndef PLUGINS_FFI_TOKENS_H_
#define PLUGINS_FFI_TOKENS_H_

#include "plugins/ffi/entries.h"

#define MISTAKE(...) od_errorf(OD_INVALID_ARGUMENT, __VA_ARGS__)

typedef struct name {
  char text[MAX_NAME + 1];
} name;

// Unlike those of ctype.h, these do not depend on the host's locale.
static inline bool is_space(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }
static inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
static inline bool starts_name(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_';
}

static inline bool same(const char *a, const char *b) { return strcmp(a, b) == 0; }

// The next character that is not a space, which is left in place.
static inline char peek(const char **text) {
  while (is_space(**text)) ++*text;
  return **text;
}

static inline bool take(const char **text, char c) {
  if (peek(text) != c) return false;
  ++*text;
  return true;
}

static inline od_status unexpected(const char **text, const char *expected) {
  if (!peek(text)) return MISTAKE("expected %s at the end", expected);
  return MISTAKE("expected %s at '%.40s'", expected, *text);
}

static inline od_status take_name(const char **text, const char *what, name *out) {
  if (!starts_name(peek(text))) return unexpected(text, what);
  size_t length = 0;
  while (starts_name((*text)[length]) || is_digit((*text)[length])) length++;
  if (length > MAX_NAME) return MISTAKE("'%.20s...' has more than %d characters", *text, MAX_NAME);
  memcpy(out->text, *text, length);
  out->text[length] = '\0';
  *text += length;
  return OD_OK;
}

static inline od_status expect_end(const char **text) {
  return peek(text) ? unexpected(text, "nothing more") : OD_OK;
}

#endif  // PLUGINS_FFI_TOKENS_H_
