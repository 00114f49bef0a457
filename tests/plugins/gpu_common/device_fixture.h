// The suites in this folder hold for every backend. The environment says which to test:
// OPDOCK_TEST_DEVICE names the device, and OPDOCK_TEST_PLUGINS the files, separated by spaces.
#ifndef TESTS_PLUGINS_GPU_COMMON_DEVICE_FIXTURE_H_
#define TESTS_PLUGINS_GPU_COMMON_DEVICE_FIXTURE_H_

#include <random>

#include "tests/support/graphs.h"

namespace odtest {

constexpr od_dtype kFloats[] = {OD_FLOAT32, OD_FLOAT16, OD_BFLOAT16};

class DeviceTest : public testing::Test {
 protected:
  // One context serves the whole suite, because opening a device is slow.
  static void SetUpTestSuite();
  static void TearDownTestSuite();
  void TearDown() override { EXPECT_OK(od_stream_synchronize(stream_)); }

  // Floats in [-4, 4), integers in [-9, 9] without zero, or booleans.
  Tensor Random(const Dims &dims, od_dtype dtype = OD_FLOAT32);

  // Whole numbers in [-4, 4]. Their sums of products are exact in float32, in any order.
  Tensor Whole(const Dims &dims, od_dtype dtype);

  // Casts on the CPU.
  static Tensor As(od_dtype dtype, const Tensor &tensor);

  // Whether the device, without fallback, gives what the CPU's portable kernels do. Floats may
  // differ by `tolerance`, relative to the larger of 1 and the value. Unless that is zero, the
  // 16-bit ones may also differ by one rounding.
  static testing::AssertionResult Agrees(const char *op, const std::vector<Tensor> &inputs,
                                         const Attrs &attrs = {}, double tolerance = 2e-5);

  // The same for a graph, which the device must run in `step_count` steps.
  static testing::AssertionResult Agrees(const Graph &graph, const Outputs &feeds,
                                         const std::vector<Tensor> &inputs, od_output fetch,
                                         int64_t step_count);

  // Another with the same plugins.
  static Context NewContext();

  static Tensor MoveTo(const Tensor &tensor, od_stream *stream);

  static inline Context context_;
  static inline od_stream *stream_ = nullptr;

 private:
  std::mt19937 random_{1};
};

// The elements of a tensor of any floats.
std::vector<float> Reals(const Tensor &tensor);

// A vector of int32.
Tensor Axes(const std::vector<int32_t> &values);

// It borrows `values`.
od_attr ListAttr(const char *name, const Dims &values);

}  // namespace odtest

#endif  // TESTS_PLUGINS_GPU_COMMON_DEVICE_FIXTURE_H_
