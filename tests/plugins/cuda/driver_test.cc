// The test driver is worth something only if its guards fire.
#include <array>
#include <csignal>
#include <numeric>

#include "tests/plugins/cuda/fixture.h"

namespace odtest {
namespace {

using Size = std::array<uint32_t, 3>;
constexpr int kCount = 64;

class DriverTest : public CudaTest {
 protected:
  void SetUp() override {
    CudaTest::SetUp();
    const std::string image = ReadFile("tests/plugins/cuda/mistakes.fatbin");
    Require(cuda_->load_module(stream_, image.data(), image.size(), &module_));
  }

  Tensor Counting(int32_t first) {
    std::vector<int32_t> values(kCount);
    std::iota(values.begin(), values.end(), first);
    return OnDevice(Ints({kCount}, values));
  }

  od_status Launch(const char *name, const Tensor &tensor, int32_t number, Size grid = {1, 1, 1},
                   Size block = {kCount, 1, 1}, uint32_t shared_bytes = 0) {
    od_cuda_function *function = nullptr;
    OD_TRY(cuda_->find_function(stream_, module_, name, &function));
    void *address = cuda_->address(tensor->span);
    void *arguments[] = {&address, &number};
    const od_cuda_launch launch = {sizeof launch,
                                   shared_bytes,
                                   {grid[0], grid[1], grid[2]},
                                   {block[0], block[1], block[2]},
                                   arguments};
    return cuda_->launch(stream_, function, &launch);
  }

  // Runs `action` with the signals' default handling, whatever a sanitizer has installed.
  static void Unhandled(const std::function<void()> &action) {
    for (const int number : {SIGSEGV, SIGILL}) (void)signal(number, SIG_DFL);
    action();
  }

