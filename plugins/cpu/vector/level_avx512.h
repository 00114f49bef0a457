// What is particular to AVX-512. Included by simd.h.
#ifndef PLUGINS_CPU_VECTOR_LEVEL_AVX512_H_
#define PLUGINS_CPU_VECTOR_LEVEL_AVX512_H_

#define VECTOR_BYTES 64
#ifndef LEVEL_FEATURES  // A build that emulates the instructions needs others.
#define LEVEL_FEATURES "avx2,fma,avx512f,avx512dq,avx512vl"
#endif
#define LEVEL_SYMBOL(name) avx512_##name
#define LEVEL_PRIORITY (OD_PRIORITY_VECTORIZED + 20)
#define INTRINSIC(name) SIMD_PICK(_mm512_##name##_ps, _mm512_##name##_pd)
#define ROUND_VECTOR(x, mode) INTRINSIC(roundscale)(x, ((mode) | _MM_FROUND_NO_EXC))

// 24 sums, four vectors of B and one element of A take 29 of the 32 registers. A block of B fills
// half of a 1 MiB L2 cache.
enum {
  GEMM_TILE_VECTORS = 4,
  GEMM_BLOCK_DEPTH = 4096 / sizeof(real),
  GEMM_BLOCK_BYTES = 512 << 10
};

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));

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

#endif  // PLUGINS_CPU_VECTOR_LEVEL_AVX512_H_
