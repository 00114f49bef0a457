#include "core/planner/group_shapes.h"

#include "core/graph/fold.h"
#include "core/op/node_view.h"

// How the members of a group are connected. The tensors are numbered: first the group's inputs, and
// then the outputs of each member.
typedef struct group_wiring {
  bound_node *members;
  int64_t member_count;
  int64_t tensor_count;
  // The number of each input of each member, and then of each output of the group.
  int64_t *places;
} group_wiring;

static od_status declined(void) {
  return od_errorf(OD_UNIMPLEMENTED, "the shapes are left to the members of the group");
}

// Infers one member's shapes. An input's elements are read only if the member needs them, because
// shapes that depend on elements cannot be cached.
static od_status infer_member(od_node *visible, const int64_t *places, const od_shape *shapes,
                              bound_node *member) {
  arena *memory = ((node_view *)visible)->memory;
  member->inputs = arena_copy(memory, member->inputs, member->input_count, sizeof *member->inputs);
  if (!member->inputs) return od_out_of_memory();
  for (int64_t i = 0; i < member->input_count; i++) {
    if (node_has_input(member, i) && !member->inputs[i].value)
      member->inputs[i].shape = shapes[places[i]];
  }
  OD_TRY(node_infer_shapes(memory, member));
  // The guard of a replacement has no outputs, and so needs only to know of a refusal.
  if (member->shapes_are_final || !visible->output_count) return OD_OK;
  for (int64_t i = 0; i < member->input_count; i++) {
    const int64_t count = shape_element_count(member->input_dtypes[i], shapes[places[i]]);
    if (node_has_input(member, i) && !member->inputs[i].value && places[i] < visible->input_count &&
        count <= SHAPE_SIZED_COUNT) {
      member->inputs[i].value = host_node_input_value(visible, places[i]);
    }
  }
  OD_TRY(node_infer_shapes(memory, member));
  return member->shapes_are_final ? OD_OK : declined();
}

// If a member refuses its inputs, the fused kernel declines the call. The member then runs by
// itself, and reports the error under its own name.
static od_status infer_group(void *user_data, od_node *visible) {
  const group_wiring *wiring = user_data;
  od_shape *shapes = ARENA_NEW(((node_view *)visible)->memory, od_shape, wiring->tensor_count);
  if (!shapes) return od_out_of_memory();
  int64_t known = 0;
  for (; known < visible->input_count; known++)
    shapes[known] = host_node_input_shape(visible, known);
  const int64_t *places = wiring->places;
  for (int64_t i = 0; i < wiring->member_count; i++) {
    bound_node member = wiring->members[i];
    member.output_shapes = shapes + known;
    od_status status = infer_member(visible, places, shapes, &member);
    if (od_status_code(status) == OD_RESOURCE_EXHAUSTED) return status;
    if (status) {
      od_status_free(status);
      return declined();
    }
    places += member.input_count;
    known += member.output_count;
  }
  for (int64_t i = 0; i < visible->output_count; i++) {
    OD_TRY(host_node_set_output_shape(visible, i, shapes[places[i]]));
  }
  return OD_OK;
}

static void list_places(draft_value *const *values, int64_t count, int64_t **next) {
  for (int64_t i = 0; i < count; i++) *(*next)++ = values[i]->mark;
}

static void number_values(draft_value *const *values, int64_t count, int64_t *next) {
  for (int64_t i = 0; i < count; i++) values[i]->mark = next ? (*next)++ : 0;
}

// The members, and then the steps that replace them, if there are any.
static const draft_step *following(const draft_step *group, const draft_step *step) {
  const bool goes_on = step == group->blocks->last && group->block_count > REPLACEMENT_BLOCK;
  return goes_on ? group->blocks[REPLACEMENT_BLOCK].first : step->next;
}

