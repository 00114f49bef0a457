#include "plugins/gpu_common/movement.h"

#include <inttypes.h>

#include "opdock/sdk/gather.h"
#include "plugins/gpu_common/integers.h"

// A tile of a thinner matrix would be mostly empty.
enum { SHORTEST_TILED_SIDE = 8 };

static od_status require_depth(int64_t depth) {
  if (depth <= GPU_GATHER_MAX_DEPTH) return OD_OK;
  return od_errorf(OD_UNIMPLEMENTED,
                   "indices has %" PRId64 " coordinates, but the kernel takes at most %d", depth,
                   GPU_GATHER_MAX_DEPTH);
}

od_status gpu_gather_read(od_node *node, gpu_gather *out) {
  *out = (gpu_gather){.takes_coordinates = strcmp(node->op, "GatherNd") == 0,
                      .batch_dims = node->input_count > 2 ? od_node_int(node, "batch_dims") : 0};
  if (out->takes_coordinates) {
    const od_shape indices = od_node_input_shape(node, 1);
    bool ignores_bad_indices;
    if (indices.rank > 0) OD_TRY(require_depth(indices.dims[indices.rank - 1]));
    OD_TRY(od_gather_nd_read_policy(node, &ignores_bad_indices));
    if (ignores_bad_indices) return OD_OK;
  }
  return od_node_declare_fault(node, OD_INVALID_ARGUMENT,
                               "an element of indices is outside the gathered axis of params",
                               &out->fault);
}

static od_status plan_coordinates(od_shape params, od_shape indices, gpu_gather_plan *out) {
  od_gather_nd gather;
  OD_TRY(od_gather_nd_resolve(params, indices, &gather));
  OD_TRY(require_depth(gather.depth));
  out->outer = 1;
  out->limit = (uint32_t)od_shape_product(params, 0, gather.depth);
  out->picks = (uint32_t)gather.picks;
  out->inner = (uint32_t)gather.inner;
  out->depth = (uint32_t)gather.depth;
  for (int64_t axis = 0; axis < gather.depth; axis++) out->dims[axis] = (uint32_t)params.dims[axis];
  return OD_OK;
}

od_status gpu_plan_gather(const gpu_gather *op, const od_compute *call, gpu_gather_plan *out) {
  const od_shape params = od_tensor_shape(call->inputs[0]);
  const od_shape indices = od_tensor_shape(call->inputs[1]);
  *out = (gpu_gather_plan){.count = (uint32_t)call->outputs[0]->count, .fault = op->fault};
  if (op->takes_coordinates) return plan_coordinates(params, indices, out);
  const int64_t axis = call->input_count > 2 ? od_tensor_int(call->inputs[2], 0) : 0;
  od_gather gather;
  OD_TRY(od_gather_resolve(params, indices, axis, op->batch_dims, &gather));
  out->outer = (uint32_t)gather.outer;
  out->limit = out->dims[0] = (uint32_t)gather.limit;
  out->picks = (uint32_t)gather.picks;
  out->inner = (uint32_t)gather.inner;
  out->depth = 1;
  return OD_OK;
}

gpu_one_hot_plan gpu_plan_one_hot(int64_t axis, const od_compute *call) {
  const od_tensor *output = call->outputs[0];
  if (axis < 0) axis = output->rank - 1;
  return (gpu_one_hot_plan){
      (uint32_t)output->count, (uint32_t)output->dims[axis],
      (uint32_t)od_shape_product(od_tensor_shape(output), axis + 1, output->rank)};
}

// A negative number keeps the whole side.
static uint32_t band_width(const od_tensor *given, int64_t side) {
  const int64_t width = od_tensor_int(given, 0);
  return (uint32_t)(width < 0 ? side : min_int(width, side));
}

gpu_band_plan gpu_plan_band(const od_compute *call) {
  const od_tensor *input = call->inputs[0];
  const int64_t rows = input->dims[input->rank - 2], columns = input->dims[input->rank - 1];
  return (gpu_band_plan){(uint32_t)input->count, (uint32_t)rows, (uint32_t)columns,
                         band_width(call->inputs[1], rows), band_width(call->inputs[2], columns)};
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
