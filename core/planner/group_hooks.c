#include "core/planner/group_hooks.h"

#include "core/dispatch/observe.h"
#include "core/dispatch/rules.h"

// As observe.h numbers them.
static int64_t id_of(const draft_step *group, const draft_value *value) {
  int64_t id = 0;
  for (; id < group->argument_count; id++) {
    if (group->inputs[id] == value) return id;
  }
  for (const draft_step *member = group->blocks->first; member; member = member->next) {
    for (int64_t i = 0; i < member->node.output_count; i++, id++) {
      if (member->outputs[i] == value) return id;
    }
  }
  return 0;
}

static od_status list_members(draft *self, const draft_step *group, kernel *fused) {
  observed_group *listed = ARENA_NEW(self->kept, observed_group, 1);
  if (!listed) return od_out_of_memory();
  for (const draft_step *member = group->blocks->first; member; member = member->next)
    listed->member_count++;
  observed_member *next = ARENA_NEW(self->kept, observed_member, listed->member_count);
  if (!next) return od_out_of_memory();
  listed->members = next;
  for (const draft_step *member = group->blocks->first; member; member = member->next) {
    int64_t *ids = ARENA_NEW(self->kept, int64_t, member->argument_count);
    if (!ids) return od_out_of_memory();
    for (int64_t i = 0; i < member->argument_count; i++) ids[i] = id_of(group, member->inputs[i]);
    *next++ = (observed_member){&member->kernel->node, ids};
  }
  fused->group = listed;
  return OD_OK;
}

// A call shows the shapes of the group's own inputs only, so a member that reads another member's
// output cannot be told apart in time.
static od_status yield_at(draft *self, const draft_step *group, const draft_step *member,
                          const od_kernel_rule *rule) {
  od_shape *shapes = ARENA_NEW(&self->memory, od_shape, group->argument_count);
  if (!shapes) return od_out_of_memory();
  for (int64_t i = 0; i < group->argument_count; i++) shapes[i] = od_shape_unknown();
  for (int64_t i = 0; i < member->argument_count; i++) {
    const int64_t id = id_of(group, member->inputs[i]);
    if (id >= group->argument_count) return OD_OK;
    shapes[id] = rule->shapes[i];
  }
  return kernel_add_pin((kernel *)group->kernel, self->kept, shapes, NULL);
}

static od_status pin_member(draft *self, const draft_step *group, const draft_step *member) {
  if (node_has_known_shapes(&member->node)) return OD_OK;
  rule_list rules;
  OD_TRY(rules_find(self->dispatcher, &member->node, self->stream, &rules));
  for (int64_t i = 0; i < rules.count; i++) {
    const od_kernel_rule *rule = rules.items[i];
    const bool is_apart = rule->kind == OD_RULE_UNFUSED ||
                          (rule->kind == OD_RULE_PIN && !rule_names(rule, member->kernel->entry));
    if (is_apart && rule_may_hold(rule, &member->node)) OD_TRY(yield_at(self, group, member, rule));
  }
  return OD_OK;
}

od_status connect_group_to_hooks(draft *self, draft_step *group) {
  kernel *fused = (kernel *)group->kernel;
  // The kernel of a guarded replacement only checks shapes.
  if (group->block_count > REPLACEMENT_BLOCK) {
    fused->is_observed = false;
    return OD_OK;
  }
  if (fused->is_observed) OD_TRY(list_members(self, group, fused));
  if (fused->entry->plugin->is_preferred) return OD_OK;
  for (const draft_step *member = group->blocks->first; member; member = member->next) {
    OD_TRY(pin_member(self, group, member));
  }
  return OD_OK;
}
