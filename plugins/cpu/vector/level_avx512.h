// What is particular to AVX-512. Included by simd.h.
#ifndef PLUGINS_CPU_VECTOR_LEVEL_AVX512_H_
#define PLUGINS_CPU_VECTOR_LEVEL_AVX512_H_

#define LEVEL_FEATURES "avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl"
#define VNNI_FEATURE "avx512vnni"
#define LEVEL_SYMBOL(name) avx512_##name
#define LEVEL_PRIORITY (OD_PRIORITY_VECTORIZED + 20)
#define INTRINSIC(name) SIMD_PICK(_mm512_##name##_ps, _mm512_##name##_pd)
#define ROUND_VECTOR(x, mode) INTRINSIC(roundscale)(x, ((mode) | _MM_FROUND_NO_EXC))

// 24 sums, four vectors of B and one element of A take 29 of the 32 registers.
#define GEMM_TILE_VECTORS 4

#include "plugins/cpu/vector/x86.h"

SIMD_INLINE vec vec_load_part(const real *source, int64_t count) {
  return INTRINSIC(maskz_loadu)((1U << count) - 1, source);
}

SIMD_INLINE void vec_store_part(real *target, vec value, int64_t count) {
  INTRINSIC(mask_storeu)(target, (1U << count) - 1, value);
}

SIMD_INLINE vec vec_load_groups(const real *source, int64_t stride) {
  const __m128 first = _mm_loadu_ps((const float *)source);
  const __m128 second = _mm_loadu_ps((const float *)(source + stride));
  const __m128 third = _mm_loadu_ps((const float *)(source + 2 * stride));
  const __m128 fourth = _mm_loadu_ps((const float *)(source + 3 * stride));
  return (vec)_mm512_insertf32x4(
      _mm512_insertf32x4(_mm512_insertf32x4(_mm512_castps128_ps512(first), second, 1), third, 2),
      fourth, 3);
}

#ifndef SIMD_FLOAT64

SIMD_INLINE vec_bits bits_from_bytes(const void *source) {
  return (vec_bits)_mm512_cvtepu8_epi32(_mm_loadu_si128(source));
}

SIMD_INLINE vec_bits bits_from_halves(const void *source) {
  return (vec_bits)_mm512_cvtepu16_epi32(_mm256_loadu_si256(source));
}

SIMD_INLINE void bits_to_bytes(void *target, vec_bits x) {
  _mm_storeu_si128(target, _mm512_cvtepi32_epi8((__m512i)x));
}

SIMD_INLINE void bits_to_halves(void *target, vec_bits x) {
  _mm256_storeu_si256(target, _mm512_cvtepi32_epi16((__m512i)x));
}

SIMD_INLINE vec vec_from_float16(const void *source) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(source));
}

SIMD_INLINE void vec_to_float16(void *target, vec x) {
  _mm256_storeu_si256(target, _mm512_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

// In each 16 bits, the saturated sum of the two products of unsigned `a` and signed `b`.
SIMD_INLINE vec_bits multiply_byte_pairs(vec_bits a, vec_bits b) {
  return (vec_bits)_mm512_maddubs_epi16((__m512i)a, (__m512i)b);
}

SIMD_INLINE vec_bits multiply_int16_pairs(vec_bits a, vec_bits b) {
  return (vec_bits)_mm512_madd_epi16((__m512i)a, (__m512i)b);
}

// The lanes of `table` that the low four bits of each index name.
SIMD_INLINE vec vec_look_up(vec table, vec_bits indices) {
  return _mm512_permutexvar_ps((__m512i)indices, table);
}

#ifdef SIMD_VNNI
// Adds to each lane the four products of its unsigned bytes in `a` and its signed ones in `b`.
SIMD_INLINE vec_bits add_byte_products(vec_bits sums, vec_bits a, vec_bits b) {
  return (vec_bits)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
}
#endif

#ifdef SIMD_BF16
// Adds to each lane the product of its upper bfloat16s, and then that of its lower ones. Subnormal
// factors and results count as zero.
SIMD_INLINE vec add_bfloat16_products(vec sums, vec_bits a, vec_bits b) {
  return _mm512_dpbf16_ps(sums, (__m512bh)a, (__m512bh)b);
}

SIMD_INLINE vec_bits least_halves(vec_bits a, vec_bits b) {
  return (vec_bits)_mm512_min_epu16((__m512i)a, (__m512i)b);
}
#endif

#endif

#endif  // PLUGINS_CPU_VECTOR_LEVEL_AVX512_H_
