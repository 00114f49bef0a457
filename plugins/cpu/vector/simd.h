// The vector layer. Each source of this folder is compiled once for each level (SIMD_AVX512, else
// AVX2 or NEON) and element type (SIMD_FLOAT64, else float32), so its few global names go through
// LEVEL_SYMBOL. A few are compiled again for a level's dot products (SIMD_VNNI, SIMD_BF16).
//
// Arithmetic and comparisons are the C operators, on the compiler's vector types. A level adds:
//   vec_splat, vec_load, vec_store, vec_sqrt, vec_ceil, vec_floor, vec_round
//   vec_fma                         a * b + c, rounded once
//   vec_max, vec_min                the second operand if either is NaN, or if they are equal
//   vec_zip_low, vec_zip_high       interleave the lower or upper halves of each 16-byte group
//   vec_load_part, vec_store_part   the first `count` lanes, fewer than all; the rest load as zero
//   vec_load_groups                 16-byte groups that are `stride` elements apart
// and for float32:
//   bits_from_bytes, bits_from_halves     load an 8-bit or a 16-bit element into each lane
//   bits_to_bytes, bits_to_halves         store each lane, which must fit
//   vec_from_float16, vec_to_float16
//   multiply_int16_pairs                  the sum of each lane's two signed products
#ifndef PLUGINS_CPU_VECTOR_SIMD_H_
#define PLUGINS_CPU_VECTOR_SIMD_H_

#include "plugins/cpu/common/wide.h"

#ifdef SIMD_FLOAT64
#define SIMD_PICK(for_float32, for_float64) for_float64
#else
#define SIMD_PICK(for_float32, for_float64) for_float32
#endif

// Also for functions that take constant sizes, whose loops must unroll into registers.
#define SIMD_INLINE __attribute__((always_inline)) static inline
#define UNROLLED _Pragma("GCC unroll 12")

typedef SIMD_PICK(float, double) real;

#if defined(SIMD_AVX512)
#define VECTOR_BYTES 64
#elif defined(__aarch64__)
#define VECTOR_BYTES 16
#else
#define VECTOR_BYTES 32
#endif

#define LANES ((int64_t)(VECTOR_BYTES / sizeof(real)))

typedef real vec __attribute__((vector_size(VECTOR_BYTES)));
// The bits of a vec. As a mask, each lane is all ones or all zeros.
typedef SIMD_PICK(uint32_t, uint64_t) vec_bits __attribute__((vector_size(VECTOR_BYTES)));
#define WHERE(comparison) ((vec_bits)(comparison))

#if VECTOR_BYTES == 64
#include "plugins/cpu/vector/level_avx512.h"
#elif VECTOR_BYTES == 32
#include "plugins/cpu/vector/level_avx2.h"
#else
#include "plugins/cpu/vector/level_neon.h"
#endif

#if defined(SIMD_VNNI)
#define EXTENSION_FEATURES "," VNNI_FEATURE
#elif defined(SIMD_BF16)
#define EXTENSION_FEATURES ",avx512bf16"
#else
#define EXTENSION_FEATURES ""
#endif

#ifndef KERNEL_FEATURES  // A build that emulates the instructions needs others.
#define KERNEL_FEATURES LEVEL_FEATURES EXTENSION_FEATURES
#endif
#define KERNEL_PRIORITY (LEVEL_PRIORITY + (sizeof EXTENSION_FEATURES > 1 ? 5 : 0))

#define REAL_WIDE_TYPE SIMD_PICK(WIDE_FLOAT32, WIDE_FLOAT64)
// The constraint for the element type and the dtypes that are widened to it.
#define T_WIDENED SIMD_PICK("T: {float16, bfloat16, float32}", "T: float64")

// Declares a kernel entry for this level. The remaining arguments are fields of od_kernel_def.
#define VECTOR_KERNEL(op, constraints, ...)                                               \
  OD_KERNEL_VARIANT(op, OD_DEVICE_CPU, constraints, "", KERNEL_FEATURES, KERNEL_PRIORITY, \
                    .flags = OD_KERNEL_CONCURRENT, __VA_ARGS__)

// The columns that a tile of a product has at most, and each number of vectors up to that.
enum { PANEL_WIDTH = GEMM_TILE_VECTORS * LANES };
#if GEMM_TILE_VECTORS == 4
#define FOR_EACH_TILE_WIDTH(X) X(1) X(2) X(3) X(4)
#else
#define FOR_EACH_TILE_WIDTH(X) X(1) X(2)
#endif

