// A forked child gets a result or an error, whatever the parent's other threads were doing.
#include <future>
#include <thread>

#include "tests/core/lazy_device.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::HasSubstr;

std::string Outcome(od_status status) {
  const std::string text = status ? status->message : "ok";
  od_status_free(status);
  return text;
}

TEST(Fork, AKernelThatWasInUseFailsInTheChildAndOthersWork) {
  Context context = MakeArithmeticContext();
  std::promise<void> entered, may_leave;
  ASSERT_OK(AddOp(context, "Wait", "() -> ()"));
  ASSERT_OK(AddKernel(context, "Wait", [&](od_compute *) {
    entered.set_value();
    may_leave.get_future().wait();
    return OD_OK;
  }));
  std::thread caller([&] { EXPECT_OK(TryRun(context, "Wait", {})); });
  entered.get_future().wait();
  const Tensor one = Floats({1}, {1});
  const std::string seen = InChild([&] {
    const std::string outcomes =
        Outcome(TryRun(context, "Scale", {one})) + "; " + Outcome(TryRun(context, "Wait", {}));
    context.reset();
    return outcomes;
  });
  may_leave.set_value();
  caller.join();
  EXPECT_THAT(seen, HasSubstr("ok; Wait: this process was forked while another thread"));
}

TEST(Fork, WaitsForAnotherThreadToFinishChangingTheTables) {
  const Context context = MakeArithmeticContext();
  const Tensor one = Floats({1}, {1});
  std::atomic<bool> is_done{false};
  std::thread busy([&] {
    for (int by = 0; !is_done; by++) RunOp(context, "Scale", {one}, {od_attr_float("by", by)});
  });
  for (int round = 0; round < 30; round++) {
    EXPECT_EQ(InChild([&] { return Outcome(TryRun(context, "Plus", {one, one})); }), "ok");
  }
  is_done = true;
  busy.join();
}

TEST(Fork, TheChildHasThreadsOfItsOwn) {
  Context context = MakeContext({}, {.thread_count = 3});
  static std::atomic<int64_t> done;
  ASSERT_OK(AddOp(context, "Loop", "() -> ()"));
  ASSERT_OK(AddKernel(context, "Loop", [](od_compute *call) {
    const od_task_fn task = [](void *, int64_t begin, int64_t end, int64_t, void *) {
      done += end - begin;
    };
    return od_compute_parallel_for(call, 1000, 1, 0, task, nullptr);
  }));
  ASSERT_OK(TryRun(context, "Loop", {}));
  const std::string seen = InChild([&] {
    Require(TryRun(context, "Loop", {}));
    context.reset();
    return std::to_string(done);
  });
  EXPECT_EQ(seen, "2000");
}

TEST(Fork, TheChildMakesNoCallOfItsParentsDevice) {
  Context context = MakeArithmeticContext();
  const auto device = AddLazyDevice(context);
  od_stream *stream = nullptr;
  ASSERT_OK(od_context_stream(context.get(), "lazy", &stream));
  od_tensor *moved = nullptr;
  ASSERT_OK(od_tensor_move_to(Floats({1}, {1}).get(), stream, &moved));
  Tensor there = Own(moved);
  const std::string seen = InChild([&] {
    const std::string outcome = Outcome(TryRun(context, "Scale", {there}));
    there.reset();
    context.reset();
    return outcome + "; waits: " + std::to_string(device->waits);
  });
  EXPECT_THAT(seen, HasSubstr("lazy:0 was opened before this process was forked"));
  EXPECT_THAT(seen, HasSubstr("waits: 0"));
  EXPECT_EQ(Values<float>(there)[0], 1);
}

TEST(Fork, APluginThatHasUsedOpenMpWorksInTheChild) {
  const Context context = MakeContext({"tests/fixtures/openmp.so"}, {.flags = OD_CONTEXT_NO_TRIAL});
  const auto threads = [&] {
    return std::to_string(Values<int32_t>(RunOp(context, "Threads", {}))[0]);
  };
  EXPECT_EQ(threads(), "2");
  EXPECT_EQ(InChild(threads), "2");
  EXPECT_EQ(threads(), "2");
}

}  // namespace
}  // namespace odtest
