// Vectorised Attention. In float64 only its products are vectorised.
#include "plugins/cpu/common/attention.h"

#include "plugins/cpu/vector/shared_routines.h"

#ifdef SIMD_FLOAT64

VECTOR_KERNEL("std.Attention", T_WIDENED, ATTENTION(.gemm = &VECTOR_GEMM));

#else

#include "plugins/cpu/vector/flash_attention.h"

#ifdef SIMD_BF16
#define T_ATTENDED "T: bfloat16"
#else
#define T_ATTENDED T_WIDENED
#endif

SIMD_INLINE void adjust_step(int64_t i, int64_t count, float *scores, float scale, float softcap,
                             const float *bias) {
  vec score = vec_load_up_to(scores + i, count) * scale;
  if (softcap > 0) score = vec_tanh(score / softcap) * softcap;
  if (bias) score += vec_load_up_to(bias + i, count);
  vec_store_up_to(scores + i, score, count);
}

static void adjust(void *scores, int64_t count, double scale, double softcap, const void *bias) {
  FOR_EACH_VECTOR(count, adjust_step, scores, (float)scale, (float)softcap, bias);
}

static const flash_routines flash = {flash_scratch_bytes, flash_items};

// A session recognises attention only if its products' kernels do not outrank this one.
VECTOR_KERNEL("std.Attention", T_ATTENDED,
              ATTENTION(&VECTOR_GEMM, adjust, LEVEL_SYMBOL(softmax_row), HALVES, &flash));

#endif
