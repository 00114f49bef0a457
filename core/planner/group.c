// Checks a group that a plugin claims, and replaces its members by one fused step. The fused step
// keeps the unfused steps in its block. They run when the fused kernel declines a call.
#include "core/planner/group.h"

#include <inttypes.h>

#include "core/base/boundary.h"
#include "core/base/limits.h"
#include "core/planner/group_shapes.h"

od_status misclaimed(const char *flaw) {
  return od_errorf(OD_INVALID_ARGUMENT, "its plugin claimed a group that %s", flaw);
}

static bool is_array(const void *items, int64_t count) {
  return count == 0 || (items && count > 0 && count <= MAX_NODE_TENSORS);
}

static bool is_member(const claim *self, const fusion_site *site) {
  return site && site->member_round == self->pass->round;
}

static int compare_positions(const void *first, const void *second) {
  const fusion_site *a = *(fusion_site *const *)first;
  const fusion_site *b = *(fusion_site *const *)second;
  return (a->position > b->position) - (a->position < b->position);
}

od_status claim_find_members(claim *self) {
  const od_group *group = &self->group;
  if (self->pass->anchor->member_round == self->pass->round) return misclaimed("is its second");
  if (!is_array(group->nodes, group->node_count) || !is_array(group->inputs, group->input_count) ||
      !is_array(group->outputs, group->output_count) || !group->output_count || !group->compute) {
    return misclaimed("lacks an array, an output or `compute`");
  }
  OD_TRY(check_flags(group->flags, KNOWN_KERNEL_FLAGS, "its plugin's group"));
  for (int64_t i = 0; group->input_flags && i < group->input_count; i++) {
    OD_TRY(check_flags(group->input_flags[i], OD_GROUP_IN_PLACE | OD_GROUP_HOST_MEMORY,
                       "an input of its plugin's group"));
  }
  self->members = ARENA_NEW(&self->pass->temporary, fusion_site *, group->node_count);
  if (!self->members) return od_out_of_memory();
  for (int64_t i = 0; i < group->node_count; i++) {
    fusion_site *site = self->members[i] = fusion_site_of(self->pass, group->nodes[i]);
    if (!site || is_member(self, site)) return misclaimed("lists a node twice, or a foreign one");
    site->member_round = self->pass->round;
  }
  if (!is_member(self, self->pass->anchor)) return misclaimed("lacks the anchor");
  qsort((void *)self->members, (size_t)group->node_count, sizeof *self->members, compare_positions);
  return OD_OK;
}

bool has_value(draft_value *const *values, int64_t count, const draft_value *value) {
  for (int64_t i = 0; i < count; i++) {
    if (values[i] == value) return true;
  }
  return false;
}

static bool is_read_by_member(const claim *self, const draft_value *value) {
  for (int64_t i = 0; i < self->group.node_count; i++) {
    const draft_step *member = self->members[i]->step;
    if (has_value(member->inputs, member->input_count, value)) return true;
  }
  return false;
}

// Checks the group's input or output tensors, and gives their values in an array of `room` items.
static od_status list_values(const claim *self, const od_tensor_id *tensors, int64_t count,
                             bool are_outputs, int64_t room, draft_value ***out_values) {
  draft *planned = self->pass->draft;
  draft_value **values = *out_values = ARENA_NEW(&planned->memory, draft_value *, room);
  if (!values) return od_out_of_memory();
  for (int64_t i = 0; i < count; i++) {
    values[i] = list_item_or_null(&planned->values, tensors[i]);
    const fusion_tensor *tensor = values[i] ? &self->pass->tensors[tensors[i]] : NULL;
    if (!tensor || is_member(self, tensor->producer) != are_outputs ||
        (are_outputs ? has_value(values, i, values[i]) : !is_read_by_member(self, values[i]))) {
      return misclaimed(are_outputs ? "lists an output twice, or one that no member makes"
                                    : "lists an input that does not come into it");
    }
  }
  return OD_OK;
}

