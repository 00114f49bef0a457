// A plugin, from its discovery until the last thing that needs its code is gone. The core and the
// host are plugins too, without a file. The context's lock guards all that can change.
#ifndef CORE_LOADER_PLUGIN_H_
#define CORE_LOADER_PLUGIN_H_

#include <sys/stat.h>

#include "core/base/cpu.h"
#include "core/base/refcount.h"
#include "core/loader/manifest.h"
#include "opdock/inspect.h"

typedef struct plugin {
  refcount references;
  arena memory;      // Its strings, ops and kernel rows, and the `release` of each.
  const char *path;  // Null without a file.
  const char *name;
  const char *version;
  int64_t order;  // Of discovery.
  bool is_preferred;
  manifest manifest;

  od_plugin_state condition;
  od_status failure;  // Why it is unavailable or refused: the cause alone.
  int64_t op_count;
  int64_t kernel_count;

  void *library;
  bool stays_mapped;
  void *state;
  void (*shutdown)(void *state);
} plugin;

// Null when out of memory.
plugin *plugin_without_file(const char *name);

// Reads the manifest. A file that cannot be used still gives a plugin, which says why.
OD_MUST_USE od_status plugin_examine(const char *path, cpu_feature_set features,
                                     plugin **out_plugin);

// Maps the file, and agrees on a version with its entry point.
OD_MUST_USE od_status plugin_map(plugin *self, od_plugin *out_entry);

// Runs the plugin's `shutdown`, if its `init` succeeded, and unmaps it.
void plugin_stop(plugin *self);

// Records `cause`, which it consumes, as the plugin's final state.
void plugin_fail(plugin *self, od_status cause);

// Its failure, with its path; success if it has none.
OD_MUST_USE od_status plugin_error(const plugin *self);

// Its path, or its name if it has no file.
static inline const char *plugin_origin(const plugin *self) {
  return self->path ? self->path : self->name;
}

static inline plugin *plugin_retain(plugin *self) {
  refcount_add(&self->references);
  return self;
}

// Accepts null.
void plugin_release(plugin *self);

#endif  // CORE_LOADER_PLUGIN_H_
