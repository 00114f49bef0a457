#include "plugins/cuda/device/library.h"

#include <dlfcn.h>

static od_status open_file(const library_def *def, const char *file, void *table) {
  void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
  if (!library) return od_errorf(OD_UNAVAILABLE, "%s", dlerror());
  od_status status = OD_OK;
  for (const library_symbol *symbol = def->symbols; symbol->name && !status; symbol++) {
    void *function = dlsym(library, symbol->name);
    if (!function) status = od_errorf(OD_UNAVAILABLE, "%s has no %s", file, symbol->name);
    memcpy((char *)table + symbol->offset, &function, sizeof function);
  }
  dlclose(library);
  return status;
}

od_status library_open(const library_def *def, void *table) {
  const char *chosen = secure_getenv(def->variable);
  if (chosen && *chosen) return open_file(def, chosen, table);
  od_status status = OD_OK;
  for (const char *const *file = def->files; *file; file++) {
    od_status_free(status);
    status = open_file(def, *file, table);
    if (!status) break;
  }
  return status;
}
