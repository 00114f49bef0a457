#include "core/dispatch/kernel.h"

#include "core/base/exit_watch.h"
#include "core/base/float_mode.h"
#include "core/device/stream.h"
#include "core/dispatch/call.h"
#include "core/dispatch/next_kernel.h"
#include "core/op/node_view.h"
#include "core/op/schema.h"
#include "core/tensor/tensor.h"

static bool is_scalar(const od_arg_schema *arg) {
  return arg->shape && !arg->shape->axis_count && arg->shape->ellipsis < 0;
}

static void place_inputs(kernel *self) {
  const od_kernel_def *def = &self->entry->def;
  const od_schema *schema = &self->node.op->schema;
  int64_t index = 0;
  for (int64_t i = 0; i < schema->input_count; i++) {
    const od_arg_schema *arg = schema->inputs[i];
    const bool is_mutable = arg->flags & OD_ARG_MUTABLE;
    const bool declared =
        names_include(def->host_memory, arg->name) ||
        (is_scalar(arg) && !is_mutable && !names_include(def->device_memory, arg->name));
    const bool in_place = !is_mutable && names_include(def->in_place, arg->name);
    self->writes_inputs |= is_mutable;
    for (int64_t left = node_arg_length(&self->node, arg); left > 0; left--, index++) {
      const od_dtype dtype = self->node.input_dtypes[index];
      self->takes_objects |= dtype_is_object(dtype);
      self->inputs[index] =
          (kernel_input){.stream = declared || !dtype_is_plain(dtype) ? NULL : self->stream,
                         .stays = self->is_for_any_device && !declared,
                         .in_host_memory = declared,
                         .may_be_strided = def->flags & OD_KERNEL_STRIDED_INPUTS,
                         .may_be_strided_on_device = def->flags & OD_KERNEL_STRIDED_DEVICE_INPUTS,
                         .is_mutable = is_mutable,
                         .may_be_overwritten = in_place && node_has_input(&self->node, index) &&
                                               self->node.output_count && dtype_is_plain(dtype) &&
                                               dtype == self->node.output_dtypes[0]};
    }
  }
}

static void place_outputs(kernel *self) {
  const od_schema *schema = &self->node.op->schema;
  int64_t index = 0;
  for (int64_t i = 0; i < schema->output_count; i++) {
    const od_arg_schema *arg = schema->outputs[i];
    const bool declared = names_include(self->entry->def.host_memory, arg->name);
    for (int64_t left = node_arg_length(&self->node, arg); left > 0; left--, index++) {
      const bool on_host = declared || !dtype_is_plain(self->node.output_dtypes[index]);
      self->output_streams[index] = on_host ? NULL : self->stream;
    }
  }
}

// The fast path serves CPU kernels whose arguments all hold numbers, and whose outputs the core
// provides.
static bool may_use_fast_path(const kernel *self) {
  const bound_node *node = &self->node;
  bool may = !self->stream && !self->sets_outputs;
  for (int64_t i = 0; i < node->input_count; i++) may &= dtype_is_plain(node->input_dtypes[i]);
  for (int64_t i = 0; i < node->output_count; i++) {
    may &= dtype_is_plain(node->output_dtypes[i]) && !od_dtype_is_packed(node->output_dtypes[i]);
  }
  return may;
}

static od_status plan_fast_path(arena *memory, kernel *self) {
  const bound_node *node = &self->node;
  OD_TRY(shape_cache_init(memory, node, &self->shapes));
  if (!may_use_fast_path(self)) return OD_OK;
  if (node->shapes_are_final) {
    uint64_t *keys = ARENA_NEW(memory, uint64_t, node->input_count + node->output_count);
    if (!keys) return od_out_of_memory();
    self->layout_keys = keys;
    for (int64_t i = 0; i < node->input_count; i++) {
      *keys = node_has_input(node, i)
                  ? checked_layout_key(node->input_dtypes[i], node->inputs[i].shape)
                  : ABSENT_LAYOUT_KEY;
      if (!*keys++) return OD_OK;
    }
    for (int64_t i = 0; i < node->output_count; i++) {
      *keys++ = checked_layout_key(node->output_dtypes[i], node->output_shapes[i]);
    }
  }
  const bool is_bare = !self->own_lock && !kernel_owner(self)->guard;
  self->fast_compute = is_bare ? self->entry->def.compute : call_compute;
  if (node->output_count == 1 && !node->op->input_flags && !self->entry->def.alignment &&
      !self->is_observed && !self->is_isolated) {
    self->form =
        node->input_count == 1 ? FORM_UNARY : (node->input_count == 2 ? FORM_BINARY : FORM_ANY);
  }
  return OD_OK;
}

static void destroy(void *untyped) {
  kernel *self = untyped;
  const od_kernel_def *def = &self->entry->def;
  if (exit_watch_has_fired()) return;
  // A forked child cannot use the parent's device, or a kernel that another thread was running at
  // the fork.
  if ((self->stream && device_is_inherited(stream_core(self->stream)->device)) ||
      (self->own_lock && mutex_is_abandoned(self->own_lock))) {
    return;
  }
  for (int reason = 0; self->next && reason < NEXT_REASON_COUNT; reason++) {
    next_kernel *next = atomic_load(&self->next[reason]);
    if (next) arena_free(&next->memory);
  }
  // Work that it queued may still use what its `destroy` frees.
  if (self->locks_stream && def->destroy) od_status_free(stream_drain(self->stream));
  if (def->create) owner_clean_up(kernel_owner(self), def->destroy, self->state);
  stream_release(self->stream);
  owner_release(self->node.op->owner);
  owner_release(kernel_owner(self));
}

