// The part of CUDA's driver API that the plugin uses.
#ifndef PLUGINS_CUDA_DEVICE_DRIVER_H_
#define PLUGINS_CUDA_DEVICE_DRIVER_H_

#include <cuda.h>

#include "plugins/gpu_common/library.h"

#define DRIVER_FUNCTIONS(X)      \
  X(cuCtxPopCurrent)             \
  X(cuCtxPushCurrent)            \
  X(cuDeviceGet)                 \
  X(cuDeviceGetAttribute)        \
  X(cuDeviceGetCount)            \
  X(cuDeviceGetName)             \
  X(cuDevicePrimaryCtxRelease)   \
  X(cuDevicePrimaryCtxRetain)    \
  X(cuDeviceTotalMem)            \
  X(cuDriverGetVersion)          \
  X(cuEventCreate)               \
  X(cuEventDestroy)              \
  X(cuEventQuery)                \
  X(cuEventRecord)               \
  X(cuEventSynchronize)          \
  X(cuFuncGetAttribute)          \
  X(cuFuncSetAttribute)          \
  X(cuGetErrorName)              \
  X(cuGetErrorString)            \
  X(cuGraphDestroy)              \
  X(cuGraphExecDestroy)          \
  X(cuGraphInstantiateWithFlags) \
  X(cuGraphLaunch)               \
  X(cuInit)                      \
  X(cuLaunchKernel)              \
  X(cuMemAlloc)                  \
  X(cuMemFree)                   \
  X(cuMemFreeHost)               \
  X(cuMemHostAlloc)              \
  X(cuMemHostGetDevicePointer)   \
  X(cuMemcpyDtoDAsync)           \
  X(cuMemcpyDtoHAsync)           \
  X(cuMemcpyHtoDAsync)           \
  X(cuMemsetD8Async)             \
  X(cuModuleGetFunction)         \
  X(cuModuleLoadData)            \
  X(cuModuleUnload)              \
  X(cuPointerGetAttribute)       \
  X(cuStreamBeginCapture)        \
  X(cuStreamCreate)              \
  X(cuStreamDestroy)             \
  X(cuStreamEndCapture)          \
  X(cuStreamIsCapturing)         \
  X(cuStreamSynchronize)         \
  X(cuStreamWaitEvent)           \
  X(cuThreadExchangeStreamCaptureMode)

typedef struct cuda_driver {
  DRIVER_FUNCTIONS(LIBRARY_MEMBER)
} cuda_driver;

// Opens and initialises a driver that can run this build's code.
od_status driver_open(cuda_driver *driver);

// UNAVAILABLE in the child of a process that had opened the driver, whose threads and locks a fork
// does not carry over.
od_status driver_require_own_process(void);

// The error for a failed call of `function`.
__attribute__((returns_nonnull)) od_status driver_error(const cuda_driver *driver,
                                                        const char *function, CUresult result);

static inline od_status driver_status(const cuda_driver *driver, const char *function,
                                      CUresult result) {
  return result == CUDA_SUCCESS ? OD_OK : driver_error(driver, function, result);
}

// Calls one of the driver's functions, and gives a status.
#define DRIVER_CALL(driver, function, ...) \
  driver_status(driver, #function, (driver)->function(__VA_ARGS__))

static inline void *device_pointer(CUdeviceptr address) {
  return (void *)(uintptr_t)address;  // NOLINT(performance-no-int-to-ptr): never dereferenced.
}

#endif  // PLUGINS_CUDA_DEVICE_DRIVER_H_
