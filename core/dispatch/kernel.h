// A kernel: what a Create_fn made for one node, and where its inputs and outputs must be.
//
// It is immutable apart from its shape cache and `next`, so any number of calls can share it. It
// keeps its own plugin mapped, and the plugin that defines its op.
#ifndef CORE_DISPATCH_KERNEL_H_
#define CORE_DISPATCH_KERNEL_H_

#include "core/dispatch/dispatcher.h"
#include "core/dispatch/shape_cache.h"

typedef struct kernel_input {
  od_stream *stream;    // Where it must be, unless it `stays`.
  bool stays;           // The kernel takes it wherever it is.
  bool in_host_memory;  // By the kernel's declaration.
  bool may_be_strided;
  bool may_be_strided_on_device;
  bool is_mutable;
  bool may_be_overwritten;  // The first output may be given its memory.
} kernel_input;

// Which copy of the fast path a kernel's calls take. The first two have one output, inputs that are
// only read and always present, and no need of alignment.
typedef enum kernel_form { FORM_ANY, FORM_UNARY, FORM_BINARY } kernel_form;

// The kernel that a rule gives to calls with these input shapes. For a fused kernel it is null, and
// the unfused steps run.
typedef struct shape_pin {
  const od_shape *shapes;
  const struct kernel *kernel;
  const struct shape_pin *next;
} shape_pin;

typedef struct kernel {
  kernel_form form;
  // What the fast path calls: the plugin's `compute` itself if that needs neither a lock nor a
  // guard, and otherwise call_compute. Null if the kernel has no fast path.
  od_compute_fn fast_compute;
  void *state;  // What the Create_fn returned.
  // If every shape is final: the layout keys of the inputs, and then of the outputs. Otherwise
  // null.
  const uint64_t *layout_keys;
  const od_host *host;
  kernel_input *inputs;
  shape_cache shapes;
  bound_node node;

  dispatcher *dispatcher;  // The kernel's holder keeps it alive.
  const kernel_entry *entry;
  od_stream *stream;  // Null for the CPU.
  od_stream **output_streams;
  bool locks_stream;  // During `compute`. Otherwise it takes `own_lock`, if it has one.
  mutex *own_lock;
  bool sets_outputs;
  bool takes_objects;
  bool is_for_any_device;
  bool may_fault;  // It declared an error that the device may raise later.
  bool writes_inputs;
  bool is_observed;
  bool is_isolated;
  od_kernel_choice choice;
  const shape_pin *pins;               // Only if the node's shapes are not all known.
  const struct observed_group *group;  // Of a fused kernel that is observed.
  const struct kernel *failed;         // The isolated kernel whose failed calls it takes; or null.
  // If it needs alignment or is isolated, and has no state: one for each next_reason.
  _Atomic(struct next_kernel *) *next;
} kernel;

typedef struct next_kernel {
  const kernel *kernel;  // Null if the device has no other.
  arena memory;          // Holds all of this.
} next_kernel;

// Runs the entry's Create_fn. The kernel lives in `memory`, as the node does, and is destroyed with
// it. UNIMPLEMENTED means that the Create_fn declined.
OD_MUST_USE od_status kernel_create(dispatcher *source, arena *memory, const kernel_entry *entry,
                                    const bound_node *bound, od_stream *stream,
                                    kernel **out_kernel);

// A kernel for `bound` that computes with the state of `original`, under the same lock. `original`
// was made for the same node with unknown shapes, and must outlive `memory`.
OD_MUST_USE od_status kernel_specialize(const kernel *original, arena *memory,
                                        const bound_node *bound, kernel **out_kernel);

// Whether the op's kernels may keep state from call to call. An op that only names or reads a
// store's resources has its state in the store.
static inline bool op_may_hold_state(const op *definition) {
  return (definition->schema.flags & (OD_OP_STATEFUL | OD_OP_READS_STORE_ONLY)) == OD_OP_STATEFUL;
}

// The pin that the inputs' shapes match; or null.
const shape_pin *kernel_find_pin(const kernel *self, const od_tensor *const *inputs);

// Adds one, with a copy of the shapes, which are one for each input and may be partly known.
OD_MUST_USE od_status kernel_add_pin(kernel *self, arena *memory, const od_shape *shapes,
                                     const kernel *pinned);

static inline owner *kernel_owner(const kernel *self) { return &self->entry->plugin->owner; }

// Names the node in an error, which it consumes. Success passes through.
static inline od_status kernel_error(const kernel *self, od_status status) {
  return status ? node_error(self->node.name, self->node.op->schema.name, status) : OD_OK;
}

#endif  // CORE_DISPATCH_KERNEL_H_
