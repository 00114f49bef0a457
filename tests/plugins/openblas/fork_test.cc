// A fork while other threads are inside the real OpenBLAS.
#include <atomic>
#include <thread>

#include "tests/plugins/child.h"

namespace odtest {
namespace {

TEST(OpenBlas, BothSidesOfAForkKeepComputing) {
  const Context context = MakeContext({"plugins/std/std.so", "plugins/openblas/openblas.so"});
  const Tensor x = Floats({300, 300}, std::vector<float>(90000, 1));
  const auto multiplies = [&] {
    return Values<float>(RunOp(context, "MatMul", {x, x})) == std::vector<float>(90000, 300);
  };
  ASSERT_TRUE(multiplies());
  std::atomic<bool> is_over = false;
  std::thread busy([&] {
    while (!is_over) EXPECT_TRUE(multiplies());
  });
  for (int i = 0; i < 20 && !HasFailure(); i++) {
    std::this_thread::sleep_for(std::chrono::milliseconds(3));
    EXPECT_TRUE(HoldsInChild(multiplies));
  }
  is_over = true;
  busy.join();
}

}  // namespace
}  // namespace odtest
