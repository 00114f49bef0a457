// The general routine of a call: check the arguments, move the inputs, find the output shapes,
// provide the outputs, compute, and deliver the results.
#include "core/dispatch/call.h"

#include <inttypes.h>

#include "core/dispatch/alignment.h"
#include "core/dispatch/given_outputs.h"
#include "core/dispatch/mutable_inputs.h"
#include "core/op/node_view.h"

// Enough for the shapes and inputs of all but unusually wide nodes, so a call does not allocate.
enum { CALL_STACK_WORDS = 256 };

static od_tensor **outputs_of(const kernel_call *call) {
  return (od_tensor **)call->visible.outputs;
}

od_status call_check_inputs(const bound_node *node, const od_tensor *const *inputs) {
  for (int64_t i = 0; i < node->input_count; i++) {
    if (!node_has_input(node, i)) {
      if (!inputs[i]) continue;
      return od_errorf(OD_INVALID_ARGUMENT,
                       "input %" PRId64 " was prepared as absent, and must be null", i);
    }
    if (argument_fits(inputs[i], node->input_dtypes[i], node->inputs[i].shape)) continue;
    return argument_mismatch("input", i, node->input_dtypes[i], node->inputs[i].shape, inputs[i]);
  }
  return OD_OK;
}

static od_status check_constants(const kernel_call *call) {
  const od_tensor *const *constants = call->options->constants;
  for (int64_t i = 0; constants && i < call->visible.input_count; i++) {
    if (!constants[i] || call->visible.inputs[i] == constants[i]) continue;
    return od_errorf(OD_INVALID_ARGUMENT,
                     "input %" PRId64 " must be the constant that the op was prepared with", i);
  }
  return OD_OK;
}

