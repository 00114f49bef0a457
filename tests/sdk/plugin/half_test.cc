#include "opdock/sdk/half.h"

#include <gtest/gtest.h>

#include <cmath>

namespace {

struct Format {
  int mantissa_bits;
  int bias;
  float (*widen)(uint16_t);
  uint16_t (*narrow)(float);

  uint16_t Infinity() const { return (2 * bias + 1) << mantissa_bits; }

  // From the definition of the format. The bits of infinity give the next power of two.
  double Value(int bits) const {
    const int exponent = bits >> mantissa_bits, mantissa = bits & ((1 << mantissa_bits) - 1);
    return std::ldexp(mantissa + (exponent ? 1 << mantissa_bits : 0),
                      std::max(exponent, 1) - bias - mantissa_bits);
  }
};

class HalfTest : public testing::TestWithParam<Format> {};

TEST_P(HalfTest, EveryFiniteValueWidensExactlyAndComesBack) {
  const Format format = GetParam();
  for (uint16_t bits = 0; bits < format.Infinity(); bits++) {
    ASSERT_EQ(format.widen(bits), format.Value(bits));
    ASSERT_EQ(format.narrow(format.widen(bits)), bits);
    ASSERT_EQ(format.narrow(-format.widen(bits)), bits | 0x8000);
    ASSERT_EQ(format.widen(bits | 0x8000), -format.Value(bits));
  }
}

TEST_P(HalfTest, EveryTieGoesToTheEvenNeighbour) {
  const Format format = GetParam();
  for (int bits = 0; bits < format.Infinity(); bits++) {
    const auto tie = static_cast<float>((format.Value(bits) + format.Value(bits + 1)) / 2);
    ASSERT_EQ(format.narrow(tie), bits + bits % 2);
    ASSERT_EQ(format.narrow(std::nextafter(tie, 0.0F)), bits);
    ASSERT_EQ(format.narrow(std::nextafter(tie, INFINITY)), bits + 1);
  }
}

TEST_P(HalfTest, InfinityAndNanStayThemselves) {
  const Format format = GetParam();
  EXPECT_EQ(format.widen(format.narrow(-INFINITY)), -INFINITY);
  for (const uint32_t nan : {0x7f800001U, 0x7fc00000U, 0xffffffffU}) {
    EXPECT_TRUE(std::isnan(format.widen(format.narrow(od_float_from_bits(nan)))));
  }
}

INSTANTIATE_TEST_SUITE_P(Formats, HalfTest,
                         testing::Values(Format{10, 15, od_float16_to_float, od_float16_from_float},
                                         Format{7, 127, od_bfloat16_to_float,
                                                od_bfloat16_from_float}),
                         [](const auto &info) { return info.index == 0 ? "float16" : "bfloat16"; });

}  // namespace