// Puts each tensor's number in its value's `mark`. With a null `next`, it clears the marks.
static void number_tensors(const draft_step *group, int64_t *next) {
  number_values(group->inputs, group->argument_count, next);
  for (const draft_step *step = group->blocks->first; step; step = following(group, step)) {
    number_values(step->outputs, step->output_count, next);
  }
}

// The wiring outlasts the draft, so it copies the members' nodes.
static od_status wire(arena *memory, const draft_step *group, group_wiring *wiring) {
  int64_t count = group->output_count;
  for (const draft_step *step = group->blocks->first; step; step = following(group, step)) {
    count += step->argument_count;
    wiring->member_count++;
  }
  int64_t *next = wiring->places = ARENA_NEW(memory, int64_t, count);
  bound_node *member = wiring->members = ARENA_NEW(memory, bound_node, wiring->member_count);
  if (!next || !member) return od_out_of_memory();
  number_tensors(group, &wiring->tensor_count);
  for (const draft_step *step = group->blocks->first; step; step = following(group, step)) {
    *member++ = step->node;
    list_places(step->inputs, step->argument_count, &next);
  }
  list_places(group->outputs, group->output_count, &next);
  number_tensors(group, NULL);
  return OD_OK;
}

// Null when out of memory.
static const char *joined_ops(arena *memory, const draft_block *members) {
  text joined = {0};
  for (const draft_step *step = members->first; step; step = step->next) {
    text_append(&joined, "%s%s", step->previous ? "+" : "", step->info->op);
  }
  const char *kept = joined.length ? arena_text(memory, joined.chars) : NULL;
  text_free(&joined);
  return kept;
}

od_status group_bind(arena *memory, draft_step *group, owner *claimant) {
  op *definition = ARENA_NEW(memory, op, 1);
  group_wiring *wiring = ARENA_NEW(memory, group_wiring, 1);
  group->info = arena_copy(memory, group->blocks->last->info, 1, sizeof *group->info);
  if (!group->info) return od_out_of_memory();
  bound_node *node = &group->node;
  *node = (bound_node){.op = definition,
                       .name = group->info->name,
                       .label = "",
                       .input_count = group->argument_count,
                       .output_count = group->output_count,
                       .inputs = ARENA_NEW(memory, od_tensor_spec, group->argument_count),
                       .input_dtypes = ARENA_NEW(memory, od_dtype, group->argument_count),
                       .output_dtypes = ARENA_NEW(memory, od_dtype, group->output_count),
                       .output_shapes = ARENA_NEW(memory, od_shape, group->output_count),
                       .shapes_are_final = true};
  group->info->op = joined_ops(memory, group->blocks);
  bool *is_absent = ARENA_NEW(memory, bool, group->argument_count);
  if (!definition || !wiring || !is_absent || !node->inputs || !node->input_dtypes ||
      !node->output_dtypes || !node->output_shapes || !group->info->op) {
    return od_out_of_memory();
  }
  *definition = (op){
      .schema.name = group->info->op, .shape = infer_group, .user_data = wiring, .owner = claimant};
  for (int64_t i = 0; i < group->argument_count; i++) {
    node->inputs[i] = group->inputs[i]->spec;
    is_absent[i] = node->inputs[i].dtype == OD_DTYPE_ABSENT;
    if (is_absent[i]) {
      node->is_absent = is_absent;
      definition->input_flags = OD_ARG_OPTIONAL;
      node->inputs[i].dtype = OD_BOOL;  // Any dtype of numbers will do.
    }
    node->input_dtypes[i] = node->inputs[i].dtype;
  }
  for (int64_t i = 0; i < group->output_count; i++) {
    node->output_dtypes[i] = group->outputs[i]->spec.dtype;
    node->output_shapes[i] = group->outputs[i]->spec.shape;
  }
  for (const draft_step *step = group->blocks->first; step; step = following(group, step)) {
    node->shapes_are_final &= step->node.shapes_are_final;
  }
  if (group->block_count > REPLACEMENT_BLOCK) node->output_count = 0;
  return wire(memory, group, wiring);
}
