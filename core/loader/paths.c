#include "core/loader/paths.h"

#include <dlfcn.h>
#include <errno.h>
#include <unistd.h>

bool path_of_user(const char *variable, const char *usual, const char *below, char path[PATH_MAX]) {
  const char *base = secure_getenv(variable);
  if (base && *base == '/') return snprintf(path, PATH_MAX, "%s/%s", base, below) < PATH_MAX;
  base = secure_getenv("HOME");
  return base && *base == '/' &&
         snprintf(path, PATH_MAX, "%s/%s/%s", base, usual, below) < PATH_MAX;
}

// The dynamic linker recorded the library's folder as an absolute path when it loaded it, so this
// works even if the library was found through a relative path. The linker does not resolve a
// symbolic link to the file, so the second attempt does.
bool path_beside_library(const char *below, char path[PATH_MAX]) {
  static const char anchor = 0;
  Dl_info symbol;
  void *library;
  char folder[PATH_MAX], loaded[PATH_MAX];
  if (!dladdr1(&anchor, &symbol, &library, RTLD_DL_LINKMAP) ||
      dlinfo(library, RTLD_DI_ORIGIN, path) != 0 || !realpath(path, folder) ||
      snprintf(path, PATH_MAX, "%s/%s", folder, below) >= PATH_MAX) {
    return false;
  }
  if (access(path, F_OK) == 0 ||
      snprintf(loaded, PATH_MAX, "%s/%s", folder, basename(symbol.dli_fname)) >= PATH_MAX ||
      !realpath(loaded, folder)) {
    return true;
  }
  *strrchr(folder, '/') = '\0';
  return snprintf(path, PATH_MAX, "%s/%s", folder, below) < PATH_MAX;
}

od_status path_absolute(arena *memory, const char *path, const char **out_path) {
  if (!path || !*path) return od_errorf(OD_INVALID_ARGUMENT, "a plugin's path is empty");
  char working[PATH_MAX] = "";
  if (*path != '/' && !getcwd(working, sizeof working)) {
    return od_errorf(OD_NOT_FOUND, "cannot find %s from here: %s", path, strerror(errno));
  }
  while (strncmp(path, "./", 2) == 0) path += 2;
  *out_path = arena_format(memory, "%s%s%s", working, *working ? "/" : "", path);
  return *out_path ? OD_OK : od_out_of_memory();
}
