// What a context keeps from its calls by name, and what it lets go.
#include <thread>

#include "tests/core/lazy_device.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

constexpr int kMoreThanTheCacheHolds = 5000;

od_status Scalar(od_node *node) {
  return od_node_set_output_shape(node, 0, od_shape_of(0, nullptr));
}

// Keyed(key) is stateless, and Count() gives 1, 2, 3 and so on.
class KernelCache : public testing::Test {
 protected:
  KernelCache() {
    Require(AddOp(context_, "Keyed", "(; key: int) -> (y: int32)", Scalar));
    Require(AddOp(context_, "Count",
                  "(; a: int = 0, b: int = 0, t: list(tensor) = []) -> (y: int32)", Scalar,
                  OD_OP_STATEFUL));
    for (const char *op : {"Keyed", "Count"}) Require(AddCounter(op, {}));
  }

  od_status AddCounter(const char *op, od_kernel_def def, int32_t first = 1) {
    const auto create = [first, created = created_, live = live_](od_node *, ComputeFn *compute) {
      ++*created;
      *compute = [next = first, live](od_compute *call) mutable {
        if (call->outputs[0]->data) *static_cast<int32_t *>(call->outputs[0]->data) = next++;
        return OD_OK;
      };
      return OD_OK;
    };
    return AddKernelFactory(context_, op, create, def);
  }

  int32_t Count(const Attrs &attrs = {}) {
    return Values<int32_t>(RunOp(context_, "Count", {}, attrs))[0];
  }

  void RunKeys(int first, int count) {
    for (int key = first; key < first + count; key++) {
      RunOp(context_, "Keyed", {}, {od_attr_int("key", key)});
    }
  }

  std::shared_ptr<std::atomic<int>> created_ = std::make_shared<std::atomic<int>>(0);
  std::shared_ptr<int> live_ = std::make_shared<int>();  // Each kernel holds a reference.
  Context context_ = MakeContext({});
};

TEST_F(KernelCache, KeepsANewCallWhenItIsFull) {
  RunKeys(0, kMoreThanTheCacheHolds);
  *created_ = 0;
  for (int i = 0; i < 100; i++) RunKeys(-1, 1);
  EXPECT_EQ(*created_, 1);
}

TEST_F(KernelCache, EvictsUnusedKernelsAndKeepsThoseInUse) {
  for (int round = 0; round < 40; round++) {
    RunKeys(-100, 100);
    RunKeys(500 * round, 500);
  }
  EXPECT_EQ(*created_, 100 + 40 * 500);
  EXPECT_LE(live_.use_count(), 4096 + 10);
}

TEST_F(KernelCache, NeverLosesState) {
  EXPECT_EQ(Count(), 1);
  RunKeys(0, 4 * kMoreThanTheCacheHolds);
  EXPECT_EQ(Count(), 2);
  for (const int32_t round : {1, 2}) {
    for (int a = 1; a <= kMoreThanTheCacheHolds; a++)
      ASSERT_EQ(Count({od_attr_int("a", a)}), round);
  }
}

TEST_F(KernelCache, HasOneStateHoweverTheAttributesAreWritten) {
  EXPECT_EQ(Count(), 1);
  EXPECT_EQ(Count({od_attr_int("a", 0), od_attr_int("b", 0)}), 2);
  EXPECT_EQ(Count({od_attr_int("b", 0), od_attr_int("a", 0)}), 3);
  EXPECT_EQ(Count({od_attr_string("_name", "another")}), 1);
  const auto with_tensor = [&](const Tensor &tensor) {
    const od_tensor *item = tensor.get();
    return Count({od_attr_list("t", OD_ATTR_TENSOR, 1, &item)});
  };
  EXPECT_EQ(with_tensor(Floats({2}, {1, 2})), 1);
  EXPECT_EQ(with_tensor(Floats({2}, {1, 2})), 2);
  EXPECT_EQ(with_tensor(Floats({2}, {1, 3})), 1);
  EXPECT_EQ(with_tensor(Strings({1}, {"a"})), 1);
  EXPECT_EQ(with_tensor(Strings({1}, {"a"})), 2);
}

TEST_F(KernelCache, KeepsStateUntilABetterKernelArrives) {
  EXPECT_EQ(Count(), 1);
  ASSERT_OK(AddCounter("Count", {.priority = -1}, 100));
  EXPECT_EQ(Count(), 2);
  ASSERT_OK(AddCounter("Count", {.priority = 5000}, 200));
  EXPECT_EQ(Count(), 200);
}

TEST_F(KernelCache, GivesRacingThreadsOneState) {
  constexpr int kCalls = 300;
  const auto work = [&] {
    for (int a = 0; a < kCalls; a++) {
      Count({od_attr_int("a", a)});
      RunKeys(20 * a, 20);
    }
  };
  std::thread other(work);
  work();
  other.join();
  for (int a = 0; a < kCalls; a++) ASSERT_EQ(Count({od_attr_int("a", a)}), 3);
}

TEST_F(KernelCache, LetsAStreamGoWhenTheHostReleasesIt) {
  const auto device = AddLazyDevice(context_);
  od_stream *first = nullptr;
  ASSERT_OK(od_context_stream(context_.get(), "lazy", &first));
  for (const char *op : {"Keyed", "Count"}) ASSERT_OK(AddCounter(op, {.device = "lazy"}));
  EXPECT_EQ(Count(), 1);
  const auto kernels_before = live_.use_count();
  od_stream *stream = nullptr;
  ASSERT_OK(od_stream_create(first, &stream));
  RunOp(context_, "Count", {}, {}, stream);
  Tensor survivor = RunOp(context_, "Keyed", {}, {od_attr_int("key", 0)}, stream);
  od_stream_release(stream);
  EXPECT_EQ(live_.use_count(), kernels_before);
  // The tensor keeps its stream usable.
  RunOp(context_, "Keyed", {}, {od_attr_int("key", 0)}, survivor->stream);
  EXPECT_GT(device->allocated, 0U);
  survivor.reset();
  EXPECT_EQ(device->allocated, 0U);
  EXPECT_EQ(Count(), 2);

  ASSERT_OK(od_stream_create(first, &stream));
  RunOp(context_, "Count", {}, {}, stream);
  context_.reset();
  od_stream_release(stream);
  EXPECT_EQ(device.use_count(), 1);
}

}  // namespace
}  // namespace odtest
