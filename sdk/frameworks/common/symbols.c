#include "sdk/frameworks/common/symbols.h"

#include <dlfcn.h>
#include <string.h>

// The handle stays open, which keeps the functions valid.
od_status symbols_find(const char *library, const symbol *symbols) {
  void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  if (!handle) return od_errorf(OD_FAILED_PRECONDITION, "%s is not loaded", library);
  for (; symbols->name; symbols++) {
    void *address = dlsym(handle, symbols->name);
    if (!address) return od_errorf(OD_UNAVAILABLE, "%s lacks %s", library, symbols->name);
    memcpy(symbols->function_pointer, &address, sizeof address);
  }
  return OD_OK;
}
