#include "opdock/sdk/resize.h"

#include <math.h>

od_status od_resize_mode_read(od_node *node, od_resize_mode *out) {
  const bool corners = od_node_bool(node, "align_corners");
  const bool half_pixel = od_node_bool(node, "half_pixel_centers");
  if (corners && half_pixel) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "align_corners and half_pixel_centers must not both be true");
  }
  *out = corners ? OD_RESIZE_ALIGN_CORNERS
                 : (half_pixel ? OD_RESIZE_HALF_PIXEL : OD_RESIZE_ALIGN_ORIGINS);
  return OD_OK;
}

od_resize_axis od_resize_axis_make(od_resize_mode mode, int64_t input_size, int64_t output_size) {
  const int64_t ends = mode == OD_RESIZE_ALIGN_CORNERS && output_size > 1;
  return (od_resize_axis){mode, (float)(input_size - ends) / (float)(output_size - ends),
                          mode == OD_RESIZE_HALF_PIXEL ? 0.5f : 0.0f, input_size};
}

static int64_t clamp_pixel(float pixel, int64_t size) {
  return pixel <= 0 ? 0 : (pixel >= (float)(size - 1) ? size - 1 : (int64_t)pixel);
}

od_resize_sample od_resize_sample_at(float position, int64_t size) {
  const float lower = floorf(position);
  return (od_resize_sample){clamp_pixel(lower, size), clamp_pixel(ceilf(position), size),
                            position - lower};
}

od_resize_sample od_resize_linear(od_resize_axis axis, int64_t output_index) {
  return od_resize_sample_at(((float)output_index + axis.offset) * axis.scale - axis.offset,
                             axis.input_size);
}

int64_t od_resize_nearest(od_resize_axis axis, int64_t output_index) {
  const float position = ((float)output_index + axis.offset) * axis.scale;
  return clamp_pixel(axis.mode == OD_RESIZE_ALIGN_CORNERS ? roundf(position) : floorf(position),
                     axis.input_size);
}
