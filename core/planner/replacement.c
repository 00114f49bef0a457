// Replaces a group of steps by those that an op's `rewrite` callback adds. As a rule the group is
// dropped. A guarded replacement keeps both in one step, whose shape function chooses between them.
#include <inttypes.h>

#include "core/base/boundary.h"
#include "core/dispatch/op_call.h"
#include "core/dispatch/select.h"
#include "core/planner/group.h"

// Consumes `refusal`.
static od_status decline(od_status refusal) {
  if (od_status_code(refusal) == OD_RESOURCE_EXHAUSTED || !refusal) return refusal;
  od_status declined = od_errorf(OD_UNIMPLEMENTED, "%s", refusal->message);
  od_status_free(refusal);
  return declined;
}

// Gives the step its node and its arguments.
static od_status bind_step(fusion_pass *self, const od_op_call *call, const od_tensor_id *inputs,
                           int64_t count, draft_step *step) {
  draft *planned = self->draft;
  OD_TRY(op_call_check_input_count(count));
  od_tensor_spec *specs = ARENA_NEW(&self->temporary, od_tensor_spec, count);
  if (!specs) return od_out_of_memory();
  for (int64_t i = 0; i < count; i++) {
    const draft_value *value = list_item_or_null(&planned->values, inputs[i]);
    if (!value && inputs[i] != OD_NO_TENSOR) return misclaimed("reads an unknown tensor");
    specs[i] = value ? value->spec : od_spec_like(NULL);
  }
  OD_TRY(
      decline(op_call_bind(planned->dispatcher, planned->kept, call, specs, count, &step->node)));
  step->node.store = planned->store;
  step->input_count = step->argument_count = step->node.input_count;
  step->inputs = ARENA_NEW(&planned->memory, draft_value *, step->input_count);
  if (!step->inputs) return od_out_of_memory();
  for (int64_t i = 0; i < step->input_count; i++) {
    step->inputs[i] = i < count ? list_item_or_null(&planned->values, inputs[i]) : NULL;
    if (!step->inputs[i]) OD_TRY(draft_absent_value(planned, &step->inputs[i]));
  }
  return list_push(planned->op_entries, op_entry_of(step->node.op));
}

static od_status add_operation(fusion_pass *self, const od_op_call *call,
                               const od_tensor_id *inputs, int64_t count,
                               od_tensor_id *out_tensor) {
  if (!self->is_rewriting || self->anchor->member_round == self->round)
    return misclaimed("adds an operation outside a `rewrite`, or after its replacement");
  draft *planned = self->draft;
  draft_step *step = ARENA_NEW(&planned->memory, draft_step, 1);
  if (!step) return od_out_of_memory();
  OD_TRY(bind_step(self, call, inputs, count, step));
  const bound_node *node = &step->node;
  const bool is_constant = node->op->role == ROLE_CONST;
  if ((!is_constant && node->op->role != ROLE_COMPUTE) || !node->output_count ||
      node->op->schema.flags & OD_OP_STATEFUL || node->op->input_flags & OD_ARG_MUTABLE) {
    return misclaimed("adds an op that does not just compute outputs");
  }
  step->output_count = node->output_count;
  step->outputs = ARENA_NEW(&planned->memory, draft_value *, step->output_count);
  step->info = ARENA_NEW(planned->kept, od_step_info, 1);
  const char *name = arena_format(planned->kept, "%s/%s_%" PRId64, self->anchor->step->info->name,
                                  node->name, planned->values.count - self->first_added_slot);
  if (!step->outputs || !step->info || !name) return od_out_of_memory();
  *step->info = (od_step_info){.struct_size = sizeof(od_step_info), .name = name, .op = node->name};
  for (int64_t i = 0; i < step->output_count; i++) {
    OD_TRY(draft_add_value(planned, name, i, &step->outputs[i]));
    step->outputs[i]->spec = (od_tensor_spec){node->output_dtypes[i], node->output_shapes[i], NULL};
  }
  draft_value *first = step->outputs[0];
  *out_tensor = first->slot;
  if (is_constant) {
    first->constant = first->spec.value = node_attr(node, "value")->value.tensor;
  } else {
    link_around(&self->added, self->added.last, NULL, step);
  }
  return OD_OK;
}

