// A device for the kernels that claim to run on any. Its memory cannot be reached through a span.
#ifndef SDK_CONFORMANCE_HOST_SIMULATED_DEVICE_H_
#define SDK_CONFORMANCE_HOST_SIMULATED_DEVICE_H_

#include "opdock/device.h"

#define SIMULATED_DEVICE "simulated"

extern const od_device_def simulated_device;

#endif  // SDK_CONFORMANCE_HOST_SIMULATED_DEVICE_H_
