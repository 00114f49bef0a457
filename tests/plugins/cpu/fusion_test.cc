// Sessions with optimisation on, against the same graphs run as they are written.
#include <cmath>

#include "tests/plugins/cpu/network.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::Contains;
using testing::ElementsAre;

od_output RandomProduct(Network &net, od_output x, const Dims &dims) {
  const int64_t channels = dims[3], outputs = Dims{1, 3, 16, 20, 40}[net.Below(5)];
  const int64_t size = 1 + 2 * net.Below(2), stride = 1 + (net.Below(3) == 0);
  const float bound = 1 / std::sqrt(static_cast<float>(channels));
  const char *padding = "SAME";
  if (net.Below(3) == 0) {
    x = net.Op("Pad", {x, net.Integers({4, 2},
                                       {0, 0, 1, 1, static_cast<int32_t>(net.Below(2)), 2, 0, 0})});
    padding = "VALID";
  }
  const Dims padded = net.DimsOfOutput(x);
  const auto height = static_cast<int32_t>(padded[1]), width = static_cast<int32_t>(padded[2]);
  switch (net.Below(6)) {
    case 0:
      return net.Convolve("DepthwiseConv2dNative", x, {size, size, channels, channels < 8 ? 2 : 1},
                          stride, padding);
    case 1:
      return net.Op("BatchMatMulV2", {x, net.Weights({outputs, channels}, -bound, bound)},
                    {od_attr_bool("adj_y", true)});
    case 2:
      return net.Op("Einsum",
                    {x, net.Weights({width, channels, 2, outputs}, -bound / 2, bound / 2)},
                    {od_attr_string("equation", "abcd,cdef->abef")});
    case 3:
      x = net.Op("Reshape", {x, net.Integers({2}, {-1, static_cast<int32_t>(channels)})});
      x = net.Op("MatMul", {x, net.Weights({channels, outputs}, -bound, bound)});
      return net.Op("Reshape",
                    {x, net.Integers({4}, {-1, height, width, static_cast<int32_t>(outputs)})});
    default:
      const int64_t groups = channels % 4 == 0 && outputs % 2 == 0 && net.Below(4) == 0 ? 2 : 1;
      return net.Convolve("Conv2D", x, {size, size, channels / groups, outputs}, stride, padding);
  }
}

// Something that can be combined with a tensor of these dims.
od_output RandomOperand(Network &net, const Dims &dims, const Outputs &earlier) {
  const od_output other = earlier[net.Below(static_cast<int64_t>(earlier.size()))];
  if (net.DimsOfOutput(other) == dims) return other;
  const Dims choices[] = {{},
                          {dims[3]},
                          {1, 1, 1, dims[3]},
                          {dims[2], dims[3]},
                          {dims[1], 1, 1},
                          {dims[1], 1, dims[3]}};
  return net.Below(4) == 0 ? net.Feed(dims) : net.Weights(choices[net.Below(6)], -1, 1);
}

od_output RandomLayer(Network &net, const Outputs &earlier) {
  static const char *const unary[] = {"Relu", "Relu6",     "Tanh", "Sigmoid",  "Neg",
                                      "Abs",  "LeakyRelu", "Elu",  "Identity", "Softmax"};
  static const char *const binary[] = {"AddV2", "AddV2", "Add", "Sub", "Mul", "Maximum", "Minimum"};
  const od_output x = earlier.back();
  const Dims dims = net.DimsOfOutput(x);
  switch (net.Below(14)) {
    case 0:
    case 1:
    case 2:
      return RandomProduct(net, x, dims);
    case 3:
      return net.BatchNorm(x, dims[3]);
    case 4:
      return net.Op("BiasAdd", {x, net.Weights({dims[3]}, -1, 1)});
    case 5:
      return net.Below(2) ? net.LayerNorm(x, dims[3]) : net.Gelu(x);
    case 6:
      return net.Op("Sub", {x, net.AlongRows(net.Below(2) ? "Max" : "Mean", x)});
    case 7:
      return net.Below(2) ? net.Op("RealDiv", {x, net.Weights({dims[3]}, 1, 2)})
                          : net.Op("Pow", {net.Op("Tanh", {x}), net.Scalar(3)});
    case 8:
    case 9:
    case 10:
      return net.Op(unary[net.Below(net.Below(2) ? 2 : 10)], {x});
    default:
      const od_output other = RandomOperand(net, dims, earlier);
      return net.Op(binary[net.Below(7)], net.Below(2) ? Outputs{x, other} : Outputs{other, x});
  }
}

class Fusions : public LevelTest {};

