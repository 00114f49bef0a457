// The innermost loops of the low-precision product; common/lowp_gemm.h describes the whole. The
// source that includes this defines its format first:
//
//   ELEMENT_BYTES, PARTS, vec_sum      the last is the type of a vector of sums
//   part_of_a, part_of_b               one part of each word
//   multiply_add                       for a part of A and the same part of B
//   NO_SUMMARY, summarized_a, summarized_b, summary_of_lanes
#ifndef PLUGINS_CPU_VECTOR_LOWP_TILES_H_
#define PLUGINS_CPU_VECTOR_LOWP_TILES_H_

#include "plugins/cpu/common/lowp_gemm.h"
#include "plugins/cpu/vector/narrow_lanes.h"
#include "plugins/cpu/vector/transpose_matrix.h"

enum {
  WORD_ELEMENTS = 4 / ELEMENT_BYTES,
  VECTOR_ELEMENTS = VECTOR_BYTES / ELEMENT_BYTES,
  AHEAD_BYTES = 2048,  // Of a stream from memory.
  STREAMED_WORDS = 8 / WORD_ELEMENTS,
  DOT_COLUMNS = 4
};

// The first `count` elements of a contiguous line, flipped, and zeros after them.
SIMD_INLINE vec_bits load_words(const void *line, int64_t count, uint8_t flip) {
  const uint32_t flips = ELEMENT_BYTES == 1 ? flip * 0x01010101U : 0;
  if (count >= VECTOR_ELEMENTS) return bits_load(line) ^ flips;
  uint8_t padded[VECTOR_BYTES];
  memset(padded, flip, sizeof padded);
  memcpy(padded, line, (size_t)(count * ELEMENT_BYTES));
  return bits_load(padded) ^ flips;
}

// A word for each of `columns`, from up to a word's worth of the `depth` rows of a row-major B.
SIMD_INLINE vec_bits interleave_rows(const char *first, int64_t row_bytes, int64_t depth,
                                     int64_t columns, uint8_t flip) {
  vec_bits words = bits_splat(0);
  uint32_t flips = 0;
  UNROLLED for (int k = 0; k < WORD_ELEMENTS; k++) {
    if (k >= depth) break;
    words |= bits_from_elements(first + k * row_bytes, ELEMENT_BYTES, columns)
             << 8 * ELEMENT_BYTES * k;
    if (ELEMENT_BYTES == 1) flips |= (uint32_t)flip << 8 * k;
  }
  return words ^ flips;
}

SIMD_INLINE void split_vector(vec_bits words, uint32_t *target, int64_t part_stride,
                              vec_bits *summary) {
  UNROLLED for (int p = 0; p < PARTS; p++)
      bits_store(target + p * part_stride, part_of_a(words, p));
  *summary = summarized_a(*summary, words);
}

static uint32_t split_row(const void *row, int64_t depth, uint8_t flip, uint32_t *words,
                          int64_t part_stride) {
  vec_bits summary = bits_splat(NO_SUMMARY);
  int64_t k = 0;
  for (; k + VECTOR_ELEMENTS <= depth; k += VECTOR_ELEMENTS, words += LANES) {
    split_vector(load_words(element_at(row, k, ELEMENT_BYTES), VECTOR_ELEMENTS, flip), words,
                 part_stride, &summary);
  }
  if (k < depth) {
    split_vector(load_words(element_at(row, k, ELEMENT_BYTES), depth - k, flip), words, part_stride,
                 &summary);
  }
  return summary_of_lanes(summary);
}

