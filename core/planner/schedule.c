#include "core/planner/schedule.h"

#include <inttypes.h>

#include "core/base/limits.h"

static void free_schedule(void *untyped) {
  schedule *self = untyped;
  list_free(&self->loops);
  list_free(&self->order);
}

static void free_frame(void *loop) { list_free(&((frame *)loop)->enters); }

od_status schedule_create(arena *memory, od_graph *graph, walk_filter is_needed, void *user_data,
                          schedule **out_schedule) {
  schedule *self = *out_schedule = ARENA_NEW(memory, schedule, 1);
  if (!self) return od_out_of_memory();
  *self = (schedule){.graph = graph, .is_needed = is_needed, .user_data = user_data};
  self->operations = ARENA_NEW(memory, scheduled_operation, graph->operations.count);
  return self->operations ? arena_defer(memory, free_schedule, self) : od_out_of_memory();
}

static bool is_needed(const schedule *self, od_output source) {
  return source.operation && (!self->is_needed || self->is_needed(self->user_data, NULL, source));
}

static bool is_needed_in_iteration(void *user_data, const od_operation *consumer,
                                   od_output source) {
  (void)consumer;
  return is_needed(user_data, source) && (source.index == CONTROL_EDGE || !is_back_edge(source));
}

static od_status add_root(const schedule *self, graph_walk *walk, od_output root) {
  return is_needed(self, root) ? walk_add(walk, root.operation) : OD_OK;
}

od_status schedule_prune(schedule *self, const od_output *outputs, int64_t output_count,
                         od_operation *const *targets, int64_t target_count) {
  graph_walk walk = walk_begin(self->graph, is_needed_in_iteration, self);
  od_status status = OD_OK;
  for (int64_t i = 0; !status && i < output_count; i++) status = add_root(self, &walk, outputs[i]);
  for (int64_t i = 0; !status && i < target_count; i++) {
    status = add_root(self, &walk, (od_output){targets[i], CONTROL_EDGE});
  }
  for (int64_t i = 0; !status && i < walk.order.count; i++) {
    const od_operation *each = walk.order.items[i];
    for (int64_t input = 0; !status && input < each->input_count; input++) {
      const od_output source = each->inputs[input].source;
      if (is_back_edge(source)) status = add_root(self, &walk, source);
    }
  }
  self->order = walk.order;
  return status ? status : walk_check(&walk);
}

static const char *frame_name(const frame *self) { return self->name ? self->name : "(no loop)"; }

// Checks that `source` is in the same frame as the operation's other inputs. `*common` is that
// frame, and starts as null.
static od_status join_frame(schedule *self, od_output source, frame **common) {
  frame *from =
      is_needed(self, source) ? self->operations[source.operation->index].outputs_in : &self->root;
  if (!*common) *common = from;
  if (*common == from) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "it has inputs from two frames, '%s' and '%s'",
                   frame_name(*common), frame_name(from));
}

static od_status frame_of_inputs(schedule *self, const od_operation *operation, frame **out_frame) {
  *out_frame = NULL;
  for (int64_t i = 0; i < operation->input_count; i++) {
    const od_output source = operation->inputs[i].source;
    if (source.operation && !is_back_edge(source)) OD_TRY(join_frame(self, source, out_frame));
  }
  for (int64_t i = 0; i < operation->control_inputs.count; i++) {
    const od_output before = {operation->control_inputs.items[i], CONTROL_EDGE};
    OD_TRY(join_frame(self, before, out_frame));
  }
  if (!*out_frame) *out_frame = &self->root;
  return OD_OK;
}

static od_status enter_frame(schedule *self, arena *memory, name_map *by_name,
                             od_operation *operation) {
  scheduled_operation *enter = &self->operations[operation->index];
  const od_attr *name = od_operation_attr(operation, "frame_name");
  if (!name || name->kind != OD_ATTR_STRING) {
    return od_errorf(OD_INVALID_ARGUMENT, "attribute 'frame_name', of kind string, must be given");
  }
  frame *loop = map_find(by_name, name->value.string.data);
  if (!loop) {
    loop = ARENA_NEW(memory, frame, 1);
    if (!loop) return od_out_of_memory();
    *loop = (frame){.name = name->value.string.data,
                    .parent = enter->runs_in,
                    .index = self->loops.count,
                    .depth = enter->runs_in->depth + 1};
    OD_TRY(arena_defer(memory, free_frame, loop));
    OD_TRY(list_push(&self->loops, loop));
    OD_TRY(map_insert(by_name, loop->name, loop));
  }
  if (loop->depth > MAX_FRAME_NESTING) {
    return od_errorf(OD_RESOURCE_EXHAUSTED, "frames nest more than %d deep", MAX_FRAME_NESTING);
  }
  if (loop->parent != enter->runs_in) {
    return od_errorf(OD_INVALID_ARGUMENT, "the frame '%s' is entered from both '%s' and '%s'",
                     loop->name, frame_name(loop->parent), frame_name(enter->runs_in));
  }
  enter->outputs_in = loop;
  return list_push(&loop->enters, operation);
}

