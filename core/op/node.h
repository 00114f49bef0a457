// Ops and nodes. A node is one use of an op, with its attributes, its dtypes and what is known of
// its shapes. Binding makes a node from an op.
#ifndef CORE_OP_NODE_H_
#define CORE_OP_NODE_H_

#include "core/base/owner.h"
#include "opdock/inspect.h"

// The ops that give a graph its structure have no kernels: the planner knows them by role.
typedef enum op_role {
  ROLE_COMPUTE,
  ROLE_PLACEHOLDER,
  ROLE_PLACEHOLDER_WITH_DEFAULT,
  ROLE_CONST,
  ROLE_NO_OP,
  ROLE_CONTROL_TRIGGER,
  ROLE_SWITCH,
  ROLE_MERGE,
  ROLE_ENTER,
  ROLE_EXIT,
  ROLE_NEXT_ITERATION,
  ROLE_LOOP_COND,
  ROLE_CALL,  // This and the rest call functions.
  ROLE_IF,
  ROLE_CASE,
  ROLE_WHILE
} op_role;

// Immutable once registered, and owned by its plugin.
typedef struct op {
  od_schema schema;
  od_shape_fn shape;
  od_fuse_fn rewrite;
  void *user_data;
  owner *owner;
  op_role role;
  uint32_t abi_minor;    // Of the headers that its definition was built with.
  bool has_shapes;       // In its signature.
  uint64_t input_flags;  // The OD_ARG_* flags that any input has.
} op;

// All of it lives in the arena that it was bound in.
typedef struct bound_node {
  const op *op;
  // For an eager call it is the same pointer as the schema's name, which is how such a node is
  // recognised.
  const char *name;
  const char *label;
  od_attr *attrs;  // In the schema's order.
  int64_t input_count;
  int64_t output_count;
  od_tensor_spec *inputs;
  const bool *is_absent;  // For each input: it is optional, and left out. Null if none is.
  od_dtype *input_dtypes;
  od_dtype *output_dtypes;
  od_shape *output_shapes;
  // The shape function has seen all that it could ask for, and need not run again.
  bool shapes_are_final;
  uint64_t
      values_read;  // By the shape function: a bit for each input, and the last for all later ones.
  struct od_store *store;  // Null for a node that will not run.
} bound_node;

static inline bool node_has_input(const bound_node *self, int64_t index) {
  return !self->is_absent || !self->is_absent[index];
}

static inline uint64_t input_bit(int64_t index) { return UINT64_C(1) << (index < 63 ? index : 63); }

static inline bool node_shapes_read_value(const bound_node *self, int64_t index) {
  return self->values_read & input_bit(index);
}

// The first dtype of the node's attributes or arguments that code which was built for this minor
// version of the ABI does not know; or OD_DTYPE_UNKNOWN.
od_dtype node_newer_dtype(const bound_node *self, uint32_t abi_minor);

// Checks the attributes and inputs against the schema, and fills in inferred and default
// attributes. `attrs` come from attrs_copy. They, `name`, and the shapes and values of `inputs`
// must outlive the node. Output shapes are left unknown.
//
// An input whose dtype is OD_DTYPE_ABSENT is left out, and so are optional ones past `input_count`.
OD_MUST_USE od_status node_bind(arena *memory, const op *definition, const char *name,
                                const od_attr *attrs, int64_t attr_count,
                                const od_tensor_spec *inputs, int64_t input_count,
                                bound_node *out_node);

// Binds the attributes alone, for od_context_explain. If one remains open, it has kind zero and
// `*out_is_complete` is false. Then only the node's attributes and label may be read.
OD_MUST_USE od_status node_bind_attrs(arena *memory, const op *definition, const od_attr *attrs,
                                      int64_t attr_count, bound_node *out_node,
                                      bool *out_is_complete);

// An importer puts this attribute on a node whose op had no definition yet, so that it had to
// number the outputs itself. It lists the "ARGUMENT:INDEX" that each of those numbers stands for.
#define OUTPUT_ARGS_ATTR "_output_args"

// `*items` has one item for each of the node's outputs. If `note` is such an attribute, the array
// is replaced by one in the importer's numbering.
OD_MUST_USE od_status node_renumber_outputs(arena *memory, const bound_node *self,
                                            const od_attr *note, size_t item_bytes, void **items,
                                            int64_t *count);

// Null if the op has no such attribute.
const od_attr *node_attr(const bound_node *self, const char *name);

// How many tensors the argument stands for.
int64_t node_arg_length(const bound_node *self, const od_arg_schema *arg);

// Says which node an error is from. Consumes `status`; success passes through.
OD_MUST_USE od_status node_error(const char *name, const char *op_name, od_status status);

#endif  // CORE_OP_NODE_H_
