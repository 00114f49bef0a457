// The child of a process that started the driver is told so, and does not hang.
#include "tests/plugins/child.h"
#include "tests/plugins/gpu_common/device_fixture.h"

namespace odtest {
namespace {

using Forks = DeviceTest;

TEST_F(Forks, AChildCannotOpenTheDeviceAnew) {
  ASSERT_TRUE(Agrees("Neg", {Random({3})}));
  const Context unopened = NewContext();
  EXPECT_TRUE(HoldsInChild([&] {
    od_stream *stream = nullptr;
    return Fails(od_context_stream(unopened.get(), stream_->device->name, &stream), OD_UNAVAILABLE,
                 {"forked"});
  }));
  EXPECT_TRUE(HoldsInChild([] {
    try {
      NewContext();
    } catch (const std::exception &error) {
      return strstr(error.what(), "forked") != nullptr;
    }
    return false;
  }));
  EXPECT_TRUE(Agrees("Neg", {Random({3})}));
}

}  // namespace
}  // namespace odtest
