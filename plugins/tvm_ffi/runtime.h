// libtvm_ffi.so, which holds a library's errors, objects and current stream.
#ifndef PLUGINS_TVM_FFI_RUNTIME_H_
#define PLUGINS_TVM_FFI_RUNTIME_H_

#include "plugins/ffi/description.h"
#include "plugins/tvm_ffi/tvm_api.h"
#include "sdk/plugin/dlpack/dlpack.h"

// Each gives zero for success, or else has raised an error on its thread.
typedef struct runtime {
  int (*find_global)(const TVMFFIByteArray *name, void **out_function);
  int (*call)(void *function, TVMFFIAny *arguments, int32_t count, TVMFFIAny *result);
  int (*release)(void *object);
  void (*take_error)(void **out_error);
  int (*wrap_tensor)(DLManagedTensor *tensor, int32_t alignment, int32_t is_contiguous,
                     void **out_object);
  int (*set_stream)(int32_t device_type, int32_t device, void *stream, void **out_earlier);
} runtime;

// Opens the description's `runtime`, or else finds the library. `plugin_path` is this plugin's own.
od_status runtime_open(description *text, const char *plugin_path, runtime *out);

// Success for zero; otherwise the error that was raised on this thread.
od_status runtime_check(const runtime *self, int outcome);

// Gives the opened library as a module, which needs `release`.
od_status runtime_load_module(const runtime *self, void *library, TVMFFIAny *out_module);

// The function needs `release`.
od_status runtime_find_function(const runtime *self, TVMFFIAny module, const char *wanted,
                                void **out_function);

// `value` has up to 8 bytes.
static inline TVMFFIAny any_of(int32_t type_index, const void *value, size_t size) {
  TVMFFIAny made = {type_index, 0, 0};
  memcpy(&made.v_int64, value, size);
  return made;
}

static inline TVMFFIAny any_pointer(int32_t type_index, const void *pointer) {
  return any_of(type_index, (const void *)&pointer, sizeof pointer);
}

// Null if it holds no object.
static inline void *object_in(TVMFFIAny value) {
  void *object = NULL;
  if (value.type_index >= kTVMFFIStaticObjectBegin)
    memcpy((void *)&object, &value.v_int64, sizeof object);
  return object;
}

#endif  // PLUGINS_TVM_FFI_RUNTIME_H_
