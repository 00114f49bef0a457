#include <pthread.h>

#include <cfenv>
#include <random>
#include <set>
#include <thread>

#include "tests/support/graphs.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::ElementsAre;

class SessionTest : public testing::Test {
 protected:
  od_output Unchecked(const char *name, const char *op, const Outputs &inputs) {
    return graph_.Add(name, op, inputs, {}, OD_OPERATION_UNCHECKED);
  }

  Context context_ = MakeArithmeticContext();
  Graph graph_{context_};
  od_output x_ = graph_.Placeholder("x", {OD_UNKNOWN_DIM});
  Tensor one_two_ = Floats({2}, {1, 2});
};

TEST_F(SessionTest, PrunesWhatAFeedCutsOff) {
  const od_output mystery = Unchecked("mystery", "Mystery", {Unchecked("riddle", "Riddle", {x_})});
  const od_output y = Unchecked("y", "Scale", {mystery});
  const Session session(graph_, {mystery}, {y});
  EXPECT_THAT(Values<float>(session.Run({one_two_})[0]), ElementsAre(2, 4));
  EXPECT_FAILS(session.TryRun({Ints({}, {1})}), OD_INVALID_ARGUMENT, "'mystery:0' must be float32");
  EXPECT_FAILS(Session().Create(graph_, {x_}, {y}), OD_NOT_FOUND, "'Mystery'", "'Riddle'");
}

TEST_F(SessionTest, ChecksFeeds) {
  const od_output y = graph_.Add("y", "Scale", {x_});
  EXPECT_FAILS(Session().Create(graph_, {}, {y}), OD_INVALID_ARGUMENT,
               "node 'x' (Placeholder): it must be fed, with a tensor of float32[?]");
  EXPECT_FAILS(Session().Create(graph_, {x_, x_}, {y}), OD_INVALID_ARGUMENT, "fed twice");
  EXPECT_FAILS(Session().Create(graph_, {x_}, {{y.operation, 1}}), OD_OUT_OF_RANGE, "'y:1'");
  EXPECT_FAILS(Session(graph_, {x_}, {y}).TryRun({Floats({1, 1}, {1})}), OD_INVALID_ARGUMENT,
               "'x:0' must be float32[?], but is float32[1,1]");
  const od_tensor_spec spec = od_spec_like(one_two_.get());
  EXPECT_FAILS(Session(graph_, {x_}, {y}, {.feed_specs = &spec}).TryRun({Floats({1}, {1})}),
               OD_INVALID_ARGUMENT, "must be float32[2]");
}

// Adds to each item the number of its worker, or 100 if it is not rounding as the caller does.
void MarkItems(void *marks, int64_t begin, int64_t end, int64_t worker, void *) {
  const float mark = std::fegetround() == FE_TONEAREST ? static_cast<float>(worker) : 100;
  while (begin < end) static_cast<float *>(marks)[begin++] += mark;
}

TEST(LentThreads, RunLoopsInTheCallersModeAndGetTheirOwnBack) {
  const Context context = MakeArithmeticContext({.thread_count = 3});
  ASSERT_OK(AddOp(context, "Mark", "(x: float32[n]) -> (y: float32[n])"));
  ASSERT_OK(AddKernel(context, "Mark", [](od_compute *call) -> od_status {
    od_tensor *marks = call->outputs[0];
    for (int64_t i = 0; i < marks->count; i++) static_cast<float *>(marks->data)[i] = 10;
    return od_compute_parallel_for(call, marks->count, 1, 0, MarkItems, marks->data);
  }));
  Graph graph(context);
  const od_output x = graph.Placeholder("x", {50});
  const Session session(graph, {x}, {graph.Add("y", "Mark", {x})});
  const auto marks_with = [&](decltype(od_thread_lender::run_workers) run_workers) {
    const od_thread_lender lender = {sizeof lender, run_workers, nullptr};
    EXPECT_EQ(od_lend_threads(&lender), nullptr);
    const Tensor marks = session.Run({Floats({50}, std::vector<float>(50))})[0];
    EXPECT_EQ(od_lend_threads(nullptr), &lender);
    return Values<float>(marks);
  };
  const auto only_the_last = [](void *, size_t count, od_worker_fn work, void *loop) {
    std::thread([&] {
      std::fesetround(FE_UPWARD);
      work(loop, count - 1);
      EXPECT_EQ(std::fegetround(), FE_UPWARD);
    }).join();
  };
  EXPECT_THAT(marks_with(only_the_last), testing::Each(12));
  EXPECT_THAT(marks_with([](void *, size_t, od_worker_fn, void *) {}), testing::Each(10));
}

