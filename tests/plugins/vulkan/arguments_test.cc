// What is particular to Vulkan about strided, optional and mutable arguments.
#include <numeric>

#include "tests/plugins/gpu_common/views.h"
#include "tests/plugins/vulkan/fixture.h"

namespace odtest {
namespace {

using testing::ElementsAre;

class VulkanArguments : public VulkanTest {
 protected:
  od_status Accumulate(const Tensor &a, const Tensor &b, const Tensor &x, float step) {
    return TryRun(context_, "AccumulatePair", {a, b, x, Floats({}, {step})}, {}, nullptr, stream_,
                  OD_NO_FALLBACK);
  }

  static std::vector<float> Counting(size_t count) {
    std::vector<float> values(count);
    std::iota(values.begin(), values.end(), 0);
    return values;
  }
};

TEST_F(VulkanArguments, AWrittenInputIsOrderedBetweenItsReaders) {
  const Tensor a = Upload(Floats({2}, {1, 2})), b = Upload(Floats({2}, {3, 4}));
  const Tensor before = RunOnDevice("Neg", {a});
  const od_vulkan_counters start = Counters();
  ASSERT_OK(Accumulate(a, b, nullptr, 10));
  const Tensor after = RunOnDevice("Neg", {a});
  EXPECT_EQ(Counters().barriers - start.barriers, 2);
  ASSERT_OK(Accumulate(a, b, after, 1));
  EXPECT_THAT(Values<float>(before), ElementsAre(-1, -2));
  EXPECT_THAT(Values<float>(after), ElementsAre(-11, -12));
  EXPECT_THAT(Values<float>(b), ElementsAre(-19, -19));
}

TEST_F(VulkanArguments, InterleavedWrittenViewsKeepEachOthersWrites) {
  // With few groups, the changes are merged in several dispatches.
  for (const char *limits : {"alignment=256", "alignment=256,groups=4"}) {
    Open(limits);
    for (const uint64_t first : {0, 1}) {
      std::vector<float> values = Counting(1000);
      const Tensor whole = Upload(Floats({1000}, values));
      ASSERT_OK(Accumulate(StridedView(whole, OD_FLOAT32, 4 * first, {200}, {5}),
                           StridedView(whole, OD_FLOAT32, 12, {200}, {5}), nullptr, 0.5));
      for (size_t i = 0; i < values.size(); i += 5) {
        values[i + first] += 0.5;
        values[i + 3] -= 0.5;
      }
      EXPECT_EQ(Values<float>(whole), values) << limits;
    }
  }
}

TEST_F(VulkanArguments, AViewBeyondTheBindingRangeIsGatheredWithoutAWait) {
  Open("alignment=256,range=1024");
  const Tensor whole = Upload(Floats({3000}, Counting(3000)));
  const od_vulkan_counters start = Counters();
  const Tensor dense = Dense(StridedView(whole, OD_FLOAT32, 4, {30, 50}, {2, 60}), stream_);
  EXPECT_EQ(Counters().submits, start.submits);
  EXPECT_GT(Counters().dispatches, start.dispatches + 1);
  std::vector<float> wanted;
  for (int row = 0; row < 30; row++) {
    for (int column = 0; column < 50; column++)
      wanted.push_back(static_cast<float>(1 + 2 * row + 60 * column));
  }
  EXPECT_EQ(Values<float>(dense), wanted);
}

TEST_F(VulkanArguments, ADeviceThatCannotRunTheShadersGathersThroughTheHost) {
  Open("features=0");
  const Tensor whole = Upload(Floats({4}, {1, 2, 3, 4}));
  EXPECT_THAT(Values<float>(Dense(StridedView(whole, OD_FLOAT32, 4, {2}, {2}), stream_)),
              ElementsAre(2, 4));
}

}  // namespace
}  // namespace odtest
