#include "core/dispatch/op_call.h"

#include <inttypes.h>

#include "core/base/limits.h"
#include "core/op/attr.h"
#include "core/op/node_view.h"
#include "core/tensor/tensor.h"

od_status op_call_read(const od_op_call *given, od_op_call *out_call) {
  OD_TRY(READ_SIZED(od_op_call, out_call, given));
  return check_flags(out_call->flags, KNOWN_CALL_FLAGS, "the call");
}

od_status op_call_check_input_count(int64_t input_count) {
  if (input_count >= 0 && input_count <= MAX_NODE_TENSORS) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "there are %" PRId64 " inputs, but an op may have 0 to %d",
                   input_count, MAX_NODE_TENSORS);
}

od_status op_call_own_spec(arena *memory, od_tensor_spec *spec) {
  if (spec->value) {
    OD_TRY(tensor_release_with(memory, od_tensor_retain(spec->value)));
    od_tensor *readable;
    OD_TRY(od_tensor_move_to(spec->value, NULL, &readable));
    OD_TRY(tensor_release_with(memory, readable));
    *spec = (od_tensor_spec){readable->dtype, od_tensor_shape(readable), readable};
    return OD_OK;
  }
  OD_TRY(shape_check(spec->shape));
  return arena_shape(memory, spec->shape, &spec->shape);
}

od_status op_call_bind(dispatcher *source, arena *memory, const od_op_call *call,
                       const od_tensor_spec *inputs, int64_t input_count, bound_node *out_node) {
  const op *definition;
  OD_TRY(dispatcher_find_op(source, call->op, &definition));
  const char *name = definition->schema.name;
  od_attr *attrs = NULL;
  od_status status = attrs_copy(memory, call->attrs, call->attr_count, &attrs);
  if (!status) {
    status =
        node_bind(memory, definition, name, attrs, call->attr_count, inputs, input_count, out_node);
  }
  if (!status) status = node_infer_shapes(memory, out_node);
  return node_error(name, name, status);
}
