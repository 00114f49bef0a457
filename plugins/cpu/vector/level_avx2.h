// What is particular to AVX2. Included by simd.h.
#ifndef PLUGINS_CPU_VECTOR_LEVEL_AVX2_H_
#define PLUGINS_CPU_VECTOR_LEVEL_AVX2_H_

#define LEVEL_FEATURES "avx2,fma,f16c"
#define VNNI_FEATURE "avxvnni"
#define LEVEL_SYMBOL(name) avx2_##name
#define LEVEL_PRIORITY (OD_PRIORITY_VECTORIZED + 10)
#define INTRINSIC(name) SIMD_PICK(_mm256_##name##_ps, _mm256_##name##_pd)
#define ROUND_VECTOR(x, mode) INTRINSIC(round)(x, (mode) | _MM_FROUND_NO_EXC)

// Twelve sums, two vectors of B and one element of A take 15 of the 16 registers.
#define GEMM_TILE_VECTORS 2

#include "plugins/cpu/vector/x86.h"

// Fewer than 16 bytes, and zeros after them.
SIMD_INLINE __m128 load_tail(const char *source, size_t bytes) {
  int32_t word = 0;
  if (bytes & 4) memcpy(&word, source + (bytes & 8), sizeof word);
  const __m128i last = _mm_cvtsi32_si128(word);
  return (__m128)(bytes & 8 ? _mm_unpacklo_epi64(_mm_loadu_si64(source), last) : last);
}

// Partial vectors move in pieces, because AMD's masked loads and stores are very slow.
SIMD_INLINE vec vec_load_part(const real *source, int64_t count) {
  const size_t bytes = (size_t)count * sizeof(real);
  const __m128 rest = load_tail((const char *)source + (bytes & 16), bytes & 12);
  return (vec)(bytes & 16 ? _mm256_set_m128(rest, _mm_loadu_ps((const float *)source))
                          : _mm256_set_m128(_mm_setzero_ps(), rest));
}

SIMD_INLINE void vec_store_part(real *target, vec value, int64_t count) {
  const size_t bytes = (size_t)count * sizeof(real);
  char *next = (char *)target;
  __m128 rest = _mm256_castps256_ps128((__m256)value);
  if (bytes & 16) {
    _mm_storeu_ps((float *)next, rest);
    rest = _mm256_extractf128_ps((__m256)value, 1);
    next += 16;
  }
  if (bytes & 8) {
    memcpy(next, &rest, 8);
    rest = _mm_movehl_ps(rest, rest);
    next += 8;
  }
  if (bytes & 4) memcpy(next, &rest, 4);
}

SIMD_INLINE vec vec_load_groups(const real *source, int64_t stride) {
  const __m256 low = _mm256_castps128_ps256(_mm_loadu_ps((const float *)source));
  return (vec)_mm256_insertf128_ps(low, _mm_loadu_ps((const float *)(source + stride)), 1);
}

#ifndef SIMD_FLOAT64

SIMD_INLINE vec_bits bits_from_bytes(const void *source) {
  return (vec_bits)_mm256_cvtepu8_epi32(_mm_loadu_si64(source));
}

SIMD_INLINE vec_bits bits_from_halves(const void *source) {
  return (vec_bits)_mm256_cvtepu16_epi32(_mm_loadu_si128(source));
}

SIMD_INLINE __m128i halves_of(vec_bits x) {
  return _mm_packus_epi32(_mm256_castsi256_si128((__m256i)x),
                          _mm256_extracti128_si256((__m256i)x, 1));
}

SIMD_INLINE void bits_to_halves(void *target, vec_bits x) {
  _mm_storeu_si128(target, halves_of(x));
}

SIMD_INLINE void bits_to_bytes(void *target, vec_bits x) {
  const __m128i bytes = _mm_packus_epi16(halves_of(x), _mm_setzero_si128());
  memcpy(target, &bytes, LANES);
}

SIMD_INLINE vec vec_from_float16(const void *source) {
  return _mm256_cvtph_ps(_mm_loadu_si128(source));
}

SIMD_INLINE void vec_to_float16(void *target, vec x) {
  _mm_storeu_si128(target, _mm256_cvtps_ph(x, _MM_FROUND_TO_NEAREST_INT));
}

// In each 16 bits, the saturated sum of the two products of unsigned `a` and signed `b`.
SIMD_INLINE vec_bits multiply_byte_pairs(vec_bits a, vec_bits b) {
  return (vec_bits)_mm256_maddubs_epi16((__m256i)a, (__m256i)b);
}

SIMD_INLINE vec_bits multiply_int16_pairs(vec_bits a, vec_bits b) {
  return (vec_bits)_mm256_madd_epi16((__m256i)a, (__m256i)b);
}

#ifdef SIMD_VNNI
// Adds to each lane the four products of its unsigned bytes in `a` and its signed ones in `b`.
SIMD_INLINE vec_bits add_byte_products(vec_bits sums, vec_bits a, vec_bits b) {
  return (vec_bits)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)a, (__m256i)b);
}
#endif

#endif

#endif  // PLUGINS_CPU_VECTOR_LEVEL_AVX2_H_
