// Elementary functions to a few units in the last place. Vulkan promises much less of its own, and
// nothing outside a narrow range. `precise` keeps the order of operations that cancel on purpose;
// nothing here relies on a fused multiply-add, which Vulkan does not promise either.

// ln 2 in two parts. The first is short, so that its multiples by an exponent are exact.
const float LN2_HIGH = 0.693145751953125;
const float LN2_LOW = 1.42860682e-6;

bool is_infinite(float x) { return !is_finite(x) && !is_nan(x); }

float with_sign_of(float magnitude, float x) {
  return uintBitsToFloat(floatBitsToUint(magnitude) | floatBitsToUint(x) & 0x80000000u);
}

// A NaN in `x` is passed over.
vec4 larger(vec4 peaks, vec4 x) { return mix(peaks, x, greaterThan(x, peaks)); }

// ---- Exponentials.

// exp(r) - 1, for |r| <= ln 2 / 2.
float small_expm1(float r) {
  const float tail = 1.0 / 120 + r * (1.0 / 720 + r * (1.0 / 5040));
  precise float value = r + r * r * (0.5 + r * (1.0 / 6 + r * (1.0 / 24 + r * tail)));
  return value;
}

// exp(high + low), where `low` is a small correction.
float extended_exp(float high, float low) {
  if (is_nan(high)) return high;
  if (abs(high) > 105) return high > 0 ? INFINITY : 0;
  const float n = roundEven(high * 1.44269504);
  precise float r = (high - n * LN2_HIGH) + (low - n * LN2_LOW);
  const int first = int(n) >> 1;  // The power of two may be too large for one factor.
  precise float value = (1 + small_expm1(r)) * two_to_the(first) * two_to_the(int(n) - first);
  return value;
}

float exponential(float x) { return extended_exp(x, 0); }

vec4 exponentials(vec4 x) {
  return vec4(exponential(x.x), exponential(x.y), exponential(x.z), exponential(x.w));
}

float expm1(float x) { return abs(x) < 0.34 ? small_expm1(x) : exponential(x) - 1; }

float hyperbolic_tangent(float x) {
  const float decay = expm1(-2 * abs(x));
  return with_sign_of(abs(x) > 10 ? 1 : abs(quotient(decay, 2 + decay)), x);
}

float erf(float x) {
  if (abs(x) < 1) {
    // The Taylor series. Term n is (-x^2)^n / (n! (2n + 1)).
    float series = 1.0 / 21;
    [[unroll]] for (int n = 9; n >= 0; n--) {
      series = 1.0 / (2 * n + 1) - series * (x * x) * (1.0 / (n + 1));
    }
    return 1.12837917 * x * series;
  }
  // A least-squares fit of erfc(x) exp(x^2) on [1, 4].
  const float t = DEVICE_DIVIDE(1.0, abs(x)) - 0.625;
  const float tail = 0.0233592544 + t * (-0.0474125732 + t * (0.04310668 + t * -0.02069971));
  const float fit =
      0.305952994 + t * (0.382283688 + t * (-0.172395476 + t * (0.0437793476 + t * tail)));
  return with_sign_of(abs(x) > 4 ? 1 : 1 - fit * exponential(-x * x), x);
}

// ---- Logarithms, powers and erfc. A vec2 here is a rounded value and the error of that rounding.

vec2 exact_sum(float a, float b) {
  precise float sum = a + b;
  precise float b_part = sum - a;
  precise float error = (a - (sum - b_part)) + (b - b_part);
  return vec2(sum, error);
}

float upper_half(float x) { return uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u); }

vec2 exact_product(float a, float b) {
  precise float a1 = upper_half(a), a2 = a - a1, b1 = upper_half(b), b2 = b - b1;
  precise float product = a * b;
  precise float error = (((a1 * b1 - product) + a1 * b2) + a2 * b1) + a2 * b2;
  return vec2(product, error);
}

float erfc(float x) {
  if (abs(x) < 0.4 || is_nan(x)) return 1 - erf(x);
  // A least-squares fit of erfc(x) exp(x^2) / t on [0.4, 10.2]. Beyond that, erfc is zero.
  const float y = min(abs(x), 11), t = quotient(2, 2 + y), u = t - 0.5;
  const float tail = -0.103481822 + u * (0.0963133201 + u * (0.0509312339 + u * -0.0622637644));
  const float fit = 0.510791361 +
      u * (0.687160671 + u * (0.558942199 + u * (0.145765066 + u * (-0.171964049 + u * tail))));
  const vec2 square = exact_product(y, y);
  const float value = t * fit * extended_exp(-square.x, -square.y);
  return x < 0 ? 2 - value : value;
}

