// What is particular to AVX2. Included by simd.h.
#ifndef PLUGINS_CPU_VECTOR_LEVEL_AVX2_H_
#define PLUGINS_CPU_VECTOR_LEVEL_AVX2_H_

#define VECTOR_BYTES 32
#define LEVEL_FEATURES "avx2,fma"
#define LEVEL_SYMBOL(name) avx2_##name
#define LEVEL_PRIORITY (OD_PRIORITY_VECTORIZED + 10)
#define INTRINSIC(name) SIMD_PICK(_mm256_##name##_ps, _mm256_##name##_pd)
#define ROUND_VECTOR(x, mode) INTRINSIC(round)(x, (mode) | _MM_FROUND_NO_EXC)

// Twelve sums, two vectors of B and one element of A take 15 of the 16 registers. A block of B
// fills half of a 512 KiB L2 cache.
enum {
  GEMM_TILE_VECTORS = 2,
  GEMM_BLOCK_DEPTH = 4096 / sizeof(real),
  GEMM_BLOCK_BYTES = 256 << 10
};

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));

// Fewer than 16 bytes, and zeros after them.
SIMD_INLINE __m128 load_words(const char *source, size_t bytes) {
  int32_t word = 0;
  if (bytes & 4) memcpy(&word, source + (bytes & 8), sizeof word);
  const __m128i last = _mm_cvtsi32_si128(word);
  return (__m128)(bytes & 8 ? _mm_unpacklo_epi64(_mm_loadu_si64(source), last) : last);
}

// Partial vectors move in pieces, because AMD's masked loads and stores are very slow.
SIMD_INLINE vec vec_load_part(const real *source, int64_t count) {
  const size_t bytes = (size_t)count * sizeof(real);
  const __m128 rest = load_words((const char *)source + (bytes & 16), bytes & 12);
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

#endif  // PLUGINS_CPU_VECTOR_LEVEL_AVX2_H_
