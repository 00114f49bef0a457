// Python's numbers as scalar tensors, without the cost of NumPy.
#include <math.h>

#include "opdock/sdk/elements.h"
#include "opdock/sdk/half.h"
#include "sdk/python/native/native.h"

static bool holds_integer(od_dtype dtype, int64_t value) {
  const od_dtype_kind kind = od_dtype_kind_of(dtype);
  if (kind == OD_KIND_BOOL) return value == 0 || value == 1;
  if (kind != OD_KIND_SIGNED && kind != OD_KIND_UNSIGNED) return false;
  return value <= od_dtype_highest(dtype) &&
         value >= (kind == OD_KIND_SIGNED ? -od_dtype_highest(dtype) - 1 : 0);
}

// float16 is reached through float32. Rounding to odd on the way makes the two roundings one.
static double round_to_odd_float(double value) {
  const float nearest = (float)value;
  if (!isfinite(nearest) || nearest == value) return value;
  return od_float_from_bits((od_float_to_bits(nearest) - (fabsf(nearest) > fabs(value))) | 1);
}

bool tensor_from_number(PyObject *number, od_dtype dtype, od_tensor **out_tensor) {
  *out_tensor = NULL;
  uint64_t bits = 0;
  od_tensor element = {.dtype = dtype, .data = &bits};
  const bool is_float = PyFloat_CheckExact(number);
  if (!is_float && !PyLong_CheckExact(number) && !PyBool_Check(number)) return true;
  int overflows = 0;
  const int64_t integer = is_float ? 0 : PyLong_AsLongLongAndOverflow(number, &overflows);
  const bool is_exact = !overflows && integer <= INT64_C(1) << 53 && integer >= -(INT64_C(1) << 53);
  if (od_dtype_is_floating(dtype) && is_exact) {
    const double value = is_float ? PyFloat_AsDouble(number) : (double)integer;
    od_tensor_set_real(&element, 0, dtype == OD_FLOAT16 ? round_to_odd_float(value) : value);
  } else if (!is_float && !overflows && holds_integer(dtype, integer)) {
    od_tensor_set_int(&element, 0, integer);
  } else {
    return true;
  }
  return raise_unless_ok(od_tensor_from_data(dtype, od_shape_of(0, NULL), &bits, out_tensor));
}
