#include "core/dispatch/kernel.h"

#include "core/base/exit_watch.h"
#include "core/device/stream.h"
#include "core/op/node_view.h"
#include "core/op/schema.h"
#include "core/tensor/tensor.h"

static void place_inputs(kernel *self) {
  const od_kernel_def *def = &self->row->def;
  const od_schema *schema = &self->node.op->schema;
  int64_t index = 0;
  for (int64_t i = 0; i < schema->input_count; i++) {
    const od_arg_schema *arg = schema->inputs[i];
    const bool declared = names_include(def->host_memory, arg->name);
    const bool in_place = names_include(def->in_place, arg->name);
    for (int64_t left = node_arg_length(&self->node, arg); left > 0; left--, index++) {
      const od_dtype dtype = self->node.input_dtypes[index];
      self->takes_objects |= dtype_is_object(dtype);
      self->inputs[index] = (kernel_input){
          .stream = declared || !dtype_is_plain(dtype) ? NULL : self->stream,
          .stays = self->is_for_any_device && !declared,
          .in_host_memory = declared,
          .may_be_strided = def->flags & OD_KERNEL_STRIDED_INPUTS,
          .may_be_overwritten = in_place && self->node.output_count && dtype_is_plain(dtype) &&
                                dtype == self->node.output_dtypes[0]};
    }
  }
}

static void place_outputs(kernel *self) {
  const od_schema *schema = &self->node.op->schema;
  int64_t index = 0;
  for (int64_t i = 0; i < schema->output_count; i++) {
    const od_arg_schema *arg = schema->outputs[i];
    const bool declared = names_include(self->row->def.host_memory, arg->name);
    for (int64_t left = node_arg_length(&self->node, arg); left > 0; left--, index++) {
      const bool on_host = declared || !dtype_is_plain(self->node.output_dtypes[index]);
      self->output_streams[index] = on_host ? NULL : self->stream;
    }
  }
}

static od_status plan_shortcuts(arena *memory, kernel *self) {
  const bound_node *node = &self->node;
  self->is_simple = !self->stream && !self->own_lock && !self->sets_outputs &&
                    !self->takes_objects && node->output_count == 1 &&
                    dtype_is_plain(node->output_dtypes[0]);
  if (self->is_simple && node->shapes_are_settled) {
    self->settled_key = checked_layout_key(node->output_dtypes[0], node->output_shapes[0]);
  }
  return shape_memo_init(memory, node, &self->memo);
}

static void destroy(void *untyped) {
  kernel *self = untyped;
  const od_kernel_def *def = &self->row->def;
  if (exit_watch_has_fired()) return;
  // Work that it queued may still use what its `destroy` frees.
  if (self->stream_lock && def->destroy) stream_drain(self->stream);
  if (def->create && def->destroy) def->destroy(self->state);
  if (self->own_lock) pthread_mutex_destroy(self->own_lock);
  od_stream_release(self->stream);
  plugin_release(self->node.op->plugin);
  plugin_release(self->row->plugin);
}

static od_status run_create_fn(kernel *self) {
  const od_kernel_def *def = &self->row->def;
  self->state = def->create ? NULL : def->user_data;
  if (!def->create) return OD_OK;
  node_view view = node_view_for_create(&self->node, self->row->plugin, self->stream);
  od_status status = def->create(def->user_data, &view.visible, &self->state);
  if (!status && view.misuse && def->destroy) def->destroy(self->state);
  return node_view_finish(&view, status);
}

od_status kernel_create(od_context *context, arena *memory, const kernel_row *row,
                        const bound_node *bound, od_stream *stream, kernel **out_kernel) {
  const od_kernel_def *def = &row->def;
  kernel *self = ARENA_NEW(memory, kernel, 1);
  if (!self) return od_out_of_memory();
  *self = (kernel){.compute = def->compute,
                   .context = context,
                   .stream = stream,
                   .sets_outputs = def->flags & OD_KERNEL_SETS_OUTPUTS,
                   .is_for_any_device = strcmp(def->device, OD_DEVICE_ANY) == 0,
                   .node = *bound,
                   .inputs = ARENA_NEW(memory, kernel_input, bound->input_count),
                   .output_streams = ARENA_NEW(memory, od_stream *, bound->output_count),
                   .row = row,
                   .choice = {.struct_size = sizeof(od_kernel_choice),
                              .plugin = row->plugin->name,
                              .cpu_features = def->cpu_features,
                              .device = stream_device_name(stream)}};
  if (!self->inputs || !self->output_streams) return od_out_of_memory();
  if (stream && !self->is_for_any_device) {
    self->stream_lock = &stream_core(stream)->lock;
  } else if (!(def->flags & OD_KERNEL_CONCURRENT)) {
    self->own_lock = ARENA_NEW(memory, pthread_mutex_t, 1);
    if (!self->own_lock) return od_out_of_memory();
  }
  place_inputs(self);
  place_outputs(self);
  OD_TRY(plan_shortcuts(memory, self));
  OD_TRY(run_create_fn(self));
  if (self->own_lock) pthread_mutex_init(self->own_lock, NULL);
  stream_retain(stream);
  plugin_retain(bound->op->plugin);
  plugin_retain(row->plugin);
  *out_kernel = self;
  return arena_defer(memory, destroy, self);
}
