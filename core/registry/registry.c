#include "core/registry/registry.h"

#include "core/device/stream.h"
#include "core/op/schema.h"

od_status registry_op_entry(registry *self, const char *op_name, op_entry **out_entry) {
  *out_entry = map_find(&self->ops, op_name);
  if (*out_entry) return OD_OK;
  op_entry *entry = ARENA_NEW(&self->memory, op_entry, 1);
  if (!entry || !(entry->name = arena_text(&self->memory, op_name))) return od_out_of_memory();
  *out_entry = entry;
  return map_insert(&self->ops, entry->name, entry);
}

op_entry *registry_find_standard(const registry *self, const char *short_name) {
  char name[256];
  const bool fits =
      snprintf(name, sizeof name, STANDARD_PREFIX "%s", short_name) < (int)sizeof name;
  return fits ? map_find(&self->ops, name) : NULL;
}

od_status registry_announce_op(registry *self, plugin *source, const char *op_name) {
  op_entry *entry;
  OD_TRY(registry_op_entry(self, op_name, &entry));
  return list_push(&entry->announcers, source);
}

od_status registry_announce_kernel(registry *self, plugin *source, const od_kernel_def *def) {
  kernel_entry *announced = arena_copy(&source->memory, &(kernel_entry){*def, source, OD_ABI_MINOR},
                                       1, sizeof *announced);
  if (!announced) return od_out_of_memory();
  op_entry *entry;
  OD_TRY(registry_op_entry(self, def->op, &entry));
  atomic_fetch_add(&entry->generation, 1);
  return list_push(&entry->kernels, announced);
}

static const plugin *kernel_owner(const void *entry) {
  return ((const kernel_entry *)entry)->plugin;
}

static const plugin *op_owner(const void *definition) {
  return plugin_of(((const op *)definition)->owner);
}

static const plugin *itself(const void *announcer) { return announcer; }

// Removes the items of `source`, and says whether it or its successor had any.
static bool withdraw_items(pointer_list *items, const plugin *(*owner_of)(const void *item),
                           const plugin *source, const plugin *successor) {
  bool is_touched = false;
  int64_t kept = 0;
  for (int64_t i = 0; i < items->count; i++) {
    const plugin *holder = owner_of(items->items[i]);
    is_touched |= holder == source || holder == successor;
    if (holder != source) items->items[kept++] = items->items[i];
  }
  items->count = kept;
  return is_touched;
}

static bool withdraw_from_entry(op_entry *entry, const plugin *source, const plugin *successor) {
  withdraw_items(&entry->announcers, itself, source, successor);
  const bool has_kernels = withdraw_items(&entry->kernels, kernel_owner, source, successor);
  const bool has_definition = withdraw_items(&entry->definitions, op_owner, source, successor);
  if (entry->definition && op_owner(entry->definition) == source) {
    entry->definition = list_item_or_null(&entry->definitions, 0);
    for (int64_t i = 0; i < entry->definitions.count; i++) {
      if (op_owner(entry->definitions.items[i]) == successor)
        entry->definition = entry->definitions.items[i];
    }
  }
  return has_kernels || has_definition;
}

void registry_index_device(const registry *self, device *added) {
  int32_t index = 0;
  for (int64_t i = 0; i < self->devices.count; i++) {
    const device *other = self->devices.items[i];
    if (other == added || other->visible.index != index ||
        strcmp(other->visible.kind, added->visible.kind) != 0)
      continue;
    index++;
    i = -1;
  }
  device_set_index(added, index);
}

static void withdraw_devices(registry *self, const plugin *source, const plugin *successor) {
  for (int64_t i = self->devices.count - 1; i >= 0; i--) {
    device *each = self->devices.items[i];
    if (plugin_of(each->owner) != source) continue;
    list_remove(&self->devices, each);
    device_release(each);
  }
  for (int64_t i = 0; i < self->devices.count; i++) {
    device *each = self->devices.items[i];
    if (plugin_of(each->owner) == successor) registry_index_device(self, each);
  }
}

void registry_withdraw(registry *self, const plugin *source, const plugin *successor) {
  const uint64_t reload_count = atomic_load(&self->reload_count) + (successor != NULL);
  for (int64_t i = 0; i < self->ops.capacity; i++) {
    op_entry *entry = self->ops.slots[i].value;
    if (!entry || !withdraw_from_entry(entry, source, successor)) continue;
    atomic_fetch_add(&entry->generation, 1);
    if (successor) atomic_store(&entry->reloaded_at, reload_count);
  }
  withdraw_devices(self, source, successor);
  atomic_store(&self->reload_count, reload_count);
}

