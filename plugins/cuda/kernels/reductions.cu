// Reductions over any set of axes, and running sums. The order of the operations depends on the
// shape and the device alone, so results repeat from run to run.
//
// A reducer says what a `Total` starts as, how an element becomes one, how two combine, and how
// the last is written. The 16-bit floats use the reducers of float.
#include "plugins/cuda/kernels/team.cuh"

template <typename T>
DEVICE void write_as(const reduce_args &args, uint32_t output, T value) {
  if constexpr (kIsFloat<T>) {
    if (args.output_dtype == OD_FLOAT16) static_cast<float16 *>(args.output)[output] = value;
    if (args.output_dtype == OD_BFLOAT16) static_cast<bfloat16 *>(args.output)[output] = value;
    if (args.output_dtype != OD_FLOAT32) return;
  }
  static_cast<T *>(args.output)[output] = value;
}

template <typename T, typename Sum = T>
struct Reducer {
  using Total = Sum;
  static DEVICE Total lift(const reduce_args &, uint32_t /*output*/, uint32_t /*position*/, T x) {
    return x;
  }
  static DEVICE void write(const reduce_args &args, uint32_t output, Total total) {
    write_as<T>(args, output, total);
  }
};

template <typename T, typename Sum = T>
struct SumOf : Reducer<T, Sum> {
  static DEVICE Sum identity() { return 0; }
  static DEVICE Sum combine(Sum x, Sum y) { return wrapping(x) + wrapping(y); }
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
    write_as(args, output, total / float(args.reduced.count));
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
    if (args.output_dtype == OD_INT64) return write_as<uint64_t>(args, output, best.position);
    if (args.output_dtype == OD_INT32) return write_as<uint32_t>(args, output, best.position);
    write_as<uint16_t>(args, output, best.position);
  }
};

template <typename T>
using PositionOfLargest = PositionOf<T, true>;
template <typename T>
using PositionOfSmallest = PositionOf<T, false>;

// Folds this thread's share of the loads [begin, end) into `totals`. A load takes kWidth elements:
// one for each of several outputs, or neighbouring positions of a single one.
template <typename R, typename Element, int kWidth, int kOutputs>
DEVICE void fold(const reduce_args &args, const Team &team, uint32_t output, uint32_t begin,
                 uint32_t end, Pack<typename R::Total, kOutputs> &totals) {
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
template <typename R, typename Element, int kOutputs>
DEVICE void reduce_outputs(const reduce_args &args) {
  static_assert(sizeof(typename R::Total) <= REDUCE_MAX_TOTAL_BYTES, "partials would not fit");
  const Team team(args.team);
  const uint32_t output = team.index * kOutputs;
  const bool has_output = output < args.kept.count;
  auto totals = repeat<kOutputs>(R::identity());
  if (has_output) {
    if constexpr (kOutputs == 1)
      fold<R, Element, QUAD>(args, team, output, 0, args.reduced_quads, totals);
    fold<R, Element, kOutputs>(args, team, output, args.reduced_quads * QUAD, args.reduced.count,
                               totals);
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

template <typename R, typename Element>
DEVICE void reduce(const reduce_args &args) {
  if (args.has_kept_quads) {
    reduce_outputs<R, Element, QUAD>(args);
  } else {
    reduce_outputs<R, Element, 1>(args);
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

#define FIRST_PASS(name, T, Of) \
  KERNEL(name, reduce_args) { reduce<Of<Wide<T>>, T>(args); }
#define REDUCTION(name, T, Of) \
  FIRST_PASS(name, T, Of)      \
  KERNEL(name##_join, reduce_args) { join_parts<Of<T>>(args); }

// The parts of 16-bit floats are joined by the function for float32.
#define FLOAT_REDUCTION(op, Of) REDUCTION(op##_float32, float, Of) FOR_NARROW(FIRST_PASS, op, Of)
#define NUMBER_REDUCTION(op, Of) FLOAT_REDUCTION(op, Of) FOR_INTEGERS(REDUCTION, op, Of)

FOR_BOOL(REDUCTION, All, AllOf)
FOR_BOOL(REDUCTION, Any, AnyOf)
NUMBER_REDUCTION(ArgMax, PositionOfLargest)
FOR_BOOL(REDUCTION, ArgMax, PositionOfLargest)
NUMBER_REDUCTION(ArgMin, PositionOfSmallest)
FOR_BOOL(REDUCTION, ArgMin, PositionOfSmallest)
NUMBER_REDUCTION(Max, LargestOf)
NUMBER_REDUCTION(Mean, MeanOf)
NUMBER_REDUCTION(Min, SmallestOf)
NUMBER_REDUCTION(Prod, ProductOf)
NUMBER_REDUCTION(Sum, SumOf)
FLOAT_REDUCTION(Variance, VarianceOf)

// Each member of a line's team sums one run of it. Then it goes through that run again, starting
// from the totals of the members before it.
template <typename T>
DEVICE void running_sums(const scan_args &args) {
  using Total = typename Traits<Wide<T>>::Wrapping;
  __shared__ Total totals[BLOCK_THREADS];
  const gpu_scan_plan &plan = args.plan;
  const Team team(args.team);
  const uint32_t run = (plan.length + team.size - 1) / team.size, begin = team.member * run;
  const uint32_t end = team.index < plan.lines ? smaller(begin + run, plan.length) : 0;
  const uint32_t first =
      team.index / plan.inner * plan.length * plan.inner + team.index % plan.inner;
  const auto index = [&](uint32_t i) {
    return first + (plan.is_reversed ? plan.length - 1 - i : i) * plan.inner;
  };
  const T *input = static_cast<const T *>(args.input);
  Total total = 0;
  for (uint32_t i = begin; i < end; i++) total += Wide<T>(input[index(i)]);
  totals[threadIdx.x] = total;
  __syncthreads();
  total = 0;
  for (uint32_t back = team.member; back > 0; back--)
    total += totals[threadIdx.x - back * team.stride];
  for (uint32_t i = begin; i < end; i++) {
    const Total before = total;
    total += Wide<T>(input[index(i)]);
    static_cast<T *>(args.output)[index(i)] = Wide<T>(plan.is_exclusive ? before : total);
  }
}

#define SCAN(name, T, scan) \
  KERNEL(name, scan_args) { scan<T>(args); }

FOR_NUMBERS(SCAN, Cumsum, running_sums)
