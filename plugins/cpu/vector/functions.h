// Elementary functions of float32 vectors, within a few units in the last place, and right for NaN,
// infinities and subnormals. Each polynomial is a minimax fit over the interval that it names.
#ifndef PLUGINS_CPU_VECTOR_FUNCTIONS_H_
#define PLUGINS_CPU_VECTOR_FUNCTIONS_H_

#include <float.h>
#include <math.h>

#include "plugins/cpu/vector/simd.h"

// ln 2, as a part whose small multiples are exact and the rest.
#define LN2_HIGH 0.693359375f
#define LN2_LOW (-2.12194440e-4f)

enum { MANTISSA_BITS = 23, EXPONENT_BIAS = 127 };

// The coefficients start with the highest power.
SIMD_INLINE vec polynomial(vec x, const float *coefficients, size_t count) {
  vec sum = vec_splat(coefficients[0]);
  _Pragma("GCC unroll 16") for (size_t i = 1; i < count; i++) sum =
      vec_fma(sum, x, vec_splat(coefficients[i]));
  return sum;
}
#define POLYNOMIAL(x, coefficients) \
  polynomial(x, coefficients, sizeof(coefficients) / sizeof(float))

// Writes x as n ln 2 + r, with |r| <= ln(2) / 2. Returns exp(r) - 1, and n in two's complement.
SIMD_INLINE vec exp_reduced(vec x, vec_bits *out_n) {
  // (exp(r) - 1 - r) / r^2
  static const float terms[] = {0.00139464787f, 0.00836660154f, 0.0416662805f, 0.166665435f, 0.5f};
  // Adding this rounds to a whole number, which is left in the low bits.
  const vec shifter = vec_splat(0x1.8p23f);
  const vec shifted = vec_fma(x, vec_splat((float)M_LOG2E), shifter);
  const vec n = shifted - shifter;
  const vec r = vec_fma(n, vec_splat(-LN2_LOW), vec_fma(n, vec_splat(-LN2_HIGH), x));
  *out_n = (vec_bits)shifted - (vec_bits)shifter;
  return vec_fma(r * r, POLYNOMIAL(r, terms), r);
}

SIMD_INLINE vec power_of_two(vec_bits n) { return (vec)((n + EXPONENT_BIAS) << MANTISSA_BITS); }

SIMD_INLINE vec vec_exp(vec x) {
  // Results that round to zero are not computed, since underflow is slow on many CPUs.
  const vec_bits vanishes = WHERE(x < -104.0f);
  vec_bits n;
  const vec fraction = exp_reduced(vec_min(vec_splat(89), vec_zero_where(vanishes, x)), &n) + 1.0f;
  // In two steps, because 2^n alone may be out of range. The shift may lose only bits that
  // power_of_two drops.
  const vec_bits half = n >> 1;
  return vec_zero_where(vanishes, fraction * power_of_two(half) * power_of_two(n - half));
}

// Faster, for x <= 0 or NaN. One power of two is then enough, if it is raised by 2^64 and the
// polynomial is lowered by as much.
SIMD_INLINE vec exp_of_nonpositive(vec x) {
  static const float terms[] = {0x1p-64f * 0.00139464787f,
                                0x1p-64f * 0.00836660154f,
                                0x1p-64f * 0.0416662805f,
                                0x1p-64f * 0.166665435f,
                                0x1p-65f,
                                0x1p-64f,
                                0x1p-64f};
  const vec bounded = vec_max(vec_splat(-104), x),
            shifter = vec_splat(0x1.8p23f + EXPONENT_BIAS + 64);
  const vec shifted = vec_fma(bounded, vec_splat((float)M_LOG2E), shifter), n = shifted - shifter;
  const vec r = vec_fma(n, vec_splat(-LN2_LOW), vec_fma(n, vec_splat(-LN2_HIGH), bounded));
  const vec scale = (vec)((vec_bits)shifted << MANTISSA_BITS);
  return POLYNOMIAL(r, terms) * vec_zero_where(WHERE(x < -104.0f), scale);
}

// exp(x) - 1, for |x| <= 80.
SIMD_INLINE vec expm1_bounded(vec x) {
  vec_bits n;
  const vec fraction = exp_reduced(x, &n);
  const vec scale = power_of_two(n);
  return vec_fma(fraction, scale, scale - 1.0f);
}

