// Vectorised products, convolutions and Transpose.
#include "plugins/cpu/common/products.h"
#include "plugins/cpu/vector/gemm_tiles.h"
#ifndef SIMD_FLOAT64
#include "plugins/cpu/vector/winograd_transforms.h"
#endif

enum { DEPTHWISE_VECTORS = 2 };

// The arguments of a depthwise_fn.
typedef struct depthwise_pixels {
  const void *const *inputs;
  int64_t taps;
  const real *filter;
  int64_t channels;
  const finish *epilogue;
  real *output;
  int64_t pixels;
} depthwise_pixels;

// `vectors` vectors of `count` channels each, from `first` on.
SIMD_INLINE void depthwise_step(int64_t first, int64_t count, const depthwise_pixels *work,
                                int vectors) {
  vec sums[DEPTHWISE_PIXELS][DEPTHWISE_VECTORS];
  UNROLLED for (int p = 0; p < DEPTHWISE_PIXELS; p++) {
    UNROLLED for (int v = 0; v < vectors; v++) sums[p][v] = vec_splat(0);
  }
  for (int64_t tap = 0; tap < work->taps; tap++) {
    const real *weights = work->filter + tap * work->channels + first;
    UNROLLED for (int p = 0; p < DEPTHWISE_PIXELS; p++) {
      const real *x = (const real *)work->inputs[tap * DEPTHWISE_PIXELS + p] + first;
      UNROLLED for (int v = 0; v < vectors; v++) {
        sums[p][v] = vec_fma(vec_load_up_to(x + v * LANES, count),
                             vec_load_up_to(weights + v * LANES, count), sums[p][v]);
      }
    }
  }
  UNROLLED for (int v = 0; v < vectors; v++) {
    real *output = work->output + first + v * LANES;
    if (HAS_FINISH(work->epilogue)) {
      const vector_finish terms = finish_at(work->epilogue, first + v * LANES, count);
      UNROLLED for (int p = 0; p < DEPTHWISE_PIXELS; p++) {
        if (p < work->pixels)
          store_finished(&terms, output + p * work->channels, sums[p][v], count);
      }
    } else {
      UNROLLED for (int p = 0; p < DEPTHWISE_PIXELS; p++) {
        if (p < work->pixels) vec_store_up_to(output + p * work->channels, sums[p][v], count);
      }
    }
  }
}

static void depthwise(const void *const *inputs, int64_t taps, const void *filter, int64_t channels,
                      const finish *epilogue, void *output, int64_t pixels) {
  const depthwise_pixels work = {inputs, taps, filter, channels, epilogue, output, pixels};
  int64_t first = 0;
  for (; first + DEPTHWISE_VECTORS * LANES <= channels; first += DEPTHWISE_VECTORS * LANES) {
    depthwise_step(first, LANES, &work, DEPTHWISE_VECTORS);
  }
  for (; first + LANES <= channels; first += LANES) depthwise_step(first, LANES, &work, 1);
  if (first < channels) depthwise_step(first, channels & (LANES - 1), &work, 1);
}

static product_routines routines = {&vector_gemm, transpose_matrix, depthwise,
                                    SIMD_PICK(&vector_winograd, NULL)};

VECTOR_KERNEL("MatMul", T_WIDENED, MATMUL(routines), .fuse = matmul_fuse);
VECTOR_KERNEL("BatchMatMulV2", T_WIDENED, MATMUL(routines), .fuse = matmul_fuse);
VECTOR_KERNEL("Einsum", T_WIDENED, EINSUM(routines), .fuse = einsum_fuse);
VECTOR_KERNEL("Conv2D", T_WIDENED, CONV(routines), .fuse = conv_fuse);
VECTOR_KERNEL("DepthwiseConv2dNative", T_WIDENED, CONV(routines), .fuse = conv_fuse);
VECTOR_KERNEL("Conv2DBackpropInput", T_WIDENED, CONV_BACKPROP(routines));
VECTOR_KERNEL("Transpose", SIMD_PICK("T: {float32, int32, uint32}", "T: {float64, int64, uint64}"),
              TRANSPOSE(transpose_matrix));
