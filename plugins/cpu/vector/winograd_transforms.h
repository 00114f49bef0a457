// The transforms of common/winograd.h, across the channels. float32 only.
#ifndef PLUGINS_CPU_VECTOR_WINOGRAD_TRANSFORMS_H_
#define PLUGINS_CPU_VECTOR_WINOGRAD_TRANSFORMS_H_

#include "plugins/cpu/common/winograd.h"
#include "plugins/cpu/vector/finish_vector.h"

#define NEAR_SQUARED (WINOGRAD_NEAR * WINOGRAD_NEAR)
#define FAR_SQUARED (WINOGRAD_FAR * WINOGRAD_FAR)

SIMD_INLINE vec scale_and_add(float factor, vec x, vec addend) {
  return vec_fma(vec_splat(factor), x, addend);
}

// Six pixels to six terms, in place.
SIMD_INLINE void spread_pixels(vec *d) {
  const float both = NEAR_SQUARED * FAR_SQUARED, either = NEAR_SQUARED + FAR_SQUARED;
  const vec near_odd = scale_and_add(-FAR_SQUARED, d[1], d[3]);
  const vec near_even = scale_and_add(-FAR_SQUARED, d[2], d[4]);
  const vec far_odd = scale_and_add(-NEAR_SQUARED, d[1], d[3]);
  const vec far_even = scale_and_add(-NEAR_SQUARED, d[2], d[4]);
  d[0] = scale_and_add(both, d[0], scale_and_add(-either, d[2], d[4]));
  d[5] = scale_and_add(both, d[1], scale_and_add(-either, d[3], d[5]));
  d[1] = scale_and_add(WINOGRAD_NEAR, near_odd, near_even);
  d[2] = scale_and_add(-WINOGRAD_NEAR, near_odd, near_even);
  d[3] = scale_and_add(WINOGRAD_FAR, far_odd, far_even);
  d[4] = scale_and_add(-WINOGRAD_FAR, far_odd, far_even);
}

// Six terms to four pixels, in place.
SIMD_INLINE void gather_terms(vec *m) {
  const vec near_even = m[1] + m[2], near_odd = m[1] - m[2];
  const vec far_even = m[3] + m[4], far_odd = m[3] - m[4];
  m[0] += near_even + far_even;
  m[1] = scale_and_add(WINOGRAD_NEAR, near_odd, WINOGRAD_FAR * far_odd);
  m[2] = scale_and_add(NEAR_SQUARED, near_even, FAR_SQUARED * far_even);
  m[3] = scale_and_add(NEAR_SQUARED * WINOGRAD_NEAR, near_odd,
                       scale_and_add(FAR_SQUARED * WINOGRAD_FAR, far_odd, m[5]));
}

SIMD_INLINE void input_step(int64_t channel, int64_t count, const float *const *pixels,
                            float *first, int64_t stride) {
  vec half[WINOGRAD_SIDE][WINOGRAD_SIDE];
  for (int y = 0; y < WINOGRAD_SIDE; y++) {
    vec line[WINOGRAD_SIDE];
    UNROLLED for (int x = 0; x < WINOGRAD_SIDE; x++) line[x] =
        vec_load_up_to(*pixels++ + channel, count);
    spread_pixels(line);
    UNROLLED for (int x = 0; x < WINOGRAD_SIDE; x++) half[x][y] = line[x];
  }
  for (int64_t x = 0; x < WINOGRAD_SIDE; x++) {
    vec line[WINOGRAD_SIDE];
    UNROLLED for (int y = 0; y < WINOGRAD_SIDE; y++) line[y] = half[x][y];
    spread_pixels(line);
    UNROLLED for (int64_t y = 0; y < WINOGRAD_SIDE; y++) {
      vec_store_up_to(first + (y * WINOGRAD_SIDE + x) * stride + channel, line[y], count);
    }
  }
}

static void transform_input(const float *const *pixels, const winograd_terms *given) {
  const winograd_terms terms = *given;
  FOR_EACH_VECTOR(terms.channels, input_step, pixels, terms.first, terms.stride);
}

// The arguments of transform_output.
typedef struct output_tile {
  winograd_terms terms;
  const finish *epilogue;
  float *corner;
  int64_t row_stride, rows, columns;
} output_tile;

// `witness` stays zero for as long as the sums are finite.
SIMD_INLINE void output_step(int64_t channel, int64_t count, const output_tile *tile,
                             vec *witness) {
  vec half[WINOGRAD_OUTPUT_SIDE][WINOGRAD_SIDE];
  for (int64_t x = 0; x < WINOGRAD_SIDE; x++) {
    vec line[WINOGRAD_SIDE];
    UNROLLED for (int64_t y = 0; y < WINOGRAD_SIDE; y++) {
      line[y] = vec_load_up_to(
          tile->terms.first + (y * WINOGRAD_SIDE + x) * tile->terms.stride + channel, count);
    }
    gather_terms(line);
    UNROLLED for (int y = 0; y < WINOGRAD_OUTPUT_SIDE; y++) half[y][x] = line[y];
  }
  const vector_finish epilogue = finish_at(tile->epilogue, channel, count);
  for (int64_t y = 0; y < tile->rows; y++) {
    vec line[WINOGRAD_SIDE];
    UNROLLED for (int x = 0; x < WINOGRAD_SIDE; x++) line[x] = half[y][x];
    gather_terms(line);
    *witness = scale_and_add(0, (line[0] + line[1]) + (line[2] + line[3]), *witness);
    UNROLLED for (int64_t x = 0; x < WINOGRAD_OUTPUT_SIDE; x++) {
      if (x >= tile->columns) break;
      store_finished(&epilogue,
                     tile->corner + y * tile->row_stride + x * tile->terms.channels + channel,
                     line[x], count);
    }
  }
}

static bool transform_output(const winograd_terms *terms, const finish *epilogue, float *corner,
                             int64_t row_stride, int64_t rows, int64_t columns) {
  const output_tile tile = {*terms, epilogue, corner, row_stride, rows, columns};
  vec witness = vec_splat(0);
  FOR_EACH_VECTOR(tile.terms.channels, output_step, &tile, &witness);
  return vec_fold(witness, vec_add) == 0;
}

static const winograd_routines vector_winograd = {transform_input, transform_output};

#endif  // PLUGINS_CPU_VECTOR_WINOGRAD_TRANSFORMS_H_
