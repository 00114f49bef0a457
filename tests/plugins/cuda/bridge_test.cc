// The bridges' CUDA path on the test driver, called as XLA calls it.
#include <thread>

#include "tests/plugins/cuda/framework.h"

extern "C" {
#include "sdk/frameworks/common/bridges.h"
#include "sdk/frameworks/jax/xla_api.h"
}

namespace odtest {
namespace {

using testing::ElementsAre;
using Handler = void *(*)(const xla_frame *frame);

Handler HandlerOf(const char *name) {
  static const auto *const context = new Context(MakeContext(
      {"plugins/std/std.so", "plugins/cuda/cuda.so", "tests/plugins/cuda/third_party.so"}));
  od_bridge_op *op = nullptr;
  void *handler = nullptr;
  Require(od_bridge_op_create(context->get(), name, &op));
  Require(od_bridge_xla_handler(op, true, &handler));
  // The leak checker cannot see the closure's pointer.
  static auto *const ops = new std::vector<od_bridge_op *>;
  ops->push_back(op);
  return reinterpret_cast<Handler>(handler);
}

// The frame's context is the stream itself, and an error is a status.
xla_api MakeApi() {
  xla_api api = {};
  api.create_error = [](xla_error_request *request) -> void * {
    return od_errorf(request->code, "%s", request->message);
  };
  api.get_stream = [](xla_stream_request *request) -> void * {
    request->stream = request->context;
    return nullptr;
  };
  api.get_device = [](xla_device_request *request) -> void * {
    request->ordinal = 0;
    return nullptr;
  };
  return api;
}

// Runs an op from one vector of two floats to another.
od_status Call(Handler handler, CUstream stream, void *x, void *y) {
  constexpr int32_t kFloat32 = 11;
  const int64_t size = 2;
  const xla_api api = MakeApi();
  const xla_buffer input = {{}, kFloat32, x, 1, &size}, output = {{}, kFloat32, y, 1, &size};
  const xla_buffer *const buffers[] = {&input, &output};
  const xla_frame frame = {.api = &api,
                           .context = stream,
                           .stage = XLA_STAGE_EXECUTE,
                           .arguments = {.count = 1, .items = &buffers[0]},
                           .results = {.count = 1, .items = &buffers[1]}};
  return static_cast<od_status>(handler(&frame));
}

TEST(BridgeTest, AKernelIsAllThatIsQueuedOnTheFrameworksStream) {
  Framework framework;
  const Handler negate = HandlerOf("Neg");
  CUstream stream = Framework::NewStream();
  void *x = framework.Upload({1, 2}, stream), *y = framework.Upload({0, 0}, stream);
  ASSERT_OK(Call(negate, stream, x, y));
  EXPECT_THAT(Framework::Download(y, 2, stream), ElementsAre(-1, -2));

  test_driver_begin_capture(stream);
  ASSERT_OK(Call(negate, stream, x, x));
  EXPECT_EQ(test_driver_end_capture(stream, 3), 1);
  EXPECT_THAT(Framework::Download(x, 2, stream), ElementsAre(-1, -2));
  EXPECT_EQ(cuStreamDestroy(stream), CUDA_SUCCESS);
}

TEST(BridgeTest, ADeferredErrorIsTheCallsOwn) {
  Framework framework;
  const Handler root = HandlerOf("CheckedRoot");
  CUstream stream = Framework::NewStream();
  void *bad = framework.Upload({1, -1}, stream), *good = framework.Upload({4, 9}, stream);
  void *y = framework.Upload({0, 0}, stream);
  EXPECT_FAILS(Call(root, stream, bad, y), OD_OUT_OF_RANGE, "x is negative");
  ASSERT_OK(Call(root, stream, good, y));
  EXPECT_THAT(Framework::Download(y, 2, stream), ElementsAre(2, 3));

  test_driver_begin_capture(stream);
  EXPECT_FAILS(Call(root, stream, good, y), OD_FAILED_PRECONDITION, "cannot capture a wait");
  EXPECT_GE(test_driver_end_capture(stream, 0), 0);
  EXPECT_EQ(cuStreamDestroy(stream), CUDA_SUCCESS);
  ASSERT_OK(od_bridge_synchronize());
}

TEST(BridgeTest, ThreadsShareTheDefaultStream) {
  const Handler negate = HandlerOf("Neg");
  std::vector<std::thread> threads(3);
  for (std::thread &thread : threads) {
    thread = std::thread([negate] {
      Framework framework;
      void *x = framework.Upload({1, 2}, nullptr);
      for (int i = 0; i < 51; i++) {
        ASSERT_OK(Call(negate, nullptr, x, x));
        if (i % 10 == 0) Require(od_bridge_synchronize());
      }
      EXPECT_THAT(Framework::Download(x, 2, nullptr), ElementsAre(-1, -2));
    });
  }
  for (std::thread &thread : threads) thread.join();
}

}  // namespace
}  // namespace odtest