TEST_F(SessionTest, UsesADefaultUnlessItIsFed) {
  const od_output input =
      graph_.Add("input", "PlaceholderWithDefault", {graph_.Const("c", one_two_)},
                 {od_attr_shape("shape", od_shape_unknown())});
  const od_output y = graph_.Add("y", "Scale", {input});
  EXPECT_THAT(Values<float>(Session(graph_, {}, {y}).Run({})[0]), ElementsAre(2, 4));
  EXPECT_THAT(Values<float>(Session(graph_, {input}, {y}).Run({Floats({}, {7})})[0]),
              ElementsAre(14));
}

TEST_F(SessionTest, RunsTargetsAndControlInputsInOrderAndNeverFoldsThem) {
  ASSERT_OK(AddOp(context_, "Tick", "() -> (count: int32)", {}, OD_OP_STATEFUL));
  int32_t count = 0;
  ASSERT_OK(AddKernel(context_, "Tick", [&](od_compute *call) {
    return od_compute_set_output(call, 0, Ints({}, {++count}).get());
  }));
  od_operation *late = graph_.Add("late", "Tick", {}).operation;
  od_operation *early = graph_.Add("early", "Tick", {}).operation;
  od_operation *group = graph_.Add("group", "NoOp", {}).operation;
  graph_.Add("unneeded", "Tick", {});
  ASSERT_OK(od_graph_add_control_edge(graph_.get(), late, group));
  ASSERT_OK(od_graph_add_control_edge(graph_.get(), early, late));
  ASSERT_OK(od_graph_add_control_edge(graph_.get(), x_.operation, early));
  const Session session(graph_, {x_}, {}, {.targets = &group, .target_count = 1});
  EXPECT_THAT(session.Trace({one_two_}), ElementsAre("early", "late"));
  session.Run({one_two_});
  EXPECT_EQ(count, 4);
}

TEST_F(SessionTest, FoldsConstantsUnlessToldNotTo) {
  const od_output weights = graph_.Add("weights", "Scale", {graph_.Const("c", one_two_)});
  const od_output y = graph_.Add("y", "Plus", {weights, x_});
  const Session folded(graph_, {x_}, {y, weights});
  EXPECT_THAT(folded.Trace({one_two_}), ElementsAre("y"));
  const std::vector<Tensor> results = folded.Run({one_two_});
  EXPECT_THAT(Values<float>(results[0]), ElementsAre(3, 6));
  EXPECT_TRUE(results[1]->flags & OD_TENSOR_READ_ONLY);
  EXPECT_THAT(Session(graph_, {x_}, {y}, {.flags = OD_SESSION_NO_OPTIMIZATION}).Trace({one_two_}),
              ElementsAre("weights", "y"));
  const od_output huge = graph_.Add("huge", "Ones", {graph_.Const("n", Ints({}, {1 << 20}))});
  EXPECT_THAT(Session(graph_, {}, {huge}).Trace({}), ElementsAre("huge"));
}

