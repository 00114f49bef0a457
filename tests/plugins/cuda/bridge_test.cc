// The bridges' CUDA path on the test driver, called as XLA calls it.
#include <set>
#include <thread>

#include "opdock/cuda.h"
#include "opdock/plugin.h"
#include "tests/plugins/cuda/framework.h"

extern "C" {
#include "sdk/frameworks/common/bridges.h"
#include "sdk/frameworks/jax/xla_api.h"
}

namespace odtest {
namespace {

using testing::ElementsAre;
using Handler = void *(*)(const XLA_FFI_CallFrame *frame);

// How much scratch memory Detour takes, and where its latest call had it.
int64_t scratch_elements = 2;
void *scratch_address;

// Copies x to y by way of workspace.
od_status Detour(void *, od_compute *call) {
  const auto *cuda = static_cast<const od_cuda *>(
      od_stream_extension(call->stream, OD_CUDA_EXTENSION, OD_CUDA_REVISION));
  const od_tensor *x = call->inputs[0];
  od_span scratch;
  OD_TRY(od_compute_workspace(call, od_dtype_bytes(x->dtype, scratch_elements), &scratch));
  scratch_address = cuda->address(scratch);
  const auto copy = [&](od_span to, od_span from) {
    EXPECT_EQ(cuMemcpyDtoDAsync(reinterpret_cast<CUdeviceptr>(cuda->address(to)),
                                reinterpret_cast<CUdeviceptr>(cuda->address(from)), x->span.length,
                                static_cast<CUstream>(cuda->native_stream(call->stream))),
              CUDA_SUCCESS);
  };
  copy(scratch, x->span);
  copy(call->outputs[0]->span, scratch);
  return OD_OK;
}

Context *NewContext() {
  auto *context = new Context(MakeContext(
      {"plugins/std/std.so", "plugins/cuda/cuda.so", "tests/plugins/cuda/third_party.so"}));
  const od_op_def op = {.struct_size = sizeof op,
                        .name = "Detour",
                        .signature = "(x: float32) -> (y: float32)",
                        .shape = od_shape_like_first_input};
  const od_kernel_def kernel = {
      .struct_size = sizeof kernel, .op = "Detour", .device = "cuda", .compute = Detour};
  Require(od_context_register_op(context->get(), &op));
  Require(od_context_register_kernel(context->get(), &kernel));
  return context;
}

Handler HandlerOf(const char *name, int flags = 0) {
  static const Context *const context = NewContext();
  od_bridge_op *op = nullptr;
  void *handler = nullptr;
  Require(od_bridge_op_create(context->get(), name, "", 0, &op));
  Require(od_bridge_xla_handler(op, OD_BRIDGE_XLA_CUDA | flags, &handler));
  // The leak checker cannot see the closure's pointer.
  static auto *const ops = new std::vector<od_bridge_op *>;
  ops->push_back(op);
  return reinterpret_cast<Handler>(handler);
}

// The frame's context is the stream itself, and an error is a status.
XLA_FFI_Api MakeApi() {
  XLA_FFI_Api api = {};
  api.XLA_FFI_Error_Create = [](XLA_FFI_Error_Create_Args *request) -> XLA_FFI_Error * {
    return reinterpret_cast<XLA_FFI_Error *>(od_errorf(request->errc, "%s", request->message));
  };
  api.XLA_FFI_Stream_Get = [](XLA_FFI_Stream_Get_Args *request) -> XLA_FFI_Error * {
    request->stream = request->ctx;
    return nullptr;
  };
  api.XLA_FFI_DeviceOrdinal_Get = [](XLA_FFI_DeviceOrdinal_Get_Args *request) -> XLA_FFI_Error * {
    request->device_ordinal = 0;
    return nullptr;
  };
  return api;
}

// Runs an op from one vector of two floats to another.
od_status Call(Handler handler, CUstream stream, void *x, void *y) {
  int64_t size = 2;
  const XLA_FFI_Api api = MakeApi();
  XLA_FFI_Buffer input = {.dtype = XLA_FFI_DataType_F32, .data = x, .rank = 1, .dims = &size};
  XLA_FFI_Buffer output = input;
  output.data = y;
  void *buffers[] = {&input, &output};
  const XLA_FFI_CallFrame frame = {.api = &api,
                                   .ctx = reinterpret_cast<XLA_FFI_ExecutionContext *>(stream),
                                   .stage = XLA_FFI_ExecutionStage_EXECUTE,
                                   .args = {.size = 1, .args = &buffers[0]},
                                   .rets = {.size = 1, .rets = &buffers[1]}};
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

TEST(BridgeTest, AGraphHasItsScratchMemoryToItselfUntilItIsDestroyed) {
  Framework framework;
  const Handler detour = HandlerOf("Detour");
  CUstream stream = Framework::NewStream(), other = Framework::NewStream();
  void *x = framework.Upload({1, 2}, stream), *y = framework.Upload({0, 0}, stream);
  void *z = framework.Upload({0, 0}, stream);
  ASSERT_OK(Call(detour, stream, x, z));

  // The second capture finds no pool with memory in it, so it has to allocate.
  std::set<void *> scratch;
  CUgraph graphs[2];
  for (CUgraph &graph : graphs) {
    test_driver_begin_capture(stream);
    for (int i = 0; i < 2; i++) {
      ASSERT_OK(Call(detour, stream, x, y));
      scratch.insert(scratch_address);
    }
    graph = test_driver_take_graph(stream);
    ASSERT_NE(graph, nullptr);
  }
  EXPECT_EQ(scratch.size(), 2);
  ASSERT_OK(Call(detour, stream, x, z));
  EXPECT_EQ(scratch.count(scratch_address), 0);

  // A replay's memory is still there after an ordinary call has run out, and trimmed its pool.
  test_driver_fail("cuMemAlloc", CUDA_ERROR_OUT_OF_MEMORY, 2);
  scratch_elements = 1 << 24;
  EXPECT_FAILS(Call(detour, stream, x, z), OD_RESOURCE_EXHAUSTED, "");
  scratch_elements = 2;
  for (CUgraph graph : graphs) test_driver_replay(graph, other);
  EXPECT_THAT(Framework::Download(y, 2, other), ElementsAre(1, 2));

  for (CUgraph graph : graphs) test_driver_destroy_graph(graph);
  ASSERT_OK(Call(detour, stream, x, z));
  const int live_objects = test_driver_live_objects();
  for (int i = 0; i < 10; i++) {
    test_driver_begin_capture(stream);
    ASSERT_OK(Call(detour, stream, x, y));
    EXPECT_EQ(test_driver_end_capture(stream, 0), 2);
  }
  EXPECT_EQ(test_driver_live_objects(), live_objects);
  for (CUstream each : {stream, other}) EXPECT_EQ(cuStreamDestroy(each), CUDA_SUCCESS);
}

TEST(BridgeTest, XlaIsToldWhichHandlersItMayCapture) {
  for (const int flags : {0, int{OD_BRIDGE_XLA_CAPTURABLE}}) {
    XLA_FFI_Metadata metadata = {};
    XLA_FFI_Metadata_Extension query = {{.type = XLA_FFI_Extension_Metadata}, &metadata};
    const XLA_FFI_CallFrame frame = {.extension_start = &query.extension_base};
    EXPECT_EQ(HandlerOf("Neg", flags)(&frame), nullptr);
    EXPECT_EQ(metadata.traits, flags ? 1 : 0);
  }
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
