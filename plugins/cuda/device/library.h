// Opens NVIDIA's libraries at run time, so that the plugin loads on a machine without them.
#ifndef PLUGINS_CUDA_DEVICE_LIBRARY_H_
#define PLUGINS_CUDA_DEVICE_LIBRARY_H_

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
  const char *variable;           // If this environment variable is set, it names the file.
  const char *const *files;       // Otherwise, the first of these that opens. A null ends them.
  const library_symbol *symbols;  // A null name ends them.
} library_def;

// Fills `table`, or fails with UNAVAILABLE. The library is never unmapped: it starts threads.
od_status library_open(const library_def *def, void *table);

#endif  // PLUGINS_CUDA_DEVICE_LIBRARY_H_
