// std.Resize, one axis after another. Positions are computed in float32, which decides the ties of
// the nearest mode.
#include <math.h>

#include "opdock/sdk/dims.h"
#include "plugins/cpu/common/kernel.h"
#include "plugins/cpu/portable/items.h"

// These are in the order of the names in create_resize.
enum { NEAREST, LINEAR, CUBIC };
enum { HALF_PIXEL, HALF_PIXEL_SYMMETRIC, PYTORCH_HALF_PIXEL, ALIGN_CORNERS, ASYMMETRIC };
enum { PREFER_FLOOR, PREFER_CEIL, FLOOR, CEIL };

typedef struct resize_kernel {
  int mode, coordinates, rounding;
  double cubic_coefficient;
  bool excludes_outside;
} resize_kernel;

static int read_choice(od_node *node, const char *attr, const char *const *names) {
  int index = 0;
  while (names[index + 1] && strcmp(names[index], od_node_string(node, attr)) != 0) index++;
  return index;
}

#define READ_CHOICE(node, attr, ...) read_choice(node, attr, (const char *[]){__VA_ARGS__, NULL})

static od_status create_resize(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  const resize_kernel kernel = {
      READ_CHOICE(node, "mode", "nearest", "linear", "cubic"),
      READ_CHOICE(node, "coordinates", "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel",
                  "align_corners", "asymmetric"),
      READ_CHOICE(node, "rounding", "round_prefer_floor", "round_prefer_ceil", "floor", "ceil"),
      od_node_float(node, "cubic_coefficient"), od_node_bool(node, "exclude_outside")};
  return od_kernel_from_state(&kernel, sizeof kernel, out_kernel);
}

// The input positions that one output position blends. No weight is zero, so a value that is not
// finite stays out of its neighbours.
typedef struct sample {
  int count;
  int64_t positions[4];
  double weights[4];
} sample;

// One axis, of a tensor that is seen as [outer, length, inner].
typedef struct resize_pass {
  int64_t old_length, new_length, inner;
  float scale;
  const sample *samples;
  const void *source;
  void *target;
} resize_pass;

static float source_position(int coordinates, const resize_pass *pass, float x) {
  const float from = (float)pass->old_length, to = (float)pass->new_length, scale = pass->scale;
  if (coordinates == ASYMMETRIC) return x / scale;
  if (to == 1 && (coordinates == ALIGN_CORNERS || coordinates == PYTORCH_HALF_PIXEL)) return 0;
  if (coordinates == ALIGN_CORNERS) return x * (from - 1) / (to - 1);
  const float offset =
      coordinates == HALF_PIXEL_SYMMETRIC ? from / 2 * (1 - to / (scale * from)) : 0;
  return offset + (x + 0.5f) / scale - 0.5f;
}

static double nearest(int rounding, double x) {
  if (rounding == FLOOR) return floor(x);
  if (rounding == CEIL) return ceil(x);
  return rounding == PREFER_FLOOR ? ceil(x - 0.5) : floor(x + 0.5);
}

// Keys' cubic convolution kernel.
static double cubic_weight(double a, double distance) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return a * (((distance - 5) * distance + 8) * distance - 4);
}

static sample sample_at(const resize_kernel *self, const resize_pass *pass, int64_t position) {
  const double last = (double)pass->old_length - 1, margin = self->mode == CUBIC ? 1 - 0x1p-24 : 0;
  // A scale that does not fit the sizes can give any position, NaN included.
  const double x =
      fmin(fmax(source_position(self->coordinates, pass, (float)position), -margin), last + margin);
  if (self->mode == NEAREST) return (sample){1, {(int64_t)nearest(self->rounding, x)}, {1}};
  const int reach = self->mode == CUBIC ? 2 : 1;
  sample found = {0};
  double total = 0;
  for (int i = 1 - reach; i <= reach; i++) {
    const double tap = floor(x) + i, distance = fabs(tap - x);
    const double weight =
        reach == 1 ? 1 - distance : cubic_weight(self->cubic_coefficient, distance);
    if (weight == 0 || (self->excludes_outside && (tap < 0 || tap > last))) continue;
    found.positions[found.count] = (int64_t)fmin(fmax(tap, 0), last);
    found.weights[found.count++] = weight;
    total += weight;
  }
  for (int i = 0; self->excludes_outside && i < found.count; i++) found.weights[i] /= total;
  return found;
}

