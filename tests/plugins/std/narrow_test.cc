// Cast and the layout ops on narrow dtypes. The expected bits are those of the OCP's float8 and
// microscaling specifications.
#include <cmath>

#include "tests/plugins/std/fixture.h"

namespace odtest {
namespace {

using testing::ElementsAre;

Tensor Cast(const Tensor &x, od_dtype dtype) {
  return Output("Cast", {x}, {od_attr_type("DstT", dtype)});
}

std::vector<uint8_t> Bits(od_dtype dtype, const std::vector<float> &values) {
  return Values<uint8_t>(Cast(Floats({static_cast<int64_t>(values.size())}, values), dtype));
}

TEST(NarrowCast, RoundsToNearestEven) {
  EXPECT_THAT(
      Bits(OD_FLOAT8_E4M3FN, {1, 1.0625, 1.1875, -448, 464, 465, kInf, 0x1p-9, 0x1p-10, -0.0}),
      ElementsAre(0x38, 0x38, 0x3a, 0xfe, 0x7e, 0x7f, 0x7f, 0x01, 0x00, 0x80));
  EXPECT_THAT(Bits(OD_FLOAT8_E5M2, {1, 57344, 61440, -kInf, 0x1p-16, kNan}),
              ElementsAre(0x3c, 0x7b, 0x7c, 0xfc, 0x01, 0x7e));
  EXPECT_THAT(Bits(OD_FLOAT8_E8M0FNU, {1, 1.49, 3, 0x1p-127, 0, -1}),
              ElementsAre(127, 127, 129, 0, 255, 255));
  EXPECT_THAT(Bits(OD_FLOAT4_E2M1FN, {0.5, 0.75, 2.5, -100, 5}), ElementsAre(0x21, 0xf4, 0x06));
}

TEST(NarrowCast, EveryValueSurvivesFloat32) {
  std::vector<uint8_t> bytes(256);
  for (size_t i = 0; i < bytes.size(); i++) bytes[i] = static_cast<uint8_t>(i);
  for (const od_dtype dtype :
       {OD_FLOAT8_E4M3FN, OD_FLOAT8_E5M2, OD_FLOAT8_E8M0FNU, OD_FLOAT4_E2M1FN, OD_INT4, OD_UINT4}) {
    const Tensor wide =
        Cast(MakeTensor(dtype, {od_dtype_is_packed(dtype) ? 512 : 256}, bytes), OD_FLOAT32);
    const std::vector<uint8_t> back = Values<uint8_t>(Cast(wide, dtype));
    const std::vector<float> values = Values<float>(wide);
    for (size_t i = 0; i < bytes.size(); i++) {
      EXPECT_TRUE(back[i] == bytes[i] || std::isnan(values[i])) << od_dtype_name(dtype) << " " << i;
    }
  }
}

TEST(NarrowCast, IntegersKeepTheirLowBits) {
  const Tensor x = Cast(Vector({-8, 7, 9, -1, 19}), OD_INT4);
  EXPECT_THAT(Values<uint8_t>(x), ElementsAre(0x78, 0xf9, 0x03));
  EXPECT_EQ(Text(Cast(x, OD_INT32)), "[5] -8 7 -7 -1 3");
}

TEST(NarrowLayout, PackedTensorsAreReshapedAndFloat8OnesMoved) {
  EXPECT_EQ(Text(Cast(Output("Reshape", {Cast(Iota({6}), OD_UINT4), Vector({2, 3})}), OD_INT32)),
            "[2,3] 1 2 3 4 5 6");
  const Tensor x = Cast(Iota({2, 3}), OD_FLOAT8_E4M3FN);
  EXPECT_EQ(Text(Cast(Output("Transpose", {x, Vector({1, 0})}), OD_INT32)), "[3,2] 1 4 2 5 3 6");
  EXPECT_EQ(Text(Cast(Output("ConcatV2", {x, x, Scalar(0)}), OD_INT32)),
            "[4,3] 1 2 3 4 5 6 1 2 3 4 5 6");
}

}  // namespace
}  // namespace odtest
