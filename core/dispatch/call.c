#include "core/dispatch/call.h"

#include <inttypes.h>

#include "core/base/boundary.h"

// Enough for the shapes and inputs of all but unusually wide nodes, so a call does not allocate.
enum { CALL_STACK_WORDS = 256 };

const call_extras no_call_extras = {0};

static od_tensor **outputs_of(const kernel_call *call) {
  return (od_tensor **)call->visible.outputs;
}

bool call_owns_input(const kernel_call *call, int64_t index) {
  const bool *is_last_use = call->extras->is_last_use;
  return is_last_use && is_last_use[index] && tensor_is_exclusive(call->visible.inputs[index]);
}

od_status call_allocate_output(kernel_call *call, int64_t index, od_shape shape) {
  od_stream *stream = call->kernel->output_streams[index];
  const od_dtype dtype = call->kernel->node.output_dtypes[index];
  recycler *bins = call->extras->recycler;
  od_tensor **output = &outputs_of(call)[index];
  return bins && !stream ? recycler_allocate(bins, dtype, shape, output)
                         : od_tensor_allocate(stream, dtype, shape, output);
}

static bool fits_output(const kernel_call *call, int64_t index, const od_tensor *tensor) {
  return tensor && tensor->stream == call->kernel->output_streams[index] &&
         tensor_has_shape(tensor, call->output_shapes[index]);
}

// A tensor that exists already and that the output can be written to; or null.
static const od_tensor *reusable_output(const kernel_call *call, int64_t index) {
  od_tensor *const *destinations = call->extras->destinations;
  if (destinations && fits_output(call, index, destinations[index])) return destinations[index];
  for (int64_t i = 0; index == 0 && i < call->visible.input_count; i++) {
    const od_tensor *input = call->visible.inputs[i];
    if (call->kernel->inputs[i].may_be_overwritten && call_owns_input(call, i) &&
        fits_output(call, 0, input)) {
      return input;
    }
  }
  return NULL;
}

// Says whether there is anything to compute.
static od_status provide_outputs(kernel_call *call, bool *out_has_work) {
  const bound_node *bound = &call->kernel->node;
  *out_has_work = !bound->output_count || bound->op->schema.flags & OD_OP_STATEFUL;
  for (int64_t i = 0; i < bound->output_count; i++) {
    if (call->kernel->sets_outputs || !od_shape_is_known(call->output_shapes[i]) ||
        dtype_is_object(bound->output_dtypes[i])) {
      *out_has_work = true;
      continue;
    }
    const od_tensor *existing = reusable_output(call, i);
    if (existing) {
      outputs_of(call)[i] = od_tensor_retain(existing);
    } else {
      OD_TRY(call_allocate_output(call, i, call->output_shapes[i]));
    }
    *out_has_work |= outputs_of(call)[i]->count != 0;
  }
  return OD_OK;
}

// Strings that the kernel wrote are in a tensor that is either new or the caller's destination.
static bool holds_written_strings(const kernel_call *call, int64_t index) {
  const od_tensor *output = call->visible.outputs[index];
  return output->dtype == OD_STRING && tensor_core(output)->storage == STORAGE_HOST &&
         refcount_is_one(&tensor_core(output)->references);
}

static od_status compute(kernel_call *call) {
  const kernel *self = call->kernel;
  pthread_mutex_t *lock = self->stream_lock ? self->stream_lock : self->own_lock;
  if (lock) pthread_mutex_lock(lock);
  od_status status = self->compute(self->state, &call->visible);
  if (lock) pthread_mutex_unlock(lock);
  if (status) return adopt_status(status);
  for (int64_t i = 0; i < self->node.output_count; i++) {
    od_tensor *output = call->visible.outputs[i];
    if (!output) {
      return od_errorf(OD_INTERNAL, "the kernel of plugin '%s' did not set output %" PRId64,
                       self->choice.plugin, i);
    }
    if (holds_written_strings(call, i)) OD_TRY(tensor_own_strings(output, 0, output->count));
  }
  return OD_OK;
}

