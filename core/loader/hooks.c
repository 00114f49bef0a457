#include "core/loader/hooks.h"

#include <dlfcn.h>

#include "core/base/boundary.h"
#include "core/base/fork.h"
#include "core/loader/paths.h"

static const char *path_or_variable(const char *path, const char *variable) {
  if (!path) path = secure_getenv(variable);
  return path ? path : "";
}

od_status hooks_from(const od_context_options *options, od_dispatch_hooks *out_hooks) {
  if (options->hooks) return READ_SIZED(od_dispatch_hooks, out_hooks, options->hooks);
  const char *lock = path_or_variable(options->lock_path, "OPDOCK_LOCK");
  const char *record = path_or_variable(options->record_path, "OPDOCK_RECORD");
  if (!*lock && !*record) return OD_OK;
  char path[PATH_MAX] = "";
  path_beside_library("opdock/libopdock_lock.so", path);
  // It is never closed, since it writes the last counts when the process ends.
  fork_guard_begin();
  void *library = *path ? dlopen(path, RTLD_NOW | RTLD_LOCAL) : NULL;
  fork_guard_end();
  const lock_library_fn open_hooks =
      library ? (lock_library_fn)dlsym(library, "od_lock_open") : NULL;
  if (open_hooks) return open_hooks(lock, record, out_hooks);
  return od_errorf(OD_FAILED_PRECONDITION, "a lock or a record needs %s, which cannot be loaded",
                   path);
}
