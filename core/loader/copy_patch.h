// Edits the private copy of a plugin, so that it finds the same libraries as the original would,
// and shares no statics with other plugins.
#ifndef CORE_LOADER_COPY_PATCH_H_
#define CORE_LOADER_COPY_PATCH_H_

#include "core/loader/elf_file.h"
#include "opdock/types.h"

// The most that patching adds to the file.
enum { MOST_PATCH_BYTES = 256 << 10 };

// The length of $NAME or ${NAME} at the start of `text`, as the dynamic linker reads it; or zero.
size_t linker_variable_length(const char *text, const char *name);

// Replaces $ORIGIN, which would name the copy's folder, by `origin` in the names and search paths
// of the libraries that it needs. The longer strings go in a new segment.
OD_MUST_USE od_status patch_origin(elf_file *copy, od_string origin);

// g++ marks the statics of inline functions and templates as unique in the process. That makes two
// plugins, or two builds of one, share them, and a library that has any can never be unmapped.
OD_MUST_USE od_status patch_unique_symbols(const elf_file *copy);

#endif  // CORE_LOADER_COPY_PATCH_H_
