// Ops that go through a tensor's values in order: to find some, or to add them up.
#include <inttypes.h>

#include "opdock/sdk/elements.h"
#include "plugins/std/arguments.h"

static od_status check_indices_fit(int64_t size, od_dtype dtype) {
  if (size - 1 <= od_dtype_highest(dtype)) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT,
                   "the indices of an axis of size %" PRId64 " do not fit in %s", size,
                   od_dtype_name(dtype));
}

static od_status arg_extreme_shape(void *user_data, od_node *node) {
  (void)user_data;
  const od_shape input = od_node_input_shape(node, 0);
  int64_t axis;
  OD_TRY(od_shape_require_rank(input, 1, OD_DIMS_MAX_RANK, "input"));
  OD_TRY(require_scalar(node, 1, "dimension"));
  OD_TRY(read_axis_input(node, 1, input.rank, "dimension", &axis));
  od_dims output;
  if (axis < 0) {
    OD_TRY(od_dims_unknown(input.rank - 1, &output));
    return set_output_dims(node, &output);
  }
  if (input.dims[axis] == 0) {
    return od_errorf(OD_INVALID_ARGUMENT, "axis %" PRId64 " of %s is empty", axis,
                     od_shape_format(input).text);
  }
  OD_TRY(check_indices_fit(input.dims[axis], node->output_dtypes[0]));
  OD_TRY(od_dims_from_shape(input, &output));
  remove_axis(&output, axis);
  return set_output_dims(node, &output);
}

OD_OP("ArgMax",
      "(input: T, dimension: Tidx; T: {real, bool}, Tidx: {int16, index} = int32, "
      "output_type: {int16, uint16, index} = int64) -> (output: output_type)",
      .shape = arg_extreme_shape,
      .doc = "The first position of the largest value along an axis; NaN is passed over.");

OD_OP("ArgMin",
      "(input: T, dimension: Tidx; T: {real, bool}, Tidx: index = int32, "
      "output_type: index = int64) -> (output: output_type)",
      .shape = arg_extreme_shape,
      .doc = "The first position of the smallest value along an axis; NaN is passed over.");

static od_status top_k_shape(void *user_data, od_node *node) {
  (void)user_data;
  od_dims output;
  int64_t k;
  OD_TRY(od_dims_from_shape(od_node_input_shape(node, 0), &output));
  OD_TRY(od_shape_require_rank(od_dims_shape(&output), 1, OD_DIMS_MAX_RANK, "input"));
  OD_TRY(read_size_input(node, 1, "k", &k));
  if (output.rank < 0) return OD_OK;
  int64_t *last = &output.dims[output.rank - 1];
  if (*last >= 0 && k > *last) {
    return od_errorf(OD_INVALID_ARGUMENT, "k is %" PRId64 ", more than the last axis of %s holds",
                     k, od_shape_format(od_dims_shape(&output)).text);
  }
  OD_TRY(check_indices_fit(*last, node->output_dtypes[1]));
  *last = k;
  return set_output_dims(node, &output);
}

OD_OP("TopKV2",
      "(input: T, k: Tk; sorted: bool = true, T: real, Tk: {int16, index} = int32, "
      "index_type: {int16, index} = int32) -> (values: T, indices: index_type)",
      .shape = top_k_shape,
      .doc = "The k largest values along the last axis, and their positions; ties go in order.");

static od_status where_shape(void *user_data, od_node *node) {
  (void)user_data;
  const int64_t rank = od_node_input_shape(node, 0).rank;
  const od_dims output = {2, {OD_UNKNOWN_DIM, rank < 0 ? OD_UNKNOWN_DIM : rank}};
  return set_output_dims(node, &output);
}

OD_OP("Where", "(input: T; T: plain = bool) -> (index: int64)", .shape = where_shape,
      .doc = "A row of coordinates for each element that is not zero.");

static od_status cumsum_shape(void *user_data, od_node *node) {
  int64_t axis;
  OD_TRY(require_scalar(node, 1, "axis"));
  OD_TRY(read_axis_input(node, 1, od_node_input_shape(node, 0).rank, "axis", &axis));
  return od_shape_like_first_input(user_data, node);
}

OD_OP("Cumsum",
      "(x: T, axis: Tidx; exclusive: bool = false, reverse: bool = false, T: numeric, "
      "Tidx: index = int32) -> (out: T)",
      .shape = cumsum_shape, .doc = "Running sums along an axis.");
