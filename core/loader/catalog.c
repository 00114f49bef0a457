#include "core/loader/catalog.h"

#include <inttypes.h>

#include "core/base/text.h"
#include "core/device/device.h"
#include "core/graph/structural_ops.h"
#include "core/loader/discovery.h"
#include "core/loader/registrar.h"

// There must be room in the list.
static void adopt(catalog *self, plugin *added) {
  added->order = self->plugins.count;
  added->is_preferred = catalog_prefers(self, added);
  list_push_reserved(&self->plugins, added);
}

static od_status add_built_in(catalog *self, const char *name, plugin **out_plugin) {
  OD_TRY(list_reserve(&self->plugins, 1));
  *out_plugin = plugin_without_file(name);
  if (!*out_plugin) return od_out_of_memory();
  adopt(self, *out_plugin);
  return OD_OK;
}

typedef struct known_file {
  char key[48];
  int64_t place;  // Among the plugins; zero if it has none.
} known_file;

// Null for a path that leads to no file.
static od_status find_known_file(catalog *self, const char *path, known_file **out_file) {
  *out_file = NULL;
  const file_identity identity = identity_at(path);
  if (!identity.inode) return OD_OK;
  known_file wanted = {.place = 0};
  (void)snprintf(wanted.key, sizeof wanted.key, "%" PRIx64 ":%" PRIx64, identity.device,
                 identity.inode);
  *out_file = map_find(&self->plugins_by_identity, wanted.key);
  if (*out_file) {
    // The number of a file that has been deleted is given to another.
    const plugin *owner = self->plugins.items[(*out_file)->place];
    if (owner->path && !identities_match(identity_at(owner->path), identity))
      (*out_file)->place = 0;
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

static od_status examine(catalog *self, const char *path, plugin **out_plugin) {
  OD_TRY(list_reserve(&self->plugins, 1));
  OD_TRY(list_reserve(&self->providers, 1));
  OD_TRY(plugin_examine(path, catalog_has_provider(self, path), self->cpu_features, out_plugin));
  od_status status = registry_announce(&self->registry, *out_plugin);
  if (status) plugin_release(*out_plugin);
  return status;
}

od_status catalog_examine_again(catalog *self, const plugin *listed, plugin **out_plugin) {
  OD_TRY(examine(self, listed->path, out_plugin));
  (*out_plugin)->order = listed->order;
  (*out_plugin)->is_named = listed->is_named;
  (*out_plugin)->is_preferred = catalog_prefers(self, *out_plugin);
  return OD_OK;
}

void catalog_replace(catalog *self, plugin *listed, plugin *fresh) {
  registry_withdraw(&self->registry, listed, fresh->condition == OD_PLUGIN_READY ? fresh : NULL);
  self->plugins.items[listed->order] = fresh;
  list_remove(&self->providers, listed);
  if (fresh->manifest.suffixes.count) list_push_reserved(&self->providers, fresh);
  plugin_retire(listed);
}

// A rebuilt file is often a new one at the old path.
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
  plugin *listed = file && file->place ? self->plugins.items[file->place] : NULL;
  if (!listed && (retry || !file)) listed = listed_at(self, path);
  *out_plugin = listed;
  if (!listed) {
    OD_TRY(examine(self, path, out_plugin));
    adopt(self, *out_plugin);
    if ((*out_plugin)->manifest.suffixes.count) list_push_reserved(&self->providers, *out_plugin);
  } else if (retry && listed->condition != OD_PLUGIN_READY) {
    OD_TRY(catalog_examine_again(self, listed, out_plugin));
    catalog_replace(self, listed, *out_plugin);
  }
  if (file) file->place = (*out_plugin)->order;
  return OD_OK;
}

od_status catalog_load_unannounced(catalog *self, bool *out_tried_any) {
  *out_tried_any = false;
  for (int provided = 1; provided >= 0 && !*out_tried_any; provided--) {
    for (int64_t i = 0; i < self->plugins.count; i++) {
      plugin *each = self->plugins.items[i];
      if (each->manifest.name || each->condition != OD_PLUGIN_DISCOVERED ||
          each->is_provided != provided)
        continue;
      *out_tried_any = true;
      OD_TRY(catalog_load(self, each));
    }
  }
  return OD_OK;
}

static const plugin *find_preferred(const catalog *self) {
  const plugin *found = NULL;
  for (int64_t i = 0; i < self->plugins.count; i++) {
    const plugin *each = self->plugins.items[i];
    if (each->is_preferred && (!found || found->failure)) found = each;
  }
  return found;
}

// A misspelt preference would otherwise change nothing, silently.
static od_status check_preference(catalog *self) {
  for (bool tried_any = true; tried_any && !find_preferred(self);)
    OD_TRY(catalog_load_unannounced(self, &tried_any));
  const plugin *found = find_preferred(self);
  if (found) return plugin_error(found);
  text message = {0};
  text_append(&message, "the preferred plugin '%s' was not found; there are:", self->preferred);
  for (int64_t i = 0; i < self->plugins.count; i++) {
    const plugin *each = self->plugins.items[i];
    if (each->path && *each->name) text_append(&message, " %s", each->name);
  }
  return text_to_error(&message, OD_NOT_FOUND);
}

od_status catalog_open(catalog *self, const od_context_options *options) {
  self->cpu_features = cpu_detect_features();
  if (options->disabled_cpu_features) {
    OD_TRY(cpu_disable_features(&self->cpu_features, options->disabled_cpu_features));
  }
  if (options->preferred_plugin && *options->preferred_plugin) {
    self->preferred = arena_text(&self->registry.memory, options->preferred_plugin);
    if (!self->preferred) return od_out_of_memory();
  }
  OD_TRY(policy_from(options, &self->registry.memory, &self->policy));
  plugin *core;
  OD_TRY(add_built_in(self, "core", &core));
  OD_TRY(register_structural_ops(core, &self->registry));
  OD_TRY(add_built_in(self, "host", &self->host));
  OD_TRY(discover_plugins(self, options));
  return self->preferred ? check_preference(self) : OD_OK;
}

void catalog_free(catalog *self) {
  map_free(&self->plugins_by_identity);
  registry_free(&self->registry);
  for (int64_t i = self->plugins.count - 1; i >= 0; i--) plugin_release(self->plugins.items[i]);
  list_free(&self->plugins);
  list_free(&self->providers);
}

static od_status unknown_op(const catalog *self, const char *name, const op_entry *entry) {
  text message = {0};
  text_append(&message, "no plugin defines the op '%s'", name);
  for (int64_t i = 0; entry && i < entry->announcers.count; i++) {
    const plugin *announcer = entry->announcers.items[i];
    text_append(&message, "; %s announces it, but %s", announcer->path,
                announcer->failure ? announcer->failure->message : "does not register it");
  }
  suggestion search = {.wanted = name};
  for (int64_t i = 0; !entry_is_known(entry) && i < self->registry.ops.capacity; i++) {
    const op_entry *other = self->registry.ops.slots[i].value;
    if (entry_is_known(other)) suggestion_consider(&search, other->name);
  }
  suggestion_append(&search, &message);
  return text_to_error(&message, OD_NOT_FOUND);
}

od_status catalog_find_op(catalog *self, const char *name, op_entry **out_entry) {
  if (!name) return od_errorf(OD_INVALID_ARGUMENT, "the op's name is null");
  op_entry *entry = map_find(&self->registry.ops, name);
  for (int64_t i = 0; entry && !entry->definition && i < entry->announcers.count; i++) {
    OD_TRY(catalog_load(self, entry->announcers.items[i]));
  }
  for (bool tried_any = true; tried_any && (!entry || !entry->definition);) {
    OD_TRY(catalog_load_unannounced(self, &tried_any));
    entry = map_find(&self->registry.ops, name);
  }
  *out_entry = entry;
  return entry && entry->definition ? OD_OK : unknown_op(self, name, entry);
}

static bool announces_device(const plugin *source, const char *kind) {
  const pointer_list *kinds = &source->manifest.device_kinds;
  for (int64_t i = 0; i < kinds->count; i++) {
    if (!kind || strcmp(kinds->items[i], kind) == 0) return true;
  }
  return false;
}

od_status catalog_load_devices(catalog *self, const char *kind) {
  for (int64_t i = 0; i < self->plugins.count; i++) {
    plugin *each = self->plugins.items[i];
    if (announces_device(each, kind)) OD_TRY(catalog_load(self, each));
  }
  return OD_OK;
}

static device *registered_device(const catalog *self, const char *name) {
  for (int64_t i = 0; i < self->registry.devices.count; i++) {
    device *each = self->registry.devices.items[i];
    if (strcmp(each->name, name) == 0 || strcmp(each->visible.kind, name) == 0) return each;
  }
  return NULL;
}

static od_status unknown_device(catalog *self, const char *name, const char *kind) {
  for (int64_t i = 0; !registered_device(self, kind) && i < self->plugins.count; i++) {
    const plugin *each = self->plugins.items[i];
    if (each->failure && announces_device(each, kind)) {
      return od_status_prefix(plugin_error(each), "there is no device '%s'", name);
    }
  }
  OD_TRY(catalog_load_devices(self, NULL));
  text message = {0};
  text_append(&message, "there is no device '%s'; there are: " OD_DEVICE_CPU, name);
  for (int64_t i = 0; i < self->registry.devices.count; i++) {
    text_append(&message, ", %s", ((device *)self->registry.devices.items[i])->name);
  }
  return text_to_error(&message, OD_NOT_FOUND);
}

od_status catalog_find_device(catalog *self, const char *name, device **out_device) {
  *out_device = registered_device(self, name);
  if (*out_device) return OD_OK;
  char kind[sizeof(*out_device)->name];
  (void)snprintf(kind, sizeof kind, "%.*s", (int)strcspn(name, ":"), name);
  OD_TRY(catalog_load_devices(self, kind));
  for (bool tried_any = true; tried_any && !registered_device(self, name);)
    OD_TRY(catalog_load_unannounced(self, &tried_any));
  *out_device = registered_device(self, name);
  return *out_device ? OD_OK : unknown_device(self, name, kind);
}
