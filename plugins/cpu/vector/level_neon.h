// What is particular to aarch64's NEON. Included by simd.h.
#ifndef PLUGINS_CPU_VECTOR_LEVEL_NEON_H_
#define PLUGINS_CPU_VECTOR_LEVEL_NEON_H_

#include <arm_neon.h>

#define LEVEL_FEATURES "neon"
#define LEVEL_SYMBOL(name) neon_##name
#define LEVEL_PRIORITY (OD_PRIORITY_VECTORIZED + 10)
#define INTRINSIC(name) SIMD_PICK(name##_f32, name##_f64)

// 24 sums, four vectors of B and one element of A take 29 of the 32 registers.
#define GEMM_TILE_VECTORS 4

SIMD_INLINE vec vec_splat(real value) { return INTRINSIC(vdupq_n)(value); }
SIMD_INLINE vec vec_load(const real *source) { return INTRINSIC(vld1q)(source); }
SIMD_INLINE void vec_store(real *target, vec value) { INTRINSIC(vst1q)(target, value); }
SIMD_INLINE vec vec_fma(vec a, vec b, vec c) { return INTRINSIC(vfmaq)(c, a, b); }
SIMD_INLINE vec vec_sqrt(vec x) { return INTRINSIC(vsqrtq)(x); }
SIMD_INLINE vec vec_ceil(vec x) { return INTRINSIC(vrndpq)(x); }
SIMD_INLINE vec vec_floor(vec x) { return INTRINSIC(vrndmq)(x); }
SIMD_INLINE vec vec_round(vec x) { return INTRINSIC(vrndnq)(x); }
SIMD_INLINE vec vec_zip_low(vec a, vec b) { return INTRINSIC(vzip1q)(a, b); }
SIMD_INLINE vec vec_zip_high(vec a, vec b) { return INTRINSIC(vzip2q)(a, b); }

// NEON's own maximum and minimum have other rules for NaN and for zeros.
static inline vec vec_max(vec a, vec b) { return INTRINSIC(vbslq)(WHERE(a > b), a, b); }
static inline vec vec_min(vec a, vec b) { return INTRINSIC(vbslq)(WHERE(a < b), a, b); }

SIMD_INLINE vec vec_load_part(const real *source, int64_t count) {
  vec value = vec_splat(0);
  UNROLLED for (int lane = 0; lane < LANES - 1; lane++) {
    if (lane < count) value[lane] = source[lane];
  }
  return value;
}

SIMD_INLINE void vec_store_part(real *target, vec value, int64_t count) {
  UNROLLED for (int lane = 0; lane < LANES - 1; lane++) {
    if (lane < count) target[lane] = value[lane];
  }
}

SIMD_INLINE vec vec_load_groups(const real *source, int64_t stride) {
  (void)stride;
  return vec_load(source);
}

#ifndef SIMD_FLOAT64

SIMD_INLINE vec_bits bits_from_bytes(const void *source) {
  uint32_t word;
  memcpy(&word, source, sizeof word);
  return vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(word))));
}

SIMD_INLINE vec_bits bits_from_halves(const void *source) { return vmovl_u16(vld1_u16(source)); }
SIMD_INLINE void bits_to_halves(void *target, vec_bits x) { vst1_u16(target, vmovn_u32(x)); }

SIMD_INLINE void bits_to_bytes(void *target, vec_bits x) {
  const uint8x8_t bytes = vmovn_u16(vcombine_u16(vmovn_u32(x), vdup_n_u16(0)));
  memcpy(target, &bytes, LANES);
}

SIMD_INLINE vec vec_from_float16(const void *source) {
  return vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(source)));
}

SIMD_INLINE void vec_to_float16(void *target, vec x) {
  vst1_u16(target, vreinterpret_u16_f16(vcvt_f16_f32(x)));
}

SIMD_INLINE vec_bits multiply_int16_pairs(vec_bits a, vec_bits b) {
  const int16x8_t left = vreinterpretq_s16_u32(a), right = vreinterpretq_s16_u32(b);
  return vreinterpretq_u32_s32(
      vpaddq_s32(vmull_s16(vget_low_s16(left), vget_low_s16(right)), vmull_high_s16(left, right)));
}

#endif

#endif  // PLUGINS_CPU_VECTOR_LEVEL_NEON_H_