// A run that was in flight during a reload can still make an object. Its type has the same name as
// the new build's, but perhaps another layout.
static od_status refuse_stale_objects(const kernel_call *call) {
  const owner *reader = kernel_owner(call->kernel);
  for (int64_t i = 0; i < call->visible.input_count; i++) {
    const od_tensor *input = call->visible.inputs[i];
    const owner *maker = input && input->object_type ? tensor_core(input)->owner : NULL;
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

// If the caller gave any output, the kernel gets an array of its own for the results.
static od_status check_arguments(kernel_call *call) {
  const bound_node *node = &call->kernel->node;
  if (call->options->checks_inputs) OD_TRY(call_check_inputs(node, call->visible.inputs));
  OD_TRY(check_constants(call));
  if (call->kernel->takes_objects) OD_TRY(refuse_stale_objects(call));
  if (call->kernel->writes_inputs) {
    OD_TRY(mutable_inputs_check(call->kernel, call->visible.inputs, call->general->given_outputs));
  }
  if (!call->general->given_outputs) return OD_OK;
  OD_TRY(given_outputs_check(node, call->general->given_outputs));
  call->visible.outputs = ARENA_NEW(&call->general->memory, od_tensor *, node->output_count);
  return call->visible.outputs ? OD_OK : od_out_of_memory();
}

static bool is_in_place(const kernel_input *wanted, const od_tensor *input) {
  return (wanted->stays || input->stream == wanted->stream) &&
         (input->flags & OD_TENSOR_CONTIGUOUS ||
          (input->stream ? wanted->may_be_strided_on_device : wanted->may_be_strided));
}

// An input that shares memory with one that the kernel writes is copied, so that it is read as it
// was before the call.
static bool needs_private_copy(const kernel_call *call, int64_t index, const od_tensor *input) {
  const kernel *self = call->kernel;
  return (self->entry->def.alignment && !is_aligned_for(self, input)) ||
         (self->writes_inputs && !self->inputs[index].is_mutable &&
          overlaps_mutable_input(self, call->general->given_inputs, input));
}

static od_status move_input(kernel_call *call, int64_t index, const od_tensor **input) {
  const kernel_input *wanted = &call->kernel->inputs[index];
  od_stream *stream = wanted->stays ? (*input)->stream : wanted->stream;
  const call_options *options = call->options;
  const bool only_copies = is_in_place(wanted, *input);
  // The caller's copies are shared with later calls, so the kernel must not write one.
  if (options->move_input && !only_copies && !wanted->is_mutable) {
    return options->move_input(options, index, stream, input);
  }
  od_tensor *moved;
  OD_TRY(kernel_error(call->kernel, only_copies ? tensor_clone(*input, &moved)
                                                : od_tensor_move_to(*input, stream, &moved)));
  *input = moved;
  return kernel_error(call->kernel, tensor_release_with(&call->general->memory, moved));
}

// An error from the caller's own `move_input` is returned as it is.
static od_status move_inputs(kernel_call *call) {
  const od_tensor **moved = NULL;
  for (int64_t i = 0; i < call->visible.input_count; i++) {
    const od_tensor *input = call->visible.inputs[i];
    if (!input ||
        (is_in_place(&call->kernel->inputs[i], input) && !needs_private_copy(call, i, input))) {
      continue;
    }
    if (!moved) {
      moved = arena_copy(&call->general->memory, call->visible.inputs, call->visible.input_count,
                         sizeof *moved);
      if (!moved) return od_out_of_memory();
      call->visible.inputs = moved;
    }
    OD_TRY(move_input(call, i, &moved[i]));
  }
  return OD_OK;
}

static od_status find_output_shapes(kernel_call *call) {
  const bound_node *node = &call->kernel->node;
  const shape_cache *cache = &call->kernel->shapes;
  const od_tensor *const *inputs = call->visible.inputs;
  general_call *general = call->general;
  general->output_shapes = node->shapes_are_final
                               ? node->output_shapes
                               : shape_cache_find(cache, inputs, &general->memory);
  if (general->output_shapes) return OD_OK;
  bool read_a_value;
  OD_TRY(node_shapes_for(node, inputs, &general->memory, &general->output_shapes, &read_a_value));
  if (!read_a_value) shape_cache_keep(cache, node, inputs, general->output_shapes);
  return OD_OK;
}

od_status call_allocate_output(kernel_call *call, int64_t index, od_shape shape) {
  od_stream *stream = call->kernel->output_streams[index];
  const od_dtype dtype = call->kernel->node.output_dtypes[index];
  recycler *bins = call->options->recycler;
  od_tensor **output = &outputs_of(call)[index];
  OD_TRY(bins && !stream ? recycler_allocate(bins, dtype, shape, output)
                         : od_tensor_allocate(stream, dtype, shape, output));
  return call_note_writable(call, *output);
}

// A tensor that exists already and that the output can be written to; or null.
static const od_tensor *reusable_output(const kernel_call *call, int64_t index) {
  const general_call *general = call->general;
  if (general->given_outputs && given_output_is_direct(call, index)) {
    return general->given_outputs[index];
  }
  for (int64_t i = 0; index == 0 && i < call->visible.input_count; i++) {
    const od_tensor *input = call->visible.inputs[i];
    if (call->kernel->inputs[i].may_be_overwritten && call_owns_input(call, i) &&
        input->stream == call->kernel->output_streams[0] &&
        tensor_has_shape(input, general->output_shapes[0])) {
      return input;
    }
  }
  return NULL;
}

// Leaves null each output that only the kernel can make.
static od_status provide_outputs(kernel_call *call) {
  const bound_node *node = &call->kernel->node;
  general_call *general = call->general;
  general->has_work = kernel_always_has_work(call->kernel);
  for (int64_t i = 0; i < node->output_count; i++) {
    if (call->kernel->sets_outputs || !od_shape_is_known(general->output_shapes[i]) ||
        dtype_is_object(node->output_dtypes[i])) {
      general->has_work = true;
      continue;
    }
    const od_tensor *existing = reusable_output(call, i);
    if (existing) {
      outputs_of(call)[i] = od_tensor_retain(existing);
    } else {
      OD_TRY(call_allocate_output(call, i, general->output_shapes[i]));
    }
    general->has_work |= outputs_of(call)[i]->count != 0;
  }
  return OD_OK;
}

static od_status make_results(kernel_call *call) {
  OD_TRY(find_output_shapes(call));
  OD_TRY(provide_outputs(call));
  OD_TRY(call_compute(NULL, &call->visible));
  if (call->kernel->writes_inputs) OD_TRY(mutable_inputs_finish(call));
  od_tensor *const *given = call->general->given_outputs;
  return given ? given_outputs_fill(given, outputs_of(call), call->visible.output_count) : OD_OK;
}

// Hands over the results that the caller wants, and releases the rest.
static void deliver(od_tensor **results, od_tensor **outputs, int64_t count, bool has_failed) {
  for (int64_t i = 0; i < count; i++) {
    od_tensor *result = results[i];
    results[i] = NULL;
    if (has_failed || outputs[i]) {
      od_tensor_release(result);
    } else {
      outputs[i] = result;
    }
  }
}

od_status call_in_general(const kernel *self, const od_tensor *const *inputs, od_tensor **outputs,
                          const call_options *options) {
  int64_t buffer[CALL_STACK_WORDS];
  general_call general = {.memory = arena_over(buffer, sizeof buffer), .given_inputs = inputs};
  kernel_call call = call_begin(self, inputs, outputs, options);
  call.general = &general;
  for (int64_t i = 0; i < self->node.output_count; i++) {
    if (outputs[i]) general.given_outputs = outputs;
  }
  od_status status = kernel_error(self, check_arguments(&call));
  if (!status) status = move_inputs(&call);
  if (!status) {
    status = kernel_error(self, make_results(&call));
    deliver(outputs_of(&call), outputs, self->node.output_count, status);
  }
  call_end(&call);
  if (general.written_strings.items) list_free(&general.written_strings);
  arena_free(&general.memory);
  return status;
}
