// Sessions that replay as a CUDA graph. A run that launches a kernel itself fails while the driver
// refuses launches, which shows that a run was a replay.
#include <thread>

#include "tests/plugins/cuda/fixture.h"
#include "tests/plugins/cuda/framework.h"
#include "tests/support/graphs.h"

namespace odtest {
namespace {

using testing::ElementsAre;

class GraphTest : public CudaTest {
 protected:
  // y = 2 * (x @ [[1, 2], [3, 4]] + the number of rows), with a last op of the caller's. The number
  // comes from the host.
  Session Plan(uint32_t flags = 0, const char *last = "Identity") {
    Graph graph(context_);
    const od_output x = graph.Placeholder("x", {-1, 2});
    const od_output product =
        graph.Add("product", "MatMul", {x, graph.Const("w", Floats({2, 2}, {1, 2, 3, 4}))});
    const od_output size = graph.Add("size", "Cast", {graph.Add("count", "Size", {x})},
                                     {od_attr_type("DstT", OD_FLOAT32)});
    const od_output doubled = graph.Add("doubled", "AddV2", {product, product});
    const od_output y = graph.Add("y", last, {graph.Add("sum", "AddV2", {doubled, size})});
    return {graph, {x}, {y}, {.flags = flags, .stream = stream_}};
  }

  static void ExpectRight(const Session &session, int64_t rows, float x) {
    const auto got =
        Values<float>(session.Run({Floats({rows, 2}, std::vector<float>(2 * rows, x))})[0]);
    const auto size = static_cast<float>(2 * rows);
    EXPECT_THAT((std::vector{got.front(), got.back()}), ElementsAre(8 * x + size, 12 * x + size));
  }

  static bool Replays(const Session &session, const std::vector<Tensor> &feeds) {
    test_driver_fail("cuLaunchKernel", CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, 1);
    od_status status = session.TryRun(feeds);
    test_driver_fail("", 0, 0);
    od_status_free(status);
    return !status;
  }

