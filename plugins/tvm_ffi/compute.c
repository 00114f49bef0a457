// Calls a function on a call's tensors.
#include "opdock/sdk/dims.h"
#include "opdock/sdk/elements.h"
#include "plugins/tvm_ffi/backend.h"
#include "sdk/plugin/dlpack/dtypes.h"

DLDataType dlpack_dtype(od_dtype dtype) {
#define DTYPE_CASE(constant, code, bits) \
  case constant:                         \
    return (DLDataType){code, bits, 1};
  switch (dtype) {
    FOR_EACH_DLPACK_DTYPE(DTYPE_CASE)
    default:
      return (DLDataType){0};
  }
#undef DTYPE_CASE
}

// It holds a reference, since the library may keep the tensor.
typedef struct lent_tensor {
  DLManagedTensor managed;
  void (*release)(od_tensor *tensor);
  int64_t sizes[];  // The dims, and then the strides.
} lent_tensor;

static void take_back(DLManagedTensor *managed) {
  ((lent_tensor *)managed)->release(managed->manager_ctx);
  free(managed);
}

// To reach another rank, the leading axes are merged, or axes of size one go before them.
static od_status lend_tensor(const kernel *self, od_compute *call, const od_tensor *tensor,
                             int64_t rank, TVMFFIAny *out) {
  if (!tensor) return MISTAKE("the signature must give each output's shape");
  if (!rank && tensor->count != 1)
    return MISTAKE("a tensor of %s cannot have rank 0",
                   od_shape_format(od_tensor_shape(tensor)).text);
  if (rank < 0) rank = tensor->rank;
  lent_tensor *lent = malloc(sizeof *lent + 2 * (size_t)rank * sizeof(int64_t));
  if (!lent) return od_out_of_memory();
  int64_t *dims = lent->sizes, *strides = dims + rank;
  for (int64_t axis = 0; axis < rank; axis++) dims[axis] = 1;
  for (int64_t axis = 0; rank && axis < tensor->rank; axis++) {
    const int64_t target = axis + rank - tensor->rank;
    dims[target < 0 ? 0 : target] *= tensor->dims[axis];
  }
  for (int64_t axis = rank - 1, stride = 1; axis >= 0; stride *= dims[axis--])
    strides[axis] = stride;
  const DLDevice device = {tensor->stream ? kDLCUDA : kDLCPU,
                           tensor->stream ? self->cuda->ordinal : 0};
  void *data = tensor->stream ? self->cuda->address(tensor->span) : tensor->data, *object;
  lent->release = call->host->tensor_release;
  lent->managed = (DLManagedTensor){
      {data, device, (int32_t)rank, dlpack_dtype(tensor->dtype), dims, strides, 0},
      call->host->tensor_retain(tensor),
      take_back};
  const runtime *api = self->section->runtime;
  od_status status = runtime_check(api, api->wrap_tensor(&lent->managed, 0, 0, &object));
  if (status) {
    take_back(&lent->managed);
    return status;
  }
  *out = any_pointer(kTVMFFITensor, object);
  return OD_OK;
}

static TVMFFIAny scalar_of(const od_tensor *tensor) {
  if (od_dtype_is_floating(tensor->dtype))
    return any_of(kTVMFFIFloat, &(double){od_tensor_real(tensor, 0)}, sizeof(double));
  return (TVMFFIAny){tensor->dtype == OD_BOOL ? kTVMFFIBool : kTVMFFIInt, 0,
                     od_tensor_int(tensor, 0)};
}

static od_status make_value(const kernel *self, od_compute *call, const argument *wanted,
                            TVMFFIAny *out) {
  *out = wanted->constant;
  if (wanted->source == FROM_INPUT)
    return lend_tensor(self, call, call->inputs[wanted->index], wanted->rank, out);
  if (wanted->source == FROM_OUTPUT)
    return lend_tensor(self, call, call->outputs[wanted->index], wanted->rank, out);
  if (wanted->source == FROM_SCALAR_INPUT) *out = scalar_of(call->inputs[wanted->index]);
  if (wanted->source == FROM_STREAM)
    *out =
        any_pointer(kTVMFFIOpaquePtr, self->cuda ? self->cuda->native_stream(call->stream) : NULL);
  return OD_OK;
}

typedef struct invocation {
  const kernel *kernel;
  od_compute *call;
  TVMFFIAny values[MAX_ARGUMENTS];
} invocation;

static od_status invoke(invocation *self) {
  const section *source = self->kernel->section;
  TVMFFIAny result = {0};
  backend services;
  backend_begin(&services, self->kernel, self->call);
  od_status status = backend_end(&services, source->runtime->call(source->function, self->values,
                                                                  self->kernel->count, &result));
  if (object_in(result)) source->runtime->release(object_in(result));
  return status;
}

static od_status invoke_on_stream(void *untyped) {
  invocation *self = untyped;
  const runtime *api = self->kernel->section->runtime;
  const od_cuda *cuda = self->kernel->cuda;
  void *earlier = NULL;
  OD_TRY(runtime_check(api, api->set_stream(kDLCUDA, cuda->ordinal,
                                            cuda->native_stream(self->call->stream), &earlier)));
  od_status status = invoke(self);
  od_status_free(runtime_check(api, api->set_stream(kDLCUDA, cuda->ordinal, earlier, NULL)));
  return status;
}

od_status kernel_compute(void *untyped, od_compute *call) {
  const kernel *self = untyped;
  invocation made;
  made.kernel = self;
  made.call = call;
  od_status status = OD_OK;
  int count = 0;
  for (; !status && count < self->count; count++)
    status = make_value(self, call, &self->arguments[count], &made.values[count]);
  if (!status)
    status = self->cuda ? self->cuda->with_context(call->stream, invoke_on_stream, &made)
                        : invoke(&made);
  for (int i = 0; i < count; i++) {
    if (object_in(made.values[i])) self->section->runtime->release(object_in(made.values[i]));
  }
  return status;
}
