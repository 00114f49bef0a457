#include "sdk/frameworks/common/call.h"

#include <inttypes.h>

#include "opdock/tensor.h"
#include "sdk/frameworks/common/arguments.h"
#include "sdk/frameworks/common/cuda_sharing.h"
#include "sdk/frameworks/common/kernels.h"
#include "sdk/frameworks/common/nibbles.h"

typedef struct run {
  bridge_call *call;
  od_stream *stream;
  od_tensor **inputs;
  od_tensor **outputs;
  bool *is_mutable;      // For each input; or null if none is.
  int64_t update_count;  // The results that come before the outputs.
} run;

od_status od_bridge_op_create(od_context *context, const char *name, const char *label,
                              int64_t threads, od_bridge_op **out_op) {
  const od_schema *schema;
  OD_TRY(od_context_find_op(context, name, &schema));
  od_bridge_op *self = *out_op = calloc(1, sizeof *self + strlen(label) + 1);
  if (!self) return od_out_of_memory();
  self->context = context;
  self->schema = schema;
  self->threads = threads;
  memcpy(self->label, label, strlen(label) + 1);
  for (int64_t i = 0; i < schema->input_count; i++)
    self->writes_inputs |= (schema->inputs[i]->flags & OD_ARG_MUTABLE) != 0;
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

static bool is_padded(const run *self, od_dtype dtype) {
  return self->call->pads_nibbles && od_dtype_is_packed(dtype);
}

// A packed tensor cannot be strided, so its bytes are gathered. The last stride counts bytes.
static od_status borrow_packed(const run *self, const bridge_input *input, od_tensor **out_tensor) {
  const int64_t rank = input->shape.rank;
  int64_t *layout = ARENA_NEW(self->call->memory, int64_t, 2 * rank);
  if (!layout) return od_out_of_memory();
  for (int64_t axis = 0; axis < rank; axis++) {
    layout[axis] = input->shape.dims[axis] / (axis == rank - 1 ? 2 : 1);
    layout[rank + axis] = input->strides[axis] / (axis == rank - 1 ? 1 : 2);
  }
  const bridge_input as_bytes = {OD_UINT8, input->is_on_device, od_shape_of(rank, layout),
                                 layout + rank, input->data};
  od_tensor *strided, *dense;
  OD_TRY(borrow(self->stream, &as_bytes, OD_TENSOR_READ_ONLY, &strided));
  od_status status = od_tensor_move_to(strided, strided->stream, &dense);
  od_tensor_release(strided);
  OD_TRY(status);
  return od_tensor_borrow(&(od_borrowed){.struct_size = sizeof(od_borrowed),
                                         .dtype = input->dtype,
                                         .shape = input->shape,
                                         .data = dense->data,
                                         .stream = dense->stream,
                                         .span = dense->span,
                                         .flags = OD_TENSOR_READ_ONLY,
                                         .release = release_tensor,
                                         .user_data = dense},
                          out_tensor);
}

static od_status take_input(const run *self, int64_t index) {
  const bridge_input *input = &self->call->inputs[index];
  od_tensor **tensor = &self->inputs[index];
  if (is_padded(self, input->dtype))
    return nibbles_pack(input->dtype, input->shape, input->data, tensor);
  const bool is_mutable = self->is_mutable && self->is_mutable[index];
  const bool is_written = is_mutable && !self->call->returns_updates;
  OD_TRY(od_dtype_is_packed(input->dtype) && input->strides && !is_written
             ? borrow_packed(self, input, tensor)
             : borrow(self->stream, input, is_written ? 0 : OD_TENSOR_READ_ONLY, tensor));
  const bool may_be_kept = self->call->op->schema->flags & OD_OP_STATEFUL && !is_mutable;
  return may_be_kept ? replace_with_copy(tensor) : OD_OK;
}

// `*out_tensor` stays null if the result's elements are padded.
static od_status allocate_result(const run *self, int64_t index, od_tensor_spec spec,
                                 od_tensor **out_tensor) {
  const bridge_call *call = self->call;
  od_status status = call->allocate(call->user_data, index, spec, &call->outputs[index]);
  if (!status && !is_padded(self, spec.dtype)) {
    const bridge_input memory = {.dtype = spec.dtype,
                                 .is_on_device = self->stream,
                                 .shape = spec.shape,
                                 .data = call->outputs[index].data};
    status = borrow(self->stream, &memory, 0, out_tensor);
  }
  return status ? od_status_prefix(status, "%s: output %" PRId64, call->op->schema->name, index)
                : OD_OK;
}

// Gives the kernel a result to write, in place of the input.
static od_status provide_update(const run *self, int64_t input, int64_t result) {
  od_tensor *original = self->inputs[input];
  if (is_padded(self, original->dtype)) return OD_OK;
  self->inputs[input] = NULL;
  od_status status = allocate_result(self, result, od_spec_like(original), &self->inputs[input]);
  if (!status && self->call->outputs[result].data != self->call->inputs[input].data) {
    status = bridge_error(self->call->op, copy_all(self->inputs[input], original));
  }
  od_tensor_release(original);
  return status;
}

// The kernel writes straight into the framework's memory. If the output's size is not known until
// the kernel has run, it is copied there afterwards.
static od_status provide_output(void *user_data, int64_t index, od_tensor_spec spec) {
  const run *self = user_data;
  if (!od_shape_is_known(spec.shape) || is_padded(self, spec.dtype)) return OD_OK;
  return allocate_result(self, self->update_count + index, spec, &self->outputs[index]);
}

static od_status finish_result(const run *self, int64_t index, const od_tensor *tensor) {
  // A framework cannot receive an error after the call, so wait for a kernel that may defer one.
  if (self->stream) OD_TRY(bridge_error(self->call->op, od_tensor_validate(tensor)));
  if (index < 0 || self->call->outputs[index].handle) return OD_OK;
  od_tensor *target = NULL;
  OD_TRY(allocate_result(self, index, od_spec_like(tensor), &target));
  if (!target) nibbles_unpack(tensor, self->call->outputs[index].data);
  od_status status = target ? copy_all(target, tensor) : OD_OK;
  od_tensor_release(target);
  return bridge_error(self->call->op, status);
}

static od_status compute(run *self, od_prepared *prepared) {
  const bridge_call *call = self->call;
  for (int64_t i = 0, result = 0; i < call->input_count; i++) {
    if (call->inputs[i].dtype == OD_DTYPE_ABSENT) continue;
    od_status status = take_input(self, i);
    if (status) return od_status_prefix(status, "%s: input %" PRId64, call->op->schema->name, i);
    if (self->update_count && self->is_mutable[i]) OD_TRY(provide_update(self, i, result++));
  }
  const od_tensor *const *inputs = (const od_tensor *const *)self->inputs;
  OD_TRY(od_prepared_infer(prepared, inputs, provide_output, self));
  OD_TRY(od_prepared_run(prepared, inputs, self->outputs));
  for (int64_t i = 0, result = 0; self->is_mutable && i < call->input_count; i++) {
    if (self->is_mutable[i])
      OD_TRY(finish_result(self, self->update_count ? result++ : -1, inputs[i]));
  }
  for (int64_t i = self->update_count; i < call->output_count; i++) {
    OD_TRY(finish_result(self, i, self->outputs[i - self->update_count]));
  }
  return OD_OK;
}

static od_status find_mutable_inputs(run *self) {
  const bridge_call *call = self->call;
  const flat_call flat = {call->op->schema, call->attrs, call->attr_count, call->input_count};
  self->is_mutable = ARENA_NEW(call->memory, bool, call->input_count);
  if (!self->is_mutable) return od_out_of_memory();
  for (int64_t i = 0; i < call->input_count; i++) {
    self->is_mutable[i] = call->inputs[i].dtype != OD_DTYPE_ABSENT && is_mutable_at(&flat, i);
    self->update_count += self->is_mutable[i] && call->returns_updates;
  }
  return OD_OK;
}

static od_status run_prepared(bridge_call *call, od_prepared *prepared) {
  run self = {.call = call, .stream = call->binding ? call->binding->stream : NULL};
  if (call->op->writes_inputs) OD_TRY(find_mutable_inputs(&self));
  const int64_t output_count = od_prepared_output_count(prepared);
  const int64_t tensor_count = call->input_count + output_count;
  od_tensor **tensors = ARENA_NEW(call->memory, od_tensor *, tensor_count);
  call->outputs = ARENA_NEW(call->memory, bridge_output, self.update_count + output_count);
  if (!tensors || !call->outputs) return od_out_of_memory();
  call->output_count = self.update_count + output_count;
  self.inputs = tensors;
  self.outputs = tensors + call->input_count;
  const int64_t earlier_limit = od_limit_threads(call->threads ? call->threads : call->op->threads);
  od_status status = compute(&self, prepared);
  od_limit_threads(earlier_limit);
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
