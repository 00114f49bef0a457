// The fast path, and kernel_run.
//
// A call takes the fast path when its inputs are contiguous host tensors with the same layouts as
// in an earlier call, or as the node declares. Then they need no checks and no shape function, and
// one comparison of layout keys stands for both.
#ifndef CORE_DISPATCH_FAST_PATH_H_
#define CORE_DISPATCH_FAST_PATH_H_

#include "core/dispatch/call.h"

#define LIKELY(condition) __builtin_expect(!!(condition), true)
#define UNLIKELY(condition) __builtin_expect(!!(condition), false)
#define ALWAYS_INLINE __attribute__((always_inline)) static inline

// The layout keys of the outputs; or null if the inputs' layouts are not known ones. `buffer` has
// room for the keys of a shape cache.
ALWAYS_INLINE const uint64_t *fast_output_keys(const kernel *self, const od_tensor *const *inputs,
                                               int64_t input_count, int64_t output_count,
                                               const call_options *options, uint64_t *buffer) {
  const uint64_t *keys = self->layout_keys;
  for (int64_t i = 0; i < input_count; i++) {
    if (keys && input_layout_key(inputs[i]) != keys[i]) return NULL;
  }
  for (int64_t i = 0; UNLIKELY(options->constants) && i < input_count; i++) {
    if (options->constants[i] && options->constants[i] != inputs[i]) return NULL;
  }
  if (keys) return keys + input_count;
  return shape_cache_find_keys(&self->shapes, inputs, input_count, output_count, buffer) ? buffer
                                                                                         : NULL;
}

// For tensors that have layout keys.
ALWAYS_INLINE bool fast_overlap(const od_tensor *a, const od_tensor *b) {
  return ranges_overlap((uintptr_t)a->data, tensor_core(a)->bytes, (uintptr_t)b->data,
                        tensor_core(b)->bytes);
}

// Whether the kernel can write straight into the tensor that the caller gave as output `index`.
ALWAYS_INLINE bool fast_output_suits(const kernel *self, const od_tensor *const *inputs,
                                     int64_t input_count, od_tensor *const *outputs, int64_t index,
                                     uint64_t key) {
  const od_tensor *output = outputs[index];
  if (tensor_core(output)->layout_key != key || output->flags & OD_TENSOR_READ_ONLY) return false;
#pragma GCC unroll 2
  for (int64_t i = 0; i < input_count; i++) {
    if (!inputs[i] || LIKELY(!fast_overlap(inputs[i], output))) continue;
    if (index || !self->inputs[i].may_be_overwritten || inputs[i]->data != output->data ||
        inputs[i]->count != output->count) {
      return false;
    }
  }
  for (int64_t i = 0; i < index; i++) {
    if (outputs[i] && fast_overlap(outputs[i], output)) return false;
  }
  return true;
}

// The index of an input that can become the first output; or -1.
ALWAYS_INLINE int64_t fast_reusable_input(const kernel *self, const od_tensor *const *inputs,
                                          int64_t input_count, const bool *is_last_use,
                                          uint64_t key) {
  for (int64_t i = 0; is_last_use && i < input_count; i++) {
    if (is_last_use[i] && self->inputs[i].may_be_overwritten &&
        tensor_core(inputs[i])->layout_key == key && tensor_is_exclusive(inputs[i])) {
      return i;
    }
  }
  return -1;
}

// Each output has a bit in a mask.
enum { FAST_PATH_MOST_OUTPUTS = 64 };

// Frees the outputs in the mask `allocated`, and returns `status` as the call's error.
OD_MUST_USE od_status fast_path_fail(const kernel_call *call, uint64_t allocated, od_status status);

// The counts are the node's. They are passed so that a caller can make them constants.
ALWAYS_INLINE od_status kernel_run_counted(const kernel *self, const od_tensor *const *inputs,
                                           int64_t input_count, od_tensor **outputs,
                                           int64_t output_count, const call_options *options) {
  uint64_t buffer[SHAPE_CACHE_MOST_KEYS];
  const uint64_t *keys =
      self->fast_compute && output_count <= FAST_PATH_MOST_OUTPUTS
          ? fast_output_keys(self, inputs, input_count, output_count, options, buffer)
          : NULL;
  bool suits = keys;
  for (int64_t i = 0; suits && i < output_count; i++) {
    suits = keys[i] &&
            (!outputs[i] || fast_output_suits(self, inputs, input_count, outputs, i, keys[i]));
  }
  if (UNLIKELY(!suits)) return call_in_general(self, inputs, outputs, options);

  kernel_call call = call_begin(self, inputs, outputs, options);
  const int64_t reused =
      output_count && !outputs[0]
          ? fast_reusable_input(self, inputs, input_count, call.is_last_use, keys[0])
          : -1;
  if (reused >= 0) {
    outputs[0] = (od_tensor *)inputs[reused];
    call.is_last_use = NULL;
  }
  od_status status = OD_OK;
  uint64_t allocated = 0;
  bool has_elements = false;
  for (int64_t i = 0; !status && i < output_count; i++) {
    if (!outputs[i]) {
      allocated |= UINT64_C(1) << i;
      status = options->recycler ? recycler_allocate_keyed(options->recycler, keys[i], &outputs[i])
                                 : tensor_allocate_keyed(keys[i], &outputs[i]);
    }
    has_elements |= !status && outputs[i]->count;
  }
  if (!status && (LIKELY(has_elements) || kernel_always_has_work(self))) {
    status = self->fast_compute(self->state, &call.visible);
    call_end(&call);
  }
  if (UNLIKELY(status)) {
    if (reused >= 0) outputs[0] = NULL;
    return fast_path_fail(&call, allocated, status);
  }
  if (reused >= 0) *options->taken_input = reused;
  return OD_OK;
}

// As kernel_run, for a kernel of any form.
OD_MUST_USE od_status kernel_run_any(const kernel *self, const od_tensor *const *inputs,
                                     od_tensor **outputs, const call_options *options);

// The same, for a caller that has left off some optional inputs at the end.
OD_MUST_USE od_status kernel_run_padded(const kernel *self, const od_tensor *const *inputs,
                                        int64_t input_count, od_tensor **outputs,
                                        const call_options *options);

// Runs the kernel. Inputs that are not where it needs them are copied there. A null entry of
// `outputs` receives a new reference, and stays null on failure. Any other entry is a tensor to be
// written, which may share memory with inputs. The error names the node.
ALWAYS_INLINE od_status kernel_run(const kernel *self, const od_tensor *const *inputs,
                                   int64_t input_count, od_tensor **outputs,
                                   const call_options *options) {
  // With constant counts, the loops are unrolled.
  if (self->form == FORM_BINARY) return kernel_run_counted(self, inputs, 2, outputs, 1, options);
  if (self->form == FORM_UNARY) return kernel_run_counted(self, inputs, 1, outputs, 1, options);
  return input_count == self->node.input_count
             ? kernel_run_any(self, inputs, outputs, options)
             : kernel_run_padded(self, inputs, input_count, outputs, options);
}

#endif  // CORE_DISPATCH_FAST_PATH_H_
