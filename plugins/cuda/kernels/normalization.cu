// Softmax, LogSoftmax, and the parts of FusedBatchNorm that are not reductions.
#include "plugins/cuda/kernels/map.cuh"
#include "plugins/cuda/kernels/team.cuh"

// A team takes a row, and reads it three times, the later ones from the cache. Subtracting the
// largest element keeps exp from overflowing, and a NaN spreads through the sum.
template <int kWidth, bool kTakesLog>
DEVICE void softmax_rows(const softmax_args &args) {
  const Team team(args.team);
  const bool has_row = team.index < args.rows;
  const uint32_t row_start = has_row ? team.index * args.columns : 0;
  const auto for_each_pack = [&](auto visit) {
    for (uint32_t i = team.member * kWidth; has_row && i < args.columns; i += team.size * kWidth) {
      visit(load_pack<kWidth>(args.input + row_start + i), row_start + i);
    }
  };
  float largest = -INFINITY;
  for_each_pack([&](Pack<float, kWidth> pack, uint32_t) {
    for (const float x : pack.at) largest = fmaxf(largest, x);
  });
  largest = team.combine(largest, [](float x, float y) { return fmaxf(x, y); });
  float sum = 0;
  for_each_pack([&](Pack<float, kWidth> pack, uint32_t) {
    for (const float x : pack.at) sum += expf(x - largest);
  });
  sum = team.combine(sum, [](float x, float y) { return x + y; });
  const float term = kTakesLog ? logf(sum) : 1 / sum;
  for_each_pack([&](Pack<float, kWidth> pack, uint32_t position) {
    for (float &x : pack.at) x = kTakesLog ? x - largest - term : expf(x - largest) * term;
    store_pack(args.output + position, pack);
  });
}

template <bool kTakesLog>
DEVICE void softmax(const softmax_args &args) {
  if (args.has_quads) {
    softmax_rows<QUAD, kTakesLog>(args);
  } else {
    softmax_rows<1, kTakesLog>(args);
  }
}

KERNEL(Softmax_float32, softmax_args) { softmax<false>(args); }
KERNEL(LogSoftmax_float32, softmax_args) { softmax<true>(args); }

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

KERNEL(FusedBatchNorm_apply, map_args) {
  map<float, float, float, float, float>(args, [](float x, float mean, float factor, float offset) {
    return (x - mean) * factor + offset;
  });
}
