// What the stand-ins for NVIDIA's libraries share.
#ifndef TESTS_PLUGINS_CUDA_DRIVER_LIBRARIES_H_
#define TESTS_PLUGINS_CUDA_DRIVER_LIBRARIES_H_

#include <library_types.h>

#include <cstring>

#include "opdock/sdk/half.h"
#include "tests/plugins/cuda/driver/controls.h"

#define RETURN_IF_INJECTED(Status) \
  if (const int injected = test_driver_injected(__func__)) return static_cast<Status>(injected)

namespace test_driver {

inline CUcontext ContextOfThread() {
  CUcontext context = nullptr;
  return cuCtxGetCurrent(&context) == CUDA_SUCCESS ? context : nullptr;
}

inline bool IsAligned(const void *address, uint64_t bytes) {
  return reinterpret_cast<uintptr_t>(address) % bytes == 0;
}

inline float Load(cudaDataType type, const void *elements, int64_t index) {
  if (type == CUDA_R_32F) return static_cast<const float *>(elements)[index];
  const uint16_t bits = static_cast<const uint16_t *>(elements)[index];
  return type == CUDA_R_16F ? od_float16_to_float(bits) : od_bfloat16_to_float(bits);
}

inline void Store(cudaDataType type, void *elements, int64_t index, float value) {
  if (type == CUDA_R_32F) {
    static_cast<float *>(elements)[index] = value;
  } else {
    static_cast<uint16_t *>(elements)[index] =
        type == CUDA_R_16F ? od_float16_from_float(value) : od_bfloat16_from_float(value);
  }
}

// TF32 keeps ten bits of a mantissa.
inline float AsTf32(float value) { return od_float_from_bits(od_float_to_bits(value) & ~0u << 13); }

}  // namespace test_driver

#endif  // TESTS_PLUGINS_CUDA_DRIVER_LIBRARIES_H_
