// Attention across the blocks of its online softmax. tests/sdk/python has ONNX's reference for it.
#include <cmath>

#include "tests/plugins/cpu/levels.h"

namespace odtest {
namespace {

using Attention = LevelTest;
INSTANTIATE_AT_LEVELS(Attention);

struct Problem {
  Array query, key, value, mask, bias;
  bool is_causal = false;
  double mask_value = -kInfinity;
};

// The definition, with a scale of one, for one head of keys and values.
Array Attend(const Problem &p) {
  const int64_t heads = p.query.dims[1], queries = p.query.dims[2], depth = p.query.dims[3];
  const int64_t keys = p.key.dims[2], width = p.value.dims[3];
  Array y(p.query.dtype, {1, heads, queries, width});
  for (int64_t row = 0; row < heads * queries; row++) {
    std::vector<double> scores(keys);
    for (int64_t j = 0; j < keys; j++) {
      const Dims at = {0, row / queries, row % queries, j};
      scores[j] = p.bias.At(at);
      for (int64_t k = 0; k < depth; k++)
        scores[j] += p.query.values[row * depth + k] * p.key.values[j * depth + k];
      if (p.mask.At(at) == 0 || (p.is_causal && j > at[2])) scores[j] = p.mask_value;
    }
    const double largest = *std::max_element(scores.begin(), scores.end());
    double total = 0;
    for (double &score : scores) total += score = std::exp(score - largest);
    for (int64_t i = 0; i < keys * width; i++)
      y.values[row * width + i % width] += scores[i / width] / total * p.value.values[i];
  }
  return y;
}

TEST_P(Attention, MatchesItsDefinition) {
  constexpr int64_t kQueries = 70, kKeys = 150;
  const Dims shapes[] = {{}, {kKeys}, {kQueries, 1}, {2, kQueries, kKeys}};
  for (int turn = 0; turn < 8; turn++) {
    const od_dtype dtype = kFloating[turn % 3];
    const int64_t depth = turn % 2 ? 18 : 5;
    Problem p = {Random(dtype, {1, 2, kQueries, depth}, -1, 1),
                 Random(dtype, {1, 1, kKeys, depth}, -1, 1),
                 Random(dtype, {1, 1, kKeys, depth + 3}),
                 Random(OD_BOOL, shapes[turn % 4]),
                 Random(dtype, shapes[(turn + turn / 4 + 1) % 4]),
                 turn % 3 == 1,
                 turn < 6 ? -kInfinity : -1};
    p.mask.values[0] = 1;
    // Some queries then see nothing until a later block, in which the largest score leaps.
    if (p.bias.dims == Dims{kKeys})
      std::fill_n(p.bias.values.begin(), 80, turn < 4 ? -kInfinity : -200);
    const Attrs attrs = {od_attr_float("scale", 1), od_attr_bool("is_causal", p.is_causal),
                         od_attr_float("mask_value", p.mask_value)};
    EXPECT_TRUE(IsClose(Compute("std.Attention", {p.query, p.key, p.value, p.mask, p.bias}, attrs),
                        Attend(p), dtype == OD_FLOAT32 ? 64 : 1, 0.25))
        << turn;
  }
}

}  // namespace
}  // namespace odtest
