// Moves 8-bit and 16-bit elements to and from the 32-bit lanes of a vector. A function that takes a
// count touches only that many elements, if they are fewer than the lanes, and loads zeros after
// them.
#ifndef PLUGINS_CPU_VECTOR_NARROW_LANES_H_
#define PLUGINS_CPU_VECTOR_NARROW_LANES_H_

#include "plugins/cpu/vector/simd.h"

typedef int32_t vec_int __attribute__((vector_size(VECTOR_BYTES)));

SIMD_INLINE vec_bits bits_splat(uint32_t word) { return (vec_bits){0} + word; }

SIMD_INLINE vec_bits bits_load(const void *source) {
  vec_bits bits;
  memcpy(&bits, source, sizeof bits);
  return bits;
}

SIMD_INLINE void bits_store(void *target, vec_bits bits) { memcpy(target, &bits, sizeof bits); }

#define BYTES_OF_ONE bits_splat(0x01010101)

SIMD_INLINE uint32_t bits_sum(vec_bits x) {
  UNROLLED for (int distance = LANES / 2; distance > 0; distance /= 2) x +=
      (vec_bits)vec_exchange((vec)x, distance);
  return x[0];
}

SIMD_INLINE vec vec_from_int(vec_bits x) { return __builtin_convertvector((vec_int)x, vec); }

// A whole vector's worth of memory, for the elements at the end of a row.
typedef struct row_end {
  uint16_t halves[VECTOR_BYTES / 2];
} row_end;

// `source`, or a copy of its first `bytes` that is padded with zeros, if those are fewer than
// `whole`.
SIMD_INLINE const void *padded_source(const void *source, int64_t bytes, int64_t whole,
                                      row_end *copy) {
  if (bytes >= whole) return source;
  *copy = (row_end){{0}};
  return memcpy(copy, source, (size_t)bytes);
}

// The elements have `size` bytes, which is one or two.
SIMD_INLINE vec_bits bits_from_elements(const void *source, int64_t size, int64_t count) {
  row_end copy;
  source = padded_source(source, count * size, LANES * size, &copy);
  return size == 1 ? bits_from_bytes(source) : bits_from_halves(source);
}

SIMD_INLINE void bits_to_elements(void *target, int64_t size, vec_bits x, int64_t count) {
  row_end copy;
  void *whole = count >= LANES ? target : &copy;
  if (size == 1) {
    bits_to_bytes(whole, x);
  } else {
    bits_to_halves(whole, x);
  }
  if (count < LANES) memcpy(target, &copy, (size_t)(count * size));
}

// `dtype` is float16 or bfloat16.
SIMD_INLINE vec vec_from_halves(od_dtype dtype, const uint16_t *source, int64_t count) {
  if (dtype == OD_BFLOAT16) return (vec)(bits_from_elements(source, 2, count) << 16);
  row_end copy;
  return vec_from_float16(padded_source(source, 2 * count, 2 * LANES, &copy));
}

// Rounds as opdock/sdk/half.h does. Unlike the instruction for bfloat16, it keeps subnormals.
SIMD_INLINE void vec_to_halves(od_dtype dtype, uint16_t *target, vec x, int64_t count) {
  if (dtype == OD_BFLOAT16) {
    const vec_bits bits = (vec_bits)x, rounded = bits + 0x7fff + (bits >> 16 & 1);
    const vec result = vec_select(vec_is_nan(x), (vec)(bits | 0x400000), (vec)rounded);
    bits_to_elements(target, 2, (vec_bits)result >> 16, count);
    return;
  }
  row_end copy;
  vec_to_float16(count >= LANES ? (void *)target : &copy, x);
  if (count < LANES) memcpy(target, &copy, (size_t)(2 * count));
}

#endif  // PLUGINS_CPU_VECTOR_NARROW_LANES_H_
