// Planning one operation after another: binding, shape inference and folding.
#include "core/graph/fold.h"
#include "core/graph/infer.h"
#include "core/op/attr.h"
#include "core/op/node_view.h"
#include "core/planner/builder.h"

od_status find_value(const inlined_body *self, od_output output, draft_value **out_value) {
  *out_value = fed_value(self, output);
  if (*out_value) return OD_OK;
  const planned_operation *producer = &self->planned[output.operation->index];
  if (output.index >= producer->output_count) {
    // An operation that is read but was never planned is a fed placeholder, which has one output.
    return no_such_output(output, producer->outputs ? producer->output_count : 1);
  }
  *out_value = producer->outputs[output.index];
  return OD_OK;
}

// Fills the inputs that were left off at the end, which binding has found to be optional.
static od_status pad_inputs(operation_site *at) {
  builder *self = at->body->builder;
  if (at->node.input_count == at->operation->input_count) return OD_OK;
  draft_value **padded = ARENA_NEW(&self->temporary, draft_value *, at->node.input_count);
  if (!padded) return od_out_of_memory();
  for (int64_t i = 0; i < at->node.input_count; i++) {
    if (i < at->operation->input_count) {
      padded[i] = at->inputs[i];
    } else {
      OD_TRY(draft_absent_value(self->draft, &padded[i]));
    }
  }
  at->inputs = padded;
  return OD_OK;
}

static od_status find_inputs(operation_site *at) {
  const od_operation *operation = at->operation;
  at->inputs = ARENA_NEW(&at->body->builder->temporary, draft_value *, operation->input_count);
  if (!at->inputs) return od_out_of_memory();
  for (int64_t i = 0; i < operation->input_count; i++) {
    OD_TRY(require_connected(&operation->inputs[i], at->definition));
    const od_output source = operation->inputs[i].source;
    if (!source.operation) {
      OD_TRY(draft_absent_value(at->body->builder->draft, &at->inputs[i]));
      continue;
    }
    OD_TRY(is_back_edge(source) && !fed_value(at->body, source)
               ? carried_value(at->body, source.operation, &at->inputs[i])
               : find_value(at->body, source, &at->inputs[i]));
  }
  for (int64_t i = 0; i < operation->control_inputs.count; i++) {
    const od_operation *before = operation->control_inputs.items[i];
    draft_value *guard = at->body->planned[before->index].guard;
    if (guard) OD_TRY(list_push(&at->guards, guard));
  }
  return OD_OK;
}

static bool may_not_run(const operation_site *at) {
  const builder *self = at->body->builder;
  bool is_conditional = at->guards.count || self->block != &self->draft->main;
  for (int64_t i = 0; i < at->operation->input_count; i++) {
    is_conditional |= at->inputs[i]->may_be_dead || at->inputs[i]->guard;
  }
  return is_conditional;
}

// If an op that may not run refuses its input shapes, that is an error only in a run that reaches
// it. So it is planned for unknown shapes instead.
static od_status infer_shapes(operation_site *at, arena *memory) {
  od_status status = node_infer_shapes(memory, &at->node);
  if (!status || status->code == OD_RESOURCE_EXHAUSTED || !may_not_run(at)) return status;
  od_status_free(status);
  for (int64_t i = 0; i < at->node.input_count; i++) {
    at->node.inputs[i] = (od_tensor_spec){at->node.inputs[i].dtype, od_shape_unknown(), NULL};
  }
  return node_infer_shapes(memory, &at->node);
}

static od_status bind_in(operation_site *at, arena *memory) {
  const od_operation *operation = at->operation;
  od_attr *attrs;
  OD_TRY(attrs_copy(memory, operation->attrs, operation->attr_count, &attrs));
  od_tensor_spec *specs = ARENA_NEW(memory, od_tensor_spec, operation->input_count);
  if (!specs) return od_out_of_memory();
  for (int64_t i = 0; i < operation->input_count; i++) specs[i] = at->inputs[i]->spec;
  OD_TRY(node_bind(memory, at->definition, at->name, attrs, operation->attr_count, specs,
                   operation->input_count, &at->node));
  at->node.store = at->body->builder->draft->store;
  // A feed whose producer has no definition takes its dtype from its first reader.
  for (int64_t i = 0; i < operation->input_count; i++) {
    if (node_has_input(&at->node, i)) at->inputs[i]->spec.dtype = at->node.input_dtypes[i];
  }
  OD_TRY(pad_inputs(at));
  return infer_shapes(at, memory);
}

// With fallback forbidden, arithmetic that is not about shapes is left to the device.
static fold_extent extent_of_folding(const draft *self) {
  if (self->flags & OD_SESSION_NO_OPTIMIZATION) return FOLD_NOTHING;
  return self->stream && self->flags & OD_NO_FALLBACK ? FOLD_VIEWS : FOLD_EVERYTHING;
}

static bool may_be_folded(const operation_site *at) {
  od_store *store = at->body->builder->draft->store;
  if (at->body->schedule->operations[at->operation->index].may_be_written) return false;
  for (int64_t i = 0; i < at->operation->input_count; i++) {
    if (!fold_is_possible(at->definition, &at->inputs[i]->spec, 1, store)) return false;
  }
  return true;
}

