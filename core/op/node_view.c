#include "core/op/node_view.h"

#include <inttypes.h>

#include "core/base/boundary.h"
#include "core/device/stream.h"
#include "core/op/attr.h"
#include "core/op/schema.h"
#include "core/op/signature_shapes.h"
#include "core/tensor/budget.h"
#include "core/tensor/packed_weights.h"
#include "core/tensor/page_out.h"
#include "core/tensor/store.h"
#include "core/tensor/tensor.h"

node_view node_view_for_create(const bound_node *self, owner *callee, od_stream *stream) {
  return (node_view){.visible = {.struct_size = sizeof(od_node),
                                 .flags = self->name == self->op->schema.name ? OD_NODE_EAGER : 0,
                                 .host = callee->host,
                                 .op = self->op->schema.name,
                                 .name = self->name,
                                 .input_count = self->input_count,
                                 .output_count = self->output_count,
                                 .input_dtypes = self->input_dtypes,
                                 .output_dtypes = self->output_dtypes,
                                 .plugin_state = callee->state,
                                 .stream = stream},
                     .node = self,
                     .owner = callee,
                     .tensors = NULL,
                     .inferred = NULL,
                     .declared = NULL,
                     .memory = NULL,
                     .first_error = OD_OK,
                     .lacked_a_value = false,
                     .declared_a_fault = false,
                     .values_read = 0};
}

od_status node_view_finish(node_view *view, od_status callback_status) {
  if (!view->first_error) return callback_status;
  od_status_free(callback_status);
  return view->first_error;
}

static bool has_index(node_view *view, const char *side, int64_t index, int64_t count) {
  if (index >= 0 && index < count) return true;
  keep_first_error(&view->first_error,
                   od_errorf(OD_OUT_OF_RANGE, "its plugin asked for %s %" PRId64 " of %" PRId64,
                             side, index, count));
  return false;
}

const od_attr *host_node_attr(od_node *visible, const char *name, od_attr_kind kind) {
  static const od_attr zero = {.name = ""};
  static const od_attr empty_string = {.name = "", .value.string.data = ""};
  node_view *view = (node_view *)visible;
  const od_attr *attr = node_attr(view->node, name);
  if (attr && attr->kind == kind) return attr;
  keep_first_error(&view->first_error,
                   attr ? od_errorf(OD_INVALID_ARGUMENT,
                                    "its plugin read attribute '%s' as %s, but it is of kind %s",
                                    name, attr_kind_name(kind), attr_kind_name(attr->kind))
                        : schema_unknown_attr(&view->node->op->schema, name));
  return kind == OD_ATTR_STRING ? &empty_string : &zero;
}

const od_schema *host_node_schema(od_node *visible) {
  return &((node_view *)visible)->node->op->schema;
}

bool host_node_has_input(od_node *visible, int64_t index) {
  node_view *view = (node_view *)visible;
  return has_index(view, "input", index, visible->input_count) && node_has_input(view->node, index);
}

od_shape host_node_input_shape(od_node *visible, int64_t index) {
  node_view *view = (node_view *)visible;
  if (!host_node_has_input(visible, index)) return od_shape_unknown();
  return view->tensors ? od_tensor_shape(view->tensors[index]) : view->node->inputs[index].shape;
}

const od_tensor *host_node_input_value(od_node *visible, int64_t index) {
  node_view *view = (node_view *)visible;
  if (!host_node_has_input(visible, index)) return NULL;
  const od_tensor *value = view->node->inputs[index].value;
  view->lacked_a_value |= !value;
  view->values_read |= input_bit(index);
  if (value || !view->tensors) return value;
  value = view->tensors[index];
  if (!value->stream && value->flags & OD_TENSOR_CONTIGUOUS) return value;
  od_tensor *readable;
  od_status status = od_tensor_move_to(value, NULL, &readable);
  if (!status) status = tensor_release_with(view->memory, readable);
  if (!status) return readable;
  keep_first_error(&view->first_error, status);
  return NULL;
}

od_shape host_node_output_shape(od_node *visible, int64_t index) {
  node_view *view = (node_view *)visible;
  if (!has_index(view, "output", index, visible->output_count)) return od_shape_unknown();
  return (view->inferred ? view->inferred : view->node->output_shapes)[index];
}

od_status host_node_set_output_shape(od_node *visible, int64_t index, od_shape shape) {
  node_view *view = (node_view *)visible;
  if (!view->inferred) {
    return od_errorf(OD_FAILED_PRECONDITION, "only a shape function can set an output's shape");
  }
  if (!has_index(view, "output", index, visible->output_count)) return OD_OK;
  OD_TRY(shape_check(shape));
  const od_shape declared = view->declared ? view->declared[index] : od_shape_unknown();
  if (!od_shapes_compatible(shape, declared)) {
    return od_errorf(OD_INTERNAL,
                     "its shape function gives output %" PRId64
                     " the shape %s, but its signature %s",
                     index, od_shape_format(shape).text, od_shape_format(declared).text);
  }
  od_shape *merged = &view->inferred[index];
  OD_TRY(arena_shape(view->memory, shape.rank < 0 ? declared : shape, merged));
  for (int64_t axis = 0; axis < declared.rank; axis++) {
    if (declared.dims[axis] >= 0) ((int64_t *)merged->dims)[axis] = declared.dims[axis];
  }
  return OD_OK;
}