void registry_invalidate_choices(registry *self) {
  for (int64_t i = 0; i < self->ops.capacity; i++) {
    op_entry *entry = self->ops.slots[i].value;
    if (entry) atomic_fetch_add(&entry->generation, 1);
  }
}

bool schemas_agree(const od_schema *a, const od_schema *b) {
  return a->version == b->version && a->flags == b->flags &&
         signatures_match(a->signature, b->signature);
}

od_status registry_publish(registry *self, op_entry *entry, const od_schema **out_schema) {
  const od_schema *own = &entry->definition->schema;
  const od_schema *last = *out_schema = entry->published;
  if (last && schemas_agree(last, own) && strcmp(last->doc, own->doc) == 0 &&
      strcmp(last->plugin, own->plugin) == 0 && strcmp(last->gradient, own->gradient) == 0) {
    return OD_OK;
  }
  od_schema *copy = ARENA_NEW(&self->memory, od_schema, 1);
  *out_schema = NULL;
  if (!copy) return od_out_of_memory();
  *copy = (od_schema){.struct_size = sizeof *copy,
                      .flags = own->flags,
                      .version = own->version,
                      .name = entry->name,
                      .signature = arena_text(&self->memory, own->signature),
                      .doc = arena_text(&self->memory, own->doc),
                      .plugin = arena_text(&self->memory, own->plugin),
                      .gradient = arena_text(&self->memory, own->gradient)};
  if (!copy->gradient || !copy->signature || !copy->doc || !copy->plugin) return od_out_of_memory();
  OD_TRY(schema_parse(&self->memory, copy));
  *out_schema = entry->published = copy;
  return OD_OK;
}

static int compare_numbers(uint32_t a, uint32_t b) { return (a > b) - (a < b); }

// A plugin's entries are compared by their text last, because the order in which it registers them
// is up to its compiler.
static int compare_kernels(const void *first, const void *second) {
  const kernel_entry *a = *(void *const *)first;
  const kernel_entry *b = *(void *const *)second;
  if (a->plugin->is_preferred != b->plugin->is_preferred) return a->plugin->is_preferred ? -1 : 1;
  if (a->def.priority != b->def.priority) return a->def.priority > b->def.priority ? -1 : 1;
  if (a->plugin != b->plugin) return a->plugin->order < b->plugin->order ? -1 : 1;
  // Descending, so that an entry with a device, a need or a constraint precedes one without.
  int order = strcmp(b->def.device, a->def.device);
  if (!order) order = compare_numbers(b->def.compute_capability, a->def.compute_capability);
  if (!order) order = compare_numbers(b->def.alignment, a->def.alignment);
  if (!order) order = strcmp(b->def.cpu_features, a->def.cpu_features);
  if (!order) order = strcmp(b->def.constraints, a->def.constraints);
  return order ? order : strcmp(b->def.label, a->def.label);
}

od_status registry_rank_kernels(const op_entry *entry, bool with_all_announced,
                                pointer_list *out_kernels) {
  OD_TRY(list_reserve(out_kernels, entry->kernels.count));
  for (int64_t i = 0; i < entry->kernels.count; i++) {
    kernel_entry *each = entry->kernels.items[i];
    if (with_all_announced || !kernel_entry_is_announced(each) ||
        each->plugin->state != OD_PLUGIN_READY) {
      list_push_reserved(out_kernels, each);
    }
  }
  list_sort(out_kernels, compare_kernels);
  return OD_OK;
}

void registry_free(registry *self) {
  for (int64_t i = 0; i < self->devices.count; i++) {
    device *each = self->devices.items[i];
    od_stream_release(each->default_stream);
    device_release(each);
  }
  for (int64_t i = 0; i < self->ops.capacity; i++) {
    op_entry *entry = self->ops.slots[i].value;
    if (!entry) continue;
    list_free(&entry->definitions);
    list_free(&entry->announcers);
    list_free(&entry->kernels);
  }
  list_free(&self->devices);
  map_free(&self->ops);
  arena_free(&self->memory);
}
