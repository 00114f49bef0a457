// Matrix products: through cuBLAS for float32, and otherwise kernels/products.cu.
#ifndef PLUGINS_CUDA_OPS_MATMUL_H_
#define PLUGINS_CUDA_OPS_MATMUL_H_

#include "opdock/sdk/matmul.h"
#include "plugins/cuda/device/blas.h"
#include "plugins/cuda/ops/launch.h"
#include "plugins/gpu_common/products.h"

DECLARE_FATBIN(products);

typedef struct multiplier {
  gpu_function tiled;
  gpu_function finish;       // Follows cuBLAS, if there is an epilogue.
  const blas_library *blas;  // Null where `tiled` must serve.
  od_matmul_attrs attrs;
  od_epilogue epilogue;  // Of a fused product; otherwise zeros.
} multiplier;

// For a Create_fn, with the dtype of the node's output.
od_status multiplier_load(od_node *node, od_matmul_attrs attrs, multiplier *out);

// Multiplies the call's first two inputs into its output.
od_status multiplier_launch(const multiplier *self, od_compute *call, const od_matmul *plan);

// A `fuse`, for kernels of `create` that have a multiplier at `offset`.
od_status multiplier_fuse(void *user_data, od_fusion *fusion, od_create_fn create,
                          od_compute_fn compute, size_t offset);

epilogue_args describe_epilogue(const od_epilogue *epilogue, gpu_function function,
                                const od_compute *call);

product_shape product_shape_of(int64_t rows, int64_t columns, int64_t depth);

static inline int64_t product_tiles(product_shape shape) {
  return (int64_t)shape.row_tiles.value * shape.column_tiles.value;
}

#endif  // PLUGINS_CUDA_OPS_MATMUL_H_
