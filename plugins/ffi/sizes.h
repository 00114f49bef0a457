// Checks a use of an op against its shapes, and works out its outputs and scalar arguments.
#ifndef PLUGINS_FFI_SIZES_H_
#define PLUGINS_FFI_SIZES_H_

#include "opdock/sdk/dims.h"
#include "plugins/ffi/binding.h"

typedef struct op_sizes {
  quantity variables[MAX_VARIABLES];  // For a whole shape, its number of elements.
  od_dims shapes[MAX_VARIABLES];
  c_value scalars[MAX_PARAMETERS];  // The arguments that are not tensors, as far as they are known.
} op_sizes;

// By parameter: `real` or `integer`, as its type says.
void sizes_read_attrs(const binding *self, od_node *node, c_value *out_attrs);

// The shapes may be partly known.
od_status sizes_resolve(const binding *self, const c_value *attrs, const od_shape *inputs,
                        op_sizes *out);

// The op's shape function. `user_data` is the binding.
od_status sizes_infer_shapes(void *user_data, od_node *node);

#endif  // PLUGINS_FFI_SIZES_H_
