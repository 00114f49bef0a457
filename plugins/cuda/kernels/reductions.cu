// Reductions over any set of axes. The order of the operations depends on the shape and the device
// alone, so results repeat from run to run.
//
// A reducer says what a `Total` starts as, how an `Element` becomes one, how two combine, and how
// the last is written.
#include "plugins/cuda/kernels/team.cuh"

template <typename T, typename Wide = T>
struct Reducer {
  using Element = T;
  using Total = Wide;
  static DEVICE Total lift(const reduce_args &, uint32_t /*output*/, uint32_t /*position*/, T x) {
    return x;
  }
  static DEVICE void write(const reduce_args &args, uint32_t output, Total total) {
    static_cast<T *>(args.output)[output] = total;
  }
};

template <typename T, typename Wide = T>
struct SumOf : Reducer<T, Wide> {
  static DEVICE Wide identity() { return 0; }
  static DEVICE Wide combine(Wide x, Wide y) { return wrapping(x) + wrapping(y); }
};

// The mean of nothing is zero for integers,
template <typename T>
struct MeanOf : SumOf<T, int64_t> {
  static DEVICE void write(const reduce_args &args, uint32_t output, int64_t total) {
    static_cast<T *>(args.output)[output] = args.reduced.count ? total / args.reduced.count : 0;
  }
};

// and NaN for floats.
template <>
struct MeanOf<float> : SumOf<float> {
  static DEVICE void write(const reduce_args &args, uint32_t output, float total) {
    static_cast<float *>(args.output)[output] = total / float(args.reduced.count);
  }
};

template <typename T>
struct VarianceOf : MeanOf<T> {
  static DEVICE T lift(const reduce_args &args, uint32_t output, uint32_t, T x) {
    const T deviation = x - args.centers[output];
    return deviation * deviation;
  }
};

template <typename T>
struct ProductOf : Reducer<T> {
  static DEVICE T identity() { return 1; }
  static DEVICE T combine(T x, T y) { return wrapping(x) * wrapping(y); }
};

template <typename T>
struct LargestOf : Reducer<T> {
  static DEVICE T identity() { return Traits<T>::kLowest; }
  static DEVICE T combine(T x, T y) { return larger(x, y); }
};

template <typename T>
struct SmallestOf : Reducer<T> {
  static DEVICE T identity() { return Traits<T>::kHighest; }
  static DEVICE T combine(T x, T y) { return smaller(x, y); }
};

template <typename T>
struct AllOf : Reducer<T, uint32_t> {
  static DEVICE uint32_t identity() { return 1; }
  static DEVICE uint32_t combine(uint32_t x, uint32_t y) { return x && y; }
};

template <typename T>
struct AnyOf : Reducer<T, uint32_t> {
  static DEVICE uint32_t identity() { return 0; }
  static DEVICE uint32_t combine(uint32_t x, uint32_t y) { return x || y; }
};

DEVICE int32_t comparable(bool8 x) { return x != 0; }

template <typename T>
DEVICE T comparable(T x) {
  return x;
}

// The first of equal values wins, and a NaN never does.
template <typename T, bool kLargest>
struct PositionOf {
  using Element = T;
  using Value = decltype(comparable(T{}));
  struct Total {
    Value value;
    uint32_t position;
  };
  static DEVICE Total identity() {
    return {kLargest ? Traits<Value>::kLowest : Traits<Value>::kHighest, 0};
  }
  static DEVICE Total lift(const reduce_args &, uint32_t, uint32_t position, T x) {
    return {comparable(x), position};
  }
  static DEVICE Total combine(Total best, Total other) {
    const bool is_better = kLargest ? other.value > best.value : other.value < best.value;
    return is_better || (other.value == best.value && other.position < best.position) ? other
                                                                                      : best;
  }
  static DEVICE void write(const reduce_args &args, uint32_t output, Total best) {
    if (args.output_bytes == 2) static_cast<uint16_t *>(args.output)[output] = best.position;
    if (args.output_bytes == 4) static_cast<uint32_t *>(args.output)[output] = best.position;
    if (args.output_bytes == 8) static_cast<uint64_t *>(args.output)[output] = best.position;
  }
};

template <typename T>
using PositionOfLargest = PositionOf<T, true>;
template <typename T>
using PositionOfSmallest = PositionOf<T, false>;

