// No submit holds more work than a driver's watchdog allows.
#include "tests/plugins/vulkan/fixture.h"

namespace odtest {
namespace {

class VulkanSubmits : public VulkanTest {
 protected:
  template <typename Work>
  uint64_t SubmitsOf(Work work) {
    Require(od_stream_synchronize(stream_));
    const uint64_t before = Counters().submits;
    work();
    Require(od_stream_synchronize(stream_));
    return Counters().submits - before;
  }
};

// The product has 16 tiles, each of 64 * 64 * 256 multiplications.
TEST_F(VulkanSubmits, ACostlyDispatchIsSplit) {
  const Tensor x = SmallNumbers(OD_FLOAT32, {256, 256});
  const auto multiply = [&] { ExpectSameAsCpu("MatMul", {x, x}); };
  EXPECT_LE(SubmitsOf(multiply), 2);
  Open("cost=1000000");
  EXPECT_GE(SubmitsOf(multiply), 16);
}

TEST_F(VulkanSubmits, CheapDispatchesShareASubmitUntilTheirCostsAddUp) {
  Open("cost=50000000");
  const Tensor x = Upload(SmallNumbers(OD_FLOAT32, {128, 128}));
  const uint64_t submits = SubmitsOf([&] {
    for (int i = 0; i < 60; i++) RunOnDevice("MatMul", {x, x});
  });
  EXPECT_GE(submits, 10);
  EXPECT_LE(submits, 20);
}

TEST_F(VulkanSubmits, PartsCoverEveryAxisOfADispatch) {
  for (const char *limits :
       {"cost=1", "groups=5,cost=300000", "groups=5,cost=1500000", "groups=5,cost=9000000"}) {
    SCOPED_TRACE(limits);
    Open(limits);
    const Tensor x = SmallNumbers(OD_FLOAT32, {101, 131});
    ExpectSameAsCpu("AddV2", {x, x});
    ExpectSameAsCpu("Transpose", {x, Ints({2}, {1, 0})});
    ExpectSameAsCpu("Sum", {x, Ints({}, {1})});
  }
}

TEST_F(VulkanSubmits, AnotherPluginsDispatchIsSplitThoughItStatesNoCost) {
  Open("cost=1");
  const Tensor x = Upload(Floats({640}, std::vector<float>(640, 3)));
  Tensor y;
  EXPECT_GE(SubmitsOf([&] { y = RunOnDevice("Monomial", {x}); }), 10);
  EXPECT_THAT(Values<float>(y), testing::Each(9));
}

TEST_F(VulkanSubmits, LongCopiesAndFillsAreSplit) {
  Open("cost=100000");
  const Tensor host = SmallNumbers(OD_INT32, {10001});
  const Tensor x = Upload(host), y = RunOnDevice("Neg", {x});
  EXPECT_GE(SubmitsOf([&] { Require(od_tensor_copy_elements(y.get(), 0, x.get(), 0, x->count)); }),
            10);
  EXPECT_EQ(Values<int32_t>(y), Values<int32_t>(host));
  EXPECT_THAT(Values<int32_t>(RunOnDevice("ZerosLike", {x})), testing::Each(0));
}

}  // namespace
}  // namespace odtest
