#include "plugins/gpu_common/movement.h"

// A tile of a thinner matrix would be mostly empty.
enum { SHORTEST_TILED_SIDE = 8 };

od_status gpu_gather_read(od_node *node, gpu_gather *out) {
  const bool has_axis = node->input_count > 2;
  out->batch_dims = has_axis ? od_node_int(node, "batch_dims") : 0;
  return od_node_declare_fault(node, OD_INVALID_ARGUMENT,
                               "an element of indices is outside the gathered axis of params",
                               &out->fault);
}

od_status gpu_gather_plan(const gpu_gather *op, const od_compute *call, od_gather *out) {
  const int64_t axis = call->input_count > 2 ? od_tensor_int(call->inputs[2], 0) : 0;
  return od_gather_resolve(od_tensor_shape(call->inputs[0]), od_tensor_shape(call->inputs[1]), axis,
                           op->batch_dims, out);
}

int64_t gpu_transposed_axis(const od_loops *loops) {
  const int64_t source_step = od_loops_inner_stride(loops, OD_COPY_SOURCE);
  if (od_loops_inner_stride(loops, OD_COPY_TARGET) != 1 || source_step <= 1) return -1;
  if (od_loops_inner_size(loops) < SHORTEST_TILED_SIDE) return -1;
  for (int64_t axis = 0; axis < loops->rank - 1; axis++) {
    if (loops->strides[axis][OD_COPY_SOURCE] == 1 && loops->dims[axis] >= SHORTEST_TILED_SIDE)
      return axis;
  }
  return -1;
}
