// The text that locks and records are made of: lines of words, which spaces separate. In a word, a
// space, a control character, '%' and any byte above 126 are written as %XX.
#ifndef SDK_LOCK_WORDS_H_
#define SDK_LOCK_WORDS_H_

#include "sdk/common/arena.h"

typedef struct word_line {
  int64_t number;
  char **words;  // As they are written.
  int64_t count;
} word_line;

typedef struct word_file {
  word_line *lines;  // After the heading, and without blank lines and those that start with '#'.
  int64_t count;
} word_file;

// The first line must be "opdock KIND 1". A byte-order mark and CRLF change nothing.
OD_MUST_USE od_status word_file_read(arena *memory, const char *path, const char *kind,
                                     word_file *out);

// Splits `text` in place.
OD_MUST_USE od_status word_line_split(arena *memory, char *text, word_line *out);

// Names the file and the line in an error.
OD_MUST_USE static inline od_status at_line(od_status status, const char *path,
                                            const word_line *line) {
  return od_status_prefix(status, "%s:%lld", path, (long long)line->number);
}

// An empty word is written as "-".
void print_word(FILE *out, const char *word);
void print_escaped(FILE *out, const char *text, size_t size);

// Undoes print_word. Null when out of memory.
const char *word_text(arena *memory, const char *word);

// The words from `first` up to `end`, with a space between each two. Null when out of memory.
const char *join_words(arena *memory, char *const *words, int64_t first, int64_t end);

bool parse_integer(const char *word, int64_t low, int64_t high, int64_t *out);

#define DAMAGED(...) od_errorf(OD_INVALID_ARGUMENT, __VA_ARGS__)

#endif  // SDK_LOCK_WORDS_H_
