// Where plugins are looked for. The caller holds the catalog's lock.
#ifndef CORE_LOADER_DISCOVERY_H_
#define CORE_LOADER_DISCOVERY_H_

#include "core/loader/catalog.h"

// Searches, in order: the host's paths, OPDOCK_PLUGIN_PATH, the user's data folder, and the folder
// beside the library. Then it loads the files that the host named.
OD_MUST_USE od_status discover_plugins(catalog *known, const od_context_options *options);

// Adds and loads one file. The plugin's failure is this call's error.
OD_MUST_USE od_status load_named_plugin(catalog *known, const char *path, plugin **out_plugin);

#endif  // CORE_LOADER_DISCOVERY_H_
