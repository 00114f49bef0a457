// Describing a node to the worker, and running its shape function there.
#include "sdk/isolate/host/stand_in.h"

void put_node(wire *out, int kind, const remote_def *def, od_node *node) {
  put_int(out, kind);
  put_int(out, def->index);
  put_int(out, node->flags);
  put_text(out, node->op);
  put_text(out, node->name);
  put_int(out, node->input_count);
  for (int64_t i = 0; i < node->input_count; i++) {
    put_int(out, node->input_dtypes[i]);
    put_int(out, od_node_has_input(node, i));
    put_shape(out, od_node_input_shape(node, i));
  }
  put_int(out, node->output_count);
  for (int64_t i = 0; i < node->output_count; i++) {
    put_int(out, node->output_dtypes[i]);
    put_shape(out, od_node_output_shape(node, i));
  }
  const od_schema *schema = od_node_schema(node);
  put_text(out, schema->signature);
  put_int(out, schema->flags);
  put_int(out, schema->attr_count);
  for (int64_t i = 0; i < schema->attr_count; i++)
    put_attr(out, od_node_attr(node, schema->attrs[i]->name, schema->attrs[i]->kind));
}

void put_value(wire *out, const od_tensor *value) {
  if (value && od_dtype_kind_of(value->dtype) == OD_KIND_OBJECT) value = NULL;
  put_int(out, value ? TENSOR_GIVEN : TENSOR_NONE);
  if (value) put_tensor(out, value);
}

typedef struct shape_call {
  const remote_def *def;
  od_node *node;
  arena decoded;
  od_shape *shapes;
} shape_call;

// A value is sent only when the function asks, since reading one keeps the core from caching
// shapes.
static od_status ask_for_shapes(void *untyped, lane *lent) {
  shape_call *self = untyped;
  od_node *node = self->node;
  wire request = wire_writer(&lent->memory, 0), reply;
  put_node(&request, REQUEST_SHAPE, self->def, node);
  for (int64_t i = 0; i < node->input_count; i++) put_int(&request, TENSOR_ON_REQUEST);
  for (int64_t asked = 0;; asked++) {
    OD_TRY(lane_ask(lent, &request, (lane_limits){self->def->plugin->options.call_timeout_ms, NULL},
                    &self->decoded, &reply));
    const int64_t wanted = get_int(&reply);
    if (!wanted || !wire_require(&reply, wanted > 0 && wanted <= node->input_count &&
                                             asked < node->input_count))
      break;
    request = wire_writer(&lent->memory, 0);
    put_int(&request, REQUEST_VALUE);
    put_value(&request, od_node_input_value(node, wanted - 1));
  }
  for (int64_t i = 0; i < node->output_count; i++) self->shapes[i] = get_shape(&reply);
  return lane_finish(lent, &reply);
}

static void write_whole_request(void *untyped, int index, wire *out) {
  const shape_call *self = untyped;
  if (index) return;
  put_node(out, REQUEST_SHAPE, self->def, self->node);
  for (int64_t i = 0; i < self->node->input_count; i++)
    put_value(out, od_node_input_value(self->node, i));
}

od_status remote_shape(void *def, od_node *node) {
  shape_call self = {.def = def, .node = node};
  stand_in *plugin = self.def->plugin;
  OD_TRY(failure_if_set_aside(plugin));
  self.shapes = ARENA_NEW(&self.decoded, od_shape, node->output_count);
  if (!self.shapes) return od_out_of_memory();
  bool blames_worker;
  od_status status = pool_run(&plugin->workers, ask_for_shapes, &self, &blames_worker);
  if (blames_worker)
    status = failure_explain(
        plugin, (failure){node->op, "finding the shapes of", write_whole_request, &self}, status);
  for (int64_t i = 0; !status && i < node->output_count; i++)
    status = od_node_set_output_shape(node, i, self.shapes[i]);
  arena_free(&self.decoded);
  return status;
}
