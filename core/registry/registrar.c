#include "core/registry/registrar.h"

#include "core/op/schema.h"
#include "core/op/shape_schema.h"
#include "core/tensor/tensor.h"

registration registrar_begin(plugin *source, const plugin *provider) {
  return (registration){.visible = {.struct_size = sizeof(od_registrar),
                                    .host = source->owner.host,
                                    .path = provider ? provider->path : source->path,
                                    .source = provider ? source->path : NULL},
                        .plugin = source};
}

// Keeps a copy of the first error, so that the plugin fails as a whole even if it ignores the
// error.
static od_status remember(registration *self, od_status status) {
  if (status && !self->first_error) {
    self->first_error = od_errorf(status->code, "%s", status->message);
  }
  return status;
}

static bool is_op_name(const char *name) {
  static const char allowed[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789_.>";
  return name && *name && !name[strspn(name, allowed)];
}

static od_status bad_op_name(const char *name) {
  return od_errorf(OD_INVALID_ARGUMENT,
                   "'%s' cannot be an op's name: use letters, digits, '_', '.' and '>'",
                   name ? name : "");
}

static od_status collect_op(registration *self, const od_op_def *given) {
  od_op_def def;
  OD_TRY(READ_SIZED(od_op_def, &def, given));
  OD_TRY(owner_clean_up_with(&self->memory, &self->plugin->owner, def.release, def.user_data));
  if (!is_op_name(def.name)) return bad_op_name(def.name);
  OD_TRY(check_flags(def.flags,
                     OD_OP_STATEFUL | OD_OP_READS_SHAPES_ONLY | OD_OP_READS_STORE_ONLY |
                         OD_OP_FORWARDS_INPUTS | OD_OP_BATCHABLE,
                     def.name));
  if (def.gradient && *def.gradient && !is_op_name(def.gradient)) return bad_op_name(def.gradient);
  op *definition = (op *)ARENA_NEW(&self->memory, registered_op, 1);
  if (!definition) return od_out_of_memory();
  *definition =
      (op){.schema = {.struct_size = sizeof(od_schema),
                      .flags = def.flags,
                      .version = def.version ? def.version : 1,
                      .name = arena_text(&self->memory, def.name),
                      .signature = arena_text(&self->memory, def.signature),
                      .doc = arena_text(&self->memory, def.doc),
                      .plugin = plugin_name(self->plugin),
                      .gradient = arena_text(&self->memory, def.gradient)},
           .shape = def.shape,
           .rewrite = def.rewrite,
           .user_data = def.user_data,
           .owner = &self->plugin->owner,
           // A host has no version, so the size of the struct tells which headers made it.
           .abi_minor = OD_HAS_FIELD(od_op_def, given, gradient)};
  od_schema *schema = &definition->schema;
  if (!schema->name || !schema->signature || !schema->doc || !schema->gradient)
    return od_out_of_memory();
  OD_TRY(od_status_prefix(schema_parse(&self->memory, schema), "the signature of %s", def.name));
  definition->has_shapes = schema_has_shapes(schema);
  definition->input_flags = schema_input_flags(schema);
  return list_push(&self->ops, definition);
}

static od_status collect_kernel(registration *self, const od_kernel_def *given) {
  od_kernel_def def;
  OD_TRY(READ_SIZED(od_kernel_def, &def, given));
  OD_TRY(owner_clean_up_with(&self->memory, &self->plugin->owner, def.release, def.user_data));
  if (!is_op_name(def.op)) return bad_op_name(def.op);
  if (!def.compute || !def.device || !*def.device) {
    return od_errorf(OD_INVALID_ARGUMENT, "a kernel for %s has no %s", def.op,
                     def.compute ? "device" : "`compute`");
  }
  OD_TRY(od_status_prefix(check_flags(def.flags, KNOWN_KERNEL_FLAGS, "it"), "a kernel for %s",
                          def.op));
  if (def.alignment & (def.alignment - 1)) {
    return od_errorf(OD_INVALID_ARGUMENT, "the alignment of a kernel for %s is not a power of two",
                     def.op);
  }
  if (def.alignment > TENSOR_ALIGNMENT && strcmp(def.device, OD_DEVICE_CPU) == 0) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "the alignment of a CPU kernel for %s is above the limit of %d", def.op,
                     TENSOR_ALIGNMENT);
  }
  const char **strings[] = {&def.op,       &def.device,       &def.constraints,
                            &def.label,    &def.cpu_features, &def.host_memory,
                            &def.in_place, &def.device_memory};
  for (size_t i = 0; i < sizeof strings / sizeof *strings; i++) {
    *strings[i] = arena_text(&self->memory, *strings[i]);
    if (!*strings[i]) return od_out_of_memory();
  }
  kernel_entry *kernel = ARENA_NEW(&self->memory, kernel_entry, 1);
  if (!kernel) return od_out_of_memory();
  *kernel = (kernel_entry){def, self->plugin, OD_HAS_FIELD(od_kernel_def, given, device_memory)};
  return list_push(&self->kernels, kernel);
}

