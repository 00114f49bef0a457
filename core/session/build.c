// From a graph to the steps of a plan.
#include "core/session/builder.h"

static od_status add_fetch(scope *main, od_output fetch, plan_value **out_value) {
  OD_TRY(outline_check_outside_loops(main->outline, fetch));
  OD_TRY(find_value(main, fetch, out_value));
  return materialize(&(use){.scope = main, .name = (*out_value)->producer}, out_value);
}

static od_status build(builder *self, const od_session_options *options, plan_source *out_source) {
  plan *made = self->plan;
  scope main = {.builder = self, .prefix = ""};
  made->feed_count = options->feed_count;
  made->fetch_count = options->fetch_count;
  made->fetches = ARENA_NEW(&made->memory, plan_value *, options->fetch_count);
  main.planned = ARENA_NEW(&self->temporary, planned_operation, self->graph->operations.count);
  if (!made->fetches || !main.planned) return od_out_of_memory();
  outline *whole;
  OD_TRY(add_feeds(&main, options, &whole));
  OD_TRY(find_needs(self, whole, options));
  main.loop_blocks = ARENA_NEW(&made->memory, plan_block, whole->loops.count);
  if (!main.loop_blocks) return od_out_of_memory();
  OD_TRY(plan_frame(&main, &whole->root));
  for (int64_t i = 0; i < options->fetch_count; i++) {
    OD_TRY(add_fetch(&main, options->fetches[i], &made->fetches[i]));
  }
  OD_TRY(plan_routines(self));
  return out_source ? take_snapshot(self, whole, options, out_source) : OD_OK;
}

od_status plan_build(plan *self, od_graph *graph, const od_session_options *options,
                     plan_source *out_source) {
  builder building = {.plan = self, .graph = graph, .block = &self->main};
  od_status status = build(&building, options, out_source);
  // Constants that only folding read go with the temporary memory.
  for (int64_t slot = 0; slot < self->values.count; slot++) {
    plan_value *value = plan_value_at(self, slot);
    if (value->spec.value && !value->constant) {
      value->spec = (od_tensor_spec){value->spec.dtype, od_shape_unknown(), NULL};
    }
  }
  map_free(&building.functions);
  arena_free(&building.temporary);
  return status;
}