static od_status assign_frame(schedule *self, arena *memory, name_map *by_name,
                              od_operation *operation) {
  scheduled_operation *scheduled = &self->operations[operation->index];
  OD_TRY(frame_of_inputs(self, operation, &scheduled->runs_in));
  const op_role role = scheduled->definition->role;
  if (role == ROLE_ENTER) return enter_frame(self, memory, by_name, operation);
  if ((role == ROLE_EXIT || role == ROLE_NEXT_ITERATION) && !scheduled->runs_in->parent) {
    return od_errorf(OD_INVALID_ARGUMENT, "it is in no loop");
  }
  scheduled->outputs_in = role == ROLE_EXIT ? scheduled->runs_in->parent : scheduled->runs_in;
  return OD_OK;
}

static od_status check_back_edges(schedule *self, const od_operation *operation) {
  const scheduled_operation *reader = &self->operations[operation->index];
  for (int64_t i = 0; i < operation->input_count; i++) {
    const od_output source = operation->inputs[i].source;
    if (!is_back_edge(source)) continue;
    if (reader->definition->role != ROLE_MERGE || source.index != 0) {
      return od_errorf(OD_INVALID_ARGUMENT, "only a Merge can read the NextIteration '%s'",
                       source.operation->name);
    }
    frame *common = reader->runs_in;
    OD_TRY(join_frame(self, source, &common));
  }
  return OD_OK;
}

// A loop runs as one step, so each of its Exits must be ordered after all of its Enters.
static const pointer_list *enters_before_exit(void *user_data, const od_operation *consumer) {
  const scheduled_operation *scheduled =
      &((const schedule *)user_data)->operations[consumer->index];
  return scheduled->definition->role == ROLE_EXIT ? &scheduled->runs_in->enters : NULL;
}

// Sorts the operations topologically again, keeping their order where the edges allow.
static od_status reorder(schedule *self, bool gathers_loops) {
  graph_walk walk = walk_begin(self->graph, is_needed_in_iteration, self);
  walk.also_needs = gathers_loops ? enters_before_exit : NULL;
  od_status status = OD_OK;
  for (int64_t i = 0; !status && i < self->order.count; i++) {
    status = walk_add(&walk, self->order.items[i]);
  }
  list_free(&self->order);
  self->order = walk.order;
  return status ? status : walk_check(&walk);
}

static int compare_indices(const void *first, const void *second) {
  const od_operation *a = *(void *const *)first;
  const od_operation *b = *(void *const *)second;
  return (a->index > b->index) - (a->index < b->index);
}

// Any output may be a view of any input, unless the op reads only shapes. A function may write any
// of its arguments.
static bool may_write_inputs(const scheduled_operation *reader) {
  const op *definition = reader->definition;
  return definition->input_flags & OD_ARG_MUTABLE || definition->role >= ROLE_CALL ||
         (reader->may_be_written && !(definition->schema.flags & OD_OP_READS_SHAPES_ONLY));
}

od_status schedule_for_writes(schedule *self, bool are_results_written) {
  list_sort(&self->order, compare_indices);
  OD_TRY(reorder(self, false));
  // A loop's back edges need further passes.
  for (bool has_changed = true; has_changed;) {
    has_changed = false;
    for (int64_t i = self->order.count - 1; i >= 0; i--) {
      const od_operation *each = self->order.items[i];
      self->operations[each->index].may_be_written |= are_results_written;
      if (!may_write_inputs(&self->operations[each->index])) continue;
      for (const edge *input = each->inputs; input < each->inputs + each->input_count; input++) {
        if (!input->source.operation) continue;
        bool *mark = &self->operations[input->source.operation->index].may_be_written;
        has_changed |= !*mark && is_back_edge(input->source);
        *mark = true;
      }
    }
  }
  return OD_OK;
}

static od_status append_item(arena *memory, frame *self, frame_item item) {
  frame_item *added = arena_copy(memory, &item, 1, sizeof item);
  if (!added) return od_out_of_memory();
  *(self->last ? &self->last->next : &self->first) = added;
  self->last = added;
  return OD_OK;
}

static od_status list_loop(arena *memory, frame *loop) {
  if (loop->is_listed) return OD_OK;
  loop->is_listed = true;
  return append_item(memory, loop->parent, (frame_item){.loop = loop});
}

od_status schedule_arrange(schedule *self, arena *memory) {
  name_map by_name = {0};
  od_status status = OD_OK;
  for (int64_t i = 0; !status && i < self->order.count; i++) {
    od_operation *each = self->order.items[i];
    status = operation_error(each, assign_frame(self, memory, &by_name, each));
  }
  map_free(&by_name);
  OD_TRY(status);
  if (self->loops.count) OD_TRY(reorder(self, true));
  for (int64_t i = 0; i < self->order.count; i++) {
    const od_operation *each = self->order.items[i];
    const scheduled_operation *scheduled = &self->operations[each->index];
    OD_TRY(operation_error(each, check_back_edges(self, each)));
    OD_TRY(append_item(memory, scheduled->runs_in, (frame_item){.operation = each}));
    if (scheduled->definition->role == ROLE_EXIT) OD_TRY(list_loop(memory, scheduled->runs_in));
  }
  // A loop that has no needed Exit is there only for a target, and has not been listed yet.
  for (int64_t i = 0; i < self->loops.count; i++) OD_TRY(list_loop(memory, self->loops.items[i]));
  return OD_OK;
}

od_status schedule_check_outside_loops(const schedule *self, od_output output) {
  const frame *in = self->operations[output.operation->index].outputs_in;
  if (!is_needed(self, output) || in == &self->root) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT,
                   "the tensor '%s:%" PRId64 "' is inside the loop '%s', and has no single value",
                   output.operation->name, output.index, in->name);
}
