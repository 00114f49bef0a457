#include "plugins/gpu_common/transformer.h"

#include <math.h>

#include "opdock/sdk/dims.h"
#include "plugins/gpu_common/integers.h"

enum { ATTENTION_RANK = 4, AXIS_LAST = ATTENTION_RANK - 1 };

od_status gpu_rotary_read(od_node *node, gpu_rotary *out) {
  *out = (gpu_rotary){od_node_bool(node, "interleaved"), od_node_int(node, "num_heads"), 0};
  if (!od_node_has_input(node, INPUT_POSITIONS)) return OD_OK;
  return od_node_declare_fault(node, OD_INVALID_ARGUMENT,
                               "an element of position_ids is outside cos_cache", &out->fault);
}

gpu_rotary_plan gpu_plan_rotary(const gpu_rotary *op, const od_compute *call) {
  const od_tensor *x = call->inputs[0], *cache = call->inputs[INPUT_COS];
  const od_tensor *positions = call->inputs[INPUT_POSITIONS];
  const bool heads_are_joined = x->rank == 3;
  const int64_t heads = heads_are_joined ? op->heads : x->dims[1], tokens = x->dims[x->rank - 2];
  const int64_t head_size = x->dims[x->rank - 1] / (heads_are_joined ? heads : 1);
  const int64_t pairs = cache->dims[cache->rank - 1];
  const int64_t *lookup = (positions ? positions : cache)->dims;
  return (gpu_rotary_plan){.count = (uint32_t)(x->count / head_size * (head_size - pairs)),
                           .head_size = (uint32_t)head_size,
                           .pairs = (uint32_t)pairs,
                           .is_interleaved = op->is_interleaved,
                           .tokens = (uint32_t)tokens,
                           .token_step = (uint32_t)(heads_are_joined ? heads : 1),
                           .batch_step = (uint32_t)(heads * tokens),
                           .batch_stride = (uint32_t)(lookup[0] == 1 ? 0 : lookup[1]),
                           .token_stride = lookup[1] != 1,
                           .has_positions = positions != NULL,
                           .cache_rows = (uint32_t)cache->dims[0],
                           .fault = op->fault};
}

gpu_attention gpu_attention_read(od_node *node) {
  const od_head_axes usual = {0, 1, 2};
  return (gpu_attention){.is_causal = od_node_bool(node, "is_causal"),
                         .scale = (float)od_node_float(node, "scale"),
                         .softcap = (float)od_node_float(node, "softcap"),
                         .mask_value = (float)od_node_float(node, "mask_value"),
                         .inputs = {usual, usual, usual},
                         .output = usual};
}

static uint32_t stride_of(const od_tensor *tensor, int64_t axis) {
  if (axis < 0 || tensor->dims[axis] == 1) return 0;
  return (uint32_t)od_shape_product(od_tensor_shape(tensor), axis + 1, tensor->rank);
}

static gpu_head_strides head_strides(const od_tensor *tensor, od_head_axes axes) {
  return (gpu_head_strides){stride_of(tensor, axes.batch), stride_of(tensor, axes.head),
                            stride_of(tensor, axes.token)};
}

static gpu_score_strides score_strides(const od_tensor *tensor) {
  if (!tensor) return (gpu_score_strides){0};
  const int64_t first = tensor->rank - ATTENTION_RANK;
  return (gpu_score_strides){stride_of(tensor, first), stride_of(tensor, first + 1),
                             stride_of(tensor, first + 2), stride_of(tensor, first + 3)};
}

gpu_attention_plan gpu_plan_attention(const gpu_attention *op, const od_compute *call) {
  const od_tensor *query = call->inputs[INPUT_QUERY], *value = call->inputs[INPUT_VALUE];
  const od_head_axes of_query = op->inputs[INPUT_QUERY], of_value = op->inputs[INPUT_VALUE];
  const int64_t groups = value->dims[of_value.head], depth = query->dims[AXIS_LAST];
  return (gpu_attention_plan){
      .batch = (uint32_t)query->dims[of_query.batch],
      .groups = (uint32_t)groups,
      .group_size = (uint32_t)(query->dims[of_query.head] / groups),
      .queries = (uint32_t)query->dims[of_query.token],
      .keys = (uint32_t)value->dims[of_value.token],
      .depth = (uint32_t)depth,
      .value_depth = (uint32_t)value->dims[AXIS_LAST],
      .scale = op->scale != 0 ? op->scale : (float)(1 / sqrt((double)max_int(depth, 1))),
      .softcap = op->softcap,
      .mask_value = op->mask_value,
      .query = head_strides(query, op->inputs[INPUT_QUERY]),
      .key = head_strides(call->inputs[INPUT_KEY], op->inputs[INPUT_KEY]),
      .value = head_strides(value, op->inputs[INPUT_VALUE]),
      .output = head_strides(call->outputs[0], op->output),
      .mask = score_strides(call->inputs[INPUT_MASK]),
      .bias = score_strides(call->inputs[INPUT_BIAS])};
}

od_status gpu_fuse_attention(void *user_data, od_fusion *fusion, const gpu_attention_entry *entry) {
  od_attention_match match;
  if (!od_attention_find(fusion, &match)) return OD_OK;
  void *kernel;
  OD_TRY(entry->create(user_data, fusion->anchor, &kernel));
  gpu_attention *op = (gpu_attention *)((char *)kernel + entry->offset);
  memcpy(op->inputs, match.input_axes, sizeof op->inputs);
  op->output = match.output_axes;
  return od_attention_claim(fusion, &match, entry->compute, kernel, free, entry->flags);
}
