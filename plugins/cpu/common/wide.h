// Arithmetic is written for four wide types. Every other real dtype, and bool, is widened to one of
// them and narrowed afterwards: integers wrap, and 16-bit floats round once.
#ifndef PLUGINS_CPU_COMMON_WIDE_H_
#define PLUGINS_CPU_COMMON_WIDE_H_

#include "plugins/cpu/common/kernel.h"

typedef enum wide_type {
  WIDE_FLOAT32,   // float, for float16 and bfloat16 too.
  WIDE_FLOAT64,   // double
  WIDE_SIGNED,    // int64_t
  WIDE_UNSIGNED,  // uint64_t, for bool too.
  WIDE_TYPE_COUNT
} wide_type;

typedef union wide_value {
  float float32;
  double float64;
  int64_t int64;
  uint64_t uint64;
} wide_value;

// Room on the stack for a block of elements of any wide type.
enum { WIDE_BLOCK = 512 };
typedef union wide_block {
  float float32[2 * WIDE_BLOCK];
  double float64[WIDE_BLOCK];
  int64_t int64[WIDE_BLOCK];
  uint64_t uint64[WIDE_BLOCK];
} wide_block;

static inline wide_type wide_type_of(od_dtype dtype) {
  if (dtype == OD_FLOAT32 || dtype == OD_FLOAT16 || dtype == OD_BFLOAT16) return WIDE_FLOAT32;
  if (dtype == OD_FLOAT64) return WIDE_FLOAT64;
  const bool is_signed =
      dtype == OD_INT8 || dtype == OD_INT16 || dtype == OD_INT32 || dtype == OD_INT64;
  return is_signed ? WIDE_SIGNED : WIDE_UNSIGNED;
}

// Whether the dtype's elements need no conversion.
static inline bool dtype_is_wide(od_dtype dtype) {
  return dtype == OD_FLOAT32 || dtype == OD_FLOAT64 || dtype == OD_INT64 || dtype == OD_UINT64;
}

static inline int64_t wide_size(wide_type type) { return type == WIDE_FLOAT32 ? 4 : 8; }

typedef enum wide_constant_kind {
  CONSTANT_ZERO,
  CONSTANT_ONE,
  CONSTANT_LOWEST,  // This and the next are infinite for floats.
  CONSTANT_HIGHEST,
  CONSTANT_LOWEST_FINITE
} wide_constant_kind;

// That value of `dtype`, in its wide type.
wide_value wide_constant(od_dtype dtype, wide_constant_kind kind);

void widen(od_dtype dtype, const void *source, void *wide, int64_t count);
void narrow(od_dtype dtype, const void *wide, void *target, int64_t count);

// A level's conversions of float16 and bfloat16. Wherever they are asked for, null gives plain
// loops.
typedef struct half_routines {
  void (*widen)(od_dtype dtype, const uint16_t *source, float *target, int64_t count);
  void (*narrow)(od_dtype dtype, const float *source, uint16_t *target, int64_t count);
} half_routines;

void widen_with(const half_routines *halves, od_dtype dtype, const void *source, void *wide,
                int64_t count);
void narrow_with(const half_routines *halves, od_dtype dtype, const void *wide, void *target,
                 int64_t count);

// A whole tensor in its wide type: its own memory if it is wide already, otherwise scratch memory.
// For an output, narrow_output then copies the results into the tensor.
od_status widen_input(od_compute *call, const half_routines *halves, const od_tensor *input,
                      const void **out_wide);
od_status widen_output(od_compute *call, od_tensor *output, void **out_wide);
void narrow_output(const half_routines *halves, od_tensor *output, const void *wide);

// Gives null for an input that is left out.
static inline od_status widen_optional_input(od_compute *call, const half_routines *halves,
                                             const od_tensor *input, const void **out_wide) {
  *out_wide = NULL;
  return input ? widen_input(call, halves, input, out_wide) : OD_OK;
}

#endif  // PLUGINS_CPU_COMMON_WIDE_H_
