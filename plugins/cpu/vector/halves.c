// Vectorised conversions between float32 and the 16-bit floats.
#include "plugins/cpu/vector/narrow_lanes.h"
#include "plugins/cpu/vector/shared_routines.h"

SIMD_INLINE void widen_step(int64_t i, int64_t count, od_dtype dtype, const uint16_t *source,
                            float *target) {
  vec_store_up_to(target + i, vec_from_halves(dtype, source + i, count), count);
}

static void widen_halves(od_dtype dtype, const uint16_t *source, float *target, int64_t count) {
  if (dtype == OD_BFLOAT16) {
    FOR_EACH_VECTOR(count, widen_step, OD_BFLOAT16, source, target);
  } else {
    FOR_EACH_VECTOR(count, widen_step, OD_FLOAT16, source, target);
  }
}

SIMD_INLINE void narrow_step(int64_t i, int64_t count, od_dtype dtype, const float *source,
                             uint16_t *target) {
  vec_to_halves(dtype, target + i, vec_load_up_to(source + i, count), count);
}

static void narrow_halves(od_dtype dtype, const float *source, uint16_t *target, int64_t count) {
  if (dtype == OD_BFLOAT16) {
    FOR_EACH_VECTOR(count, narrow_step, OD_BFLOAT16, source, target);
  } else {
    FOR_EACH_VECTOR(count, narrow_step, OD_FLOAT16, source, target);
  }
}

const half_routines LEVEL_SYMBOL(halves) = {widen_halves, narrow_halves};
