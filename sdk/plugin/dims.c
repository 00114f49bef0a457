#include "opdock/sdk/dims.h"

#include <inttypes.h>

#include "opdock/sdk/half.h"
#include "opdock/sdk/narrow.h"

int64_t od_tensor_int(const od_tensor *tensor, int64_t index) {
  switch (tensor->dtype) {
    case OD_INT4:
      return od_int4_from_nibble(od_nibble(tensor->data, index));
    case OD_UINT4:
      return od_nibble(tensor->data, index);
    case OD_INT8:
      return ((const int8_t *)tensor->data)[index];
    case OD_INT16:
      return ((const int16_t *)tensor->data)[index];
    case OD_INT32:
      return ((const int32_t *)tensor->data)[index];
    case OD_INT64:
      return ((const int64_t *)tensor->data)[index];
    case OD_UINT16:
      return ((const uint16_t *)tensor->data)[index];
    case OD_UINT32:
      return ((const uint32_t *)tensor->data)[index];
    case OD_UINT64: {
      const uint64_t value = ((const uint64_t *)tensor->data)[index];
      return value > INT64_MAX ? INT64_MAX : (int64_t)value;
    }
    default:
      return ((const uint8_t *)tensor->data)[index];
  }
}

double od_tensor_real(const od_tensor *tensor, int64_t index) {
  switch (tensor->dtype) {
    case OD_FLOAT4_E2M1FN:
      return od_narrow_to_float(tensor->dtype, od_nibble(tensor->data, index));
    case OD_FLOAT8_E4M3FN:
    case OD_FLOAT8_E5M2:
    case OD_FLOAT8_E8M0FNU:
      return od_narrow_to_float(tensor->dtype, ((const uint8_t *)tensor->data)[index]);
    case OD_FLOAT16:
      return od_float16_to_float(((const uint16_t *)tensor->data)[index]);
    case OD_BFLOAT16:
      return od_bfloat16_to_float(((const uint16_t *)tensor->data)[index]);
    case OD_FLOAT32:
      return ((const float *)tensor->data)[index];
    case OD_FLOAT64:
      return ((const double *)tensor->data)[index];
    case OD_UINT64:
      return (double)((const uint64_t *)tensor->data)[index];
    default:
      return (double)od_tensor_int(tensor, index);
  }
}

static od_status check_rank(int64_t rank) {
  if (rank <= OD_DIMS_MAX_RANK) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "a rank of %" PRId64 " is above the limit of %d", rank,
                   OD_DIMS_MAX_RANK);
}

od_status od_dims_from_shape(od_shape shape, od_dims *out) {
  OD_TRY(check_rank(shape.rank));
  out->rank = shape.rank;
  for (int64_t axis = 0; axis < shape.rank; axis++) out->dims[axis] = shape.dims[axis];
  return OD_OK;
}

od_status od_dims_unknown(int64_t rank, od_dims *out) {
  OD_TRY(check_rank(rank));
  out->rank = rank < 0 ? OD_UNKNOWN_RANK : rank;
  for (int64_t axis = 0; axis < rank; axis++) out->dims[axis] = OD_UNKNOWN_DIM;
  return OD_OK;
}

od_status od_dims_from_tensor(const od_tensor *tensor, const char *what, od_dims *out) {
  if (tensor->count > OD_DIMS_MAX_RANK) {
    return od_errorf(OD_INVALID_ARGUMENT, "%s has %" PRId64 " entries, above the rank limit of %d",
                     what, tensor->count, OD_DIMS_MAX_RANK);
  }
  out->rank = tensor->count;
  for (int64_t i = 0; i < tensor->count; i++) out->dims[i] = od_tensor_int(tensor, i);
  return OD_OK;
}

od_status od_dims_append(od_dims *dims, int64_t dim) {
  OD_TRY(check_rank(dims->rank + 1));
  dims->dims[dims->rank++] = dim;
  return OD_OK;
}

od_status od_dims_append_range(od_dims *dims, od_shape shape, int64_t begin, int64_t end) {
  for (int64_t axis = begin; axis < end; axis++) OD_TRY(od_dims_append(dims, shape.dims[axis]));
  return OD_OK;
}

od_status od_dims_merge(od_dims *dims, od_shape other, const char *what) {
  if (!od_shapes_compatible(od_dims_shape(dims), other)) {
    return od_errorf(OD_INVALID_ARGUMENT, "%s must agree, but they are %s and %s", what,
                     od_shape_format(od_dims_shape(dims)).text, od_shape_format(other).text);
  }
  if (dims->rank < 0) return od_dims_from_shape(other, dims);
  for (int64_t axis = 0; axis < other.rank; axis++) {
    if (dims->dims[axis] < 0) dims->dims[axis] = other.dims[axis];
  }
  return OD_OK;
}

od_status od_dim_merge(int64_t *dim, int64_t other, const char *what) {
  if (*dim < 0) *dim = other;
  if (other < 0 || *dim == other) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "%s must agree, but they are %" PRId64 " and %" PRId64,
                   what, *dim, other);
}

static od_status overflow(int64_t a, char operation, int64_t b) {
  return od_errorf(OD_INVALID_ARGUMENT, "the size %" PRId64 " %c %" PRId64 " overflows 64 bits", a,
                   operation, b);
}

od_status od_dim_add(int64_t a, int64_t b, int64_t *out) {
  *out = OD_UNKNOWN_DIM;
  return a >= 0 && b >= 0 && __builtin_add_overflow(a, b, out) ? overflow(a, '+', b) : OD_OK;
}

od_status od_dim_multiply(int64_t a, int64_t b, int64_t *out) {
  *out = a == 0 || b == 0 ? 0 : OD_UNKNOWN_DIM;
  return a > 0 && b > 0 && __builtin_mul_overflow(a, b, out) ? overflow(a, '*', b) : OD_OK;
}

od_status od_shape_count(od_shape shape, int64_t *out) {
  *out = shape.rank < 0 ? OD_UNKNOWN_DIM : 1;
  for (int64_t axis = 0; axis < shape.rank; axis++) {
    OD_TRY(od_dim_multiply(*out, shape.dims[axis], out));
  }
  return OD_OK;
}

od_status od_axis_resolve(int64_t axis, int64_t rank, const char *what, int64_t *out) {
  if (axis < -rank || axis >= rank) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "%s is %" PRId64 ", but must be in [%" PRId64 ", %" PRId64 ")", what, axis,
                     -rank, rank);
  }
  *out = axis < 0 ? axis + rank : axis;
  return OD_OK;
}

od_status od_shape_require_rank(od_shape shape, int64_t lowest, int64_t highest, const char *what) {
  if (shape.rank < 0 || (shape.rank >= lowest && shape.rank <= highest)) return OD_OK;
  const bool too_low = shape.rank < lowest;
  const char *bound = lowest == highest ? "" : (too_low ? "at least " : "at most ");
  return od_errorf(OD_INVALID_ARGUMENT, "%s must have rank %s%" PRId64 ", but its shape is %s",
                   what, bound, too_low ? lowest : highest, od_shape_format(shape).text);
}

od_status od_node_input_with_rank(od_node *node, int64_t index, int64_t rank, const char *what,
                                  od_dims *out) {
  const od_shape shape = od_node_input_shape(node, index);
  OD_TRY(od_shape_require_rank(shape, rank, rank, what));
  return shape.rank < 0 ? od_dims_unknown(rank, out) : od_dims_from_shape(shape, out);
}
