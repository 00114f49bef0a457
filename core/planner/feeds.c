// The feeds of a plan: their dtypes and shapes, and the operations that they make unnecessary.
#include <inttypes.h>

#include "core/graph/fold.h"
#include "core/planner/builder.h"
#include "core/tensor/tensor.h"

draft_value *fed_value(const inlined_body *self, od_output output) {
  for (fed_output *fed = self->planned[output.operation->index].feeds; fed; fed = fed->next) {
    if (fed->value->index == output.index) return fed->value;
  }
  return NULL;
}

static bool is_placeholder(const op *definition) {
  return definition && (definition->role == ROLE_PLACEHOLDER ||
                        definition->role == ROLE_PLACEHOLDER_WITH_DEFAULT);
}

// Whether an edge leads to an operation that must run. A fed tensor needs no producer, and a fed
// placeholder is not needed even as a control input.
static bool is_needed(void *user_data, const od_operation *consumer, od_output source) {
  (void)consumer;
  const inlined_body *main = user_data;
  const int64_t index = source.operation->index;
  return !fed_value(main, source) &&
         !(main->planned[index].feeds &&
           is_placeholder(main->schedule->operations[index].definition));
}

// The dtype and shape that the graph requires of a fed tensor. Only a placeholder constrains the
// shape. Any other tensor's shape was inferred from the part of the graph that the feed replaces,
// so it no longer holds.
static od_status declared_spec(builder *self, od_output fed, const op **definition,
                               od_tensor_spec *out_spec) {
  od_operation *producer = fed.operation;
  OD_TRY(dispatcher_find_announced_op(self->draft->dispatcher, producer->op_name, definition));
  od_tensor_spec *inputs = ARENA_NEW(&self->temporary, od_tensor_spec, producer->input_count);
  if (!inputs) return od_out_of_memory();
  if (!*definition) return OD_OK;
  bound_node bound;
  od_status status = node_bind(&self->temporary, *definition, producer->name, producer->attrs,
                               producer->attr_count, inputs, producer->input_count, &bound);
  if (producer->was_checked) {
    od_status_free(status);
    OD_TRY(od_graph_infer(self->graph, fed, out_spec));
    *out_spec = (od_tensor_spec){out_spec->dtype, od_shape_unknown(), NULL};
  } else if (status) {
    if (is_placeholder(*definition) || status->code == OD_RESOURCE_EXHAUSTED) {
      return operation_error(producer, status);
    }
    od_status_free(status);
  } else {
    if (fed.index >= bound.output_count) return no_such_output(fed, bound.output_count);
    out_spec->dtype = bound.output_dtypes[fed.index];
  }
  const od_attr *shape = is_placeholder(*definition) ? od_operation_attr(producer, "shape") : NULL;
  if (shape) out_spec->shape = shape->value.shape;
  return OD_OK;
}

static od_status narrow_feed(draft *self, draft_value *feed, const od_tensor_spec *given) {
  od_tensor_spec *spec = &feed->spec;
  OD_TRY(shape_check(given->shape));
  if ((spec->dtype && given->dtype && spec->dtype != given->dtype) ||
      !od_shapes_compatible(spec->shape, given->shape)) {
    return feed_mismatch(feed->producer, feed->index, spec, given->dtype, given->shape);
  }
  if (given->dtype) spec->dtype = given->dtype;
  const od_shape declared = spec->shape;
  OD_TRY(arena_shape(self->kept, given->shape.rank < 0 ? declared : given->shape, &spec->shape));
  for (int64_t axis = 0; declared.rank >= 0 && axis < spec->shape.rank; axis++) {
    int64_t *dim = (int64_t *)&spec->shape.dims[axis];
    if (*dim < 0) *dim = declared.dims[axis];
  }
  const int64_t count = shape_element_count(spec->dtype, spec->shape);
  feed->is_small_and_on_host = count >= 0 && count <= SHAPE_SIZED_COUNT;
  return OD_OK;
}

static od_status add_feed(inlined_body *main, od_output fed, const od_tensor_spec *given) {
  builder *self = main->builder;
  OD_TRY(graph_check_output(self->graph, fed));
  if (fed_value(main, fed)) {
    return od_errorf(OD_INVALID_ARGUMENT, "the tensor '%s:%" PRId64 "' is fed twice",
                     fed.operation->name, fed.index);
  }
  fed_output *entry = ARENA_NEW(&self->temporary, fed_output, 1);
  if (!entry) return od_out_of_memory();
  const od_tensor_spec anything = {OD_DTYPE_UNKNOWN, od_shape_unknown(), NULL};
  const char *name = arena_text(self->draft->kept, fed.operation->name);
  OD_TRY(add_value(self, name, fed.index, anything, &entry->value));
  const int64_t index = fed.operation->index;
  OD_TRY(
      declared_spec(self, fed, &main->schedule->operations[index].definition, &entry->value->spec));
  OD_TRY(narrow_feed(self->draft, entry->value, given ? given : &anything));
  entry->next = main->planned[index].feeds;
  main->planned[index].feeds = entry;
  return OD_OK;
}

od_status add_feeds(inlined_body *main, const od_session_options *options,
                    schedule **out_schedule) {
  builder *self = main->builder;
  OD_TRY(schedule_create(&self->temporary, self->graph, is_needed, main, out_schedule));
  main->schedule = *out_schedule;
  for (int64_t i = 0; i < options->feed_count; i++) {
    OD_TRY(add_feed(main, options->feeds[i], options->feed_specs ? &options->feed_specs[i] : NULL));
  }
  return OD_OK;
}

od_status feed_mismatch(const char *producer, int64_t index, const od_tensor_spec *spec,
                        od_dtype dtype, od_shape shape) {
  return od_errorf(OD_INVALID_ARGUMENT, "the input '%s:%" PRId64 "' must be %s%s, but is %s%s",
                   producer, index, od_dtype_name(spec->dtype ? spec->dtype : dtype),
                   spec->shape.rank < 0 ? "" : od_shape_format(spec->shape).text,
                   od_dtype_name(dtype ? dtype : spec->dtype),
                   shape.rank < 0 ? "" : od_shape_format(shape).text);
}
