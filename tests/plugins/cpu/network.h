// Builds a graph, and runs it both with optimisation on and as it is written.
#ifndef TESTS_PLUGINS_CPU_NETWORK_H_
#define TESTS_PLUGINS_CPU_NETWORK_H_

#include <cmath>

#include "tests/plugins/cpu/levels.h"

namespace odtest {

inline constexpr int64_t kOpen = OD_UNKNOWN_DIM;

inline std::vector<std::string> OpsOf(const Session &session) {
  std::vector<std::string> ops(od_session_step_count(session.get()));
  for (size_t i = 0; i < ops.size(); i++)
    ops[i] = od_session_step(session.get(), static_cast<int64_t>(i))->op;
  return ops;
}

// Finite elements may differ by a share of the largest; the others must be the same.
inline testing::AssertionResult Matches(const Tensor &got, const Tensor &want) {
  if (DimsOf(got) != DimsOf(want)) return testing::AssertionFailure() << "the shapes differ";
  const std::vector<float> a = Values<float>(got), b = Values<float>(want);
  float largest = 1;
  for (const float value : b)
    largest = std::isfinite(value) ? std::max(largest, std::abs(value)) : largest;
  for (size_t i = 0; i < a.size(); i++) {
    if (a[i] == b[i] || std::abs(a[i] - b[i]) <= 2e-5F * largest ||
        (std::isnan(a[i]) && std::isnan(b[i])))
      continue;
    return testing::AssertionFailure() << "element " << i << " is " << a[i] << ", not " << b[i];
  }
  return testing::AssertionSuccess();
}

// Builds a graph, in which only the batch is of unknown size.
class Network {
 public:
  Network(const Context &context, uint32_t seed) : graph(context), random_(seed) {}

  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  Tensor Random(const Dims &dims, float low = -1, float high = 1) {
    std::vector<float> values(CountOf(dims));
    for (float &value : values) value = std::uniform_real_distribution<float>(low, high)(random_);
    return Floats(dims, values);
  }

  od_output Op(const char *op, const Outputs &inputs, const Attrs &attrs = {}) {
    return graph.Add(Name(), op, inputs, attrs);
  }

  od_output Const(const Tensor &value) { return graph.Const(Name(), value); }
  od_output Scalar(float value) { return Const(Floats({}, {value})); }
  od_output Integers(const Dims &dims, const std::vector<int32_t> &values) {
    return Const(Ints(dims, values));
  }

  od_output Feed(const Dims &dims) {
    feed_dims.push_back(dims);
    return feeds.emplace_back(graph.Placeholder(Name(), dims));
  }

  // One in four is fed.
  od_output Weights(const Dims &dims, float low, float high) {
    return low < 0 && CountOf(dims) < 64 && Below(4) == 0 ? Feed(dims)
                                                          : Const(Random(dims, low, high));
  }

  Dims DimsOfOutput(od_output x) const {
    od_tensor_spec spec;
    Require(od_graph_infer(graph.get(), x, &spec));
    return {spec.shape.dims, spec.shape.dims + spec.shape.rank};
  }

  od_output Convolve(const char *op, od_output x, const Dims &filter, int64_t stride,
                     const char *padding) {
    const float bound = std::sqrt(2.0F / static_cast<float>(filter[0] * filter[1] * filter[2]));
    const Dims strides = {1, stride, stride, 1};
    return Op(op, {x, Weights(filter, -bound, bound)},
              {IntsAttr("strides", strides), od_attr_string("padding", padding)});
  }

  od_output BatchNorm(od_output x, int64_t channels) {
    return Op("FusedBatchNormV3",
              {x, Weights({channels}, 0.5, 1), Weights({channels}, -1, 1),
               Const(Random({channels})), Weights({channels}, 0.5, 2)},
              {od_attr_bool("is_training", false)});
  }

  od_output AlongRows(const char *op, od_output x) {
    return Op(op, {x, Integers({1}, {-1})}, {od_attr_bool("keep_dims", true)});
  }

  od_output LayerNorm(od_output x, int64_t channels) {
    const od_output mean = AlongRows("Mean", x);
    const od_output variance =
        AlongRows("Mean", Op("SquaredDifference", {x, Op("StopGradient", {mean})}));
    const od_output factor = Op(
        "Mul", {Op("Rsqrt", {Op("AddV2", {variance, Scalar(0.1F)})}), Weights({channels}, 0.5, 1)});
    return Op("Sub", {Op("Mul", {x, factor}), Op("Mul", {mean, factor})});
  }

  od_output Gelu(od_output x) {
    const od_output half = Op("Mul", {Scalar(0.5F), x});
    return Op("Mul", {half, Op("AddV2",
                               {Scalar(1), Op("Erf", {Op("RealDiv", {x, Scalar(1.4142135F)})})})});
  }

  // Runs both ways at each batch size, and returns the fused session.
  Session Compare(const Outputs &fetches,
                  const std::function<void(std::vector<Tensor> *)> &change = {}) {
    Session fused(graph, feeds, fetches);
    const Session plain(graph, feeds, fetches, {.flags = OD_SESSION_NO_OPTIMIZATION});
    for (const int64_t batch : {1, 3, 1}) {
      std::vector<Tensor> inputs;
      for (Dims dims : feed_dims) {
        // An input after the first may be broadcast over the batch.
        if (!dims.empty() && dims[0] == kOpen) dims[0] = inputs.empty() || Below(2) ? batch : 1;
        inputs.push_back(Random(dims));
      }
      if (change) change(&inputs);
      const std::vector<Tensor> got = fused.Run(inputs), want = plain.Run(inputs);
      for (size_t i = 0; i < got.size(); i++) {
        EXPECT_TRUE(Matches(got[i], want[i]))
            << "fetch " << i << " of " << testing::PrintToString(OpsOf(fused));
      }
    }
    return fused;
  }

  Graph graph;
  Outputs feeds;
  std::vector<Dims> feed_dims;

 private:
  std::string Name() {
    return "n" + std::to_string(od_graph_operation_count(graph.get())) + "_" +
           std::to_string(names_++);
  }

  std::mt19937 random_;
  int names_ = 0;
};

}  // namespace odtest

#endif  // TESTS_PLUGINS_CPU_NETWORK_H_
