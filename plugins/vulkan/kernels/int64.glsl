// Signed 64-bit integers as two words, the low one first.

const uvec2 LOWEST_INT64 = uvec2(0, 0x80000000u);

uvec2 from_int(int value) { return uvec2(value, value >> 31); }

bool is_negative64(uvec2 x) { return int(x.y) < 0; }

bool is_less64(uvec2 x, uvec2 y) { return x.y == y.y ? x.x < y.x : int(x.y) < int(y.y); }

uvec2 add64(uvec2 x, uvec2 y) {
  const uint low = x.x + y.x;
  return uvec2(low, x.y + y.y + (low < x.x ? 1u : 0u));
}

uvec2 negate64(uvec2 x) { return add64(~x, uvec2(1, 0)); }

uvec2 magnitude64(uvec2 x) { return is_negative64(x) ? negate64(x) : x; }

uvec2 multiply64(uvec2 x, uvec2 y) {
  uint high, low;
  umulExtended(x.x, y.x, high, low);
  return uvec2(low, high + x.x * y.y + x.y * y.x);
}

uvec2 doubled64(uvec2 x) { return uvec2(x.x << 1, x.y << 1 | x.x >> 31); }

// Rounds towards zero. `y` is not zero.
uvec2 divide64(uvec2 x, uvec2 y) {
  const uvec2 divisor = magnitude64(y);
  uvec2 bits = magnitude64(x);  // The dividend is shifted out as the quotient is shifted in.
  if (bits.y == 0 && divisor.y == 0) {
    bits.x /= divisor.x;
  } else {
    uvec2 remainder = uvec2(0);
    [[dont_unroll]] for (int i = 0; i < 64; i++) {
      remainder = doubled64(remainder) | uvec2(bits.y >> 31, 0);
      bits = doubled64(bits);
      // Flipping the signs makes the comparison unsigned.
      if (!is_less64(remainder ^ LOWEST_INT64, divisor ^ LOWEST_INT64)) {
        remainder = add64(remainder, negate64(divisor));
        bits.x |= 1;
      }
    }
  }
  return is_negative64(x ^ y) ? negate64(bits) : bits;
}

// `exponent` is not negative.
uvec2 power64(uvec2 base, uvec2 exponent) {
  uvec2 power = uvec2(1, 0);
  for (; exponent != uvec2(0); base = multiply64(base, base)) {
    if ((exponent.x & 1) != 0) power = multiply64(power, base);
    exponent = uvec2(exponent.x >> 1 | exponent.y << 31, exponent.y >> 1);
  }
  return power;
}

// For -126 <= n <= 127.
float two_to_the(int n) { return intBitsToFloat(n + 127 << 23); }

float int64_to_float(uvec2 x) {
  const uvec2 bits = magnitude64(x);
  float value = float(bits.x);
  if (bits.y != 0) {
    // The top 32 bits, with the rest folded into the last so that they round as the whole would.
    const int shift = 31 - findMSB(bits.y);
    const uint top = bits.y << shift | bits.x >> 1 >> 31 - shift | min(bits.x << shift, 1u);
    value = float(top) * two_to_the(32 - shift);
  }
  return is_negative64(x) ? -value : value;
}

// Rounds towards zero. As on the CPU, what does not fit gives the lowest value.
uvec2 float_to_int64(float x) {
  if (!(abs(x) < two_to_the(63))) return LOWEST_INT64;
  precise float high = floor(abs(x) * two_to_the(-32));
  precise float low = abs(x) - high * two_to_the(32);
  return x < 0 ? negate64(uvec2(low, high)) : uvec2(low, high);
}
