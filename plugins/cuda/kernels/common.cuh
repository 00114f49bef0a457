// Indexing, wide loads and arithmetic that all device functions share.
#ifndef PLUGINS_CUDA_KERNELS_COMMON_CUH_
#define PLUGINS_CUDA_KERNELS_COMMON_CUH_

#include "opdock/cuda.h"
#include "plugins/cuda/kernels/arguments.h"
#include "plugins/cuda/kernels/floats.cuh"

// Starts the definition of a function that the host finds by `name`.
#define KERNEL(name, Arguments)                               \
  extern "C" __global__ void __launch_bounds__(BLOCK_THREADS) \
      name(const __grid_constant__ Arguments args)

// These call `DEFINE(OP_DTYPE, element type, ...)` for each of their dtypes.
#define FOR_NARROW(DEFINE, op, ...) \
  DEFINE(op##_float16, float16, __VA_ARGS__) DEFINE(op##_bfloat16, bfloat16, __VA_ARGS__)
#define FOR_FLOAT(DEFINE, op, ...) \
  DEFINE(op##_float32, float, __VA_ARGS__) FOR_NARROW(DEFINE, op, __VA_ARGS__)
#define FOR_BOOL(DEFINE, op, ...) DEFINE(op##_bool, bool8, __VA_ARGS__)
#define FOR_INTEGERS(DEFINE, op, ...) \
  DEFINE(op##_int32, int32_t, __VA_ARGS__) DEFINE(op##_int64, int64_t, __VA_ARGS__)
#define FOR_NUMBERS(DEFINE, op, ...) \
  FOR_FLOAT(DEFINE, op, __VA_ARGS__) FOR_INTEGERS(DEFINE, op, __VA_ARGS__)

// A bool element. Any byte but zero is true.
using bool8 = uint8_t;

DEVICE uint32_t thread_index() { return blockIdx.x * BLOCK_THREADS + threadIdx.x; }

DEVICE void raise_fault(fault_target fault) { od_cuda_raise(fault.word, fault.number); }

// Divides `number` in place, and returns the remainder.
DEVICE uint32_t split(uint32_t &number, const divisor &by) {
  const uint32_t quotient = (__umulhi(number, by.multiplier) + number) >> by.shift;
  const uint32_t remainder = number - quotient * by.value;
  number = quotient;
  return remainder;
}

struct Offsets {
  int32_t of[NEST_OPERANDS];
};

// The element of each operand at a position of the nest.
DEVICE Offsets locate(const nest &loops, uint32_t position) {
  Offsets offsets = {};
  const auto advance = [&](uint32_t axis, int32_t steps) {
    for (int i = 0; i < NEST_OPERANDS; i++) offsets.of[i] += steps * loops.axes[axis].strides[i];
  };
  uint32_t axis = 0;
#pragma unroll 1
  for (; axis + 1 < loops.rank; axis++) advance(axis, split(position, loops.axes[axis].size));
  advance(axis, position);
  return offsets;
}

// Neighbouring elements, aligned so that they move with as few instructions as possible.
template <typename T, int kWidth>
struct alignas(sizeof(T) * kWidth < PACK_BYTES ? sizeof(T) * kWidth : size_t{PACK_BYTES}) Pack {
  T at[kWidth];
};

template <int kWidth, typename T>
DEVICE Pack<T, kWidth> load_pack(const T *first) {
  return *reinterpret_cast<const Pack<T, kWidth> *>(first);
}

template <int kWidth, typename T>
DEVICE void store_pack(T *first, const Pack<T, kWidth> &pack) {
  *reinterpret_cast<Pack<T, kWidth> *>(first) = pack;
}

template <typename To, typename From, int kWidth>
DEVICE Pack<To, kWidth> converted(const Pack<From, kWidth> &pack) {
  Pack<To, kWidth> result;
#pragma unroll
  for (int i = 0; i < kWidth; i++) result.at[i] = pack.at[i];
  return result;
}

template <int kWidth, typename T>
DEVICE Pack<Wide<T>, kWidth> load_wide(const T *first) {
  return converted<Wide<T>>(load_pack<kWidth>(first));
}

template <int kWidth, typename T>
DEVICE Pack<T, kWidth> repeat(T value) {
  Pack<T, kWidth> pack;
#pragma unroll
  for (int i = 0; i < kWidth; i++) pack.at[i] = value;
  return pack;
}

// `Wrapping` is the type to compute in so that integers wrap instead of overflowing.
template <typename T>
struct Traits;

template <>
struct Traits<float> {
  using Wrapping = float;
  static constexpr float kLowest = -INFINITY, kHighest = INFINITY;
};

template <>
struct Traits<int32_t> {
  using Wrapping = uint32_t;
  static constexpr int32_t kLowest = INT32_MIN, kHighest = INT32_MAX;
};

template <>
struct Traits<int64_t> {
  using Wrapping = uint64_t;
  static constexpr int64_t kLowest = INT64_MIN, kHighest = INT64_MAX;
};

template <typename T>
DEVICE typename Traits<T>::Wrapping wrapping(T x) {
  return x;
}

template <typename T>
DEVICE T multiply_add(T x, T y, T total) {
  return wrapping(x) * wrapping(y) + wrapping(total);
}

// The build fuses nothing by itself, so that elementwise results round as the CPU's do.
DEVICE float multiply_add(float x, float y, float total) { return __fmaf_rn(x, y, total); }

// Both give NaN if either argument is.
template <typename T>
DEVICE T larger(T x, T y) {
  return x < y || y != y ? y : x;
}

template <typename T>
DEVICE T smaller(T x, T y) {
  return x > y || y != y ? y : x;
}

// Applies the epilogue to the sum for element `index` of a product of T.
template <typename T>
DEVICE Wide<T> finished(const epilogue_args &epilogue, Wide<T> sum, uint32_t channel,
                        uint32_t index) {
  if constexpr (kIsFloat<T>) {
    if (epilogue.terms) {
      const auto term = [&](int row) { return epilogue.terms[row * epilogue.channels + channel]; };
      sum = (sum + term(2) + term(3)) * term(0) + term(1);
    }
    if (epilogue.bias) sum += static_cast<const T *>(epilogue.bias)[channel];
    if (epilogue.residual) sum += static_cast<const T *>(epilogue.residual)[index];
    if (epilogue.clamps) sum = smaller(larger(sum, epilogue.lowest), epilogue.highest);
  }
  return sum;
}

#endif  // PLUGINS_CUDA_KERNELS_COMMON_CUH_
