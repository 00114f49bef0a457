// The SPIR-V that embed_shaders.sh makes of the files in kernels/.
#ifndef PLUGINS_VULKAN_KERNELS_SHADERS_H_
#define PLUGINS_VULKAN_KERNELS_SHADERS_H_

#include <stdint.h>

typedef struct shader_code {
  const uint32_t *words;
  uint64_t bytes;
} shader_code;

extern const shader_code attention_code, band_code, batch_norm_code, convolution_code, copy_code,
    depthwise_code, elementwise_code, elementwise_short_code, gather_code, matmul_code, merge_code,
    one_hot_code, pool_code, reduce_code, reduce_subgroups_code, resize_code, rotary_code,
    row_norm_code, row_norm_subgroups_code, row_product_code, scan_code, softmax_code,
    softmax_subgroups_code, transpose_code;

// These have no words if the build had no compiler that knows cooperative matrices.
extern const shader_code convolution_cooperative_code, matmul_cooperative_code;

#endif  // PLUGINS_VULKAN_KERNELS_SHADERS_H_
