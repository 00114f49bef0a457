// kernels.h: one call of a plugin's kernel.
#include <inttypes.h>
#include <pthread.h>

#include "sdk/libtensorflow/device.h"
#include "sdk/libtensorflow/kernel.h"

struct TF_OpKernelContext {
  const plugin_kernel *kernel;
  od_compute *call;
  TF_Tensor *
      *outputs;       // They go to the core when the kernel is done, because strings are converted.
  od_status failure;  // The first.
};

struct TF_AsyncOpKernelDoneCallback {
  pthread_mutex_t lock;
  pthread_cond_t finished;
  bool is_done;
};

TF_API void TF_RunAsyncOpKernelDoneCallback(TF_AsyncOpKernelDoneCallback *done) {
  pthread_mutex_lock(&done->lock);
  done->is_done = true;
  pthread_cond_signal(&done->finished);
  pthread_mutex_unlock(&done->lock);
}

static void compute_and_wait(TF_OpKernelContext *self) {
  TF_AsyncOpKernelDoneCallback done = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER, false};
  self->kernel->functions.compute_async(self->kernel->state, self, &done);
  pthread_mutex_lock(&done.lock);
  while (!done.is_done) pthread_cond_wait(&done.finished, &done.lock);
  pthread_mutex_unlock(&done.lock);
  pthread_cond_destroy(&done.finished);
  pthread_mutex_destroy(&done.lock);
}

static od_status hand_over(const TF_OpKernelContext *self, int64_t index) {
  if (!self->outputs[index]) {
    return od_errorf(OD_INTERNAL, "its kernel did not set output %" PRId64, index);
  }
  od_tensor *output;
  OD_TRY(tensor_to_core(self->outputs[index], &output));
  od_status status = od_compute_set_output(self->call, index, output);
  od_tensor_release(output);
  return status;
}

od_status plugin_kernel_compute(void *untyped, od_compute *call) {
  const plugin_kernel *kernel = untyped;
  if (kernel->refusal) return od_errorf(kernel->refusal->code, "%s", kernel->refusal->message);
  TF_OpKernelContext self = {kernel, call, calloc((size_t)call->output_count + 1, sizeof(void *)),
                             OD_OK};
  if (!self.outputs) return od_out_of_memory();
  if (kernel->functions.compute) {
    kernel->functions.compute(kernel->state, &self);
  } else {
    compute_and_wait(&self);
  }
  for (int64_t i = 0; i < call->output_count; i++) {
    if (!self.failure) self.failure = hand_over(&self, i);
    TF_DeleteTensor(self.outputs[i]);
  }
  free((void *)self.outputs);
  return self.failure;
}

TF_API void TF_OpKernelContext_Failure(TF_OpKernelContext *self, TF_Status *status) {
  keep_first_error(&self->failure, status_copy(status));
}

TF_API int TF_NumInputs(TF_OpKernelContext *self) { return (int)self->call->input_count; }

TF_API int TF_NumOutputs(TF_OpKernelContext *self) { return (int)self->call->output_count; }

static od_status check_index(const TF_OpKernelContext *self, side which, int index) {
  const int64_t count = which == INPUTS ? self->call->input_count : self->call->output_count;
  if (index >= 0 && index < count) return OD_OK;
  return od_errorf(OD_OUT_OF_RANGE, "there is no %s %d: the node has %" PRId64,
                   which == INPUTS ? "input" : "output", index, count);
}

TF_API od_dtype TF_InputDatatype(TF_OpKernelContext *self, int index) {
  return report(NULL, check_index(self, INPUTS, index)) ? self->call->inputs[index]->dtype
                                                        : OD_DTYPE_UNKNOWN;
}

TF_API od_dtype TF_ExpectedOutputDataType(TF_OpKernelContext *self, int index) {
  return report(NULL, check_index(self, OUTPUTS, index)) ? self->kernel->output_dtypes[index]
                                                         : OD_DTYPE_UNKNOWN;
}

TF_API void TF_GetInput(TF_OpKernelContext *self, int index, TF_Tensor **tensor,
                        TF_Status *status) {
  if (report(status, check_index(self, INPUTS, index))) {
    report(status, tensor_from_core(self->call->inputs[index], SHARE_IF_ALIGNED, tensor));
  }
}

static od_status find_range(const TF_OpKernelContext *self, side which, const char *name,
                            int *out_first, int *out_length) {
  const attr_list *lengths = &self->kernel->lengths;
  return arg_range(self->kernel->schema, which, name, lengths->items, lengths->count, out_first,
                   out_length);
}

TF_API void TF_InputRange(TF_OpKernelContext *self, const char *name, TF_InputRange_Args *args) {
  int first, length;
  const bool is_found = report(args->status, find_range(self, INPUTS, name, &first, &length));
  args->start = is_found ? first : -1;
  args->stop = is_found ? first + length : -1;
}

TF_API void TF_GetInputByName(TF_OpKernelContext *self, const char *name, TF_Tensor **tensor,
                              TF_Status *status) {
  int first, length;
  if (!report(status, find_range(self, INPUTS, name, &first, &length))) return;
  if (length == 1) {
    TF_GetInput(self, first, tensor, status);
  } else {
    report(status, od_errorf(OD_INVALID_ARGUMENT, "input '%s' is a list of %d", name, length));
  }
}

static od_status set_output(TF_OpKernelContext *self, int index, const TF_Tensor *tensor) {
  OD_TRY(check_index(self, OUTPUTS, index));
  if (!tensor) return od_errorf(OD_INVALID_ARGUMENT, "the tensor for output %d is null", index);
  TF_Tensor *shared;
  OD_TRY(tensor_share(tensor, &shared));
  TF_DeleteTensor(self->outputs[index]);
  self->outputs[index] = shared;
  return OD_OK;
}

