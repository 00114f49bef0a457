// Products of pairs of bfloat16, summed in float32.
#ifndef PLUGINS_CPU_VECTOR_BFLOAT16_PAIRS_H_
#define PLUGINS_CPU_VECTOR_BFLOAT16_PAIRS_H_

#include "plugins/cpu/vector/narrow_lanes.h"

// As a float32. The upper one is part zero, since AVX-512 BF16 adds its product first.
SIMD_INLINE vec_bits half_of_pair(vec_bits pairs, int part) {
  return part == 0 ? pairs & 0xffff0000 : pairs << 16;
}

#ifdef SIMD_BF16

// To rule out subnormals, it is enough to know each operand's least magnitude other than zero. That
// is kept in each half of a lane, as twice its bits less one.
#define NO_MAGNITUDE UINT32_MAX

SIMD_INLINE vec_bits with_magnitudes(vec_bits least, vec_bits pairs) {
  typedef uint16_t halves __attribute__((vector_size(VECTOR_BYTES)));
  return least_halves(least, (vec_bits)((halves)pairs + (halves)pairs - 1));
}

SIMD_INLINE uint32_t least_of_lanes(vec_bits least) {
  vec_bits folded = least;
  UNROLLED for (int distance = LANES / 2; distance > 0; distance /= 2) folded =
      least_halves(folded, (vec_bits)vec_exchange((vec)folded, distance));
  return folded[0];
}

// Whether every factor is normal, and the last bit of every product is. Then so is every sum.
SIMD_INLINE bool stay_normal(uint32_t least_of_a, uint32_t least_of_b) {
  enum { BIAS = 127, FRACTION_BITS = 7 };
  const int64_t a = (min_int(least_of_a & 0xffff, least_of_a >> 16) + 1) >> 8;
  const int64_t b = (min_int(least_of_b & 0xffff, least_of_b >> 16) + 1) >> 8;
  return a > 0 && b > 0 && a + b - 2 * (int64_t)(BIAS + FRACTION_BITS) >= 1 - BIAS;
}

#endif

#endif  // PLUGINS_CPU_VECTOR_BFLOAT16_PAIRS_H_