TEST_F(SessionTest, ReusesMemoryWithinARunAndBetweenRuns) {
  std::set<void *> buffers;
  ASSERT_OK(AddOp(context_, "Copy", "(x: float32) -> (y: float32)", LikeFirstInput));
  ASSERT_OK(AddKernel(context_, "Copy", [&](od_compute *call) {
    buffers.insert(call->outputs[0]->data);
    return call->host->tensor_copy_elements(call->outputs[0], 0, call->inputs[0], 0, 2);
  }));
  od_output last = x_;
  for (int i = 0; i < 50; i++) last = graph_.Add("copy" + std::to_string(i), "Copy", {last});
  const Session session(graph_, {x_}, {}, {.targets = &last.operation, .target_count = 1});
  for (int run = 0; run < 3; run++) session.Run({one_two_});
  EXPECT_EQ(buffers.size(), 2U);
}

TEST_F(SessionTest, LetsAKernelTakeOnlyAnInputThatNobodyElseSees) {
  std::vector<bool> taken;
  ASSERT_OK(AddOp(context_, "Take", "(x: float32) -> ()"));
  ASSERT_OK(AddKernel(context_, "Take", [&](od_compute *call) {
    taken.push_back(Own(od_compute_take_input(call, 0)).get() != nullptr);
    return OD_OK;
  }));
  const od_output made = graph_.Add("made", "Scale", {x_});
  od_operation *targets[] = {graph_.Add("of_feed", "Take", {x_}).operation,
                             graph_.Add("first", "Take", {made}).operation,
                             graph_.Add("last", "Take", {made}).operation};
  Session(graph_, {x_}, {}, {.targets = targets, .target_count = 3}).Run({one_two_});
  EXPECT_THAT(taken, ElementsAre(false, false, true));
}

TEST_F(SessionTest, AgreesWithPlainArithmeticOnRandomGraphs) {
  std::mt19937 random(11);
  for (int round = 0; round < 200; round++) {
    Graph graph(context_);
    Outputs tensors = {graph.Placeholder("x", {1}), graph.Const("c", Floats({1}, {3}))};
    std::vector<float> expected = {1, 3};
    for (int i = 0; i < 12; i++) {
      const size_t a = random() % tensors.size();
      const size_t b = random() % tensors.size();
      const bool adds = random() % 3;
      tensors.push_back(adds ? graph.Add(std::to_string(i), "Plus", {tensors[a], tensors[b]})
                             : graph.Add(std::to_string(i), "Scale", {tensors[a]}));
      expected.push_back(expected[a] + expected[adds ? b : a]);
    }
    const size_t picks[] = {random() % 14, random() % 14, 13};
    const Session session(graph, {tensors[0]},
                          {tensors[picks[0]], tensors[picks[1]], tensors[picks[2]]},
                          {.flags = round % 2 ? uint32_t{OD_SESSION_NO_OPTIMIZATION} : 0});
    const Tensor feed = Floats({1}, {1});
    const std::vector<Tensor> results = session.Run({feed});
    session.Run({Floats({1}, {-5})});
    for (int i = 0; i < 3; i++) ASSERT_EQ(Values<float>(results[i])[0], expected[picks[i]]);
    ASSERT_EQ(Values<float>(feed)[0], 1);
  }
}

TEST_F(SessionTest, RecoversFromAFailedOrCancelledRun) {
  const od_output other = graph_.Placeholder("other", {OD_UNKNOWN_DIM});
  const od_output scaled = graph_.Add("scaled", "Scale", {x_});
  const Session session(graph_, {x_, other}, {scaled, graph_.Add("sum", "Plus", {scaled, other})});
  EXPECT_FAILS(session.TryRun({one_two_, Floats({1}, {1})}), OD_INVALID_ARGUMENT,
               "node 'sum' (Plus): the shapes differ");
  od_run_options options = {sizeof options};
  options.check_cancelled = [](void *) { return od_errorf(OD_CANCELLED, "enough"); };
  EXPECT_FAILS(session.TryRun({one_two_, one_two_}, nullptr, &options), OD_CANCELLED, "enough");
  EXPECT_THAT(Values<float>(session.Run({one_two_, one_two_})[1]), ElementsAre(3, 6));
}