TEST_P(Fusions, RandomGraphsGiveWhatTheyDoAsWritten) {
  const char *asked = getenv("OPDOCK_TEST_GRAPHS");
  const int64_t count = asked                                  ? strtol(asked, nullptr, 10)
                        : GetParam() == Level::kAvx512Emulated ? 40
                                                               : 200;
  const Context threaded = MakeLevelContext(GetParam(), 3);
  int64_t groups = 0;
  for (uint32_t seed = 0; seed < count && !HasFailure(); seed++) {
    SCOPED_TRACE("seed " + std::to_string(seed));
    Network net(seed % 2 ? threaded : context_, seed);
    Outputs layers = {net.Feed(
        {kOpen, 1 + net.Below(13), 1 + net.Below(13), Dims{1, 3, 8, 17, 72}[net.Below(5)]})};
    Outputs fetches;
    for (int i = 0; i < 12; i++) {
      layers.push_back(RandomLayer(net, layers));
      if (i == 11 || net.Below(8) == 0) fetches.push_back(layers.back());
    }
    if (net.Below(6) == 0) {
      net.feeds.push_back(layers[1 + net.Below(6)]);
      net.feed_dims.push_back(net.DimsOfOutput(net.feeds.back()));
    }
    for (const std::string &op : OpsOf(net.Compare(fetches)))
      groups += op.find('+') != std::string::npos;
  }
  EXPECT_GT(groups, count);
}

TEST_P(Fusions, EachLayerOfAnExportedBlockIsOneStep) {
  Network net(context_, 1);
  const od_output x = net.Feed({kOpen, 5, 6, 24});
  od_output y = net.Op("Pad", {x, net.Integers({4, 2}, {0, 0, 1, 1, 1, 1, 0, 0})});
  y = net.Op("Identity", {net.Convolve("Conv2D", y, {3, 3, 24, 24}, 1, "VALID")});
  const auto terms = [&] { return net.Const(net.Random({24}, 0.5, 1)); };
  y = net.Op("FusedBatchNormV3", {y, terms(), terms(), terms(), terms()},
             {od_attr_bool("is_training", false)});
  y = net.Op("Relu6", {net.Op("AddV2", {x, y})});
  const Session session = net.Compare({net.Gelu(net.LayerNorm(y, 24))});
  EXPECT_THAT(OpsOf(session),
              ElementsAre("Pad+Conv2D+FusedBatchNormV3+AddV2+Relu6", "std.LayerNorm", "std.Gelu"));
}

// The filter is several panels wide, so that writing one would spoil what the next reads.
TEST_P(Fusions, AResidualIsOverwrittenOnlyIfNothingElseReadsIt) {
  for (int other_reader = 0; other_reader < 4; other_reader++) {
    Network net(context_, 1);
    const od_output x = net.Feed({kOpen, 5, 6, 136}), residual = net.Op("Neg", {x});
    const od_output view = net.Op("Reshape", {residual, net.Integers({4}, {-1, 5, 6, 136})});
    const od_output source = Outputs{x, residual, view, x}[other_reader];
    const od_output y = net.Convolve("Conv2D", source, {1, 1, 136, 136}, 1, "VALID");
    Outputs fetches = {net.Op("AddV2", {y, residual})};
    if (other_reader == 3) fetches.push_back(residual);
    net.Compare(fetches);
  }
}

TEST_P(Fusions, APointwiseAndADepthwiseConvolutionAreOneStep) {
  for (uint32_t seed = 0; seed < 12; seed++) {
    Network net(MakeLevelContext(GetParam(), 1 + seed % 3), seed);
    const int64_t channels = seed % 2 ? 300 : 21, size = seed % 4 == 3 ? 5 : 3;
    const auto layer = [&](const char *op, od_output x, const Dims &filter, int64_t stride,
                           const char *padding) {
      const Dims strides = {1, stride, stride, 1};
      x = net.Op(op, {x, net.Const(net.Random(filter))},
                 {IntsAttr("strides", strides), od_attr_string("padding", padding)});
      return net.Op("Relu6", {net.Op("BiasAdd", {x, net.Const(net.Random({channels}))})});
    };
    od_output y = layer("Conv2D", net.Feed({kOpen, 1 + net.Below(22), 3 + net.Below(30), 3}),
                        {1, 1, 3, channels}, 1, "SAME");
    const bool is_padded = net.Below(2);
    if (is_padded) y = net.Op("Pad", {y, net.Integers({4, 2}, {0, 0, 6, 1, 0, 2, 0, 0})});
    y = layer("DepthwiseConv2dNative", y, {size, size, channels, 1}, 1 + net.Below(4),
              is_padded ? "VALID" : "SAME");
    EXPECT_THAT(OpsOf(net.Compare({y})), testing::SizeIs(1)) << "seed " << seed;
  }
}

