// What the tables know of a plugin. The core and the host are plugins too, without a file. The
// loader adds what it needs to map one: see core/loader/plugin_file.h.
//
// The catalog's lock guards all that can change, other than the atomic fields.
#ifndef CORE_REGISTRY_PLUGIN_H_
#define CORE_REGISTRY_PLUGIN_H_

#include "core/base/owner.h"
#include "opdock/inspect.h"

// How a lookup finds a plugin that has not been named. Those that come first here are tried first.
typedef enum plugin_kind {
  PLUGIN_WITH_MANIFEST,
  PLUGIN_PROVIDED,  // It is no library: another plugin reads it.
  PLUGIN_WITHOUT_MANIFEST
} plugin_kind;

typedef struct plugin {
  owner owner;
  arena memory;      // Its strings, ops and kernel entries, and the `release` of each.
  const char *path;  // Null without a file.
  const char *version;
  plugin_kind kind;
  int64_t order;  // Of discovery.
  bool is_preferred;
  bool is_isolated;      // Its callbacks are those of a stand-in, which talks to a worker process.
  atomic_bool is_named;  // By the host, rather than found in a folder.
  od_load_state state;
  od_status failure;  // Why it is unavailable or refused, without its path.
  int64_t op_count;
  int64_t kernel_count;
} plugin;

// Every owner in the core is a plugin.
static inline plugin *plugin_of(const owner *handle) { return (plugin *)handle; }

static inline const char *plugin_name(const plugin *self) { return self->owner.name; }

// Its path, or its name if it has no file.
static inline const char *plugin_origin(const plugin *self) {
  return self->path ? self->path : plugin_name(self);
}

#endif  // CORE_REGISTRY_PLUGIN_H_
