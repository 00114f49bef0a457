// Adding values and steps to a plan, and keeping track of which may be dead.
#include "core/planner/builder.h"
#include "core/tensor/tensor.h"

od_status draft_add_value(draft *self, const char *producer, int64_t index,
                          draft_value **out_value) {
  draft_value *value = *out_value = ARENA_NEW(&self->memory, draft_value, 1);
  if (!value || !producer) return od_out_of_memory();
  *value = (draft_value){.slot = self->values.count,
                         .spec.shape = od_shape_unknown(),
                         .producer = producer,
                         .index = index};
  return list_push(&self->values, value);
}

od_status draft_absent_value(draft *self, draft_value **out_value) {
  if (!self->absent) {
    OD_TRY(draft_add_value(self, "", 0, &self->absent));
    self->absent->spec = od_spec_like(NULL);
    self->absent->block = &self->main;
    // So no step releases it.
    self->absent->is_read_later = true;
    self->absent->is_small_and_on_host = true;
  }
  *out_value = self->absent;
  return OD_OK;
}

od_status add_value(builder *self, const char *producer, int64_t index, od_tensor_spec spec,
                    draft_value **out_value) {
  OD_TRY(draft_add_value(self->draft, producer, index, out_value));
  draft_value *added = draft_value_at(self->draft, self->draft->values.count - 1);
  added->block = self->block;
  added->spec.dtype = spec.dtype;
  return arena_shape(self->draft->kept, spec.shape, &added->spec.shape);
}

static od_status keep_constant(draft *self, draft_value *value) {
  if (!value->spec.value || value->constant) return OD_OK;
  value->constant = value->spec.value;
  return tensor_release_with(self->kept, od_tensor_retain(value->constant));
}

// The value whose slot tells whether this one is dead; null if it never is.
static draft_value *liveness_source(draft_value *value) {
  return value->may_be_dead ? value : value->guard;
}

// Appends the value unless its `mark` says that the list has it already.
static void add_once(draft_value **list, int64_t *count, draft_value *value) {
  if (!value || value->mark) return;
  value->mark = 1;
  list[(*count)++] = value;
}

// Appends to `list` the liveness sources of `values`, and the guards, leaving out those that it
// has. It starts with `*count` items.
static void add_liveness_sources(draft_value **list, int64_t *count, draft_value *const *values,
                                 int64_t value_count, const pointer_list *guards) {
  for (int64_t i = 0; i < *count; i++) list[i]->mark = 1;
  for (int64_t i = 0; i < value_count; i++) add_once(list, count, liveness_source(values[i]));
  for (int64_t i = 0; guards && i < guards->count; i++) add_once(list, count, guards->items[i]);
  for (int64_t i = 0; i < *count; i++) list[i]->mark = 0;
}

od_status add_step(const operation_site *at, step_kind kind, draft_value *const *arguments,
                   int64_t count, const pointer_list *guards, draft_step **out_step) {
  draft *made = at->body->builder->draft;
  draft_block *block = at->body->builder->block;
  int64_t room = count + (guards ? guards->count : 0);
  for (int64_t i = 0; i < count; i++) room += arguments[i]->guard != NULL;
  draft_step *step = *out_step = ARENA_NEW(&made->memory, draft_step, 1);
  draft_value **inputs = ARENA_NEW(&made->memory, draft_value *, room);
  od_step_info *info = ARENA_NEW(made->kept, od_step_info, 1);
  if (!step || !inputs || !info) return od_out_of_memory();
  *info = (od_step_info){.struct_size = sizeof *info,
                         .name = at->name,
                         .op = at->definition ? at->definition->schema.name : at->name};
  *step = (draft_step){.kind = kind,
                       .argument_count = count,
                       .input_count = count,
                       .info = info,
                       .previous = block->last,
                       .inputs = inputs};
  for (int64_t i = 0; i < count; i++) {
    inputs[i] = arguments[i];
    OD_TRY(keep_constant(made, inputs[i]));
  }
  add_liveness_sources(inputs, &step->input_count, arguments, count, guards);
  for (int64_t i = 0; i < step->input_count; i++) step->may_be_dead |= inputs[i]->may_be_dead;
  *(block->last ? &block->last->next : &block->first) = step;
  block->last = step;
  return list_push(&made->steps, step);
}

void set_step_outputs(draft_step *step, draft_value **outputs, int64_t count) {
  step->outputs = outputs;
  step->output_count = count;
  const bool passes_death_on = step->kind != STEP_RETURN && step->kind != STEP_TEST;
  for (int64_t i = 0; i < count; i++)
    outputs[i]->may_be_dead |= step->may_be_dead && passes_death_on;
}

od_status add_outputs(const operation_site *at) {
  builder *self = at->body->builder;
  planned_operation *planned = at->planned;
  planned->outputs = ARENA_NEW(&self->draft->memory, draft_value *, at->node.output_count);
  if (!planned->outputs) return od_out_of_memory();
  planned->output_count = at->node.output_count;
  for (int64_t i = 0; i < planned->output_count; i++) {
    const od_tensor_spec spec = {at->node.output_dtypes[i], at->node.output_shapes[i], NULL};
    OD_TRY(add_value(self, at->name, i, spec, &planned->outputs[i]));
  }
  return OD_OK;
}

static od_status forward(const operation_site *at, const pointer_list *guards,
                         draft_value **value) {
  builder *self = at->body->builder;
  draft_step *step;
  OD_TRY(add_step(at, STEP_FORWARD, value, 1, guards, &step));
  draft_value **output = ARENA_NEW(&self->draft->memory, draft_value *, 1);
  if (!output) return od_out_of_memory();
  OD_TRY(add_value(self, at->name, 0, (*value)->spec, output));
  set_step_outputs(step, output, 1);
  *value = *output;
  return OD_OK;
}

od_status gate_of(const operation_site *at, draft_value **out_gate) {
  const int64_t input_count = at->operation->input_count;
  draft_value **sources =
      ARENA_NEW(&at->body->builder->temporary, draft_value *, input_count + at->guards.count + 1);
  if (!sources) return od_out_of_memory();
  int64_t count = 0;
  add_liveness_sources(sources, &count, at->inputs, input_count, &at->guards);
  *out_gate = sources[0];
  if (count <= 1) return OD_OK;
  return forward(at, &(pointer_list){.items = (void **)sources, .count = count}, out_gate);
}

od_status guard_constant(builder *self, draft_value *gate, draft_value **value) {
  const draft_value *original = *value;
  if (gate == original->guard) return OD_OK;
  OD_TRY(draft_add_value(self->draft, original->producer, original->index, value));
  (*value)->spec = original->spec;
  (*value)->guard = gate;
  return OD_OK;
}

od_status pass_on(const operation_site *at, draft_value **value) {
  if (!at->guards.count) return OD_OK;
  if (!(*value)->spec.value) return forward(at, &at->guards, value);
  draft_value *gate;
  OD_TRY(gate_of(at, &gate));
  return guard_constant(at->body->builder, gate, value);
}

od_status materialize(const operation_site *at, draft_value **value) {
  if ((*value)->guard) return forward(at, NULL, value);
  return keep_constant(at->body->builder->draft, *value);
}
