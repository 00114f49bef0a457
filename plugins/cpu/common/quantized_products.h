// Runs MatMulInteger and MatMulNBits on the floating-point product. The weights are decoded a slab
// at a time, so no decoded copy of them is kept.
#ifndef PLUGINS_CPU_COMMON_QUANTIZED_PRODUCTS_H_
#define PLUGINS_CPU_COMMON_QUANTIZED_PRODUCTS_H_

#include "plugins/cpu/common/gemm.h"

// y[i] = (bytes[i] ^ flip) - zero_points[i * step], where the step is zero or one.
typedef void (*decode_bytes_fn)(const uint8_t *bytes, uint8_t flip, const float *zero_points,
                                int64_t step, float *y, int64_t count);

// y[i] = (nibble i - zero_point) * scale, in the wide type. `count` is a multiple of 16.
typedef void (*decode_nibbles_fn)(const uint8_t *nibbles, int zero_point, double scale, void *y,
                                  int64_t count);

// A kernel entry's `user_data`: one level's routines for one wide type.
typedef struct quantized_routines {
  const gemm_routines *gemm;  // Or null.
  decode_bytes_fn decode_bytes;
  decode_nibbles_fn decode_nibbles;
} quantized_routines;

od_status matmul_integer_compute(void *kernel, od_compute *call);
od_status matmul_nbits_compute(void *kernel, od_compute *call);

#endif  // PLUGINS_CPU_COMMON_QUANTIZED_PRODUCTS_H_
