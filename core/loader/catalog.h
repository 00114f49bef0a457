// A context's plugins, what they have registered, and loading on demand.
//
// A plugin that fails to load keeps its failure, and that is not an error of the call that wanted
// it. If the process runs short of memory or descriptors, that is the call's error, and the plugin
// is left to be tried again.
#ifndef CORE_LOADER_CATALOG_H_
#define CORE_LOADER_CATALOG_H_

#include "core/base/mutex.h"
#include "core/loader/policy.h"
#include "core/registry/registry.h"

typedef struct catalog {
  // Guards all of this. It is held while a plugin loads, but never while a shape function or a
  // kernel runs, so those may call back into the context.
  mutex lock;
  registry registry;
  pointer_list plugins;  // In the order of discovery, after the core and the host.
  name_map plugins_by_identity;
  pointer_list providers;  // Those whose manifests name a suffix.
  plugin *core;            // Defines the structural ops.
  plugin *host;
  policy policy;
  cpu_feature_set cpu_features;
  const char *preferred;           // Or null.
  file_identity installed_folder;  // Of the plugins beside the library; or zeros.
  text searched_folders;           // For the error when there are no plugins.
} catalog;

OD_MUST_USE static inline od_status catalog_lock(catalog *self) {
  return mutex_lock_briefly(&self->lock, "this context");
}

// Returns `status`, so that a locked call fits in one statement.
static inline od_status catalog_unlock(catalog *self, od_status status) {
  mutex_unlock_briefly(&self->lock);
  return status;
}

// Makes a catalog with no files. `self` starts as zeros; free it even if this fails. Plugins will
// call the core through `host`.
OD_MUST_USE od_status catalog_init(catalog *self, const od_context_options *options,
                                   const od_host *host);
void catalog_free(catalog *self);

// For the rest, the caller holds the lock.

// Reads a file's manifest, unless the same file is known already, by any path. `path` is absolute.
// If `retry`, a file that failed before is examined afresh.
OD_MUST_USE od_status catalog_add_file(catalog *self, const char *path, bool retry,
                                       plugin **out_plugin);

// Whether some plugin reads files such as this one.
bool catalog_has_provider(const catalog *self, const char *path);

static inline bool catalog_prefers(const catalog *self, const plugin *source) {
  return self->preferred && strcmp(self->preferred, plugin_name(source)) == 0;
}

// A new plugin to succeed `listed`, for what the file at `path` holds now. It is announced, but is
// not in the list.
OD_MUST_USE od_status catalog_examine_again(catalog *self, const plugin *listed, const char *path,
                                            plugin **out_plugin);

// Gives `fresh` the place of `listed`, which is retired. If `fresh` is running, this is a reload.
void catalog_replace(catalog *self, plugin *listed, plugin *fresh);

// ---- start.c

// Loads a plugin that is only discovered so far, or a better build of it.
OD_MUST_USE od_status catalog_load(catalog *self, plugin *source);

// Loads this very build. `replaced` is null, or the running build that it is to succeed.
OD_MUST_USE od_status catalog_start(catalog *self, plugin *source, const plugin *replaced);

// Loads the plugins that announce the op, best claim first, until one defines it. With a `rival`,
// only those whose claim is better than the rival's.
OD_MUST_USE od_status catalog_load_definition(catalog *self, const op_entry *entry,
                                              const plugin *rival);

// For a lookup that began at `started_ns`, on the monotonic clock, and is about to fail. Lets each
// plugin be tried again whose earlier trial ran out of time or resources, and says if there was
// one. The wait before a plugin's next trial doubles each time, so one that hangs costs little.
bool catalog_retry_failures(catalog *self, int64_t started_ns);

// ---- lookup.c

// Loads every plugin of a kind that has no manifest.
OD_MUST_USE od_status catalog_load_kind(catalog *self, plugin_kind kind);

// Loads the plugins that announce this kind of device, or any kind if that is null.
OD_MUST_USE od_status catalog_load_devices(catalog *self, const char *kind);

// Finds an op's entry, and loads its definition.
OD_MUST_USE od_status catalog_find_op(catalog *self, const char *name, op_entry **out_entry);

OD_MUST_USE od_status catalog_find_device(catalog *self, const char *name, device **out_device);

// Fails unless the preferred plugin, if there is one, exists and has not failed.
OD_MUST_USE od_status catalog_check_preference(catalog *self);

// If the catalog has no file at all, appends a clause that says so, and where it looked.
void catalog_explain_if_empty(const catalog *self, text *message);

// ---- reload.c. The caller is in an RCU section too.

OD_MUST_USE od_status catalog_unload(catalog *self, const char *name_or_path);
OD_MUST_USE od_status catalog_reload(catalog *self, const char *name_or_path);

#endif  // CORE_LOADER_CATALOG_H_
