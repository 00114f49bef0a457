// The part of DLPack 1.1 that opdock uses, under DLPack's names. Debian's header is older than
// that version. `./dev declarations` compares it with the real header.
#ifndef SDK_PLUGIN_DLPACK_DLPACK_H_
#define SDK_PLUGIN_DLPACK_DLPACK_H_

#include <stdint.h>

enum { DLPACK_MAJOR_VERSION = 1 };
enum {
  DLPACK_FLAG_BITMASK_READ_ONLY = 1,
  DLPACK_FLAG_BITMASK_IS_COPIED = 2,
  DLPACK_FLAG_BITMASK_IS_SUBBYTE_TYPE_PADDED = 4
};
enum {
  kDLInt = 0,
  kDLUInt = 1,
  kDLFloat = 2,
  kDLBfloat = 4,
  kDLComplex = 5,
  kDLBool = 6,
  kDLFloat8_e4m3fn = 10,
  kDLFloat8_e5m2 = 12,
  kDLFloat8_e8m0fnu = 14,
  kDLFloat4_e2m1fn = 17
};

typedef enum DLDeviceType {
  kDLCPU = 1,
  kDLCUDA = 2,
  kDLCUDAHost = 3,
  kDLVulkan = 7,
  kDLExtDev = 12
} DLDeviceType;

typedef struct DLDevice {
  DLDeviceType device_type;
  int32_t device_id;
} DLDevice;

typedef struct DLDataType {
  uint8_t code;
  uint8_t bits;
  uint16_t lanes;
} DLDataType;

typedef struct DLPackVersion {
  uint32_t major;
  uint32_t minor;
} DLPackVersion;

typedef struct DLTensor {
  void *data;
  DLDevice device;
  int32_t ndim;
  DLDataType dtype;
  int64_t *shape;
  int64_t *strides;
  uint64_t byte_offset;
} DLTensor;

// What consumers from before version 1.0 take.
typedef struct DLManagedTensor {
  DLTensor dl_tensor;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensor *self);
} DLManagedTensor;

typedef struct DLManagedTensorVersioned {
  DLPackVersion version;
  void *manager_ctx;
  void (*deleter)(struct DLManagedTensorVersioned *self);
  uint64_t flags;
  DLTensor dl_tensor;
} DLManagedTensorVersioned;

#endif  // SDK_PLUGIN_DLPACK_DLPACK_H_
