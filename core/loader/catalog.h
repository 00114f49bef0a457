// A context's plugins, what they have registered, and loading on demand. The caller holds the
// context's lock.
#ifndef CORE_LOADER_CATALOG_H_
#define CORE_LOADER_CATALOG_H_

#include "core/loader/policy.h"
#include "core/loader/registry.h"

typedef struct catalog {
  registry registry;
  pointer_list plugins;  // In the order of discovery, after the core and the host.
  name_map plugins_by_identity;
  pointer_list providers;  // Those whose manifests name a suffix.
  plugin *host;
  policy policy;
  cpu_feature_set cpu_features;
  const char *preferred;  // Or null.
} catalog;

// Discovers plugins as the options say. `self` starts as zeros; free it in either case.
OD_MUST_USE od_status catalog_open(catalog *self, const od_context_options *options);

void catalog_free(catalog *self);

// Reads a file's manifest, unless the same file is known already, by any path. `path` is absolute.
// If `retry`, a file that failed before is examined afresh.
OD_MUST_USE od_status catalog_add_file(catalog *self, const char *path, bool retry,
                                       plugin **out_plugin);

bool catalog_has_provider(const catalog *self, const char *path);

static inline bool catalog_prefers(const catalog *self, const plugin *source) {
  return self->preferred && strcmp(self->preferred, source->name) == 0;
}

// A new plugin for what the file of `listed` holds now. It is announced, but is not in the list.
OD_MUST_USE od_status catalog_examine_again(catalog *self, const plugin *listed,
                                            plugin **out_plugin);

// Gives it the place of `listed`, which is retired. If it is running, this is a reload.
void catalog_replace(catalog *self, plugin *listed, plugin *fresh);

// Loads a plugin that is only discovered so far, or a better build of it. Its failure is recorded
// in it, and is not an error of this call; running out of memory is, and leaves it to be tried
// again.
OD_MUST_USE od_status catalog_load_or_retry(catalog *self, plugin *source, bool retries_refusal);

static inline od_status catalog_load(catalog *self, plugin *source) {
  return catalog_load_or_retry(self, source, false);
}

// The same for this very build. `replaced` is null, or the running one that it is to succeed.
OD_MUST_USE od_status catalog_start(catalog *self, plugin *source, bool retries_refusal,
                                    const plugin *replaced);

// Loads more of the plugins that have no manifest, and says whether there were any left. Provided
// files come first, so that a lookup which they answer tries no unknown library.
OD_MUST_USE od_status catalog_load_unannounced(catalog *self, bool *out_tried_any);

// Loads the plugins that announce this kind of device, or any kind if that is null.
OD_MUST_USE od_status catalog_load_devices(catalog *self, const char *kind);

// Finds an op's entry, and loads its definition.
OD_MUST_USE od_status catalog_find_op(catalog *self, const char *name, op_entry **out_entry);

OD_MUST_USE od_status catalog_find_device(catalog *self, const char *name, device **out_device);

#endif  // CORE_LOADER_CATALOG_H_
