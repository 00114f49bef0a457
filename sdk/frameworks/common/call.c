#include "sdk/frameworks/common/call.h"

#include <inttypes.h>

#include "opdock/tensor.h"
#include "sdk/frameworks/common/cuda_sharing.h"
#include "sdk/frameworks/common/kernels.h"

typedef struct run {
  bridge_call *call;
  od_stream *stream;
  od_tensor **inputs;
  od_tensor **outputs;
} run;

od_status od_bridge_op_create(od_context *context, const char *name, od_bridge_op **out_op) {
  const od_schema *schema;
  OD_TRY(od_context_find_op(context, name, &schema));
  od_bridge_op *self = *out_op = calloc(1, sizeof *self);
  if (!self) return od_out_of_memory();
  self->context = context;
  self->schema = schema;
  od_status status = kernel_cache_create(&self->kernels);
  if (status) free(self);
  return status;
}

static inline od_status borrow(od_stream *stream, const bridge_input *memory, uint64_t flags,
                               od_tensor **out_tensor) {
  od_borrowed borrowed = {.struct_size = sizeof borrowed,
                          .dtype = memory->dtype,
                          .shape = memory->shape,
                          .strides = memory->strides,
                          .data = (void *)memory->data,
                          .flags = flags};
  if (memory->is_on_device) OD_TRY(cuda_import_memory(&borrowed, stream, borrowed.data));
  return od_tensor_borrow(&borrowed, out_tensor);
}

static od_status copy_all(od_tensor *target, const od_tensor *source) {
  od_tensor *dense;
  OD_TRY(od_tensor_move_to(source, source->stream, &dense));
  od_status status = od_tensor_copy_elements(target, 0, dense, 0, dense->count);
  od_tensor_release(dense);
  return status;
}

// A stateful kernel may keep its input, but the framework's memory is only lent for the call.
static od_status replace_with_copy(od_tensor **tensor) {
  od_tensor *lent = *tensor;
  od_status status = od_tensor_allocate(lent->stream, lent->dtype, od_tensor_shape(lent), tensor);
  if (!status) status = copy_all(*tensor, lent);
  od_tensor_release(lent);
  return status;
}

static od_status take_input(const run *self, int64_t index) {
  OD_TRY(
      borrow(self->stream, &self->call->inputs[index], OD_TENSOR_READ_ONLY, &self->inputs[index]));
  return self->call->op->schema->flags & OD_OP_STATEFUL ? replace_with_copy(&self->inputs[index])
                                                        : OD_OK;
}

static od_status allocate_output(const run *self, int64_t index, od_tensor_spec spec,
                                 od_tensor **out_tensor) {
  const bridge_call *call = self->call;
  od_status status = call->allocate(call->user_data, index, spec, &call->outputs[index]);
  if (!status) {
    const bridge_input memory = {.dtype = spec.dtype,
                                 .is_on_device = self->stream,
                                 .shape = spec.shape,
                                 .data = call->outputs[index].data};
    status = borrow(self->stream, &memory, 0, out_tensor);
  }
  return status ? od_status_prefix(status, "%s: output %" PRId64, call->op->schema->name, index)
                : OD_OK;
}

// The kernel writes straight into the framework's memory. If the output's size is not known until
// the kernel has run, it is copied there afterwards.
static od_status provide_output(void *user_data, int64_t index, od_tensor_spec spec) {
  const run *self = user_data;
  return od_shape_is_known(spec.shape) ? allocate_output(self, index, spec, &self->outputs[index])
                                       : OD_OK;
}

static od_status copy_to_framework(const run *self, int64_t index) {
  od_tensor *target = NULL;
  OD_TRY(allocate_output(self, index, od_spec_like(self->outputs[index]), &target));
  od_status status = copy_all(target, self->outputs[index]);
  od_tensor_release(target);
  return bridge_error(self->call->op, status);
}

static od_status compute(run *self, od_prepared *prepared) {
  const bridge_call *call = self->call;
  for (int64_t i = 0; i < call->input_count; i++) {
    od_status status = take_input(self, i);
    if (status) return od_status_prefix(status, "%s: input %" PRId64, call->op->schema->name, i);
  }
  const od_tensor *const *inputs = (const od_tensor *const *)self->inputs;
  OD_TRY(od_prepared_infer(prepared, inputs, provide_output, self));
  OD_TRY(od_prepared_run(prepared, inputs, self->outputs));
  for (int64_t i = 0; i < call->output_count; i++) {
    // A framework cannot receive an error after the call, so wait for a kernel that may defer one.
    if (self->stream) OD_TRY(bridge_error(call->op, od_tensor_validate(self->outputs[i])));
    if (!call->outputs[i].handle) OD_TRY(copy_to_framework(self, i));
  }
  return OD_OK;
}

static od_status run_prepared(bridge_call *call, od_prepared *prepared) {
  const int64_t output_count = od_prepared_output_count(prepared);
  const int64_t tensor_count = call->input_count + output_count;
  od_tensor **tensors = ARENA_NEW(call->memory, od_tensor *, tensor_count);
  call->outputs = ARENA_NEW(call->memory, bridge_output, output_count);
  if (!tensors || !call->outputs) return od_out_of_memory();
  call->output_count = output_count;
  run self = {.call = call,
              .stream = call->binding ? call->binding->stream : NULL,
              .inputs = tensors,
              .outputs = tensors + call->input_count};
  od_status status = compute(&self, prepared);
  for (int64_t i = 0; i < tensor_count; i++) od_tensor_release(tensors[i]);
  return status;
}

typedef struct attempt {
  bridge_call *call;
  cached_kernel *kernel;
} attempt;

static od_status acquire_and_run(void *untyped) {
  attempt *self = untyped;
  od_prepared *prepared;
  OD_TRY(kernel_acquire(self->call, &self->kernel, &prepared));
  return run_prepared(self->call, prepared);
}

od_status bridge_run(bridge_call *call) {
  for (int64_t i = 0; i < call->input_count; i++) {
    if (call->inputs[i].dtype) continue;
    return od_errorf(OD_INVALID_ARGUMENT, "%s: input %" PRId64 " has a dtype that cannot be passed",
                     call->op->schema->name, i);
  }
  attempt made = {.call = call};
  od_status status =
      call->binding ? binding_run(call->binding, acquire_and_run, &made) : acquire_and_run(&made);
  if (made.kernel) kernel_release(made.kernel);
  return status;
}
