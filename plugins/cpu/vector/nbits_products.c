// Vectorised MatMulNBits. Each weight is decoded exactly as the op defines it, and the activations
// stay in float32.
#include "plugins/cpu/common/matmul_nbits.h"
#include "plugins/cpu/vector/narrow_lanes.h"
#include "plugins/cpu/vector/shared_routines.h"

enum { DOT_COLUMNS = 4, AHEAD_BYTES = 2048 };

// What turns a block's nibbles into weights. Sixteen lanes hold a table of all the weights.
typedef struct decoder {
  vec terms, scale;
} decoder;

SIMD_INLINE decoder decoder_of(int zero_point, float scale) {
  static const float numbers[] = {-15, -14, -13, -12, -11, -10, -9, -8, -7, -6, -5,
                                  -4,  -3,  -2,  -1,  0,   1,   2,  3,  4,  5,  6,
                                  7,   8,   9,   10,  11,  12,  13, 14, 15};
  const float *from_lowest = numbers + 15 - zero_point;
  return (decoder){LANES == 16 ? vec_load(from_lowest) * scale : vec_splat(*from_lowest),
                   vec_splat(scale)};
}

// Decodes the low four bits of each lane. The others are zero if it `is_alone`.
SIMD_INLINE vec decode(decoder block, vec_bits nibbles, bool is_alone) {
#if VECTOR_BYTES == 64
  (void)is_alone;
  return vec_look_up(block.terms, nibbles);
#else
  return (vec_from_int(is_alone ? nibbles : nibbles & 15) + block.terms) * block.scale;
#endif
}

// A vector of neighbouring nibbles, each in the low bits of its lane.
SIMD_INLINE vec_bits nibbles_in_order(const uint8_t *pairs) {
  const vec_bits lane = __builtin_convertvector(vec_lane_numbers(), vec_bits);
  uint32_t words[2] = {0, 0};
  memcpy(words, pairs, LANES / 2);
  const vec first = (vec)bits_splat(words[0]), second = (vec)bits_splat(words[1]);
  return (vec_bits)vec_select(WHERE(lane < 8), first, second) >> (lane % 8 * 4);
}

static void decode_nibbles(const weight_row *given, void *y) {
  // The stores could otherwise change it, for all the compiler knows.
  const weight_row row = *given;
  for (int64_t block = 0, i = 0; block < row.blocks; block++) {
    const decoder terms =
        decoder_of(block_zero_point(&row, block), ((const float *)row.scales)[block]);
    for (; i < (block + 1) * row.block_size; i += LANES)
      vec_store((float *)y + i, decode(terms, nibbles_in_order(row.nibbles + i / 2), false));
  }
}

// For `count` columns that are `step` apart, from the first of `weights` on.
SIMD_INLINE void dot_columns(const float *x, weight_row weights, int count, int64_t step,
                             float *y) {
  const int64_t blocks = weights.blocks, block_bytes = weights.block_size / 2;
  const float *scales = weights.scales;
  vec sums[DOT_COLUMNS][2] = {{{0}}};
  for (int64_t block = 0; block < blocks; block++) {
    decoder terms[DOT_COLUMNS];
    UNROLLED for (int c = 0; c < count; c++) {
      const int zero_point =
          weights.zero_points
              ? od_nibble(weights.zero_points + c * step * ((blocks + 1) / 2), block)
              : 8;
      terms[c] = decoder_of(zero_point, scales[c * step * blocks + block]);
    }
    for (int64_t i = block * block_bytes; i < (block + 1) * block_bytes; i += LANES) {
      const vec even = vec_load(x + 2 * i), odd = vec_load(x + 2 * i + LANES);
      UNROLLED for (int c = 0; c < count; c++) {
        const uint8_t *source = weights.nibbles + c * step * blocks * block_bytes + i;
        if (i % CACHE_LINE == 0) {
          prefetch_at(source, AHEAD_BYTES);
          prefetch_at(scales + c * step * blocks + block, AHEAD_BYTES / 4);
        }
        const vec_bits pairs = bits_from_bytes(source);
        sums[c][0] = vec_fma(decode(terms[c], pairs, false), even, sums[c][0]);
        sums[c][1] = vec_fma(decode(terms[c], pairs >> 4, true), odd, sums[c][1]);
      }
    }
  }
  UNROLLED for (int c = 0; c < count; c++) y[c * step] = vec_fold(sums[c][0] + sums[c][1], vec_add);
}

SIMD_INLINE weight_row later_row(weight_row row, int64_t distance) {
  row.nibbles += distance * row.blocks * row.block_size / 2;
  row.scales = (const float *)row.scales + distance * row.blocks;
  if (row.zero_points) row.zero_points += distance * ((row.blocks + 1) / 2);
  return row;
}

// It reads quarters of the columns at once, since memory serves four long streams fastest.
SIMD_INLINE void dot_all_columns(const float *x, weight_row weights, int64_t count, float *y) {
  const int64_t share = count / DOT_COLUMNS;
  for (int64_t j = 0; j < share; j++)
    dot_columns(x, later_row(weights, j), DOT_COLUMNS, share, y + j);
  for (int64_t j = DOT_COLUMNS * share; j < count; j++)
    dot_columns(x, later_row(weights, j), 1, 0, y + j);
}

// The usual weights have loops of their own, in which the constants are known.
static void row_product(const float *x, const weight_row *first, int64_t count, float *y) {
  enum { USUAL_BLOCK = 32 };
  const weight_row w = *first;
  if (w.block_size != USUAL_BLOCK) {
    dot_all_columns(x, w, count, y);
  } else if (w.zero_points) {
    dot_all_columns(x, (weight_row){w.nibbles, w.zero_points, w.scales, w.blocks, USUAL_BLOCK},
                    count, y);
  } else {
    dot_all_columns(x, (weight_row){w.nibbles, NULL, w.scales, w.blocks, USUAL_BLOCK}, count, y);
  }
}

static nbits_routines routines = {decode_nibbles, &VECTOR_GEMM, HALVES, row_product};

VECTOR_KERNEL("std.MatMulNBits", T_WIDENED, .compute = matmul_nbits_compute,
              .user_data = &routines);
