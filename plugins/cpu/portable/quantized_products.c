// MatMulInteger and MatMulNBits with plain loops.
#include "plugins/cpu/common/quantized_products.h"

static void decode_bytes(const uint8_t *bytes, uint8_t flip, const float *zero_points, int64_t step,
                         float *y, int64_t count) {
  for (int64_t i = 0; i < count; i++) y[i] = (float)(bytes[i] ^ flip) - zero_points[i * step];
}

#define DEFINE_DECODE_NIBBLES(name, Element)                                            \
  static void name(const weight_row *row, void *y) {                                    \
    for (int64_t block = 0, i = 0; block < row->blocks; block++) {                      \
      const int zero_point = block_zero_point(row, block);                              \
      const Element scale = ((const Element *)row->scales)[block];                      \
      for (; i < (block + 1) * row->block_size; i++)                                    \
        ((Element *)y)[i] = (Element)(od_nibble(row->nibbles, i) - zero_point) * scale; \
    }                                                                                   \
  }

DEFINE_DECODE_NIBBLES(decode_to_float32, float)
DEFINE_DECODE_NIBBLES(decode_to_float64, double)

static quantized_routines in_float32 = {NULL, decode_bytes, decode_to_float32};
static quantized_routines in_float64 = {NULL, NULL, decode_to_float64};

PORTABLE_KERNEL("std.MatMulInteger", "", .compute = matmul_integer_compute,
                .user_data = &in_float32);
PORTABLE_KERNEL("std.MatMulNBits", "T: {float16, bfloat16, float32}",
                .compute = matmul_nbits_compute, .user_data = &in_float32);
PORTABLE_KERNEL("std.MatMulNBits", "T: float64", .compute = matmul_nbits_compute,
                .user_data = &in_float64);
