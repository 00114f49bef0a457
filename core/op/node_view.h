// The od_node that shape functions and Create_fns are handed, and the running of shape functions.
#ifndef CORE_OP_NODE_VIEW_H_
#define CORE_OP_NODE_VIEW_H_

#include "core/op/node.h"

typedef struct node_view {
  od_node visible;
  const bound_node *node;
  owner *owner;  // The plugin whose callback this view is for.
  // The real inputs, if a call is about to be computed; otherwise null.
  const od_tensor *const *tensors;
  od_shape *inferred;        // Where a shape function's results go; null in a Create_fn.
  const od_shape *declared;  // The output shapes that the signature gives; or null.
  arena *memory;             // A shape function's; or the kernel's, which outlives a Create_fn.
  od_status first_error;     // From the first request that could not be met.
  bool lacked_a_value;       // The callback asked for the value of an input that is not a constant.
  bool declared_a_fault;
  uint64_t values_read;  // As in bound_node.
} node_view;

node_view node_view_for_create(const bound_node *self, owner *callee, od_stream *stream);

// The outcome of a callback, given what owner_call returned. The view's own error comes first,
// since that is the cause.
OD_MUST_USE od_status node_view_finish(node_view *view, od_status callback_status);

// Sets the node's output shapes from what it knows of its inputs.
OD_MUST_USE od_status node_infer_shapes(arena *memory, bound_node *self);

// Runs the shape function on real inputs. Gives the output shapes, in `memory`, and whether they
// depend on the elements of an input that is not a constant.
OD_MUST_USE od_status node_shapes_for(const bound_node *self, const od_tensor *const *tensors,
                                      arena *memory, const od_shape **out_shapes,
                                      bool *out_read_a_value);

// Entries of the host table.
const od_attr *host_node_attr(od_node *visible, const char *name, od_attr_kind kind);
const od_schema *host_node_schema(od_node *visible);
bool host_node_has_input(od_node *visible, int64_t index);
od_shape host_node_input_shape(od_node *visible, int64_t index);
const od_tensor *host_node_input_value(od_node *visible, int64_t index);
od_shape host_node_output_shape(od_node *visible, int64_t index);
od_status host_node_set_output_shape(od_node *visible, int64_t index, od_shape shape);
od_status host_node_declare_fault(od_node *visible, od_code code, const char *message,
                                  uint32_t *out_fault);
od_status host_node_pack(od_node *visible, int64_t input, uint64_t bytes, od_pack_fn pack,
                         void *user_data, const void **out_packed);
const void *host_node_extension(od_node *visible, const char *name, uint32_t revision);
od_status host_node_share_resource(od_node *visible, const char *name, const od_object_type *type,
                                   void *object, od_tensor **out_tensor);

#endif  // CORE_OP_NODE_VIEW_H_
