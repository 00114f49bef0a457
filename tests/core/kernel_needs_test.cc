// What a kernel may declare that it needs or takes: alignment, compute capability, strides,
// workspace.
#include "tests/core/lazy_device.h"
#include "tests/support/graphs.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::ElementsAre;

Tensor View(const Tensor &source, int64_t first, int64_t count) {
  od_tensor *view = nullptr;
  Require(od_tensor_view(source.get(), first, ShapeOf({count}), &view));
  return Own(view);
}

class KernelNeeds : public testing::Test {
 protected:
  KernelNeeds() {
    AddLazyDevice(context);
    Require(od_context_stream(context.get(), "lazy", &stream));
    Require(AddOp(context, "Op", "(x: float32) -> ()"));
  }

  void AddNamedKernel(const char *name, const od_kernel_def &def) {
    Require(AddKernel(
        context, "Op",
        [this, name](od_compute *call) {
          ran.emplace_back(name);
          seen = *call->inputs[0];
          return OD_OK;
        },
        def));
  }

  // Every other element of 1 to 5, on the device.
  Tensor StridedOnDevice() {
    od_tensor *made = nullptr;
    Require(od_tensor_move_to(Floats({5}, {1, 2, 3, 4, 5}).get(), stream, &made));
    whole = Own(made);
    const Dims dims = {3}, strides = {2};
    const od_borrowed borrowed = {.struct_size = sizeof borrowed,
                                  .dtype = OD_FLOAT32,
                                  .shape = ShapeOf(dims),
                                  .strides = strides.data(),
                                  .stream = stream,
                                  .span = whole->span};
    Require(od_tensor_borrow(&borrowed, &made));
    return Own(made);
  }

  const Context context = MakeContext({}, {.thread_count = 3});
  od_stream *stream = nullptr;
  std::vector<std::string> ran;
  od_tensor seen = {};
  Tensor whole;
};

TEST_F(KernelNeeds, AMisalignedCallGoesToTheNextKernel) {
  AddNamedKernel("aligned", {.priority = 2, .alignment = 16});
  AddNamedKernel("any", {.priority = 1});
  const Tensor buffer = Floats({8}, std::vector<float>(8));
  for (const int64_t first : {0, 1, 4, 2})
    ASSERT_OK(TryRun(context, "Op", {View(buffer, first, 2)}));
  EXPECT_THAT(ran, ElementsAre("aligned", "any", "aligned", "any"));
}

TEST_F(KernelNeeds, WithNoOtherKernelAMisalignedInputIsCopied) {
  AddNamedKernel("aligned", {.alignment = 32});
  ASSERT_OK(TryRun(context, "Op", {View(Floats({4}, {1, 2, 3, 4}), 1, 2)}));
  EXPECT_EQ(reinterpret_cast<uintptr_t>(seen.data) % 32, 0U);
}

TEST_F(KernelNeeds, AnOlderDevicePassesAKernelOver) {
  AddNamedKernel("new", {.priority = 2, .device = "lazy", .compute_capability = 80});
  const Tensor x = Floats({1}, {1});
  EXPECT_FAILS(TryRun(context, "Op", {x}, {}, nullptr, stream), OD_NOT_FOUND,
               "needs compute capability 8.0");
  AddNamedKernel("old", {.priority = 1, .device = "lazy"});
  ASSERT_OK(TryRun(context, "Op", {x}, {}, nullptr, stream));
  EXPECT_THAT(ran, ElementsAre("old"));
}

TEST_F(KernelNeeds, AStridedDeviceInputIsMadeDenseByDefault) {
  AddNamedKernel("dense", {.device = "lazy"});
  const Tensor x = StridedOnDevice();
  ASSERT_OK(TryRun(context, "Op", {x}, {}, nullptr, stream));
  EXPECT_TRUE(seen.flags & OD_TENSOR_CONTIGUOUS);
  EXPECT_THAT(Values<float>(x), ElementsAre(1, 3, 5));
}

TEST_F(KernelNeeds, AKernelMayTakeAStridedDeviceInputAsItIs) {
  AddNamedKernel("strided", {.device = "lazy", .flags = OD_KERNEL_STRIDED_DEVICE_INPUTS});
  const Tensor x = StridedOnDevice();
  ASSERT_OK(TryRun(context, "Op", {x}, {}, nullptr, stream));
  EXPECT_EQ(AddressOf(seen.span), AddressOf(whole->span));
  EXPECT_EQ(seen.strides[0], 2);
}

TEST_F(KernelNeeds, AWriteToAStridedDeviceInputLeavesItsGapsAlone) {
  Require(AddOp(context, "Clear", "(x: mut float32) -> ()"));
  Require(AddKernel(
      context, "Clear",
      [](od_compute *call) { return od_tensor_zero(const_cast<od_tensor *>(call->inputs[0])); },
      {.device = "lazy"}));
  ASSERT_OK(TryRun(context, "Clear", {StridedOnDevice()}, {}, nullptr, stream));
  EXPECT_THAT(Values<float>(whole), ElementsAre(0, 2, 0, 4, 0));
}

TEST_F(KernelNeeds, EachWorkspaceOfACallIsItsOwn) {
  od_span spans[2] = {};
  Require(AddKernel(context, "Op",
                    [&](od_compute *call) {
                      OD_TRY(od_compute_workspace(call, 100, &spans[0]));
                      return od_compute_workspace(call, 100, &spans[1]);
                    },
                    {.device = "lazy"}));
  ASSERT_OK(TryRun(context, "Op", {Floats({1}, {1})}, {}, nullptr, stream));
  EXPECT_EQ(spans[0].length, 100U);
  EXPECT_GE(std::abs(AddressOf(spans[0]) - AddressOf(spans[1])), 100);
}

TEST_F(KernelNeeds, AThreadCanLimitItsCalls) {
  std::vector<int64_t> counts;
  Require(AddKernel(context, "Op", [&](od_compute *call) {
    counts.push_back(od_compute_thread_count(call));
    return OD_OK;
  }));
  for (const int64_t limit : {2, 1, 9, 0}) {
    od_limit_threads(limit);
    ASSERT_OK(TryRun(context, "Op", {Floats({1}, {1})}));
  }
  EXPECT_THAT(counts, ElementsAre(2, 1, 3, 3));
}

}  // namespace
}  // namespace odtest
