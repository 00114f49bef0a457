// The vectorised transpose_fn. It only moves bits, so it serves every dtype of the size of `real`.
#ifndef PLUGINS_CPU_VECTOR_TRANSPOSE_MATRIX_H_
#define PLUGINS_CPU_VECTOR_TRANSPOSE_MATRIX_H_

#include "plugins/cpu/vector/simd.h"

#define GROUP_LANES ((int64_t)(16 / sizeof(real)))

// Turns LANES rows of GROUP_LANES columns into GROUP_LANES whole vectors. Loading puts each row's
// group in its final place, which leaves only shuffles within the groups.
SIMD_INLINE void transpose_strip(const real *source, int64_t source_stride, real *target,
                                 int64_t target_stride) {
  vec rows[GROUP_LANES];
  UNROLLED for (int64_t i = 0; i < GROUP_LANES; i++) {
    rows[i] = vec_load_groups(source + i * source_stride, GROUP_LANES * source_stride);
  }
  UNROLLED for (int64_t width = 1; width < GROUP_LANES; width *= 2) {
    vec zipped[GROUP_LANES];
    UNROLLED for (int64_t i = 0; i < GROUP_LANES / 2; i++) {
      zipped[2 * i] = vec_zip_low(rows[i], rows[i + GROUP_LANES / 2]);
      zipped[2 * i + 1] = vec_zip_high(rows[i], rows[i + GROUP_LANES / 2]);
    }
    UNROLLED for (int64_t i = 0; i < GROUP_LANES; i++) rows[i] = zipped[i];
  }
  UNROLLED for (int64_t i = 0; i < GROUP_LANES; i++) vec_store(target + i * target_stride, rows[i]);
}

static inline void transpose_matrix(const void *source_data, int64_t source_stride, int64_t rows,
                                    int64_t columns, void *target_data, int64_t target_stride) {
  const real *source = source_data;
  real *target = target_data;
  const int64_t whole_rows = rows - rows % LANES;
  const int64_t whole_columns = columns - columns % GROUP_LANES;
  for (int64_t r = 0; r < whole_rows; r += LANES) {
    for (int64_t c = 0; c < whole_columns; c += GROUP_LANES) {
      transpose_strip(source + r * source_stride + c, source_stride, target + c * target_stride + r,
                      target_stride);
    }
  }
  // The two edges are thin, so each has its long side innermost.
  for (int64_t c = whole_columns; c < columns; c++) {
    for (int64_t r = 0; r < whole_rows; r++)
      memcpy(target + c * target_stride + r, source + r * source_stride + c, sizeof(real));
  }
  for (int64_t r = whole_rows; r < rows; r++) {
    for (int64_t c = 0; c < columns; c++)
      memcpy(target + c * target_stride + r, source + r * source_stride + c, sizeof(real));
  }
}

#endif  // PLUGINS_CPU_VECTOR_TRANSPOSE_MATRIX_H_
