#include "core/dispatch/mutable_inputs.h"

#include <inttypes.h>

#include "core/tensor/plugin_references.h"

static const char *input_name(const bound_node *node, int64_t index) {
  const od_arg_schema *const *arg = node->op->schema.inputs;
  while ((index -= node_arg_length(node, *arg)) >= 0) arg++;
  return (*arg)->name;
}

static od_status cannot_write(const kernel *self, int64_t index, const char *flaw) {
  return od_errorf(OD_INVALID_ARGUMENT, "it writes input %" PRId64 " ('%s'), which %s", index,
                   input_name(&self->node, index), flaw);
}

od_status mutable_inputs_check(const kernel *self, const od_tensor *const *inputs,
                               od_tensor *const *given_outputs) {
  for (int64_t i = 0; i < self->node.input_count; i++) {
    if (!self->inputs[i].is_mutable || !inputs[i]) continue;
    if (inputs[i]->flags & OD_TENSOR_READ_ONLY) return cannot_write(self, i, "is read-only");
    if (is_kept_by_plugin(inputs[i])) {
      return cannot_write(self, i,
                          "a kernel is keeping, as a variable keeps its value; pass a copy");
    }
    if (tensor_overlaps_itself(inputs[i])) {
      return cannot_write(self, i, "has elements that share memory");
    }
    for (int64_t k = 0; k < i; k++) {
      if (!self->inputs[k].is_mutable || !inputs[k] || !tensors_overlap(inputs[i], inputs[k]))
        continue;
      return cannot_write(self, i, "shares memory with another input that it writes");
    }
    for (int64_t k = 0; given_outputs && k < self->node.output_count; k++) {
      if (!given_outputs[k] || !tensors_overlap(inputs[i], given_outputs[k])) continue;
      return cannot_write(self, i, "shares memory with an output");
    }
  }
  return OD_OK;
}

bool overlaps_mutable_input(const kernel *self, const od_tensor *const *inputs,
                            const od_tensor *tensor) {
  for (int64_t i = 0; i < self->node.input_count; i++) {
    if (self->inputs[i].is_mutable && inputs[i] && tensors_overlap(inputs[i], tensor)) return true;
  }
  return false;
}

od_status mutable_inputs_finish(kernel_call *call) {
  const od_tensor *const *written = call->visible.inputs;
  for (int64_t i = 0; i < call->visible.output_count; i++) {
    od_tensor **result = (od_tensor **)&call->visible.outputs[i];
    if (!overlaps_mutable_input(call->kernel, written, *result)) continue;
    od_tensor *copy;
    OD_TRY(tensor_clone(*result, &copy));
    od_tensor_release(*result);
    *result = copy;
  }
  for (int64_t i = 0; i < call->visible.input_count; i++) {
    od_tensor *original = (od_tensor *)call->general->given_inputs[i];
    if (call->kernel->inputs[i].is_mutable && written[i] != original) {
      OD_TRY(tensor_assign(original, written[i]));
    }
  }
  return OD_OK;
}