SIMD_INLINE vec vec_elu(vec x) {
  const vec negative = expm1_bounded(vec_max(vec_splat(-20), vec_min(vec_splat(0), x)));
  return vec_select(WHERE(x < 0.0f), negative, x);
}

SIMD_INLINE vec vec_tanh(vec x) {
  const vec grown = expm1_bounded(2.0f * vec_min(vec_splat(10), vec_abs(x)));
  return vec_with_sign(grown / (grown + 2.0f), x);
}

SIMD_INLINE vec vec_sigmoid(vec x) {
  const vec small = vec_exp(-vec_abs(x));
  return vec_select(WHERE(x < 0.0f), small, vec_splat(1)) / (small + 1.0f);
}

// log(x) + `addend` for a positive, finite and normal x.
SIMD_INLINE vec log_normal(vec x, vec extra_exponent, vec addend) {
  // (log(1 + f) - f + f^2 / 2) / f^3, for 1 + f in [sqrt(1/2), sqrt(2)]
  static const float terms[] = {-0.0785954595f, 0.128816217f, -0.131287679f, 0.141811967f,
                                -0.166245535f,  0.200022861f, -0.250008106f, 0.333333164f};
  const vec_bits lowest = (vec_bits)vec_splat((float)M_SQRT1_2);
  const vec_bits moved = (vec_bits)x + ((vec_bits)vec_splat(1) - lowest);
  const vec f = (vec)((moved & ((1U << MANTISSA_BITS) - 1)) + lowest) - 1.0f;
  // The biased exponent, put in the low bits of 2^23, reads as a float.
  const vec biased = (vec)(moved >> MANTISSA_BITS | (vec_bits)vec_splat(0x1p23f));
  const vec n = biased - (0x1p23f + EXPONENT_BIAS) + extra_exponent;
  const vec tail = vec_fma(f * f, vec_fma(f, POLYNOMIAL(f, terms), vec_splat(-0.5f)),
                           vec_fma(n, vec_splat(LN2_LOW), addend));
  return vec_fma(n, vec_splat(LN2_HIGH), f + tail);
}

// Replaces `logarithm` where x is not positive and finite.
SIMD_INLINE vec log_special_cases(vec x, vec logarithm) {
  logarithm = vec_select(WHERE(x < INFINITY), logarithm, x);
  logarithm = vec_select(WHERE(x == 0.0f), vec_splat(-INFINITY), logarithm);
  return vec_select(WHERE(x < 0.0f), vec_splat(NAN), logarithm);
}

SIMD_INLINE vec vec_log(vec x) {
  const vec_bits is_subnormal = WHERE(x < FLT_MIN);
  const vec normal = vec_select(is_subnormal, x * 0x1p23f, x);
  const vec extra_exponent = vec_zero_where(~is_subnormal, vec_splat(-MANTISSA_BITS));
  return log_special_cases(x, log_normal(normal, extra_exponent, vec_splat(0)));
}

// For a finite x above -1. The addend makes up for the rounding of 1 + x.
SIMD_INLINE vec log1p_finite(vec x) {
  const vec sum = x + 1.0f;
  return log_normal(sum, vec_splat(0), (x - (sum - 1.0f)) / sum);
}

SIMD_INLINE vec vec_log1p(vec x) {
  return vec_select(WHERE(x == 0.0f), x, log_special_cases(x + 1.0f, log1p_finite(x)));
}

SIMD_INLINE vec vec_softplus(vec x) {
  return vec_max(vec_splat(0), x) + log1p_finite(vec_exp(-vec_abs(x)));
}

// For a in [0, 10.2], the slowly changing factor that turns exp(-a^2) into erfc(a).
SIMD_INLINE vec erfc_factor(vec a) {
  // erfc(a) exp(a^2) / t, in powers of t - 1/2, where t = 2 / (2 + a)
  static const float terms[] = {0.0116845062f, -0.06749136f,  0.04651035f, 0.0973226801f,
                                -0.102960736f, -0.172019094f, 0.14574337f, 0.558942974f,
                                0.687160909f,  0.510791361f};
  const vec t = 2.0f / (a + 2.0f);
  return t * POLYNOMIAL(t - 0.5f, terms);
}

