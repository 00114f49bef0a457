// MatMul and BatchMatMulV2 in bfloat16.
#include "plugins/cpu/common/matmul_bfloat16.h"
#include "plugins/cpu/vector/bfloat16_pairs.h"
#include "plugins/cpu/vector/shared_routines.h"

enum { ELEMENT_BYTES = 2 };
typedef vec vec_sum;

#ifdef SIMD_BF16

enum { PARTS = 1 };
#define part_of_a(words, part) (words)
#define multiply_add add_bfloat16_products
#define NO_SUMMARY NO_MAGNITUDE
#define summarized_a with_magnitudes
#define summary_of_lanes least_of_lanes

#else

enum { PARTS = 2, NO_SUMMARY = 0 };
#define part_of_a half_of_pair
#define multiply_add(sums, a, b) vec_fma((vec)(a), (vec)(b), sums)
#define summarized_a(summary, words) (summary)
#define summary_of_lanes(summary) NO_SUMMARY

#endif

#define part_of_b part_of_a
#define summarized_b summarized_a
#include "plugins/cpu/vector/lowp_tiles.h"

#ifdef SIMD_BF16

static bool is_exact(const uint32_t *row_summaries, int64_t rows, const uint32_t *column_summaries,
                     int64_t columns) {
  vec_bits of_rows = bits_splat(NO_MAGNITUDE), of_columns = of_rows;
  for (int64_t i = 0; i < rows; i++) of_rows = least_halves(of_rows, bits_splat(row_summaries[i]));
  for (int64_t j = 0; j < columns; j += LANES)
    of_columns = least_halves(of_columns, bits_load(column_summaries + j));
  return stay_normal(of_rows[0], least_of_lanes(of_columns));
}

static const lowp_routines products = {LOWP_ROUTINES, .summarize = summarize, .is_exact = is_exact,
                                       .fallback = &LEVEL_SYMBOL(bfloat16_products)};
#define PRODUCTS products

#else

SIMD_INLINE void dot_step(const uint32_t *a, int64_t part_stride, const uint16_t *const *columns,
                          int64_t k, int64_t count, vec (*sums)[PARTS]) {
  UNROLLED for (int c = 0; c < DOT_COLUMNS; c++) {
    const vec_bits words = load_words(columns[c] + k, count, 0);
    prefetch_at(columns[c] + k, AHEAD_BYTES);
    UNROLLED for (int p = 0; p < PARTS; p++) {
      sums[c][p] = multiply_add(sums[c][p], bits_load(a + p * part_stride + k / WORD_ELEMENTS),
                                half_of_pair(words, p));
    }
  }
}

// For a B whose columns are contiguous. It reads quarters of them at once, since memory serves four
// long streams faster than one, or than short ones.
static void dot_columns(const uint32_t *a, int64_t part_stride, lowp_matrix b, int64_t depth,
                        int64_t count, float *out_sums) {
  const int64_t share = divide_up(count, DOT_COLUMNS);
  for (int64_t first = 0; first < share; first++) {
    const uint16_t *columns[DOT_COLUMNS];
    vec sums[DOT_COLUMNS][PARTS];
    UNROLLED for (int c = 0; c < DOT_COLUMNS; c++) {
      columns[c] = (const uint16_t *)b.data + min_int(first + c * share, count - 1) * b.line_stride;
      sums[c][0] = sums[c][1] = vec_splat(0);
    }
    int64_t k = 0;
    for (; k + VECTOR_ELEMENTS <= depth; k += VECTOR_ELEMENTS)
      dot_step(a, part_stride, columns, k, VECTOR_ELEMENTS, sums);
    if (k < depth) dot_step(a, part_stride, columns, k, depth - k, sums);
    UNROLLED for (int c = 0; c < DOT_COLUMNS; c++) out_sums[first + c * share] =
        vec_fold(sums[c][0] + sums[c][1], vec_add);
  }
}

static void row_product(const uint32_t *a, int64_t part_stride, lowp_matrix b, int64_t depth,
                        int64_t columns, uint32_t *sums, uint32_t *summaries) {
  if (b.depth_stride == 1) {
    dot_columns(a, part_stride, b, depth, columns, (float *)sums);
  } else {
    stream_rows(a, part_stride, b, depth, columns, sums, summaries);
  }
}

const lowp_routines LEVEL_SYMBOL(bfloat16_products) = {LOWP_ROUTINES, .row_product = row_product};
#define PRODUCTS LEVEL_SYMBOL(bfloat16_products)

#endif

static bfloat16_routines routines = {&PRODUCTS, HALVES};

VECTOR_KERNEL("MatMul", "T: bfloat16", BFLOAT16_MATMUL(routines));
VECTOR_KERNEL("BatchMatMulV2", "T: bfloat16", BFLOAT16_MATMUL(routines));
