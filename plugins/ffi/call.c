#include "plugins/ffi/call.h"

#include "opdock/sdk/lock.h"
#include "opdock/sdk/state.h"
#include "plugins/ffi/sizes.h"

enum { ELEMENTS_PER_TASK = 1 << 11, ELEMENTS_PER_POLL = 1 << 18 };

// One for the process, because a library's state is shared by all its ops and by every context.
static od_lock unsafe_calls = OD_LOCK_INIT;

typedef struct bound_kernel {
  binding *binding;
  c_value attrs[MAX_PARAMETERS];
} bound_kernel;

typedef struct call_job {
  binding *binding;
  const c_value *scalars;
  char *tensors[MAX_PARAMETERS];  // By parameter.
  char *results;                  // Null unless the returned value is an output.
  int64_t first;                  // Of the elements that are being done.
  int64_t status;                 // The first that was not zero.
} call_job;

od_status call_create(void *user_data, od_node *node, void **out_kernel) {
  bound_kernel kernel = {.binding = user_data};
  sizes_read_attrs(kernel.binding, node, kernel.attrs);
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

// A function of whole buffers is called once, for element zero.
static void call_for_element(call_job *job, int64_t element) {
  binding *self = job->binding;
  c_value copies[MAX_PARAMETERS], returned = {0};
  void *pointers[MAX_PARAMETERS], *arguments[MAX_PARAMETERS];
  for (int i = 0; i < self->c.count; i++) {
    const declaration *declared = &self->c.parameters[i];
    if (self->arguments[i].source == FROM_TENSOR) {
      pointers[i] = element ? job->tensors[i] + (uint64_t)element * od_dtype_size(declared->dtype)
                            : job->tensors[i];
      // libffi leaves it to its caller to copy what is passed by value.
      if (!declared->is_pointer) {
        // NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): place_tensor has set each.
        pointers[i] = memcpy(&copies[i], pointers[i], od_dtype_size(declared->dtype));
      }
    } else {
      copies[i] = job->scalars[i];  // The function may write to one that it takes by pointer.
      pointers[i] = self->arguments[i].source == FROM_NULL ? NULL : &copies[i];
    }
    arguments[i] = declared->is_pointer ? &pointers[i] : pointers[i];
  }
  ffi_call(&self->interface, self->function, &returned, arguments);
  const od_dtype dtype = self->c.function.dtype;
  if (job->results) {
    store_returned(dtype, &returned, job->results + (uint64_t)element * od_dtype_size(dtype));
  } else if (self->returns == RETURNS_STATUS) {
    job->status =
        od_dtype_size(dtype) < sizeof(ffi_arg) ? (ffi_sarg)returned.widened : returned.integer;
  }
}

// The commonest functions are called directly, which saves libffi's cost for each element.
static bool is_unary(const call_job *job, od_dtype dtype) {
  const prototype *c = &job->binding->c;
  return job->results && job->binding->input_count == 1 && c->count == 1 &&
         c->function.dtype == dtype && c->parameters[0].dtype == dtype &&
         !c->parameters[0].is_pointer;
}

static void call_range(void *user_data, int64_t begin, int64_t end, int64_t worker, void *scratch) {
  (void)worker, (void)scratch;
  call_job *job = user_data;
  begin += job->first, end += job->first;
  if (is_unary(job, OD_FLOAT32)) {
    float (*function)(float) = (float (*)(float))job->binding->function;
    const float *x = (const float *)job->tensors[0];
    for (int64_t i = begin; i < end; i++) ((float *)job->results)[i] = function(x[i]);
  } else if (is_unary(job, OD_FLOAT64)) {
    double (*function)(double) = (double (*)(double))job->binding->function;
    const double *x = (const double *)job->tensors[0];
    for (int64_t i = begin; i < end; i++) ((double *)job->results)[i] = function(x[i]);
  } else {
    for (int64_t i = begin; i < end && !job->status; i++) call_for_element(job, i);
  }
}

// Outputs start as zeros, or as the input of the same parameter. An input that the function is not
// declared to leave alone is copied, unless it is mut. An absent input is a null pointer.
static od_status place_tensor(call_job *job, int parameter, od_compute *call) {
  const argument *mapped = &job->binding->arguments[parameter];
  const declaration *declared = &job->binding->c.parameters[parameter];
  const od_tensor *input = mapped->input < 0 ? NULL : call->inputs[mapped->input];
  void *memory = NULL;
  if (mapped->output >= 0) {
    memory = call->outputs[mapped->output]->data;
    if (!input) memset(memory, 0, od_tensor_bytes(call->outputs[mapped->output]));
  } else if (input && input->count && declared->is_pointer && !declared->is_const &&
             !mapped->is_mutable) {
    OD_TRY(od_compute_scratch(call, od_tensor_bytes(input), &memory));
  }
  if (input && memory) memcpy(memory, input->data, od_tensor_bytes(input));
  job->tensors[parameter] = input && !memory ? input->data : memory;
  return OD_OK;
}

static od_status call_elements(call_job *job, int64_t count, od_compute *call) {
  const binding *self = job->binding;
  if (self->is_thread_safe && self->returns != RETURNS_STATUS) {
    return od_compute_parallel_for(call, count, ELEMENTS_PER_TASK, 0, call_range, job);
  }
  if (!self->is_thread_safe)
    OD_TRY(od_status_prefix(od_lock_acquire(&unsafe_calls), "the lock of the C libraries"));
  call_range(job, 0, count, 0, NULL);
  if (!self->is_thread_safe) od_lock_release(&unsafe_calls);
  if (!job->status) return OD_OK;
  return od_errorf(OD_UNKNOWN, "%s returned the status %lld", self->c.function.name.text,
                   (long long)job->status);
}

od_status call_compute(void *kernel, od_compute *call) {
  const bound_kernel *bound = kernel;
  binding *self = bound->binding;
  od_shape shapes[MAX_PARAMETERS];
  op_sizes sizes;
  for (int i = 0; i < self->input_count; i++) {
    shapes[i] = call->inputs[i] ? od_tensor_shape(call->inputs[i]) : od_shape_unknown();
  }
  OD_TRY(sizes_resolve(self, bound->attrs, shapes, &sizes));
  call_job job = {.binding = self,
                  .scalars = sizes.scalars,
                  .results = self->returns == RETURNS_VALUE ? call->outputs[0]->data : NULL};
  for (int i = 0; i < self->c.count; i++) OD_TRY(place_tensor(&job, i, call));
  const int64_t count = self->is_elementwise ? call->outputs[0]->count : 1;
  for (; job.first < count; job.first += ELEMENTS_PER_POLL) {
    if (job.first) OD_TRY(od_compute_check_cancelled(call));
    const int64_t left = count - job.first;
    OD_TRY(call_elements(&job, left < ELEMENTS_PER_POLL ? left : ELEMENTS_PER_POLL, call));
  }
  return OD_OK;
}
