// Running a prepared op: directly when the tensors are just as expected, and otherwise in general.
#include <inttypes.h>

#include "core/dispatch/call.h"
#include "core/dispatch/prepared.h"

static od_status mismatch(const char *side, int64_t index, od_dtype dtype, od_shape shape,
                          const od_tensor *actual) {
  return od_errorf(OD_INVALID_ARGUMENT, "%s %" PRId64 " must be %s%s, but is %s%s", side, index,
                   od_dtype_name(dtype), od_shape_format(shape).text,
                   actual ? od_dtype_name(actual->dtype) : "null",
                   actual ? od_shape_format(od_tensor_shape(actual)).text : "");
}

static bool fits(const od_tensor *tensor, od_dtype dtype, od_shape shape) {
  return tensor && tensor->dtype == dtype && od_shapes_compatible(od_tensor_shape(tensor), shape);
}

static od_status check_arguments(const od_prepared *self, const bound_node *bound,
                                 const od_tensor *const *inputs, od_tensor *const *outputs) {
  for (int64_t i = 0; i < bound->input_count; i++) {
    if (!fits(inputs[i], bound->input_dtypes[i], bound->inputs[i].shape)) {
      return mismatch("input", i, bound->input_dtypes[i], bound->inputs[i].shape, inputs[i]);
    }
    if (self->constants[i] && inputs[i] != self->constants[i]) {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "input %" PRId64 " must be the constant that the op was prepared with", i);
    }
  }
  for (int64_t i = 0; i < bound->output_count; i++) {
    if (!outputs[i]) continue;
    if (!fits(outputs[i], bound->output_dtypes[i], bound->output_shapes[i])) {
      return mismatch("output", i, bound->output_dtypes[i], bound->output_shapes[i], outputs[i]);
    }
    if (outputs[i]->flags != OD_TENSOR_CONTIGUOUS || dtype_is_object(outputs[i]->dtype)) {
      return od_errorf(OD_INVALID_ARGUMENT, "output %" PRId64 " must be contiguous and writable",
                       i);
    }
  }
  return OD_OK;
}

static inline bool ranges_overlap(uint64_t a, uint64_t a_bytes, uint64_t b, uint64_t b_bytes) {
  return a - b < b_bytes || b - a < a_bytes;
}

static uint64_t start_of(const od_tensor *tensor) {
  return tensor->stream ? tensor->span.offset : (uintptr_t)tensor->data;
}

// Whether the kernel could spoil `input` by writing straight to `output`.
static bool clashes(const od_tensor *input, bool in_place, const od_tensor *output) {
  if (input->stream != output->stream || input->span.handle != output->span.handle) return false;
  if (!(input->flags & OD_TENSOR_CONTIGUOUS)) return true;
  if (in_place && start_of(input) == start_of(output) && input->count == output->count)
    return false;
  return ranges_overlap(start_of(input), od_tensor_bytes(input), start_of(output),
                        od_tensor_bytes(output));
}

// Strings are copied afterwards, since their bytes may lie in the tensor that is being replaced.
static bool can_write_directly(const kernel *chosen, const od_tensor *const *inputs,
                               const od_tensor *output, bool is_first) {
  for (int64_t i = 0; i < chosen->node.input_count; i++) {
    if (clashes(inputs[i], is_first && chosen->inputs[i].may_be_overwritten, output)) return false;
  }
  return dtype_is_plain(output->dtype);
}

static od_status copy_to_given(const bound_node *bound, od_tensor *const *results,
                               od_tensor *const *outputs) {
  for (int64_t i = 0; i < bound->output_count; i++) {
    if (!outputs[i] || outputs[i] == results[i]) continue;
    if (!tensor_has_shape(outputs[i], od_tensor_shape(results[i]))) {
      return mismatch("output", i, results[i]->dtype, od_tensor_shape(results[i]), outputs[i]);
    }
    od_tensor *dense;
    OD_TRY(od_tensor_move_to(results[i], results[i]->stream, &dense));
    od_status status = od_tensor_copy_elements(outputs[i], 0, dense, 0, dense->count);
    od_tensor_release(dense);
    OD_TRY(status);
  }
  return OD_OK;
}

static od_status run_and_deliver(const kernel *chosen, arena *memory,
                                 const od_tensor *const *inputs, od_tensor **outputs) {
  const int64_t count = chosen->node.output_count;
  od_tensor **destinations = ARENA_NEW(memory, od_tensor *, count);
  od_tensor **results = ARENA_NEW(memory, od_tensor *, count);
  if (!destinations || !results) return od_out_of_memory();
  for (int64_t i = 0; i < count; i++) {
    if (outputs[i] && can_write_directly(chosen, inputs, outputs[i], i == 0)) {
      destinations[i] = outputs[i];
    }
  }
  const call_extras extras = {.destinations = destinations};
  OD_TRY(kernel_stage_and_invoke(chosen, inputs, results, &extras));
  od_status status = kernel_error(chosen, copy_to_given(&chosen->node, results, outputs));
  for (int64_t i = 0; i < count; i++) {
    if (status || outputs[i]) {
      od_tensor_release(results[i]);
    } else {
      outputs[i] = results[i];
    }
  }
  return status;
}

