// The direct form of a convolution in which each group has one input channel.
#ifndef PLUGINS_CPU_COMMON_DEPTHWISE_H_
#define PLUGINS_CPU_COMMON_DEPTHWISE_H_

#include "plugins/cpu/common/images.h"
#include "plugins/cpu/common/products.h"

// Writes the staged output. The staged input must not have been padded.
od_status convolve_depthwise(od_compute *call, depthwise_fn routine, const od_window *window,
                             const staged_images *staged, const void *filter,
                             const finish *epilogue);

#endif  // PLUGINS_CPU_COMMON_DEPTHWISE_H_
