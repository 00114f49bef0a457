// Unloading and reloading. The tables change under the catalog's lock, and what they held before is
// retired, so that calls in flight keep it.
#include "core/loader/catalog.h"
#include "core/loader/paths.h"

static od_status find_loaded(catalog *known, const char *wanted, plugin **out_plugin) {
  *out_plugin = NULL;
  if (!wanted) return od_errorf(OD_INVALID_ARGUMENT, "the plugin's name is null");
  arena memory = {0};
  const char *path;
  od_status status = path_absolute(&memory, wanted, &path);
  const file_identity file = identity_at(wanted);
  for (int64_t i = 0; !status && i < known->plugins.count; i++) {
    plugin *each = known->plugins.items[i];
    if (!each->path || each->state != OD_PLUGIN_READY) continue;
    if (strcmp(plugin_name(each), wanted) == 0 || strcmp(each->path, path) == 0 ||
        (file.inode && identities_match(identity_at(each->path), file))) {
      *out_plugin = each;
    }
  }
  arena_free(&memory);
  if (status || *out_plugin) return status;
  return od_errorf(OD_NOT_FOUND, "no loaded plugin has the name or the path '%s'", wanted);
}

// A host may use a default stream for as long as the context lives, and holds no reference to it.
static od_status require_idle_devices(const catalog *known, const plugin *source) {
  for (int64_t i = 0; i < known->registry.devices.count; i++) {
    const device *each = known->registry.devices.items[i];
    if (each->owner != &source->owner || !each->default_stream) continue;
    return od_errorf(OD_FAILED_PRECONDITION,
                     "its device %s is in use until the context is released", each->name);
  }
  return OD_OK;
}

static od_status unload(catalog *known, plugin *loaded) {
  if (loaded->owner.stays_mapped) {
    return od_errorf(OD_FAILED_PRECONDITION, "it cannot be unmapped safely, and stays loaded");
  }
  OD_TRY(require_idle_devices(known, loaded));
  // A record of the file stays in the list, with its announcements, so that errors can say that it
  // was unloaded.
  plugin *record;
  OD_TRY(catalog_examine_again(known, loaded, loaded->path, &record));
  plugin_fail(record, od_errorf(OD_FAILED_PRECONDITION, "the host unloaded it"));
  record->state = OD_PLUGIN_UNLOADED;
  catalog_replace(known, loaded, record);
  return OD_OK;
}

static od_status reload(catalog *known, plugin *loaded, const char *path) {
  OD_TRY(require_idle_devices(known, loaded));
  if (file_of(loaded)->code.library && !file_of(loaded)->code.has_copy) {
    return od_errorf(OD_FAILED_PRECONDITION, "it is mapped in place, so no other build can be");
  }
  if (atomic_load(&loaded->owner.live_objects)) {
    return od_errorf(OD_FAILED_PRECONDITION, "resources or variants that it made are still live");
  }
  plugin *fresh;
  OD_TRY(catalog_examine_again(known, loaded, path, &fresh));
  od_status status = fresh->failure ? OD_OK : catalog_start(known, fresh, loaded);
  if (!status && fresh->failure)
    status = od_errorf(fresh->failure->code, "%s", fresh->failure->message);
  if (status) {
    registry_withdraw(&known->registry, fresh, NULL);
    plugin_retire(fresh);
    return status;
  }
  catalog_replace(known, loaded, fresh);
  return OD_OK;
}

od_status catalog_unload(catalog *self, const char *name_or_path) {
  plugin *loaded;
  OD_TRY(find_loaded(self, name_or_path, &loaded));
  return od_status_prefix(unload(self, loaded), "cannot unload the plugin %s", loaded->path);
}

// The absolute path of a file whose manifest has a loaded plugin's name; or null for anything else.
static od_status find_other_build(catalog *known, const char *wanted, arena *memory,
                                  const char **out_path, plugin **out_loaded) {
  const char *path;
  plugin *examined;
  OD_TRY(path_absolute(memory, wanted, &path));
  OD_TRY(plugin_examine(path, false, known->cpu_features, known->core->owner.host, &examined));
  if (*plugin_name(examined)) od_status_free(find_loaded(known, plugin_name(examined), out_loaded));
  owner_release(&examined->owner);
  *out_path = *out_loaded ? path : NULL;
  return OD_OK;
}

od_status catalog_reload(catalog *self, const char *name_or_path) {
  plugin *loaded;
  arena memory = {0};
  const char *other = NULL;
  od_status status = find_loaded(self, name_or_path, &loaded);
  if (od_status_code(status) == OD_NOT_FOUND)
    od_status_free(find_other_build(self, name_or_path, &memory, &other, &loaded));
  if (loaded) {
    od_status_free(status);
    status = od_status_prefix(reload(self, loaded, other ? other : loaded->path),
                              "cannot reload the plugin %s", other ? other : loaded->path);
  }
  arena_free(&memory);
  return status;
}
