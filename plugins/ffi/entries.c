// inih parses the lines. They are tidied first, because it would take an indented line for the rest
// of a value, and split one that is longer than its buffer.
#include "plugins/ffi/entries.h"

#include <errno.h>
#include <fcntl.h>
#include <ini.h>
#include <sys/stat.h>
#include <unistd.h>

#include "plugins/ffi/tokens.h"

enum { MAX_FILE_BYTES = 1 << 20 };

typedef struct reader {
  char *next;  // The text that is left.
  int lines_read;
  int line;             // Where what inih was last given starts.
  const char *tail;     // The part of that which did not fit.
  bool after_heading;   // inih reports a section only with a key, so it is given an empty one.
  bool expects_report;  // Still set at the next line if inih could not parse this one.
  entry_list *list;
  char *free_strings;
  od_status status;
} reader;

static od_status read_open_file(int file, char **out_text, size_t *out_size) {
  struct stat facts;
  if (fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode)) return MISTAKE("it is not a plain file");
  if (facts.st_size > MAX_FILE_BYTES) return MISTAKE("it is larger than the limit of 1 MiB");
  *out_size = (size_t)facts.st_size;
  *out_text = calloc(*out_size + 1, 1);
  if (!*out_text) return od_out_of_memory();
  if (read(file, *out_text, *out_size) != facts.st_size) {
    return od_errorf(OD_DATA_LOSS, "it could not be read whole");
  }
  if (strlen(*out_text) == *out_size) return OD_OK;
  return MISTAKE("it has zero bytes, as UTF-16 does; save it as UTF-8");
}

static od_status read_file(const char *path, char **out_text, size_t *out_size) {
  const int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) {
    return od_errorf(errno == ENOENT ? OD_NOT_FOUND : OD_PERMISSION_DENIED, "cannot read it: %s",
                     strerror(errno));
  }
  od_status status = read_open_file(file, out_text, out_size);
  close(file);
  return status;
}

// Cuts the next line out of the text, without its comment and the spaces round it.
static char *take_line(reader *self) {
  char *start = self->next, *end = start + strcspn(start, "\r\n");
  self->next = end + (end[0] == '\r' && end[1] == '\n' ? 2 : *end != '\0');
  self->lines_read++;
  while (start < end && is_space(*start)) start++;
  for (char *c = start; c < end; c++) {
    if ((*c == '#' || *c == ';') && (c == start || is_space(c[-1]))) end = c;
  }
  while (end > start && is_space(end[-1])) end--;
  *end = '\0';
  return start;
}

// The next line that is not empty, or null. A prototype runs on to its closing parenthesis.
static char *take_statement(reader *self) {
  char *text = NULL;
  while (*self->next && !(text && *text)) text = take_line(self);
  if (!text || !*text) return NULL;
  self->line = self->lines_read;
  bool is_open = strncasecmp(text, "function", 8) == 0 && strchr(text, '(') && !strchr(text, ')');
  for (char *end = text + strlen(text); is_open && *self->next;) {
    const char *more = take_line(self);
    const size_t length = strlen(more);
    is_open = !strchr(more, ')');
    *end++ = ' ';
    memmove(end, more, length + 1);
    end += length;
  }
  return text;
}

static char *give_line(char *buffer, int size, void *stream) {
  reader *self = stream;
  if (self->expects_report) self->status = MISTAKE("expected 'key = value' or '[OpName]'");
  if (self->status) return NULL;
  const char *text = self->after_heading ? "=" : take_statement(self);
  if (!text) return NULL;
  size_t length = strlen(text);
  self->expects_report = *text != '[';
  if (*text == '[') {
    self->after_heading = true;
    if (length > MAX_NAME + 2 || strchr(text, ']') != text + length - 1) {
      self->status = MISTAKE("expected '[OpName]' alone, with at most %d characters", MAX_NAME);
      return NULL;
    }
  }
  if (length > (size_t)size - 4) length = (size_t)size - 4;
  while (length > 1 && is_space(text[length - 1])) length--;
  self->tail = text + length;
  snprintf(buffer, (size_t)size, "%.*s\n", (int)length, text);
  return buffer;
}

// Keeps the two parts as one string, without the spaces or double quotes round it.
static char *keep(reader *self, const char *head, const char *tail) {
  char *start = self->free_strings, *end = stpcpy(stpcpy(start, head), tail);
  self->free_strings = end + 1;
  while (is_space(*start)) start++;
  while (end > start && is_space(end[-1])) end--;
  if (end - start >= 2 && *start == '"' && strchr(start + 1, '"') == end - 1) start++, end--;
  *end = '\0';
  return start;
}

// A key's first word may be in any case. A parameter's name may follow it.
static const char *keep_key(reader *self, const char *key) {
  char *kept = keep(self, key, "");
  for (char *c = kept; starts_name(*c); c++) {
    if (*c >= 'A' && *c <= 'Z') *c += 'a' - 'A';
  }
  return kept;
}

static int add_entry(void *user, const char *section, const char *key, const char *value) {
  reader *self = user;
  entry *added = &self->list->items[self->list->count++];
  added->line = self->line;
  added->key = self->after_heading ? NULL : keep_key(self, key);
  added->value = self->after_heading ? keep(self, section, "") : keep(self, value, self->tail);
  self->after_heading = self->expects_report = false;
  return 1;
}

static od_status parse(char *text, size_t size, entry_list *out, int *out_line) {
  size_t lines = 1;
  for (char *c = text; *c; c++) {
    lines += *c == '\n' || *c == '\r';
    // A prototype that is copied from a web page has no-break spaces.
    if (c[0] == '\xC2' && c[1] == '\xA0') c[0] = c[1] = ' ';
  }
  out->items = calloc(lines, sizeof *out->items);
  out->strings = malloc(size + 2 * lines);
  if (!out->items || !out->strings) return od_out_of_memory();
  reader self = {.next = text, .list = out, .free_strings = out->strings};
  if (strncmp(text, "\xEF\xBB\xBF", 3) == 0) self.next += 3;
  const int result = ini_parse_stream(give_line, &self, add_entry, &self);
  *out_line = self.line;
  return result < 0 && !self.status ? od_out_of_memory() : self.status;
}

od_status entries_read(const char *path, entry_list *out, int *out_line) {
  char *text = NULL;
  size_t size = 0;
  *out_line = 0;
  od_status status = read_file(path, &text, &size);
  if (!status) status = parse(text, size, out, out_line);
  free(text);
  return status;
}

void entries_free(entry_list *list) {
  free(list->items);
  free(list->strings);
}
