// Applies the shapes of an op's signature to a node: checks the inputs, and gives the outputs'.
#ifndef CORE_OP_SIGNATURE_SHAPES_H_
#define CORE_OP_SIGNATURE_SHAPES_H_

#include "core/op/node.h"

// `tensors` are the real inputs; or null, to go by as much as the node knows of them. An output
// that has no shape in the signature is left as it is. The dims are in `memory`.
OD_MUST_USE od_status apply_signature_shapes(const bound_node *node,
                                             const od_tensor *const *tensors, arena *memory,
                                             od_shape *output_shapes);

#endif  // CORE_OP_SIGNATURE_SHAPES_H_
