#include "core/base/text.h"

enum { LONGEST_COMPARED_NAME = 255 };

static bool make_room(text *out, size_t extra) {
  const size_t needed = out->length + extra + 1;
  if (needed <= out->capacity) return true;
  char *chars = realloc(out->chars, 2 * needed);
  if (!chars) return false;
  out->chars = chars;
  out->capacity = 2 * needed;
  return true;
}

od_status text_append_bytes(text *out, const char *bytes, size_t size) {
  if (!make_room(out, size)) return od_out_of_memory();
  memcpy(out->chars + out->length, bytes, size);
  out->length += size;
  out->chars[out->length] = '\0';
  return OD_OK;
}

void text_append(text *out, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  const int length = vsnprintf(NULL, 0, format, arguments);
  va_end(arguments);
  if (length < 0 || !make_room(out, (size_t)length)) return;
  va_start(arguments, format);
  (void)vsnprintf(out->chars + out->length, (size_t)length + 1, format, arguments);
  va_end(arguments);
  out->length += (size_t)length;
}

void text_free(text *in) {
  free(in->chars);
  *in = (text){0};
}

od_status text_to_error(text *message, od_code code) {
  od_status error = od_errorf(code, "%s", text_chars(message));
  text_free(message);
  return error;
}

static int lower(char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; }

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

// The Levenshtein distance, ignoring case.
static size_t edit_distance(const char *a, const char *b, size_t b_length) {
  size_t row[LONGEST_COMPARED_NAME + 1];
  for (size_t j = 0; j <= b_length; j++) row[j] = j;
  for (; *a; a++) {
    size_t diagonal = row[0]++;
    for (size_t j = 1; j <= b_length; j++) {
      const size_t replaced = diagonal + (lower(*a) != lower(b[j - 1]));
      diagonal = row[j];
      row[j] = smaller(replaced, smaller(row[j], row[j - 1]) + 1);
    }
  }
  return row[b_length];
}

void suggestion_consider(suggestion *search, const char *name) {
  const size_t length = strlen(search->wanted);
  const size_t tolerance = smaller(1 + length / 4, 4);
  const size_t other = strlen(name);
  if (length > LONGEST_COMPARED_NAME || other > length + tolerance || length > other + tolerance) {
    return;
  }
  const size_t distance = edit_distance(name, search->wanted, length);
  if (distance > tolerance || distance >= length) return;
  if (!search->best || distance < search->best_distance ||
      (distance == search->best_distance && strcmp(name, search->best) < 0)) {
    search->best = name;
    search->best_distance = distance;
  }
}

void suggestion_append(const suggestion *search, text *out) {
  if (search->best) text_append(out, "; did you mean '%s'?", search->best);
}
