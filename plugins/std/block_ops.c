// Ops that move blocks of space to and from the depth or the batch.
#include <inttypes.h>

#include "plugins/std/arguments.h"

static od_status divide_exactly(int64_t *size, int64_t divisor, const char *what) {
  if (*size < 0 || divisor < 0) {
    *size = OD_UNKNOWN_DIM;
  } else if (*size % divisor != 0) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "%s is %" PRId64 ", but the block needs a multiple of %" PRId64, what, *size,
                     divisor);
  } else {
    *size /= divisor;
  }
  return OD_OK;
}

static od_status infer_depth_blocks(od_node *node, bool to_space) {
  const char *format = od_node_string(node, "data_format");
  if (strcmp(format, "NCHW_VECT_C") == 0) {
    return od_errorf(OD_UNIMPLEMENTED, "NCHW_VECT_C is for quantised dtypes, which opdock lacks");
  }
  const bool channels_first = strcmp(format, "NCHW") == 0;
  const int64_t block = od_node_int(node, "block_size");
  od_dims output;
  OD_TRY(od_node_input_with_rank(node, 0, 4, "input", &output));
  int64_t *depth = &output.dims[channels_first ? 1 : 3];
  int64_t *space = &output.dims[channels_first ? 2 : 1];
  int64_t area;
  OD_TRY(od_dim_multiply(block, block, &area));
  OD_TRY(to_space ? divide_exactly(depth, area, "the depth")
                  : od_dim_multiply(*depth, area, depth));
  for (int i = 0; i < 2; i++) {
    OD_TRY(to_space ? od_dim_multiply(space[i], block, &space[i])
                    : divide_exactly(&space[i], block, i ? "the width" : "the height"));
  }
  return set_output_dims(node, &output);
}

static od_status depth_to_space_shape(void *user_data, od_node *node) {
  (void)user_data;
  return infer_depth_blocks(node, true);
}

static od_status space_to_depth_shape(void *user_data, od_node *node) {
  (void)user_data;
  return infer_depth_blocks(node, false);
}

#define DEPTH_BLOCKS_SIGNATURE                 \
  "(input: T; T: type, block_size: int >= 2, " \
  "data_format: {'NHWC', 'NCHW', 'NCHW_VECT_C'} = 'NHWC') -> (output: T)"

OD_OP("DepthToSpace", DEPTH_BLOCKS_SIGNATURE, .shape = depth_to_space_shape,
      .doc = "Spreads the channels of each pixel over a square block of pixels.");

OD_OP("SpaceToDepth", DEPTH_BLOCKS_SIGNATURE, .shape = space_to_depth_shape,
      .doc = "Collects each square block of pixels into the channels of one.");

static od_status crop(int64_t *size, int64_t margin) {
  if (*size >= 0 && margin > *size) {
    return od_errorf(OD_INVALID_ARGUMENT, "cannot crop %" PRId64 " from an axis of size %" PRId64,
                     margin, *size);
  }
  *size = *size < 0 || margin < 0 ? OD_UNKNOWN_DIM : *size - margin;
  return OD_OK;
}

static od_status infer_batch_blocks(od_node *node, bool to_space) {
  const char *margins_name = to_space ? "crops" : "paddings";
  od_dims blocks, margins, output;
  OD_TRY(read_sizes_input(node, 1, 1, "block_shape", &blocks));
  OD_TRY(read_margins_input(node, 2, margins_name, &margins));
  int64_t block_rank = blocks.rank;
  OD_TRY(od_status_prefix(od_dim_merge(&block_rank, margins.rank, "their lengths"),
                          "block_shape and %s", margins_name));
  const od_shape input = od_node_input_shape(node, 0);
  OD_TRY(od_shape_require_rank(input, block_rank + 1, OD_DIMS_MAX_RANK, "input"));
  if (input.rank < 0 || block_rank < 0) {
    OD_TRY(od_dims_unknown(input.rank, &output));
    return set_output_dims(node, &output);
  }
  OD_TRY(od_dims_from_shape(input, &output));
  for (int64_t i = 0; i < block_rank; i++) {
    const int64_t block = od_shape_dim(od_dims_shape(&blocks), i);
    const int64_t margin = od_shape_dim(od_dims_shape(&margins), i);
    int64_t *size = &output.dims[i + 1];
    OD_TRY(to_space ? od_dim_multiply(*size, block, size) : od_dim_add(*size, margin, size));
    OD_TRY(to_space ? crop(size, margin) : divide_exactly(size, block, "a padded size"));
  }
  int64_t places;
  OD_TRY(od_shape_count(od_dims_shape(&blocks), &places));
  OD_TRY(to_space ? divide_exactly(&output.dims[0], places, "the batch")
                  : od_dim_multiply(output.dims[0], places, &output.dims[0]));
  return set_output_dims(node, &output);
}

static od_status batch_to_space_shape(void *user_data, od_node *node) {
  (void)user_data;
  return infer_batch_blocks(node, true);
}

OD_OP("BatchToSpaceND",
      "(input: T, block_shape: Tblock_shape, crops: Tcrops; T: type, Tblock_shape: index = int32, "
      "Tcrops: index = int32) -> (output: T)",
      .shape = batch_to_space_shape,
      .doc = "Interleaves parts of the batch as blocks of space, then crops.");

static od_status space_to_batch_shape(void *user_data, od_node *node) {
  (void)user_data;
  return infer_batch_blocks(node, false);
}

OD_OP(
    "SpaceToBatchND",
    "(input: T, block_shape: Tblock_shape, paddings: Tpaddings; T: type, "
    "Tblock_shape: index = int32, Tpaddings: index = int32) -> (output: T)",
    .shape = space_to_batch_shape,
    .doc = "Pads with zeros, then gives each place in a block of space its own part of the batch.");
