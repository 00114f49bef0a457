// What the descriptions of both providers have in common: a version and a library, and then
// sections.
#ifndef PLUGINS_FFI_DESCRIPTION_H_
#define PLUGINS_FFI_DESCRIPTION_H_

#include "plugins/ffi/tokens.h"

enum { MAX_SECTIONS = 1024 };

typedef struct description {
  const char *source;
  entry_list entries;
  const entry *library;
  const char *option_key;  // Set by the caller: a further key that may come first; or null.
  const entry *option;
  int line;  // The line at fault, or zero for the file as a whole.
} description;

// Reads the file, and the keys before its first section. It needs description_end either way.
od_status description_begin(description *self);

// `section` starts with the heading.
typedef od_status (*section_fn)(void *user_data, const entry *section, int count, int *line);

// Fails if there is no section.
od_status description_visit(description *self, section_fn visit, void *user_data);

// Opens the library that `named` gives. A relative path starts from the file's folder. Failure is
// UNAVAILABLE. The handle needs dlclose, but the library stays mapped: it may have started threads.
od_status description_open_library(description *self, const entry *named, int flags,
                                   void **out_library);

// Frees the entries, and gives `status` with the file and the line.
od_status description_end(description *self, od_status status);

#endif  // PLUGINS_FFI_DESCRIPTION_H_
