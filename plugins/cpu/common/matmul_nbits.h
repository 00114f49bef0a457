// Runs MatMulNBits. A few rows are multiplied by the weights as those are decoded. For more, a slab
// of weights at a time is decoded for the floating-point product. No decoded copy is kept.
#ifndef PLUGINS_CPU_COMMON_MATMUL_NBITS_H_
#define PLUGINS_CPU_COMMON_MATMUL_NBITS_H_

#include "opdock/sdk/narrow.h"
#include "plugins/cpu/common/gemm.h"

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
typedef struct nbits_routines {
  decode_nibbles_fn decode_nibbles;
  const gemm_routines *gemm;  // If it is null, so is the rest.
  const half_routines *halves;
  // Multiplies a row by `count` neighbouring rows of weights, whose blocks are a multiple of two
  // vectors. In each two vectors of `x`, the elements of even index have been put first.
  void (*row_product)(const float *x, const weight_row *first, int64_t count, float *y);
} nbits_routines;

od_status matmul_nbits_compute(void *kernel, od_compute *call);

#endif  // PLUGINS_CPU_COMMON_MATMUL_NBITS_H_
