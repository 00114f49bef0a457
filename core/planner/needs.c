// Finds all that a session needs before any of it is planned, so that one error can name every
// missing op, and a user need not discover them one by one.
#include "core/op/attr.h"
#include "core/planner/builder.h"

typedef struct search {
  builder *builder;
  pointer_list schedules;
  name_map found;  // Of op.
  name_map missing;
  text message;
} search;

static od_status add_function(search *self, const char *name) {
  builder *building = self->builder;
  if (map_find(&building->functions, name)) return OD_OK;
  const od_function *function = od_graph_find_function(building->graph, name);
  if (!function) return od_errorf(OD_NOT_FOUND, "the graph has no function '%s'", name);
  needed_function *needed = ARENA_NEW(&building->temporary, needed_function, 1);
  if (!needed) return od_out_of_memory();
  needed->function = function;
  OD_TRY(schedule_create(&building->temporary, function->body, NULL, NULL, &needed->schedule));
  OD_TRY(schedule_prune(needed->schedule, function->outputs, function->output_count,
                        function->targets, function->target_count));
  OD_TRY(map_insert(&building->functions, function->name, needed));
  return list_push(&self->schedules, needed->schedule);
}

static od_status add_functions_of(search *self, const od_operation *caller) {
  for (const od_attr *attr = caller->attrs; attr < caller->attrs + caller->attr_count; attr++) {
    if (attr_item_kind(attr->kind) != OD_ATTR_FUNCTION || attr->name[0] == '_') continue;
    const od_function_ref *functions = attr_items(attr);
    for (int64_t i = 0; i < attr_item_count(attr); i++) {
      OD_TRY(add_function(self, functions[i].name));
    }
  }
  return OD_OK;
}

static od_status find_new_op(search *self, const char *name, const op **out_op) {
  draft *made = self->builder->draft;
  OD_TRY(dispatcher_find_op(made->dispatcher, name, out_op));
  OD_TRY(list_push(made->op_entries, op_entry_of(*out_op)));
  return map_insert(&self->found, name, (void *)*out_op);
}

static od_status find_definition(search *self, schedule *in, od_operation *operation) {
  if (map_find(&self->missing, operation->op_name)) return OD_OK;
  const op *definition = map_find(&self->found, operation->op_name);
  od_status status = definition ? OD_OK : find_new_op(self, operation->op_name, &definition);
  if (!status) {
    in->operations[operation->index].definition = definition;
    self->builder->draft->has_writes |= definition->input_flags & OD_ARG_MUTABLE;
    if (definition->role == ROLE_COMPUTE) return OD_OK;
    return operation_error(operation, add_functions_of(self, operation));
  }
  if (status->code != OD_NOT_FOUND) return status;
  text_append(&self->message, "%snode '%s': %s", self->missing.count ? "\n  " : "", operation->name,
              status->message);
  od_status_free(status);
  return map_insert(&self->missing, operation->op_name, operation);
}

static od_status run_search(search *self, schedule *main) {
  OD_TRY(list_push(&self->schedules, main));
  for (int64_t i = 0; i < self->schedules.count; i++) {
    schedule *each = self->schedules.items[i];
    for (int64_t place = 0; place < each->order.count; place++) {
      OD_TRY(find_definition(self, each, each->order.items[place]));
    }
  }
  if (self->missing.count) return text_to_error(&self->message, OD_NOT_FOUND);
  for (int64_t i = 0; i < self->schedules.count; i++) {
    // The caller of a function may write its results.
    if (self->builder->draft->has_writes)
      OD_TRY(schedule_for_writes(self->schedules.items[i], i > 0));
    OD_TRY(schedule_arrange(self->schedules.items[i], &self->builder->temporary));
  }
  return OD_OK;
}

od_status find_needs(builder *self, schedule *main, const od_session_options *options) {
  for (int64_t i = 0; i < options->fetch_count; i++) {
    OD_TRY(graph_check_output(self->graph, options->fetches[i]));
  }
  for (int64_t i = 0; i < options->target_count; i++) {
    OD_TRY(graph_check_output(self->graph, (od_output){options->targets[i], 0}));
  }
  OD_TRY(schedule_prune(main, options->fetches, options->fetch_count, options->targets,
                        options->target_count));
  search searching = {.builder = self};
  od_status status = run_search(&searching, main);
  list_free(&searching.schedules);
  map_free(&searching.found);
  map_free(&searching.missing);
  text_free(&searching.message);
  return status;
}
