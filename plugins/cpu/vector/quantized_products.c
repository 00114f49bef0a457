// MatMulInteger and MatMulNBits on the vectorised product. Every level decodes with AVX2.
#include "plugins/cpu/common/quantized_products.h"

#include "plugins/cpu/vector/shared_routines.h"

enum { DECODED_LANES = 8 };

// The first eight.
SIMD_INLINE __m256 floats_of_bytes(__m128i bytes) {
  return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(bytes));
}

static void decode_bytes(const uint8_t *bytes, uint8_t flip, const float *zero_points, int64_t step,
                         float *y, int64_t count) {
  const __m128i flips = _mm_set1_epi8((char)flip);
  int64_t i = 0;
  for (; i + DECODED_LANES <= count; i += DECODED_LANES) {
    const __m256 zeros = step ? _mm256_loadu_ps(zero_points + i) : _mm256_set1_ps(*zero_points);
    _mm256_storeu_ps(y + i, floats_of_bytes(_mm_loadu_si64(bytes + i) ^ flips) - zeros);
  }
  for (; i < count; i++) y[i] = (float)(bytes[i] ^ flip) - zero_points[i * step];
}

// Sixteen weights.
SIMD_INLINE void decode_pairs(const uint8_t *nibbles, __m256 zeros, __m256 scales, float *y) {
  const __m128i pairs = _mm_loadu_si64(nibbles);
  const __m128i bytes = _mm_unpacklo_epi8(pairs, _mm_srli_epi16(pairs, 4)) & _mm_set1_epi8(15);
  _mm256_storeu_ps(y, (floats_of_bytes(bytes) - zeros) * scales);
  _mm256_storeu_ps(y + DECODED_LANES,
                   (floats_of_bytes(_mm_unpackhi_epi64(bytes, bytes)) - zeros) * scales);
}

static void decode_nibbles(const weight_row *given, void *y) {
  const weight_row row =
      *given;  // The stores could otherwise change it, for all the compiler knows.
  for (int64_t block = 0, i = 0; block < row.blocks; block++) {
    const __m256 zeros = _mm256_set1_ps((float)block_zero_point(&row, block));
    const __m256 scales = _mm256_set1_ps(((const float *)row.scales)[block]);
    for (; i < (block + 1) * row.block_size; i += 2 * (int64_t)DECODED_LANES)
      decode_pairs(row.nibbles + i / 2, zeros, scales, (float *)y + i);
  }
}

static quantized_routines routines = {&VECTOR_GEMM, decode_bytes, decode_nibbles};

VECTOR_KERNEL("std.MatMulInteger", "", .compute = matmul_integer_compute, .user_data = &routines);
VECTOR_KERNEL("std.MatMulNBits", T_WIDENED, .compute = matmul_nbits_compute,
              .user_data = &routines);
