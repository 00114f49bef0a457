#include "core/loader/registry.h"

#include "core/device/stream.h"

od_status registry_entry(registry *self, const char *op_name, op_entry **out_entry) {
  *out_entry = map_find(&self->ops, op_name);
  if (*out_entry) return OD_OK;
  op_entry *entry = ARENA_NEW(&self->memory, op_entry, 1);
  if (!entry || !(entry->name = arena_text(&self->memory, op_name))) return od_out_of_memory();
  *out_entry = entry;
  return map_insert(&self->ops, entry->name, entry);
}

static od_status add_announcements(registry *self, plugin *source, kernel_row *rows) {
  const manifest *promised = &source->manifest;
  op_entry *entry;
  for (int64_t i = 0; i < promised->ops.count; i++) {
    OD_TRY(registry_entry(self, promised->ops.items[i], &entry));
    OD_TRY(list_push(&entry->announcers, source));
  }
  for (int64_t i = 0; i < promised->kernels.count; i++) {
    const manifest_kernel *kernel = promised->kernels.items[i];
    rows[i] = (kernel_row){.def = {.priority = kernel->priority,
                                   .op = kernel->op,
                                   .device = kernel->device,
                                   .constraints = kernel->constraints,
                                   .label = kernel->label,
                                   .cpu_features = kernel->cpu_features},
                           .plugin = source};
    OD_TRY(registry_entry(self, kernel->op, &entry));
    OD_TRY(list_push(&entry->rows, &rows[i]));
    atomic_fetch_add(&entry->generation, 1);
  }
  return OD_OK;
}

od_status registry_announce(registry *self, plugin *source) {
  const manifest *promised = &source->manifest;
  kernel_row *rows = ARENA_NEW(&source->memory, kernel_row, promised->kernels.count);
  if (!rows) return od_out_of_memory();
  od_status status = add_announcements(self, source, rows);
  for (int64_t i = 0; status && i < promised->ops.count; i++) {
    op_entry *entry = map_find(&self->ops, promised->ops.items[i]);
    if (entry) list_remove(&entry->announcers, source);
  }
  for (int64_t i = 0; status && i < promised->kernels.count && rows[i].plugin; i++) {
    op_entry *entry = map_find(&self->ops, rows[i].def.op);
    if (entry) list_remove(&entry->rows, &rows[i]);
  }
  return status;
}

// A plugin's rows are compared by their text last, because the order in which it registers them
// is up to its compiler.
static int compare_rows(const void *first, const void *second) {
  const kernel_row *a = *(void *const *)first;
  const kernel_row *b = *(void *const *)second;
  if (a->plugin->is_preferred != b->plugin->is_preferred) return a->plugin->is_preferred ? -1 : 1;
  if (a->def.priority != b->def.priority) return a->def.priority > b->def.priority ? -1 : 1;
  if (a->plugin != b->plugin) return a->plugin->order < b->plugin->order ? -1 : 1;
  // Descending, so that a row with a device, a CPU feature or a constraint precedes one without.
  int order = strcmp(b->def.device, a->def.device);
  if (!order) order = strcmp(b->def.cpu_features, a->def.cpu_features);
  if (!order) order = strcmp(b->def.constraints, a->def.constraints);
  return order ? order : strcmp(b->def.label, a->def.label);
}

od_status registry_ranked_rows(const op_entry *entry, pointer_list *out_rows) {
  OD_TRY(list_reserve(out_rows, entry->rows.count));
  for (int64_t i = 0; i < entry->rows.count; i++) {
    kernel_row *row = entry->rows.items[i];
    if (!row_is_announced(row) || row->plugin->condition != OD_PLUGIN_READY) {
      list_push_reserved(out_rows, row);
    }
  }
  list_sort(out_rows, compare_rows);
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
    list_free(&entry->announcers);
    list_free(&entry->rows);
  }
  list_free(&self->devices);
  map_free(&self->ops);
  arena_free(&self->memory);
}
