// Opens NVIDIA's libraries at run time, so that a plugin loads on a machine without them.
#ifndef PLUGINS_GPU_COMMON_LIBRARY_H_
#define PLUGINS_GPU_COMMON_LIBRARY_H_

#include "opdock/types.h"

// A member of a table of functions, and the library_symbol that fills it. NVIDIA's headers define
// many names as macros for versioned symbols; both expand them, so name and signature always match.
#define LIBRARY_MEMBER(function) __typeof__(function) *function;
#define LIBRARY_SYMBOL(table_type, function) \
  {LIBRARY_TEXT(function), offsetof(table_type, function)},
#define LIBRARY_TEXT(token) #token

typedef struct library_symbol {
  const char *name;
  size_t offset;
} library_symbol;

typedef struct library_def {
  const char *variable;  // If this environment variable is set, it names the file.
  const char *file;      // Otherwise this is looked for on the library path.
  // If not null, it is then looked for in the toolkit, and in the folders of pip's packages that
  // match this pattern.
  const char *package;
  const library_symbol *symbols;  // A null name ends them.
} library_def;

// Fills `table`, or fails with UNAVAILABLE. The library is never unmapped: it starts threads.
// `plugin_path` leads to the Python environment that the plugin is installed in, if it is in one.
od_status library_open(const library_def *def, const char *plugin_path, void *table);

#endif  // PLUGINS_GPU_COMMON_LIBRARY_H_
