// Convolutions and pooling over images.
#include <inttypes.h>

#include "opdock/sdk/window.h"

// `user_data` points to the od_window_kind.
static od_status window_shape(void *user_data, od_node *node) {
  od_window window;
  OD_TRY(od_window_read_attrs(node, *(const od_window_kind *)user_data, &window));
  const od_shape input = od_node_input_shape(node, 0);
  OD_TRY(node->input_count == 1 ? od_window_fit_pool(&window, input)
                                : od_window_fit_conv(&window, input, od_node_input_shape(node, 1)));
  od_dims output;
  return od_node_set_output_shape(node, 0, od_window_output_shape(&window, &output));
}

// What input_sizes says: a whole shape, or only a height and a width.
static od_status read_input_sizes(od_node *node, od_window window, od_shape filter, od_dims *out) {
  OD_TRY(od_node_input_with_rank(node, 0, 1, "input_sizes", out));
  const int64_t length = out->dims[0];
  if (length >= 0 && length != 2 && length != 4) {
    return od_errorf(OD_INVALID_ARGUMENT, "input_sizes must have 2 or 4 entries, not %" PRId64,
                     length);
  }
  const od_tensor *sizes = od_node_input_value(node, 0);
  if (!sizes) return od_dims_unknown(4, out);
  OD_TRY(od_dims_from_tensor(sizes, "input_sizes", out));
  for (int64_t i = 0; i < out->rank; i++) {
    if (out->dims[i] < 0) {
      return od_errorf(OD_INVALID_ARGUMENT, "input_sizes has the negative entry %" PRId64,
                       out->dims[i]);
    }
  }
  if (out->rank == 4) return OD_OK;
  window.batch = OD_UNKNOWN_DIM;
  window.axes[0].input = out->dims[0];
  window.axes[1].input = out->dims[1];
  window.input_channels = filter.dims[2];
  od_window_input_shape(&window, out);
  return OD_OK;
}

static od_status backprop_input_shape(void *user_data, od_node *node) {
  (void)user_data;
  od_window window;
  od_dims filter;
  od_dims gradient;
  od_dims image;
  OD_TRY(od_window_read_attrs(node, OD_WINDOW_CONV, &window));
  OD_TRY(od_node_input_with_rank(node, 1, 4, "the filter", &filter));
  OD_TRY(od_node_input_with_rank(node, 2, 4, "out_backprop", &gradient));
  OD_TRY(read_input_sizes(node, window, od_dims_shape(&filter), &image));
  OD_TRY(od_dim_merge(&image.dims[0], gradient.dims[0],
                      "the batches of input_sizes and out_backprop"));
  OD_TRY(od_window_fit_conv(&window, od_dims_shape(&image), od_dims_shape(&filter)));
  od_dims forward;
  OD_TRY(od_dims_merge(&gradient, od_window_output_shape(&window, &forward),
                       "the shapes of out_backprop and of the convolution's output"));
  return od_node_set_output_shape(node, 0, od_dims_shape(&image));
}

#define WINDOW(kind) \
  .shape = window_shape, .user_data = (od_window_kind[]) { kind }
#define PADDING "padding: {'SAME', 'VALID', 'EXPLICIT'}, explicit_paddings: list(int) = []"
#define FORMAT "data_format: {'NHWC', 'NCHW'} = 'NHWC'"
#define CONV_OPTIONS \
  "strides: list(int), " PADDING ", " FORMAT ", dilations: list(int) = [1, 1, 1, 1]"
#define CONV_2D_OPTIONS "T: {floating, int32}, use_cudnn_on_gpu: bool = true, " CONV_OPTIONS
#define POOL_OPTIONS "ksize: list(int) >= 4, strides: list(int) >= 4"

OD_OP("Conv2D", "(input: T, filter: T; " CONV_2D_OPTIONS ") -> (output: T)", WINDOW(OD_WINDOW_CONV),
      .doc = "Slides filters over images; a filter with fewer channels makes it a grouped one.");
OD_OP("Conv2DBackpropInput",
      "(input_sizes: int32, filter: T, out_backprop: T; " CONV_2D_OPTIONS ") -> (output: T)",
      .shape = backprop_input_shape,
      .doc = "The transposed convolution, which is the gradient of Conv2D's input.");
OD_OP("DepthwiseConv2dNative",
      "(input: T, filter: T; T: floating, " CONV_OPTIONS ") -> (output: T)",
      WINDOW(OD_WINDOW_DEPTHWISE), .doc = "Convolves each channel with filters of its own.");
OD_OP("MaxPool",
      "(input: T; T: {floating, signed, uint8, uint16} = float32, " POOL_OPTIONS ", " PADDING
      ", data_format: {'NHWC', 'NCHW', 'NCHW_VECT_C'} = 'NHWC') -> (output: T)",
      WINDOW(OD_WINDOW_MAX_POOL), .doc = "The largest element of each window; NaN is ignored.");
OD_OP("AvgPool",
      "(value: T; T: floating, " POOL_OPTIONS ", padding: {'SAME', 'VALID'}, " FORMAT
      ") -> (output: T)",
      WINDOW(OD_WINDOW_AVG_POOL), .doc = "The average of each window; padding does not count.");
