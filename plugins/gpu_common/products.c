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

od_status gpu_zero_product(const od_epilogue *epilogue, od_compute *call) {
  if (epilogue->channels) return od_errorf(OD_UNIMPLEMENTED, "an input is empty");
  return call->host->tensor_zero(call->outputs[0]);
}

od_status gpu_fuse_product(void *user_data, od_fusion *fusion, od_create_fn create,
                           od_compute_fn compute, size_t epilogue_offset, uint64_t kernel_flags) {
  const od_product_row entry = {0, epilogue_offset, create, compute, free, kernel_flags};
  return od_epilogue_fuse(fusion, user_data, od_product_channels(fusion->anchor), &entry);
}