od_status host_fusion_add(od_fusion *visible, const char *op_name, const od_attr *attrs,
                          int64_t attr_count, const od_tensor_id *inputs, int64_t input_count,
                          od_tensor_id *out_tensor) {
  const od_op_call call = {.op = op_name, .attrs = attrs, .attr_count = attr_count};
  *out_tensor = OD_NO_TENSOR;
  return add_operation((fusion_pass *)visible, &call, inputs, input_count, out_tensor);
}

// Checks the step's arguments, and makes it dead whenever the group would be.
static od_status connect_added(const claim *self, draft_step *step) {
  draft *planned = self->pass->draft;
  const draft_step *group = self->step;
  draft_value **inputs =
      ARENA_NEW(&planned->memory, draft_value *, step->argument_count + group->input_count);
  if (!inputs) return od_out_of_memory();
  for (int64_t i = 0; i < step->argument_count; i++) {
    inputs[i] = step->inputs[i];
    if (inputs[i]->slot < self->pass->first_added_slot && inputs[i] != planned->absent &&
        !has_value(group->inputs, group->argument_count, inputs[i])) {
      return od_errorf(OD_UNIMPLEMENTED,
                       "the replacement reads a tensor that the nodes do not take");
    }
  }
  for (int64_t i = 0; i < group->input_count; i++) {
    if (group->inputs[i]->may_be_dead && !has_value(inputs, step->input_count, group->inputs[i]))
      inputs[step->input_count++] = group->inputs[i];
  }
  step->inputs = inputs;
  step->may_be_dead = group->may_be_dead;
  return OD_OK;
}

// The kernel is made now, since a Create_fn that declines may leave the work to another device.
static od_status make_added_kernel(draft *planned, draft_step *step) {
  step->node.name = step->info->name;
  const kernel_request request = {
      .node = &step->node, .stream = planned->stream, .flags = planned->flags};
  kernel *made;
  od_status status = select_kernel(planned->dispatcher, planned->kept, &request, &made);
  step->kernel = made;
  return od_status_code(status) == OD_NOT_FOUND ? decline(status) : status;
}

// A member gives way if the replacement has its very kernel, or as it would to a fused kernel. But
// the principal's plugin did not ask for the member, so it never displaces another third party's.
static bool gives_way(fusion_pass *pass, fusion_site *member, const kernel *principal) {
  if (!fusion_rank(pass, member)) return true;
  bool is_kept = false;
  for (const draft_step *step = pass->added.first; step; step = step->next) {
    if (member->stream && !step->kernel->stream) return false;
    is_kept |= step->kernel->entry == member->entry;
  }
  const bool is_third_partys = member->entry->def.priority >= OD_PRIORITY_DEFAULT &&
                               member->entry->plugin != principal->entry->plugin;
  return is_kept ||
         (!is_third_partys && fusion_yields_to(member, principal->entry, principal->stream));
}

static od_status choose_kernels(const claim *self, od_tensor_id principal,
                                const kernel **out_principal) {
  fusion_pass *pass = self->pass;
  for (draft_step *step = pass->added.first; step; step = step->next) {
    OD_TRY(connect_added(self, step));
    OD_TRY(make_added_kernel(pass->draft, step));
    if (step->outputs[0]->slot == principal) *out_principal = step->kernel;
  }
  return OD_OK;
}

static bool has_open_shapes(const draft_block *block) {
  for (const draft_step *step = block->first; step; step = step->next) {
    if (!step->node.shapes_are_final) return true;
  }
  return false;
}

// Moves the added steps after the fused step and drops that, or else into its second block.
static void install(const claim *self, bool is_guarded) {
  fusion_site *last = self->members[self->group.node_count - 1];
  draft_step *group = self->step;
  draft_block *block = is_guarded ? &group->blocks[REPLACEMENT_BLOCK] : last->block;
  draft_step *previous = is_guarded ? NULL : group->previous;
  draft_step *const end = is_guarded ? NULL : group->next;
  for (draft_step *step = self->pass->added.first, *next; step; previous = step, step = next) {
    next = step->next;
    link_around(block, previous, end, step);
    for (int64_t i = 0; i < step->output_count; i++) {
      step->outputs[i]->block = block;
      step->outputs[i]->precedes = group->outputs[0];
      step->outputs[i]->may_be_dead = group->may_be_dead;
    }
  }
  self->pass->added.last->outputs[0] = group->outputs[0];
  group->block_count += is_guarded;
  if (!is_guarded) last->replacement = self->pass->added;
}

