// Tells a host the dtypes and shapes of a call's outputs, without computing them.
#include <inttypes.h>

#include "core/api/context.h"
#include "core/dispatch/op_call.h"
#include "core/dispatch/prepared.h"
#include "core/op/node_view.h"

typedef struct output_visit {
  od_output_visitor visit;
  void *user_data;
  const bound_node *node;
  const od_shape *shapes;
} output_visit;

static od_status visit_outputs(void *untyped) {
  const output_visit *self = untyped;
  for (int64_t i = 0; i < self->node->output_count; i++) {
    const od_tensor_spec output = {self->node->output_dtypes[i], self->shapes[i], NULL};
    OD_TRY(self->visit(self->user_data, i, output));
  }
  return OD_OK;
}

static od_status infer_call(dispatcher *source, arena *memory, const od_op_call *call,
                            const od_tensor_spec *given, int64_t input_count, output_visit visit) {
  od_tensor_spec *inputs = arena_copy(memory, given, input_count, sizeof *inputs);
  if (!inputs) return od_out_of_memory();
  for (int64_t i = 0; i < input_count; i++) {
    OD_TRY(od_status_prefix(op_call_own_spec(memory, &inputs[i]), "%s: input %" PRId64,
                            call->op ? call->op : "", i));
  }
  bound_node node;
  OD_TRY(op_call_bind(source, memory, call, inputs, input_count, &node));
  visit.node = &node;
  visit.shapes = node.output_shapes;
  return owner_call(dispatcher_host(source), visit_outputs, &visit);
}

od_status od_infer(od_context *context, const od_op_call *given, const od_tensor_spec *inputs,
                   int64_t input_count, od_output_visitor visit, void *user_data) {
  od_op_call call;
  OD_TRY(op_call_read(given, &call));
  OD_TRY(op_call_check_input_count(input_count));
  arena memory = {0};
  const dispatch_section section = dispatch_enter(&context->dispatcher);
  od_status status = infer_call(&context->dispatcher, &memory, &call, inputs, input_count,
                                (output_visit){.visit = visit, .user_data = user_data});
  arena_free(&memory);
  return dispatch_leave(section, status);
}

static od_status infer_prepared(od_prepared *prepared, arena *memory,
                                const od_tensor *const *inputs, output_visit visit) {
  const kernel *chosen;
  OD_TRY(prepared_get_kernel(prepared, &chosen));
  visit.node = &chosen->node;
  visit.shapes = chosen->node.output_shapes;
  const od_tensor **padded = ARENA_NEW(memory, const od_tensor *, visit.node->input_count);
  if (!padded) return od_out_of_memory();
  for (int64_t i = 0; i < prepared->input_count; i++) padded[i] = inputs[i];
  inputs = padded;
  OD_TRY(kernel_error(chosen, call_check_inputs(visit.node, inputs)));
  bool read_a_value;
  if (!visit.node->shapes_are_final) {
    OD_TRY(kernel_error(chosen,
                        node_shapes_for(visit.node, inputs, memory, &visit.shapes, &read_a_value)));
  }
  return owner_call(dispatcher_host(prepared->dispatcher), visit_outputs, &visit);
}

od_status od_prepared_infer(od_prepared *prepared, const od_tensor *const *inputs,
                            od_output_visitor visit, void *user_data) {
  int64_t buffer[128];
  arena memory = arena_over(buffer, sizeof buffer);
  const dispatch_section section = dispatch_enter(prepared->dispatcher);
  od_status status = infer_prepared(prepared, &memory, inputs,
                                    (output_visit){.visit = visit, .user_data = user_data});
  arena_free(&memory);
  return dispatch_leave(section, status);
}