// One word of the depth, for every panel.
SIMD_INLINE void pack_word_row(const char *source, int64_t row_bytes, int64_t depth,
                               int64_t columns, uint8_t flip, uint32_t *panels, int64_t word,
                               int64_t words) {
  int64_t first = 0;
  for (; first + PANEL_WIDTH <= columns; first += PANEL_WIDTH) {
    const char *from = source + first * ELEMENT_BYTES;
    UNROLLED for (int k = 0; k < WORD_ELEMENTS; k++) {
      UNROLLED for (int line = 0; line < PANEL_WIDTH * ELEMENT_BYTES; line += CACHE_LINE)
          prefetch_at(from, (16 + k) * row_bytes + line);
    }
    UNROLLED for (int v = 0; v < GEMM_TILE_VECTORS; v++) {
      bits_store(panels + first * words + word * PANEL_WIDTH + v * LANES,
                 interleave_rows(from + v * LANES * ELEMENT_BYTES, row_bytes, depth, LANES, flip));
    }
  }
  uint32_t *last = panels + first * words + word * round_up(columns - first, LANES);
  for (int64_t j = first; j < columns; j += LANES) {
    bits_store(last + j - first,
               interleave_rows(source + j * ELEMENT_BYTES, row_bytes, depth, columns - j, flip));
  }
}

static void pack_rows(lowp_matrix b, int64_t depth, int64_t columns, uint32_t *panels) {
  const int64_t row_bytes = b.depth_stride * ELEMENT_BYTES, words = divide_up(depth, WORD_ELEMENTS);
  for (int64_t word = 0; word < words; word++) {
    const char *source = element_at(b.data, word * WORD_ELEMENTS, row_bytes);
    const int64_t left = depth - word * WORD_ELEMENTS;
    if (left >= WORD_ELEMENTS) {
      pack_word_row(source, row_bytes, WORD_ELEMENTS, columns, b.flip, panels, word, words);
    } else {
      pack_word_row(source, row_bytes, left, columns, b.flip, panels, word, words);
    }
  }
}

// Up to a vector of contiguous columns, which no byte of is flipped.
static void transpose_columns(lowp_matrix b, int64_t depth, int64_t columns, uint32_t *target,
                              int64_t stride) {
  const int64_t column_bytes = b.line_stride * ELEMENT_BYTES;
  const bool is_aligned = ((uintptr_t)b.data | (uintptr_t)column_bytes) % sizeof *target == 0;
  const int64_t whole_words = is_aligned && columns >= LANES ? depth / WORD_ELEMENTS : 0;
  int64_t word = 0;
  for (; word + GROUP_LANES <= whole_words; word += GROUP_LANES) {
    UNROLLED for (int line = 0; line < 16 * LANES; line += CACHE_LINE)
        prefetch_at(b.data, LANES * (column_bytes + 4 * word) + line);
    transpose_strip((const float *)b.data + word, column_bytes / 4, (float *)target + word * stride,
                    stride);
  }
  for (; word * WORD_ELEMENTS < depth; word++) {
    const int64_t bytes = min_int(4, (depth - word * WORD_ELEMENTS) * ELEMENT_BYTES);
    bits_store(target + word * stride, bits_splat(0));
    for (int64_t j = 0; j < min_int(LANES, columns); j++) {
      memcpy(target + word * stride + j, (const char *)b.data + j * column_bytes + 4 * word,
             (size_t)bytes);
    }
  }
}

static void pack(lowp_matrix b, int64_t depth, int64_t columns, uint32_t *panels) {
  if (ELEMENT_BYTES == 1 || b.line_stride == 1) {  // Integers are never transposed.
    pack_rows(b, depth, columns, panels);
    return;
  }
  const int64_t words = divide_up(depth, WORD_ELEMENTS);
  for (int64_t j = 0; j < columns; j += LANES) {
    const int64_t first = j - j % PANEL_WIDTH;
    transpose_columns(lowp_from(b, ELEMENT_BYTES, 0, j, 0), depth, columns - j,
                      panels + first * words + j - first,
                      min_int(PANEL_WIDTH, round_up(columns - first, LANES)));
  }
}