typedef struct create_call {
  kernel *kernel;
  node_view view;
} create_call;

static od_status call_create_fn(void *untyped) {
  create_call *call = untyped;
  const od_kernel_def *def = &call->kernel->entry->def;
  return def->create(def->user_data, &call->view.visible, &call->kernel->state);
}

static od_status run_create_fn(arena *memory, kernel *self) {
  const od_kernel_def *def = &self->entry->def;
  self->state = def->create ? NULL : def->user_data;
  if (!def->create) return OD_OK;
  create_call call = {self, node_view_for_create(&self->node, kernel_owner(self), self->stream)};
  call.view.memory = memory;
  // A Create_fn may open a library, which may change the floating-point mode as it loads.
  const float_mode mode = float_mode_get();
  od_status status = owner_call(kernel_owner(self), call_create_fn, &call);
  float_mode_set(mode);
  self->may_fault = call.view.declared_a_fault;
  if (!status && call.view.first_error) {
    owner_clean_up(kernel_owner(self), def->destroy, self->state);
  }
  return node_view_finish(&call.view, status);
}

static bool is_capturable(const kernel *self) {
  bool stays_on_device = self->locks_stream && !self->may_fault;
  for (int64_t i = 0; i < self->node.input_count; i++)
    stays_on_device &= self->inputs[i].stream || !node_has_input(&self->node, i);
  for (int64_t i = 0; i < self->node.output_count; i++)
    stays_on_device &= !!self->output_streams[i];
  return stays_on_device && self->entry->def.flags & OD_KERNEL_CAPTURABLE;
}

od_status kernel_create(dispatcher *source, arena *memory, const kernel_entry *entry,
                        const bound_node *bound, od_stream *stream, kernel **out_kernel) {
  if (stream) OD_TRY(device_check_process(stream_core(stream)->device));
  const od_kernel_def *def = &entry->def;
  kernel *self = ARENA_NEW(memory, kernel, 1);
  if (!self) return od_out_of_memory();
  *self = (kernel){.host = entry->plugin->owner.host,
                   .inputs = ARENA_NEW(memory, kernel_input, bound->input_count),
                   .node = *bound,
                   .dispatcher = source,
                   .entry = entry,
                   .stream = stream,
                   .output_streams = ARENA_NEW(memory, od_stream *, bound->output_count),
                   .sets_outputs = def->flags & OD_KERNEL_SETS_OUTPUTS,
                   .is_observed = source->hooks->observe && !*bound->label,
                   .is_isolated = entry->plugin->is_isolated,
                   .is_for_any_device = strcmp(def->device, OD_DEVICE_ANY) == 0,
                   .choice = {.struct_size = sizeof(od_kernel_choice),
                              .plugin = plugin_name(entry->plugin),
                              .cpu_features = def->cpu_features,
                              .device = stream_device_name(stream)}};
  if (!self->inputs || !self->output_streams) return od_out_of_memory();
  self->locks_stream = stream && !self->is_for_any_device;
  if (!self->locks_stream && !(def->flags & OD_KERNEL_CONCURRENT)) {
    self->own_lock = ARENA_NEW(memory, mutex, 1);
    if (!self->own_lock) return od_out_of_memory();
  }
  // Two kernels would have two states, so a stateful one gets aligned copies instead.
  if ((def->alignment || self->is_isolated) && !op_may_hold_state(bound->op)) {
    self->next = arena_array(memory, NEXT_REASON_COUNT, sizeof *self->next);
    if (!self->next) return od_out_of_memory();
  }
  place_inputs(self);
  place_outputs(self);
  OD_TRY(plan_fast_path(memory, self));
  OD_TRY(run_create_fn(memory, self));
  self->choice.is_capturable = is_capturable(self);
  stream_retain(stream);
  owner_retain(bound->op->owner);
  owner_retain(kernel_owner(self));
  *out_kernel = self;
  return arena_defer(memory, destroy, self);
}

od_status kernel_specialize(const kernel *original, arena *memory, const bound_node *bound,
                            kernel **out_kernel) {
  kernel *self = *out_kernel = arena_copy(memory, original, 1, sizeof *self);
  if (!self) return od_out_of_memory();
  self->node = *bound;
  self->form = FORM_ANY;
  self->fast_compute = NULL;
  self->layout_keys = NULL;
  return plan_fast_path(memory, self);
}

const shape_pin *kernel_find_pin(const kernel *self, const od_tensor *const *inputs) {
  for (const shape_pin *pin = self->pins; pin; pin = pin->next) {
    int64_t i = 0;
    while (i < self->node.input_count &&
           (!inputs[i] || od_shapes_compatible(od_tensor_shape(inputs[i]), pin->shapes[i]))) {
      i++;
    }
    if (i == self->node.input_count) return pin;
  }
  return NULL;
}

od_status kernel_add_pin(kernel *self, arena *memory, const od_shape *shapes,
                         const kernel *pinned) {
  shape_pin *pin = ARENA_NEW(memory, shape_pin, 1);
  od_shape *copies = ARENA_NEW(memory, od_shape, self->node.input_count);
  if (!pin || !copies) return od_out_of_memory();
  for (int64_t i = 0; i < self->node.input_count; i++)
    OD_TRY(arena_shape(memory, shapes[i], &copies[i]));
  *pin = (shape_pin){copies, pinned, self->pins};
  self->pins = pin;
  self->form = FORM_ANY;
  return OD_OK;
}
