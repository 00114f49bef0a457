// Lowers Einsum to a batch of matrix products. An operand whose axes do not already make matrices
// is copied first, and so is the result afterwards.
#ifndef PLUGINS_GPU_COMMON_EINSUM_H_
#define PLUGINS_GPU_COMMON_EINSUM_H_

#include "opdock/sdk/layout.h"
#include "plugins/gpu_common/epilogue.h"
#include "plugins/gpu_common/products.h"

typedef struct gpu_einsum {
  char equation[128];
} gpu_einsum;

// For a Create_fn. It declines an equation that sums one input by itself, which is no product.
od_status gpu_einsum_read(od_node *node, gpu_einsum *out);

// If the node is a dense layer, whose product is its output as it lies: the columns of that
// product. Otherwise OD_UNKNOWN_DIM.
int64_t gpu_einsum_channels(od_node *node);

// Both functions get `kernel`. `multiply` applies the epilogue.
typedef struct gpu_einsum_backend {
  od_copy_fn copy;
  od_status (*multiply)(void *kernel, od_compute *call, const gpu_product *product);
  void *kernel;
  const gpu_epilogue *epilogue;
} gpu_einsum_backend;

// For `compute`.
od_status gpu_einsum_run(const gpu_einsum *op, od_compute *call, const gpu_einsum_backend *backend);

#endif  // PLUGINS_GPU_COMMON_EINSUM_H_
