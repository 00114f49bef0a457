// Reads a plugin's manifest from its ELF notes. No code from the file runs.
#ifndef CORE_LOADER_MANIFEST_H_
#define CORE_LOADER_MANIFEST_H_

#include "core/base/arena.h"
#include "core/base/containers.h"
#include "core/loader/elf_file.h"

typedef struct manifest_kernel {
  int32_t priority;
  const char *op, *device, *constraints, *label, *cpu_features;
} manifest_kernel;

// Empty, with a null name, for a library that has no manifest.
typedef struct manifest {
  const char *name;
  const char *version;
  uint32_t abi_version;
  pointer_list cpu_features;  // Of strings, as are the next three.
  pointer_list device_kinds;
  pointer_list suffixes;
  pointer_list ops;
  pointer_list kernels;  // Of manifest_kernel.
} manifest;

// An error gives the cause, without the path. `out_manifest` starts as zeros; free it even if this
// fails.
OD_MUST_USE od_status manifest_read(const elf_file *file, arena *memory, manifest *out_manifest);

void manifest_free(manifest *self);

#endif  // CORE_LOADER_MANIFEST_H_
