// Resize, in any layout.
#include <math.h>

#include "sdk/frameworks/onnxruntime/provider/site.h"

// Older opsets leave an input out by making it empty.
static term *unless_empty(term *x) { return x && known_size(x, 0) != 0 ? x : NULL; }

static bool are_whole_numbers(const term *scales) {
  bool are_whole = scales->value;
  for (int64_t i = 0; are_whole && i < scales->value->count; i++)
    are_whole = fmod(od_tensor_real(scales->value, i), 1) == 0;
  return are_whole;
}

// Whether the node repeats the pixels of channels-last images, by powers of two. Every backend has
// a kernel for that.
static bool repeats_pixels(site *at, const term *scales) {
  const char *coordinates = text_attr(at, "coordinate_transformation_mode", "half_pixel");
  const char *rounding = text_attr(at, "nearest_mode", "round_prefer_floor");
  bool repeats = scales->value && scales->value->count == 4 && attr_is(at, "mode", "nearest") &&
                 (strcmp(coordinates, "asymmetric") == 0
                      ? strcmp(rounding, "floor") == 0
                      : strcmp(coordinates, "half_pixel") == 0 && strstr(rounding, "round_"));
  for (int axis = 0, exponent; repeats && axis < 4; axis++) {
    const double scale = od_tensor_real(scales->value, axis);
    repeats = axis == 1 || axis == 2 ? scale >= 1 && frexp(scale, &exponent) == 0.5 : scale == 1;
  }
  return repeats;
}

static term *resize(builder *b, site *at) {
  term *scales = unless_empty(at->inputs[2]), *sizes = unless_empty(at->inputs[3]);
  const char *coordinates = text_attr(at, "coordinate_transformation_mode", "half_pixel");
  (void)float_attr(at, "extrapolation_value", 0);  // It is only for a mode that the op refuses.
  if (int_attr(at, "antialias", 0)) return decline_attr(at, "antialias");
  if (strcmp(text_attr(at, "keep_aspect_ratio_policy", "stretch"), "stretch") != 0)
    return decline_attr(at, "keep_aspect_ratio_policy");
  if (!scales == !sizes) return decline(b, "it is not known to have either scales or sizes");
  // ONNX and ONNX Runtime disagree on where the last corner is, if that lies between elements.
  if (scales && strcmp(coordinates, "align_corners") == 0 && !are_whole_numbers(scales))
    return decline(b, "align_corners needs sizes, or scales that are constant whole numbers");
  term *x = at->inputs[0], *axes = ints_operand(at, "axes", SITE_LEAST_ARGUMENTS - 1);
  const layout order = layout_of(x);
  term *old_sizes = cast(b, shape_of(b, x), OD_FLOAT32);
  if (scales) {
    scales = spread(b, cast(b, repeated(b, rank_of(b, x), 1), OD_FLOAT32), axes, scales);
    sizes = cast(b, OP(b, "Mul", old_sizes, scales), OD_INT64);
  } else {
    if (axes) sizes = spread(b, shape_of(b, x), axes, sizes);
    scales = OP(b, "RealDiv", cast(b, sizes, OD_FLOAT32), old_sizes);
  }
  x = into_layout(b, x, &order);
  sizes = entries_in_layout(b, sizes, &order);
  scales = entries_in_layout(b, scales, &order);
  const attr_list attrs =
      ATTRS(od_attr_string("mode", text_attr(at, "mode", "nearest")),
            od_attr_string("coordinates", coordinates),
            od_attr_string("rounding", text_attr(at, "nearest_mode", "round_prefer_floor")),
            od_attr_float("cubic_coefficient", float_attr(at, "cubic_coeff_a", -0.75)),
            od_attr_bool("exclude_outside", int_attr(at, "exclude_outside", 0)));
  term *y = repeats_pixels(at, scales)
                ? OP(b, "ResizeNearestNeighbor", x, cast(b, sliced(b, sizes, 1, 3), OD_INT32))
                : OP_WITH(b, "std.Resize", attrs, x, sizes, scales);
  return from_layout(b, y, &order);
}

const op_rule resize_rules[] = {{"Resize", 11, 19, RULE_ANY_LAYOUT | RULE_WIDENS, resize, NULL},
                                {0}};