static od_status collect_device(registration *self, const od_device_def *def) {
  device *made;
  OD_TRY(device_create(def, &self->plugin->owner, &made));
  od_status status = list_push(&self->devices, made);
  if (status) device_release(made);
  return status;
}

od_status host_register_op(od_registrar *visible, const od_op_def *def) {
  return remember((registration *)visible, collect_op((registration *)visible, def));
}

od_status host_register_kernel(od_registrar *visible, const od_kernel_def *def) {
  return remember((registration *)visible, collect_kernel((registration *)visible, def));
}

od_status host_register_device(od_registrar *visible, const od_device_def *def) {
  return remember((registration *)visible, collect_device((registration *)visible, def));
}

// Two plugins may both define an op, so that each works without the other, but their definitions
// must agree.
static od_status add_op(registry *target, op *definition) {
  const od_schema *schema = &definition->schema;
  op_entry *entry;
  OD_TRY(registry_op_entry(target, schema->name, &entry));
  ((registered_op *)definition)->entry = entry;
  for (int64_t i = 0; i < entry->definitions.count; i++) {
    if (((const op *)entry->definitions.items[i])->owner != definition->owner) continue;
    return od_errorf(OD_ALREADY_EXISTS, "op %s is defined twice", schema->name);
  }
  const op *earlier = entry->definition;
  if (!earlier || schemas_agree(&earlier->schema, schema)) {
    OD_TRY(list_push(&entry->definitions, definition));
    if (!earlier) entry->definition = definition;
    // Calls by this name may have been going to the standard op.
    op_entry *shadowed = registry_find_standard(target, schema->name);
    if (shadowed) atomic_fetch_add(&shadowed->generation, 1);
    return OD_OK;
  }
  return od_errorf(OD_ALREADY_EXISTS,
                   "%s defines op %s as %s, version %u, but %s has it as %s, "
                   "version %u",
                   plugin_origin(plugin_of(definition->owner)), schema->name, schema->signature,
                   schema->version, plugin_origin(plugin_of(earlier->owner)),
                   earlier->schema.signature, earlier->schema.version);
}

static bool same_case(const kernel_entry *a, const kernel_entry *b) {
  return a->plugin == b->plugin && !kernel_entry_is_announced(a) &&
         a->def.priority == b->def.priority && strcmp(a->def.device, b->def.device) == 0 &&
         strcmp(a->def.label, b->def.label) == 0 &&
         strcmp(a->def.cpu_features, b->def.cpu_features) == 0 &&
         a->def.alignment == b->def.alignment &&
         a->def.compute_capability == b->def.compute_capability &&
         signatures_match(a->def.constraints, b->def.constraints);
}

