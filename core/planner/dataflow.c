// Dataflow control flow: Switch, Merge, Enter, Exit and NextIteration. A frame becomes a block that
// runs once for each iteration, in order, until every NextIteration is dead.
#include "core/planner/builder.h"

static draft_block *block_of(const inlined_body *self, const frame *loop) {
  return &self->loop_blocks[loop->index];
}

static const scheduled_operation *scheduled(const inlined_body *self,
                                            const od_operation *operation) {
  return &self->schedule->operations[operation->index];
}

od_status carried_value(inlined_body *self, const od_operation *next, draft_value **out_value) {
  draft_value **carried = &self->planned[next->index].carried;
  if (!*carried) {
    const char *name = arena_format(self->builder->draft->kept, "%s%s", self->prefix, next->name);
    OD_TRY(
        add_value(self->builder, name, 0, (od_tensor_spec){.shape = od_shape_unknown()}, carried));
    (*carried)->may_be_dead = (*carried)->is_carried = true;
  }
  *out_value = *carried;
  return OD_OK;
}

// A step whose outputs may be dead even when its inputs are not.
static od_status add_routing_step(operation_site *at, step_kind kind) {
  draft_step *step;
  OD_TRY(add_step(at, kind, at->inputs, at->node.input_count, &at->guards, &step));
  OD_TRY(add_outputs(at));
  set_step_outputs(step, at->planned->outputs, at->planned->output_count);
  for (int64_t i = 0; i < step->output_count; i++) step->outputs[i]->may_be_dead = true;
  return OD_OK;
}

// A Merge runs after its control inputs, but is not dead when they are.
static od_status plan_merge(operation_site *at) {
  for (int64_t i = 0; i < at->node.input_count; i++) OD_TRY(materialize(at, &at->inputs[i]));
  at->guards.count = 0;
  OD_TRY(add_routing_step(at, STEP_MERGE));
  at->planned->guard = at->planned->outputs[0];
  return OD_OK;
}

static od_status plan_enter(operation_site *at) {
  planned_operation *planned = at->planned;
  if (node_attr(&at->node, "is_constant")->value.boolean) {
    OD_TRY(pass_on(at, &at->inputs[0]));
    planned->outputs = at->inputs;
    planned->output_count = 1;
    planned->guard = at->inputs[0]->may_be_dead ? at->inputs[0] : at->inputs[0]->guard;
    return OD_OK;
  }
  // The first iteration releases the value, so it is dead in all later ones.
  OD_TRY(add_routing_step(at, STEP_FORWARD));
  planned->guard = planned->outputs[0];
  planned->guard->block = block_of(at->body, scheduled(at->body, at->operation)->outputs_in);
  planned->guard->is_carried = true;
  return OD_OK;
}

// close_loop later assigns the output to the block outside the loop.
static od_status plan_exit(operation_site *at) {
  OD_TRY(add_routing_step(at, STEP_FORWARD));
  at->planned->guard = at->planned->outputs[0];
  return OD_OK;
}

static od_status plan_next_iteration(operation_site *at) {
  draft_value *carried;
  OD_TRY(carried_value(at->body, at->operation, &carried));
  const od_dtype dtype = at->node.output_dtypes[0];
  if (carried->spec.dtype && carried->spec.dtype != dtype) {
    return od_errorf(OD_INVALID_ARGUMENT, "it gives %s, but its Merge takes %s",
                     od_dtype_name(dtype), od_dtype_name(carried->spec.dtype));
  }
  carried->spec.dtype = dtype;
  at->planned->outputs = at->inputs;
  at->planned->output_count = 1;
  OD_TRY(pass_on(at, &at->inputs[0]));
  return materialize(at, &at->inputs[0]);
}

od_status plan_dataflow(operation_site *at) {
  switch (at->definition->role) {
    case ROLE_SWITCH:
      return add_routing_step(at, STEP_SWITCH);
    case ROLE_MERGE:
      return plan_merge(at);
    case ROLE_ENTER:
      return plan_enter(at);
    case ROLE_EXIT:
      return plan_exit(at);
    default:
      return plan_next_iteration(at);
  }
}

static od_status close_loop(const operation_site *at, const frame *loop, draft_block *outer) {
  inlined_body *self = at->body;
  int64_t count = 0;
  for (const frame_item *item = loop->first; item; item = item->next) {
    count += item->operation && self->planned[item->operation->index].carried;
  }
  draft_value **pending = ARENA_NEW(&self->builder->temporary, draft_value *, count);
  draft_value **carried = ARENA_NEW(&self->builder->draft->memory, draft_value *, count);
  if (!pending || !carried) return od_out_of_memory();
  count = 0;
  for (const frame_item *item = loop->first; item; item = item->next) {
    if (!item->operation) continue;
    const planned_operation *planned = &self->planned[item->operation->index];
    if (scheduled(self, item->operation)->definition->role == ROLE_EXIT) {
      planned->outputs[0]->block = outer;
    } else if (planned->carried) {
      pending[count] = planned->outputs[0];
      carried[count++] = planned->carried;
    }
  }
  draft_step *carry;
  OD_TRY(add_step(at, STEP_CARRY, pending, count, NULL, &carry));
  set_step_outputs(carry, carried, count);
  return OD_OK;
}

od_status plan_dataflow_loop(inlined_body *self, const frame *loop) {
  builder *building = self->builder;
  const operation_site at = {
      .body = self, .name = arena_format(building->draft->kept, "%s%s", self->prefix, loop->name)};
  if (!at.name) return od_out_of_memory();
  draft_step *step;
  OD_TRY(add_step(&at, STEP_LOOP, NULL, 0, NULL, &step));
  draft_block *outer = building->block;
  step->blocks = building->block = block_of(self, loop);
  step->block_count = 1;
  OD_TRY(plan_frame(self, loop));
  OD_TRY(close_loop(&at, loop, outer));
  building->block = outer;
  return OD_OK;
}
