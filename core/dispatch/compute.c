// Calling a kernel's `compute`, and what must be done while its lock is still held: copying the
// strings that it wrote, and tying its outputs to the faults that the device may yet raise.
#include <inttypes.h>

#include "core/dispatch/call.h"
#include "core/tensor/deferred_errors.h"

od_status call_note_writable(kernel_call *call, od_tensor *tensor) {
  if (tensor->dtype != OD_STRING) return OD_OK;
  tensor_root(tensor)->owns_all_strings = false;
  OD_TRY(list_push(&call->general->written_strings, tensor));
  return tensor_release_with(&call->general->memory, od_tensor_retain(tensor));
}

static bool shares_memory_with_any(const od_tensor *tensor, const od_tensor *const *others,
                                   int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    if (others[i] && tensor_root(others[i]) == tensor_root(tensor)) return true;
  }
  return false;
}

// For an output that the kernel made by itself, and so may have pointed anywhere.
static od_status own_strings_of_output(kernel_call *call, od_tensor **output) {
  if (tensor_is_exclusive(*output)) {
    return tensor_own_strings(*output, 0, (*output)->count, &call->general->memory);
  }
  // Other threads may be reading it, so it cannot be changed.
  od_tensor *copy;
  OD_TRY(tensor_clone(*output, &copy));
  od_tensor *original = *output;
  *output = copy;
  return tensor_release_with(&call->general->memory, original);
}

// The strings that a kernel writes may point into its scratch memory, its inputs or its state. Old
// bytes last until the call ends, since one output may point into those of another.
static od_status own_strings(kernel_call *call) {
  const pointer_list *written = &call->general->written_strings;
  for (int64_t i = 0; i < written->count; i++) {
    od_tensor *tensor = written->items[i];
    OD_TRY(tensor_own_strings(tensor, 0, tensor->count, &call->general->memory));
  }
  for (int64_t i = 0; i < call->visible.output_count; i++) {
    od_tensor **output = (od_tensor **)&call->visible.outputs[i];
    if ((*output)->dtype != OD_STRING || tensor_root(*output)->owns_all_strings ||
        shares_memory_with_any(*output, call->visible.inputs, call->visible.input_count)) {
      continue;
    }
    OD_TRY(own_strings_of_output(call, output));
  }
  return OD_OK;
}

static od_status call_plugin(void *untyped) {
  kernel_call *call = untyped;
  return call->kernel->entry->def.compute(call->kernel->state, &call->visible);
}

static od_status compute_and_finish(kernel_call *call) {
  if (call->general && !call->general->has_work) return OD_OK;
  od_status status = owner_call(kernel_owner(call->kernel), call_plugin, call);
  // The kernel may have ignored what its parallel loop returned.
  keep_first_error(&status, call->task_error);
  if (status || !call->general) return status;
  for (int64_t i = 0; i < call->visible.output_count; i++) {
    if (call->visible.outputs[i]) continue;
    return od_errorf(OD_INTERNAL, "the kernel of plugin '%s' did not set output %" PRId64,
                     call->kernel->choice.plugin, i);
  }
  return own_strings(call);
}

static od_status check_input_faults(const kernel_call *call, bool *is_pending) {
  for (int64_t i = 0; i < call->visible.input_count; i++) {
    const od_tensor *input = call->visible.inputs[i];
    if (input && input->stream == call->kernel->stream) {
      OD_TRY(tensor_check_faults(input, is_pending));
    }
  }
  return OD_OK;
}

static od_status compute_on_device(kernel_call *call) {
  od_stream *stream = call->kernel->stream;
  bool may_fail = call->kernel->may_fault && call->general->has_work;
  OD_TRY(check_input_faults(call, &may_fail));
  OD_TRY(compute_and_finish(call));
  fault_record *record = NULL;
  if (may_fail) {
    // The kernel may have waited for the stream, and so settled its inputs' records.
    OD_TRY(check_input_faults(call, &may_fail));
    OD_TRY(stream_pending_faults(stream, &record));
  }
  for (int64_t i = 0; record && i < call->visible.input_count; i++) {
    od_tensor *input = (od_tensor *)call->visible.inputs[i];
    // The kernel may have written only a part of it.
    if (call->kernel->inputs[i].is_mutable && input && input->stream == stream) {
      tensor_note_write(input, 0, record);
    }
  }
  od_tensor *const *given = call->general->given_outputs;
  for (int64_t i = 0; i < call->visible.output_count; i++) {
    od_tensor **output = (od_tensor **)&call->visible.outputs[i];
    if ((*output)->stream != stream) continue;
    if (given && given[i] && tensors_coincide(given[i], *output)) {
      tensor_note_write(given[i], given[i]->count, record);
    } else if (record) {
      OD_TRY(tensor_depend_on(output, record));
    }
  }
  return OD_OK;
}

od_status call_compute(void *unused, od_compute *visible) {
  (void)unused;
  kernel_call *call = (kernel_call *)visible;
  const kernel *self = call->kernel;
  if (self->locks_stream) {
    OD_TRY(stream_lock(self->stream));
    return stream_unlock(self->stream, compute_on_device(call));
  }
  if (!self->own_lock) return compute_and_finish(call);
  OD_TRY(mutex_lock(self->own_lock, "this kernel"));
  od_status status = compute_and_finish(call);
  mutex_unlock(self->own_lock);
  return status;
}