  static bool Replays(const Session &session, int64_t rows) {
    return Replays(session, {Floats({rows, 2}, std::vector<float>(2 * rows))});
  }
};

TEST_F(GraphTest, RepeatedShapesReplayWithNewValues) {
  const Session session = Plan();
  for (int run = 0; run < 5; run++) ExpectRight(session, 3, static_cast<float>(run));
  EXPECT_TRUE(Replays(session, 3));
  EXPECT_FALSE(Replays(session, 4));
  ExpectRight(session, 4, 1);
  EXPECT_TRUE(Replays(session, 3));
  EXPECT_THAT(session.Trace({Floats({3, 2}, std::vector<float>(6))}), testing::Contains("product"));
  for (int run = 0; run < 10; run++) ExpectRight(session, 4, static_cast<float>(run));
  EXPECT_TRUE(Replays(session, 4));
}

TEST_F(GraphTest, AReplayWritesNoMemoryThatATensorHas) {
  const Session session = Plan(OD_SESSION_KEEP_ON_DEVICE);
  std::vector<Tensor> kept;
  for (int run = 0; run < 8; run++) {
    const auto x = static_cast<float>(run);
    kept.push_back(session.Run({OnDevice(Floats({1, 2}, {x, x}))})[0]);
    kept.push_back(OnDevice(Floats({2}, {8 * x + 2, 12 * x + 2})));
  }
  for (size_t i = 0; i < kept.size(); i += 2) {
    const auto x = static_cast<float>(i) / 2;
    for (size_t k : {i, i + 1})
      EXPECT_THAT(Values<float>(kept[k]), ElementsAre(8 * x + 2, 12 * x + 2));
  }
  EXPECT_TRUE(Replays(session, 1));
}

TEST_F(GraphTest, AFeedThatTheHostReadsIsNotFrozen) {
  Graph graph(context_);
  const od_output x = graph.Placeholder("x", {2, 2}),
                  axis = graph.Placeholder("axis", {}, OD_INT32);
  od_output y = graph.Add("sum", "Sum", {x, axis});
  for (const char *name : {"a", "b", "c", "d"}) y = graph.Add(name, "Neg", {y});
  const Session session(graph, {x, axis}, {y}, {.stream = stream_});
  for (int32_t run = 0; run < 12; run++) {
    EXPECT_THAT(Values<float>(session.Run({Floats({2, 2}, {1, 2, 3, 4}), Ints({}, {run % 2})})[0]),
                run % 2 ? ElementsAre(3, 7) : ElementsAre(4, 6));
  }
}

TEST_F(GraphTest, AFaultBelongsToItsOwnReplay) {
  for (const uint32_t flags : {0U, uint32_t{OD_SESSION_KEEP_ON_DEVICE}}) {
    Graph graph(context_);
    const od_output index = graph.Placeholder("index", {1}, OD_INT32);
    od_output y = graph.Add("pick", "Gather", {graph.Const("table", Floats({2}, {5, 6})), index});
    for (const char *name : {"a", "b", "c", "d"}) y = graph.Add(name, "Neg", {y});
    const Session session(graph, {index}, {y}, {.flags = flags, .stream = stream_});
    for (const int32_t position : {0, 1, 2, 1, 7, 0}) {
      std::vector<Tensor> fetched;
      od_status status = session.TryRun({Ints({1}, {position})}, &fetched);
      if (!status) status = od_tensor_validate(fetched[0].get());
      if (position > 1) {
        EXPECT_FAILS(status, OD_INVALID_ARGUMENT, "pick");
      } else {
        ASSERT_OK(status);
        EXPECT_THAT(Values<float>(fetched[0]), ElementsAre(5 + position));
      }
    }
    EXPECT_TRUE(Replays(session, {Ints({1}, {0})}));
  }
}

TEST_F(GraphTest, OnlyKernelsThatAllowItAreRecorded) {
  const auto replays_in_the_end = [&](const Session &session) {
    for (int run = 0; run < 4; run++) session.Run({Floats({1, 2}, {1, 1})});
    return Replays(session, 1);
  };
  EXPECT_FALSE(replays_in_the_end(Plan(0, "CheckedRoot")));
  EXPECT_FALSE(replays_in_the_end(Plan(OD_SESSION_NO_OPTIMIZATION)));
  SetVariable("OPDOCK_CUDA_GRAPHS", "0");
  Open();
  EXPECT_FALSE(replays_in_the_end(Plan()));
}

TEST_F(GraphTest, ARecordingThatFailsLeavesTheRunToTheKernels) {
  for (const char *function : {"cuStreamBeginCapture", "cuMemHostAlloc", "cuLaunchKernel",
                               "cuStreamEndCapture", "cuGraphInstantiateWithFlags"}) {
    const Session session = Plan();
    for (int run = 0; run < 10; run++) {
      test_driver_fail(function, CUDA_ERROR_OUT_OF_MEMORY, run == 2);
      ExpectRight(session, 2, static_cast<float>(run));
    }
    EXPECT_TRUE(Replays(session, 2)) << function;
  }
}

TEST_F(GraphTest, ThreadsShareASessionAndItsStream) {
  const Session session = Plan();
  std::vector<std::thread> threads;
  threads.reserve(3);
  for (int id = 0; id < 3; id++) {
    threads.emplace_back([&, id] {
      for (int run = 0; run < 30; run++) {
        ExpectRight(session, 2, static_cast<float>(100 * id + run));
        EXPECT_TRUE(Works(stream_));
      }
    });
  }
  for (std::thread &thread : threads) thread.join();
}

// The last tensor of a stream takes the stream and its memory with it.
TEST_F(GraphTest, ReleasingATensorLeavesAFrameworksCaptureValid) {
  od_stream *own = nullptr;
  ASSERT_OK(od_stream_create(stream_, &own));
  Tensor last = OnDevice(Floats({2}, {1, 2}), own);
  od_stream_release(own);
  const Framework framework;
  CUstream stream = Framework::NewStream();
  test_driver_begin_capture(stream);
  last.reset();
  EXPECT_EQ(test_driver_end_capture(stream, 0), 0);
  EXPECT_EQ(cuStreamDestroy(stream), CUDA_SUCCESS);
}

}  // namespace
}  // namespace odtest
