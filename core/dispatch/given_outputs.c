#include "core/dispatch/given_outputs.h"

#include <inttypes.h>

#include "core/dispatch/alignment.h"

od_status argument_mismatch(const char *side, int64_t index, od_dtype dtype, od_shape shape,
                            const od_tensor *actual) {
  return od_errorf(OD_INVALID_ARGUMENT, "%s %" PRId64 " must be %s%s, but is %s%s", side, index,
                   od_dtype_name(dtype), od_shape_format(shape).text,
                   actual ? od_dtype_name(actual->dtype) : "null",
                   actual ? od_shape_format(od_tensor_shape(actual)).text : "");
}

od_status given_outputs_check(const bound_node *node, od_tensor *const *given) {
  for (int64_t i = 0; i < node->output_count; i++) {
    if (!given[i]) continue;
    if (!argument_fits(given[i], node->output_dtypes[i], node->output_shapes[i])) {
      return argument_mismatch("output", i, node->output_dtypes[i], node->output_shapes[i],
                               given[i]);
    }
    if (given[i]->flags != OD_TENSOR_CONTIGUOUS || dtype_is_object(given[i]->dtype)) {
      return od_errorf(OD_INVALID_ARGUMENT, "output %" PRId64 " must be contiguous and writable",
                       i);
    }
    for (int64_t k = 0; k < i; k++) {
      if (!given[k] || !tensors_overlap(given[k], given[i])) continue;
      return od_errorf(OD_INVALID_ARGUMENT, "outputs %" PRId64 " and %" PRId64 " share memory", k,
                       i);
    }
  }
  return OD_OK;
}

// A kernel may write the whole of its last byte, whose other half may be another tensor's.
static bool ends_within_byte(const od_tensor *output) {
  return od_dtype_is_packed(output->dtype) && output->count % 2;
}

bool given_output_is_direct(const kernel_call *call, int64_t index) {
  const kernel *self = call->kernel;
  const od_tensor *output = call->general->given_outputs[index];
  // The bytes of an input's strings may lie in the tensor that is being replaced.
  if (!output || !dtype_is_plain(output->dtype) || output->stream != self->output_streams[index] ||
      !tensor_has_shape(output, call->general->output_shapes[index]) ||
      !is_aligned_for(self, output) || ends_within_byte(output)) {
    return false;
  }
  for (int64_t i = 0; i < self->node.input_count; i++) {
    const od_tensor *input = call->visible.inputs[i];
    if (!input) continue;
    const bool is_in_place =
        index == 0 && self->inputs[i].may_be_overwritten && tensors_coincide(input, output);
    if (!is_in_place && tensors_overlap(input, output)) return false;
  }
  return true;
}

static bool is_filled(const od_tensor *given, const od_tensor *result) {
  return given && tensors_coincide(given, result);
}

// A result may be a view of an input, which filling some output would overwrite.
static bool must_be_copied_first(od_tensor *const *given, od_tensor *const *results, int64_t count,
                                 int64_t index) {
  if (is_filled(given[index], results[index])) return false;
  if (given[index] && !(results[index]->flags & OD_TENSOR_CONTIGUOUS)) return true;
  for (int64_t i = 0; i < count; i++) {
    if (given[i] && !is_filled(given[i], results[i]) && tensors_overlap(given[i], results[index])) {
      return true;
    }
  }
  return false;
}

od_status given_outputs_fill(od_tensor *const *given, od_tensor **results, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    if (given[i] && !tensor_has_shape(given[i], od_tensor_shape(results[i]))) {
      return argument_mismatch("output", i, results[i]->dtype, od_tensor_shape(results[i]),
                               given[i]);
    }
    if (!must_be_copied_first(given, results, count, i)) continue;
    od_tensor *copy;
    OD_TRY(tensor_clone(results[i], &copy));
    od_tensor_release(results[i]);
    results[i] = copy;
  }
  for (int64_t i = 0; i < count; i++) {
    if (!given[i] || is_filled(given[i], results[i])) continue;
    OD_TRY(od_tensor_copy_elements(given[i], 0, results[i], 0, results[i]->count));
  }
  return OD_OK;
}
