// What a fused product does to each float32 sum before it rounds and stores it: the formula of
// opdock/sdk/epilogue.h, where the channel is the product's column.
#ifndef PLUGINS_GPU_COMMON_EPILOGUE_H_
#define PLUGINS_GPU_COMMON_EPILOGUE_H_

#include "opdock/sdk/epilogue.h"

// All zeros does nothing.
typedef struct gpu_epilogue {
  od_epilogue found;  // Without its constants.
  // On the device, as float32[4, channels]: the scale, the shift and the two offsets. It is null if
  // there are none, as there never are beside a bias.
  od_tensor *terms;
  const od_host *host;
} gpu_epilogue;

static inline const od_tensor *gpu_epilogue_bias(const gpu_epilogue *self, const od_compute *call) {
  return self->found.bias_input ? call->inputs[self->found.bias_input] : NULL;
}

static inline const od_tensor *gpu_epilogue_residual(const gpu_epilogue *self,
                                                     const od_compute *call) {
  return self->found.residual_input ? call->inputs[self->found.residual_input] : NULL;
}

// For a product of `count` elements. A fused one declines if an operation after it broadcasts.
static inline od_status gpu_epilogue_check(const gpu_epilogue *self, const od_compute *call,
                                           int64_t count) {
  return self->found.channels ? od_epilogue_check(&self->found, call, count) : OD_OK;
}

// Writes a product whose sums have no terms. A fused one declines, so its ops run one by one.
od_status gpu_zero_product(const gpu_epilogue *epilogue, od_compute *call);

// How a backend makes a kernel for a group. The kernel is one block of memory, which starts with a
// gpu_epilogue that `create` leaves as zeros.
typedef struct gpu_product_entry {
  od_create_fn create;
  od_compute_fn compute;
  uint64_t flags;
} gpu_product_entry;

// A whole `fuse`, for a matrix product, an Einsum or a convolution. After the first two, the output
// may have been reshaped.
od_status gpu_fuse_product(void *user_data, od_fusion *fusion, const gpu_product_entry *entry);

#endif  // PLUGINS_GPU_COMMON_EPILOGUE_H_
