// An op with two outputs and list attributes, one of which decides a size.
#include <opdock/sdk/dims.h>
#include <opdock/sdk/state.h>

enum { MAX_TAPS = 16 };

typedef struct taps {
  int64_t count;
  int64_t reach;
  int64_t offsets[MAX_TAPS];
  double weights[MAX_TAPS];
} taps;

static od_status read_taps(od_node *node, taps *out) {
  const od_attr *offsets = od_node_list(node, "offsets", OD_ATTR_INT);
  const od_attr *weights = od_node_list(node, "weights", OD_ATTR_FLOAT);
  *out = (taps){.count = offsets->count};
  if (weights->count != out->count || out->count > MAX_TAPS) {
    return od_errorf(OD_INVALID_ARGUMENT, "there must be a weight for each offset, up to 16");
  }
  for (int64_t i = 0; i < out->count; i++) {
    out->offsets[i] = offsets->value.integers[i];
    out->weights[i] = weights->value.reals[i];
    if (out->offsets[i] < 0) return od_errorf(OD_INVALID_ARGUMENT, "an offset is negative");
    if (out->offsets[i] > out->reach) out->reach = out->offsets[i];
  }
  return OD_OK;
}

static od_status infer_shapes(void *user_data, od_node *node) {
  (void)user_data;
  taps filter;
  od_dims x;
  OD_TRY(read_taps(node, &filter));
  OD_TRY(od_node_input_with_rank(node, 0, 2, "x", &x));
  if (x.dims[1] != OD_UNKNOWN_DIM) {
    if (x.dims[1] <= filter.reach) return od_errorf(OD_INVALID_ARGUMENT, "the rows are too short");
    x.dims[1] -= filter.reach;
  }
  OD_TRY(od_node_set_output_shape(node, 0, od_dims_shape(&x)));
  return od_node_set_output_shape(node, 1, od_shape_of(1, x.dims));
}

static od_status create(void *user_data, od_node *node, void **out_kernel) {
  (void)user_data;
  taps filter;
  OD_TRY(read_taps(node, &filter));
  return od_kernel_from_state(&filter, sizeof filter, out_kernel);
}

static od_status compute(void *kernel, od_compute *call) {
  const taps *filter = kernel;
  const float *x = call->inputs[0]->data;
  float *y = call->outputs[0]->data;
  int32_t *peak = call->outputs[1]->data;
  const int64_t width = call->outputs[0]->dims[1];
  for (int64_t row = 0; row < call->outputs[1]->count; row++) {
    peak[row] = 0;
    for (int32_t i = 0; i < width; i++) {
      double sum = 0;
      for (int64_t k = 0; k < filter->count; k++)
        sum += filter->weights[k] * x[i + filter->offsets[k]];
      if (sum != sum) return od_errorf(OD_OUT_OF_RANGE, "row %d has no peak", (int)row);
      y[i] = (float)sum;
      if (y[i] > y[peak[row]]) peak[row] = i;
    }
    x += width + filter->reach;
    y += width;
  }
  return OD_OK;
}

OD_OP("Taps",
      "(x: float32; offsets: list(int) >= 1, weights: list(float)) -> (y: float32, peak: int32)",
      .shape = infer_shapes, .doc = "Filters each row, and finds its greatest result.");
OD_KERNEL("Taps", "cpu", "", OD_PRIORITY_DEFAULT, .compute = compute, .create = create,
          .destroy = free, .flags = OD_KERNEL_CONCURRENT);
OD_PLUGIN("taps", "1.0.0");
