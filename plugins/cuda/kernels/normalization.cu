// Softmax, the norms of rows, and the parts of FusedBatchNorm that are not reductions.
#include "plugins/cuda/kernels/map.cuh"
#include "plugins/cuda/kernels/team.cuh"

// A thread's share of its team's row. Its first packs stay in registers, so memory is read only
// once unless the row is longer than a block can hold.
template <typename T, int kWidth>
struct RowShare {
  static constexpr int kHeld = kWidth == 1 ? 1 : REDUCE_LOADS_IN_FLIGHT;
  const Team team;
  const uint32_t columns, step, start;
  const T *const input;
  T *const output;
  Pack<T, kWidth> held[kHeld] = {};

  DEVICE explicit RowShare(const row_args &args)
      : team(args.team),
        columns(team.index < args.rows ? args.columns : 0),
        step(team.size * kWidth),
        start(team.member * kWidth),
        input(static_cast<const T *>(args.input) + team.index * columns),
        output(static_cast<T *>(args.output) + team.index * columns) {
#pragma unroll
    for (int i = 0; i < kHeld; i++) {
      if (start + i * step < columns) held[i] = load_pack<kWidth>(input + start + i * step);
    }
  }

  template <typename Visit>
  DEVICE void for_each_pack(Visit visit) const {
#pragma unroll
    for (int i = 0; i < kHeld; i++) {
      if (start + i * step < columns) visit(converted<float>(held[i]), start + i * step);
    }
#pragma unroll 1
    for (uint32_t column = start + kHeld * step; column < columns; column += step)
      visit(load_wide<kWidth>(input + column), column);
  }

  // Combines `term` of each element of the whole row. Every thread of the block must call it.
  template <typename Term, typename Combine>
  DEVICE float reduce(float total, Term term, Combine combine) const {
    for_each_pack([&](const Pack<float, kWidth> &pack, uint32_t) {
      for (const float x : pack.at) total = combine(total, term(x));
    });
    return team.combine(total, combine);
  }

  template <typename Term>
  DEVICE float sum(Term term) const {
    return reduce(0, term, [](float x, float y) { return x + y; });
  }
};

// Subtracting the largest element keeps exp from overflowing, and a NaN spreads through the sum.
template <typename T, int kWidth>
DEVICE void normalize(const softmax_args &args) {
  const RowShare<T, kWidth> row(args.matrix);
  const float largest = row.reduce(
      -INFINITY, [](float x) { return x; }, [](float x, float y) { return fmaxf(x, y); });
  const float sum = row.sum([&](float x) { return expf(x - largest); });
  const float term = args.takes_log ? logf(sum) : 1 / sum;
  row.for_each_pack([&](Pack<float, kWidth> pack, uint32_t column) {
    for (float &x : pack.at) x = args.takes_log ? x - largest - term : expf(x - largest) * term;
    store_pack(row.output + column, converted<T>(pack));
  });
}

// The variance comes from the deviations, so a large mean does not cancel it.
template <typename T, int kWidth>
DEVICE void normalize(const row_norm_args &args) {
  const RowShare<T, kWidth> row(args.matrix);
  const float count = float(args.matrix.columns);
  const float mean = args.means ? row.sum([](float x) { return x; }) / count : 0;
  const float variance = row.sum([&](float x) { return (x - mean) * (x - mean); }) / count;
  const float factor = 1 / sqrtf(variance + args.epsilon);
  if (args.means && row.team.member == 0 && row.team.index < args.matrix.rows) {
    args.means[row.team.index] = mean;
    args.inverse_deviations[row.team.index] = factor;
  }
  row.for_each_pack([&](Pack<float, kWidth> pack, uint32_t column) {
    const auto vector = [&](const void *given, float otherwise) {
      return given ? load_wide<kWidth>(static_cast<const T *>(given) + column)
                   : repeat<kWidth>(otherwise);
    };
    const auto scale = vector(args.scale, 1), bias = vector(args.bias, -0.0f);
    for (int i = 0; i < kWidth; i++)
      pack.at[i] = multiply_add((pack.at[i] - mean) * factor, scale.at[i], bias.at[i]);
    store_pack(row.output + column, converted<T>(pack));
  });
}

#define BY_ROWS(name, T, Arguments)                                                             \
  KERNEL(name, Arguments) {                                                                     \
    args.matrix.has_packs ? normalize<T, PACK_BYTES / sizeof(T)>(args) : normalize<T, 1>(args); \
  }

FOR_FLOAT(BY_ROWS, Softmax, softmax_args)
FOR_FLOAT(BY_ROWS, RowNorm, row_norm_args)

// Returns the value that the channel is normalised with.
DEVICE float write_statistic(const batch_statistics_args &args, const batch_statistic &statistic,
                             uint32_t channel) {
  const float used = statistic.used[channel], fresh = used * statistic.correction;
  statistic.running[channel] =
      statistic.old ? (1 - args.new_weight) * statistic.old[channel] + args.new_weight * fresh
                    : fresh;
  statistic.reserved[channel] = args.is_batch_empty ? 0 : used;
  return used;
}

KERNEL(FusedBatchNorm_statistics, batch_statistics_args) {
  const uint32_t channel = thread_index();
  if (channel == 0 && args.unused) *args.unused = 0;
  if (channel >= args.channels) return;
  write_statistic(args, args.mean, channel);
  const float variance = write_statistic(args, args.variance, channel);
  args.factors[channel] = args.scale[channel] / sqrtf(variance + args.epsilon);
}

#define APPLY(name, T, expression)                                                           \
  KERNEL(name, map_args) {                                                                   \
    map<T, T, float, float, float>(                                                          \
        args, [](float x, float mean, float factor, float offset) { return (expression); }); \
  }

FOR_FLOAT(APPLY, FusedBatchNorm_apply, (x - mean) * factor + offset)
