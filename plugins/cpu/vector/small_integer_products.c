// The integer product for weights within ±SMALL_WEIGHT, which quantisers make for x86 processors
// without VNNI. Two of their products fit in 16 bits, so the words need not be split.
#include "plugins/cpu/vector/narrow_lanes.h"
#include "plugins/cpu/vector/shared_routines.h"

#ifdef __x86_64__

enum { ELEMENT_BYTES = 1, PARTS = 1, NO_SUMMARY = 0 };
typedef vec_bits vec_sum;

SIMD_INLINE vec_bits multiply_add(vec_bits sums, vec_bits a, vec_bits b) {
  return sums + multiply_int16_pairs(multiply_byte_pairs(a, b), bits_splat(0x00010001));
}

#define part_of_a(words, part) (words)
#define part_of_b part_of_a
#define summarized_a(summary, words) multiply_add(summary, words, BYTES_OF_ONE)
#define summarized_b(summary, words) multiply_add(summary, BYTES_OF_ONE, words)
#define summary_of_lanes bits_sum
#include "plugins/cpu/vector/lowp_tiles.h"

const lowp_routines LEVEL_SYMBOL(small_integer_products) = {LOWP_ROUTINES, .summarize = summarize};

#endif
