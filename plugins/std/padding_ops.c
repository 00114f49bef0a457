// Ops that make a tensor larger, by padding or repeating it.
#include <inttypes.h>

#include "plugins/std/arguments.h"

static od_status pad_shape(void *user_data, od_node *node) {
  (void)user_data;
  if (node->input_count > 2) OD_TRY(require_scalar(node, 2, "constant_values"));
  od_dims margins, output;
  OD_TRY(read_margins_input(node, 1, "paddings", &margins));
  OD_TRY(read_shape_with_entries(node, 0, margins.rank, "paddings", &output));
  for (int64_t axis = 0; axis < output.rank; axis++) {
    OD_TRY(od_dim_add(output.dims[axis], od_shape_dim(od_dims_shape(&margins), axis),
                      &output.dims[axis]));
  }
  return set_output_dims(node, &output);
}

OD_OP("Pad", "(input: T, paddings: Tpaddings; T: type, Tpaddings: index = int32) -> (output: T)",
      .shape = pad_shape, .doc = "Adds zeros before and after each axis.");

OD_OP("PadV2",
      "(input: T, paddings: Tpaddings, constant_values: T; T: type, Tpaddings: index = int32) -> "
      "(output: T)",
      .shape = pad_shape, .doc = "Adds a constant before and after each axis.");

static od_status mirror_pad_shape(void *user_data, od_node *node) {
  OD_TRY(pad_shape(user_data, node));
  const char *mode = od_node_string(node, "mode");
  const int64_t edge = strcmp(mode, "REFLECT") == 0;
  const od_shape input = od_node_input_shape(node, 0);
  const od_tensor *paddings = od_node_input_value(node, 1);
  for (int64_t i = 0; paddings && i < paddings->count; i++) {
    const int64_t size = od_shape_dim(input, i / 2), padding = od_tensor_int(paddings, i);
    if (size >= 0 && padding > size - edge) {
      return od_errorf(OD_INVALID_ARGUMENT,
                       "a padding of %" PRId64 " is too wide to mirror axis %" PRId64
                       " of %s in the mode %s",
                       padding, i / 2, od_shape_format(input).text, mode);
    }
  }
  return OD_OK;
}

OD_OP("MirrorPad",
      "(input: T, paddings: Tpaddings; T: type, Tpaddings: index = int32, "
      "mode: {'REFLECT', 'SYMMETRIC'}) -> (output: T)",
      .shape = mirror_pad_shape,
      .doc = "Pads with a mirror image, which repeats the edge if the mode is SYMMETRIC.");

static od_status tile_shape(void *user_data, od_node *node) {
  (void)user_data;
  od_dims multiples, output;
  OD_TRY(read_sizes_input(node, 1, 0, "multiples", &multiples));
  OD_TRY(read_shape_with_entries(node, 0, multiples.rank, "multiples", &output));
  for (int64_t axis = 0; axis < output.rank; axis++) {
    OD_TRY(od_dim_multiply(output.dims[axis], od_shape_dim(od_dims_shape(&multiples), axis),
                           &output.dims[axis]));
  }
  return set_output_dims(node, &output);
}

OD_OP("Tile",
      "(input: T, multiples: Tmultiples; T: type, Tmultiples: index = int32) -> (output: T)",
      .shape = tile_shape, .doc = "Repeats the whole input some number of times along each axis.");

static od_status broadcast_to_shape(void *user_data, od_node *node) {
  (void)user_data;
  const od_shape input = od_node_input_shape(node, 0);
  od_dims output;
  OD_TRY(read_sizes_input(node, 1, 0, "shape", &output));
  if (output.rank < 0) return OD_OK;
  bool fits = input.rank <= output.rank;
  for (int64_t axis = 0; fits && axis < input.rank; axis++) {
    int64_t *size = &output.dims[output.rank - input.rank + axis];
    if (input.dims[axis] == 1 || input.dims[axis] < 0) continue;
    if (*size < 0) *size = input.dims[axis];
    fits = *size == input.dims[axis];
  }
  if (!fits) {
    return od_errorf(OD_INVALID_ARGUMENT, "cannot broadcast %s to %s", od_shape_format(input).text,
                     od_shape_format(od_dims_shape(&output)).text);
  }
  return set_output_dims(node, &output);
}

OD_OP("BroadcastTo", "(input: T, shape: Tidx; T: type, Tidx: index = int32) -> (output: T)",
      .shape = broadcast_to_shape,
      .doc = "Stretches axes of size one, and adds leading axes, to reach a shape.");
