#include "core/dispatch/fast_path.h"

#include "core/dispatch/alignment.h"
#include "core/dispatch/next_kernel.h"
#include "core/dispatch/observe.h"
#include "core/tensor/plugin_references.h"

od_status fast_path_fail(const kernel_call *call, uint64_t allocated, od_status status) {
  od_tensor **outputs = (od_tensor **)call->visible.outputs;
  for (int64_t i = 0; i < call->visible.output_count; i++) {
    if (!(allocated >> i & 1)) continue;
    if (call->options->recycler) {
      recycler_release(call->options->recycler, outputs[i]);
    } else {
      od_tensor_release(outputs[i]);
    }
    outputs[i] = NULL;
  }
  return kernel_error(call->kernel, adopt_status(status));
}

// Whether the fast path can leave alignment and mutable inputs out of account.
static bool needs_no_copies(const kernel *self, const od_tensor *const *inputs,
                            od_tensor *const *outputs) {
  for (int64_t i = 0; i < self->node.input_count; i++) {
    const od_tensor *input = inputs[i];
    if (!input) continue;
    if (!is_aligned_for(self, input)) return false;
    if (!self->inputs[i].is_mutable) continue;
    if (input->flags & OD_TENSOR_READ_ONLY || is_kept_by_plugin(input)) return false;
    for (int64_t k = 0; k < self->node.input_count; k++) {
      if (k != i && inputs[k] && fast_overlap(input, inputs[k])) return false;
    }
  }
  for (int64_t i = 0; i < self->node.output_count; i++) {
    if (outputs[i] && !is_aligned_for(self, outputs[i])) return false;
  }
  return true;
}

static od_status run_any(const kernel *self, const od_tensor *const *inputs, od_tensor **outputs,
                         const call_options *options) {
  if ((self->writes_inputs || self->entry->def.alignment) &&
      !needs_no_copies(self, inputs, outputs)) {
    return call_in_general(self, inputs, outputs, options);
  }
  return kernel_run_counted(self, inputs, self->node.input_count, outputs, self->node.output_count,
                            options);
}

// Tries one kernel after another, while they are isolated and hand the call over.
static od_status run_in_turn(const kernel *self, const od_tensor *const *inputs,
                             od_tensor **outputs, const call_options *options) {
  for (;;) {
    if (self->next) OD_TRY(kernel_for_alignment(self, inputs, &self));
    od_status status = run_any(self, inputs, outputs, options);
    const kernel *next = status ? call_take_handed_over() : NULL;
    if (!next) return status;
    od_status_free(status);
    self = next;
  }
}

__attribute__((noinline)) static od_status run_with_hooks(const kernel *self,
                                                          const od_tensor *const *inputs,
                                                          od_tensor **outputs,
                                                          const call_options *options) {
  const shape_pin *pin = kernel_find_pin(self, inputs);
  OD_TRY(run_in_turn(pin && pin->kernel ? pin->kernel : self, inputs, outputs, options));
  if (self->is_observed) observe_call(self, inputs);
  return OD_OK;
}

od_status kernel_run_any(const kernel *self, const od_tensor *const *inputs, od_tensor **outputs,
                         const call_options *options) {
  if (UNLIKELY(self->pins || self->is_observed || self->next))
    return run_with_hooks(self, inputs, outputs, options);
  return run_any(self, inputs, outputs, options);
}

od_status kernel_run_padded(const kernel *self, const od_tensor *const *inputs, int64_t input_count,
                            od_tensor **outputs, const call_options *options) {
  const od_tensor *buffer[32];
  arena memory = arena_over((void *)buffer, sizeof buffer);
  const od_tensor **padded = ARENA_NEW(&memory, const od_tensor *, self->node.input_count);
  if (!padded) return od_out_of_memory();
  for (int64_t i = 0; i < input_count; i++) padded[i] = inputs[i];
  od_status status = kernel_run_any(self, padded, outputs, options);
  arena_free(&memory);
  return status;
}
