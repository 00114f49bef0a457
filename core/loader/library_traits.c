#include "core/loader/library_traits.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#include "core/base/containers.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

static bool starts_with_any(const char *text, const char *const *prefixes, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (strncmp(text, prefixes[i], strlen(prefixes[i])) == 0) return true;
  }
  return false;
}

// These start a thread only when they are asked to, which shows in the imports of their caller.
static bool is_language_runtime(const char *name) {
  static const char *const prefixes[] = {
      "ld-linux",     "libc.so",       "libm.so",     "libmvec.so",   "libdl.so",
      "librt.so",     "libpthread.so", "libgcc_s.so", "libstdc++.so", "libc++.so",
      "libc++abi.so", "libasan.so",    "libtsan.so",  "libubsan.so"};
  return starts_with_any(name, prefixes, COUNT_OF(prefixes));
}

static bool can_run_code_later(const char *function) {
  static const char *const names[] = {
      "pthread_create", "thrd_create", "clone",     "pthread_key_create", "__pthread_key_create",
      "tss_create",     "signal",      "sigaction", "__sysv_signal",      "timer_create"};
  // The rest start OpenMP's threads, and std::thread's.
  static const char *const prefixes[] = {"GOMP_", "__kmpc_", "_ZNSt6thread15_M_start_thread"};
  for (size_t i = 0; i < COUNT_OF(names); i++) {
    if (strcmp(function, names[i]) == 0) return true;
  }
  return starts_with_any(function, prefixes, COUNT_OF(prefixes));
}

// Zero if the library has no such entry.
static uint64_t dynamic_value(const struct link_map *library, ElfW(Sxword) tag) {
  for (const ElfW(Dyn) *each = library->l_ld; each->d_tag != DT_NULL; each++) {
    if (each->d_tag == tag) return each->d_un.d_val;
  }
  return 0;
}

// The dynamic linker relocates the addresses in the section unless that is read-only.
static const void *dynamic_address(const struct link_map *library, ElfW(Sxword) tag) {
  const uint64_t address = dynamic_value(library, tag);
  // NOLINTNEXTLINE(performance-no-int-to-ptr): ELF holds addresses as integers.
  return (const void *)(address && address < library->l_addr ? address + library->l_addr : address);
}

// The relocations list what a library imports. The symbol table does not say how long it is.
static bool imports_such_a_function(const struct link_map *library, ElfW(Sxword) table_tag,
                                    ElfW(Sxword) size_tag) {
  const ElfW(Rela) *relocations = dynamic_address(library, table_tag);
  const ElfW(Sym) *symbols = dynamic_address(library, DT_SYMTAB);
  const char *strings = dynamic_address(library, DT_STRTAB);
  const uint64_t count = relocations ? dynamic_value(library, size_tag) / sizeof *relocations : 0;
  for (uint64_t i = 0; i < count; i++) {
    const ElfW(Sym) *symbol = &symbols[ELF64_R_SYM(relocations[i].r_info)];
    if (symbol != symbols && symbol->st_shndx == SHN_UNDEF &&
        can_run_code_later(strings + symbol->st_name)) {
      return true;
    }
  }
  return false;
}

// Null if it cannot be found.
static struct link_map *mapped_library(const char *name) {
  void *handle = dlopen(name, RTLD_LAZY | RTLD_NOLOAD);
  struct link_map *library = NULL;
  if (!handle) return NULL;
  dlinfo(handle, RTLD_DI_LINKMAP, (void *)&library);
  dlclose(handle);
  return library;
}

// Appends the libraries that `library` needs and the list lacks. False if one could not be added.
static bool add_needed(const struct link_map *library, pointer_list *all) {
  const char *strings = dynamic_address(library, DT_STRTAB);
  for (const ElfW(Dyn) *each = library->l_ld; each->d_tag != DT_NULL; each++) {
    if (each->d_tag != DT_NEEDED || is_language_runtime(strings + each->d_un.d_val)) continue;
    struct link_map *needed = mapped_library(strings + each->d_un.d_val);
    if (!needed) return false;
    od_status status = list_contains(all, needed) ? OD_OK : list_push(all, needed);
    od_status_free(status);
    if (status) return false;
  }
  return true;
}

// When in doubt it says yes, since keeping a library mapped is always safe.
static bool may_leave_threads(const struct link_map *library) {
  pointer_list needed = {0};
  bool may = false;
  for (int64_t i = 0; library && !may; library = list_item_or_null(&needed, i++)) {
    may = imports_such_a_function(library, DT_JMPREL, DT_PLTRELSZ) ||
          imports_such_a_function(library, DT_RELA, DT_RELASZ) || !add_needed(library, &needed);
  }
  list_free(&needed);
  return may;
}

library_traits library_inspect(void *handle) {
  struct link_map *library = NULL;
  if (dlinfo(handle, RTLD_DI_LINKMAP, (void *)&library) != 0) {
    return (library_traits){.may_leave_threads = true};
  }
  return (library_traits){.is_nodelete = dynamic_value(library, DT_FLAGS_1) & DF_1_NODELETE,
                          .may_leave_threads = may_leave_threads(library),
                          .has_static_tls = dynamic_value(library, DT_FLAGS) & DF_STATIC_TLS};
}
