// Unloading and reloading. The tables change under the context's lock, and what they held before is
// retired, so that calls in flight keep it.
#include "core/context.h"
#include "core/device/device.h"
#include "core/loader/places.h"

static od_status find_loaded(catalog *known, const char *wanted, plugin **out_plugin) {
  *out_plugin = NULL;
  if (!wanted) return od_errorf(OD_INVALID_ARGUMENT, "the plugin's name is null");
  arena memory = {0};
  const char *path;
  od_status status = place_absolute(&memory, wanted, &path);
  const file_identity file = identity_at(wanted);
  for (int64_t i = 0; !status && i < known->plugins.count; i++) {
    plugin *each = known->plugins.items[i];
    if (!each->path || each->condition != OD_PLUGIN_READY) continue;
    if (strcmp(each->name, wanted) == 0 || strcmp(each->path, path) == 0 ||
        (file.inode && identities_match(identity_at(each->path), file))) {
      *out_plugin = each;
    }
  }
  arena_free(&memory);
  if (status || *out_plugin) return status;
  return od_errorf(OD_NOT_FOUND, "no loaded plugin has the name or the path '%s'", wanted);
}

// The host holds a default stream for as long as the context, without a reference of its own.
static od_status require_idle_devices(const catalog *known, const plugin *source) {
  for (int64_t i = 0; i < known->registry.devices.count; i++) {
    const device *each = known->registry.devices.items[i];
    if (each->plugin != source || !each->default_stream) continue;
    return od_errorf(OD_FAILED_PRECONDITION,
                     "its device %s is in use until the context is released", each->name);
  }
  return OD_OK;
}

static od_status unload(od_context *context, plugin *loaded) {
  catalog *known = &context->catalog;
  if (plugin_stays_mapped(loaded)) {
    return od_errorf(OD_FAILED_PRECONDITION, "it cannot be unmapped safely, and stays loaded");
  }
  OD_TRY(require_idle_devices(known, loaded));
  // It keeps its place and its announcements, so that errors can say what became of it.
  plugin *record;
  OD_TRY(catalog_examine_again(known, loaded, &record));
  plugin_fail(record, od_errorf(OD_FAILED_PRECONDITION, "the host unloaded it"));
  record->condition = OD_PLUGIN_UNLOADED;
  catalog_replace(known, loaded, record);
  return OD_OK;
}

static od_status reload(od_context *context, plugin *loaded) {
  catalog *known = &context->catalog;
  OD_TRY(require_idle_devices(known, loaded));
  if (loaded->code.library && !loaded->code.has_copy) {
    return od_errorf(OD_FAILED_PRECONDITION, "it is mapped in place, so no other build can be");
  }
  if (atomic_load(&loaded->live_objects)) {
    return od_errorf(OD_FAILED_PRECONDITION, "resources or variants that it made are still live");
  }
  plugin *fresh;
  OD_TRY(catalog_examine_again(known, loaded, &fresh));
  od_status status = fresh->failure ? OD_OK : catalog_start(known, fresh, true, loaded);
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

static od_status change_plugin(od_context *context, const char *wanted, const char *verb,
                               od_status (*change)(od_context *context, plugin *loaded)) {
  const context_visit visit = context_enter(context);
  plugin *loaded;
  od_status status = find_loaded(context_lock(context), wanted, &loaded);
  if (!status) {
    status = change(context, loaded);
    status = od_status_prefix(status, "cannot %s the plugin %s", verb, loaded->path);
    kernel_cache_sweep(&context->cache);
  }
  return context_leave(visit, context_unlock(context, status));
}

od_status od_context_unload_plugin(od_context *context, const char *name_or_path) {
  return change_plugin(context, name_or_path, "unload", unload);
}

od_status od_context_reload_plugin(od_context *context, const char *name_or_path) {
  return change_plugin(context, name_or_path, "reload", reload);
}
