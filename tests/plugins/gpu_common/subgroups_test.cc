// The kernels whose work depends on the size of a subgroup, or that use cooperative matrices.
// `./dev lavapipe` runs these at several sizes, and names each in OPDOCK_TEST_SUBGROUP_SIZE.
#include "opdock/vulkan.h"
#include "tests/plugins/gpu_common/device_fixture.h"

namespace odtest {
namespace {

using Subgroups = DeviceTest;

TEST_F(Subgroups, AreAsTheEnvironmentSays) {
  const char *size = getenv("OPDOCK_TEST_SUBGROUP_SIZE");
  if (!size) GTEST_SKIP();
  const auto *vulkan = static_cast<const od_vulkan *>(
      od_stream_extension(stream_, OD_VULKAN_EXTENSION, OD_VULKAN_REVISION));
  // Those of lavapipe work only in subgroups of eight.
  EXPECT_EQ(!!(vulkan->features & OD_VULKAN_COOPERATIVE_MATRIX), vulkan->subgroup_size == 8);
  EXPECT_EQ(std::to_string(vulkan->subgroup_size), size);
}

TEST_F(Subgroups, ShareLongRows) {
  const Tensor x = Random({3, 2500});
  EXPECT_TRUE(Agrees("Sum", {x, Axes({1})}, {}, 1e-4));
  EXPECT_TRUE(Agrees("Softmax", {x}));
  EXPECT_TRUE(Agrees("std.LayerNorm", {x, nullptr, nullptr}));
}

TEST_F(Subgroups, ShareATileOfFloat16) {
  const Dims steps = {1, 2, 1, 1};
  EXPECT_TRUE(
      Agrees("MatMul", {Whole({68, 300}, OD_FLOAT16), Whole({300, 132}, OD_FLOAT16)}, {}, 0));
  EXPECT_TRUE(Agrees("Conv2D",
                     {Whole({1, 19, 17, 3}, OD_FLOAT16), Whole({7, 2, 3, 65}, OD_FLOAT16)},
                     {ListAttr("strides", steps), od_attr_string("padding", "SAME")}, 0));
}

}  // namespace
}  // namespace odtest
