// The 16-bit floats: how they round, and that sums are kept in float32.
#include <cmath>

#include "tests/plugins/gpu_common/device_fixture.h"

namespace odtest {
namespace {

using Narrow = DeviceTest;

constexpr od_dtype kNarrow[] = {OD_FLOAT16, OD_BFLOAT16};

TEST_F(Narrow, EveryValueWidensAndEveryTieRoundsToEven) {
  std::vector<uint16_t> bits(1 << 16);
  for (size_t i = 0; i < bits.size(); i++) bits[i] = static_cast<uint16_t>(i);
  for (od_dtype dtype : kNarrow) {
    const Tensor all = MakeTensor(dtype, {1 << 16}, bits);
    EXPECT_TRUE(Agrees("Cast", {all}, {od_attr_type("DstT", OD_FLOAT32)}, 0));
    const std::vector<float> values = Reals(all);
    std::vector<float> ties = {65519.996F, 65520, 3.4e38F};
    for (size_t i = 1; i < values.size(); i++) {
      const float tie = values[i - 1] / 2 + values[i] / 2;
      ties.insert(ties.end(), {std::nextafter(tie, 0.0F), tie, std::nextafter(tie, 2 * tie)});
    }
    for (bool truncates : {false, true}) {
      EXPECT_TRUE(Agrees("Cast", {Floats({static_cast<int64_t>(ties.size())}, ties)},
                         {od_attr_type("DstT", dtype), od_attr_bool("Truncate", truncates)}, 0));
    }
  }
}

// A sum in either dtype would stop growing at 2,048, and one in float16 would overflow on the way.
TEST_F(Narrow, LongSumsAreKeptInFloat32) {
  constexpr int64_t kCount = 1 << 14;
  for (od_dtype dtype : kNarrow) {
    const auto filled = [&](const Dims &dims, float value) {
      return As(dtype, Floats(dims, std::vector<float>(kCount, value)));
    };
    const auto last = [&](const char *op, const std::vector<Tensor> &inputs,
                          const Attrs &attrs = {}) {
      return Reals(RunOp(context_, op, inputs, attrs, stream_, OD_NO_FALLBACK)).back();
    };
    const Dims whole = {1, 128, 128, 1}, ones = {1, 1, 1, 1};
    const Attrs valid = {od_attr_string("padding", "VALID"), ListAttr("strides", ones)};
    EXPECT_EQ(last("Sum", {filled({kCount}, 1), Axes({0})}), kCount);
    EXPECT_EQ(last("Mean", {filled({kCount}, 1024), Axes({0})}), 1024);
    EXPECT_EQ(last("Cumsum", {filled({kCount}, 1), Ints({}, {0})}), kCount);
    EXPECT_EQ(last("Softmax", {filled({kCount}, 3)}), 1.0F / kCount);
    EXPECT_EQ(
        last("AvgPool", {filled(whole, 1024)}, {valid[0], valid[1], ListAttr("ksize", whole)}),
        1024);
    std::vector<float> cancelling(kCount, 64);
    std::fill(cancelling.begin() + kCount / 2, cancelling.end() - 1, -64);
    EXPECT_EQ(last("MatMul", {As(dtype, Floats({1, kCount}, cancelling)), filled({kCount, 1}, 1)}),
              128);
    EXPECT_EQ(
        last("Conv2D", {As(dtype, Floats(whole, cancelling)), filled({128, 128, 1, 1}, 1)}, valid),
        128);
  }
}

TEST_F(Narrow, OneOpOfEachKind) {
  for (od_dtype dtype : kNarrow) {
    const Tensor x = Random({2, 5, 7, 12}, dtype),
                 variance = RunOp(context_, "Square", {Random({12})});
    EXPECT_TRUE(Agrees("Tanh", {Random({1031}, dtype)}));
    EXPECT_TRUE(Agrees("FloorDiv", {x, Random({7, 1}, dtype)}, {}, 0));
    EXPECT_TRUE(Agrees("SelectV2", {Random({12}, OD_BOOL), x, Random({}, dtype)}, {}, 0));
    EXPECT_TRUE(Agrees("ArgMax", {x, Ints({}, {2})}));
    EXPECT_TRUE(Agrees("LogSoftmax", {x}));
    EXPECT_TRUE(Agrees("ResizeBilinear", {x, Axes({3, 9})}));
    EXPECT_TRUE(Agrees("FusedBatchNormV3", {x, Random({12}), Random({12}), Random({12}), variance},
                       {}, 1e-4));
  }
}

}  // namespace
}  // namespace odtest
