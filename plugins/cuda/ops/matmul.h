// Matrix products: through cuBLASLt for floats, and otherwise kernels/products.cu.
#ifndef PLUGINS_CUDA_OPS_MATMUL_H_
#define PLUGINS_CUDA_OPS_MATMUL_H_

#include "plugins/cuda/device/blas.h"
#include "plugins/cuda/ops/launch.h"
#include "plugins/gpu_common/epilogue.h"
#include "plugins/gpu_common/products.h"

DECLARE_FATBIN(products);

// It comes first in a kernel that may be fused.
typedef struct multiplier {
  gpu_epilogue epilogue;
  gpu_function tiled;
  gpu_function finish;  // For floats. It follows cuBLASLt, or adds up the parts of a product.
  blas_library *blas;   // Null where `tiled` must serve.
} multiplier;

// For a Create_fn, with the dtype of the node's output. cuBLASLt is opened only if it `is_wanted`.
od_status multiplier_load(od_node *node, bool is_wanted, multiplier *out);

// `kernel` starts with a multiplier.
od_status multiplier_launch(void *kernel, od_compute *call, const gpu_product *product);

epilogue_args describe_epilogue(const multiplier *self, const od_compute *call);

// Completes `shape`, which lies in `args` and has only its three sizes. Then it launches a function
// of kernels/products.cu for `count` products, which fill `output`.
od_status launch_tiles(const multiplier *self, gpu_function function, od_compute *call,
                       int64_t count, const od_tensor *output, product_shape *shape, void *args);

#endif  // PLUGINS_CUDA_OPS_MATMUL_H_
