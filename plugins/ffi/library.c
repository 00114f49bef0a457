#include "plugins/ffi/library.h"

#include <dlfcn.h>
#include <link.h>

static bool is_data(void *address) {
  Dl_info info;
  const ElfW(Sym) *symbol = NULL;
  // What lies in no library is thread-local.
  if (!dladdr1(address, &info, (void **)&symbol, RTLD_DL_SYMENT)) return true;
  return symbol && ELF64_ST_TYPE(symbol->st_info) == STT_OBJECT;
}

od_status library_bind(void *library, binding *op) {
  const char *symbol = op->c.function.name.text;
  void *address = dlsym(library, symbol);
  if (!address) return od_errorf(OD_NOT_FOUND, "the library has no symbol %s", symbol);
  if (is_data(address)) return MISTAKE("%s is a variable, not a function", symbol);
  memcpy(&op->function, &address, sizeof address);
  for (int i = 0; i < op->c.count; i++) op->types[i] = ffi_type_of(&op->c.parameters[i]);
  if (ffi_prep_cif(&op->interface, FFI_DEFAULT_ABI, (unsigned)op->c.count,
                   ffi_type_of(&op->c.function), op->types) != FFI_OK) {
    return od_errorf(OD_UNIMPLEMENTED, "libffi cannot call %s", symbol);
  }
  return OD_OK;
}