TF_API void TF_SetOutput(TF_OpKernelContext *self, int index, const TF_Tensor *tensor,
                         TF_Status *status) {
  report(status, set_output(self, index, tensor));
}

TF_API TF_Tensor *TF_GetMutableOutput(TF_OpKernelContext *self, int index, TF_Status *status) {
  TF_Tensor *tensor = NULL;
  if (!report(status, check_index(self, OUTPUTS, index))) return NULL;
  report(status, self->outputs[index]
                     ? tensor_share(self->outputs[index], &tensor)
                     : od_errorf(OD_FAILED_PRECONDITION, "output %d is not set yet", index));
  return tensor;
}

// Sets `made` as the output, and returns it. On failure it is deleted.
static TF_Tensor *as_output(TF_OpKernelContext *self, int index, TF_Tensor *made,
                            TF_Status *status) {
  if (made && report(status, set_output(self, index, made))) return made;
  TF_DeleteTensor(made);
  return NULL;
}

// As in TensorFlow, the dtype and length arguments are ignored: the op decides the dtype, and the
// shape decides the length.
TF_API TF_Tensor *TF_AllocateOutput(TF_OpKernelContext *self, int index, od_dtype dtype,
                                    const int64_t *dims, int rank, size_t length,
                                    TF_Status *status) {
  (void)dtype, (void)length;
  TF_Tensor *made = NULL;
  if (report(status, recode(check_index(self, OUTPUTS, index), OD_OUT_OF_RANGE, OD_INTERNAL))) {
    report(status, tensor_allocate(self->kernel->output_dtypes[index], dims, rank, &made));
  }
  return as_output(self, index, made, status);
}

// Returns the input if nothing else will read it and it has the output's size. Otherwise returns
// null.
static TF_Tensor *take_input(TF_OpKernelContext *self, int index, od_dtype dtype, od_shape shape) {
  if (TF_InputDatatype(self, index) != dtype || !TF_DataTypeSize(dtype)) return NULL;
  od_tensor *taken = od_compute_take_input(self->call, index), *view = NULL;
  TF_Tensor *tensor = NULL;
  if (taken && report(NULL, od_tensor_view(taken, 0, shape, &view)) &&
      view->count == taken->count) {
    report(NULL, tensor_from_core(view, SHARE_IF_ALIGNED, &tensor));
  }
  od_tensor_release(view);
  od_tensor_release(taken);
  return tensor;
}

TF_API TF_Tensor *TF_ForwardInputOrAllocateOutput(TF_OpKernelContext *self, const int *candidates,
                                                  int candidate_count, int index,
                                                  const int64_t *dims, int rank, int *forwarded,
                                                  TF_Status *status) {
  const od_dtype dtype = TF_ExpectedOutputDataType(self, index);
  for (int i = 0; i < candidate_count; i++) {
    TF_Tensor *taken = take_input(self, candidates[i], dtype, od_shape_of(rank, dims));
    if (!taken) continue;
    if (forwarded) *forwarded = candidates[i];
    return as_output(self, index, taken, status);
  }
  if (forwarded) *forwarded = -1;
  return TF_AllocateOutput(self, index, dtype, dims, rank, 0, status);
}

// `attributes` has a size, and then a flag that asks for host memory. All memory here is host
// memory.
TF_API TF_Tensor *TF_AllocateTemp(TF_OpKernelContext *self, od_dtype dtype, const int64_t *dims,
                                  int rank, const size_t *attributes, TF_Status *status) {
  (void)self;
  TF_Tensor *made = NULL;
  report(status, attributes && !*attributes
                     ? od_errorf(OD_INVALID_ARGUMENT, "the allocator's attributes have no size")
                     : tensor_allocate(dtype, dims, rank, &made));
  return made;
}

// Even on the CPU, TensorFlow reports host memory only for tensors that could not be on a device.
static bool is_host_memory(const TF_OpKernelContext *self, side which, int index, od_dtype dtype,
                           TF_Status *status) {
  if (!report(status, check_index(self, which, index))) return false;
  for (const host_argument *each = self->kernel->host_arguments; each; each = each->next) {
    int first, length;
    if (report(NULL, find_range(self, which, each->name, &first, &length)) && index >= first &&
        index - first < length) {
      return true;
    }
  }
  return dtype == OD_STRING || dtype == OD_RESOURCE;
}

TF_API bool TF_IsHostMemoryInput(TF_OpKernelContext *self, int index, TF_Status *status) {
  return is_host_memory(self, INPUTS, index, TF_InputDatatype(self, index), status);
}

TF_API bool TF_IsHostMemoryOutput(TF_OpKernelContext *self, int index, TF_Status *status) {
  return is_host_memory(self, OUTPUTS, index, TF_ExpectedOutputDataType(self, index), status);
}

TF_API TF_StringView TF_GetOpKernelName(TF_OpKernelContext *self) {
  return (TF_StringView){self->kernel->name, strlen(self->kernel->name)};
}

TF_API TF_StringView TF_GetDeviceName(TF_OpKernelContext *self) {
  (void)self;
  const device_label *cpu;
  const char *name = report(NULL, device_label_of(NULL, &cpu)) ? cpu->name : "";
  return (TF_StringView){name, strlen(name)};
}

TF_API int TF_GetDeviceId(TF_OpKernelContext *self) {
  (void)self;
  return 0;
}

// This exists so that a plugin which also has kernels for other devices can be loaded.
TF_API void *TF_GetStream(TF_OpKernelContext *self, TF_Status *status) {
  (void)self;
  report(status, od_errorf(OD_FAILED_PRECONDITION, "a kernel on the CPU has no stream"));
  return NULL;
}
