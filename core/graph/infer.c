#include "core/graph/infer.h"

#include <inttypes.h>

#include "core/graph/fold.h"
#include "core/graph/walk.h"
#include "core/op/node_view.h"

static bool is_inferred(const od_operation *operation) {
  return operation->inferred_at == operation->graph->revision;
}

static bool needs_inference(void *user_data, const od_operation *consumer, od_output source) {
  (void)user_data;
  (void)consumer;
  return source.index != CONTROL_EDGE && !is_back_edge(source) && !is_inferred(source.operation);
}

od_status require_connected(const edge *input, const op *definition) {
  if (input->source.operation || definition->input_flags & OD_ARG_OPTIONAL) return OD_OK;
  const bool is_being_added =
      input->target.operation->index == input->target.operation->graph->operations.count;
  return od_errorf(is_being_added ? OD_INVALID_ARGUMENT : OD_FAILED_PRECONDITION,
                   "input %" PRId64 " is not joined to anything", input->target.index);
}

static od_status inferred_spec(od_output output, od_tensor_spec *out_spec) {
  const int64_t count = output.operation->output_count;
  *out_spec = (od_tensor_spec){OD_DTYPE_UNKNOWN, od_shape_unknown(), NULL};
  if (count < 0) return OD_OK;
  if (output.index >= count) return no_such_output(output, count);
  *out_spec = output.operation->outputs[output.index];
  return OD_OK;
}

static od_status infer_defined(od_operation *self, const op *definition, arena *temporary) {
  od_tensor_spec *inputs = ARENA_NEW(temporary, od_tensor_spec, self->input_count);
  if (!inputs) return od_out_of_memory();
  for (int64_t i = 0; i < self->input_count; i++) {
    OD_TRY(require_connected(&self->inputs[i], definition));
    inputs[i] = od_spec_like(NULL);
    if (!self->inputs[i].source.operation) continue;
    inputs[i].dtype = OD_DTYPE_UNKNOWN;
    if (is_back_edge(self->inputs[i].source)) continue;
    OD_TRY(inferred_spec(self->inputs[i].source, &inputs[i]));
  }
  // A tensor that some operation writes is folded by no session, so a written input has no value.
  for (int64_t i = 0; definition->input_flags & OD_ARG_MUTABLE && i < self->input_count; i++) {
    inputs[i].value = NULL;
  }
  bound_node bound;
  OD_TRY(node_bind(temporary, definition, self->name, self->attrs, self->attr_count, inputs,
                   self->input_count, &bound));
  arena *kept = &self->graph->inferred;
  OD_TRY(node_infer_shapes(kept, &bound));
  od_tensor_spec *outputs;
  OD_TRY(fold_outputs(self->graph->dispatcher, kept, &bound, FOLD_SHAPE_ARITHMETIC, &outputs));
  void *renumbered = outputs;
  self->output_count = bound.output_count;
  OD_TRY(node_renumber_outputs(kept, &bound, od_operation_attr(self, OUTPUT_ARGS_ATTR),
                               sizeof *outputs, &renumbered, &self->output_count));
  self->outputs = renumbered;
  return OD_OK;
}

static od_status infer_one(od_operation *self, bool needs_definition) {
  const op *definition;
  od_status status = dispatcher_find_op(self->graph->dispatcher, self->op_name, &definition);
  if (!status) {
    arena temporary = {0};
    status = infer_defined(self, definition, &temporary);
    arena_free(&temporary);
  } else if (status->code == OD_NOT_FOUND && !needs_definition) {
    od_status_free(status);
    status = OD_OK;
    self->output_count = -1;
  }
  if (!status) self->inferred_at = self->graph->revision;
  return operation_error(self, status);
}

od_status infer_operation(od_operation *operation) {
  if (is_inferred(operation) && operation->output_count >= 0) return OD_OK;
  const dispatch_section section = dispatch_enter(operation->graph->dispatcher);
  graph_walk walk = walk_begin(operation->graph, needs_inference, NULL);
  od_status status = walk_add(&walk, operation);
  if (!status) status = walk_check(&walk);
  for (int64_t i = 0; !status && i < walk.order.count; i++) {
    status = infer_one(walk.order.items[i], walk.order.items[i] == operation);
  }
  walk_free(&walk);
  return dispatch_leave(section, status);
}

od_status od_graph_infer(od_graph *graph, od_output output, od_tensor_spec *out_spec) {
  OD_TRY(graph_check_output(graph, output));
  OD_TRY(infer_operation(output.operation));
  return inferred_spec(output, out_spec);
}

od_status od_graph_output_count(od_graph *graph, od_operation *operation, int64_t *out_count) {
  OD_TRY(graph_check_output(graph, (od_output){operation, 0}));
  OD_TRY(infer_operation(operation));
  *out_count = operation->output_count;
  return OD_OK;
}
