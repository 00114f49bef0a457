// Batching, barriers, transfers, limits and faults.
#include "tests/plugins/vulkan/fixture.h"

namespace odtest {
namespace {

using testing::ElementsAre;
using VulkanDevice = VulkanTest;

TEST_F(VulkanDevice, PutsBarriersOnlyBetweenConflictingCommands) {
  const Tensor x = Upload(Floats({2}, {1, 2}));
  ASSERT_OK(od_stream_synchronize(stream_));
  const od_vulkan_counters before = Counters();
  const Tensor a = RunOnDevice("Neg", {x}), b = RunOnDevice("Square", {x});
  EXPECT_EQ(Counters().barriers, before.barriers);
  const Tensor sum = RunOnDevice("AddV2", {a, b});
  EXPECT_EQ(Counters().barriers, before.barriers + 1);
  EXPECT_EQ(Counters().submits, before.submits);
  EXPECT_THAT(Values<float>(sum), ElementsAre(0, 2));
  EXPECT_EQ(Counters().submits, before.submits + 1);
}

TEST_F(VulkanDevice, OrdersAWriteAfterTheReadOfARangeThatWasReused) {
  Tensor x = Upload(Floats({2}, {1, 2}));
  const uint64_t offset = x->span.offset;
  ASSERT_OK(od_stream_synchronize(stream_));
  const Tensor negated = RunOnDevice("Neg", {x});
  x.reset();
  const uint64_t barriers = Counters().barriers;
  x = Upload(Floats({2}, {7, 7}));
  ASSERT_EQ(x->span.offset, offset);
  EXPECT_EQ(Counters().barriers, barriers + 1);
  EXPECT_THAT(Values<float>(negated), ElementsAre(-1, -2));
}

TEST_F(VulkanDevice, RunsALongChainInFewSubmitsWithOnePipeline) {
  const Tensor one = Upload(Floats({}, {1}));
  Tensor sum = one;
  for (int i = 0; i < 2000; i++) sum = RunOnDevice("AddV2", {sum, one});
  EXPECT_THAT(Values<float>(sum), ElementsAre(2001));
  EXPECT_EQ(Counters().dispatches, 2000u);
  EXPECT_EQ(Counters().submits, 4u);
  EXPECT_EQ(Counters().pipelines, 1u);
}

TEST_F(VulkanDevice, TransfersMoreThanAllItsStagingMemory) {
  std::vector<int32_t> values(13 << 20);
  for (size_t i = 0; i < values.size(); i++) values[i] = static_cast<int32_t>(i);
  EXPECT_TRUE(Values<int32_t>(Upload(Ints({13 << 20}, values))) == values);
}

TEST_F(VulkanDevice, ZeroesSpansThatStartAndEndInsideWords) {
  for (const int64_t first : {0, 1, 3}) {
    for (const int64_t count : {1, 2, 4, 10}) {
      std::vector<uint8_t> expected(16, 1);
      const Tensor whole = Upload(MakeTensor(OD_BOOL, {16}, expected));
      ASSERT_OK(od_tensor_zero(View(whole, first, {count}).get()));
      std::fill_n(expected.begin() + first, count, 0);
      EXPECT_EQ(Values<uint8_t>(whole), expected);
    }
  }
}

TEST_F(VulkanDevice, ComputesOnViewsAtAnyOffset) {
  Open("alignment=256");
  const Tensor bools = Upload(SmallNumbers(OD_BOOL, {999}));
  const Tensor floats = Upload(SmallNumbers(OD_FLOAT32, {999}));
  for (const int64_t count : {5, 900}) {
    ExpectSameAsCpu("SelectV2",
                    {View(bools, 3, {count}), View(floats, 1, {count}), View(floats, 64, {count})});
  }
}

TEST_F(VulkanDevice, SpreadsWorkOverAllThreeAxesOfADispatch) {
  Open("groups=4");
  ExpectSameAsCpu("Neg", {SmallNumbers(OD_FLOAT32, {25001})});
  ExpectSameAsCpu("Sum", {SmallNumbers(OD_FLOAT32, {37, 600}), Ints({}, {1})});
  ExpectSameAsCpu("Transpose", {SmallNumbers(OD_FLOAT32, {130, 200}), Ints({2}, {1, 0})});
  ExpectSameAsCpu("MatMul",
                  {SmallNumbers(OD_FLOAT32, {400, 3}), SmallNumbers(OD_FLOAT32, {3, 130})});
  EXPECT_FAILS(TryRun(context_, "Neg", {SmallNumbers(OD_FLOAT32, {40000})}, {}, nullptr, stream_),
               OD_RESOURCE_EXHAUSTED, "work groups");
}

TEST_F(VulkanDevice, RefusesATensorThatItCannotBind) {
  Open("range=1024");
  ExpectSameAsCpu("Neg", {SmallNumbers(OD_FLOAT32, {256})});
  od_status status = TryRun(context_, "Abs", {SmallNumbers(OD_FLOAT32, {257})}, {}, nullptr,
                            stream_, OD_NO_FALLBACK);
  EXPECT_THAT(od_status_message(status), testing::HasSubstr("1024"));
  od_status_free(status);
}

TEST_F(VulkanDevice, RecoversFromRunningOutOfAllocations) {
  Open("allocations=3");  // The fault word, a block and a staging buffer.
  const Tensor x = Upload(Floats({1}, {3}));
  od_tensor *large = nullptr;
  EXPECT_FAILS(od_tensor_allocate(stream_, OD_FLOAT32, ShapeOf({8 << 20}), &large),
               OD_RESOURCE_EXHAUSTED, "no more allocations");
  EXPECT_THAT(Values<float>(RunOnDevice("Neg", {x})), ElementsAre(-3));
}

TEST_F(VulkanDevice, ReducesWithoutSubgroups) {
  Open("features=1");
  ASSERT_EQ(vulkan_->features, OD_VULKAN_FLOAT_CONTROLS);
  const Tensor x = SmallNumbers(OD_FLOAT32, {3, 1000});
  ExpectSameAsCpu("Sum", {x, Ints({}, {1})});
  ExpectSameAsCpu("Softmax", {x}, {}, 1e-5);
}

TEST_F(VulkanDevice, FallsBackToTheCpuWithoutFloatControls) {
  Open("features=0");
  EXPECT_THAT(Values<float>(RunOp(context_, "Neg", {Floats({1}, {3})}, {}, stream_)),
              ElementsAre(-3));
  EXPECT_EQ(Counters().dispatches, 0u);
}

TEST_F(VulkanDevice, RefusesMalformedLimits) {
  for (const char *limits : {"groups", "groups=0", "groups=-1", "alignment=3", "range=8x", "x=1"}) {
    EXPECT_THAT([&] { Open(limits); },
                testing::ThrowsMessage<std::exception>(testing::HasSubstr("OPDOCK_VULKAN_LIMITS")))
        << limits;
  }
}

TEST_F(VulkanDevice, ReportsTheFirstFaultOnceAndStaysUsable) {
  const Tensor x = Ints({2}, {6, 8});
  RunOnDevice("RealDiv", {x, Ints({2}, {2, 0})});
  RunOnDevice("Pow", {x, Ints({}, {-1})});
  EXPECT_FAILS(od_stream_synchronize(stream_), OD_INVALID_ARGUMENT, "RealDiv", "division by zero");
  RunOnDevice("Pow", {x, Ints({}, {-1})});
  EXPECT_FAILS(od_stream_synchronize(stream_), OD_INVALID_ARGUMENT, "negative power");
  for (const int64_t index : {int64_t{-1}, int64_t{2}, int64_t{1} << 32}) {
    RunOnDevice("Gather", {x, MakeTensor<int64_t>(OD_INT64, {1}, {index})});
    EXPECT_FAILS(od_stream_synchronize(stream_), OD_INVALID_ARGUMENT, "indices");
  }
  EXPECT_THAT(Values<int32_t>(RunOnDevice("RealDiv", {x, Ints({}, {2})})), ElementsAre(3, 4));
}

}  // namespace
}  // namespace odtest
