#include "plugins/cuda/device/extension.h"

#include "plugins/cuda/device/stream.h"

// Modules are told apart by their bytes, because the plugin that gave an image may be unloaded, and
// another mapped at its address.
struct od_cuda_module {
  od_cuda_module *next;
  CUmodule handle;
  uint64_t bytes;
  _Alignas(max_align_t) char image[];  // With a zero byte added, which PTX needs.
};

static cuda_stream *own(od_stream *stream) { return stream->handle; }

static void *native_context(od_stream *stream) { return own(stream)->device->context; }

static void *native_stream(od_stream *stream) {
  const cuda_device *device = own(stream)->device;
  const bool entered = device_try_enter(device);
  CUstream handle = stream_handle(own(stream));
  if (entered) device_leave(device, OD_OK);
  return handle;
}

static void *address_of(od_span span) { return device_pointer(span_address(span)); }

static uint32_t *fault_word(od_stream *stream) {
  return device_pointer(own(stream)->fault_word_on_device);
}

static od_status load_image(const cuda_device *device, od_cuda_module *module) {
  RETURN_DRIVER_CALL(device, cuModuleLoadData, &module->handle, module->image);
}

static od_status find_or_add_module(cuda_device *device, const void *image, uint64_t bytes,
                                    od_cuda_module **out_module) {
  for (od_cuda_module *module = device->modules; module; module = module->next) {
    if (module->bytes != bytes || memcmp(module->image, image, bytes) != 0) continue;
    *out_module = module;
    return OD_OK;
  }
  od_cuda_module *module = bytes < PTRDIFF_MAX / 2 ? malloc(sizeof *module + bytes + 1) : NULL;
  if (!module) return od_out_of_memory();
  module->bytes = bytes;
  memcpy(module->image, image, bytes);
  module->image[bytes] = 0;
  od_status status = load_image(device, module);
  if (status) {
    free(module);
    return status;
  }
  module->next = device->modules;
  *out_module = device->modules = module;
  return OD_OK;
}

static od_status load_module(od_stream *stream, const void *image, uint64_t bytes,
                             od_cuda_module **out_module) {
  if (!image || bytes == 0) return od_errorf(OD_INVALID_ARGUMENT, "the module's image is empty");
  cuda_device *device = own(stream)->device;
  pthread_mutex_lock(&device->modules_lock);
  od_status status = find_or_add_module(device, image, bytes, out_module);
  pthread_mutex_unlock(&device->modules_lock);
  return status;
}

void extension_unload_modules(cuda_device *device) {
  const bool entered = device_try_enter(device);
  while (device->modules) {
    od_cuda_module *module = device->modules;
    device->modules = module->next;
    if (entered) (void)device->driver.cuModuleUnload(module->handle);
    free(module);
  }
  if (entered) device_leave(device, OD_OK);
}

static od_status find_function(od_stream *stream, od_cuda_module *module, const char *name,
                               od_cuda_function **out_function) {
  const cuda_device *device = own(stream)->device;
  CUfunction function = NULL;
  OD_TRY(device_enter(device));
  od_status status = device_leave(
      device, DRIVER_CALL(&device->driver, cuModuleGetFunction, &function, module->handle, name));
  *out_function = (od_cuda_function *)function;
  return od_status_prefix(status, "device function %s", name);
}

// CUDA gives a block more than 48 KiB only if its function has opted in. This opts in to all that
// the device has, so threads that launch one function with different sizes do not undo each other.
static od_status allow_shared_bytes(const cuda_device *device, CUfunction function,
                                    uint32_t bytes) {
  const cuda_driver *driver = &device->driver;
  int allowed = 0, static_bytes = 0;
  OD_TRY(DRIVER_CALL(driver, cuFuncGetAttribute, &allowed,
                     CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, function));
  if ((int64_t)bytes <= allowed) return OD_OK;
  OD_TRY(DRIVER_CALL(driver, cuFuncGetAttribute, &static_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                     function));
  const int limit = (int)device->extension.max_shared_bytes;
  if ((int64_t)bytes > limit - static_bytes) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "the launch needs %u bytes of dynamic shared memory and %d of static, but the "
                     "device gives a block at most %d",
                     bytes, static_bytes, limit);
  }
  return DRIVER_CALL(driver, cuFuncSetAttribute, function,
                     CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, limit - static_bytes);
}