// Gives the operation constant outputs if it can be folded, and otherwise leaves it without
// outputs.
static od_status try_folding(operation_site *at) {
  builder *self = at->body->builder;
  OD_TRY(bind_in(at, &self->temporary));
  od_tensor_spec *specs;
  OD_TRY(fold_outputs(self->draft->dispatcher, &self->temporary, &at->node,
                      extent_of_folding(self->draft), &specs));
  if (!at->node.output_count || !specs[0].value) return OD_OK;
  draft_value *gate;
  OD_TRY(gate_of(at, &gate));
  OD_TRY(add_outputs(at));
  for (int64_t i = 0; i < at->node.output_count; i++) {
    at->planned->outputs[i]->spec = specs[i];
    at->planned->outputs[i]->guard = gate;
  }
  return OD_OK;
}

// Adds no step for the operation: its readers get its inputs instead.
static od_status leave_out(operation_site *at) {
  at->planned->outputs = at->inputs;
  at->planned->output_count = at->node.output_count;
  for (int64_t i = 0; i < at->node.output_count; i++) OD_TRY(pass_on(at, &at->inputs[i]));
  return OD_OK;
}

// An op that forwards several inputs stays if one may be dead, since that would make all of its
// outputs dead.
static bool may_be_left_out(const operation_site *at) {
  const bound_node *node = &at->node;
  // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): it takes od_out_of_memory for success.
  bool is_possible = node->op->schema.flags & OD_OP_FORWARDS_INPUTS && !*node->label &&
                     !node->op->input_flags &&
                     !at->body->schedule->operations[at->operation->index].may_be_written &&
                     !(at->body->builder->draft->flags & OD_SESSION_NO_OPTIMIZATION) &&
                     node->input_count == node->output_count;
  for (int64_t i = 0; is_possible && i < node->input_count; i++) {
    const draft_value *input = at->inputs[i];
    is_possible = node->input_dtypes[i] == node->output_dtypes[i] &&
                  (node->input_count == 1 || !(input->may_be_dead || input->guard));
  }
  return is_possible;
}

static od_status plan_kernel(operation_site *at) {
  if (at->definition->role == ROLE_CONST || may_be_folded(at)) OD_TRY(try_folding(at));
  if (at->planned->outputs) return OD_OK;
  draft *made = at->body->builder->draft;
  OD_TRY(bind_in(at, made->kept));
  if (may_be_left_out(at)) return leave_out(at);
  draft_step *step;
  OD_TRY(add_step(at, STEP_KERNEL, at->inputs, at->node.input_count, &at->guards, &step));
  step->node = at->node;
  step->body_hash = at->body->hash;
  OD_TRY(add_outputs(at));
  set_step_outputs(step, at->planned->outputs, at->planned->output_count);
  return list_push(&made->kernel_steps, step);
}

static od_status plan_structure(operation_site *at) {
  OD_TRY(bind_in(at, &at->body->builder->temporary));
  switch (at->definition->role) {
    case ROLE_PLACEHOLDER:
      return od_errorf(OD_INVALID_ARGUMENT, "it must be fed, with a tensor of %s%s",
                       od_dtype_name(at->node.output_dtypes[0]),
                       od_shape_format(at->node.output_shapes[0]).text);
    case ROLE_CONTROL_TRIGGER:
    case ROLE_NO_OP:
    case ROLE_PLACEHOLDER_WITH_DEFAULT:
    case ROLE_LOOP_COND:
      return leave_out(at);
    case ROLE_CALL:
    case ROLE_IF:
    case ROLE_CASE:
    case ROLE_WHILE:
      return plan_function_op(at);
    default:
      return plan_dataflow(at);
  }
}

static od_status plan_site(operation_site *at) {
  at->name =
      arena_format(at->body->builder->draft->kept, "%s%s", at->body->prefix, at->operation->name);
  if (!at->name) return od_out_of_memory();
  OD_TRY(find_inputs(at));
  const op_role role = at->definition->role;
  const bool dies_with_inputs =
      role != ROLE_MERGE && role != ROLE_CONTROL_TRIGGER && role != ROLE_ENTER && role != ROLE_EXIT;
  if (at->operation->control_outputs.count && dies_with_inputs) {
    OD_TRY(gate_of(at, &at->planned->guard));
  }
  if (role != ROLE_COMPUTE && role != ROLE_CONST) return plan_structure(at);
  OD_TRY(plan_kernel(at));
  void *outputs = (void *)at->planned->outputs;
  OD_TRY(node_renumber_outputs(&at->body->builder->temporary, &at->node,
                               od_operation_attr(at->operation, OUTPUT_ARGS_ATTR),
                               sizeof(draft_value *), &outputs, &at->planned->output_count));
  at->planned->outputs = (draft_value **)outputs;
  return OD_OK;
}

static od_status plan_operation(inlined_body *self, const od_operation *operation) {
  operation_site at = {.body = self,
                       .operation = operation,
                       .definition = self->schedule->operations[operation->index].definition,
                       .planned = &self->planned[operation->index]};
  if (at.planned->outputs) return OD_OK;  // It is an argument of the function.
  od_status status = plan_site(&at);
  list_free(&at.guards);
  return operation_error(operation, status);
}

od_status plan_frame(inlined_body *self, const frame *items) {
  for (const frame_item *item = items->first; item; item = item->next) {
    OD_TRY(item->loop ? plan_dataflow_loop(self, item->loop)
                      : plan_operation(self, item->operation));
  }
  return OD_OK;
}
