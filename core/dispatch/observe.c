#include "core/dispatch/observe.h"

#include "core/base/limits.h"
#include "core/op/node_view.h"

enum { STACK_WORDS = 512 };

// `tensors` has the specs of all ids so far, and gets those of the node's outputs.
static od_status describe(arena *memory, const kernel *self, const observed_member *member,
                          const od_tensor *const *given, od_tensor_spec *tensors,
                          od_observed_call *out) {
  bound_node node = *member->node;
  od_observed_input *inputs = ARENA_NEW(memory, od_observed_input, node.input_count);
  node.inputs = ARENA_NEW(memory, od_tensor_spec, node.input_count);
  node.output_shapes = ARENA_NEW(memory, od_shape, node.output_count);
  if (!inputs || !node.inputs || !node.output_shapes) return od_out_of_memory();
  for (int64_t i = 0; i < node.input_count; i++) {
    const int64_t id = member->input_ids ? member->input_ids[i] : i;
    const bool is_given = id < self->node.input_count && given[id];
    node.inputs[i] = tensors[id];
    inputs[i] = (od_observed_input){tensors[id].dtype, is_given && self->node.inputs[id].value,
                                    tensors[id].shape, NULL, id};
    out->has_dynamic_shapes |=
        node_has_input(&node, i) && !od_shape_is_known(member->node->inputs[i].shape);
  }
  OD_TRY(node_infer_shapes(memory, &node));
  for (int64_t i = 0; i < node.input_count; i++) {
    if (node_shapes_read_value(&node, i)) inputs[i].value = node.inputs[i].value;
  }
  for (int64_t i = 0; i < node.output_count; i++) {
    tensors[out->first_output_id + i] =
        (od_tensor_spec){node.output_dtypes[i], node.output_shapes[i], NULL};
  }
  out->call = (od_op_call){.struct_size = sizeof(od_op_call),
                           .op = node.op->schema.name,
                           .attrs = node.attrs,
                           .attr_count = node.op->schema.attr_count,
                           .stream = self->stream};
  out->inputs = inputs;
  out->input_count = node.input_count;
  return OD_OK;
}

static od_status report(arena *memory, const kernel *self, const observed_group *group,
                        const od_tensor *const *inputs) {
  int64_t id_count = self->node.input_count;
  od_observed_call *calls = ARENA_NEW(memory, od_observed_call, group->member_count);
  const od_observed_call **listed =
      ARENA_NEW(memory, const od_observed_call *, group->member_count);
  if (!calls || !listed) return od_out_of_memory();
  for (int64_t i = 0; i < group->member_count; i++) {
    calls[i] = (od_observed_call){.struct_size = sizeof *calls, .first_output_id = id_count};
    listed[i] = &calls[i];
    id_count += group->members[i].node->output_count;
  }
  od_tensor_spec *tensors = ARENA_NEW(memory, od_tensor_spec, id_count);
  if (!tensors) return od_out_of_memory();
  for (int64_t i = 0; i < self->node.input_count; i++) {
    const od_tensor *input = inputs[i];
    tensors[i] = od_spec_like(input);
    const bool is_readable = input && !input->stream && input->flags & OD_TENSOR_CONTIGUOUS;
    const od_tensor *value = is_readable ? input : self->node.inputs[i].value;
    if (value && value->count <= SHAPE_SIZED_COUNT) tensors[i].value = value;
  }
  for (int64_t i = 0; i < group->member_count; i++) {
    OD_TRY(describe(memory, self, &group->members[i], inputs, tensors, &calls[i]));
  }
  const od_dispatch_hooks *hooks = self->dispatcher->hooks;
  hooks->observe(hooks->user_data, listed, group->member_count);
  return OD_OK;
}

void observe_call(const kernel *self, const od_tensor *const *inputs) {
  int64_t buffer[STACK_WORDS];
  arena memory = arena_over(buffer, sizeof buffer);
  const observed_group alone = {&(observed_member){&self->node, NULL}, 1};
  od_status_free(report(&memory, self, self->group ? self->group : &alone, inputs));
  arena_free(&memory);
}
