#include "core/loader/discovery.h"

#include <dirent.h>
#include <errno.h>

#include "core/base/machine.h"
#include "core/loader/by_name.h"
#include "core/loader/paths.h"

typedef struct search {
  catalog *catalog;
  arena memory;
  // These are plugins only if some library provides their suffix, which is known once all libraries
  // have been read.
  pointer_list other_files;
  pointer_list named_paths;
  pointer_list names;
} search;

static bool is_library_name(const char *path) { return text_ends_with(path, ".so"); }

static od_status list_folder(search *self, DIR *listing, const char *folder, pointer_list *paths) {
  const char *separator = folder[strlen(folder) - 1] == '/' ? "" : "/";
  for (const struct dirent *entry; (entry = readdir(listing));) {
    if (entry->d_name[0] == '.') continue;
    char *path = arena_format(&self->memory, "%s%s%s", folder, separator, entry->d_name);
    OD_TRY(path ? list_push(paths, path) : od_out_of_memory());
  }
  list_sort(paths, compare_listed_names);
  return OD_OK;
}

// A standard folder need not exist.
static od_status search_folder(search *self, const char *folder, bool must_exist) {
  text *searched = &self->catalog->searched_folders;
  text_append(searched, "%s%s", searched->length ? ", " : "", folder);
  DIR *listing = opendir(folder);
  if (!listing) {
    const od_code code =
        code_for_errno(errno, errno == EACCES ? OD_PERMISSION_DENIED : OD_NOT_FOUND);
    if (!must_exist && code != OD_RESOURCE_EXHAUSTED) return OD_OK;
    return od_errorf(code, "cannot read the plugin folder %s: %s", folder, strerror(errno));
  }
  pointer_list paths = {0};
  od_status status = list_folder(self, listing, folder, &paths);
  closedir(listing);
  for (int64_t i = 0; !status && i < paths.count; i++) {
    plugin *added;
    status = is_library_name(paths.items[i])
                 ? catalog_add_file(self->catalog, paths.items[i], false, &added)
                 : list_push(&self->other_files, paths.items[i]);
  }
  list_free(&paths);
  return status;
}

// An empty entry does not mean the working directory, as it would in PATH.
static od_status search_environment(search *self) {
  char *folders = arena_text(&self->memory, secure_getenv("OPDOCK_PLUGIN_PATH"));
  if (!folders) return od_out_of_memory();
  for (const char *folder; (folder = strsep(&folders, ":"));) {
    if (!*folder) continue;
    OD_TRY(path_absolute(&self->memory, folder, &folder));
    OD_TRY(search_folder(self, folder, false));
  }
  return OD_OK;
}

static od_status search_standard_folders(search *self) {
  OD_TRY(search_environment(self));
  char folder[PATH_MAX];
  if (path_of_user("XDG_DATA_HOME", ".local/share", "opdock/plugins", folder)) {
    OD_TRY(search_folder(self, folder, false));
  }
  errno = 0;
  if (path_beside_library(INSTALLED_PLUGINS, folder)) return search_folder(self, folder, false);
  return errno == ENOMEM ? od_out_of_memory() : OD_OK;
}

static od_status search_named_path(search *self, const char *given) {
  const char *path;
  OD_TRY(path_absolute(&self->memory, given, &path));
  struct stat facts;
  if (!is_library_name(path) && stat(path, &facts) == 0 && S_ISDIR(facts.st_mode)) {
    return search_folder(self, path, true);
  }
  if (is_plugin_name(given)) return list_push(&self->names, (void *)given);
  OD_TRY(list_push(&self->named_paths, (void *)path));
  plugin *added;
  return is_library_name(path) ? catalog_add_file(self->catalog, path, false, &added) : OD_OK;
}

// All are marked before any is loaded, so that the best of several named builds wins.
static od_status load_named_files(search *self) {
  plugin **named = ARENA_NEW(&self->memory, plugin *, self->named_paths.count);
  if (!named) return od_out_of_memory();
  for (int64_t i = 0; i < self->named_paths.count; i++) {
    OD_TRY(catalog_add_file(self->catalog, self->named_paths.items[i], false, &named[i]));
    named[i]->is_named = true;
  }
  for (int64_t i = 0; i < self->other_files.count; i++) {
    plugin *added;
    if (!catalog_has_provider(self->catalog, self->other_files.items[i])) continue;
    OD_TRY(catalog_add_file(self->catalog, self->other_files.items[i], false, &added));
  }
  for (int64_t i = 0; i < self->named_paths.count; i++) {
    OD_TRY(catalog_load(self->catalog, named[i]));
    if (!file_of(named[i])->is_passed_over) OD_TRY(plugin_error(named[i]));
  }
  for (int64_t i = 0; i < self->names.count; i++)
    OD_TRY(load_plugin_by_name(self->catalog, self->names.items[i], &(plugin *){NULL}));
  return OD_OK;
}

od_status discover_plugins(catalog *known, const od_context_options *options) {
  search self = {.catalog = known};
  od_status status = OD_OK;
  for (int64_t i = 0; !status && i < options->plugin_path_count; i++) {
    status = search_named_path(&self, options->plugin_paths ? options->plugin_paths[i] : NULL);
  }
  if (!status && !(options->flags & OD_CONTEXT_NO_DISCOVERY))
    status = search_standard_folders(&self);
  if (!status) status = load_named_files(&self);
  list_free(&self.other_files);
  list_free(&self.named_paths);
  list_free(&self.names);
  arena_free(&self.memory);
  return status;
}

od_status load_named_plugin(catalog *known, const char *path, plugin **out_plugin) {
  if (is_plugin_name(path)) return load_plugin_by_name(known, path, out_plugin);
  arena memory = {0};
  plugin *named = NULL;
  od_status status = path_absolute(&memory, path, &path);
  if (!status) status = catalog_add_file(known, path, true, &named);
  arena_free(&memory);
  OD_TRY(status);
  // Naming a plugin brings into play the kernels that its manifest does not announce.
  if (!named->is_named && named->state == OD_PLUGIN_READY) {
    registry_invalidate_choices(&known->registry);
  }
  named->is_named = true;
  *out_plugin = named;
  OD_TRY(catalog_load(known, named));
  return plugin_error(named);
}
