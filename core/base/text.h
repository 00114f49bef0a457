// Building messages.
#ifndef CORE_BASE_TEXT_H_
#define CORE_BASE_TEXT_H_

#include "opdock/types.h"

// All zeros is empty. When memory runs out the text stays as it was, since a shortened message is
// better than none.
typedef struct text {
  char *chars;
  size_t length;
  size_t capacity;
} text;

__attribute__((format(printf, 2, 3))) void text_append(text *out, const char *format, ...);

// For text that must be whole: this one fails when memory runs out.
OD_MUST_USE od_status text_append_bytes(text *out, const char *bytes, size_t size);

static inline const char *text_chars(const text *in) { return in->chars ? in->chars : ""; }

static inline bool text_ends_with(const char *whole, const char *end) {
  const size_t length = strlen(whole);
  return length >= strlen(end) && strcmp(whole + length - strlen(end), end) == 0;
}

void text_free(text *in);

// Makes an error with the text as its message, and frees the text.
__attribute__((returns_nonnull)) OD_MUST_USE od_status text_to_error(text *message, od_code code);

// Finds the name that a user most likely meant. Start with only `wanted` set.
typedef struct suggestion {
  const char *wanted;
  const char *best;
  size_t best_distance;
} suggestion;

void suggestion_consider(suggestion *search, const char *name);

// Appends "; did you mean 'NAME'?" if a name was close enough.
void suggestion_append(const suggestion *search, text *out);

#endif  // CORE_BASE_TEXT_H_
