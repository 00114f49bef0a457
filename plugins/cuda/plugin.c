// NVIDIA GPUs as the devices "cuda:N". The plugin's state is its blas_library.
#include "opdock/plugin.h"

#include "plugins/cuda/device/blas.h"
#include "plugins/cuda/device/device.h"
#include "plugins/cuda/ops/strided_copy.h"

static od_status find_devices(cuda_driver *driver, int *out_count) {
  OD_TRY(driver_open(driver));
  OD_TRY(DRIVER_CALL(driver, cuDeviceGetCount, out_count));
  return *out_count > 0 ? OD_OK : od_errorf(OD_UNAVAILABLE, "the CUDA driver has no device");
}

static od_status init(void *user_data, od_registrar *registrar, void **out_state) {
  (void)user_data;
  cuda_driver driver;
  int count = 0;
  od_status reason = find_devices(&driver, &count);
  if (reason) {
    // Whatever the driver's complaint, it is about the machine and not the plugin.
    od_status status = od_errorf(OD_UNAVAILABLE, "%s", od_status_message(reason));
    od_status_free(reason);
    return status;
  }
  blas_library *blas = blas_library_create(registrar->path ? registrar->path : "");
  od_status status = blas ? OD_OK : od_out_of_memory();
  for (int ordinal = 0; !status && ordinal < count; ordinal++) {
    status = device_register(registrar, &driver, ordinal, blas, strided_copy_queue);
  }
  if (status) blas_library_release(blas);
  *out_state = status ? NULL : blas;
  return status;
}

static void shut_down(void *state) { blas_library_release(state); }

OD_DEVICE_KIND(OD_DEVICE_CUDA);
OD_PLUGIN_WITH_STATE("cuda", OD_RELEASE, init, shut_down, OD_PLUGIN_STAYS_MAPPED);
