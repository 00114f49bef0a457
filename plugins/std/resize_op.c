// Resampling along any axes, with the meaning of ONNX's Resize.
#include <math.h>

#include "plugins/std/arguments.h"

static od_status resize_shape(void *user_data, od_node *node) {
  (void)user_data;
  od_dims sizes, input;
  OD_TRY(read_sizes_input(node, 1, 0, "sizes", &sizes));
  OD_TRY(read_shape_with_entries(node, 0, sizes.rank, "sizes", &input));
  for (int64_t axis = 0; axis < sizes.rank; axis++) {
    if (input.dims[axis] != 0 || sizes.dims[axis] <= 0) continue;
    return od_errorf(OD_INVALID_ARGUMENT, "an empty axis of %s cannot be resized to %s",
                     od_shape_format(od_dims_shape(&input)).text,
                     od_shape_format(od_dims_shape(&sizes)).text);
  }
  const od_tensor *scales = od_node_input_value(node, 2);
  for (int64_t axis = 0; scales && axis < scales->count && axis < sizes.rank; axis++) {
    const double scale = od_tensor_real(scales, axis);
    if (sizes.dims[axis] == 0 || (scale > 0 && isfinite(scale))) continue;
    return od_errorf(OD_INVALID_ARGUMENT, "a scale is %g, but must be positive and finite", scale);
  }
  return set_output_dims(node, &sizes);
}

OD_OP("std.Resize",
      "(x: T, sizes: int64[rank], scales: float32[rank]; T: {float32, float64}, "
      "mode: {'nearest', 'linear', 'cubic'} = 'nearest', "
      "coordinates: {'half_pixel', 'half_pixel_symmetric', 'pytorch_half_pixel', 'align_corners', "
      "'asymmetric'} = 'half_pixel', "
      "rounding: {'round_prefer_floor', 'round_prefer_ceil', 'floor', 'ceil'} = "
      "'round_prefer_floor', cubic_coefficient: float = -0.75, exclude_outside: bool = false) -> "
      "(y: T)",
      .shape = resize_shape,
      .doc = "Resamples each axis to its size. Its scale maps positions in y to positions in x.");
