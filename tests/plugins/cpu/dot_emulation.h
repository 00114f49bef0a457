// Plain loops for the instructions on narrow elements that SIMDe 0.7 lacks, written from Intel's
// descriptions. A level's sources then run unchanged on a CPU with only AVX2.
#ifndef TESTS_PLUGINS_CPU_DOT_EMULATION_H_
#define TESTS_PLUGINS_CPU_DOT_EMULATION_H_

#include <float.h>
#include <immintrin.h>
#include <math.h>

#include "opdock/sdk/half.h"

#define KERNEL_FEATURES "avx2,fma,f16c"

typedef union emulated {
  __m128i quarter;
  __m256i half;
  __m512i whole;
  __m512 floats;
  uint8_t u8[64];
  int8_t i8[64];
  uint16_t u16[32];
  int16_t i16[32];
  uint32_t u32[16];
  float f32[16];
} emulated;

// Defines `emulated_NAME`, which sets each lane `i` of `y` from up to three operands.
#define EMULATE(name, lanes, statement)                                                     \
  __attribute__((noinline, unused)) static emulated emulated_##name(emulated a, emulated b, \
                                                                    emulated c) {           \
    emulated y = {.u32 = {0}};                                                              \
    (void)b, (void)c;                                                                       \
    for (int i = 0; i < (lanes); i++) statement;                                            \
    return y;                                                                               \
  }

static inline int16_t saturated(int x) {
  return (int16_t)(x < INT16_MIN ? INT16_MIN : (x > INT16_MAX ? INT16_MAX : x));
}

static inline float flushed(float x) { return fabsf(x) < FLT_MIN ? copysignf(0, x) : x; }

static inline float add_flushed_product(float sum, uint16_t a, uint16_t b) {
  return flushed(
      fmaf(flushed(od_bfloat16_to_float(a)), flushed(od_bfloat16_to_float(b)), flushed(sum)));
}

EMULATE(from_bytes, 16, y.u32[i] = a.u8[i])
EMULATE(from_halves, 16, y.u32[i] = a.u16[i])
EMULATE(to_bytes, 16, y.u8[i] = (uint8_t)a.u32[i])
EMULATE(to_halves, 16, y.u16[i] = (uint16_t)a.u32[i])
EMULATE(from_float16, 16, y.f32[i] = od_float16_to_float(a.u16[i]))
EMULATE(to_float16, 16, y.u16[i] = od_float16_from_float(a.f32[i]))
EMULATE(permute, 16, y.u32[i] = b.u32[a.u32[i] & 15])
EMULATE(least_halves, 32, y.u16[i] = a.u16[i] < b.u16[i] ? a.u16[i] : b.u16[i])
EMULATE(pair_products, 32, y.u32[i / 2] += (uint32_t)(a.i16[i] * b.i16[i]))
EMULATE(byte_pairs, 32,
        y.i16[i] = saturated(a.u8[2 * i] * b.i8[2 * i] + a.u8[2 * i + 1] * b.i8[2 * i + 1]))
EMULATE(byte_products, 64,
        y.u32[i / 4] += (i % 4 ? 0 : a.u32[i / 4]) + (uint32_t)(b.u8[i] * c.i8[i]))
EMULATE(bfloat16_products, 16,
        y.f32[i] = add_flushed_product(add_flushed_product(a.f32[i], b.u16[2 * i + 1],
                                                           c.u16[2 * i + 1]),
                                       b.u16[2 * i], c.u16[2 * i]))

#define AS(member, x) ((emulated){.member = (x)})
#define NONE AS(u32[0], 0)

#undef _mm512_cvtps_ph
#undef _mm256_dpbusd_avx_epi32
#define _mm512_cvtepu8_epi32(x) emulated_from_bytes(AS(quarter, x), NONE, NONE).whole
#define _mm512_cvtepu16_epi32(x) emulated_from_halves(AS(half, x), NONE, NONE).whole
#define _mm512_cvtepi32_epi8(x) emulated_to_bytes(AS(whole, x), NONE, NONE).quarter
#define _mm512_cvtepi32_epi16(x) emulated_to_halves(AS(whole, x), NONE, NONE).half
#define _mm512_cvtph_ps(x) emulated_from_float16(AS(half, x), NONE, NONE).floats
#define _mm512_cvtps_ph(x, mode) emulated_to_float16(AS(floats, x), NONE, NONE).half
#define _mm512_permutexvar_ps(indices, x) \
  emulated_permute(AS(whole, indices), AS(floats, x), NONE).floats
#define _mm512_min_epu16(a, b) emulated_least_halves(AS(whole, a), AS(whole, b), NONE).whole
#define _mm512_maddubs_epi16(a, b) emulated_byte_pairs(AS(whole, a), AS(whole, b), NONE).whole
#define _mm512_madd_epi16(a, b) emulated_pair_products(AS(whole, a), AS(whole, b), NONE).whole
#define _mm512_dpbusd_epi32(sums, a, b) \
  emulated_byte_products(AS(whole, sums), AS(whole, a), AS(whole, b)).whole
#define _mm256_dpbusd_avx_epi32(sums, a, b) \
  emulated_byte_products(AS(half, sums), AS(half, a), AS(half, b)).half
#define _mm512_dpbf16_ps(sums, a, b)                                                             \
  emulated_bfloat16_products(AS(floats, sums), AS(whole, (__m512i)(a)), AS(whole, (__m512i)(b))) \
      .floats

#endif  // TESTS_PLUGINS_CPU_DOT_EMULATION_H_
