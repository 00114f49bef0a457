#include "plugins/gpu_common/products.h"

#include <inttypes.h>

od_status gpu_window_read(od_node *node, od_window *out) {
  od_window_kind kind = OD_WINDOW_CONV;
  if (strcmp(node->op, "DepthwiseConv2dNative") == 0) kind = OD_WINDOW_DEPTHWISE;
  if (strcmp(node->op, "MaxPool") == 0) kind = OD_WINDOW_MAX_POOL;
  if (strcmp(node->op, "AvgPool") == 0) kind = OD_WINDOW_AVG_POOL;
  return od_window_read_attrs(node, kind, out);
}

od_status gpu_window_require_indexable(const od_window *window) {
  for (int i = 0; i < 2; i++) {
    const od_window_axis *axis = &window->axes[i];
    int64_t padded;
    OD_TRY(od_dim_add(axis->input, axis->pad_before, &padded));
    OD_TRY(od_dim_add(padded, axis->pad_after, &padded));
    if (padded <= INT32_MAX) continue;
    return od_errorf(OD_UNIMPLEMENTED,
                     "a padded side of the image is %" PRId64 ", but the kernels take at most %d",
                     padded, INT32_MAX);
  }
  return OD_OK;
}

bool gpu_window_is_pointwise(const od_window *window) {
  for (int i = 0; i < 2; i++) {
    const od_window_axis *axis = &window->axes[i];
    if (axis->size != 1 || axis->stride != 1 || axis->input != axis->output) return false;
  }
  return window->groups == 1 && !window->channels_first;
}

od_status gpu_fit_convolution(const gpu_epilogue *epilogue, const od_compute *call,
                              od_window *window) {
  OD_TRY(od_window_fit_conv(window, od_tensor_shape(call->inputs[0]),
                            od_tensor_shape(call->inputs[1])));
  od_dims storage;
  int64_t count;
  OD_TRY(od_shape_count(od_window_output_shape(window, &storage), &count));
  return gpu_epilogue_check(epilogue, call, count);
}

od_status gpu_plan_matmul(od_matmul_attrs attrs, const od_compute *call, gpu_product *out) {
  out->a = call->inputs[0];
  out->b = call->inputs[1];
  out->output = call->outputs[0];
  out->attrs = attrs;
  return od_matmul_plan_call(attrs, call, &out->plan);
}

void gpu_plan_pointwise(const od_compute *call, const od_tensor *source, bool backwards,
                        gpu_product *out) {
  out->a = source;
  out->b = call->inputs[1];
  out->output = call->outputs[0];
  out->attrs = (od_matmul_attrs){.transpose_b = backwards};
  out->plan.depth = source->dims[3];
  out->plan.columns = out->output->dims[3];
  out->plan.rows = out->output->count / out->plan.columns;
  od_loops_init(&out->plan.batch);
}
