// What goes wrong on a machine, a device or in a kernel comes back as an error.
#include "tests/plugins/cuda/fixture.h"

namespace odtest {
namespace {

using testing::ElementsAre;

class ErrorsTest : public CudaTest {
 protected:
  static od_status LoadPlugin() {
    return od_context_load_plugin(MakeContext({}).get(), kCudaPlugin);
  }
};

TEST_F(ErrorsTest, WithoutADriverThePluginIsUnavailable) {
  SetVariable("OPDOCK_CUDA_DRIVER", "tests/plugins/cuda/absent.so");
  EXPECT_FAILS(LoadPlugin(), OD_UNAVAILABLE, "no CUDA driver", "absent.so");
  SetVariable("OPDOCK_CUDA_DRIVER", "libm.so.6");
  EXPECT_FAILS(LoadPlugin(), OD_UNAVAILABLE, "libm.so.6 has no cuCtxPopCurrent_v2");
}

TEST_F(ErrorsTest, ADriverThatCannotStartIsUnavailable) {
  test_driver_fail("cuInit", CUDA_ERROR_NO_DEVICE, 1);
  EXPECT_FAILS(LoadPlugin(), OD_UNAVAILABLE, "cuInit", "CUDA_ERROR_NO_DEVICE");
  test_driver_fail("cuInit", CUDA_ERROR_STUB_LIBRARY, 1);
  EXPECT_FAILS(LoadPlugin(), OD_UNAVAILABLE, "cuInit", "34");
}

TEST_F(ErrorsTest, RunningOutOfMemoryLeavesTheDeviceUsable) {
  od_tensor *tensor = nullptr;
  const Dims dims = {static_cast<int64_t>(stream_->device->memory_bytes) + 1};
  EXPECT_FAILS(od_tensor_allocate(stream_, OD_UINT8, ShapeOf(dims), &tensor), OD_RESOURCE_EXHAUSTED,
               "cuda:0", "CUDA_ERROR_OUT_OF_MEMORY");
  EXPECT_TRUE(Works(stream_));
}

TEST_F(ErrorsTest, ALostDeviceLeavesTheOthersAndTheCpuUsable) {
  const Tensor result = Run("Exp", {Floats({1}, {0})});
  test_driver_lose_device(0, CUDA_ERROR_ECC_UNCORRECTABLE);
  od_tensor *copy = nullptr;
  EXPECT_FAILS(od_tensor_move_to(result.get(), nullptr, &copy), OD_UNAVAILABLE, "cuda:0", "ECC");
  EXPECT_FAILS(Try("Exp", {result}), OD_UNAVAILABLE, "ECC");
  od_stream *other = nullptr;
  ASSERT_OK(od_context_stream(context_.get(), "cuda:1", &other));
  EXPECT_TRUE(Works(other));
  EXPECT_TRUE(Works(nullptr));
}

TEST_F(ErrorsTest, AKernelThatCrashesIsReportedByTheWait) {
  ASSERT_OK(Try("Exp", {Floats({1}, {0})}));
  test_driver_lose_device(0, CUDA_ERROR_LAUNCH_FAILED);
  EXPECT_FAILS(od_stream_synchronize(stream_), OD_INTERNAL, "CUDA_ERROR_LAUNCH_FAILED");
  EXPECT_TRUE(Works(nullptr));
}

// Opens a device and uses all of it: staging, modules, cuBLAS, events and copies.
od_status UseEverything(const Context &context) {
  od_stream *stream = nullptr;
  OD_TRY(od_context_stream(context.get(), "cuda:1", &stream));
  std::vector<Tensor> product, sum, negated;
  const Tensor matrix = Floats({1, 1}, {3});
  OD_TRY(TryRun(context, "MatMul", {matrix, matrix}, {}, &product, stream, OD_NO_FALLBACK));
  OD_TRY(TryRun(context, "AddN", product, {}, &sum, stream, OD_NO_FALLBACK));
  OD_TRY(TryRun(context, "Neg", sum, {}, &negated, stream, OD_NO_FALLBACK));
  OD_TRY(od_stream_trim_memory(stream));
  od_tensor *result = nullptr;
  OD_TRY(od_tensor_move_to(negated[0].get(), nullptr, &result));
  EXPECT_THAT(Values<float>(Own(result)), ElementsAre(-9));
  return OD_OK;
}

TEST_F(ErrorsTest, AnyCallMayFailAndThenBeTriedAgain) {
  for (const char *function :
       {"cuDevicePrimaryCtxRetain", "cuCtxPushCurrent", "cuStreamCreate", "cuMemHostAlloc",
        "cuMemHostGetDevicePointer", "cuMemAlloc", "cuEventCreate", "cuEventRecord",
        "cuEventSynchronize", "cuModuleLoadData", "cuModuleGetFunction", "cuLaunchKernel",
        "cuMemcpyHtoDAsync", "cuMemcpyDtoDAsync", "cuMemcpyDtoHAsync", "cuStreamSynchronize"}) {
    SCOPED_TRACE(function);
    Open();
    test_driver_fail(function, CUDA_ERROR_LAUNCH_FAILED, 1);
    EXPECT_FAILS(UseEverything(context_), OD_INTERNAL, std::string(function) + " failed");
    EXPECT_TRUE(Works(nullptr));
    EXPECT_OK(UseEverything(context_));
  }
}

TEST_F(ErrorsTest, AFailedDownloadWritesNothingLater) {
  const Tensor source = OnDevice(Ints({1}, {7})), target = Ints({1}, {0});
  test_driver_fail("cuEventSynchronize", CUDA_ERROR_LAUNCH_FAILED, 1);
  EXPECT_FAILS(od_tensor_copy_elements(target.get(), 0, source.get(), 0, 1), OD_INTERNAL);
  EXPECT_TRUE(Works(stream_));
  EXPECT_THAT(Values<int32_t>(target), ElementsAre(0));
}

TEST_F(ErrorsTest, AnyCallOfCublasMayFailAndThenBeTriedAgain) {
  constexpr int kAllocationFailed = 3;
  for (const char *function :
       {"cublasLtCreate", "cublasLtMatmulAlgoGetHeuristic", "cublasLtMatmul"}) {
    Open();
    test_driver_fail(function, kAllocationFailed, 1);
    EXPECT_FAILS(UseEverything(context_), OD_RESOURCE_EXHAUSTED, function, "ALLOC_FAILED");
    EXPECT_OK(UseEverything(context_));
  }
}

TEST_F(ErrorsTest, ADeviceThatTheCodeDoesNotFitFallsBackToTheCpu) {
  for (const CUresult error : {CUDA_ERROR_NO_BINARY_FOR_GPU, CUDA_ERROR_JIT_COMPILER_NOT_FOUND,
                               CUDA_ERROR_JIT_COMPILATION_DISABLED}) {
    Open();
    test_driver_fail("cuModuleLoadData", error, 1);
    const Tensor result = RunOp(context_, "Neg", {Floats({1}, {1})}, {}, stream_);
    EXPECT_EQ(result->stream, nullptr);
    EXPECT_THAT(Values<float>(result), ElementsAre(-1));
  }
}

TEST_F(ErrorsTest, BadValuesAreDeferredFaults) {
  const Tensor values = Ints({2}, {4, 6});
  const struct {
    const char *op;
    std::vector<Tensor> inputs;
    const char *message;
  } cases[] = {{"Gather", {values, Ints({2}, {0, 2})}, "indices"},
               {"GatherV2", {values, Ints({1}, {-1}), Ints({}, {0})}, "indices"},
               {"Gather", {Ints({0}, {}), Ints({1}, {0})}, "indices"},
               {"RealDiv", {values, Ints({2}, {1, 0})}, "division by zero"},
               {"Reciprocal", {Ints({1}, {0})}, "division by zero"},
               {"Pow", {values, Ints({}, {-1})}, "negative power"}};
  for (const auto &bad : cases) {
    ASSERT_OK(Try(bad.op, bad.inputs));
    EXPECT_FAILS(od_stream_synchronize(stream_), OD_INVALID_ARGUMENT, bad.op, bad.message);
    EXPECT_TRUE(Works(stream_));
  }
}

TEST_F(ErrorsTest, TheFirstFaultIsReportedOnceAndOnItsOwnStream) {
  od_stream *other = nullptr;
  ASSERT_OK(od_stream_create(stream_, &other));
  ASSERT_OK(Try("Reciprocal", {Ints({1}, {0})}));
  ASSERT_OK(Try("Pow", {Ints({}, {2}), Ints({}, {-1})}));
  EXPECT_TRUE(Works(other));
  od_stream_release(other);
  EXPECT_FAILS(od_stream_synchronize(stream_), OD_INVALID_ARGUMENT, "Reciprocal");
  EXPECT_OK(od_stream_synchronize(stream_));
}

TEST_F(ErrorsTest, ATensorPastTheLimitIsDeclinedOrRefused) {
  const Dims dims = {int64_t{1} << 31};
  const od_tensor_spec spec = {OD_BOOL, ShapeOf(dims), nullptr};
  const od_op_call call = {.struct_size = sizeof call, .op = "LogicalNot", .stream = stream_};
  od_prepared *prepared = nullptr;
  ASSERT_OK(od_prepare(context_.get(), &call, &spec, 1, &prepared));
  EXPECT_TRUE(od_prepared_kernel(prepared)->is_fallback);
  od_prepared_release(prepared);

  const Tensor truth = MakeTensor<uint8_t>(OD_BOOL, {}, {1});
  EXPECT_FAILS(Try("Fill", {MakeTensor(OD_INT64, {1}, dims), truth}), OD_UNIMPLEMENTED,
               "2147483648 elements");
}

TEST_F(ErrorsTest, TooManyLoopsAreRefused) {
  constexpr int kRank = 17;
  std::vector<int32_t> reversed;
  for (int axis = kRank - 1; axis >= 0; axis--) reversed.push_back(axis);
  const Tensor input = Floats(Dims(kRank, 2), std::vector<float>(1 << kRank));
  EXPECT_FAILS(Try("Transpose", {input, Ints({kRank}, reversed)}), OD_UNIMPLEMENTED,
               "17 nested loops");
}

}  // namespace
}  // namespace odtest