// Adds to the fused step's inputs the members' arguments, or their guards, that come from outside
// the group.
static void add_inputs(const claim *self, bool are_guards) {
  draft_step *step = self->step;
  for (int64_t i = 0; i < self->group.node_count; i++) {
    const draft_step *member = self->members[i]->step;
    step->may_be_dead |= member->may_be_dead;
    for (int64_t k = 0; k < (are_guards ? member->input_count : member->argument_count); k++) {
      draft_value *input = member->inputs[k];
      if (is_member(self, self->pass->tensors[input->slot].producer) ||
          has_value(step->inputs, step->input_count, input))
        continue;
      step->inputs[step->input_count++] = input;
    }
  }
}

static od_status connect_inputs(const claim *self) {
  draft_step *step = self->step;
  int64_t room = step->input_count = self->group.input_count;
  for (int64_t i = 0; i < self->group.node_count; i++) room += self->members[i]->step->input_count;
  OD_TRY(list_values(self, self->group.inputs, step->input_count, false, room, &step->inputs));
  add_inputs(self, false);
  step->argument_count = step->input_count;
  add_inputs(self, true);
  return OD_OK;
}

// A fused step is dead if any of its inputs is. That matches the unfused steps only if every output
// depends on every member.
static od_status check_liveness(const claim *self) {
  const fusion_site *last = self->members[self->group.node_count - 1];
  bool is_all_or_nothing = true;
  for (int64_t i = 0; i < self->step->output_count; i++) {
    is_all_or_nothing &= self->pass->tensors[self->step->outputs[i]->slot].producer == last;
  }
  for (fusion_site **site = self->members; *site != last; site++) {
    bool leads_on = false;
    for (int64_t k = 0; k < (*site)->step->output_count; k++) {
      leads_on |= is_read_by_member(self, (*site)->step->outputs[k]);
    }
    is_all_or_nothing &= leads_on;
  }
  if (is_all_or_nothing || !self->step->may_be_dead) return OD_OK;
  return od_errorf(OD_UNIMPLEMENTED, "a Switch may cut off only part of the group");
}

static od_status check_readers(const claim *self, const draft_value *made) {
  const fusion_tensor *tensor = &self->pass->tensors[made->slot];
  const int64_t position = self->members[self->group.node_count - 1]->position;
  for (int64_t i = 0; i < tensor->reader_count; i++) {
    const fusion_site *reader = tensor->readers[i];
    if (is_member(self, reader)) continue;
    if (!has_value(self->step->outputs, self->step->output_count, made)) {
      return od_errorf(self->pass->is_rewriting ? OD_UNIMPLEMENTED : OD_INVALID_ARGUMENT,
                       "its plugin claimed a group that does not give '%s:%" PRId64
                       "', which is needed outside it",
                       made->producer, made->index);
    }
    if (reader && reader->position < position) {
      return od_errorf(OD_UNIMPLEMENTED,
                       "'%s:%" PRId64 "' is needed before the group's last member", made->producer,
                       made->index);
    }
  }
  return OD_OK;
}

static od_status connect_outputs(const claim *self) {
  draft_step *step = self->step;
  const int64_t count = step->output_count = self->group.output_count;
  OD_TRY(list_values(self, self->group.outputs, count, true, count, &step->outputs));
  for (int64_t i = 0; i < self->group.node_count; i++) {
    const draft_step *member = self->members[i]->step;
    for (int64_t k = 0; k < member->output_count; k++)
      OD_TRY(check_readers(self, member->outputs[k]));
  }
  return OD_OK;
}

void link_around(draft_block *block, draft_step *previous, draft_step *next, draft_step *inserted) {
  *(previous ? &previous->next : &block->first) = inserted ? inserted : next;
  *(next ? &next->previous : &block->last) = inserted ? inserted : previous;
  if (!inserted) return;
  inserted->previous = previous;
  inserted->next = next;
}

void claim_move_members(const claim *self) {
  draft_step *step = self->step;
  const fusion_site *last = self->members[self->group.node_count - 1];
  link_around(last->block, last->step, last->step->next, step);
  for (int64_t i = 0; i < self->group.node_count; i++) {
    fusion_site *site = self->members[i];
    draft_step *member = site->step;
    link_around(site->block, member->previous, member->next, NULL);
    link_around(step->blocks, step->blocks->last, NULL, member);
    for (int64_t k = 0; k < member->output_count; k++) {
      draft_value *made = member->outputs[k];
      if (!has_value(step->outputs, step->output_count, made)) made->block = step->blocks;
    }
    site->group = step;
    site->position = last->position;
  }
}

