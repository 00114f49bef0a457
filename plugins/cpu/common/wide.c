#include "plugins/cpu/common/wide.h"

#include <float.h>
#include <math.h>

#include "opdock/sdk/half.h"

static double largest_finite(od_dtype dtype) {
  if (dtype == OD_FLOAT16) return od_float16_to_float(0x7bff);
  if (dtype == OD_BFLOAT16) return od_bfloat16_to_float(0x7f7f);
  return dtype == OD_FLOAT32 ? FLT_MAX : DBL_MAX;
}

wide_value wide_constant(od_dtype dtype, wide_constant_kind kind) {
  const wide_type type = wide_type_of(dtype);
  if (type == WIDE_FLOAT32 || type == WIDE_FLOAT64) {
    const double values[] = {0, 1, -INFINITY, INFINITY, -largest_finite(dtype)};
    if (type == WIDE_FLOAT32) return (wide_value){.float32 = (float)values[kind]};
    return (wide_value){.float64 = values[kind]};
  }
  const uint64_t bits = 8 * od_dtype_size(dtype);
  const uint64_t all_ones = bits < 64 ? ((uint64_t)1 << bits) - 1 : UINT64_MAX;
  const uint64_t highest = type == WIDE_SIGNED ? all_ones >> 1 : all_ones;
  const uint64_t lowest = type == WIDE_SIGNED ? ~highest : 0;
  const uint64_t values[] = {0, 1, lowest, highest, lowest};
  return (wide_value){.uint64 = values[kind]};
}

#define AS_BOOL(value) ((value) != 0)

// Each dtype that is not wide: its C type, its wide type, and the conversions out and back.
#define NARROW_DTYPES(X)                                                        \
  X(OD_FLOAT16, uint16_t, float, od_float16_to_float, od_float16_from_float)    \
  X(OD_BFLOAT16, uint16_t, float, od_bfloat16_to_float, od_bfloat16_from_float) \
  X(OD_INT8, int8_t, int64_t, (int64_t), (int8_t))                              \
  X(OD_INT16, int16_t, int64_t, (int64_t), (int16_t))                           \
  X(OD_INT32, int32_t, int64_t, (int64_t), (int32_t))                           \
  X(OD_UINT8, uint8_t, uint64_t, (uint64_t), (uint8_t))                         \
  X(OD_UINT16, uint16_t, uint64_t, (uint64_t), (uint16_t))                      \
  X(OD_UINT32, uint32_t, uint64_t, (uint64_t), (uint32_t))                      \
  X(OD_BOOL, uint8_t, uint64_t, AS_BOOL, AS_BOOL)

#define WIDEN_CASE(dtype, Narrow, Wide, to_wide, to_narrow)                                       \
  case dtype:                                                                                     \
    for (int64_t i = 0; i < count; i++) ((Wide *)wide)[i] = to_wide(((const Narrow *)source)[i]); \
    break;

void widen(od_dtype dtype, const void *source, void *wide, int64_t count) {
  switch (dtype) {
    NARROW_DTYPES(WIDEN_CASE)
    default:
      memcpy(wide, source, (size_t)count * od_dtype_size(dtype));
  }
}

#define NARROW_CASE(dtype, Narrow, Wide, to_wide, to_narrow)      \
  case dtype:                                                     \
    for (int64_t i = 0; i < count; i++)                           \
      ((Narrow *)target)[i] = to_narrow(((const Wide *)wide)[i]); \
    break;

void narrow(od_dtype dtype, const void *wide, void *target, int64_t count) {
  switch (dtype) {
    NARROW_DTYPES(NARROW_CASE)
    default:
      memcpy(target, wide, (size_t)count * od_dtype_size(dtype));
  }
}

static bool is_half(od_dtype dtype) { return dtype == OD_FLOAT16 || dtype == OD_BFLOAT16; }

void widen_with(const half_routines *halves, od_dtype dtype, const void *source, void *wide,
                int64_t count) {
  if (halves && is_half(dtype)) {
    halves->widen(dtype, source, wide, count);
  } else {
    widen(dtype, source, wide, count);
  }
}

void narrow_with(const half_routines *halves, od_dtype dtype, const void *wide, void *target,
                 int64_t count) {
  if (halves && is_half(dtype)) {
    halves->narrow(dtype, wide, target, count);
  } else {
    narrow(dtype, wide, target, count);
  }
}

static od_status wide_memory(od_compute *call, const od_tensor *tensor, void **out_wide) {
  *out_wide = tensor->data;
  if (dtype_is_wide(tensor->dtype)) return OD_OK;
  return scratch_elements(call, tensor->count, wide_size(wide_type_of(tensor->dtype)), out_wide);
}

od_status widen_input(od_compute *call, const half_routines *halves, const od_tensor *input,
                      const void **out_wide) {
  void *wide;
  OD_TRY(wide_memory(call, input, &wide));
  if (wide != input->data) widen_with(halves, input->dtype, input->data, wide, input->count);
  *out_wide = wide;
  return OD_OK;
}

od_status widen_output(od_compute *call, od_tensor *output, void **out_wide) {
  return wide_memory(call, output, out_wide);
}

void narrow_output(const half_routines *halves, od_tensor *output, const void *wide) {
  if (wide != output->data) narrow_with(halves, output->dtype, wide, output->data, output->count);
}
