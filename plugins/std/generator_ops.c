// Ops that make a tensor from a description of it.
#include <math.h>

#include "opdock/sdk/elements.h"
#include "plugins/std/arguments.h"

OD_OP("ZerosLike", "(x: T; T: type) -> (y: T)", .shape = od_shape_like_first_input,
      .doc = "Zeros, with the dtype and shape of the input.");

OD_OP("OnesLike", "(x: T; T: plain) -> (y: T)", .shape = od_shape_like_first_input,
      .doc = "Ones, with the dtype and shape of the input.");

static od_status fill_shape(void *user_data, od_node *node) {
  (void)user_data;
  od_dims output;
  OD_TRY(require_one_element(node, 1, "value"));
  OD_TRY(read_shape_input(node, 0, 0, "dims", &output));
  return set_output_dims(node, &output);
}

OD_OP("Fill", "(dims: index_type, value: T; T: type, index_type: index = int32) -> (output: T)",
      .shape = fill_shape, .doc = "A tensor of a given shape with one value throughout.");

static od_status one_hot_shape(void *user_data, od_node *node) {
  (void)user_data;
  int64_t depth, axis = od_node_int(node, "axis");
  OD_TRY(read_size_input(node, 1, "depth", &depth));
  OD_TRY(require_scalar(node, 2, "on_value"));
  OD_TRY(require_scalar(node, 3, "off_value"));
  if (axis < -1) {
    return od_errorf(OD_INVALID_ARGUMENT, "axis is %lld, but must be at least -1", (long long)axis);
  }
  od_dims output;
  OD_TRY(od_dims_from_shape(od_node_input_shape(node, 0), &output));
  if (output.rank < 0) return OD_OK;
  OD_TRY(od_axis_resolve(axis, output.rank + 1, "axis", &axis));
  OD_TRY(insert_axis(&output, axis, depth));
  return set_output_dims(node, &output);
}

OD_OP("OneHot",
      "(indices: TI, depth: int32, on_value: T, off_value: T; axis: int = -1, T: type, "
      "TI: {uint8, int8, index} = int64) -> (output: T)",
      .shape = one_hot_shape,
      .doc = "Adds an axis that has on_value at each index, and off_value elsewhere.");

static od_status range_error(const od_tensor *const *values, const char *problem) {
  return od_errorf(OD_INVALID_ARGUMENT, "the range from %.16g to %.16g in steps of %.16g %s",
                   od_tensor_real(values[0], 0), od_tensor_real(values[1], 0),
                   od_tensor_real(values[2], 0), problem);
}

// Each of these gives a length above INT64_MAX for a range that is too long.
static bool measure_integer_range(const od_tensor *const *values, uint64_t *length) {
  const int64_t start = od_tensor_int(values[0], 0), limit = od_tensor_int(values[1], 0);
  const int64_t delta = od_tensor_int(values[2], 0);
  if (delta == 0 || (delta > 0 ? start > limit : start < limit)) return false;
  const uint64_t forward = (uint64_t)limit - (uint64_t)start;
  const uint64_t span = delta > 0 ? forward : -forward;
  const uint64_t step = delta > 0 ? (uint64_t)delta : -(uint64_t)delta;
  *length = span / step + (span % step != 0);
  return true;
}

// The arithmetic is the dtype's own, because its rounding decides whether the last step fits.
static bool measure_real_range(const od_tensor *const *values, uint64_t *length) {
  const od_dtype dtype = values[0]->dtype;
  const double start = od_tensor_real(values[0], 0), limit = od_tensor_real(values[1], 0);
  const double delta = od_tensor_real(values[2], 0);
  if (!(delta > 0 && start <= limit) && !(delta < 0 && start >= limit)) return false;
  const double steps =
      ceil(od_round_to_dtype(od_round_to_dtype(limit - start, dtype) / delta, dtype));
  *length = steps < 0x1p63 ? (uint64_t)steps : UINT64_MAX;
  return true;
}

static od_status range_shape(void *user_data, od_node *node) {
  (void)user_data;
  static const char *const names[] = {"start", "limit", "delta"};
  const od_tensor *values[3];
  for (int i = 0; i < 3; i++) {
    OD_TRY(require_one_element(node, i, names[i]));
    values[i] = od_node_input_value(node, i);
  }
  od_dims output = {1, {OD_UNKNOWN_DIM}};
  if (values[0] && values[1] && values[2]) {
    uint64_t length;
    const bool ends = od_dtype_is_floating(values[0]->dtype)
                          ? measure_real_range(values, &length)
                          : measure_integer_range(values, &length);
    if (!ends) return range_error(values, "never reaches its limit");
    if (length > INT64_MAX) return range_error(values, "is too long");
    output.dims[0] = (int64_t)length;
  }
  return set_output_dims(node, &output);
}

OD_OP("Range",
      "(start: Tidx, limit: Tidx, delta: Tidx; Tidx: {floating, signed, uint16, uint32} = int32) "
      "-> (output: Tidx)",
      .shape = range_shape, .doc = "Numbers from start, delta apart, that stop short of limit.");
