// The body of every elementwise function.
#ifndef PLUGINS_CUDA_KERNELS_MAP_CUH_
#define PLUGINS_CUDA_KERNELS_MAP_CUH_

#include <utility>

#include "plugins/cuda/kernels/common.cuh"

template <typename... T>
union Widest;

template <>
union Widest<> {};

template <typename T, typename... Rest>
union Widest<T, Rest...> {
  T first;
  Widest<Rest...> rest;
};

// An input's innermost stride is zero or one.
template <int kWidth, typename T, int kInput>
DEVICE Pack<T, kWidth> load_input(const map_args &args, const Offsets &offsets) {
  constexpr int kOperand = kInput < NEST_OPERANDS ? kInput : NEST_OPERANDS - 1;
  const T *first = static_cast<const T *>(args.inputs[kInput]) + offsets.of[kOperand];
  if (kWidth == 1 || args.positions.axes[0].strides[kOperand] == 0) return repeat<kWidth>(*first);
  return load_pack<kWidth>(first);
}

template <int kWidth, typename Out, typename... In, typename Function, int... kInputs>
DEVICE void map_pack(const map_args &args, uint32_t position, Function function,
                     std::integer_sequence<int, kInputs...>) {
  const Offsets offsets = locate(args.positions, position);
  Pack<Out, kWidth> result;
  const auto apply = [&](const Pack<In, kWidth> &...packs) {
#pragma unroll
    for (int i = 0; i < kWidth; i++) result.at[i] = function(packs.at[i]...);
  };
  apply(load_input<kWidth, In, kInputs>(args, offsets)...);
  store_pack(static_cast<Out *>(args.output) + position, result);
}

// Writes `function` of the inputs' elements. The output may be one of the inputs.
template <typename Out, typename... In, typename Function>
DEVICE void map(const map_args &args, Function function) {
  constexpr int kWidth = PACK_BYTES / sizeof(Widest<Out, In...>);
  constexpr std::make_integer_sequence<int, sizeof...(In)> kInputs{};
  const uint32_t thread = thread_index();
  if (thread < args.packs) {
    map_pack<kWidth, Out, In...>(args, thread * kWidth, function, kInputs);
  } else if (const uint32_t position = thread + args.packs * (kWidth - 1);
             position < args.positions.count) {
    map_pack<1, Out, In...>(args, position, function, kInputs);
  }
}

// Truncates as the CPU does. The lowest value over -1 wraps, and a zero divisor raises the fault.
template <typename T>
DEVICE T integer_quotient(T x, T y, fault_target fault) {
  if (y == 0) {
    raise_fault(fault);
    return 0;
  }
  return y == -1 ? T(-wrapping(x)) : x / y;
}

#endif  // PLUGINS_CUDA_KERNELS_MAP_CUH_