TEST_F(SessionTest, IgnoresLaterChangesAndRunsOnManyThreads) {
  const od_output y = graph_.Add("y", "Plus", {graph_.Add("scaled", "Scale", {x_}), x_});
  const Session session(graph_, {x_}, {y});
  ASSERT_OK(od_graph_set_input(graph_.get(), {y.operation, 0}, x_));
  graph_ = Graph(context_);
  std::vector<std::thread> threads;
  threads.reserve(4);
  for (int t = 0; t < 4; t++) {
    threads.emplace_back([&session, value = static_cast<float>(t)] {
      for (int i = 0; i < 300; i++) {
        EXPECT_THAT(Values<float>(session.Run({Floats({1}, {value})})[0]), ElementsAre(3 * value));
      }
    });
  }
  for (std::thread &thread : threads) thread.join();
}

void *RunDeepChain(void *out_result) {
  Graph graph(MakeArithmeticContext());
  const od_output x = graph.Placeholder("x", {1});
  od_output last = x;
  for (int i = 0; i < 30000; i++) {
    last = graph.Add(std::to_string(i), "Plus", {last, x}, {}, OD_OPERATION_UNCHECKED);
  }
  EXPECT_EQ(graph.Infer(last), "float32[1]");
  *static_cast<Tensor *>(out_result) = Session(graph, {x}, {last}).Run({Floats({1}, {1})})[0];
  return nullptr;
}

TEST(DeepGraph, NeedsNoDeepStack) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, size_t{128} * 1024);
  pthread_t thread;
  Tensor result;
  ASSERT_EQ(pthread_create(&thread, &attributes, RunDeepChain, &result), 0);
  pthread_join(thread, nullptr);
  EXPECT_THAT(Values<float>(result), ElementsAre(30001));
}

TEST(StatefulKernels, BelongToOneNodeOfOneSessionUnlessSessionsShareThem) {
  const Context context = MakeContext({});
  ASSERT_OK(AddOp(context, "Count", "(x: int32) -> (y: int32)", LikeFirstInput, OD_OP_STATEFUL));
  ASSERT_OK(AddKernelFactory(context, "Count", [](od_node *node, ComputeFn *compute) {
    // A kernel may count on the shapes that it was made for.
    *compute = [calls = 0, rank = od_node_input_shape(node, 0).rank](od_compute *call) mutable {
      EXPECT_TRUE(rank == OD_UNKNOWN_RANK || rank == call->inputs[0]->rank);
      *static_cast<int32_t *>(call->outputs[0]->data) = ++calls;
      return OD_OK;
    };
    return OD_OK;
  }));
  Graph graph(context);
  const od_output x = graph.Add("x", "Placeholder", {}, {od_attr_type("dtype", OD_INT32)});
  const od_output a = graph.Add("a", "Count", {x}), b = graph.Add("b", "Count", {x});
  const auto run_once = [&](od_output fetch, const Dims &dims, uint32_t flags, od_store *store) {
    const od_tensor_spec spec = {OD_INT32, ShapeOf(dims)};
    const Session session(graph, {x}, {fetch},
                          {.flags = flags, .feed_specs = &spec, .store = store});
    return Values<int32_t>(session.Run({Ints(dims, {0})})[0])[0];
  };
  EXPECT_EQ(run_once(a, {}, 0, nullptr), 1);
  EXPECT_EQ(run_once(a, {}, OD_SESSION_SHARE_STATE, nullptr), 1);
  EXPECT_EQ(run_once(a, {1}, OD_SESSION_SHARE_STATE, nullptr), 2);
  EXPECT_EQ(run_once(b, {}, OD_SESSION_SHARE_STATE, nullptr), 1);
  EXPECT_EQ(run_once(a, {}, 0, nullptr), 1);
  od_store *other = nullptr;
  ASSERT_OK(od_store_create(&other));
  EXPECT_EQ(run_once(a, {}, OD_SESSION_SHARE_STATE, other), 1);
  od_store_release(other);
}

}  // namespace
}  // namespace odtest
