// The part of tvm-ffi's C ABI that this plugin uses, under its names. `./dev declarations` compares
// it with the real header.
#ifndef PLUGINS_TVM_FFI_TVM_API_H_
#define PLUGINS_TVM_FFI_TVM_API_H_

#include <stddef.h>
#include <stdint.h>

enum {
  kTVMFFINone = 0,
  kTVMFFIInt = 1,
  kTVMFFIBool = 2,
  kTVMFFIFloat = 3,
  kTVMFFIOpaquePtr = 4,
  kTVMFFIDataType = 5,
  kTVMFFIRawStr = 8,
  kTVMFFIStaticObjectBegin = 64,
  kTVMFFIFunction = 68,
  kTVMFFITensor = 70
};

typedef struct TVMFFIObject {
  uint64_t combined_ref_count;
  int32_t type_index;
  void (*deleter)(void *self, int flags);
} TVMFFIObject;

// The value is 8 bytes of any type.
typedef struct TVMFFIAny {
  int32_t type_index;
  uint32_t zero_padding;
  int64_t v_int64;
} TVMFFIAny;

typedef struct TVMFFIByteArray {
  const char *data;
  size_t size;
} TVMFFIByteArray;

#endif  // PLUGINS_TVM_FFI_TVM_API_H_
