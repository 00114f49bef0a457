// What must come out exactly on a device, however it computes.
#include "tests/plugins/gpu_common/exactness.h"

#include <cfloat>
#include <cmath>
#include <numeric>

#include "tests/plugins/gpu_common/device_fixture.h"

namespace odtest {
namespace {

using Exactness = DeviceTest;

TEST_F(Exactness, Convolutions) {
  EXPECT_TRUE(HoldsForSeeds(ConvolutionIsExact, 120, context_, stream_));
}

TEST_F(Exactness, MatMul) { EXPECT_TRUE(HoldsForSeeds(MatMulIsExact, 40, context_, stream_)); }

TEST_F(Exactness, Epilogues) {
  EXPECT_TRUE(HoldsForSeeds(EpilogueIsExact, 100, context_, stream_));
}

// The CPU's division and square root round correctly, so a tolerance of zero asks for that.
class Division : public DeviceTest {
 protected:
  static Tensor AnyFloats(int64_t count, uint32_t seed) {
    std::vector<uint32_t> bits(count);
    std::generate(bits.begin(), bits.end(), std::mt19937(seed));
    return MakeTensor(OD_FLOAT32, {count}, bits);
  }

  static Tensor Counting(const Dims &dims, int64_t count) {
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), 1.0F);
    return Floats(dims, values);
  }
};

TEST_F(Division, QuotientsRoundCorrectly) {
  const std::vector<float> edges = {0,       -0.0F,        1,         3,        -2, FLT_MAX,
                                    FLT_MIN, FLT_TRUE_MIN, 0x3p-149F, INFINITY, NAN};
  for (const char *op : {"RealDiv", "DivNoNan"}) {
    EXPECT_TRUE(Agrees(op, {Counting({300, 1}, 300), Counting({300}, 300)}, {}, 0));
    EXPECT_TRUE(Agrees(op, {AnyFloats(100000, 1), AnyFloats(100000, 2)}, {}, 0));
    EXPECT_TRUE(Agrees(op, {Floats({11, 1}, edges), Floats({11}, edges)}, {}, 0));
  }
  EXPECT_TRUE(Agrees("Reciprocal", {AnyFloats(50000, 3)}, {}, 0));
}

TEST_F(Division, SquareRootsRoundCorrectly) {
  EXPECT_TRUE(Agrees("Sqrt", {AnyFloats(100000, 4)}, {}, 0));
  EXPECT_TRUE(Agrees("Sqrt", {Counting({70000}, 70000)}, {}, 0));
}

TEST_F(Division, TheMeanOfEqualIntegersIsThatInteger) {
  for (int32_t count = 1; count < 100; count++) {
    const Tensor x = RunOp(context_, "Tile", {Counting({1, 1, 1, 9}, 9), Axes({1, 1, count, 1})});
    const Dims window = {1, 1, count, 1};
    EXPECT_TRUE(Agrees("Mean", {x, Axes({2})}, {}, 0));
    EXPECT_TRUE(Agrees("AvgPool", {x},
                       {ListAttr("ksize", window), ListAttr("strides", window),
                        od_attr_string("padding", "VALID")},
                       0));
  }
}

}  // namespace
}  // namespace odtest