static od_status launch_in_context(cuda_stream *self, CUfunction function,
                                   const od_cuda_launch *launch) {
  if (launch->shared_bytes)
    OD_TRY(allow_shared_bytes(self->device, function, launch->shared_bytes));
  const uint32_t *grid = launch->grid, *block = launch->block;
  return DRIVER_CALL(&self->device->driver, cuLaunchKernel, function, grid[0], grid[1], grid[2],
                     block[0], block[1], block[2], launch->shared_bytes, stream_handle(self),
                     launch->arguments, NULL);
}

static od_status launch_function(od_stream *stream, od_cuda_function *function,
                                 const od_cuda_launch *launch) {
  if (!OD_HAS_FIELD(od_cuda_launch, launch, arguments)) {
    return od_errorf(OD_INVALID_ARGUMENT, "od_cuda_launch has a struct_size of only %u",
                     launch->struct_size);
  }
  RETURN_IN_CONTEXT(own(stream)->device,
                    launch_in_context(own(stream), (CUfunction)function, launch));
}

static od_status with_context(od_stream *stream, od_status (*body)(void *user_data),
                              void *user_data) {
  RETURN_IN_CONTEXT(own(stream)->device, body(user_data));
}

static od_status begin_external(cuda_stream *self, CUstream native) {
  RETURN_IN_CONTEXT(self->device,
                    queue_begin_external(&self->queue, &self->device->driver, native));
}

static od_status with_native_stream(od_stream *stream, void *native,
                                    od_status (*body)(void *user_data), void *user_data) {
  cuda_stream *self = own(stream);
  OD_TRY(begin_external(self, native));
  od_status status = body(user_data);
  // Even a body that failed may have queued work.
  const bool entered = device_try_enter(self->device);
  od_status ending = queue_end_external(&self->queue, &self->device->driver);
  if (entered) device_leave(self->device, OD_OK);
  if (status) od_status_free(ending);
  return status ? status : ending;
}

// The handle is the allocation's start, so that the core can tell when two imports overlap. It is
// rounded down, because the core takes the alignment of a span from its offset.
static od_status find_foreign_span(const cuda_device *device, CUdeviceptr address, uint64_t bytes,
                                   od_span *out_span) {
  const cuda_driver *driver = &device->driver;
  int ordinal = 0;
  CUdeviceptr start = 0;
  size_t size = 0;
  OD_TRY(DRIVER_CALL(driver, cuPointerGetAttribute, &ordinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                     address));
  OD_TRY(DRIVER_CALL(driver, cuPointerGetAttribute, &start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                     address));
  OD_TRY(
      DRIVER_CALL(driver, cuPointerGetAttribute, &size, CU_POINTER_ATTRIBUTE_RANGE_SIZE, address));
  if (ordinal != device->extension.ordinal) {
    return od_errorf(OD_INVALID_ARGUMENT, "the memory is on CUDA device %d, not %d", ordinal,
                     device->extension.ordinal);
  }
  const unsigned long long offset = address - start;
  if (bytes > size - offset) {
    return od_errorf(OD_INVALID_ARGUMENT, "its allocation ends after %llu bytes", size - offset);
  }
  const CUdeviceptr base = start - start % ALLOCATION_ALIGNMENT;
  *out_span = (od_span){device_pointer(base), address - base, bytes};
  return OD_OK;
}

static od_status import_memory(od_stream *stream, void *address, uint64_t bytes,
                               od_span *out_span) {
  const cuda_device *device = own(stream)->device;
  *out_span = (od_span){0};
  if (bytes == 0) return OD_OK;
  OD_TRY(device_enter(device));
  od_status status =
      device_leave(device, find_foreign_span(device, (uintptr_t)address, bytes, out_span));
  return od_status_prefix(status, "cannot import %llu bytes at %p", (unsigned long long)bytes,
                          address);
}

static uint64_t count_cublas_calls(od_stream *stream) {
  return ((const cuda_stream *)stream->handle)->blas_calls;
}

static od_status open_cublas(od_stream *stream) {
  return blas_library_require(own(stream)->device->blas);
}

const od_cuda extension_functions = {.struct_size = sizeof(od_cuda),
                                     .native_context = native_context,
                                     .native_stream = native_stream,
                                     .address = address_of,
                                     .fault_word = fault_word,
                                     .load_module = load_module,
                                     .find_function = find_function,
                                     .launch = launch_function,
                                     .with_context = with_context,
                                     .import_memory = import_memory,
                                     .with_native_stream = with_native_stream,
                                     .count_cublas_calls = count_cublas_calls,
                                     .open_cublas = open_cublas};