static od_status add_kernel(registry *target, kernel_entry *kernel) {
  op_entry *entry;
  OD_TRY(registry_op_entry(target, kernel->def.op, &entry));
  OD_TRY(kernel_def_check(&kernel->def, entry->definition ? &entry->definition->schema : NULL));
  for (int64_t i = 0; i < entry->kernels.count; i++) {
    if (same_case(entry->kernels.items[i], kernel)) {
      return od_errorf(OD_ALREADY_EXISTS, "another has the same device, constraints and priority");
    }
  }
  OD_TRY(list_push(&entry->kernels, kernel));
  atomic_fetch_add(&entry->generation, 1);
  return OD_OK;
}

static void free_moved_arena(void *moved) { arena_free(moved); }

// The lock keeps other threads from seeing a partial commit, and `roll_back` can undo one.
static od_status commit(registration *self, registry *target) {
  for (int64_t i = 0; i < self->ops.count; i++) OD_TRY(add_op(target, self->ops.items[i]));
  for (int64_t i = 0; i < self->kernels.count; i++) {
    kernel_entry *kernel = self->kernels.items[i];
    OD_TRY(od_status_prefix(add_kernel(target, kernel), "a kernel for %s", kernel->def.op));
  }
  OD_TRY(list_reserve(&target->devices, self->devices.count));
  arena *kept = ARENA_NEW(&self->plugin->memory, arena, 1);
  if (!kept) return od_out_of_memory();
  OD_TRY(arena_defer(&self->plugin->memory, free_moved_arena, kept));
  *kept = self->memory;
  for (int64_t i = 0; i < self->devices.count; i++) {
    registry_index_device(target, self->devices.items[i]);
    list_push_reserved(&target->devices, self->devices.items[i]);
  }
  return OD_OK;
}

static void roll_back(const registration *self, registry *target) {
  for (int64_t i = 0; i < self->ops.count; i++) {
    const op *definition = self->ops.items[i];
    op_entry *entry = map_find(&target->ops, definition->schema.name);
    if (entry) list_remove(&entry->definitions, definition);
    if (entry && entry->definition == definition) entry->definition = NULL;
  }
  for (int64_t i = self->kernels.count - 1; i >= 0; i--) {
    const kernel_entry *kernel = self->kernels.items[i];
    op_entry *entry = map_find(&target->ops, kernel->def.op);
    if (entry) list_remove(&entry->kernels, kernel);
  }
}

static void discard(registration *self) {
  for (int64_t i = 0; i < self->devices.count; i++) device_release(self->devices.items[i]);
  arena_free(&self->memory);
}

od_status registrar_end(registration *self, registry *target, od_status status) {
  if (self->first_error) {
    od_status_free(status);
    status = self->first_error;
  }
  if (!status) {
    status = commit(self, target);
    if (status) roll_back(self, target);
  }
  if (status) discard(self);
  list_free(&self->ops);
  list_free(&self->kernels);
  list_free(&self->devices);
  return status;
}

static const od_schema *collected_schema(const registration *self, const char *name) {
  for (int64_t i = 0; i < self->ops.count; i++) {
    const od_schema *schema = &((const op *)self->ops.items[i])->schema;
    if (strcmp(schema->name, name) == 0) return schema;
  }
  return NULL;
}

od_status registrar_check_replaces(const registration *self, const registry *target,
                                   const plugin *replaced) {
  for (int64_t i = 0; i < target->ops.capacity; i++) {
    const op_entry *entry = target->ops.slots[i].value;
    for (int64_t k = 0; entry && k < entry->definitions.count; k++) {
      const op *old = entry->definitions.items[k];
      if (plugin_of(old->owner) != replaced) continue;
      const od_schema *fresh = collected_schema(self, entry->name);
      if (!fresh)
        return od_errorf(OD_FAILED_PRECONDITION, "it no longer defines the op %s", entry->name);
      if (schemas_agree(&old->schema, fresh)) continue;
      return od_errorf(
          OD_FAILED_PRECONDITION,
          "it changes the schema of %s from %s, version %u, flags %u, to %s, version %u, flags %u",
          entry->name, old->schema.signature, old->schema.version, old->schema.flags,
          fresh->signature, fresh->version, fresh->flags);
    }
  }
  return OD_OK;
}
