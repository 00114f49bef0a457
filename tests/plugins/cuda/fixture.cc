#include "tests/plugins/cuda/fixture.h"

namespace odtest {

void CudaTest::Open() {
  context_ = MakeContext({"plugins/std/std.so", "plugins/cpu/cpu.so", kCudaPlugin,
                          "tests/plugins/cuda/third_party.so"});
  Require(od_context_stream(context_.get(), "cuda", &stream_));
  cuda_ = static_cast<const od_cuda *>(
      od_stream_extension(stream_, OD_CUDA_EXTENSION, OD_CUDA_REVISION));
}

void CudaTest::TearDown() {
  test_driver_fail("", 0, 0);
  for (const char *name : variables_) unsetenv(name);
  context_.reset();
  EXPECT_EQ(test_driver_live_objects(), 0);
}

void CudaTest::SetVariable(const char *name, const char *value) {
  setenv(name, value, 1);
  variables_.push_back(name);
}

Tensor CudaTest::OnDevice(const Tensor &tensor, od_stream *stream) {
  od_tensor *moved = nullptr;
  Require(od_tensor_move_to(tensor.get(), stream ? stream : stream_, &moved));
  return Own(moved);
}

Tensor CudaTest::Run(const char *op, const std::vector<Tensor> &inputs, const Attrs &attrs) {
  return RunOp(context_, op, inputs, attrs, stream_, OD_NO_FALLBACK);
}

od_status CudaTest::Try(const char *op, const std::vector<Tensor> &inputs, const Attrs &attrs) {
  return TryRun(context_, op, inputs, attrs, nullptr, stream_, OD_NO_FALLBACK);
}

bool CudaTest::Works(od_stream *stream) {
  const Tensor result = RunOp(context_, "Neg", {Floats({2}, {1, -2})}, {}, stream, OD_NO_FALLBACK);
  return Values<float>(result) == std::vector<float>{-1, 2};
}

}  // namespace odtest
