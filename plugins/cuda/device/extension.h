// The implementation of opdock/cuda.h.
#ifndef PLUGINS_CUDA_DEVICE_EXTENSION_H_
#define PLUGINS_CUDA_DEVICE_EXTENSION_H_

#include "plugins/cuda/device/device.h"

// The table, without the figures that describe a device.
extern const od_cuda extension_functions;

// For when the device has no stream left.
void extension_unload_modules(cuda_device *device);

#endif  // PLUGINS_CUDA_DEVICE_EXTENSION_H_
