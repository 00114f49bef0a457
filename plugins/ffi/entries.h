// Reads an INI file into its sections and keys, each with its line.
#ifndef PLUGINS_FFI_ENTRIES_H_
#define PLUGINS_FFI_ENTRIES_H_

#include "opdock/types.h"

enum { MAX_NAME = 48 };

typedef struct entry {
  int line;
  const char *key;    // Null for the heading of a section.
  const char *value;  // For a heading, the section's name.
} entry;

typedef struct entry_list {
  entry *items;
  int count;
  char *strings;
} entry_list;

// On failure `*out_line` is the line at fault, or zero for the file as a whole. `out` starts as
// zeros, and needs entries_free either way.
od_status entries_read(const char *path, entry_list *out, int *out_line);

void entries_free(entry_list *list);

#endif  // PLUGINS_FFI_ENTRIES_H_