// An item is one position of the resized axis, with all that lies inside it.
#define DEFINE_PASS(name, type)                                                       \
  static void name(const void *job, int64_t begin, int64_t end, void *scratch) {      \
    (void)scratch;                                                                    \
    const resize_pass *pass = job;                                                    \
    const int64_t inner = pass->inner;                                                \
    for (int64_t item = begin; item < end; item++) {                                  \
      const sample *blend = &pass->samples[item % pass->new_length];                  \
      const int64_t first = item / pass->new_length * pass->old_length;               \
      __typeof__(type) *y = (type *)pass->target + item * inner;                      \
      const type *x = (const type *)pass->source + first * inner;                     \
      if (blend->count == 1 && blend->weights[0] == 1) {                              \
        copy_item(y, x + blend->positions[0] * inner, inner * (int64_t)sizeof(type)); \
        continue;                                                                     \
      }                                                                               \
      for (int64_t i = 0; i < inner; i++) {                                           \
        type sum = 0;                                                                 \
        for (int k = 0; k < blend->count; k++)                                        \
          sum += (type)blend->weights[k] * x[blend->positions[k] * inner + i];        \
        y[i] = sum;                                                                   \
      }                                                                               \
    }                                                                                 \
  }

DEFINE_PASS(resize_float32, float)
DEFINE_PASS(resize_float64, double)

static od_status run_pass(const resize_kernel *self, od_compute *call, resize_pass *pass,
                          int64_t outer) {
  void *memory;
  OD_TRY(scratch_elements(call, pass->new_length, sizeof(sample), &memory));
  sample *samples = memory;
  for (int64_t i = 0; i < pass->new_length; i++) samples[i] = sample_at(self, pass, i);
  pass->samples = samples;
  return parallel_items(call, outer * pass->new_length, (double)pass->inner * (1 << self->mode), 0,
                        call->inputs[0]->dtype == OD_FLOAT32 ? resize_float32 : resize_float64,
                        pass);
}

// Inner axes go first, so that the passes over the most elements work on the longest runs.
static od_status compute_resize(void *kernel, od_compute *call) {
  const od_tensor *x = call->inputs[0], *y = call->outputs[0];
  const float *scales = call->inputs[2]->data;
  bool changes[OD_DIMS_MAX_RANK] = {false};
  int64_t passes_left = 0;
  for (int64_t axis = 0; axis < x->rank; axis++)
    passes_left += changes[axis] = x->dims[axis] != y->dims[axis] || scales[axis] != 1;
  if (!passes_left) memcpy(y->data, x->data, od_tensor_bytes(y));
  const void *source = x->data;
  for (int64_t axis = x->rank - 1; axis >= 0; axis--) {
    if (!changes[axis]) continue;
    const int64_t outer = od_shape_product(od_tensor_shape(x), 0, axis);
    const int64_t inner = od_shape_product(od_tensor_shape(y), axis + 1, y->rank);
    resize_pass pass = {x->dims[axis], y->dims[axis], inner, scales[axis], NULL, source, y->data};
    int64_t count;
    OD_TRY(od_dim_multiply(outer, pass.new_length * inner, &count));
    if (--passes_left)
      OD_TRY(scratch_elements(call, count, (int64_t)od_dtype_size(x->dtype), &pass.target));
    OD_TRY(run_pass(kernel, call, &pass, outer));
    source = pass.target;
  }
  return OD_OK;
}

PORTABLE_KERNEL("std.Resize", "T: {float32, float64}", .compute = compute_resize,
                .create = create_resize, .destroy = free, .host_memory = "sizes, scales");
