#include "core/loader/catalog.h"

#include <errno.h>
#include <inttypes.h>

#include "core/loader/paths.h"

// Appends the plugin to the list, which must have room.
static void adopt(catalog *self, plugin *added) {
  added->order = self->plugins.count;
  added->is_preferred = catalog_prefers(self, added);
  list_push_reserved(&self->plugins, added);
}

static od_status add_built_in(catalog *self, const char *name, const od_host *host,
                              plugin **out_plugin) {
  OD_TRY(list_reserve(&self->plugins, 1));
  *out_plugin = plugin_create(name, host);
  if (!*out_plugin) return od_out_of_memory();
  (*out_plugin)->is_named = true;
  adopt(self, *out_plugin);
  return OD_OK;
}

typedef struct known_file {
  char key[48];
  int64_t order;  // The index of its plugin in the list; or zero if it has none yet.
} known_file;

// Null for a path that leads to no file.
static od_status find_known_file(catalog *self, const char *path, known_file **out_file) {
  *out_file = NULL;
  const file_identity identity = identity_at(path);
  if (!identity.inode) return OD_OK;
  known_file wanted = {.order = 0};
  (void)snprintf(wanted.key, sizeof wanted.key, "%" PRIx64 ":%" PRIx64, identity.device,
                 identity.inode);
  *out_file = map_find(&self->plugins_by_identity, wanted.key);
  if (*out_file) {
    // The inode number of a deleted file may have been given to this one.
    const plugin *listed = self->plugins.items[(*out_file)->order];
    if (listed->path && !identities_match(identity_at(listed->path), identity))
      (*out_file)->order = 0;
    return OD_OK;
  }
  *out_file = arena_copy(&self->registry.memory, &wanted, 1, sizeof wanted);
  if (!*out_file) return od_out_of_memory();
  return map_insert(&self->plugins_by_identity, (*out_file)->key, *out_file);
}

bool catalog_has_provider(const catalog *self, const char *path) {
  for (int64_t i = 0; i < self->providers.count; i++) {
    if (plugin_provides(self->providers.items[i], path)) return !text_ends_with(path, ".so");
  }
  return false;
}

static od_status announce(registry *target, plugin *source) {
  const manifest *promised = &file_of(source)->manifest;
  for (int64_t i = 0; i < promised->ops.count; i++) {
    OD_TRY(registry_announce_op(target, source, promised->ops.items[i]));
  }
  for (int64_t i = 0; i < promised->kernels.count; i++) {
    const manifest_kernel *kernel = promised->kernels.items[i];
    const od_kernel_def def = {.priority = kernel->priority,
                               .op = kernel->op,
                               .device = kernel->device,
                               .constraints = kernel->constraints,
                               .label = kernel->label,
                               .cpu_features = kernel->cpu_features};
    OD_TRY(registry_announce_kernel(target, source, &def));
  }
  return OD_OK;
}

static bool is_installed(const catalog *self, const char *path) {
  char folder[PATH_MAX];
  (void)snprintf(folder, sizeof folder, "%.*s", (int)(strrchr(path, '/') + 1 - path), path);
  return self->installed_folder.inode && is_same_file(identity_at(folder), self->installed_folder);
}

static od_status examine(catalog *self, const char *path, plugin **out_plugin) {
  OD_TRY(list_reserve(&self->plugins, 1));
  OD_TRY(list_reserve(&self->providers, 1));
  OD_TRY(plugin_examine(path, catalog_has_provider(self, path), self->cpu_features,
                        self->core->owner.host, out_plugin));
  file_of(*out_plugin)->is_installed = is_installed(self, path);
  od_status status = announce(&self->registry, *out_plugin);
  if (status) {
    registry_withdraw(&self->registry, *out_plugin, NULL);
    owner_release(&(*out_plugin)->owner);
  }
  return status;
}

od_status catalog_examine_again(catalog *self, const plugin *listed, const char *path,
                                plugin **out_plugin) {
  OD_TRY(examine(self, path, out_plugin));
  (*out_plugin)->order = listed->order;
  (*out_plugin)->is_named = listed->is_named;
  (*out_plugin)->is_preferred = catalog_prefers(self, *out_plugin);
  return OD_OK;
}

void catalog_replace(catalog *self, plugin *listed, plugin *fresh) {
  registry_withdraw(&self->registry, listed, fresh->state == OD_PLUGIN_READY ? fresh : NULL);
  self->plugins.items[listed->order] = fresh;
  list_remove(&self->providers, listed);
  if (file_of(fresh)->manifest.suffixes.count) list_push_reserved(&self->providers, fresh);
  plugin_retire(listed);
}

// Finds a plugin by path. A rebuilt plugin is often a new file at the old path.
static plugin *listed_at(const catalog *self, const char *path) {
  for (int64_t i = 0; i < self->plugins.count; i++) {
    plugin *each = self->plugins.items[i];
    if (each->path && strcmp(each->path, path) == 0) return each;
  }
  return NULL;
}

od_status catalog_add_file(catalog *self, const char *path, bool retry, plugin **out_plugin) {
  known_file *file;
  OD_TRY(find_known_file(self, path, &file));
  plugin *listed = file && file->order ? self->plugins.items[file->order] : NULL;
  if (!listed && (retry || !file)) listed = listed_at(self, path);
  *out_plugin = listed;
  if (!listed) {
    OD_TRY(examine(self, path, out_plugin));
    adopt(self, *out_plugin);
    if (file_of(*out_plugin)->manifest.suffixes.count)
      list_push_reserved(&self->providers, *out_plugin);
  } else if (retry && listed->state != OD_PLUGIN_READY) {
    OD_TRY(catalog_examine_again(self, listed, listed->path, out_plugin));
    catalog_replace(self, listed, *out_plugin);
  }
  if (file) file->order = (*out_plugin)->order;
  return OD_OK;
}

od_status catalog_init(catalog *self, const od_context_options *options, const od_host *host) {
  self->cpu_features = cpu_detect_features();
  if (options->disabled_cpu_features) {
    OD_TRY(cpu_disable_features(&self->cpu_features, options->disabled_cpu_features));
  }
  if (options->preferred_plugin && *options->preferred_plugin) {
    self->preferred = arena_text(&self->registry.memory, options->preferred_plugin);
    if (!self->preferred) return od_out_of_memory();
  }
  OD_TRY(policy_from(options, &self->registry.memory, &self->policy));
  char folder[PATH_MAX];
  errno = 0;
  if (path_beside_library(INSTALLED_PLUGINS, folder)) {
    self->installed_folder = identity_at(folder);
  } else if (errno == ENOMEM) {
    return od_out_of_memory();
  }
  OD_TRY(add_built_in(self, "core", host, &self->core));
  OD_TRY(add_built_in(self, "host", host, &self->host));
  self->host->owner.guard = options->guard;
  return OD_OK;
}

void catalog_free(catalog *self) {
  map_free(&self->plugins_by_identity);
  registry_free(&self->registry);
  for (int64_t i = self->plugins.count - 1; i >= 0; i--) owner_release(self->plugins.items[i]);
  list_free(&self->plugins);
  list_free(&self->providers);
  text_free(&self->searched_folders);
}
