#include "tests/plugins/vulkan/fixture.h"

#include <cmath>
#include <random>

#include "opdock/sdk/dims.h"
#include "opdock/sdk/elements.h"

namespace odtest {

void VulkanTest::Open(const char *limits) {
  setenv("OPDOCK_VULKAN_VALIDATE", "1", 1);
  setenv("OPDOCK_VULKAN_STAGING", "1", 1);
  setenv("OPDOCK_VULKAN_LIMITS", limits, 1);
  stream_ = nullptr;
  context_ = MakeContext({"plugins/std/std.so", "plugins/cpu/cpu.so", "plugins/vulkan/vulkan.so",
                          "tests/plugins/vulkan/third_party.so"});
  Require(od_context_stream(context_.get(), OD_DEVICE_VULKAN, &stream_));
  vulkan_ = static_cast<const od_vulkan *>(
      od_stream_extension(stream_, OD_VULKAN_EXTENSION, OD_VULKAN_REVISION));
}

void VulkanTest::TearDown() { EXPECT_OK(od_stream_synchronize(stream_)); }

Tensor VulkanTest::Upload(const Tensor &tensor) const {
  od_tensor *moved;
  Require(od_tensor_move_to(tensor.get(), stream_, &moved));
  return Own(moved);
}

Tensor VulkanTest::RunOnDevice(const char *op, const std::vector<Tensor> &inputs,
                               const Attrs &attrs) const {
  return RunOp(context_, op, inputs, attrs, stream_, OD_NO_FALLBACK);
}

od_vulkan_counters VulkanTest::Counters() const {
  od_vulkan_counters counters = {sizeof counters};
  vulkan_->read_counters(stream_, &counters);
  return counters;
}

void VulkanTest::ExpectSameAsCpu(const char *op, const std::vector<Tensor> &inputs,
                                 const Attrs &attrs, double tolerance, double floor) const {
  SCOPED_TRACE(std::string(op) + " of " + od_dtype_name(inputs[0]->dtype) +
               od_shape_format(od_tensor_shape(inputs[0].get())).text);
  const Tensor expected = OnHost(RunOp(context_, op, inputs, attrs));
  const Tensor actual = OnHost(RunOnDevice(op, inputs, attrs));
  ASSERT_EQ(DimsOf(actual), DimsOf(expected));
  if (expected->dtype == OD_INT64) {
    ASSERT_EQ(Values<int64_t>(actual), Values<int64_t>(expected));
  }
  for (int64_t i = 0; i < expected->count; i++) {
    const double want = od_tensor_real(expected.get(), i), got = od_tensor_real(actual.get(), i);
    if (got == want || (std::isnan(got) && std::isnan(want))) continue;
    ASSERT_TRUE(std::isfinite(want)) << "element " << i << " is " << got << ", not " << want;
    ASSERT_NEAR(got, want, tolerance * std::max(std::abs(want), floor)) << "element " << i;
  }
}

Tensor SmallNumbers(od_dtype dtype, const Dims &dims) {
  od_tensor *tensor;
  Require(od_tensor_allocate(nullptr, dtype, ShapeOf(dims), &tensor));
  std::minstd_rand random(static_cast<uint32_t>(tensor->count + tensor->rank));
  for (int64_t i = 0; i < tensor->count; i++) {
    const int value = static_cast<int>(random() % 17) - 8;
    if (dtype == OD_FLOAT32) {
      od_tensor_set_real(tensor, i, value);
    } else if (dtype == OD_BOOL) {
      static_cast<uint8_t *>(tensor->data)[i] = value > 0;
    } else {
      od_tensor_set_int(tensor, i, value);
    }
  }
  return Own(tensor);
}

Tensor View(const Tensor &source, int64_t first, const Dims &dims) {
  od_tensor *view;
  Require(od_tensor_view(source.get(), first, ShapeOf(dims), &view));
  return Own(view);
}

}  // namespace odtest