static inline void summarize(const uint32_t *panels, int64_t words, int64_t columns,
                             bool accumulates, uint32_t *summaries) {
  for (int64_t first = 0; first < columns; first += PANEL_WIDTH) {
    const int64_t vectors = min_int(GEMM_TILE_VECTORS, divide_up(columns - first, LANES));
    vec_bits totals[GEMM_TILE_VECTORS];
    UNROLLED for (int v = 0; v < GEMM_TILE_VECTORS; v++) {
      totals[v] = accumulates && v < vectors ? bits_load(summaries + first + v * LANES)
                                             : bits_splat(NO_SUMMARY);
    }
    for (int64_t word = 0; word < words; word++, panels += vectors * LANES) {
      UNROLLED for (int v = 0; v < GEMM_TILE_VECTORS; v++) {
        if (v < vectors) totals[v] = summarized_b(totals[v], bits_load(panels + v * LANES));
      }
    }
    UNROLLED for (int v = 0; v < GEMM_TILE_VECTORS; v++) {
      if (v < vectors) bits_store(summaries + first + v * LANES, totals[v]);
    }
  }
}

// Keeps the compiler from regrouping the additions, for which it would lack the registers.
#if VECTOR_BYTES == 32 || defined(__AVX512F__)
#define PIN(sum) __asm__ volatile("" : "+v"(sum))
#else
#define PIN(sum) (void)(sum)
#endif

SIMD_INLINE void multiply_panel(const lowp_tile *tile, int rows, const uint32_t *panel, int vectors,
                                uint32_t *target) {
  vec_sum sums[LOWP_TILE_ROWS][GEMM_TILE_VECTORS];
  UNROLLED for (int r = 0; r < rows; r++) {
    UNROLLED for (int v = 0; v < vectors; v++) sums[r][v] = (vec_sum)bits_splat(0);
  }
  const uint32_t *a = tile->a, *end = a + tile->words;
  const bool accumulates = tile->accumulates;
  const int64_t stride = tile->sums_stride;
  const lowp_prefetch own = {address_at(panel, AHEAD_BYTES), (int64_t)vectors * VECTOR_BYTES};
  lowp_prefetch of_b = tile->of_b.step ? tile->of_b : own, of_rows = tile->of_rows;
  // Few rows wait for memory, and fetch every line. For more, one line keeps the prefetcher going.
  const int fetched_bytes = rows > 2 ? 1 : vectors * VECTOR_BYTES;
  do {
    UNROLLED for (int line = 0; line < fetched_bytes; line += CACHE_LINE)
        prefetch_at(of_b.next, line);
    if (rows == LOWP_TILE_ROWS) prefetch_at(of_rows.next, 0);
    of_b.next = address_at(of_b.next, of_b.step);
    of_rows.next = address_at(of_rows.next, of_rows.step);
    UNROLLED for (int64_t p = 0; p < PARTS; p++) {
      // Keeping the words for the next part would take registers that the sums need.
      if (p) __asm__("" : "+r"(panel));
      vec_bits b[GEMM_TILE_VECTORS];
      UNROLLED for (int v = 0; v < vectors; v++) b[v] =
          part_of_b(bits_load(panel + v * LANES), (int)p);
      UNROLLED for (int64_t r = 0; r < rows; r++) {
        const vec_bits factor = bits_splat(a[(r * PARTS + p) * LOWP_PART_STRIDE]);
        UNROLLED for (int v = 0; v < vectors; v++) {
          sums[r][v] = multiply_add(sums[r][v], factor, b[v]);
          PIN(sums[r][v]);
        }
      }
    }
    panel += vectors * LANES;
  } while (++a < end);
  UNROLLED for (int r = 0; r < rows; r++, target += stride) {
    __asm__("" : "+r"(target));  // One register then addresses the whole row.
    UNROLLED for (int v = 0; v < vectors; v++) {
      if (accumulates) sums[r][v] += (vec_sum)bits_load(target + v * LANES);
      bits_store(target + v * LANES, (vec_bits)sums[r][v]);
    }
  }
}

#define DEFINE_TILE(rows, vectors)                                                  \
  static void tile_##rows##x##vectors(const lowp_tile *tile, const uint32_t *panel, \
                                      uint32_t *sums) {                             \
    multiply_panel(tile, rows, panel, vectors, sums);                               \
  }