SIMD_INLINE vec vec_erfc(vec x) {
  const vec a = vec_min(vec_splat(10.2f), vec_abs(x));
  // exp would magnify the rounding error of the square, so the factor takes that error back.
  const vec square = a * a, factor = erfc_factor(a);
  const vec tail = vec_exp(-square) * vec_fma(factor, vec_fma(-a, a, square), factor);
  return vec_select(WHERE(x < 0.0f), 2.0f - tail, tail);
}

// The positive part of x, less |x| erfc(|x| / sqrt 2) / 2. That term is left out where it would be
// nearly subnormal, so its exponential needs no care for the range.
SIMD_INLINE vec vec_gelu(vec x) {
  const float limit = 9.2f;
  const vec a = vec_min(vec_splat(limit), vec_abs(x) * (float)M_SQRT1_2);
  vec_bits n;
  const vec fraction = exp_reduced(-(a * a), &n);
  const vec scale = vec_zero_where(WHERE(a == limit), power_of_two(n));
  const vec shortfall = a * (float)M_SQRT1_2 * erfc_factor(a) * vec_fma(fraction, scale, scale);
  return vec_fma(x, vec_zero_where(WHERE(x < 0.0f), vec_splat(1)), -shortfall);
}

SIMD_INLINE vec vec_erf(vec x) {
  // erf(a) / a, in powers of a^2, for a in [0, 1]
  static const float terms[] = {7.85385782e-05f, -0.000801019254f, 0.00518832775f, -0.026853811f,
                                0.112835854f,    -0.37612626f,     1.12837911f};
  // The fourth root of erfc(a), in powers of a - 3/2, for a in [1, 4]
  static const float tail_terms[] = {-0.000170664804f, 0.00130346254f, -0.00152903481f,
                                     -0.0125326086f,   0.0329381712f,  0.0693339631f,
                                     -0.376383871f,    0.429075211f};
  const vec a = vec_min(vec_splat(4), vec_abs(x));
  const vec near_zero = a * POLYNOMIAL(a * a, terms);
  const vec root = POLYNOMIAL(a - 1.5f, tail_terms);
  const vec square = root * root;
  return vec_with_sign(
      vec_select(WHERE(a >= 1.0f), vec_fma(-square, square, vec_splat(1)), near_zero), x);
}

// The sine, or the cosine, in double precision: x is a whole number of half turns and a remainder
// of at most a quarter turn. Lanes that are too large for that reduction go to the C library.
SIMD_INLINE vec sine_or_cosine(vec x, bool is_cosine) {
  typedef double wide __attribute__((vector_size(2 * VECTOR_BYTES)));
  typedef uint64_t wide_bits __attribute__((vector_size(2 * VECTOR_BYTES)));
  // Pi, as a part whose multiples up to 2^20 are exact and the rest.
  const double pi_high = 0x1.921fb544p1, pi_low = 0x1.0b4611a626331p-33, shifter = 0x1.8p52;
  const wide angle = __builtin_convertvector(x, wide);
  const wide shifted = (angle * M_1_PI + (is_cosine ? 0.5 : 0)) + shifter;
  const wide turns = (shifted - shifter) - (is_cosine ? 0.5 : 0);
  const wide r = (angle - turns * pi_high) - turns * pi_low, square = r * r;
  // Taylor's series, whose next term is below a hundredth of float32's last place.
  wide sum = square * (1.0 / 6227020800) - 1.0 / 39916800;
  sum = (((sum * square + 1.0 / 362880) * square - 1.0 / 5040) * square + 1.0 / 120) * square;
  sum = r * ((sum - 1.0 / 6) * square + 1);
  vec y = __builtin_convertvector((wide)((wide_bits)sum ^ (wide_bits)shifted << 63), vec);
  const vec_bits is_large = WHERE(vec_abs(x) > 0x1p20f);
  if (vec_fold(vec_select(is_large, vec_splat(1), vec_splat(0)), vec_max) == 0) return y;
  for (int lane = 0; lane < LANES; lane++) {
    if (is_large[lane]) y[lane] = is_cosine ? cosf(x[lane]) : sinf(x[lane]);
  }
  return y;
}

#endif  // PLUGINS_CPU_VECTOR_FUNCTIONS_H_
