// Runs MatMulInteger and MatMulNBits on the floating-point product. The weights are decoded a slab
// at a time, so no decoded copy of them is kept.
#ifndef PLUGINS_CPU_COMMON_QUANTIZED_PRODUCTS_H_
#define PLUGINS_CPU_COMMON_QUANTIZED_PRODUCTS_H_

#include "opdock/sdk/narrow.h"
#include "plugins/cpu/common/gemm.h"

// y[i] = (bytes[i] ^ flip) - zero_points[i * step], where the step is zero or one.
typedef void (*decode_bytes_fn)(const uint8_t *bytes, uint8_t flip, const float *zero_points,
                                int64_t step, float *y, int64_t count);

// One row of 4-bit weights.
typedef struct weight_row {
  const uint8_t *nibbles;
  const uint8_t *zero_points;  // Packed; or null.
  const void *scales;          // In the wide type.
  int64_t blocks;
  int64_t block_size;  // A multiple of 16.
} weight_row;

static inline int block_zero_point(const weight_row *row, int64_t block) {
  return row->zero_points ? od_nibble(row->zero_points, block) : 8;
}

// Writes (nibble - zero point) * scale for each weight, in the wide type.
typedef void (*decode_nibbles_fn)(const weight_row *row, void *y);

// A kernel entry's `user_data`: one level's routines for one wide type.
typedef struct quantized_routines {
  const gemm_routines *gemm;  // Or null.
  decode_bytes_fn decode_bytes;
  decode_nibbles_fn decode_nibbles;
} quantized_routines;

od_status matmul_integer_compute(void *kernel, od_compute *call);
od_status matmul_nbits_compute(void *kernel, od_compute *call);

#endif  // PLUGINS_CPU_COMMON_QUANTIZED_PRODUCTS_H_
