// A session's own copy of the part of its graph that it needs. It is planned again from this after
// a reload, when the host's graph may have changed or be gone.
#include "core/planner/builder.h"

static od_status copy_operation(od_graph *copy, const od_operation *original) {
  if (od_graph_find(copy, original->name)) return OD_OK;
  const od_operation_def def = {
      sizeof def, OD_OPERATION_UNCHECKED, original->name,  original->op_name,
      NULL,       original->input_count,  original->attrs, original->attr_count};
  return od_graph_add(copy, &def, NULL);
}

static od_output counterpart(const od_graph *copy, od_output original) {
  return (od_output){od_graph_find(copy, original.operation->name), original.index};
}

// They are added first, and in their order, which decides that of reads and writes.
static od_status copy_operations(od_graph *copy, const schedule *needed) {
  for (int64_t i = 0; i < needed->order.count; i++) {
    OD_TRY(copy_operation(copy, needed->order.items[i]));
  }
  return OD_OK;
}

// Every operation that they read must be in `copy` already.
static od_status copy_edges(od_graph *copy, const schedule *needed) {
  for (int64_t i = 0; i < needed->order.count; i++) {
    const od_operation *original = needed->order.items[i];
    od_operation *reader = od_graph_find(copy, original->name);
    for (int64_t input = 0; input < original->input_count; input++) {
      if (!original->inputs[input].source.operation) continue;
      OD_TRY(od_graph_set_input(copy, (od_input){reader, input},
                                counterpart(copy, original->inputs[input].source)));
    }
    for (int64_t k = 0; k < original->control_inputs.count; k++) {
      const od_output before = {original->control_inputs.items[k], 0};
      OD_TRY(od_graph_add_control_edge(copy, counterpart(copy, before).operation, reader));
    }
  }
  return OD_OK;
}

static od_status map_outputs(arena *memory, od_graph *copy, const od_output **outputs,
                             int64_t count) {
  od_output *mapped = ARENA_NEW(memory, od_output, count);
  if (!mapped) return od_out_of_memory();
  for (int64_t i = 0; i < count; i++) {
    OD_TRY(copy_operation(copy, (*outputs)[i].operation));
    mapped[i] = counterpart(copy, (*outputs)[i]);
  }
  *outputs = mapped;
  return OD_OK;
}

static od_status map_operations(arena *memory, od_graph *copy, od_operation *const **operations,
                                int64_t count) {
  od_operation **mapped = ARENA_NEW(memory, od_operation *, count);
  if (!mapped) return od_out_of_memory();
  for (int64_t i = 0; i < count; i++) {
    OD_TRY(copy_operation(copy, (*operations)[i]));
    mapped[i] = od_graph_find(copy, (*operations)[i]->name);
  }
  *operations = mapped;
  return OD_OK;
}

static od_status copy_function(builder *self, od_graph *library, const needed_function *needed) {
  od_function function = *needed->function;
  OD_TRY(graph_create(library->dispatcher, &function.body));
  od_status status = copy_operations(function.body, needed->schedule);
  if (!status)
    status =
        map_operations(&self->temporary, function.body, &function.inputs, function.input_count);
  if (!status)
    status = map_outputs(&self->temporary, function.body, &function.outputs, function.output_count);
  if (!status)
    status =
        map_operations(&self->temporary, function.body, &function.targets, function.target_count);
  if (!status) status = copy_edges(function.body, needed->schedule);
  if (!status) return od_graph_add_function(library, &function);
  od_graph_release(function.body);
  return status;
}

// The copy lacks the feeds' producers, so it keeps the dtypes and shapes that the first plan
// inferred from them.
static od_status copy_feed_specs(const draft *planned, plan_source *out_source) {
  od_tensor_spec *specs = ARENA_NEW(&out_source->memory, od_tensor_spec, planned->feed_count);
  if (!specs) return od_out_of_memory();
  for (int64_t i = 0; i < planned->feed_count; i++) {
    const od_tensor_spec *known = &draft_value_at(planned, i)->spec;
    specs[i].dtype = known->dtype;
    OD_TRY(arena_shape(&out_source->memory, known->shape, &specs[i].shape));
  }
  out_source->options.feed_specs = specs;
  return OD_OK;
}

od_status take_snapshot(builder *self, const schedule *main, const od_session_options *options,
                        plan_source *out_source) {
  od_session_options *own = &out_source->options;
  *own = *options;
  OD_TRY(graph_create(self->draft->dispatcher, &out_source->graph));
  od_graph *copy = out_source->graph;
  OD_TRY(copy_operations(copy, main));
  OD_TRY(map_outputs(&out_source->memory, copy, &own->feeds, own->feed_count));
  OD_TRY(map_outputs(&out_source->memory, copy, &own->fetches, own->fetch_count));
  OD_TRY(map_operations(&out_source->memory, copy, &own->targets, own->target_count));
  OD_TRY(copy_feed_specs(self->draft, out_source));
  OD_TRY(copy_edges(copy, main));
  for (int64_t i = 0; i < self->functions.capacity; i++) {
    const needed_function *needed = self->functions.slots[i].value;
    if (needed) OD_TRY(copy_function(self, copy, needed));
  }
  return OD_OK;
}
