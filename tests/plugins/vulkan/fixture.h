// A Vulkan device under the validation layer, beside the CPU.
#ifndef TESTS_PLUGINS_VULKAN_FIXTURE_H_
#define TESTS_PLUGINS_VULKAN_FIXTURE_H_

#include "opdock/vulkan.h"
#include "tests/support/support.h"

namespace odtest {

class VulkanTest : public testing::Test {
 protected:
  void SetUp() override { Open(); }
  // Fails the test if the validation layer has said anything.
  void TearDown() override;

  // Replaces the context with one that has these OPDOCK_VULKAN_LIMITS.
  void Open(const char *limits = "");

  Tensor Upload(const Tensor &tensor) const;
  Tensor RunOnDevice(const char *op, const std::vector<Tensor> &inputs,
                     const Attrs &attrs = {}) const;
  od_vulkan_counters Counters() const;

  // Floats may differ by `tolerance`, relative to the larger of the value and `floor`.
  void ExpectSameAsCpu(const char *op, const std::vector<Tensor> &inputs, const Attrs &attrs = {},
                       double tolerance = 0, double floor = 0) const;

  Context context_;
  od_stream *stream_ = nullptr;
  const od_vulkan *vulkan_ = nullptr;
};

// Seeded whole numbers in [-8, 8], whose sums are exact in every dtype; or seeded bools.
Tensor SmallNumbers(od_dtype dtype, const Dims &dims);

Tensor View(const Tensor &source, int64_t first, const Dims &dims);

}  // namespace odtest

#endif  // TESTS_PLUGINS_VULKAN_FIXTURE_H_
