// The device's `copy_strided`, which uses kernels/copy.comp.
#ifndef PLUGINS_VULKAN_OPS_STRIDED_COPY_H_
#define PLUGINS_VULKAN_OPS_STRIDED_COPY_H_

#include "opdock/device.h"

od_status strided_copy_queue(void *device, void *stream, const od_strided_copy *copy);

#endif  // PLUGINS_VULKAN_OPS_STRIDED_COPY_H_
