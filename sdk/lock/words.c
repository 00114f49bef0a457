#include "sdk/lock/words.h"

#include <ctype.h>
#include <errno.h>
#include <sys/stat.h>

enum { MOST_BYTES = 256 << 20 };

static const char blanks[] = " \t\r";

static od_status read_open(arena *memory, FILE *in, char **out_text) {
  struct stat facts;
  if (fstat(fileno(in), &facts) != 0 || !S_ISREG(facts.st_mode))
    return DAMAGED("it is not a regular file");
  if (facts.st_size > MOST_BYTES)
    return od_errorf(OD_RESOURCE_EXHAUSTED, "it is above the limit of 256 MiB");
  char *text = *out_text = ARENA_NEW(memory, char, facts.st_size + 1);
  if (!text) return od_out_of_memory();
  const size_t size = fread(text, 1, (size_t)facts.st_size, in);
  if (ferror(in))
    return od_errorf(OD_FAILED_PRECONDITION, "it cannot be read: %s", strerror(errno));
  return strlen(text) == size ? OD_OK
                              : DAMAGED("it has zero bytes, so it is damaged or is not UTF-8 text");
}

static od_status read_text(arena *memory, const char *path, char **out_text) {
  FILE *in = fopen(path, "re");
  if (!in) {
    return od_errorf(errno == ENOENT ? OD_NOT_FOUND : OD_FAILED_PRECONDITION,
                     "it cannot be opened: %s", strerror(errno));
  }
  od_status status = read_open(memory, in, out_text);
  fclose(in);
  return status;
}

od_status word_line_split(arena *memory, char *text, word_line *out) {
  out->words = ARENA_NEW(memory, char *, strlen(text) / 2 + 1);
  if (!out->words) return od_out_of_memory();
  out->count = 0;
  for (char *word; (word = strsep(&text, blanks));) {
    if (*word) out->words[out->count++] = word;
  }
  return OD_OK;
}

static od_status check_heading(const word_file *file, const char *kind) {
  char *const *words = file->count && file->lines->count == 3 ? file->lines->words : NULL;
  if (!words || strcmp(words[0], "opdock") != 0 || strcmp(words[1], kind) != 0) {
    return DAMAGED("it does not start with the line 'opdock %s 1'", kind);
  }
  if (strcmp(words[2], "1") == 0) return OD_OK;
  return od_errorf(OD_UNIMPLEMENTED, "it has format %s, but this opdock reads only 1", words[2]);
}

static od_status split_lines(arena *memory, const char *path, const char *kind, word_file *out) {
  char *text;
  OD_TRY(read_text(memory, path, &text));
  if (strncmp(text, "\xEF\xBB\xBF", 3) == 0) text += 3;
  int64_t room = 1, number = 0;
  for (const char *at = text; (at = strchr(at, '\n')); at++) room++;
  *out = (word_file){ARENA_NEW(memory, word_line, room), 0};
  if (!out->lines) return od_out_of_memory();
  for (char *line; (line = strsep(&text, "\n"));) {
    word_line *next = &out->lines[out->count];
    next->number = ++number;
    OD_TRY(word_line_split(memory, line, next));
    out->count += next->count && **next->words != '#';
  }
  OD_TRY(check_heading(out, kind));
  out->lines++;
  out->count--;
  return OD_OK;
}

od_status word_file_read(arena *memory, const char *path, const char *kind, word_file *out) {
  return od_status_prefix(split_lines(memory, path, kind, out), "%s", path);
}

void print_escaped(FILE *out, const char *text, size_t size) {
  for (size_t i = 0; i < size; i++) {
    const unsigned char byte = (unsigned char)text[i];
    fprintf(out, byte <= ' ' || byte > '~' || byte == '%' ? "%%%02X" : "%c", byte);
  }
}

void print_word(FILE *out, const char *word) {
  if (!*word || strcmp(word, "-") == 0) {
    fputs(*word ? "%2D" : "-", out);
  } else {
    print_escaped(out, word, strlen(word));
  }
}

const char *word_text(arena *memory, const char *word) {
  char *text = ARENA_NEW(memory, char, strlen(word) + 1), *next = text;
  for (const char *at = word; text && *at && strcmp(word, "-") != 0; at++) {
    *next = *at;
    if (*at == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
      *next = (char)strtol((char[]){at[1], at[2], 0}, NULL, 16);
      at += 2;
    }
    next++;
  }
  return text;
}

const char *join_words(arena *memory, char *const *words, int64_t first, int64_t end) {
  size_t size = 1;
  for (int64_t i = first; i < end; i++) size += strlen(words[i]) + 1;
  char *text = ARENA_NEW(memory, char, size), *next = text;
  for (int64_t i = first; text && i < end; i++)
    next = stpcpy(stpcpy(next, i > first ? " " : ""), words[i]);
  return text;
}

bool parse_integer(const char *word, int64_t low, int64_t high, int64_t *out) {
  char *end;
  errno = 0;
  *out = strtoll(word, &end, 10);
  return *word && !*end && !errno && *out >= low && *out <= high;
}