#define DEFINE_TILES(vectors) \
  DEFINE_TILE(1, vectors) DEFINE_TILE(2, vectors) DEFINE_TILE(4, vectors) DEFINE_TILE(6, vectors)
#define TILES(vectors) {tile_1x##vectors, tile_2x##vectors, tile_4x##vectors, tile_6x##vectors},

FOR_EACH_TILE_WIDTH(DEFINE_TILES)

static void multiply_tile(const lowp_tile *tile, const uint32_t *panel, int64_t columns,
                          uint32_t *sums) {
  static __typeof__(tile_1x1) *const tiles[GEMM_TILE_VECTORS][4] = {FOR_EACH_TILE_WIDTH(TILES)};
  tiles[(columns - 1) / LANES][tile->rows == 1 ? 0 : (tile->rows + 1) / 2](tile, panel, sums);
}

// Some rows of a row-major B, which are read together.
typedef struct streamed_rows {
  const char *first;
  int64_t row_bytes;
  uint8_t flip;
  vec_bits factors[STREAMED_WORDS][PARTS];
} streamed_rows;

SIMD_INLINE void stream_step(int64_t j, int64_t count, const streamed_rows *b, int64_t depth,
                             uint32_t *sums, uint32_t *summaries) {
  vec_sum sum = (vec_sum)bits_splat(0);
  vec_bits summary = summaries ? bits_load(summaries + j) : bits_splat(0);
  UNROLLED for (int64_t word = 0; word < STREAMED_WORDS; word++) {
    const int64_t k = word * WORD_ELEMENTS;
    if (k >= depth) break;
    const vec_bits words = interleave_rows(b->first + k * b->row_bytes + j * ELEMENT_BYTES,
                                           b->row_bytes, depth - k, count, b->flip);
    UNROLLED for (int p = 0; p < PARTS; p++) sum =
        multiply_add(sum, b->factors[word][p], part_of_b(words, p));
    if (summaries) summary = summarized_b(summary, words);
  }
  bits_store(sums + j, (vec_bits)((vec_sum)bits_load(sums + j) + sum));
  if (summaries) bits_store(summaries + j, summary);
}

static inline void stream_rows(const uint32_t *a, int64_t part_stride, lowp_matrix b, int64_t depth,
                               int64_t columns, uint32_t *sums, uint32_t *summaries) {
  enum { ROWS = STREAMED_WORDS * WORD_ELEMENTS };
  const size_t bytes = (size_t)round_up(columns, LANES) * sizeof *sums;
  memset(sums, 0, bytes);
  if (ELEMENT_BYTES > 1) summaries = NULL;
  if (summaries) memset(summaries, 0, bytes);
  streamed_rows rows = {.row_bytes = b.depth_stride * ELEMENT_BYTES, .flip = b.flip};
  for (int64_t k = 0; k < depth; k += ROWS, a += STREAMED_WORDS) {
    rows.first = element_at(b.data, k, rows.row_bytes);
    UNROLLED for (int word = 0; word < STREAMED_WORDS; word++) {
      UNROLLED for (int p = 0; p < PARTS; p++) rows.factors[word][p] =
          bits_splat(a[p * part_stride + word]);
    }
    if (depth - k >= ROWS) {
      FOR_EACH_VECTOR(columns, stream_step, &rows, ROWS, sums, summaries);
    } else {
      for (int64_t j = 0; j < columns; j += LANES)
        stream_step(j, columns - j, &rows, depth - k, sums, summaries);
    }
  }
}

// The fields of lowp_routines that every format has.
#define LOWP_ROUTINES                                                                  \
  .size = ELEMENT_BYTES, .parts = PARTS, .lanes = LANES, .panel_columns = PANEL_WIDTH, \
  .split_row = split_row, .pack = pack, .tile = multiply_tile

#endif  // PLUGINS_CPU_VECTOR_LOWP_TILES_H_
