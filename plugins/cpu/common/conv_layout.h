// Where the elements of a convolution's NHWC images and of its filter lie.
#ifndef PLUGINS_CPU_COMMON_CONV_LAYOUT_H_
#define PLUGINS_CPU_COMMON_CONV_LAYOUT_H_

#include "plugins/cpu/common/images.h"

// Between an image's rows, or its columns, or the images of a batch.
typedef struct image_strides {
  int64_t axes[2];
  int64_t batch;
} image_strides;

static inline image_strides strides_of(int64_t height, int64_t width, int64_t channels) {
  return (image_strides){{width * channels, channels}, height * width * channels};
}

// What the forward and the transposed convolution share.
typedef struct conv_layout {
  int64_t group_inputs, group_outputs;  // Channels of the filter.
  image_strides source, filter;
} conv_layout;

static inline conv_layout layout_of(const od_window *window, const images *source) {
  const int64_t group_inputs = window->input_channels / window->groups;
  return (conv_layout){group_inputs, window->output_channels / window->groups,
                       strides_of(source->height, source->width, source->channels),
                       strides_of(window->axes[0].size, window->axes[1].size,
                                  group_inputs * window->output_channels)};
}

#endif  // PLUGINS_CPU_COMMON_CONV_LAYOUT_H_
