// What every shader starts with. A value of any dtype is a uvec2: a float has the bits of a float32
// in `x`, and an integer or bool is 64 bits, low word first. With the dtype a specialisation
// constant, the unused half compiles away, and no device needs 64-bit, 16-bit or 8-bit types.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_spirv_intrinsics : require

#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_arithmetic : require
#endif

#ifdef COOPERATIVE
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#endif

#include "arguments.h"

// SignedZeroInfNanPreserve for 32 bits; without it, a compiler may assume that floats are finite.
spirv_execution_mode(capabilities = [4466], 4461, 32);

layout(local_size_x = GROUP_SIZE) in;

layout(constant_id = 0) const uint OPERATION = 0;
layout(constant_id = 1) const uint STORED = DTYPE_FLOAT32;  // The dtype of the inputs.
layout(constant_id = 2) const uint OUTPUT = DTYPE_FLOAT32;
layout(constant_id = 3) const uint VARIANT = 1;
layout(constant_id = 4) const uint GROUPS_PER_LINE = 1;
layout(constant_id = 5) const uint LINES_PER_PLANE = 1;

// The dtypes that those are computed in.
#define WIDE(dtype) (dtype == DTYPE_FLOAT16 || dtype == DTYPE_BFLOAT16 ? DTYPE_FLOAT32 : dtype)
const uint INPUT = WIDE(STORED);
const uint WIDE_OUTPUT = WIDE(OUTPUT);

#include "int64.glsl"

#define INFINITY uintBitsToFloat(0x7f800000u)
#define NAN uintBitsToFloat(0x7fc00000u)

bool has(uint flag) { return (VARIANT & flag) != 0; }

// Groups are spread over three axes to stay within the device's limits, and some may be spare. A
// shader that read the number of groups could not have its dispatches split.
uint group_index() {
  return (gl_WorkGroupID.z * LINES_PER_PLANE + gl_WorkGroupID.y) * GROUPS_PER_LINE +
         gl_WorkGroupID.x;
}

uint invocation_index() { return group_index() * GROUP_SIZE + gl_LocalInvocationID.x; }

uint divide_up(uint count, uint size) { return (count + size - 1) / size; }

float as_float(uvec2 value) { return uintBitsToFloat(value.x); }
uvec2 from_float(float value) { return uvec2(floatBitsToUint(value), 0); }
uvec2 from_bool(bool value) { return uvec2(value ? 1 : 0, 0); }

#include "elements.glsl"

// ---- Arithmetic in the dtype INPUT. Integers wrap.

bool is_nan(float x) { return (floatBitsToUint(x) & 0x7fffffffu) > 0x7f800000u; }
bool is_nan(uvec2 x) { return INPUT == DTYPE_FLOAT32 && is_nan(as_float(x)); }

#include "division.glsl"

uvec2 number(int value) { return INPUT == DTYPE_FLOAT32 ? from_float(value) : from_int(value); }

uvec2 add(uvec2 x, uvec2 y) {
  return INPUT == DTYPE_FLOAT32 ? from_float(as_float(x) + as_float(y)) : add64(x, y);
}

uvec2 negate(uvec2 x) { return INPUT == DTYPE_FLOAT32 ? x ^ uvec2(0x80000000u, 0) : negate64(x); }

uvec2 multiply(uvec2 x, uvec2 y) {
  return INPUT == DTYPE_FLOAT32 ? from_float(as_float(x) * as_float(y)) : multiply64(x, y);
}

bool is_less(uvec2 x, uvec2 y) {
  if (INPUT == DTYPE_FLOAT32) return as_float(x) < as_float(y);
  return INPUT == DTYPE_INT64 ? is_less64(x, y) : int(x.x) < int(y.x);
}

bool is_equal(uvec2 x, uvec2 y) {
  return INPUT == DTYPE_FLOAT32 ? as_float(x) == as_float(y) : x == y;
}

uvec2 maximum(uvec2 x, uvec2 y) { return is_less(x, y) || is_nan(y) ? y : x; }
uvec2 minimum(uvec2 x, uvec2 y) { return is_less(y, x) || is_nan(y) ? y : x; }

// Infinity, or the largest integer.
uvec2 highest() {
  if (INPUT == DTYPE_FLOAT32) return from_float(INFINITY);
  if (INPUT == DTYPE_INT64) return uvec2(0xffffffffu, 0x7fffffffu);
  return from_int(INPUT == DTYPE_BOOL ? 1 : 0x7fffffff);
}

uvec2 lowest() {
  if (INPUT == DTYPE_FLOAT32) return from_float(-INFINITY);
  return INPUT == DTYPE_BOOL ? uvec2(0) : ~highest();
}
