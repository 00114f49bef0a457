#include "core/loader/discovery.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <unistd.h>

// A plugin may be mapped long after the working directory has changed, and dlopen searches the
// library path for a name without a slash. Links are kept, for the sake of $ORIGIN and messages.
static od_status make_absolute(arena *memory, const char *path, const char **out_path) {
  if (!path || !*path) return od_errorf(OD_INVALID_ARGUMENT, "a plugin's path is empty");
  char working[PATH_MAX] = "";
  if (*path != '/' && !getcwd(working, sizeof working)) {
    return od_errorf(OD_NOT_FOUND, "cannot find %s from here: %s", path, strerror(errno));
  }
  while (strncmp(path, "./", 2) == 0) path += 2;
  *out_path = arena_format(memory, "%s%s%s", working, *working ? "/" : "", path);
  return *out_path ? OD_OK : od_out_of_memory();
}

static bool is_plugin_name(const char *name) {
  const size_t length = strlen(name);
  return name[0] != '.' && length > 3 && strcmp(name + length - 3, ".so") == 0;
}

static od_status list_folder(arena *memory, DIR *listing, const char *folder, pointer_list *paths) {
  const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
  for (const struct dirent *entry; (entry = readdir(listing));) {
    if (!is_plugin_name(entry->d_name)) continue;
    char *path = arena_format(memory, "%s%s%s", folder, separator, entry->d_name);
    OD_TRY(path ? list_push(paths, path) : od_out_of_memory());
  }
  list_sort(paths, compare_listed_names);
  return OD_OK;
}

// A standard folder need not exist. A null folder is one that could not be allocated.
static od_status search_folder(catalog *self, arena *memory, const char *folder, bool must_exist) {
  DIR *listing = folder ? opendir(folder) : NULL;
  if (!listing && (!folder || errno == ENOMEM)) return od_out_of_memory();
  if (!listing && !must_exist) return OD_OK;
  if (!listing) {
    return od_errorf(errno == EACCES ? OD_PERMISSION_DENIED : OD_NOT_FOUND,
                     "cannot read the plugin folder %s: %s", folder, strerror(errno));
  }
  pointer_list paths = {0};
  od_status status = list_folder(memory, listing, folder, &paths);
  closedir(listing);
  for (int64_t i = 0; !status && i < paths.count; i++) {
    plugin *added;
    status = catalog_add_file(self, paths.items[i], false, &added);
  }
  list_free(&paths);
  return status;
}

// An empty entry does not mean the working directory, as it would in PATH.
static od_status search_environment(catalog *self, arena *memory) {
  const char *variable = secure_getenv("OPDOCK_PLUGIN_PATH");
  char *folders = arena_text(memory, variable);
  if (!folders) return od_out_of_memory();
  for (const char *folder; (folder = strsep(&folders, ":"));) {
    if (!*folder) continue;
    OD_TRY(make_absolute(memory, folder, &folder));
    OD_TRY(search_folder(self, memory, folder, false));
  }
  return OD_OK;
}

static od_status search_user_folder(catalog *self, arena *memory) {
  const char *base = secure_getenv("XDG_DATA_HOME");
  const char *below = "";
  if (!base || *base != '/') {
    base = secure_getenv("HOME");
    below = "/.local/share";
  }
  if (!base || *base != '/') return OD_OK;
  return search_folder(self, memory, arena_format(memory, "%s%s/opdock/plugins", base, below),
                       false);
}

// The dynamic linker recorded the library's folder as an absolute path when it loaded it, so this
// holds even if the library was found through a relative one.
static bool find_library_folder(char folder[PATH_MAX]) {
  static const char anchor = 0;
  Dl_info library;
  if (!dladdr(&anchor, &library)) return false;
  void *handle = dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  if (!handle) return false;
  const bool found = dlinfo(handle, RTLD_DI_ORIGIN, folder) == 0;
  dlclose(handle);
  return found;
}

static od_status search_beside_library(catalog *self, arena *memory) {
  char folder[PATH_MAX];
  char tidy[PATH_MAX];
  if (!find_library_folder(folder) || !realpath(folder, tidy)) return OD_OK;
  return search_folder(self, memory, arena_format(memory, "%s/opdock/plugins", tidy), false);
}

static od_status load_or_fail(catalog *self, plugin *named) {
  OD_TRY(catalog_load(self, named));
  return plugin_error(named);
}

static od_status search_all(catalog *self, arena *memory, const od_context_options *options,
                            pointer_list *named_files) {
  for (int64_t i = 0; i < options->plugin_path_count; i++) {
    const char *path;
    OD_TRY(make_absolute(memory, options->plugin_paths ? options->plugin_paths[i] : NULL, &path));
    struct stat facts;
    if (!is_plugin_name(strrchr(path, '/') + 1) && stat(path, &facts) == 0 &&
        S_ISDIR(facts.st_mode)) {
      OD_TRY(search_folder(self, memory, path, true));
      continue;
    }
    plugin *named;
    OD_TRY(catalog_add_file(self, path, false, &named));
    OD_TRY(list_push(named_files, named));
  }
  if (options->flags & OD_CONTEXT_NO_DISCOVERY) return OD_OK;
  OD_TRY(search_environment(self, memory));
  OD_TRY(search_user_folder(self, memory));
  return search_beside_library(self, memory);
}

od_status discover_plugins(catalog *self, const od_context_options *options) {
  arena memory = {0};
  pointer_list named_files = {0};
  od_status status = search_all(self, &memory, options, &named_files);
  for (int64_t i = 0; !status && i < named_files.count; i++) {
    status = load_or_fail(self, named_files.items[i]);
  }
  list_free(&named_files);
  arena_free(&memory);
  return status;
}

od_status load_named_plugin(catalog *self, const char *path) {
  arena memory = {0};
  plugin *named = NULL;
  od_status status = make_absolute(&memory, path, &path);
  if (!status) status = catalog_add_file(self, path, true, &named);
  arena_free(&memory);
  return status ? status : load_or_fail(self, named);
}
