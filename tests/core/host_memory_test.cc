// Packed weights, the activation arena, and giving host memory back.
#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <thread>

#include "tests/support/graphs.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::Each;

constexpr int64_t kMiB = 1 << 20;

od_memory_stats Stats() {
  od_memory_stats stats = {sizeof stats};
  od_stream_memory_stats(nullptr, &stats);
  return stats;
}

int64_t UsedMiB() { return static_cast<int64_t>(Stats().used_bytes + kMiB / 2) / kMiB; }
int64_t IdleMiB() {
  return static_cast<int64_t>(Stats().reserved_bytes - Stats().used_bytes) / kMiB;
}

Tensor Filled(int64_t count, float value) {
  return Floats({count}, std::vector<float>(static_cast<size_t>(count), value));
}

Tensor Ramp(int64_t count) {
  std::vector<float> values(static_cast<size_t>(count));
  std::iota(values.begin(), values.end(), 0.0f);
  return Floats({count}, values);
}

float *Data(const od_tensor *tensor) { return static_cast<float *>(tensor->data); }

// Last(x, w) adds the last element of w to x, from a reversed copy of w.
class PackedWeights : public testing::Test {
 protected:
  PackedWeights() {
    setenv("OPDOCK_SWAP_FOLDER", MakeTempFolder().c_str(), 1);
    Require(AddOp(context, "Last", "(x: float32[], w: float32[n]) -> (y: float32[])"));
    Require(AddKernelFactory(context, "Last", [this](od_node *node, ComputeFn *compute) {
      const od_tensor *w = od_node_input_value(node, 1);
      const void *packed = nullptr;
      OD_TRY(
          od_node_pack(node, 1, od_tensor_bytes(w), Reverse, const_cast<od_tensor *>(w), &packed));
      addresses.push_back(packed);
      *compute = [packed](od_compute *call) {
        *Data(call->outputs[0]) = *Data(call->inputs[0]) + *static_cast<const float *>(packed);
        return OD_OK;
      };
      return OD_OK;
    }));
  }

  static void Reverse(void *untyped, void *packed) {
    const auto *w = static_cast<const od_tensor *>(untyped);
    std::reverse_copy(Data(w), Data(w) + w->count, static_cast<float *>(packed));
  }

  Session Reading(const std::vector<Tensor> &weights) {
    Graph graph(context);
    const od_output x = graph.Placeholder("x", {});
    od_output y = x;
    for (size_t i = 0; i < weights.size(); i++) {
      const std::string name = std::to_string(i);
      y = graph.Add(name, "Last", {y, graph.Const("w" + name, weights[i])});
    }
    return Session(graph, {x}, {y});
  }

  static float Result(const Session &session) {
    return *Data(session.Run({Floats({}, {0})})[0].get());
  }

  const Context context = MakeContext({});
  std::vector<const void *> addresses;
};

TEST_F(PackedWeights, EqualOnesAreKeptOnceUntilTheLastKernelGoes) {
  for (const int64_t count : {int64_t{5}, kMiB / 4}) {
    addresses.clear();
    const uint64_t before = Stats().used_bytes;
    Session first = Reading({Ramp(count), Ramp(count)}), second = Reading({Ramp(count)});
    ASSERT_EQ(addresses.size(), 3U);
    EXPECT_THAT(addresses, Each(addresses[0]));
    EXPECT_EQ(reinterpret_cast<uintptr_t>(addresses[0]) % 64, 0U);
    first = {};
    EXPECT_EQ(Result(second), static_cast<float>(count - 1));
    second = {};
    EXPECT_EQ(Stats().used_bytes, before);
  }
}

TEST_F(PackedWeights, OneOtherElementKeepsThemApart) {
  const Tensor other = Ramp(kMiB / 4);
  Data(other.get())[77] = -1;
  const Session session = Reading({Ramp(kMiB / 4), other});
  EXPECT_NE(addresses[0], addresses[1]);
}

TEST_F(PackedWeights, ALargeOriginalLeavesMemoryAndCanStillBeReadAndWritten) {
  const int64_t count = 6 * kMiB;
  Tensor w = Ramp(count);
  Session session = Reading({w});
  if (UsedMiB() == 48) GTEST_SKIP() << "the test's folder is not on a disk with room";
  EXPECT_EQ(UsedMiB(), 24);
  EXPECT_EQ(Result(session), static_cast<float>(count - 1));
  EXPECT_EQ(Result(Reading({w})), static_cast<float>(count - 1));
  EXPECT_TRUE(Values<float>(w) == Values<float>(Ramp(count)));
  session = {};
  Data(w.get())[count / 2] = -1;
  Reading({w});
  EXPECT_EQ(Data(w.get())[count / 2], -1);
  w = {};
  EXPECT_EQ(UsedMiB(), 0);
}

TEST_F(PackedWeights, WithoutAFolderTheOriginalStays) {
  setenv("OPDOCK_SWAP_FOLDER", "", 1);
  const Session session = Reading({Ramp(6 * kMiB)});
  EXPECT_EQ(UsedMiB(), 48);
}