static od_status replace(claim *self, od_tensor_id principal, uint32_t flags) {
  draft_step *const result = self->pass->added.last;
  OD_TRY(check_flags(flags, OD_REPLACE_IF_SHAPES_FIT, "its plugin's replacement"));
  if (!result) return misclaimed("has no replacement");
  OD_TRY(claim_find_members(self));
  const draft_step *last = self->members[self->group.node_count - 1]->step;
  const od_tensor_spec *wanted = &last->outputs[0]->spec, *given = &result->outputs[0]->spec;
  if (wanted->dtype != given->dtype || !od_shapes_compatible(wanted->shape, given->shape))
    return od_errorf(OD_UNIMPLEMENTED, "the replacement gives another dtype or shape");
  self->group.outputs = &last->outputs[0]->slot;
  OD_TRY(claim_connect(self));
  result->info->name = last->info->name;
  const kernel *chosen = NULL;
  OD_TRY(choose_kernels(self, principal, &chosen));
  if (!chosen) return misclaimed("lacks its principal");
  for (int64_t i = 0; i < self->group.node_count; i++) {
    if (!gives_way(self->pass, self->members[i], chosen))
      return od_errorf(OD_UNIMPLEMENTED, "the nodes' own kernels come first");
  }
  claim_move_members(self);
  const bool is_guarded =
      flags & OD_REPLACE_IF_SHAPES_FIT &&
      (has_open_shapes(self->step->blocks) || has_open_shapes(&self->pass->added));
  install(self, is_guarded);
  return is_guarded ? claim_make_kernel(self, chosen->entry, NULL) : OD_OK;
}

static od_status accept_shapes(void *state, od_compute *call) {
  (void)state, (void)call;
  return OD_OK;
}

od_status host_fusion_replace(od_fusion *visible, od_node *const *nodes, int64_t node_count,
                              od_tensor_id principal, uint32_t flags) {
  const od_tensor_id output = OD_NO_TENSOR;  // It is known once the nodes are in order.
  claim self = {.pass = (fusion_pass *)visible,
                .group = {.nodes = nodes,
                          .node_count = node_count,
                          .outputs = &output,
                          .output_count = 1,
                          .compute = accept_shapes,
                          .flags = OD_KERNEL_CONCURRENT}};
  return claim_end(&self, replace(&self, principal, flags));
}

static int compare_places(const void *first, const void *second) {
  const draft_value *a = *(draft_value *const *)first, *b = *(draft_value *const *)second;
  const int64_t a_place = a->precedes ? 2 * a->precedes->slot - 1 : 2 * a->slot;
  const int64_t b_place = b->precedes ? 2 * b->precedes->slot - 1 : 2 * b->slot;
  const int64_t difference = a_place == b_place ? a->slot - b->slot : a_place - b_place;
  return (difference > 0) - (difference < 0);
}

// Where the values will start that have this slot or a higher one now, or precede one that has.
static int64_t new_slot(const draft *self, int64_t slot) {
  int64_t count = 0;
  for (int64_t i = 0; i < self->values.count; i++) {
    const draft_value *value = draft_value_at(self, i);
    count += (value->precedes ? value->precedes : value)->slot < slot;
  }
  return count;
}

void renumber_added_values(draft *self) {
  for (int64_t i = 0; i < self->routines.count; i++) {
    plan_routine *routine = ((draft_routine *)self->routines.items[i])->emitted;
    const int64_t end = new_slot(self, routine->first_slot + routine->slot_count);
    routine->first_slot = new_slot(self, routine->first_slot);
    routine->slot_count = end - routine->first_slot;
  }
  list_sort(&self->values, compare_places);
  for (int64_t slot = 0; slot < self->values.count; slot++) draft_value_at(self, slot)->slot = slot;
}