// A whole vector, or its first `count` lanes if that is fewer.
SIMD_INLINE vec vec_load_up_to(const real *source, int64_t count) {
  return count >= LANES ? vec_load(source) : vec_load_part(source, count);
}

SIMD_INLINE void vec_store_up_to(real *target, vec value, int64_t count) {
  if (count >= LANES) {
    vec_store(target, value);
  } else {
    vec_store_part(target, value, count);
  }
}

// Runs `step(index, count, ...)` over [0, total) a vector at a time. `count` is a constant for all
// but the last, partial one.
#define FOR_EACH_VECTOR(total, step, ...)                                                \
  do {                                                                                   \
    int64_t index_ = 0;                                                                  \
    for (; index_ + LANES <= (total); index_ += LANES) step(index_, LANES, __VA_ARGS__); \
    if (index_ < (total)) step(index_, ((total)-index_) & (LANES - 1), __VA_ARGS__);     \
  } while (0)

SIMD_INLINE vec vec_select(vec_bits mask, vec if_set, vec otherwise) {
  return (vec)((mask & (vec_bits)if_set) | (~mask & (vec_bits)otherwise));
}

SIMD_INLINE vec vec_zero_where(vec_bits mask, vec x) { return (vec)(~mask & (vec_bits)x); }
SIMD_INLINE vec_bits vec_sign_bits(vec x) { return (vec_bits)x & (vec_bits)vec_splat(-0.0f); }
SIMD_INLINE vec vec_abs(vec x) { return (vec)((vec_bits)x ^ vec_sign_bits(x)); }

SIMD_INLINE vec vec_with_sign(vec magnitude, vec x) {
  return (vec)((vec_bits)magnitude | vec_sign_bits(x));
}

SIMD_INLINE vec_bits vec_is_nan(vec x) {
  return WHERE(x != x);  // NOLINT(misc-redundant-expression)
}

// These give NaN if either is, and `a` if they are equal.
static inline vec vec_maximum(vec a, vec b) {
  return (vec)(vec_is_nan(b) | (vec_bits)vec_max(b, a));
}
static inline vec vec_minimum(vec a, vec b) {
  return (vec)(vec_is_nan(b) | (vec_bits)vec_min(b, a));
}

static inline vec vec_add(vec a, vec b) { return a + b; }
static inline vec vec_multiply(vec a, vec b) { return a * b; }

SIMD_INLINE vec vec_lane_numbers(void) {
  static const real numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  return vec_load(numbers);
}

// `x` in the first `count` lanes, and `filler` in any others.
SIMD_INLINE vec vec_fill_from(vec x, int64_t count, real filler) {
  if (count >= LANES) return x;
  return vec_select(WHERE(vec_lane_numbers() < (real)count), x, vec_splat(filler));
}

// Exchanges each lane with the one whose number differs in the bit `distance`.
SIMD_INLINE vec vec_exchange(vec x, int distance) {
#ifdef __clang__
  vec result = x;
  for (int lane = 0; lane < LANES; lane++) result[lane] = x[lane ^ distance];
  return result;
#else
  return __builtin_shuffle(x, __builtin_convertvector(vec_lane_numbers(), vec_bits) ^ distance);
#endif
}

// Such a function must not be SIMD_INLINE: without optimisation it is called through the pointer.
typedef vec (*vec_combiner)(vec a, vec b);

// Combines all the lanes, pairwise.
SIMD_INLINE real vec_fold(vec x, vec_combiner combine) {
  if (LANES > 8) x = combine(x, vec_exchange(x, 8));
  if (LANES > 4) x = combine(x, vec_exchange(x, 4));
  if (LANES > 2) x = combine(x, vec_exchange(x, 2));
  return combine(x, vec_exchange(x, 1))[0];
}

// Combines `identity` and `count` contiguous elements, in several chains to hide the latency.
SIMD_INLINE real fold_run(const real *x, int64_t count, vec_combiner combine, real identity) {
  vec total = vec_splat(identity);
  int64_t i = 0;
  if (count >= 4 * LANES) {
    vec chains[4] = {total, total, total, total};
    for (; i + 4 * LANES <= count; i += 4 * LANES) {
      UNROLLED for (int c = 0; c < 4; c++) chains[c] =
          combine(chains[c], vec_load(x + i + c * LANES));
    }
    total = combine(combine(chains[0], chains[1]), combine(chains[2], chains[3]));
  }
  for (; i < count; i += LANES) {
    total = combine(total, vec_fill_from(vec_load_up_to(x + i, count - i), count - i, identity));
  }
  return vec_fold(total, combine);
}

#endif  // PLUGINS_CPU_VECTOR_SIMD_H_
