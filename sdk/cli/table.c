#include "sdk/cli/table.h"

#include "sdk/cli/text.h"

enum { MAX_COLUMNS = 8, MAX_PADDED_WIDTH = 60 };

static char *escaped_copy(const char *text) {
  char *copy = NULL;
  size_t size;
  FILE *stream = open_memstream(&copy, &size);
  if (!stream) return NULL;
  print_text(stream, TEXT_LINE, text);
  fclose(stream);
  return copy;
}

static bool make_room(text_table *table) {
  if (table->count < table->capacity) return true;
  const size_t capacity = 2 * table->capacity + 64;
  char **cells = reallocarray(table->cells, capacity, sizeof *cells);
  if (!cells) return false;
  table->cells = cells;
  table->capacity = capacity;
  return true;
}

void table_cell(text_table *table, const char *format, ...) {
  char *text, *cell = NULL;
  va_list arguments;
  va_start(arguments, format);
  if (make_room(table) && vasprintf(&text, format, arguments) >= 0) {
    cell = escaped_copy(text);
    free(text);
  }
  va_end(arguments);
  if (cell) table->cells[table->count++] = cell;
  table->out_of_memory |= !cell;
}

void table_headings(text_table *table, const char *words) {
  while (*words) {
    const size_t length = strcspn(words, " ");
    table_cell(table, "%.*s", (int)length, words);
    words += length + (words[length] == ' ');
  }
}

static int width_of(const char *text) {
  int width = 0;
  for (; *text; text++) width += (*text & 0xc0) != 0x80;
  return width;
}

static void print_cells(const text_table *table, FILE *out) {
  const size_t columns = strlen(table->alignment);
  int widths[MAX_COLUMNS] = {0};
  for (size_t i = 0; i < table->count; i++) {
    const int width = width_of(table->cells[i]);
    if (width > widths[i % columns] && width <= MAX_PADDED_WIDTH) widths[i % columns] = width;
  }
  int spaces = 0;  // Printed only before more text, so that no line ends in spaces.
  for (size_t i = 0; i < table->count; i++) {
    const size_t column = i % columns;
    const int width = width_of(table->cells[i]);
    const int padding = width < widths[column] ? widths[column] - width : 0;
    const bool to_right = table->alignment[column] == 'r';
    if (column == 0 && table->indent) fputs(table->indent, out);
    spaces = (column ? spaces + 2 : 0) + (to_right ? padding : 0);
    if (width > 0) {
      fprintf(out, "%*s%s", spaces, "", table->cells[i]);
      spaces = 0;
    }
    if (!to_right) spaces += padding;
    if (column == columns - 1) fputc('\n', out);
  }
}

od_status table_finish(text_table *table, FILE *out) {
  if (!table->out_of_memory) print_cells(table, out);
  for (size_t i = 0; i < table->count; i++) free(table->cells[i]);
  free(table->cells);
  return table->out_of_memory ? od_out_of_memory() : OD_OK;
}

static int compare_names(const void *a, const void *b) {
  return strcmp(*(const char *const *)a, *(const char *const *)b);
}

void table_tally(text_table *table, const char **names, size_t count) {
  qsort(names, count, sizeof *names, compare_names);
  for (size_t first = 0, end = 0; first < count; first = end) {
    while (end < count && strcmp(names[end], names[first]) == 0) end++;
    table_cell(table, "%zu", end - first);
    table_cell(table, "%s", names[first]);
  }
}
