// What AVX2 and AVX-512 spell alike, but for the prefix that INTRINSIC adds.
#ifndef PLUGINS_CPU_VECTOR_X86_H_
#define PLUGINS_CPU_VECTOR_X86_H_

#include <immintrin.h>

SIMD_INLINE vec vec_splat(real value) { return INTRINSIC(set1)(value); }
SIMD_INLINE vec vec_load(const real *source) { return INTRINSIC(loadu)(source); }
SIMD_INLINE void vec_store(real *target, vec value) { INTRINSIC(storeu)(target, value); }
SIMD_INLINE vec vec_fma(vec a, vec b, vec c) { return INTRINSIC(fmadd)(a, b, c); }
SIMD_INLINE vec vec_sqrt(vec x) { return INTRINSIC(sqrt)(x); }
SIMD_INLINE vec vec_ceil(vec x) { return ROUND_VECTOR(x, _MM_FROUND_TO_POS_INF); }
SIMD_INLINE vec vec_floor(vec x) { return ROUND_VECTOR(x, _MM_FROUND_TO_NEG_INF); }
SIMD_INLINE vec vec_round(vec x) { return ROUND_VECTOR(x, _MM_FROUND_TO_NEAREST_INT); }
static inline vec vec_max(vec a, vec b) { return INTRINSIC(max)(a, b); }
static inline vec vec_min(vec a, vec b) { return INTRINSIC(min)(a, b); }
SIMD_INLINE vec vec_zip_low(vec a, vec b) { return INTRINSIC(unpacklo)(a, b); }
SIMD_INLINE vec vec_zip_high(vec a, vec b) { return INTRINSIC(unpackhi)(a, b); }

#endif  // PLUGINS_CPU_VECTOR_X86_H_
