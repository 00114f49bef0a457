// One call of a kernel: output shapes, output memory, compute, and what the kernel may ask for.
#ifndef CORE_DISPATCH_CALL_H_
#define CORE_DISPATCH_CALL_H_

#include "core/context.h"
#include "core/dispatch/kernel.h"
#include "core/dispatch/run_watch.h"
#include "core/op/node_view.h"
#include "core/tensor/recycler.h"

// What only some callers have. Each may be null.
typedef struct call_extras {
  recycler *recycler;
  const bool *is_last_use;  // For each input: the caller drops its reference after this call.
  const run_watch *run;
  od_tensor *const *destinations;  // For each output: null, or a tensor to compute straight into.
} call_extras;

typedef struct kernel_call {
  od_compute visible;
  const kernel *kernel;
  const od_shape *output_shapes;  // Null if they are those of the outputs, which all exist.
  const call_extras *extras;
  scratch_stack *scratch;  // Taken on first use.
} kernel_call;

extern const call_extras no_call_extras;

static inline kernel_call call_begin(const kernel *self, const od_tensor *const *inputs,
                                     od_tensor **outputs, const call_extras *extras) {
  return (kernel_call){.visible = {.struct_size = sizeof(od_compute),
                                   .host = &host_table,
                                   .inputs = inputs,
                                   .outputs = outputs,
                                   .input_count = self->node.input_count,
                                   .output_count = self->node.output_count,
                                   .stream = self->stream},
                       .kernel = self,
                       .output_shapes = NULL,
                       .extras = extras,
                       .scratch = NULL};
}

static inline void call_end(kernel_call *call) {
  if (call->scratch) scratch_put_back(&call->kernel->context->scratch, call->scratch);
}

// The layout of the output if the call needs nothing but that memory and call_compute; else zero.
static inline uint64_t kernel_simple_output(const kernel *self, const od_tensor *const *inputs) {
  if (!self->is_simple) return 0;
  uint64_t key = self->settled_key;
  if (key) {
    for (int64_t i = 0; i < self->node.input_count; i++) {
      if (!tensor_core(inputs[i])->layout_key) return 0;
    }
  } else if (!shape_memo_find_keys(&self->memo, inputs, 1, &key)) {
    return 0;
  }
  return key;
}

// Runs a kernel that needs no lock on inputs that it accepts, into outputs that exist.
static inline od_status call_compute(const kernel *self, const od_tensor *const *inputs,
                                     od_tensor **outputs, const call_extras *extras) {
  kernel_call call = call_begin(self, inputs, outputs, extras);
  od_status status = self->compute(self->state, &call.visible);
  call_end(&call);
  return status ? kernel_error(self, adopt_status(status)) : OD_OK;
}

// Whether there is something to compute for such an output.
static inline bool kernel_has_work(const kernel *self, const od_tensor *output) {
  return output->count || self->node.op->schema.flags & OD_OP_STATEFUL;
}

// Allocates the output that kernel_simple_output gave, and computes it. On failure it is null.
static inline od_status kernel_invoke_simply(const kernel *self, const od_tensor *const *inputs,
                                             uint64_t key, od_tensor **output) {
  *output = NULL;
  od_status status = kernel_error(self, tensor_allocate_keyed(key, output));
  if (!status && kernel_has_work(self, *output)) {
    status = call_compute(self, inputs, output, &no_call_extras);
  }
  if (!status) return OD_OK;
  od_tensor_release(*output);
  *output = NULL;
  return status;
}

// Runs the kernel on inputs that it accepts and that fit its node. On success `outputs` holds new
// references, and on failure nulls. The error names the node.
OD_MUST_USE od_status kernel_invoke(const kernel *self, const od_tensor *const *inputs,
                                    od_tensor **outputs, const call_extras *extras);

// The same, after moving the inputs that the kernel does not accept as they are.
OD_MUST_USE od_status kernel_stage_and_invoke(const kernel *self, const od_tensor *const *inputs,
                                              od_tensor **outputs, const call_extras *extras);

// Entries of the host table.
od_shape host_compute_output_shape(od_compute *visible, int64_t index);
od_status host_compute_allocate_output(od_compute *visible, int64_t index, od_shape shape);
od_status host_compute_set_output(od_compute *visible, int64_t index, const od_tensor *tensor);
od_status host_compute_view_output(od_compute *visible, int64_t index, const od_tensor *source,
                                   int64_t first, od_shape shape);
od_tensor *host_compute_take_input(od_compute *visible, int64_t index);
od_status host_compute_scratch(od_compute *visible, uint64_t bytes, void **out_memory);
int64_t host_compute_thread_count(od_compute *visible);
od_status host_compute_parallel_for(od_compute *visible, int64_t count, int64_t grain,
                                    uint64_t scratch_bytes, od_task_fn task, void *user_data);
od_status host_compute_check_cancelled(od_compute *visible);
od_status host_compute_borrow(od_compute *visible, const od_borrowed *borrowed,
                              od_tensor **out_tensor);
od_status host_compute_wrap_object(od_compute *visible, od_dtype dtype, const od_object_type *type,
                                   void *object, od_tensor **out_tensor);

// Shared by the two halves of the implementation.
OD_MUST_USE od_status call_allocate_output(kernel_call *call, int64_t index, od_shape shape);
bool call_owns_input(const kernel_call *call, int64_t index);

#endif  // CORE_DISPATCH_CALL_H_