// A run that was in flight during a reload can still make one. Its type has the same name as the
// new build's, but perhaps another layout.
static od_status refuse_stale_objects(const kernel_call *call) {
  const plugin *reader = call->kernel->row->plugin;
  for (int64_t i = 0; i < call->visible.input_count; i++) {
    const od_tensor *input = call->visible.inputs[i];
    const plugin *maker = input->object_type ? tensor_core(input)->pinned : NULL;
    if (!maker || maker == reader || strcmp(maker->name, reader->name) != 0 ||
        !(atomic_load(&maker->is_retired) || atomic_load(&reader->is_retired))) {
      continue;
    }
    return od_errorf(OD_FAILED_PRECONDITION,
                     "input %" PRId64 " was made by another build of the plugin '%s'", i,
                     maker->name);
  }
  return OD_OK;
}

static od_status find_output_shapes(kernel_call *call, arena *memory) {
  const bound_node *bound = &call->kernel->node;
  const shape_memo *memo = &call->kernel->memo;
  const od_tensor *const *inputs = call->visible.inputs;
  call->output_shapes =
      bound->shapes_are_settled ? bound->output_shapes : shape_memo_find(memo, inputs, memory);
  if (call->output_shapes) return OD_OK;
  bool read_a_value;
  OD_TRY(node_shapes_for(bound, inputs, memory, &call->output_shapes, &read_a_value));
  if (!read_a_value) shape_memo_keep(memo, bound, inputs, call->output_shapes);
  return OD_OK;
}

static od_status run_call(kernel_call *call, arena *memory) {
  if (call->kernel->takes_objects) OD_TRY(refuse_stale_objects(call));
  OD_TRY(find_output_shapes(call, memory));
  bool has_work;
  OD_TRY(provide_outputs(call, &has_work));
  return has_work ? compute(call) : OD_OK;
}

od_status kernel_invoke(const kernel *self, const od_tensor *const *inputs, od_tensor **outputs,
                        const call_extras *extras) {
  int64_t buffer[CALL_STACK_WORDS];
  arena memory = arena_over(buffer, sizeof buffer);
  kernel_call call = call_begin(self, inputs, outputs, extras);
  for (int64_t i = 0; i < self->node.output_count; i++) outputs[i] = NULL;
  od_status status = run_call(&call, &memory);
  call_end(&call);
  arena_free(&memory);
  if (!status) return OD_OK;
  for (int64_t i = 0; i < self->node.output_count; i++) {
    od_tensor_release(outputs[i]);
    outputs[i] = NULL;
  }
  return kernel_error(self, status);
}

static od_status stage_inputs(const kernel *self, arena *memory, const od_tensor *const **inputs) {
  const od_tensor **staged = arena_copy(memory, *inputs, self->node.input_count, sizeof *staged);
  if (!staged) return od_out_of_memory();
  for (int64_t i = 0; i < self->node.input_count; i++) {
    if (kernel_accepts(&self->inputs[i], staged[i])) continue;
    od_tensor *moved;
    OD_TRY(od_tensor_move_to(staged[i], kernel_input_place(&self->inputs[i], staged[i]), &moved));
    OD_TRY(tensor_release_with(memory, moved));
    staged[i] = moved;
  }
  *inputs = staged;
  return OD_OK;
}

od_status kernel_stage_and_invoke(const kernel *self, const od_tensor *const *inputs,
                                  od_tensor **outputs, const call_extras *extras) {
  int64_t accepted = 0;
  while (accepted < self->node.input_count &&
         kernel_accepts(&self->inputs[accepted], inputs[accepted])) {
    accepted++;
  }
  if (accepted == self->node.input_count) return kernel_invoke(self, inputs, outputs, extras);
  arena memory = {0};
  od_status status = kernel_error(self, stage_inputs(self, &memory, &inputs));
  for (int64_t i = 0; i < self->node.output_count; i++) outputs[i] = NULL;
  if (!status) status = kernel_invoke(self, inputs, outputs, extras);
  arena_free(&memory);
  return status;
}
