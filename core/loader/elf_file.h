// The headers of a shared library, checked so that mapping it cannot fault on a missing page.
#ifndef CORE_LOADER_ELF_FILE_H_
#define CORE_LOADER_ELF_FILE_H_

#include <link.h>

#include "opdock/status.h"

enum { MAX_SEGMENTS = 128, MAX_DYNAMIC_ENTRIES = 512 };

typedef struct elf_file {
  int descriptor;
  uint64_t size;
  ElfW(Ehdr) header;
  ElfW(Phdr) segments[MAX_SEGMENTS];
  uint64_t dynamic_offset;
  ElfW(Dyn) dynamic[MAX_DYNAMIC_ENTRIES];
  int dynamic_count;  // Not counting the DT_NULL that ends them.
} elf_file;

// Here and below, an error gives the cause, without the file's path.
OD_MUST_USE od_status elf_open(int descriptor, uint64_t size, elf_file *out_file);

OD_MUST_USE od_status elf_read(const elf_file *self, uint64_t offset, void *buffer, size_t bytes);

// Null if there is none.
const ElfW(Dyn) * elf_find_dynamic(const elf_file *self, ElfW(Sxword) tag);

static inline uint64_t aligned_up(uint64_t offset, uint64_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

#endif  // CORE_LOADER_ELF_FILE_H_
