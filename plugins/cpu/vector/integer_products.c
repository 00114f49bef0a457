// Vectorised MatMulInteger. Every product is summed in 32 bits, so none saturates, and a sum that
// is too large wraps.
#include "plugins/cpu/common/matmul_integer.h"
#include "plugins/cpu/vector/narrow_lanes.h"
#include "plugins/cpu/vector/shared_routines.h"

enum { ELEMENT_BYTES = 1, NO_SUMMARY = 0 };
typedef vec_bits vec_sum;

#ifdef SIMD_VNNI

enum { PARTS = 1 };
#define part_of_a(words, part) (words)
#define part_of_b(words, part) (words)
#define multiply_add add_byte_products

#else

// The even bytes and the odd ones, each as 16 bits.
enum { PARTS = 2 };
typedef uint16_t vec_uint16 __attribute__((vector_size(VECTOR_BYTES)));
typedef int16_t vec_int16 __attribute__((vector_size(VECTOR_BYTES)));

SIMD_INLINE vec_bits part_of_a(vec_bits words, int part) {
  return (part ? words >> 8 : words) & 0x00ff00ff;
}

SIMD_INLINE vec_bits part_of_b(vec_bits words, int part) {
  return (vec_bits)((vec_int16)((vec_uint16)words << (part ? 0 : 8)) >> 8);
}

SIMD_INLINE vec_bits multiply_add(vec_bits sums, vec_bits a, vec_bits b) {
  return sums + multiply_int16_pairs(a, b);
}

#endif

SIMD_INLINE vec_bits add_word_products(vec_bits sums, vec_bits a, vec_bits b) {
  UNROLLED for (int p = 0; p < PARTS; p++) sums =
      multiply_add(sums, part_of_a(a, p), part_of_b(b, p));
  return sums;
}

#define summarized_a(summary, words) add_word_products(summary, words, BYTES_OF_ONE)
#define summarized_b(summary, words) add_word_products(summary, BYTES_OF_ONE, words)

#define summary_of_lanes bits_sum
#include "plugins/cpu/vector/lowp_tiles.h"

// What one run of sums needs. A null array stands for the number beside it.
typedef struct run_terms {
  const uint32_t *sums, *column_sums;
  uint32_t a_point, row_excess;  // The latter is the sum of the row, less its zero point each time.
  const uint8_t *b_points;
  uint32_t b_flip, constant;
  const float *floats[INTEGER_MOST_TERMS];
  vec numbers[INTEGER_MOST_TERMS];
} run_terms;

SIMD_INLINE void store_step(int64_t j, int64_t count, const run_terms *terms, int term_count,
                            float *target) {
  vec_bits sum = bits_load(terms->sums + j) - terms->constant;
  if (terms->a_point) sum -= bits_load(terms->column_sums + j) * terms->a_point;
  if (terms->b_points) {
    const vec_bits raised =
        bits_from_elements(terms->b_points + j, 1, count) ^ terms->b_flip ^ 0x80;
    sum -= (raised - 0x80) * terms->row_excess;
  }
  vec y = term_count ? vec_from_int(sum) : (vec)sum;
  UNROLLED for (int i = 0; i < term_count; i++) {
    const vec term =
        terms->floats[i] ? vec_load_up_to(terms->floats[i] + j, count) : terms->numbers[i];
    y = i == 0 ? y * term : y + term;
  }
  vec_store_up_to(target + j, y, count);
}

static const uint8_t *point_at(const od_tensor *points, int64_t line) {
  static const uint8_t zero = 0;
  if (!points) return &zero;
  return (const uint8_t *)points->data + (points->count == 1 ? 0 : line % points->count);
}

static void store(const void *context, const lowp_run *run) {
  const integer_output *output = context;
  const lowp_product *product = output->product;
  run_terms terms;
  terms.sums = run->sums;
  terms.column_sums = run->column_summaries;
  terms.a_point = *point_at(output->a_points, run->a_line) ^ product->a.flip;
  terms.row_excess = run->row_summary - (uint32_t)product->plan.depth * terms.a_point;
  terms.b_flip = product->b.flip;
  const uint8_t *b_point = point_at(output->b_points, run->b_line);
  const bool has_many = output->b_points && output->b_points->count > 1;
  terms.b_points = has_many ? b_point : NULL;
  terms.constant = has_many ? 0 : ((*b_point ^ terms.b_flip ^ 0x80) - 0x80) * terms.row_excess;
  UNROLLED for (int i = 0; i < INTEGER_MOST_TERMS; i++) {
    const float_term *term = &output->terms[i];
    const int64_t index =
        (term->has_rows ? run->c_row * (term->has_columns ? product->plan.columns : 1) : 0) +
        (term->has_columns ? run->c_column : 0);
    terms.floats[i] = term->has_columns ? term->data + index : NULL;
    terms.numbers[i] = vec_splat(term->data ? term->data[index] : 0);
  }
  float *target = (float *)product->c->data + run->c_row * product->plan.columns + run->c_column;
  const int64_t count = run->count;
  UNROLLED for (int term_count = 0; term_count <= INTEGER_MOST_TERMS; term_count++) {
    if (term_count == output->term_count)
      FOR_EACH_VECTOR(count, store_step, &terms, term_count, target);
  }
  if (output->activation) output->activation(target, target, count, 0);
}

static const lowp_routines products = {LOWP_ROUTINES, .summarize = summarize,
                                       .row_product = stream_rows};

#if defined(__x86_64__) && !defined(SIMD_VNNI)
#define SMALL_PRODUCTS &LEVEL_SYMBOL(small_integer_products)
#else
#define SMALL_PRODUCTS NULL
#endif

static integer_routines routines = {&products, SMALL_PRODUCTS, store, LEVEL_SYMBOL(gelu_row),
                                    LEVEL_SYMBOL(gelu_by_tanh_row)};

VECTOR_KERNEL("std.MatMulInteger", "", MATMUL_INTEGER(routines));
