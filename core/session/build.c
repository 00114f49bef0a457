// From a graph to the steps of a plan: pruning, feeds, binding and folding.
#include <inttypes.h>

#include "core/base/text.h"
#include "core/graph/fold.h"
#include "core/graph/infer.h"
#include "core/graph/walk.h"
#include "core/op/attr.h"
#include "core/op/node_view.h"
#include "core/session/plan.h"
#include "core/tensor/tensor.h"

typedef struct fed_output {
  plan_value *value;
  struct fed_output *next;  // Of the same operation.
} fed_output;

typedef struct planned_operation {
  fed_output *feeds;
  const op *definition;
  plan_value **outputs;
  int64_t output_count;
} planned_operation;

typedef struct builder {
  plan *plan;
  od_graph *graph;
  arena temporary;
  planned_operation *planned;  // By the operation's index.
  graph_walk walk;
} builder;

od_status plan_add_value(plan *self, const char *producer, int64_t index, plan_value **out_value) {
  plan_value *value = *out_value = ARENA_NEW(&self->memory, plan_value, 1);
  if (!value || !producer) return od_out_of_memory();
  *value = (plan_value){.slot = self->values.count,
                        .spec.shape = od_shape_unknown(),
                        .producer = producer,
                        .index = index};
  return list_push(&self->values, value);
}

od_status plan_keep_constant(plan *self, plan_value *value) {
  if (!value->spec.value || value->constant) return OD_OK;
  value->constant = value->spec.value;
  return tensor_release_with(&self->memory, od_tensor_retain(value->constant));
}

static plan_value *fed_value(const builder *self, od_output output) {
  for (fed_output *fed = self->planned[output.operation->index].feeds; fed; fed = fed->next) {
    if (fed->value->index == output.index) return fed->value;
  }
  return NULL;
}

static bool is_placeholder(const op *definition) {
  return definition && (definition->role == ROLE_PLACEHOLDER ||
                        definition->role == ROLE_PLACEHOLDER_WITH_DEFAULT);
}

// A placeholder that is fed has done all that it does.
static bool is_needed(void *user_data, const od_operation *consumer, od_output source) {
  (void)consumer;
  const builder *self = user_data;
  const planned_operation *producer = &self->planned[source.operation->index];
  return !fed_value(self, source) && !(producer->feeds && is_placeholder(producer->definition));
}

// Null if nothing defines or announces the op; it is not worth trying plugins blindly for a feed.
static od_status find_announced_op(od_context *context, const char *name, const op **out_op) {
  catalog *known = context_lock(context);
  const op_entry *entry = map_find(&known->registry.ops, name);
  od_status status = entry_is_known(entry) ? catalog_find_op(known, name, &entry) : OD_OK;
  *out_op = entry ? entry->definition : NULL;
  OD_TRY(context_unlock(context, od_status_code(status) == OD_NOT_FOUND ? OD_OK : status));
  od_status_free(status);
  return OD_OK;
}