TEST_F(PackedWeights, AShapeFunctionCannotPack) {
  Require(AddOp(context, "Early", "(x: float32) -> ()", [](od_node *node) {
    const void *packed = nullptr;
    return od_node_pack(node, -1, 4, Reverse, nullptr, &packed);
  }));
  Require(AddKernel(context, "Early", [](od_compute *) { return OD_OK; }));
  EXPECT_FAILS(TryRun(context, "Early", {Ramp(1)}), OD_FAILED_PRECONDITION, "shape function");
}

// Grow(x) is a quarter longer than x, and each element is one more than x's first.
class Activations : public testing::Test {
 protected:
  Activations() {
    Require(AddOp(context, "Grow", "(x: float32[n]) -> (y: float32[n + n / 4])"));
    Require(AddOp(context, "First", "(x: float32[n]) -> (y: float32[])"));
    Require(AddKernel(context, "Grow", Increment, {.flags = OD_KERNEL_CONCURRENT}));
    Require(AddKernel(context, "First", Increment, {.flags = OD_KERNEL_CONCURRENT}));
    od_output y = x;
    for (int i = 0; i < 8; i++) y = graph.Add("grown" + std::to_string(i), "Grow", {y});
    graph.Add("first", "First", {y});
  }

  static od_status Increment(od_compute *call) {
    const od_tensor *input = call->inputs[0];
    if (*Data(input) != Data(input)[input->count - 1]) return od_errorf(OD_INTERNAL, "overwritten");
    std::fill_n(Data(call->outputs[0]), call->outputs[0]->count, *Data(input) + 1);
    return OD_OK;
  }

  const Context context = MakeContext({});
  Graph graph{context};
  const od_output x = graph.Placeholder("x", {-1});
};

// From 4 MiB the last two tensors have 19 and 24 MiB, and all of them 99.
TEST_F(Activations, TheyTakeLittleMoreThanWhatIsLiveAtOnce) {
  const Session session(graph, {x}, {graph.Find("first")});
  const Tensor feed = Filled(kMiB, 0);
  for (int run = 0; run < 3; run++) EXPECT_EQ(*Data(session.Run({feed})[0].get()), 9);
  EXPECT_THAT(IdleMiB(), testing::AllOf(testing::Ge(42), testing::Le(64)));
  const uint64_t allocations = Stats().device_allocations;
  for (int run = 0; run < 20; run++) session.Run({feed});
  EXPECT_EQ(Stats().device_allocations, allocations);
  ASSERT_OK(od_stream_trim_memory(nullptr));
  EXPECT_EQ(IdleMiB(), 0);
  EXPECT_EQ(*Data(session.Run({feed})[0].get()), 9);
}

TEST_F(Activations, AResultOutlivesLaterRunsAndTheSession) {
  std::vector<Tensor> results;
  {
    const Session session(graph, {x}, {graph.Find("grown3"), graph.Find("first")});
    for (int run = 0; run < 4; run++) {
      results.push_back(session.Run({Filled(20000 << run, static_cast<float>(run))})[0]);
    }
  }
  for (size_t run = 0; run < 4; run++) EXPECT_THAT(Values<float>(results[run]), Each(run + 4));
  results.clear();
  EXPECT_EQ(Stats().reserved_bytes, 0U);
}

TEST_F(Activations, OrdinaryRunsGiveBackTheMemoryOfABurst) {
  const Session session(graph, {x}, {graph.Find("first")});
  std::vector<std::thread> clients;
  clients.reserve(4);
  for (int i = 0; i < 4; i++) {
    clients.emplace_back([&session, i] {
      const Tensor feed = Filled(kMiB / 2 + i, static_cast<float>(i));
      for (int run = 0; run < 3; run++) {
        EXPECT_EQ(*Data(session.Run({feed})[0].get()), i + 9);
        if (i == 0 && run == 0) Require(od_stream_trim_memory(nullptr));
      }
    });
  }
  for (std::thread &client : clients) client.join();
  EXPECT_GT(IdleMiB(), 20);
  for (int run = 0; run < 30; run++) session.Run({Filled(20000, 0)});
  EXPECT_LT(IdleMiB(), 3);
}

TEST(Scratch, ItIsKeptOnlyWhileItIsModestAndNeeded) {
  const Context context = MakeContext({});
  Require(AddOp(context, "Need", "(mib: int32[]) -> ()", {}, OD_OP_STATEFUL));
  Require(AddKernel(context, "Need", [](od_compute *call) {
    void *memory = nullptr;
    return od_compute_scratch(
        call, static_cast<uint64_t>(*static_cast<int32_t *>(call->inputs[0]->data) * kMiB),
        &memory);
  }));
  const auto need = [&](int mib) { Require(TryRun(context, "Need", {Ints({}, {mib})})); };
  need(100);
  EXPECT_EQ(IdleMiB(), 0);
  need(20);
  EXPECT_EQ(IdleMiB(), 20);
  ASSERT_OK(od_stream_trim_memory(nullptr));
  EXPECT_EQ(IdleMiB(), 0);
  need(20);
  for (int call = 0; call < 8200; call++) need(0);
  EXPECT_EQ(IdleMiB(), 0);
}

}  // namespace
}  // namespace odtest