static od_status hand_kernel_over(void *user_data, od_node *node, void **out_kernel) {
  (void)node;
  claim *self = user_data;
  self->owns_kernel = false;
  *out_kernel = self->group.kernel;
  return OD_OK;
}

static void place_tensors(const claim *self, kernel *made) {
  const od_group *group = &self->group;
  for (int64_t i = 0; i < made->node.input_count; i++) {
    const bool is_read = i < group->input_count;
    const uint32_t flags = is_read && group->input_flags ? group->input_flags[i] : 0;
    made->inputs[i] = (kernel_input){
        .stream = flags & OD_GROUP_HOST_MEMORY ? NULL : made->stream,
        .stays = !is_read || (made->is_for_any_device && !(flags & OD_GROUP_HOST_MEMORY)),
        .in_host_memory = flags & OD_GROUP_HOST_MEMORY,
        .may_be_strided = !is_read || group->flags & OD_KERNEL_STRIDED_INPUTS,
        .may_be_strided_on_device = !is_read || group->flags & OD_KERNEL_STRIDED_DEVICE_INPUTS,
        .may_be_overwritten = flags & OD_GROUP_IN_PLACE && node_has_input(&made->node, i) &&
                              made->node.input_dtypes[i] == made->node.output_dtypes[0]};
  }
  for (int64_t i = 0; i < made->node.output_count; i++) made->output_streams[i] = made->stream;
}

od_status claim_make_kernel(claim *self, const kernel_entry *claimant, od_stream *stream) {
  draft *planned = self->pass->draft;
  OD_TRY(group_bind(planned->kept, self->step, &claimant->plugin->owner));
  kernel_entry *entry = arena_copy(planned->kept, claimant, 1, sizeof *entry);
  if (!entry) return od_out_of_memory();
  entry->def.create = hand_kernel_over;
  entry->def.user_data = self;
  entry->def.compute = self->group.compute;
  entry->def.destroy = self->group.destroy;
  entry->def.flags = self->group.flags;
  entry->def.alignment = 0;
  kernel *made;
  OD_TRY(
      kernel_create(planned->dispatcher, planned->kept, entry, &self->step->node, stream, &made));
  place_tensors(self, made);
  made->choice.is_fallback = made->stream != planned->stream;
  self->step->kernel = self->pass->group_kernel = made;
  return OD_OK;
}

od_status claim_connect(claim *self) {
  arena *memory = &self->pass->draft->memory;
  draft_step *step = self->step = ARENA_NEW(memory, draft_step, 1);
  draft_block *blocks = ARENA_NEW(memory, draft_block, REPLACEMENT_BLOCK + 1);
  if (!step || !blocks) return od_out_of_memory();
  *step = (draft_step){.kind = STEP_KERNEL, .blocks = blocks, .block_count = 1};
  OD_TRY(connect_inputs(self));
  OD_TRY(connect_outputs(self));
  return check_liveness(self);
}

od_status claim_end(const claim *self, od_status status) {
  if (status && status->code != OD_UNIMPLEMENTED && !self->pass->failure) {
    self->pass->failure = od_errorf(status->code, "%s", status->message);
  }
  return status;
}

static od_status make_group(claim *self) {
  if (self->pass->is_rewriting) return misclaimed("only a kernel's `fuse` may claim");
  OD_TRY(claim_find_members(self));
  OD_TRY(claim_connect(self));
  claim_move_members(self);
  return claim_make_kernel(self, self->pass->anchor->entry, self->pass->anchor->stream);
}

od_status host_fusion_claim(od_fusion *visible, const od_group *given) {
  claim self = {.pass = (fusion_pass *)visible, .owns_kernel = true};
  OD_TRY(READ_SIZED(od_group, &self.group, given));
  od_status status = make_group(&self);
  if (self.owns_kernel) owner_clean_up(self.pass->callee, self.group.destroy, self.group.kernel);
  return claim_end(&self, status);
}
