// Ops that select elements by position.
#include <inttypes.h>

#include "opdock/sdk/gather.h"
#include "opdock/sdk/slice.h"
#include "plugins/std/arguments.h"

// The length that all the inputs after the first share.
static od_status read_common_length(od_node *node, const char *what, int64_t *out) {
  *out = OD_UNKNOWN_DIM;
  for (int64_t i = 1; i < node->input_count; i++) {
    od_dims vector;
    OD_TRY(od_node_input_with_rank(node, i, 1, what, &vector));
    OD_TRY(od_status_prefix(od_dim_merge(out, vector.dims[0], "their lengths"), "%s", what));
  }
  return OD_OK;
}

static od_status slice_shape(void *user_data, od_node *node) {
  (void)user_data;
  int64_t length;
  od_dims input;
  OD_TRY(read_common_length(node, "begin and size", &length));
  OD_TRY(read_shape_with_entries(node, 0, length, "begin", &input));
  if (input.rank < 0) return OD_OK;
  od_slice slice;
  OD_TRY(od_slice_resolve(od_dims_shape(&input), od_node_input_value(node, 1),
                          od_node_input_value(node, 2), &slice));
  return set_output_dims(node, &slice.output);
}

OD_OP("Slice", "(input: T, begin: Index, size: Index; T: type, Index: index) -> (output: T)",
      .shape = slice_shape, .doc = "A box within the input; a size of -1 reaches the end.");

static od_status strided_slice_shape(void *user_data, od_node *node) {
  (void)user_data;
  int64_t length;
  OD_TRY(read_common_length(node, "begin, end and strides", &length));
  const od_shape input = od_node_input_shape(node, 0);
  if (input.rank < 0 || length < 0) return OD_OK;
  od_slice slice;
  OD_TRY(od_strided_slice_resolve(input, length, od_node_input_value(node, 1),
                                  od_node_input_value(node, 2), od_node_input_value(node, 3),
                                  od_slice_masks_read(node), &slice));
  return set_output_dims(node, &slice.output);
}

OD_OP("StridedSlice",
      "(input: T, begin: Index, end: Index, strides: Index; T: type, Index: {int16, index}, "
      "begin_mask: int = 0, end_mask: int = 0, ellipsis_mask: int = 0, new_axis_mask: int = 0, "
      "shrink_axis_mask: int = 0) -> (output: T)",
      .shape = strided_slice_shape,
      .doc = "Indexes as Python does, with ranges, single indices, new axes and an ellipsis.");

static od_status reverse_shape(void *user_data, od_node *node) {
  const od_shape input = od_node_input_shape(node, 0);
  OD_TRY(od_shape_require_rank(input, 0, OD_DIMS_MAX_RANK, "tensor"));
  OD_TRY(od_shape_require_rank(od_node_input_shape(node, 1), 1, 1, "axis"));
  const od_tensor *axes = od_node_input_value(node, 1);
  bool named[OD_DIMS_MAX_RANK] = {false};
  for (int64_t i = 0; axes && input.rank > 0 && i < axes->count; i++) {
    int64_t axis;
    OD_TRY(od_axis_resolve(od_tensor_int(axes, i), input.rank, "axis", &axis));
    if (named[axis]) return od_errorf(OD_INVALID_ARGUMENT, "axis %" PRId64 " is named twice", axis);
    named[axis] = true;
  }
  return od_shape_like_first_input(user_data, node);
}

OD_OP("ReverseV2",
      "(tensor: T, axis: Tidx; Tidx: index = int32, T: {plain, string}) -> (output: T)",
      .shape = reverse_shape, .doc = "Reverses the order along some axes.");

static od_status check_diagonals(od_node *node, int64_t index, int64_t limit, const char *what) {
  OD_TRY(require_scalar(node, index, what));
  const od_tensor *value = od_node_input_value(node, index);
  if (!value || limit < 0 || od_tensor_int(value, 0) <= limit) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "%s is %" PRId64 ", but must be at most %" PRId64, what,
                   od_tensor_int(value, 0), limit);
}

static od_status band_part_shape(void *user_data, od_node *node) {
  const od_shape input = od_node_input_shape(node, 0);
  OD_TRY(od_shape_require_rank(input, 2, OD_DIMS_MAX_RANK, "input"));
  OD_TRY(check_diagonals(node, 1, od_shape_dim(input, input.rank - 2), "num_lower"));
  OD_TRY(check_diagonals(node, 2, od_shape_dim(input, input.rank - 1), "num_upper"));
  return od_shape_like_first_input(user_data, node);
}

OD_OP("MatrixBandPart",
      "(input: T, num_lower: Tindex, num_upper: Tindex; T: type, Tindex: index = int64) -> "
      "(band: T)",
      .shape = band_part_shape,
      .doc = "Zeroes each matrix beyond some diagonals; a negative number keeps a whole side.");

static od_status infer_gather(od_node *node, const od_tensor *axis, int64_t batch_dims) {
  const od_shape params = od_node_input_shape(node, 0), indices = od_node_input_shape(node, 1);
  OD_TRY(od_shape_require_rank(params, 1, OD_DIMS_MAX_RANK, "params"));
  if (params.rank < 0 || indices.rank < 0) return OD_OK;
  od_gather gather;
  if (axis || node->input_count == 2) {
    OD_TRY(
        od_gather_resolve(params, indices, axis ? od_tensor_int(axis, 0) : 0, batch_dims, &gather));
  } else {
    // The rank is the same for every axis, and the last one allows the most batch axes.
    OD_TRY(od_gather_resolve(params, indices, -1, batch_dims, &gather));
    OD_TRY(od_dims_unknown(gather.output.rank, &gather.output));
  }
  return set_output_dims(node, &gather.output);
}

static od_status gather_shape(void *user_data, od_node *node) {
  (void)user_data;
  return infer_gather(node, NULL, 0);
}

OD_OP("Gather",
      "(params: Tparams, indices: Tindices; validate_indices: bool = true, Tparams: type, "
      "Tindices: index) -> (output: Tparams)",
      .shape = gather_shape, .doc = "Picks slices along the first axis.");

static od_status gather_v2_shape(void *user_data, od_node *node) {
  (void)user_data;
  OD_TRY(require_scalar(node, 2, "axis"));
  return infer_gather(node, od_node_input_value(node, 2), od_node_int(node, "batch_dims"));
}

OD_OP("GatherV2",
      "(params: Tparams, indices: Tindices, axis: Taxis; batch_dims: int = 0, Tparams: type, "
      "Tindices: {int16, index}, Taxis: index) -> (output: Tparams)",
      .shape = gather_v2_shape,
      .doc = "Picks slices along an axis, perhaps with other indices for each batch.");

static od_status gather_nd_shape(void *user_data, od_node *node) {
  (void)user_data;
  bool ignores_bad_indices;
  OD_TRY(od_gather_nd_read_policy(node, &ignores_bad_indices));
  od_gather_nd gather;
  OD_TRY(od_gather_nd_resolve(od_node_input_shape(node, 0), od_node_input_shape(node, 1), &gather));
  return set_output_dims(node, &gather.output);
}

OD_OP("GatherNd",
      "(params: Tparams, indices: Tindices; Tparams: type, Tindices: {int16, index}, "
      "bad_indices_policy: string = '') -> (output: Tparams)",
      .shape = gather_nd_shape, .doc = "Picks slices by their coordinates in the leading axes.");
