// Snapshots of what a context knows.
#include "core/api/context.h"
#include "core/base/boundary.h"
#include "core/base/clock.h"
#include "core/device/device.h"
#include "core/dispatch/op_call.h"
#include "core/dispatch/select.h"
#include "core/loader/discovery.h"
#include "core/op/attr.h"
#include "core/op/node_view.h"
#include "core/op/scanner.h"
#include "core/op/schema.h"

typedef struct snapshot {
  od_list visible;
  pointer_list items;
  arena memory;
} snapshot;

void od_list_free(od_list *list) {
  snapshot *self = (snapshot *)list;
  if (!self) return;
  list_free(&self->items);
  arena_free(&self->memory);
  free(self);
}

// Moves `filled` to the heap if `status` is success, and frees it otherwise.
static od_status publish(snapshot *filled, od_status status, od_list **out_list) {
  snapshot *self = status ? NULL : malloc(sizeof *self);
  *out_list = self ? &self->visible : NULL;
  if (!self) {
    list_free(&filled->items);
    arena_free(&filled->memory);
    return status ? status : od_out_of_memory();
  }
  *self = *filled;
  self->visible = (od_list){sizeof(od_list), self->items.count, (const void **)self->items.items};
  return OD_OK;
}

static od_status add_item(snapshot *self, const void *item, size_t bytes, bool is_whole) {
  void *kept = is_whole ? arena_copy(&self->memory, item, 1, bytes) : NULL;
  return kept ? list_push(&self->items, kept) : od_out_of_memory();
}

static od_status add_plugins(snapshot *self, catalog *known, uint32_t flags) {
  OD_TRY(check_flags(flags, OD_LIST_LOAD_ALL, "the listing"));
  arena *memory = &self->memory;
  if (flags & OD_LIST_LOAD_ALL) catalog_retry_failures(known, monotonic_ns());
  for (int64_t i = 0; flags & OD_LIST_LOAD_ALL && i < known->plugins.count; i++) {
    OD_TRY(catalog_load(known, known->plugins.items[i]));
  }
  for (int64_t i = 0; i < known->plugins.count; i++) {
    const plugin *each = known->plugins.items[i];
    if (!each->path) continue;
    const od_plugin_info info = {.struct_size = sizeof info,
                                 .state = each->state,
                                 .path = arena_text(memory, each->path),
                                 .name = arena_text(memory, plugin_name(each)),
                                 .version = arena_text(memory, each->version),
                                 .reason = arena_text(memory, od_status_message(each->failure)),
                                 .op_count = each->op_count,
                                 .kernel_count = each->kernel_count,
                                 .is_isolated = each->is_isolated};
    OD_TRY(
        add_item(self, &info, sizeof info, info.path && info.name && info.version && info.reason));
  }
  return OD_OK;
}

od_status od_context_list_plugins(od_context *context, uint32_t flags, od_list **out_list) {
  snapshot self = {0};
  catalog *known = &context->catalog;
  od_status status = catalog_lock(known);
  if (!status) status = catalog_unlock(known, add_plugins(&self, known, flags));
  return publish(&self, status, out_list);
}

static od_status add_devices(snapshot *self, catalog *known) {
  OD_TRY(catalog_load_devices(known, NULL));
  for (int64_t i = 0; i < known->registry.devices.count; i++) {
    od_device info = ((const device *)known->registry.devices.items[i])->visible;
    info.kind = arena_text(&self->memory, info.kind);
    info.name = arena_text(&self->memory, info.name);
    info.description = arena_text(&self->memory, info.description);
    OD_TRY(add_item(self, &info, sizeof info, info.kind && info.name && info.description));
  }
  return OD_OK;
}

od_status od_context_list_devices(od_context *context, od_list **out_list) {
  snapshot self = {0};
  catalog *known = &context->catalog;
  od_status status = catalog_lock(known);
  if (!status) status = catalog_unlock(known, add_devices(&self, known));
  return publish(&self, status, out_list);
}

static bool is_offered(const op_entry *entry) {
  for (int64_t i = 0; i < entry->announcers.count; i++) {
    if (((const plugin *)entry->announcers.items[i])->state == OD_PLUGIN_DISCOVERED) return true;
  }
  return entry->definition;
}

static bool is_served_by(const op_entry *entry, const plugin *source) {
  for (int64_t i = 0; i < entry->definitions.count; i++) {
    if (((const op *)entry->definitions.items[i])->owner == &source->owner) return true;
  }
  for (int64_t i = 0; i < entry->kernels.count; i++) {
    if (((const kernel_entry *)entry->kernels.items[i])->plugin == source) return true;
  }
  return false;
}

// Lists the ops that `source` defines or has a kernel for. If it is null, lists every op.
static od_status add_op_names(snapshot *self, const catalog *known, const plugin *source) {
  const name_map *ops = &known->registry.ops;
  for (int64_t i = 0; i < ops->capacity; i++) {
    const op_entry *entry = ops->slots[i].value;
    if (entry && (source ? is_served_by(entry, source) : is_offered(entry))) {
      OD_TRY(add_item(self, entry->name, strlen(entry->name) + 1, true));
    }
  }
  list_sort(&self->items, compare_listed_names);
  return OD_OK;
}

od_status od_context_list_ops(od_context *context, od_list **out_list) {
  snapshot self = {0};
  catalog *known = &context->catalog;
  od_status status = catalog_lock(known);
  if (!status) status = catalog_unlock(known, add_op_names(&self, known, NULL));
  return publish(&self, status, out_list);
}

