// The ops on images and boxes.
#include "sdk/conformance/generators/generators.h"

enum { BRIGHTEST = 100 };

static const od_tensor *give_images(od_case *c) {
  od_dims shape = {1, {od_case_size(c, 1, 3)}};
  while (shape.rank < 4) append(&shape, od_case_size(c, 1, shape.rank < 3 ? 640 : 256));
  return od_case_input_within(c, od_dims_shape(&shape), -BRIGHTEST, BRIGHTEST);
}

// A position is rounded to float32, and its error is scaled by the difference of two pixels.
static void tolerate_interpolation(od_case *c, const od_tensor *images) {
  od_case_tolerance(c, 4 + 2 * (double)(images->dims[1] + images->dims[2]), BRIGHTEST);
}

static void resize(od_case *c) {
  const od_tensor *images = give_images(c);
  od_dims size = {0};
  while (size.rank < 2) {
    const int64_t old = images->dims[1 + size.rank];
    append(&size, od_case_chance(c, 50) ? od_case_int(c, 1, 40) : old * od_case_int(c, 1, 2));
  }
  give_vector(c, &size);
  const char *flag = PICK(c, const char *, NULL, "align_corners", "half_pixel_centers");
  if (flag) od_case_attr(c, od_attr_bool(flag, true));
  if (is_op(c, "ResizeBilinear")) tolerate_interpolation(c, images);
}

static void snap_to_eighths(od_case *c, od_tensor *tensor) {
  for (int64_t i = 0; i < tensor->count; i++) {
    od_case_set(c, tensor, i, round(8 * od_tensor_real(tensor, i)) / 8);
  }
}

// With these boxes and sizes every position is exact, so none is in or out of the image by chance.
static void crop_and_resize(od_case *c) {
  const od_tensor *images = give_images(c);
  const int64_t count = od_case_size(c, 0, 5);
  od_case_attr(c, od_attr_string("method", PICK(c, const char *, "bilinear", "nearest")));
  od_case_attr(c, od_attr_float("extrapolation_value", PICK(c, double, 0, 1.5)));
  snap_to_eighths(c, od_case_input_within(c, SHAPE(count, 4), -0.25, 1.25));
  od_case_input_within(c, SHAPE(count), 0, (double)images->dims[0] - 1);
  od_dims size = {0};
  while (size.rank < 2) append(&size, PICK(c, int64_t, 1, 2, 3, 5, 9));
  give_vector(c, &size);
  tolerate_interpolation(c, images);
}

// A coarse grid gives equal boxes, flat ones, and overlaps that equal the threshold.
static void suppression(od_case *c) {
  const int64_t count = od_case_size(c, 0, 300);
  snap_to_eighths(c, od_case_input_within(c, SHAPE(count, 4), 0, 1));
  od_case_input(c, SHAPE(count));
  od_case_input_scalar(c, (double)(count + 1 - od_case_int(c, 0, count + 1)));
  od_case_input_scalar(c, PICK(c, double, 0.5, 0, 0.25, 0.75, 1));
  if (is_op(c, "NonMaxSuppressionV3")) od_case_input_scalar(c, PICK(c, double, -INFINITY, 0, 0.5));
  od_case_keep_dtypes(c);
}

const generator_entry image_generators[] = {
    {"ResizeBilinear, ResizeNearestNeighbor", resize},
    {"CropAndResize", crop_and_resize},
    {"NonMaxSuppressionV2, NonMaxSuppressionV3", suppression},
    {NULL, NULL}};
