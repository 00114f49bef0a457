// The op table, the factory table and the devices of one context. The factory table maps an op to
// its kernel entries, each of which holds a Create_fn.
//
// The catalog's lock guards the tables. An op_entry lives as long as the context. An op or a kernel
// entry that was read under the lock lasts until the end of that RCU section.
#ifndef CORE_REGISTRY_REGISTRY_H_
#define CORE_REGISTRY_REGISTRY_H_

#include "core/device/device.h"
#include "core/op/node.h"
#include "core/registry/plugin.h"

enum {
  KNOWN_KERNEL_FLAGS = OD_KERNEL_CONCURRENT | OD_KERNEL_STRIDED_INPUTS | OD_KERNEL_SETS_OUTPUTS |
                       OD_KERNEL_STRIDED_DEVICE_INPUTS | OD_KERNEL_CAPTURABLE
};

// An entry of the factory table. It is immutable, and owned by its plugin.
typedef struct kernel_entry {
  od_kernel_def def;  // No string is null.
  plugin *plugin;
  uint32_t abi_minor;  // Of the headers that its definition was built with.
} kernel_entry;

// An entry that comes from a manifest has no callbacks. It says where the plugin's real entries
// rank, and a selection that reaches it loads the plugin.
static inline bool kernel_entry_is_announced(const kernel_entry *entry) {
  return !entry->def.compute;
}

// An entry of the op table.
typedef struct op_entry {
  const char *name;
  const op *definition;        // Null until a plugin that defines it is loaded.
  pointer_list definitions;    // That one, and those of other plugins that agree with it.
  const od_schema *published;  // The copy that hosts were last given.
  pointer_list announcers;     // The plugins whose manifests define it.
  pointer_list kernels;        // Of kernel_entry.
  // These may be read without the lock.
  _Atomic uint64_t generation;   // Changes when a selection might choose differently.
  _Atomic uint64_t reloaded_at;  // The count of reloads after the last that touched it.
} op_entry;

// An op that has been registered.
typedef struct registered_op {
  op op;
  op_entry *entry;
} registered_op;

static inline op_entry *op_entry_of(const op *registered) {
  return ((const registered_op *)registered)->entry;
}

// All zeros is empty.
typedef struct registry {
  arena memory;
  name_map ops;  // Of op_entry.
  pointer_list devices;
  _Atomic uint64_t reload_count;
} registry;

// Finds or adds an entry. A new one is empty, and counts as absent until it has a definition or
// an announcer.
OD_MUST_USE od_status registry_op_entry(registry *self, const char *op_name, op_entry **out_entry);

// The standard ops that were added after release 1.0 have this before their names. So they never
// clash with a plugin's own op, and the short name means the standard op only if no plugin has it.
#define STANDARD_PREFIX "std."

// The entry of the standard op whose short name this is; or null.
op_entry *registry_find_standard(const registry *self, const char *short_name);

static inline bool op_entry_is_known(const op_entry *entry) {
  return entry && (entry->definition || entry->announcers.count);
}

// These two add what a plugin's manifest promises. `def` has no callbacks, and the plugin owns its
// strings.
OD_MUST_USE od_status registry_announce_op(registry *self, plugin *source, const char *op_name);
OD_MUST_USE od_status registry_announce_kernel(registry *self, plugin *source,
                                               const od_kernel_def *def);

// Takes out all that the plugin announced or registered. With a `successor`, which has registered
// already, this is a reload.
void registry_withdraw(registry *self, const plugin *source, const plugin *successor);

// Makes calls by name choose their kernels again.
void registry_invalidate_choices(registry *self);

// Gives the device the lowest index that no other device of its kind has.
void registry_index_device(const registry *self, device *added);

// A copy of the entry's schema that outlives its plugin.
OD_MUST_USE od_status registry_publish(registry *self, op_entry *entry,
                                       const od_schema **out_schema);

// Whether the two have the same signature, version and flags.
bool schemas_agree(const od_schema *a, const od_schema *b);

// Appends the op's kernel entries in the order that they are tried: the preferred plugin's first,
// then by priority, then by the order of discovery. A loaded plugin's announced entries are left
// out unless `with_all_announced`.
OD_MUST_USE od_status registry_rank_kernels(const op_entry *entry, bool with_all_announced,
                                            pointer_list *out_kernels);

void registry_free(registry *self);

#endif  // CORE_REGISTRY_REGISTRY_H_
