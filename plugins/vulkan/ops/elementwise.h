// Elementwise steps, for the kernels that are made of several.
#ifndef PLUGINS_VULKAN_OPS_ELEMENTWISE_H_
#define PLUGINS_VULKAN_OPS_ELEMENTWISE_H_

#include "plugins/vulkan/ops/launch.h"

typedef enum formula_id {
#define FORMULA(op, expression) FORMULA_##op,
#define LONG_FORMULA FORMULA
#define FLOAT_FORMULA FORMULA
#include "plugins/vulkan/kernels/formulas.glsl"
#undef FLOAT_FORMULA
#undef LONG_FORMULA
#undef FORMULA
} formula_id;

typedef struct elementwise_step {
  formula_id formula;
  const od_tensor *result;
  const od_tensor *operands[OD_LOOPS_OPERANDS];  // Null after the last.
  const od_shape *shapes[OD_LOOPS_OPERANDS];     // To broadcast with. Null for the operand's own.
  float alpha;
  float beta;
} elementwise_step;

od_status run_elementwise(vulkan_kernel *kernel, od_compute *call, const elementwise_step *step);

// Sums that take several passes must not be rounded between them. If `result` has 16 bits, this
// gives a float32 tensor to write in its place; and otherwise null.
od_status widen_result(od_compute *call, const od_tensor *result, od_tensor **out_wide);

// Rounds `wide` into `result`, and releases it. It does nothing if that is null, and passes on an
// error from the work between the two.
od_status narrow_result(vulkan_kernel *kernel, od_compute *call, od_tensor *wide,
                        const od_tensor *result, od_status status);

#endif  // PLUGINS_VULKAN_OPS_ELEMENTWISE_H_
