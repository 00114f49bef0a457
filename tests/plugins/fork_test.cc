// A fork while another thread holds the lock of a variable, an array or a C library.
#include <atomic>
#include <thread>

#include "opdock/tensor_array.h"
#include "tests/plugins/child.h"

namespace odtest {
namespace {

// `call` spends nearly all of its time under the lock, so some children find that abandoned.
template <typename Call>
void ExpectNoChildHangs(Call call) {
  ASSERT_OK(call());
  std::atomic<bool> is_over = false;
  std::thread busy([&] {
    while (!is_over) EXPECT_OK(call());
  });
  for (int i = 0; i < 8 && !testing::Test::HasFailure(); i++) {
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    EXPECT_TRUE(HoldsInChild([&] {
      od_status status = call();
      return !status || Fails(status, OD_FAILED_PRECONDITION, {"forked"});
    }));
  }
  is_over = true;
  busy.join();
}

class Forks : public testing::Test {
 protected:
  const Context context_ = MakeContext(
      {"plugins/std/std.so", "plugins/tensor_array/tensor_array.so", "plugins/ffi/ffi.so"},
      {.thread_count = 1});
  const Tensor large_ = Floats({1 << 20}, std::vector<float>(1 << 20, 1));
};

TEST_F(Forks, AVariable) {
  const Dims dims = {large_->count};
  const Tensor handle =
      RunOp(context_, "VarHandleOp", {},
            {od_attr_type("dtype", OD_FLOAT32), od_attr_shape("shape", ShapeOf(dims))});
  ASSERT_OK(TryRun(context_, "AssignVariableOp", {handle, large_}));
  ExpectNoChildHangs([&] { return TryRun(context_, "AssignAddVariableOp", {handle, large_}); });
}

TEST_F(Forks, ATensorArray) {
  od_tensor_array_options options = OD_TENSOR_ARRAY_OPTIONS_INIT;
  options.clear_after_read = false;
  od_tensor *made[2];
  ASSERT_OK(od_tensor_array_create(context_.get(), OD_FLOAT32, 1, &options, &made[0], &made[1]));
  const Tensor handle = Own(made[0]), flow = Own(made[1]);
  RunOp(context_, "TensorArrayWriteV3", {handle, Ints({}, {0}), large_, flow});
  const std::vector<Tensor> inputs = {handle, Ints({2}, {0, 0}), flow};
  ExpectNoChildHangs([&] {
    return TryRun(context_, "TensorArrayGatherV3", inputs, {od_attr_type("dtype", OD_FLOAT32)});
  });
}

TEST_F(Forks, AFunctionThatIsNotThreadSafe) {
  const std::string file = MakeTempFolder() + "/gamma.ffi.ini";
  WriteFile(file,
            "version = 1\nlibrary = libm.so.6\n[LogGamma]\nfunction = float lgammaf(float x)\n"
            "elementwise = true\n");
  ASSERT_OK(od_context_load_plugin(context_.get(), file.c_str()));
  ExpectNoChildHangs([&] { return TryRun(context_, "LogGamma", {large_}); });
}

}  // namespace
}  // namespace odtest
