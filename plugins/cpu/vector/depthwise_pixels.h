// The innermost loops of the depthwise convolution, across the channels.
#ifndef PLUGINS_CPU_VECTOR_DEPTHWISE_PIXELS_H_
#define PLUGINS_CPU_VECTOR_DEPTHWISE_PIXELS_H_

#include "plugins/cpu/common/products.h"
#include "plugins/cpu/vector/finish_vector.h"

SIMD_INLINE void store_pixels(const depthwise_work *work, int64_t first, int64_t count, vec *sums) {
  real *output = (real *)work->output + first;
  if (HAS_FINISH(work->epilogue)) {
    if (work->epilogue->scale) {
      const vector_scaling scaling = scaling_at(work->epilogue, first, count);
      UNROLLED for (int p = 0; p < DEPTHWISE_PIXELS; p++) sums[p] = scaled(&scaling, sums[p]);
    }
    const vector_finish terms = finish_at(work->epilogue, first, count);
    UNROLLED for (int p = 0; p < DEPTHWISE_PIXELS; p++) {
      if (p < work->pixels) store_finished(&terms, output + p * work->channels, sums[p], count);
    }
  } else {
    UNROLLED for (int p = 0; p < DEPTHWISE_PIXELS; p++) {
      if (p < work->pixels) vec_store_up_to(output + p * work->channels, sums[p], count);
    }
  }
}

// Each run is a row of `taps` taps, whose pixels are `stride` inputs apart and share the rest.
SIMD_INLINE void depthwise_step(int64_t first, int64_t count, const depthwise_work *work, int taps,
                                int stride) {
  const int length = (DEPTHWISE_PIXELS - 1) * stride + taps;
  const void *const *inputs = work->inputs;
  const real *filter = (const real *)work->filter + first;
  vec sums[DEPTHWISE_PIXELS];
  UNROLLED for (int p = 0; p < DEPTHWISE_PIXELS; p++) sums[p] = vec_splat(0);
  for (int64_t run = 0; run < work->runs; run++, inputs += length) {
    vec weights[DEPTHWISE_SHARED_TAPS];
    UNROLLED for (int t = 0; t < taps; t++, filter += work->channels) weights[t] =
        vec_load_up_to(filter, count);
    _Pragma("GCC unroll 16") for (int i = 0; i < length; i++) {
      const vec x = vec_load_up_to((const real *)inputs[i] + first, count);
      UNROLLED for (int t = 0; t < taps; t++) {
        const int p = (i - t) / stride;
        if (i >= t && (i - t) % stride == 0 && p < DEPTHWISE_PIXELS)
          sums[p] = vec_fma(x, weights[t], sums[p]);
      }
    }
  }
  store_pixels(work, first, count, sums);
}

static void depthwise(const depthwise_work *given) {
  const depthwise_work work = *given;  // A store of a result cannot change this copy.
  if (work.shared_stride == 1) {
    FOR_EACH_VECTOR(work.channels, depthwise_step, &work, DEPTHWISE_SHARED_TAPS, 1);
  } else if (work.shared_stride == 2) {
    FOR_EACH_VECTOR(work.channels, depthwise_step, &work, DEPTHWISE_SHARED_TAPS, 2);
  } else {
    FOR_EACH_VECTOR(work.channels, depthwise_step, &work, 1, 1);
  }
}

#endif  // PLUGINS_CPU_VECTOR_DEPTHWISE_PIXELS_H_
