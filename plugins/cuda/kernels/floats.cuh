// The 16-bit floats, which are stored as their bits and computed as float.
#ifndef PLUGINS_CUDA_KERNELS_FLOATS_CUH_
#define PLUGINS_CUDA_KERNELS_FLOATS_CUH_

#include <cuda_fp16.h>
#include <stdint.h>

#include <type_traits>

#define DEVICE __device__ __forceinline__

// Both round to the nearest value, with ties to even.
struct float16 {
  uint16_t bits;

  float16() = default;
  DEVICE float16(float x) : bits(__half_as_ushort(__float2half_rn(x))) {}
  DEVICE operator float() const { return __half2float(__ushort_as_half(bits)); }
};

// The PTX is for sm_75, which has no instruction for it.
struct bfloat16 {
  uint16_t bits;

  bfloat16() = default;
  DEVICE bfloat16(float x) {
    const uint32_t wide = __float_as_uint(x);
    bits = x != x ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;
  }
  DEVICE operator float() const { return __uint_as_float(uint32_t{bits} << 16); }
};

template <typename T>
constexpr bool kIsNarrow = std::is_same_v<T, float16> || std::is_same_v<T, bfloat16>;

// The type that elements of T are computed in.
template <typename T>
using Wide = std::conditional_t<kIsNarrow<T>, float, T>;

template <typename T>
constexpr bool kIsFloat = std::is_same_v<Wide<T>, float>;

#endif  // PLUGINS_CUDA_KERNELS_FLOATS_CUH_