static od_status check_and_run(od_prepared *self, const od_tensor *const *inputs,
                               od_tensor **outputs) {
  const kernel *chosen;
  OD_TRY(prepared_refresh(self, &chosen));
  OD_TRY(kernel_error(chosen, check_arguments(self, &chosen->node, inputs, outputs)));
  const uint64_t key = kernel_simple_output(chosen, inputs);
  if (key && !outputs[0]) return kernel_invoke_simply(chosen, inputs, key, outputs);
  od_tensor *buffer[128];
  arena memory = arena_over(buffer, sizeof buffer);
  od_status status = run_and_deliver(chosen, &memory, inputs, outputs);
  arena_free(&memory);
  return status;
}

__attribute__((noinline)) static od_status run_in_general(od_prepared *self,
                                                          const od_tensor *const *inputs,
                                                          od_tensor **outputs) {
  const context_visit visit = context_enter(self->context);
  return context_leave(visit, check_and_run(self, inputs, outputs));
}

static inline bool is_as_expected(const od_tensor *tensor, const expectation *expected) {
  return tensor && tensor_core(tensor)->layout_key == expected->layout_key;
}

static inline bool outputs_suit(const expectation *expected, od_tensor *const *outputs,
                                int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    if (!is_as_expected(outputs[i], &expected[i]) || outputs[i]->flags & OD_TENSOR_READ_ONLY) {
      return false;
    }
  }
  return true;
}

__attribute__((always_inline)) static inline bool suits_direct_path(const expectation *expected,
                                                                    const od_tensor *const *inputs,
                                                                    int64_t input_count,
                                                                    od_tensor *const *outputs,
                                                                    int64_t output_count) {
  const expectation *results = expected + input_count;
  if (!outputs_suit(results, outputs, output_count)) return false;
#pragma GCC unroll 2
  for (int64_t i = 0; i < input_count; i++, expected++) {
    const od_tensor *input = inputs[i];
    if (!is_as_expected(input, expected) || (expected->constant && expected->constant != input)) {
      return false;
    }
    for (int64_t o = 0; o < output_count; o++) {
      if (ranges_overlap((uintptr_t)input->data, expected->bytes, (uintptr_t)outputs[o]->data,
                         results[o].bytes) &&
          !(o == 0 && expected->may_be_overwritten && input->data == outputs[o]->data &&
            expected->bytes == results[o].bytes)) {
        return false;
      }
    }
  }
  return true;
}

// For a direct path that has one output, which is to be allocated.
__attribute__((noinline)) static od_status run_allocating(od_prepared *self,
                                                          const prepared_kernel *current,
                                                          const od_tensor *const *inputs,
                                                          od_tensor **output) {
  if (!suits_direct_path(current->direct, inputs, self->input_count, NULL, 0)) {
    return run_in_general(self, inputs, output);
  }
  const uint64_t key = current->direct[self->input_count].layout_key;
  const context_visit visit = context_enter(self->context);
  return context_leave(visit, kernel_invoke_simply(current->kernel, inputs, key, output));
}

__attribute__((noinline)) static od_status run_any_arity(od_prepared *self,
                                                         const prepared_kernel *current,
                                                         const od_tensor *const *inputs,
                                                         od_tensor **outputs) {
  return suits_direct_path(current->direct, inputs, self->input_count, outputs, self->output_count)
             ? call_compute(current->kernel, inputs, outputs, &no_call_extras)
             : run_in_general(self, inputs, outputs);
}

static inline od_status run_current(od_prepared *self, const od_tensor *const *inputs,
                                    od_tensor **outputs) {
  const prepared_kernel *current = atomic_load_explicit(&self->current, memory_order_acquire);
  const expectation *direct = current->direct;
  if (!direct || !reload_watch_is_quiet(&current->watch, self->context)) {
    return run_in_general(self, inputs, outputs);
  }
  if (self->output_count != 1) return run_any_arity(self, current, inputs, outputs);
  if (!outputs[0]) return run_allocating(self, current, inputs, outputs);
  // Most ops have one output and one or two inputs, for which the compiler drops the loops.
  if (self->input_count == 2
          ? suits_direct_path(direct, inputs, 2, outputs, 1)
          : self->input_count == 1 && suits_direct_path(direct, inputs, 1, outputs, 1)) {
    return call_compute(current->kernel, inputs, outputs, &no_call_extras);
  }
  return run_any_arity(self, current, inputs, outputs);
}

od_status od_prepared_run(od_prepared *self, const od_tensor *const *inputs, od_tensor **outputs) {
  const bool is_outermost = grace_enter();
  od_status status = run_current(self, inputs, outputs);
  grace_leave(is_outermost);
  return status;
}
