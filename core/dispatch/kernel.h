// A kernel: what a Create_fn made for one node, and how its inputs and outputs are to be placed.
// It is immutable but for its memo, so any number of calls can share it, and it pins its plugin and
// its op's.
#ifndef CORE_DISPATCH_KERNEL_H_
#define CORE_DISPATCH_KERNEL_H_

#include <pthread.h>

#include "core/dispatch/shape_memo.h"
#include "core/loader/registry.h"

typedef struct kernel_input {
  od_stream *stream;    // Where it must be, unless it `stays`.
  bool stays;           // The kernel takes it wherever it is.
  bool in_host_memory;  // By the kernel's declaration.
  bool may_be_strided;
  bool may_be_overwritten;  // The first output may be given its memory.
} kernel_input;

typedef struct kernel {
  od_compute_fn compute;
  void *state;
  od_context *context;  // The kernel's owner keeps it alive.
  od_stream *stream;    // Null for the CPU.
  // Held during compute: the stream's lock, the kernel's own, or none.
  pthread_mutex_t *stream_lock;
  pthread_mutex_t *own_lock;
  bool sets_outputs;
  bool takes_objects;
  bool is_for_any_device;
  // It runs on the CPU with no lock, reads numbers, and writes one output of numbers.
  bool is_simple;
  uint64_t settled_key;  // The layout of that output, if the shapes are settled; or zero.
  shape_memo memo;
  bound_node node;
  kernel_input *inputs;
  od_stream **output_streams;
  const kernel_row *row;
  uint64_t generation;  // Of the op's rows, when this one was chosen.
  od_kernel_choice choice;
} kernel;

// Runs the row's Create_fn. The kernel lives in `memory`, as does the node, and is destroyed with
// it. UNIMPLEMENTED means that the row declined.
OD_MUST_USE od_status kernel_create(od_context *context, arena *memory, const kernel_row *row,
                                    const bound_node *bound, od_stream *stream,
                                    kernel **out_kernel);

// Whether the kernel can read the tensor as it is.
static inline bool kernel_accepts(const kernel_input *input, const od_tensor *tensor) {
  return (input->stays || tensor->stream == input->stream) &&
         (tensor->flags & OD_TENSOR_CONTIGUOUS || input->may_be_strided);
}

// Where to move a tensor that it cannot.
static inline od_stream *kernel_input_place(const kernel_input *input, const od_tensor *tensor) {
  return input->stays ? tensor->stream : input->stream;
}

static inline od_status kernel_error(const kernel *self, od_status status) {
  return status ? node_error(self->node.name, self->node.op->schema.name, status) : OD_OK;
}

#endif  // CORE_DISPATCH_KERNEL_H_
