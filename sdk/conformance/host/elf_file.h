// What a plugin's file says, read without running any of it.
#ifndef SDK_CONFORMANCE_HOST_ELF_FILE_H_
#define SDK_CONFORMANCE_HOST_ELF_FILE_H_

#include "opdock/types.h"

// Strings that the note lacks are "".
typedef struct manifest_note {
  uint32_t type;
  int32_t number;
  const char *strings[5];
} manifest_note;

// Each callback is optional. What it is given lasts until it returns.
typedef struct elf_visitor {
  void (*note)(void *user_data, const manifest_note *note);
  void (*symbol)(void *user_data, const char *name, bool is_defined, bool is_weak);
  void (*needed_library)(void *user_data, const char *name);
  void *user_data;
} elf_visitor;

// False if the file cannot be read as ELF.
bool elf_file_visit(const char *path, const elf_visitor *visitor);

#endif  // SDK_CONFORMANCE_HOST_ELF_FILE_H_