TEST_P(Fusions, ChainsTakeLongRowsAndBroadcastMasks) {
  for (const int64_t length : {1, 33, 1500, 70000}) {
    Network net(context_, 3);
    const od_output masked =
        net.Op("AddV2", {net.Feed({kOpen, 2, 2, length}), net.Feed({kOpen, 1, 1, length})});
    const od_output power = net.Op("Exp", {net.Op("Sub", {masked, net.AlongRows("Max", masked)})});
    const od_output share = net.Op("RealDiv", {power, net.AlongRows("Sum", power)});
    const Session session =
        net.Compare({net.Op("Mul", {share, net.Scalar(static_cast<float>(length))})});
    if (length == 1) continue;
    EXPECT_THAT(OpsOf(session), ElementsAre("AddV2+Max+Sub+Exp+Sum+RealDiv+Mul"));
  }
}

TEST_P(Fusions, FoldingKeepsInfinitiesSignedZerosAndRounding) {
  const struct {
    float x;
    std::vector<std::pair<const char *, float>> steps;
    float wanted;
  } cases[] = {{1, {{"AddV2", -2}, {"Mul", INFINITY}}, -INFINITY},
               {INFINITY, {{"Mul", 1e-30F}, {"Mul", 1e-30F}}, INFINITY},
               {2.4F, {{"AddV2", 0x1.8p23F}, {"Sub", 0x1.8p23F}}, 2},
               {0, {{"Mul", -1}}, -0.0F}};
  for (const auto &[x, steps, wanted] : cases) {
    Network net(context_, 4);
    od_output y =
        net.Op("MatMul", {net.Feed({1, 1}), net.Const(Floats({1, 64}, std::vector<float>(64, 1)))});
    for (const auto &[op, term] : steps) y = net.Op(op, {y, net.Scalar(term)});
    const float got =
        Values<float>(Session(net.graph, net.feeds, {y}).Run({Floats({1, 1}, {x})})[0])[63];
    EXPECT_TRUE(got == wanted && std::signbit(got) == std::signbit(wanted))
        << got << ", not " << wanted;
  }
}

TEST_P(Fusions, ADeclaredWidthAloneGetsNoVectors) {
  Network net(context_, 5);
  const od_output y =
      net.Op("Relu", {net.Op("MatMul", {net.Feed({0, 0}), net.Feed({0, 1 << 24})})});
  EXPECT_THAT(OpsOf(Session(net.graph, net.feeds, {y})), ElementsAre("MatMul", "Relu"));
}

TEST_P(Fusions, AGroupOnABranchRunsOnlyIfThatIsTaken) {
  Network net(context_, 6);
  const Outputs feeds = {net.Feed({2}), net.graph.Placeholder("taken", {}, OD_BOOL)};
  const od_output otherwise = net.Op("Switch", feeds), taken = {otherwise.operation, 1};
  const od_output doubled =
      net.Op("Mul", {net.Op("Neg", {feeds[0]}), net.Op("AddV2", {taken, taken})});
  const Session session(net.graph, feeds, {net.Op("Merge", {doubled, otherwise})});
  EXPECT_THAT(OpsOf(session), testing::SizeIs(1));
  const auto run = [&](uint8_t truth) {
    return Values<float>(
        session.Run({Floats({2}, {1, 3}), MakeTensor<uint8_t>(OD_BOOL, {}, {truth})})[0]);
  };
  EXPECT_THAT(run(true), ElementsAre(-2, -18));
  EXPECT_THAT(run(false), ElementsAre(1, 3));
}

TEST_P(Fusions, AThirdPartysKernelIsNotBypassed) {
  const auto zeros = [](od_compute *call) { return call->host->tensor_zero(call->outputs[0]); };
  ASSERT_OK(AddKernel(context_, "Relu", zeros, {.priority = OD_PRIORITY_DEFAULT}));
  Network net(context_, 5);
  const od_output y = net.Op("MatMul", {net.Feed({kOpen, 9}), net.Const(net.Random({9, 20}))});
  EXPECT_THAT(OpsOf(net.Compare({net.Op("Neg", {net.Op("Relu", {y})})})), Contains("Relu"));
}

INSTANTIATE_TEST_SUITE_P(, Fusions, testing::Values(VECTOR_LEVELS), LevelName);

}  // namespace
}  // namespace odtest
