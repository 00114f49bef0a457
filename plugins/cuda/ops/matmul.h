// Matrix products: through cuBLAS for float32, and otherwise kernels/products.cu.
#ifndef PLUGINS_CUDA_OPS_MATMUL_H_
#define PLUGINS_CUDA_OPS_MATMUL_H_

#include "opdock/sdk/matmul.h"
#include "plugins/cuda/device/blas.h"
#include "plugins/cuda/ops/launch.h"

DECLARE_FATBIN(products);

typedef struct multiplier {
  gpu_function tiled;
  const blas_library *blas;  // Null where `tiled` must serve.
  od_matmul_attrs attrs;
} multiplier;

// For a Create_fn, with the dtype of the node's output.
od_status multiplier_load(od_node *node, od_matmul_attrs attrs, multiplier *out);

// Multiplies the call's first two inputs into its output.
od_status multiplier_launch(const multiplier *self, od_compute *call, const od_matmul *plan);

product_shape product_shape_of(int64_t rows, int64_t columns, int64_t depth);

static inline int64_t product_tiles(product_shape shape) {
  return (int64_t)shape.row_tiles.value * shape.column_tiles.value;
}

#endif  // PLUGINS_CUDA_OPS_MATMUL_H_
