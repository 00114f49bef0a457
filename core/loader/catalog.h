// A context's plugins, what they have registered, and loading on demand. The caller holds the
// context's lock.
#ifndef CORE_LOADER_CATALOG_H_
#define CORE_LOADER_CATALOG_H_

#include "core/device/device.h"
#include "core/loader/registry.h"

typedef struct catalog {
  registry registry;
  pointer_list plugins;  // In the order of discovery, after the core and the host.
  name_map plugins_by_identity;
  plugin *host;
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

// As registrar_load.
OD_MUST_USE od_status catalog_load(catalog *self, plugin *source);

// Loads the plugins that have no manifest, and says whether there were any left.
OD_MUST_USE od_status catalog_load_unannounced(catalog *self, bool *out_tried_any);

// Loads the plugins that announce this kind of device, or any kind if that is null.
OD_MUST_USE od_status catalog_load_devices(catalog *self, const char *kind);

// Finds an op's entry, and loads its definition.
OD_MUST_USE od_status catalog_find_op(catalog *self, const char *name, const op_entry **out_entry);

OD_MUST_USE od_status catalog_find_device(catalog *self, const char *name, device **out_device);

#endif  // CORE_LOADER_CATALOG_H_
