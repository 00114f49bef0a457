// One call of a kernel. Calls by name, prepared ops and sessions all go through kernel_run, which
// tries the fast path (fast_path.h) and otherwise takes the general routine (call.c).
#ifndef CORE_DISPATCH_CALL_H_
#define CORE_DISPATCH_CALL_H_

#include "core/dispatch/kernel.h"
#include "core/dispatch/run_watch.h"
#include "core/tensor/recycler.h"

// What only some callers have. All zeros is a call by name.
typedef struct call_options {
  // For prepared ops, whose callers may pass anything.
  bool checks_inputs;
  const od_tensor *const *constants;  // For each input: the tensor that it must be, or null.

  // For sessions.
  recycler *recycler;
  const run_watch *run;
  const bool *is_last_use;  // For each input: the caller drops its reference after this call.
  // Given with `is_last_use`. If the call takes over one of those references for its first output,
  // it stores the input's index here.
  int64_t *taken_input;
  // Gives input `index` contiguous and on `stream`, borrowed. By default the call makes a copy.
  od_status (*move_input)(const struct call_options *self, int64_t index, od_stream *stream,
                          const od_tensor **out_tensor);
} call_options;

// The state of a call. Its head is what the plugin sees.
typedef struct kernel_call {
  od_compute visible;
  const kernel *kernel;
  const call_options *options;
  const bool *is_last_use;  // Null if the kernel may take no input.
  scratch_stack *scratch;   // Taken on first use.
  // Null on the fast path.
  struct general_call *general;
  od_status task_error;  // The first exception from a parallel task.
} kernel_call;

// What only the general routine needs.
typedef struct general_call {
  arena memory;  // Lasts until the call ends.
  const od_shape *output_shapes;
  od_tensor *const *given_outputs;       // Null if the caller gave none.
  const od_tensor *const *given_inputs;  // As the caller gave them, before any was moved.
  pointer_list written_strings;          // The string tensors that the kernel was given to write.
  bool has_work;
} general_call;

static inline kernel_call call_begin(const kernel *self, const od_tensor *const *inputs,
                                     od_tensor **outputs, const call_options *options) {
  return (kernel_call){.visible = {.struct_size = sizeof(od_compute),
                                   .host = self->host,
                                   .inputs = inputs,
                                   .outputs = outputs,
                                   .input_count = self->node.input_count,
                                   .output_count = self->node.output_count,
                                   .stream = self->stream},
                       .kernel = self,
                       .options = options,
                       .is_last_use = options->is_last_use,
                       .scratch = NULL,
                       .general = NULL,
                       .task_error = OD_OK};
}

static inline void call_end(kernel_call *call) {
  if (__builtin_expect(!call->scratch, true)) return;
  scratch_put_back(&call->kernel->dispatcher->scratch, call->scratch);
}

// Whether a kernel is called even if all its outputs are empty.
static inline bool kernel_always_has_work(const kernel *self) {
  return !self->node.output_count || self->writes_inputs ||
         self->node.op->schema.flags & OD_OP_STATEFUL;
}

// The general routine. It has the contract of kernel_run.
OD_MUST_USE od_status call_in_general(const kernel *self, const od_tensor *const *inputs,
                                      od_tensor **outputs, const call_options *options);

// Fails unless the inputs have the dtypes and shapes that the node allows.
OD_MUST_USE od_status call_check_inputs(const bound_node *node, const od_tensor *const *inputs);

// Fills a null output with a new tensor.
OD_MUST_USE od_status call_allocate_output(kernel_call *call, int64_t index, od_shape shape);

// Whether nothing will see the input again after this call, so that the kernel may change it.
static inline bool call_owns_input(const kernel_call *call, int64_t index) {
  return call->is_last_use && call->is_last_use[index] && call->visible.inputs[index] &&
         tensor_is_exclusive(call->visible.inputs[index]);
}

// ---- compute.c

// Runs the plugin's `compute` under the kernel's lock and its plugin's guard, and finishes its
// outputs. `visible` is the head of a kernel_call. It has the type of a `compute`, so that the fast
// path calls either in the same way.
OD_MUST_USE od_status call_compute(void *unused, od_compute *visible);

// Notes that the kernel may write to the tensor, if it holds strings.
OD_MUST_USE od_status call_note_writable(kernel_call *call, od_tensor *tensor);

#endif  // CORE_DISPATCH_CALL_H_
