// Rules for matrix products, convolutions and pooling.
#ifndef PLUGINS_GPU_COMMON_PRODUCTS_H_
#define PLUGINS_GPU_COMMON_PRODUCTS_H_

#include "opdock/sdk/epilogue.h"
#include "opdock/sdk/window.h"

// Reads the window of any convolution or pooling op.
od_status gpu_window_read(od_node *node, od_window *out);

// Device code has 32-bit positions, so a larger padded image is UNIMPLEMENTED.
od_status gpu_window_require_indexable(const od_window *window);

// Whether a convolution is a plain matrix product, with the images as its left matrix.
bool gpu_window_is_pointwise(const od_window *window);

// Writes a product whose sums have no terms. A fused one declines, so its ops run one by one.
od_status gpu_zero_product(const od_epilogue *epilogue, od_compute *call);

// A whole `fuse`, which takes a bias, Relu and Relu6 into a product. `create` makes a kernel that
// is one block of memory, with an od_epilogue at `epilogue_offset`.
od_status gpu_fuse_product(void *user_data, od_fusion *fusion, od_create_fn create,
                           od_compute_fn compute, size_t epilogue_offset, uint64_t kernel_flags);

#endif  // PLUGINS_GPU_COMMON_PRODUCTS_H_
