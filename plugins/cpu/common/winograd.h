// A 3 by 3 convolution as 36 products for each tile of 4 by 4 output pixels, which takes a quarter
// of the multiplications: Winograd's F(4, 3), along both axes. float32 only.
//
// It interpolates at 0, +-WINOGRAD_NEAR, +-WINOGRAD_FAR and infinity, which loses several times
// less accuracy than whole numbers do.
#ifndef PLUGINS_CPU_COMMON_WINOGRAD_H_
#define PLUGINS_CPU_COMMON_WINOGRAD_H_

#include "opdock/sdk/window.h"
#include "plugins/cpu/common/gemm.h"

#define WINOGRAD_NEAR 0.625f
#define WINOGRAD_FAR 1.5f

enum {
  WINOGRAD_OUTPUT_SIDE = 4,
  WINOGRAD_SIDE = 6,
  WINOGRAD_TERMS = WINOGRAD_SIDE * WINOGRAD_SIDE
};

// One tile's terms, each of which is a run of channels.
typedef struct winograd_terms {
  float *first;
  int64_t stride;
  int64_t channels;
} winograd_terms;

typedef struct winograd_routines {
  // `pixels` has the tile's WINOGRAD_TERMS input pixels, row by row.
  void (*transform_input)(const float *const *pixels, const winograd_terms *terms);
  // Stores the first `rows` by `columns` pixels of the tile. Says whether all its sums were finite.
  bool (*transform_output)(const winograd_terms *terms, const finish *epilogue, float *corner,
                           int64_t row_stride, int64_t rows, int64_t columns);
} winograd_routines;

// For a window that has been fitted. Images of unknown size are taken to be large.
bool winograd_pays(const od_window *window);

// For a Create_fn. The caller frees `out->data`.
od_status winograd_pack_filter(const gemm_routines *gemm, const od_tensor *filter,
                               packed_matrices *out);

// Writes the epilogue's output. An infinity or a NaN would spread over its whole tile, so if one
// turns up, `*out_is_finite` is false and the output must be computed in another way.
od_status winograd_convolve(od_compute *call, const gemm_routines *gemm,
                            const winograd_routines *transforms, const od_window *window,
                            const packed_matrices *filter, const finish *epilogue,
                            bool *out_is_finite);

#endif  // PLUGINS_CPU_COMMON_WINOGRAD_H_
