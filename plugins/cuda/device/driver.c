#include "plugins/cuda/device/driver.h"

#include <stdatomic.h>
#include <unistd.h>

static od_code code_of(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY:
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES:
      return OD_RESOURCE_EXHAUSTED;
    case CUDA_ERROR_INVALID_VALUE:
    case CUDA_ERROR_INVALID_IMAGE:
    case CUDA_ERROR_INVALID_PTX:
      return OD_INVALID_ARGUMENT;
    case CUDA_ERROR_NOT_FOUND:
      return OD_NOT_FOUND;
    case CUDA_ERROR_NO_BINARY_FOR_GPU:
    case CUDA_ERROR_UNSUPPORTED_PTX_VERSION:
    case CUDA_ERROR_JIT_COMPILER_NOT_FOUND:
    case CUDA_ERROR_JIT_COMPILATION_DISABLED:
      return OD_UNIMPLEMENTED;
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_DEVICE_UNAVAILABLE:
    case CUDA_ERROR_NO_DEVICE:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
      return OD_UNAVAILABLE;
    default:
      return OD_INTERNAL;
  }
}

od_status driver_error(const cuda_driver *driver, const char *function, CUresult result) {
  const char *name = NULL, *text = NULL;
  if (driver->cuGetErrorName(result, &name) != CUDA_SUCCESS ||
      driver->cuGetErrorString(result, &text) != CUDA_SUCCESS) {
    return od_errorf(code_of(result), "%s failed with CUDA error %d", function, (int)result);
  }
  return od_errorf(code_of(result), "%s failed with %s (%s)", function, name, text);
}

od_status driver_require_own_process(void) {
  static _Atomic pid_t first_user;
  pid_t found = 0;
  if (atomic_compare_exchange_strong(&first_user, &found, getpid()) || found == getpid())
    return OD_OK;
  return od_errorf(OD_UNAVAILABLE,
                   "CUDA was started before this process was forked, and its driver does not "
                   "survive that; fork earlier, or start a new program");
}

#define DRIVER_SYMBOL(function) LIBRARY_SYMBOL(cuda_driver, function)

od_status driver_open(cuda_driver *driver) {
  static const library_symbol symbols[] = {DRIVER_FUNCTIONS(DRIVER_SYMBOL){NULL, 0}};
  static const library_def library = {"OPDOCK_CUDA_DRIVER", "libcuda.so.1", NULL, symbols};
  OD_TRY(od_status_prefix(library_open(&library, NULL, driver), "no CUDA driver"));
  OD_TRY(driver_require_own_process());
  OD_TRY(DRIVER_CALL(driver, cuInit, 0));
  int version = 0;
  OD_TRY(DRIVER_CALL(driver, cuDriverGetVersion, &version));
  if (version / 1000 >= CUDA_VERSION / 1000) return OD_OK;
  return od_errorf(OD_UNAVAILABLE, "the driver supports CUDA %d.%d, but the plugin needs %d.0",
                   version / 1000, version % 1000 / 10, CUDA_VERSION / 1000);
}
