#include "core/planner/planner.h"

#include "core/planner/builder.h"

static od_status add_fetch(inlined_body *main, od_output fetch, draft_value **out_value) {
  OD_TRY(schedule_check_outside_loops(main->schedule, fetch));
  OD_TRY(find_value(main, fetch, out_value));
  return materialize(&(operation_site){.body = main, .name = (*out_value)->producer}, out_value);
}

static od_status build(builder *self, const od_session_options *options, plan_source *out_source) {
  draft *made = self->draft;
  inlined_body main = {.builder = self, .prefix = ""};
  made->feed_count = options->feed_count;
  made->fetch_count = options->fetch_count;
  made->fetches = ARENA_NEW(&made->memory, draft_value *, options->fetch_count);
  main.planned = ARENA_NEW(&self->temporary, planned_operation, self->graph->operations.count);
  if (!made->fetches || !main.planned) return od_out_of_memory();
  schedule *whole;
  OD_TRY(add_feeds(&main, options, &whole));
  OD_TRY(find_needs(self, whole, options));
  main.loop_blocks = ARENA_NEW(&made->memory, draft_block, whole->loops.count);
  if (!main.loop_blocks) return od_out_of_memory();
  OD_TRY(plan_frame(&main, &whole->root));
  for (int64_t i = 0; i < options->fetch_count; i++) {
    OD_TRY(add_fetch(&main, options->fetches[i], &made->fetches[i]));
  }
  OD_TRY(plan_routines(self));
  return out_source ? take_snapshot(self, whole, options, out_source) : OD_OK;
}

// Prunes the graph, and binds, infers and folds what is left.
static od_status build_steps(draft *self, od_graph *graph, const od_session_options *options,
                             plan_source *out_source) {
  builder building = {.draft = self, .graph = graph, .block = &self->main};
  od_status status = build(&building, options, out_source);
  // A constant that only folding has read is freed with the temporary memory, so its value must
  // forget it.
  for (int64_t slot = 0; slot < self->values.count; slot++) {
    draft_value *value = draft_value_at(self, slot);
    if (value->spec.value && !value->constant) {
      value->spec = (od_tensor_spec){value->spec.dtype, od_shape_unknown(), NULL};
    }
  }
  map_free(&building.functions);
  arena_free(&building.temporary);
  return status;
}

od_status plan_create(od_graph *graph, const od_session_options *options, plan *out_plan,
                      pointer_list *out_op_entries, plan_source *out_source) {
  draft self = {.dispatcher = graph->dispatcher,
                .stream = options->stream,
                .store = options->store,
                .flags = options->flags,
                .kept = &out_plan->memory,
                .op_entries = out_op_entries};
  od_status status = build_steps(&self, graph, options, out_source);
  if (!status) status = draft_fuse(&self);
  if (!status) status = draft_place(&self);
  if (!status) status = draft_lifetimes(&self);
  if (!status) status = draft_emit(&self, out_plan);
  list_free(&self.values);
  list_free(&self.steps);
  list_free(&self.kernel_steps);
  list_free(&self.routines);
  arena_free(&self.memory);
  return status;
}