// For a finite x > 0. With x = m 2^e and s = (m - 1) / (m + 1), ln m is 2 (s + s^3 / 3 + ...).
vec2 extended_log(float x) {
  int bits = floatBitsToInt(x);
  if (bits < 0x00800000) bits = floatBitsToInt(float(bits)) - (149 << 23);  // Subnormal.
  const int exponent = bits - floatBitsToInt(0.70710678) >> 23;
  const float m = intBitsToFloat(bits - (exponent << 23));
  const vec2 denominator = exact_sum(m, 1);
  precise float s = DEVICE_DIVIDE(m - 1, denominator.x);
  const vec2 back = exact_product(s, denominator.x);
  precise float s_error =
      DEVICE_DIVIDE((((m - 1) - back.x) - back.y) - s * denominator.y, denominator.x);
  const float z = s * s;
  const float series = 1.0 / 3 + z * (1.0 / 5 + z * (1.0 / 7 + z * (1.0 / 9 + z * (1.0 / 11))));
  const vec2 head = exact_sum(exponent * LN2_HIGH, 2 * s);
  const float tail = exponent * LN2_LOW + 2 * (s_error + z * (s_error + s * series));
  return exact_sum(head.x, head.y + tail);
}

float logarithm(float x) {
  if (is_zero(x)) return -INFINITY;
  if (floatBitsToInt(x) < 0) return NAN;
  return is_finite(x) ? extended_log(x).x : x;
}

float log1p(float x) {
  const vec2 sum = exact_sum(1, x);
  if (sum.x == 1) return x;
  return logarithm(sum.x) + (sum.x > 0 && is_finite(x) ? DEVICE_DIVIDE(sum.y, sum.x) : 0);
}

// For x >= 0, and neither of them NaN.
float positive_power(float x, float y) {
  if (x == 1) return 1;
  if (is_zero(x) || !is_finite(x) || !is_finite(y)) return (x > 1) == (y > 0) ? INFINITY : 0;
  const vec2 log_x = extended_log(x), scaled = exact_product(log_x.x, y);
  return extended_exp(scaled.x, scaled.y + log_x.y * y);
}

// With the special cases of C's pow.
float power(float x, float y) {
  if (y == 0 || x == 1) return 1;
  if (is_nan(x) || is_nan(y)) return NAN;
  const bool is_whole = floor(y) == y;
  if (is_whole && y > 0 && y <= 8) {  // Exact wherever the result can be.
    precise float product = x;
    for (int i = 1; i < int(y); i++) product *= x;
    return product;
  }
  if (x < 0 && is_finite(x) && !is_whole) return NAN;
  const bool is_odd = is_whole && floor(y * 0.5) != y * 0.5;
  return with_sign_of(positive_power(abs(x), y), is_odd ? x : 1);
}

// ---- Sine and cosine.

// The bits of 2 / pi, after one word for its whole part.
const uint TWO_OVER_PI[] = {0u,          0xa2f9836eu, 0x4e441529u, 0xfc2757d1u,
                            0xf534ddc0u, 0xdb629599u, 0x3c439041u, 0xfe5163abu};

uint two_over_pi_at(uint bit) {
  return TWO_OVER_PI[bit / 32] << bit % 32 | TWO_OVER_PI[bit / 32 + 1] >> 1 >> 31 - bit % 32;
}

// Takes the nearest multiple of pi / 2 from a finite x >= 0.5. The mantissa is multiplied by just
// those 96 bits of 2 / pi that affect the product modulo 4, so any size of x is handled exactly.
float reduce_angle(float x, out uint quarter_turns) {
  const uint mantissa = floatBitsToUint(x) & 0x7fffffu | 0x800000u;
  const uint first_bit = (floatBitsToUint(x) >> 23) - 120;
  uint carried, dropped;
  umulExtended(mantissa, two_over_pi_at(first_bit + 64), carried, dropped);
  const uvec2 window = uvec2(two_over_pi_at(first_bit + 32), two_over_pi_at(first_bit));
  uvec2 turns = add64(multiply64(uvec2(mantissa, 0), window), uvec2(carried, 0));
  quarter_turns = turns.y + (1u << 29) >> 30;  // The binary point is after the top two bits.
  turns.y -= quarter_turns << 30;
  return int64_to_float(turns) * two_to_the(-62) * 1.57079633;
}

// sin(x + quarter_turns * pi / 2), for x >= 0.
float turned_sine(float x, uint quarter_turns) {
  if (!is_finite(x)) return NAN;
  uint taken = 0;
  const float r = x < 0.785 ? x : reduce_angle(x, taken), z = r * r;
  const uint quadrant = quarter_turns + taken;
  const float odd =
      r + r * z * (-1.0 / 6 + z * (1.0 / 120 + z * (-1.0 / 5040 + z * (1.0 / 362880))));
  const float even =
      1 + z * (-0.5 + z * (1.0 / 24 + z * (-1.0 / 720 + z * (1.0 / 40320 - z * (1.0 / 3628800)))));
  const float value = (quadrant & 1) == 0 ? odd : even;
  return (quadrant & 2) == 0 ? value : -value;
}

float sine(float x) { return turned_sine(abs(x), 0) * with_sign_of(1, x); }
float cosine(float x) { return turned_sine(abs(x), 1); }
