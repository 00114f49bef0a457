#include "plugins/gpu_common/library.h"

#include <dlfcn.h>
#include <glob.h>
#include <limits.h>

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

// Tries each file that matches the `length` bytes of `root`, which are taken as they are, and then
// the pattern `folder`. A file that is there but fails replaces the reason in `*status`.
static void open_below(const library_def *def, const char *root, size_t length, const char *folder,
                       void *table, od_status *status) {
  char pattern[3 * PATH_MAX];
  size_t used = 0;
  if (!*status || length == 0 || length >= PATH_MAX) return;
  for (size_t i = 0; i < length; i++) {
    if (strchr("*?[{\\", root[i])) pattern[used++] = '\\';
    pattern[used++] = root[i];
  }
  (void)snprintf(pattern + used, sizeof pattern - used, "/%s/%s", folder, def->file);
  glob_t found = {0};
  const bool matches = glob(pattern, GLOB_BRACE, NULL, &found) == 0;
  for (size_t i = 0; matches && *status && i < found.gl_pathc; i++) {
    od_status_free(*status);
    *status = open_file(def, found.gl_pathv[i], table);
  }
  globfree(&found);
}

od_status library_open(const library_def *def, const char *plugin_path, void *table) {
  const char *chosen = secure_getenv(def->variable);
  if (chosen && *chosen)
    return od_status_prefix(open_file(def, chosen, table), "%s", def->variable);
  od_status status = open_file(def, def->file, table);
  if (!def->package) return status;
  char in_packages[64], in_environment[128];
  (void)snprintf(in_packages, sizeof in_packages, "nvidia/%s/lib", def->package);
  (void)snprintf(in_environment, sizeof in_environment, "lib/python3*/site-packages/%s",
                 in_packages);
  const char *own = strstr(plugin_path, "-packages/opdock/");
  if (own) {
    const size_t length = (size_t)(own - plugin_path) + strlen("-packages");
    open_below(def, plugin_path, length, in_packages, table, &status);
  }
  const char *const places[][2] = {{secure_getenv("VIRTUAL_ENV"), in_environment},
                                   {secure_getenv("CONDA_PREFIX"), in_environment},
                                   {secure_getenv("CUDA_HOME"), "lib64"},
                                   {"/usr/local/cuda", "lib64"}};
  for (size_t i = 0; i < sizeof places / sizeof *places; i++) {
    if (places[i][0])
      open_below(def, places[i][0], strlen(places[i][0]), places[i][1], table, &status);
  }
  return od_status_prefix(
      status, "%s is not set, and no %s opens from the library path, pip's packages or the toolkit",
      def->variable, def->file);
}
