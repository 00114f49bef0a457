// A context with the CUDA plugin, on the test driver.
#ifndef TESTS_PLUGINS_CUDA_FIXTURE_H_
#define TESTS_PLUGINS_CUDA_FIXTURE_H_

#include "opdock/cuda.h"
#include "tests/plugins/cuda/driver/controls.h"
#include "tests/support/support.h"

namespace odtest {

constexpr char kCudaPlugin[] = "plugins/cuda/cuda.so";

// Each test ends by checking that the plugin gave everything back to the driver.
class CudaTest : public testing::Test {
 protected:
  void SetUp() override { Open(); }
  void TearDown() override;

  // Replaces the context, so that the plugin reads the environment again.
  void Open();

  // Sets an environment variable until the test ends.
  void SetVariable(const char *name, const char *value);

  Tensor OnDevice(const Tensor &tensor, od_stream *stream = nullptr);
  Tensor Run(const char *op, const std::vector<Tensor> &inputs, const Attrs &attrs = {});
  od_status Try(const char *op, const std::vector<Tensor> &inputs, const Attrs &attrs = {});

  // Whether a small op gives the right result on `stream`, which is null for the CPU.
  bool Works(od_stream *stream);

  Context context_;
  od_stream *stream_ = nullptr;
  const od_cuda *cuda_ = nullptr;

 private:
  std::vector<const char *> variables_;
};

}  // namespace odtest

#endif  // TESTS_PLUGINS_CUDA_FIXTURE_H_
