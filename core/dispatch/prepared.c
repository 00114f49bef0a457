// Ops that are prepared once and run many times.
#include <inttypes.h>

#include "core/base/boundary.h"
#include "core/dispatch/call.h"
#include "core/dispatch/eager.h"

// What a host tensor must be for the direct path.
typedef struct expectation {
  uint64_t layout_key;
  uint64_t bytes;
  const od_tensor *constant;
  bool may_be_overwritten;
} expectation;

struct od_prepared {
  const kernel *kernel;
  // The inputs and then the outputs, if every shape is settled and the kernel needs nothing but a
  // call; otherwise null.
  const expectation *direct;
  const od_tensor **constants;  // For each input: the tensor that was declared constant, or null.
  od_context *context;
  arena memory;  // Holds all of this.
};

static od_status own_spec(arena *memory, od_tensor_spec *spec) {
  if (spec->value) {
    OD_TRY(tensor_release_with(memory, od_tensor_retain(spec->value)));
    od_tensor *readable;
    OD_TRY(od_tensor_move_to(spec->value, NULL, &readable));
    OD_TRY(tensor_release_with(memory, readable));
    *spec = (od_tensor_spec){readable->dtype, od_tensor_shape(readable), readable};
    return OD_OK;
  }
  OD_TRY(shape_check(spec->shape));
  return arena_shape(memory, spec->shape, &spec->shape);
}

static bool expect(expectation *out, od_dtype dtype, od_shape shape) {
  const int64_t count = shape_element_count(dtype, shape);
  if (count < 0 || !dtype_is_plain(dtype)) return false;
  *out = (expectation){.layout_key = layout_key(dtype, shape),
                       .bytes = (uint64_t)count * od_dtype_size(dtype)};
  return out->layout_key;
}

static od_status plan_direct_path(od_prepared *self, const od_tensor_spec *given) {
  const kernel *chosen = self->kernel;
  const bound_node *bound = &chosen->node;
  expectation *all =
      ARENA_NEW(&self->memory, expectation, bound->input_count + bound->output_count);
  self->constants = ARENA_NEW(&self->memory, const od_tensor *, bound->input_count);
  if (!all || !self->constants) return od_out_of_memory();
  bool possible =
      bound->shapes_are_settled && !chosen->stream && !chosen->own_lock && !chosen->sets_outputs;
  for (int64_t i = 0; i < bound->input_count; i++) {
    possible &= expect(&all[i], bound->input_dtypes[i], bound->inputs[i].shape);
    all[i].may_be_overwritten = chosen->inputs[i].may_be_overwritten;
    all[i].constant = self->constants[i] = given[i].value;
  }
  for (int64_t i = 0; i < bound->output_count; i++) {
    expectation *output = &all[bound->input_count + i];
    possible &= expect(output, bound->output_dtypes[i], bound->output_shapes[i]) && output->bytes;
  }
  self->direct = possible ? all : NULL;
  return OD_OK;
}

static od_status prepare(od_prepared *self, od_op_call *call, const od_tensor_spec *inputs,
                         int64_t input_count) {
  const op_entry *entry;
  OD_TRY(context_find_op(self->context, call->op, &entry));
  od_tensor_spec *specs = arena_copy(&self->memory, inputs, input_count, sizeof *inputs);
  if (!specs) return od_out_of_memory();
  for (int64_t i = 0; i < input_count; i++) {
    OD_TRY(od_status_prefix(own_spec(&self->memory, &specs[i]), "%s: input %" PRId64, call->op, i));
  }
  kernel *chosen;
  OD_TRY(eager_make_kernel(self->context, &self->memory, entry->definition, call, specs,
                           input_count, &chosen));
  self->kernel = chosen;
  return plan_direct_path(self, inputs);
}

od_status od_prepare(od_context *context, const od_op_call *given, const od_tensor_spec *inputs,
                     int64_t input_count, od_prepared **out_prepared) {
  *out_prepared = NULL;
  od_op_call call;
  OD_TRY(READ_SIZED(od_op_call, &call, given));
  OD_TRY(eager_check_input_count(input_count));
  arena memory = {0};
  od_prepared *self = ARENA_NEW(&memory, od_prepared, 1);
  if (!self) return od_out_of_memory();
  *self = (od_prepared){.context = context_retain(context), .memory = memory};
  od_status status = prepare(self, &call, inputs, input_count);
  if (status) {
    od_prepared_release(self);
    return status;
  }
  *out_prepared = self;
  return OD_OK;
}

void od_prepared_release(od_prepared *self) {
  if (!self) return;
  od_context *context = self->context;
  arena_free(&self->memory);
  od_context_release(context);
}

int64_t od_prepared_output_count(const od_prepared *self) {
  return self->kernel->node.output_count;
}

od_tensor_spec od_prepared_output(const od_prepared *self, int64_t index) {
  const bound_node *bound = &self->kernel->node;
  if (index < 0 || index >= bound->output_count) {
    return (od_tensor_spec){OD_DTYPE_UNKNOWN, od_shape_unknown(), NULL};
  }
  return (od_tensor_spec){bound->output_dtypes[index], bound->output_shapes[index], NULL};
}

const od_kernel_choice *od_prepared_kernel(const od_prepared *self) {
  return &self->kernel->choice;
}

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

static od_status check_arguments(const od_prepared *self, const od_tensor *const *inputs,
                                 od_tensor *const *outputs) {
  const bound_node *bound = &self->kernel->node;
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

__attribute__((noinline)) static od_status run_in_general(const od_prepared *self,
                                                          const od_tensor *const *inputs,
                                                          od_tensor **outputs) {
  OD_TRY(kernel_error(self->kernel, check_arguments(self, inputs, outputs)));
  od_tensor *buffer[128];
  arena memory = arena_over(buffer, sizeof buffer);
  od_status status = run_and_deliver(self->kernel, &memory, inputs, outputs);
  arena_free(&memory);
  return status;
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

od_status od_prepared_run(od_prepared *self, const od_tensor *const *inputs, od_tensor **outputs) {
  const kernel *chosen = self->kernel;
  const int64_t input_count = chosen->node.input_count;
  const int64_t output_count = chosen->node.output_count;
  // With one output, as most ops have, the compiler drops the inner loops.
  if (!self->direct ||
      !(output_count == 1
            ? suits_direct_path(self->direct, inputs, input_count, outputs, 1)
            : suits_direct_path(self->direct, inputs, input_count, outputs, output_count))) {
    return run_in_general(self, inputs, outputs);
  }
  kernel_call call = call_begin(chosen, inputs, outputs, &no_call_extras);
  od_status status = chosen->compute(chosen->state, &call.visible);
  call_end(&call);
  return status ? kernel_error(chosen, adopt_status(status)) : OD_OK;
}
