// Text in aligned columns.
#ifndef SDK_CLI_TABLE_H_
#define SDK_CLI_TABLE_H_

#include <stdbool.h>

#include "opdock/status.h"

// Set the first two fields, and zero the others.
typedef struct text_table {
  const char *alignment;  // 'l' or 'r' for each column, of at most eight.
  const char *indent;     // Or null.
  char **cells;
  size_t count;
  size_t capacity;
  bool out_of_memory;
} text_table;

// Adds the next cell, row by row. A failure is reported by table_finish.
__attribute__((format(printf, 2, 3))) void table_cell(text_table *table, const char *format, ...);

// Adds a cell for each of the words, which are separated by spaces.
void table_headings(text_table *table, const char *words);

// Prints the table and frees it.
od_status table_finish(text_table *table, FILE *out);

// Sorts `names`, and adds a row for each distinct name: how often it occurs, and the name.
void table_tally(text_table *table, const char **names, size_t count);

#endif  // SDK_CLI_TABLE_H_
