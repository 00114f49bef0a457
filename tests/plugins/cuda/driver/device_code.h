// The part of CUDA C++ that the kernels use, for a host compiler. Include it before a .cu file.
#ifndef TESTS_PLUGINS_CUDA_DRIVER_DEVICE_CODE_H_
#define TESTS_PLUGINS_CUDA_DRIVER_DEVICE_CODE_H_

#include <math.h>
#include <string.h>

#include <tuple>
#include <type_traits>
#include <utility>

#include "opdock/sdk/half.h"
#include "tests/plugins/cuda/driver/threads.h"

// After the standard headers, some of which look for it.
#define __CUDACC__
#define __global__
#define __device__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(threads)
#define __shared__ static  // Only one block runs at a time.

#define threadIdx test_driver::place.thread
#define blockIdx test_driver::place.block
#define blockDim test_driver::place.block_size
#define gridDim test_driver::place.grid_size

inline void __syncthreads() { test_driver::WaitForBlock(); }

template <typename T>
T __shfl_sync(unsigned mask, T value, unsigned source_lane) {
  static_assert(std::is_arithmetic_v<T>, "a shuffle moves one number");
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof value);
  bits = test_driver::ExchangeInWarp(mask, bits, source_lane);
  memcpy(&value, &bits, sizeof value);
  return value;
}

template <typename T>
T __shfl_xor_sync(unsigned mask, T value, unsigned lane_mask) {
  return __shfl_sync(mask, value, test_driver::Lane() ^ lane_mask);
}

inline unsigned __umulhi(unsigned x, unsigned y) { return uint64_t{x} * y >> 32; }

inline unsigned __float_as_uint(float x) { return od_float_to_bits(x); }
inline float __uint_as_float(unsigned bits) { return od_float_from_bits(bits); }

// These stand in for cuda_fp16.h, whose guard is defined so that it is left out.
#define __CUDA_FP16_H__
inline uint16_t __float2half_rn(float x) { return od_float16_from_float(x); }
inline float __half2float(uint16_t bits) { return od_float16_to_float(bits); }
inline uint16_t __half_as_ushort(uint16_t bits) { return bits; }
inline uint16_t __ushort_as_half(uint16_t bits) { return bits; }

// Rounded twice, where a GPU rounds once: fmaf is very slow on a CPU without the instruction.
inline float __fmaf_rn(float x, float y, float z) { return x * y + z; }

namespace test_driver {

template <typename... Parameters, size_t... kIndices>
std::function<void()> Bind(void (*kernel)(Parameters...), void **arguments,
                           std::index_sequence<kIndices...>) {
  const std::tuple<Parameters...> copies(*static_cast<const Parameters *>(arguments[kIndices])...);
  return [kernel, copies] { std::apply(kernel, copies); };
}

template <typename... Parameters>
KernelBinder BinderFor(void (*kernel)(Parameters...)) {
  return [kernel](void **arguments) {
    return Bind(kernel, arguments, std::index_sequence_for<Parameters...>());
  };
}

}  // namespace test_driver

// The build writes one of these for each entry point of the real fatbin.
#define REGISTER_KERNEL(name)              \
  static const bool name##_is_registered = \
      test_driver::RegisterKernel(#name, test_driver::BinderFor(name));

#endif  // TESTS_PLUGINS_CUDA_DRIVER_DEVICE_CODE_H_