// What the graph says a fed tensor must be. Only a placeholder declares a shape: another tensor's
// follows from the part of the graph that the feed cuts off.
static od_status declared_spec(builder *self, od_output fed, od_tensor_spec *out_spec) {
  od_operation *producer = fed.operation;
  const op **definition = &self->planned[producer->index].definition;
  OD_TRY(find_announced_op(self->plan->context, producer->op_name, definition));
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

static od_status narrow_feed(plan *self, plan_value *feed, const od_tensor_spec *given) {
  od_tensor_spec *spec = &feed->spec;
  OD_TRY(shape_check(given->shape));
  if ((spec->dtype && given->dtype && spec->dtype != given->dtype) ||
      !od_shapes_compatible(spec->shape, given->shape)) {
    return plan_feed_mismatch(feed, given->dtype, given->shape);
  }
  if (given->dtype) spec->dtype = given->dtype;
  const od_shape declared = spec->shape;
  OD_TRY(arena_shape(&self->memory, given->shape.rank < 0 ? declared : given->shape, &spec->shape));
  for (int64_t axis = 0; declared.rank >= 0 && axis < spec->shape.rank; axis++) {
    int64_t *dim = (int64_t *)&spec->shape.dims[axis];
    if (*dim < 0) *dim = declared.dims[axis];
  }
  const int64_t count = shape_element_count(spec->dtype, spec->shape);
  feed->is_small_and_on_host = count >= 0 && count <= SHAPE_SIZED_COUNT;
  return OD_OK;
}

static od_status add_feed(builder *self, od_output fed, const od_tensor_spec *given) {
  OD_TRY(graph_check_output(self->graph, fed));
  if (fed_value(self, fed)) {
    return od_errorf(OD_INVALID_ARGUMENT, "the tensor '%s:%" PRId64 "' is fed twice",
                     fed.operation->name, fed.index);
  }
  fed_output *entry = ARENA_NEW(&self->temporary, fed_output, 1);
  if (!entry) return od_out_of_memory();
  const char *name = arena_text(&self->plan->memory, fed.operation->name);
  OD_TRY(plan_add_value(self->plan, name, fed.index, &entry->value));
  OD_TRY(declared_spec(self, fed, &entry->value->spec));
  const od_tensor_spec anything = {OD_DTYPE_UNKNOWN, od_shape_unknown(), NULL};
  OD_TRY(narrow_feed(self->plan, entry->value, given ? given : &anything));
  entry->next = self->planned[fed.operation->index].feeds;
  self->planned[fed.operation->index].feeds = entry;
  return OD_OK;
}

static od_status add_root(builder *self, od_output root) {
  const od_output as_output = {root.operation, root.index == CONTROL_EDGE ? 0 : root.index};
  OD_TRY(graph_check_output(self->graph, as_output));
  return is_needed(self, NULL, root) ? walk_add(&self->walk, root.operation) : OD_OK;
}

// Finds every missing op, so that a user need not discover them one by one.
static od_status find_definitions(builder *self, name_map *missing, text *message) {
  for (int64_t i = 0; i < self->walk.order.count; i++) {
    od_operation *each = self->walk.order.items[i];
    if (map_find(missing, each->op_name)) continue;
    const op_entry *entry;
    od_status status = context_find_op(self->plan->context, each->op_name, &entry);
    if (!status) self->planned[each->index].definition = entry->definition;
    if (od_status_code(status) != OD_NOT_FOUND) {
      OD_TRY(status);
      continue;
    }
    text_append(message, "%snode '%s': %s", missing->count ? "\n  " : "", each->name,
                status->message);
    od_status_free(status);
    OD_TRY(map_insert(missing, each->op_name, each));
  }
  return missing->count ? text_to_error(message, OD_NOT_FOUND) : OD_OK;
}

static od_status find_value(const builder *self, od_output output, plan_value **out_value) {
  *out_value = fed_value(self, output);
  if (*out_value) return OD_OK;
  const planned_operation *producer = &self->planned[output.operation->index];
  if (output.index >= producer->output_count) {
    return no_such_output(output, producer->feeds && is_placeholder(producer->definition)
                                      ? 1
                                      : producer->output_count);
  }
  *out_value = producer->outputs[output.index];
  return OD_OK;
}

static od_status bind_in(arena *memory, const od_operation *operation, const op *definition,
                         plan_value *const *inputs, bound_node *out_node) {
  od_attr *attrs;
  OD_TRY(attrs_copy(memory, operation->attrs, operation->attr_count, &attrs));
  const char *name = arena_text(memory, operation->name);
  od_tensor_spec *specs = ARENA_NEW(memory, od_tensor_spec, operation->input_count);
  if (!name || !specs) return od_out_of_memory();
  for (int64_t i = 0; i < operation->input_count; i++) specs[i] = inputs[i]->spec;
  OD_TRY(node_bind(memory, definition, name, attrs, operation->attr_count, specs,
                   operation->input_count, out_node));
  // A feed whose producer has no definition takes its dtype from its first reader.
  for (int64_t i = 0; i < operation->input_count; i++) {
    inputs[i]->spec.dtype = out_node->input_dtypes[i];
  }
  return node_infer_shapes(memory, out_node);
}

static od_status add_outputs(builder *self, const od_operation *operation,
                             const od_tensor_spec *specs, int64_t count) {
  planned_operation *planned = &self->planned[operation->index];
  planned->outputs = ARENA_NEW(&self->temporary, plan_value *, count);
  if (!planned->outputs) return od_out_of_memory();
  planned->output_count = count;
  const char *name = arena_text(&self->plan->memory, operation->name);
  for (int64_t i = 0; i < count; i++) {
    OD_TRY(plan_add_value(self->plan, name, i, &planned->outputs[i]));
    planned->outputs[i]->spec = specs[i];
  }
  return OD_OK;
}

// With fallback forbidden, arithmetic that is not about shapes is left to the device.
static fold_extent extent_of_folding(const plan *self) {
  if (self->flags & OD_SESSION_NO_OPTIMIZATION) return FOLD_NOTHING;
  return self->stream && self->flags & OD_NO_FALLBACK ? FOLD_VIEWS : FOLD_EVERYTHING;
}

static od_status add_step(builder *self, const od_operation *operation, const op *definition,
                          plan_value **inputs) {
  plan *made = self->plan;
  plan_step *step = ARENA_NEW(&made->memory, plan_step, 1);
  if (!step) return od_out_of_memory();
  step->inputs = arena_copy(&made->memory, inputs, operation->input_count, sizeof *inputs);
  if (!step->inputs) return od_out_of_memory();
  for (int64_t i = 0; i < operation->input_count; i++) OD_TRY(plan_keep_constant(made, inputs[i]));
  OD_TRY(bind_in(&made->memory, operation, definition, inputs, &step->node));
  od_tensor_spec *outputs;
  OD_TRY(fold_outputs(made->context, &self->temporary, &step->node, FOLD_NOTHING, &outputs));
  step->first_output_slot = made->values.count;
  OD_TRY(add_outputs(self, operation, outputs, step->node.output_count));
  return list_push(&made->steps, step);
}

static bool may_need_no_step(const op *definition, plan_value *const *inputs, int64_t count) {
  for (int64_t i = 0; definition->role == ROLE_COMPUTE && i < count; i++) {
    if (!fold_is_possible(definition, &inputs[i]->spec, 1)) return false;
  }
  return true;
}

static od_status plan_operation(builder *self, const od_operation *operation) {
  planned_operation *planned = &self->planned[operation->index];
  const op *definition = planned->definition;
  plan_value **inputs = ARENA_NEW(&self->temporary, plan_value *, operation->input_count);
  if (!inputs) return od_out_of_memory();
  for (int64_t i = 0; i < operation->input_count; i++) {
    OD_TRY(require_joined(&operation->inputs[i]));
    OD_TRY(find_value(self, operation->inputs[i].source, &inputs[i]));
  }
  if (!may_need_no_step(definition, inputs, operation->input_count)) {
    return add_step(self, operation, definition, inputs);
  }
  bound_node bound;
  OD_TRY(bind_in(&self->temporary, operation, definition, inputs, &bound));
  if (definition->role == ROLE_PLACEHOLDER) {
    return od_errorf(OD_INVALID_ARGUMENT, "it must be fed, with a tensor of %s%s",
                     od_dtype_name(bound.output_dtypes[0]),
                     od_shape_format(bound.output_shapes[0]).text);
  }
  if (definition->role == ROLE_NO_OP || definition->role == ROLE_PLACEHOLDER_WITH_DEFAULT) {
    planned->outputs = inputs;
    planned->output_count = bound.output_count;
    return OD_OK;
  }
  od_tensor_spec *outputs;
  OD_TRY(fold_outputs(self->plan->context, &self->temporary, &bound, extent_of_folding(self->plan),
                      &outputs));
  return bound.output_count && outputs[0].value
             ? add_outputs(self, operation, outputs, bound.output_count)
             : add_step(self, operation, definition, inputs);
}

static od_status prune(builder *self, const od_session_options *options) {
  for (int64_t i = 0; i < options->feed_count; i++) {
    OD_TRY(add_feed(self, options->feeds[i], options->feed_specs ? &options->feed_specs[i] : NULL));
  }
  self->walk = walk_begin(self->graph, is_needed, self);
  for (int64_t i = 0; i < options->fetch_count; i++) {
    OD_TRY(graph_check_output(self->graph, options->fetches[i]));
    OD_TRY(add_root(self, options->fetches[i]));
  }
  for (int64_t i = 0; i < options->target_count; i++) {
    OD_TRY(add_root(self, (od_output){options->targets[i], CONTROL_EDGE}));
  }
  name_map missing = {0};
  text message = {0};
  od_status status = find_definitions(self, &missing, &message);
  map_free(&missing);
  text_free(&message);
  return status ? status : walk_check(&self->walk);
}

static od_status build(builder *self, const od_session_options *options) {
  plan *made = self->plan;
  made->feed_count = options->feed_count;
  made->fetch_count = options->fetch_count;
  made->fetches = ARENA_NEW(&made->memory, plan_value *, options->fetch_count);
  self->planned = ARENA_NEW(&self->temporary, planned_operation, self->graph->operations.count);
  if (!made->fetches || !self->planned) return od_out_of_memory();
  OD_TRY(prune(self, options));
  for (int64_t i = 0; i < self->walk.order.count; i++) {
    const od_operation *each = self->walk.order.items[i];
    OD_TRY(operation_error(each, plan_operation(self, each)));
  }
  for (int64_t i = 0; i < options->fetch_count; i++) {
    OD_TRY(find_value(self, options->fetches[i], &made->fetches[i]));
    OD_TRY(plan_keep_constant(made, made->fetches[i]));
  }
  return OD_OK;
}

od_status plan_build(plan *self, od_graph *graph, const od_session_options *options) {
  builder building = {.plan = self, .graph = graph};
  od_status status = build(&building, options);
  // Constants that only folding read go with the temporary memory.
  for (int64_t slot = 0; slot < self->values.count; slot++) {
    plan_value *value = plan_value_at(self, slot);
    if (value->spec.value && !value->constant) {
      value->spec = (od_tensor_spec){value->spec.dtype, od_shape_unknown(), NULL};
    }
  }
  walk_free(&building.walk);
  arena_free(&building.temporary);
  return status;
}

od_status plan_feed_mismatch(const plan_value *feed, od_dtype dtype, od_shape shape) {
  const od_tensor_spec *spec = &feed->spec;
  return od_errorf(OD_INVALID_ARGUMENT, "the input '%s:%" PRId64 "' must be %s%s, but is %s%s",
                   feed->producer, feed->index, od_dtype_name(spec->dtype ? spec->dtype : dtype),
                   spec->shape.rank < 0 ? "" : od_shape_format(spec->shape).text,
                   od_dtype_name(dtype ? dtype : spec->dtype),
                   shape.rank < 0 ? "" : od_shape_format(shape).text);
}
