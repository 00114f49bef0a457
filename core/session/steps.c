// Adding values and steps to a plan, and keeping track of which may be dead.
#include "core/session/builder.h"
#include "core/tensor/tensor.h"

od_status plan_add_value(plan *self, const char *producer, int64_t index, plan_value **out_value) {
  plan_value *value = *out_value = ARENA_NEW(&self->memory, plan_value, 1);
  if (!value || !producer) return od_out_of_memory();
  *value = (plan_value){.slot = self->values.count,
                        .spec.shape = od_shape_unknown(),
                        .producer = producer,
                        .index = index};
  return list_push(&self->values, value);
}

od_status add_value(builder *self, const char *producer, int64_t index, od_tensor_spec spec,
                    plan_value **out_value) {
  OD_TRY(plan_add_value(self->plan, producer, index, out_value));
  plan_value *added = plan_value_at(self->plan, self->plan->values.count - 1);
  added->block = self->block;
  added->spec.dtype = spec.dtype;
  return arena_shape(&self->plan->memory, spec.shape, &added->spec.shape);
}

static od_status keep_constant(plan *self, plan_value *value) {
  if (!value->spec.value || value->constant) return OD_OK;
  value->constant = value->spec.value;
  return tensor_release_with(&self->memory, od_tensor_retain(value->constant));
}

// The value whose slot tells whether this one is dead; null if it never is.
static plan_value *witness_of(plan_value *value) {
  return value->may_be_dead ? value : value->guard;
}

// `uses_in_step` marks the values that the list has already.
static void add_once(plan_value **list, int64_t *count, plan_value *value) {
  if (!value || value->uses_in_step) return;
  value->uses_in_step = 1;
  list[(*count)++] = value;
}

// Appends the witnesses that `list`, which starts with `*count` values, does not have yet.
static void add_witnesses(plan_value **list, int64_t *count, plan_value *const *values,
                          int64_t value_count, const pointer_list *guards) {
  for (int64_t i = 0; i < *count; i++) list[i]->uses_in_step = 1;
  for (int64_t i = 0; i < value_count; i++) add_once(list, count, witness_of(values[i]));
  for (int64_t i = 0; guards && i < guards->count; i++) add_once(list, count, guards->items[i]);
  for (int64_t i = 0; i < *count; i++) list[i]->uses_in_step = 0;
}

od_status add_step(const use *at, step_kind kind, plan_value *const *arguments, int64_t count,
                   const pointer_list *guards, plan_step **out_step) {
  plan *made = at->scope->builder->plan;
  plan_block *block = at->scope->builder->block;
  int64_t room = count + (guards ? guards->count : 0);
  for (int64_t i = 0; i < count; i++) room += arguments[i]->guard != NULL;
  plan_step *step = *out_step = ARENA_NEW(&made->memory, plan_step, 1);
  plan_value **inputs = ARENA_NEW(&made->memory, plan_value *, room);
  if (!step || !inputs) return od_out_of_memory();
  *step = (plan_step){.kind = kind,
                      .argument_count = count,
                      .input_count = count,
                      .info = {.struct_size = sizeof(od_step_info),
                               .name = at->name,
                               .op = at->definition ? at->definition->schema.name : at->name},
                      .previous = block->last,
                      .inputs = inputs};
  for (int64_t i = 0; i < count; i++) {
    inputs[i] = arguments[i];
    OD_TRY(keep_constant(made, inputs[i]));
  }
  add_witnesses(inputs, &step->input_count, arguments, count, guards);
  for (int64_t i = 0; i < step->input_count; i++) step->may_be_dead |= inputs[i]->may_be_dead;
  *(block->last ? &block->last->next : &block->first) = step;
  block->last = step;
  return list_push(&made->steps, step);
}

void set_step_outputs(plan_step *step, plan_value **outputs, int64_t count) {
  step->outputs = outputs;
  step->output_count = count;
  step->first_output_slot = count ? outputs[0]->slot : 0;
  const bool passes_death_on = step->kind != STEP_RETURN && step->kind != STEP_TEST;
  for (int64_t i = 0; i < count; i++)
    outputs[i]->may_be_dead |= step->may_be_dead && passes_death_on;
}

od_status add_outputs(const use *at) {
  builder *self = at->scope->builder;
  planned_operation *planned = at->planned;
  planned->outputs = ARENA_NEW(&self->plan->memory, plan_value *, at->node.output_count);
  if (!planned->outputs) return od_out_of_memory();
  planned->output_count = at->node.output_count;
  for (int64_t i = 0; i < planned->output_count; i++) {
    const od_tensor_spec spec = {at->node.output_dtypes[i], at->node.output_shapes[i], NULL};
    OD_TRY(add_value(self, at->name, i, spec, &planned->outputs[i]));
  }
  return OD_OK;
}

static od_status forward(const use *at, const pointer_list *guards, plan_value **value) {
  builder *self = at->scope->builder;
  plan_step *step;
  OD_TRY(add_step(at, STEP_FORWARD, value, 1, guards, &step));
  plan_value **output = ARENA_NEW(&self->plan->memory, plan_value *, 1);
  if (!output) return od_out_of_memory();
  OD_TRY(add_value(self, at->name, 0, (*value)->spec, output));
  set_step_outputs(step, output, 1);
  *value = *output;
  return OD_OK;
}

od_status gate_of(const use *at, plan_value **out_gate) {
  const int64_t input_count = at->operation->input_count;
  plan_value **witnesses =
      ARENA_NEW(&at->scope->builder->temporary, plan_value *, input_count + at->guards.count + 1);
  if (!witnesses) return od_out_of_memory();
  int64_t count = 0;
  add_witnesses(witnesses, &count, at->inputs, input_count, &at->guards);
  *out_gate = witnesses[0];
  if (count <= 1) return OD_OK;
  return forward(at, &(pointer_list){.items = (void **)witnesses, .count = count}, out_gate);
}

od_status guard_constant(builder *self, plan_value *gate, plan_value **value) {
  const plan_value *original = *value;
  if (gate == original->guard) return OD_OK;
  OD_TRY(plan_add_value(self->plan, original->producer, original->index, value));
  (*value)->spec = original->spec;
  (*value)->guard = gate;
  return OD_OK;
}

od_status pass_on(const use *at, plan_value **value) {
  if (!at->guards.count) return OD_OK;
  if (!(*value)->spec.value) return forward(at, &at->guards, value);
  plan_value *gate;
  OD_TRY(gate_of(at, &gate));
  return guard_constant(at->scope->builder, gate, value);
}

od_status materialize(const use *at, plan_value **value) {
  if ((*value)->guard) return forward(at, NULL, value);
  return keep_constant(at->scope->builder->plan, *value);
}
