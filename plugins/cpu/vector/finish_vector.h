// The vectorised form of a fused product's epilogue.
#ifndef PLUGINS_CPU_VECTOR_FINISH_VECTOR_H_
#define PLUGINS_CPU_VECTOR_FINISH_VECTOR_H_

#include "plugins/cpu/common/finish.h"
#include "plugins/cpu/vector/simd.h"

// Only float32 products are fused.
#define HAS_FINISH(terms) (SIMD_PICK(true, false) && (terms))

// The offsets and the scale, for one vector of channels. Most epilogues lack them, and the
// registers would not hold them beside the other terms, so they are applied in a pass of their own.
typedef struct vector_scaling {
  vec offsets[OD_EPILOGUE_MAX_OFFSETS], scale;
} vector_scaling;

SIMD_INLINE vector_scaling scaling_at(const finish *terms, int64_t channel, int64_t count) {
  return (vector_scaling){{vec_load_up_to((const real *)terms->offsets[0] + channel, count),
                           vec_load_up_to((const real *)terms->offsets[1] + channel, count)},
                          vec_load_up_to((const real *)terms->scale + channel, count)};
}

SIMD_INLINE vec scaled(const vector_scaling *terms, vec sum) {
  return (sum + terms->offsets[0] + terms->offsets[1]) * terms->scale;
}

// The other terms.
typedef struct vector_finish {
  vec shift, lowest, highest;
  bool has_residual;
  intptr_t residual_distance;  // From an element of the output, in bytes.
} vector_finish;

SIMD_INLINE intptr_t residual_distance(const finish *terms) {
  return (intptr_t)terms->residual - (intptr_t)terms->output;
}

SIMD_INLINE vector_finish finish_at(const finish *terms, int64_t channel, int64_t count) {
  return (vector_finish){vec_load_up_to((const real *)terms->shift + channel, count),
                         vec_splat(terms->lowest), vec_splat(terms->highest), terms->residual,
                         residual_distance(terms)};
}

SIMD_INLINE void store_finished(const vector_finish *terms, real *target, vec sum, int64_t count) {
  sum += terms->shift;
  const intptr_t residual = (intptr_t)target + terms->residual_distance;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the two tensors are different objects.
  if (terms->has_residual) sum += vec_load_up_to((const real *)residual, count);
  vec_store_up_to(target, vec_min(terms->highest, vec_max(terms->lowest, sum)), count);
}

#endif  // PLUGINS_CPU_VECTOR_FINISH_VECTOR_H_