  od_cuda_module *module_ = nullptr;
};

using DriverDeathTest = DriverTest;

TEST_F(DriverDeathTest, TheHostCannotTouchDeviceMemory) {
  const Tensor tensor = Counting(0);
  ASSERT_OK(od_stream_synchronize(stream_));
  auto *element = static_cast<volatile int32_t *>(cuda_->address(tensor->span));
  EXPECT_EXIT(Unhandled([&] { *element = 1; }), testing::KilledBySignal(SIGSEGV), "");
}

TEST_F(DriverDeathTest, AKernelCannotStoreMisalignedOrPastAnAllocation) {
  // A forked child may not use its parent's device, so each child runs the test from the start.
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const Tensor tensor = Counting(0);
  od_memory_stats stats = {sizeof stats};
  od_stream_memory_stats(stream_, &stats);
  const auto store_at = [&](uint64_t offset) {
    Unhandled([&] {
      Require(Launch("store_at", tensor, static_cast<int32_t>(offset)));
      Require(od_stream_synchronize(stream_));
    });
  };
  EXPECT_EXIT(store_at(2), testing::KilledBySignal(SIGILL), "");
  EXPECT_EXIT(store_at(stats.reserved_bytes - tensor->span.offset),
              testing::KilledBySignal(SIGSEGV), "");
}

TEST_F(DriverTest, WorkWaitsForASynchronization) {
  const Tensor tensor = Counting(7);
  const auto native = static_cast<CUstream>(cuda_->native_stream(stream_));
  const auto address = reinterpret_cast<CUdeviceptr>(cuda_->address(tensor->span));
  int32_t first = 0;
  EXPECT_EQ(cuMemcpyDtoHAsync(&first, address, 4, native), CUDA_ERROR_INVALID_CONTEXT);
  ASSERT_EQ(cuCtxPushCurrent(static_cast<CUcontext>(cuda_->native_context(stream_))), CUDA_SUCCESS);
  EXPECT_EQ(cuMemcpyDtoHAsync(&first, address, 4, native), CUDA_SUCCESS);
  EXPECT_EQ(first, 0);
  EXPECT_EQ(cuStreamSynchronize(native), CUDA_SUCCESS);
  EXPECT_EQ(first, 7);
  EXPECT_EQ(cuCtxPopCurrent(nullptr), CUDA_SUCCESS);
}

TEST_F(DriverTest, AMissingBarrierGivesAWrongResult) {
  const Tensor right = Counting(100), wrong = Counting(200);
  ASSERT_OK(Launch("reverse", right, true));
  ASSERT_OK(Launch("reverse", wrong, false));
  EXPECT_EQ(Values<int32_t>(right)[0], 100 + kCount - 1);
  EXPECT_NE(Values<int32_t>(wrong)[0], 200 + kCount - 1);
}

TEST_F(DriverTest, AShuffleFromAnAbsentLaneLosesTheDevice) {
  const Tensor tensor = Counting(0);
  ASSERT_OK(Launch("swap_pairs", tensor, kCount));
  EXPECT_EQ(Values<int32_t>(tensor)[40], 41);
  ASSERT_OK(Launch("swap_pairs", tensor, 3));
  EXPECT_FAILS(od_stream_synchronize(stream_), OD_INTERNAL, "shuffle");
}

TEST_F(DriverTest, LaunchLimitsHold) {
  const Tensor tensor = Counting(0);
  const Size one = {1, 1, 1};
  for (const Size grid : {Size{0, 1, 1}, {1u << 31, 1, 1}, {1, 65536, 1}, {1, 1, 65536}}) {
    EXPECT_FAILS(Launch("store_at", tensor, 0, grid), OD_INVALID_ARGUMENT, "cuLaunchKernel");
  }
  for (const Size block : {Size{1, 0, 1}, {1025, 1, 1}, {33, 32, 1}, {1, 1, 65}}) {
    EXPECT_FAILS(Launch("store_at", tensor, 0, one, block), OD_INVALID_ARGUMENT, "cuLaunchKernel");
  }
  EXPECT_FAILS(Launch("reverse", tensor, 1, one, {kCount + 1, 1, 1}), OD_INVALID_ARGUMENT);
  EXPECT_OK(Launch("store_at", tensor, 0, one, {16, 1, 64}, 48 << 10));
  EXPECT_OK(od_stream_synchronize(stream_));
}

TEST_F(DriverTest, MoreThan48KiBOfSharedMemoryNeedsTheFunctionToOptIn) {
  constexpr int kStaticBytes = kCount * 4, kDefault = (48 << 10) - kStaticBytes;
  constexpr int kMost = (227 << 10) - kStaticBytes;
  const Tensor tensor = Counting(0);
  od_cuda_function *found = nullptr;
  ASSERT_OK(cuda_->find_function(stream_, module_, "reverse", &found));
  const auto function = reinterpret_cast<CUfunction>(found);
  void *address = cuda_->address(tensor->span);
  int32_t has_barrier = 1;
  void *arguments[] = {&address, &has_barrier};
  const auto launch = [&](unsigned bytes) {
    return cuLaunchKernel(function, 1, 1, 1, kCount, 1, 1, bytes,
                          static_cast<CUstream>(cuda_->native_stream(stream_)), arguments, nullptr);
  };
  const auto opt_in = [&](int bytes) {
    return cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, bytes);
  };
  ASSERT_EQ(cuCtxPushCurrent(static_cast<CUcontext>(cuda_->native_context(stream_))), CUDA_SUCCESS);
  EXPECT_EQ(launch(kDefault), CUDA_SUCCESS);
  EXPECT_EQ(launch(kDefault + 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(opt_in(kMost + 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(opt_in(kMost), CUDA_SUCCESS);
  EXPECT_EQ(launch(kMost), CUDA_SUCCESS);
  EXPECT_EQ(launch(kMost + 1), CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(cuCtxPopCurrent(nullptr), CUDA_SUCCESS);
}

TEST_F(DriverTest, ThePluginOptsInToSharedMemoryUpToTheDevicesLimit) {
  const Size one = {1, 1, 1};
  const Tensor tensor = Counting(7);
  ASSERT_EQ(cuda_->max_shared_bytes, 227 << 10);
  for (const uint32_t bytes : {48 << 10, 227 << 10, 100 << 10}) {
    ASSERT_OK(
        Launch("through_shared", tensor, static_cast<int32_t>(bytes / 4 - 1), one, one, bytes));
  }
  EXPECT_EQ(Values<int32_t>(tensor)[0], 10);
  EXPECT_FAILS(Launch("through_shared", tensor, 0, one, one, (227 << 10) + 1), OD_INVALID_ARGUMENT,
               "232449 bytes of dynamic shared memory", "at most 232448");
  // The function's static memory counts towards both limits.
  EXPECT_OK(Launch("reverse", tensor, 1, one, {kCount, 1, 1}, 48 << 10));
  EXPECT_FAILS(Launch("reverse", tensor, 1, one, {kCount, 1, 1}, 227 << 10), OD_INVALID_ARGUMENT,
               "256 of static");
  EXPECT_TRUE(Works(stream_));
}

TEST_F(DriverDeathTest, AKernelCannotRunOffItsDynamicSharedMemory) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  const auto overrun = [&] {
    Require(Launch("through_shared", Counting(0), 256, {1, 1, 1}, {1, 1, 1}, 1024));
    Require(od_stream_synchronize(stream_));
  };
  EXPECT_EXIT(Unhandled(overrun), testing::KilledBySignal(SIGSEGV), "");
}

TEST_F(DriverTest, ANameMustBeInTheLoadedFatbin) {
  // The driver can run the first, but it is another module's.
  for (const char *name : {"checked_root", "store"}) {
    EXPECT_FAILS(Launch(name, Counting(0), 0), OD_NOT_FOUND, name);
  }
}

}  // namespace
}  // namespace odtest