od_status host_node_declare_fault(od_node *visible, od_code code, const char *message,
                                  uint32_t *out_fault) {
  if (!visible->stream) {
    return od_errorf(OD_FAILED_PRECONDITION, "only a Create_fn on a device can declare a fault");
  }
  od_status named = node_error(visible->name, visible->op, od_errorf(code, "%s", message));
  if (named->code == OD_RESOURCE_EXHAUSTED && code != OD_RESOURCE_EXHAUSTED) return named;
  od_status status = device_declare_fault(stream_core(visible->stream)->device, named->code,
                                          named->message, out_fault);
  od_status_free(named);
  ((node_view *)visible)->declared_a_fault = true;
  return status;
}

const void *host_node_extension(od_node *visible, const char *name, uint32_t revision) {
  return od_stream_extension(visible->stream, name, revision);
}

od_status host_node_share_resource(od_node *visible, const char *name, const od_object_type *type,
                                   void *object, od_tensor **out_tensor) {
  const node_view *view = (node_view *)visible;
  OD_TRY(tensor_wrap_object(OD_RESOURCE, type, object, view->owner, out_tensor));
  if (!view->node->store) return OD_OK;
  od_tensor *offered = *out_tensor;
  od_status status = store_share(view->node->store, name, offered, out_tensor);
  od_tensor_release(offered);
  return status;
}

typedef struct pack_call {
  od_pack_fn pack;
  void *user_data, *packed;
} pack_call;

static od_status call_pack(void *untyped) {
  const pack_call *call = untyped;
  call->pack(call->user_data, call->packed);
  return OD_OK;
}

od_status host_node_pack(od_node *visible, int64_t input, uint64_t bytes, od_pack_fn pack,
                         void *user_data, const void **out_packed) {
  node_view *view = (node_view *)visible;
  *out_packed = NULL;
  if (view->inferred)
    return od_errorf(OD_FAILED_PRECONDITION, "a shape function cannot pack a weight");
  packed_weight *weight = packed_weight_new(bytes);
  if (!weight) return budget_error(NULL, "a packed weight");
  od_status status =
      owner_call(view->owner, call_pack, &(pack_call){pack, user_data, packed_weight_data(weight)});
  weight = packed_weight_share(weight);
  keep_first_error(&status, arena_defer(view->memory, packed_weight_release, weight));
  OD_TRY(status);
  *out_packed = packed_weight_data(weight);
  const od_tensor *original = input < 0 ? NULL : host_node_input_value(visible, input);
  if (original) tensor_page_out(original);
  return OD_OK;
}

static od_status call_shape_function(void *untyped) {
  node_view *view = untyped;
  return view->node->op->shape(view->node->op->user_data, &view->visible);
}

static od_status run_shape_function(node_view *view, arena *memory, od_shape *results) {
  const op *definition = view->node->op;
  view->memory = memory;
  view->inferred = results;
  for (int64_t i = 0; i < view->node->output_count; i++) results[i] = od_shape_unknown();
  if (definition->has_shapes) {
    OD_TRY(apply_signature_shapes(view->node, view->tensors, memory, results));
    view->declared = arena_copy(memory, results, view->node->output_count, sizeof *results);
    if (!view->declared) return od_out_of_memory();
  }
  if (!definition->shape) return OD_OK;
  return node_view_finish(view, owner_call(definition->owner, call_shape_function, view));
}

od_status node_infer_shapes(arena *memory, bound_node *self) {
  node_view view = node_view_for_create(self, self->op->owner, NULL);
  OD_TRY(run_shape_function(&view, memory, self->output_shapes));
  self->shapes_are_final = !view.lacked_a_value;
  self->values_read = view.values_read;
  for (int64_t i = 0; (self->op->shape || self->op->has_shapes) && i < self->input_count; i++) {
    self->shapes_are_final &= !node_has_input(self, i) || od_shape_is_known(self->inputs[i].shape);
  }
  return OD_OK;
}

od_status node_shapes_for(const bound_node *self, const od_tensor *const *tensors, arena *memory,
                          const od_shape **out_shapes, bool *out_read_a_value) {
  od_shape *shapes = ARENA_NEW(memory, od_shape, self->output_count);
  if (!shapes) return od_out_of_memory();
  *out_shapes = shapes;
  node_view view = node_view_for_create(self, self->op->owner, NULL);
  view.tensors = tensors;
  od_status status = run_shape_function(&view, memory, shapes);
  *out_read_a_value = view.lacked_a_value;
  return status;
}
