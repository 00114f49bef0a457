// The op table, the factory table and the devices of one context. Its lock guards them. Entries
// and rows are only ever added, and live as long as the context.
#ifndef CORE_LOADER_REGISTRY_H_
#define CORE_LOADER_REGISTRY_H_

#include "core/loader/plugin.h"
#include "core/op/node.h"

// Immutable, and owned by its plugin.
typedef struct kernel_row {
  // No string is null. A row that a manifest announced has no callbacks; it stands in for the
  // real row until its plugin is loaded.
  od_kernel_def def;
  plugin *plugin;
} kernel_row;

static inline bool row_is_announced(const kernel_row *row) { return !row->def.compute; }

typedef struct op_entry {
  const char *name;
  const op *definition;     // Null until a plugin that defines it is loaded.
  pointer_list announcers;  // The plugins whose manifests define it.
  pointer_list rows;
  _Atomic uint64_t generation;  // Changes when a row is added; may be read without the lock.
} op_entry;

// All zeros is empty.
typedef struct registry {
  arena memory;
  name_map ops;  // Of op_entry.
  pointer_list devices;
} registry;

// Finds or adds an entry. A new one is empty, and counts as absent until it has a definition or
// an announcer.
OD_MUST_USE od_status registry_entry(registry *self, const char *op_name, op_entry **out_entry);

static inline bool entry_is_known(const op_entry *entry) {
  return entry && (entry->definition || entry->announcers.count);
}

// Adds what the plugin's manifest promises, or nothing.
OD_MUST_USE od_status registry_announce(registry *self, plugin *source);

// Appends the rows that are in force, in the order that they are tried: the preferred plugin's
// first, then by priority, then by the order of discovery.
OD_MUST_USE od_status registry_ranked_rows(const op_entry *entry, pointer_list *out_rows);

void registry_free(registry *self);

#endif  // CORE_LOADER_REGISTRY_H_