static od_status add_plugin_op_names(snapshot *self, catalog *known, const char *path) {
  plugin *source;
  OD_TRY(load_named_plugin(known, path, &source));
  return add_op_names(self, known, source);
}

od_status od_context_list_plugin_ops(od_context *context, const char *path, od_list **out_list) {
  snapshot self = {0};
  const dispatch_section section = dispatch_enter(&context->dispatcher);
  catalog *known = &context->catalog;
  od_status status = catalog_lock(known);
  if (!status) status = catalog_unlock(known, add_plugin_op_names(&self, known, path));
  return publish(&self, dispatch_leave(section, status), out_list);
}

od_status od_context_find_op(od_context *context, const char *op_name,
                             const od_schema **out_schema) {
  *out_schema = NULL;
  catalog *known = &context->catalog;
  OD_TRY(catalog_lock(known));
  op_entry *entry;
  od_status status = catalog_find_op(known, op_name, &entry);
  if (!status) status = registry_publish(&known->registry, entry, out_schema);
  return catalog_unlock(known, status);
}

static od_status add_parsed_attr(snapshot *self, const od_attr_schema *schema,
                                 const char *written) {
  od_attr value = od_attr_zero(arena_text(&self->memory, schema->name), schema->kind);
  scanner in = {written, written, &self->memory};
  if (schema->kind == OD_ATTR_STRING && !scan_sees(&in, "'") && !scan_sees(&in, "\"")) {
    value.value.string = (od_string){arena_text(&self->memory, written), strlen(written)};
    return add_item(self, &value, sizeof value, value.name && value.value.string.data);
  }
  OD_TRY(scan_value(&in, &value));
  OD_TRY(scan_end(&in));
  return add_item(self, &value, sizeof value, value.name);
}

od_status od_schema_parse_attr(const od_schema *schema, const char *name, const char *written,
                               od_list **out_list) {
  snapshot self = {0};
  const int64_t index = schema_attr_index(schema, name);
  if (index < 0) return publish(&self, schema_unknown_attr(schema, name), out_list);
  const od_attr_schema *attr = schema->attrs[index];
  od_status status =
      od_status_prefix(add_parsed_attr(&self, attr, written), "attribute '%s', of kind %s", name,
                       attr_kind_name(attr->kind));
  return publish(&self, status, out_list);
}

od_status od_context_list_kernels(od_context *context, const char *op_name, od_list **out_list) {
  snapshot self = {0};
  const dispatch_section section = dispatch_enter(&context->dispatcher);
  const op *definition;
  od_status status = dispatcher_find_op(&context->dispatcher, op_name, &definition);
  if (!status)
    status = describe_kernels(&context->dispatcher, &self.memory, definition, &self.items);
  return publish(&self, dispatch_leave(section, status), out_list);
}

static od_status add_verdicts(snapshot *self, od_context *context, arena *memory,
                              const op *definition, const od_op_call *call) {
  od_attr *attrs;
  OD_TRY(attrs_copy(memory, call->attrs, call->attr_count, &attrs));
  bound_node bound;
  bool is_complete;
  OD_TRY(node_bind_attrs(memory, definition, attrs, call->attr_count, &bound, &is_complete));
  // A Create_fn may count on the shape function having accepted the attributes.
  if (is_complete) OD_TRY(node_infer_shapes(memory, &bound));
  const kernel_request request = {.node = &bound, .stream = call->stream, .flags = call->flags};
  return explain_kernels(&context->dispatcher, &self->memory, &request, is_complete, &self->items);
}

static od_status add_verdicts_for_inputs(snapshot *self, od_context *context, arena *memory,
                                         const od_op_call *call, const od_tensor_spec *inputs,
                                         int64_t input_count) {
  OD_TRY(op_call_check_input_count(input_count));
  od_tensor_spec *specs = arena_copy(memory, inputs, input_count, sizeof *inputs);
  if (!specs) return od_out_of_memory();
  for (int64_t i = 0; i < input_count; i++) OD_TRY(op_call_own_spec(memory, &specs[i]));
  bound_node bound;
  OD_TRY(op_call_bind(&context->dispatcher, memory, call, specs, input_count, &bound));
  const kernel_request request = {.node = &bound, .stream = call->stream, .flags = call->flags};
  return node_error(
      call->op, call->op,
      explain_kernels(&context->dispatcher, &self->memory, &request, true, &self->items));
}

// `inputs` is null if the call has only its attributes.
static od_status explain(od_context *context, const od_op_call *given, const od_tensor_spec *inputs,
                         int64_t input_count, od_list **out_list) {
  *out_list = NULL;
  od_op_call call;
  OD_TRY(op_call_read(given, &call));
  snapshot self = {0};
  arena memory = {0};
  const dispatch_section section = dispatch_enter(&context->dispatcher);
  const op *definition;
  od_status status = dispatcher_find_op(&context->dispatcher, call.op, &definition);
  if (!status) {
    status = inputs ? add_verdicts_for_inputs(&self, context, &memory, &call, inputs, input_count)
                    : node_error(call.op, call.op,
                                 add_verdicts(&self, context, &memory, definition, &call));
  }
  arena_free(&memory);
  return publish(&self, dispatch_leave(section, status), out_list);
}

od_status od_context_explain(od_context *context, const od_op_call *call, od_list **out_list) {
  return explain(context, call, NULL, 0, out_list);
}

od_status od_context_explain_inputs(od_context *context, const od_op_call *call,
                                    const od_tensor_spec *inputs, int64_t input_count,
                                    od_list **out_list) {
  return explain(context, call, input_count ? inputs : &(od_tensor_spec){0}, input_count, out_list);
}
