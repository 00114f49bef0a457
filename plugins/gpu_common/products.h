// Rules for matrix products, convolutions and pooling.
#ifndef PLUGINS_GPU_COMMON_PRODUCTS_H_
#define PLUGINS_GPU_COMMON_PRODUCTS_H_

#include "opdock/sdk/matmul.h"
#include "opdock/sdk/window.h"
#include "plugins/gpu_common/epilogue.h"

// Reads the window of any convolution or pooling op.
od_status gpu_window_read(od_node *node, od_window *out);

// Device code has 32-bit positions, so a larger padded image is UNIMPLEMENTED.
od_status gpu_window_require_indexable(const od_window *window);

// Whether a convolution is a plain matrix product, with the images as its left matrix.
bool gpu_window_is_pointwise(const od_window *window);

// Fits the window of a Conv2D or a depthwise convolution to the call, and checks its epilogue.
od_status gpu_fit_convolution(const gpu_epilogue *epilogue, const od_compute *call,
                              od_window *window);

// A batch of matrix products. The tensors' own shapes do not matter.
typedef struct gpu_product {
  const od_tensor *a, *b;
  od_tensor *output;
  od_matmul_attrs attrs;
  od_matmul plan;
} gpu_product;

// For a call of MatMul or BatchMatMulV2.
od_status gpu_plan_matmul(od_matmul_attrs attrs, const od_compute *call, gpu_product *out);

// For a pointwise convolution into the call's output; or `backwards`, for its transpose.
void gpu_plan_pointwise(const od_compute *call, const od_tensor *source, bool backwards,
                        gpu_product *out);

#endif  // PLUGINS_GPU_COMMON_PRODUCTS_H_