// Folds this thread's share of the loads [begin, end) into `totals`. A load takes kWidth elements:
// one for each of several outputs, or neighbouring positions of a single one.
template <typename R, int kWidth, int kOutputs>
DEVICE void fold(const reduce_args &args, const Team &team, uint32_t output, uint32_t begin,
                 uint32_t end, Pack<typename R::Total, kOutputs> &totals) {
  using Element = typename R::Element;
  constexpr int kPositions = kWidth / kOutputs;
  const Element *first = static_cast<const Element *>(args.input) + locate(args.kept, output).of[0];
  const uint32_t step = args.parts * team.size;
#pragma unroll 1
  for (uint32_t load = begin + blockIdx.y * team.size + team.member; load < end;
       load += REDUCE_LOADS_IN_FLIGHT * step) {
    Pack<Element, kWidth> packs[REDUCE_LOADS_IN_FLIGHT] = {};
#pragma unroll
    for (int i = 0; i < REDUCE_LOADS_IN_FLIGHT; i++) {
      if (load + i * step >= end) continue;
      const uint32_t position = (load + i * step) * kPositions;
      packs[i] = load_pack<kWidth>(first + locate(args.reduced, position).of[0]);
    }
#pragma unroll
    for (int i = 0; i < REDUCE_LOADS_IN_FLIGHT; i++) {
      if (load + i * step >= end) continue;
#pragma unroll
      for (int j = 0; j < kWidth; j++) {
        const uint32_t position = (load + i * step) * kPositions + j % kPositions;
        auto &total = totals.at[j % kOutputs];
        total = R::combine(total, R::lift(args, output + j % kOutputs, position, packs[i].at[j]));
      }
    }
  }
}

template <typename R>
DEVICE typename R::Total combine_team(const Team &team, typename R::Total total) {
  return team.combine(total, [](auto x, auto y) { return R::combine(x, y); });
}

// A team makes kOutputs neighbouring outputs, or its part of them.
template <typename R, int kOutputs>
DEVICE void reduce_outputs(const reduce_args &args) {
  static_assert(sizeof(typename R::Total) <= REDUCE_MAX_TOTAL_BYTES, "partials would not fit");
  const Team team(args.team);
  const uint32_t output = team.index * kOutputs;
  const bool has_output = output < args.kept.count;
  auto totals = repeat<kOutputs>(R::identity());
  if (has_output) {
    if constexpr (kOutputs == 1) fold<R, QUAD>(args, team, output, 0, args.reduced_quads, totals);
    fold<R, kOutputs>(args, team, output, args.reduced_quads * QUAD, args.reduced.count, totals);
  }
#pragma unroll
  for (int i = 0; i < kOutputs; i++) {
    const auto total = combine_team<R>(team, totals.at[i]);
    if (!has_output || team.member != 0) continue;
    if (args.parts == 1) {
      R::write(args, output + i, total);
    } else {
      static_cast<typename R::Total *>(args.partials)[(output + i) * args.parts + blockIdx.y] =
          total;
    }
  }
}

template <typename R>
DEVICE void reduce(const reduce_args &args) {
  if (args.has_kept_quads) {
    reduce_outputs<R, QUAD>(args);
  } else {
    reduce_outputs<R, 1>(args);
  }
}

template <typename R>
DEVICE void join_parts(const reduce_args &args) {
  const Team team(args.team);
  const bool has_output = team.index < args.kept.count;
  const auto *partials = static_cast<const typename R::Total *>(args.partials);
  auto total = R::identity();
#pragma unroll 1
  for (uint32_t part = team.member; has_output && part < args.parts; part += team.size) {
    total = R::combine(total, partials[team.index * args.parts + part]);
  }
  total = combine_team<R>(team, total);
  if (has_output && team.member == 0) R::write(args, team.index, total);
}

#define REDUCTION(name, T, Of)                       \
  KERNEL(name, reduce_args) { reduce<Of<T>>(args); } \
  KERNEL(name##_join, reduce_args) { join_parts<Of<T>>(args); }

FOR_BOOL(REDUCTION, All, AllOf)
FOR_BOOL(REDUCTION, Any, AnyOf)
FOR_NUMBERS(REDUCTION, ArgMax, PositionOfLargest)
FOR_BOOL(REDUCTION, ArgMax, PositionOfLargest)
FOR_NUMBERS(REDUCTION, ArgMin, PositionOfSmallest)
FOR_BOOL(REDUCTION, ArgMin, PositionOfSmallest)
FOR_NUMBERS(REDUCTION, Max, LargestOf)
FOR_NUMBERS(REDUCTION, Mean, MeanOf)
FOR_NUMBERS(REDUCTION, Min, SmallestOf)
FOR_NUMBERS(REDUCTION, Prod, ProductOf)
FOR_NUMBERS(REDUCTION, Sum, SumOf)
FOR_FLOAT(REDUCTION, Variance, VarianceOf)
