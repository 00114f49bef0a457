// Memory, ordering and errors of a backend's device.
#include <algorithm>
#include <cmath>
#include <thread>

#include "tests/plugins/gpu_common/device_fixture.h"

namespace odtest {
namespace {

using testing::Each;
using testing::ElementsAre;

class Streams : public DeviceTest {
 protected:
  static od_memory_stats Stats() {
    od_memory_stats stats = {sizeof stats};
    od_stream_memory_stats(stream_, &stats);
    return stats;
  }

  // Two convolutions and a classifier, flattened by the batch size that a run is given.
  od_output AddNetwork(Graph &graph, od_output x) {
    const Dims one = {1, 1, 1, 1};
    const Dims two = {1, 2, 2, 1};
    const od_attr same = od_attr_string("padding", "SAME");
    const auto constant = [&](const Tensor &value) {
      return graph.Const("constant" + std::to_string(od_graph_operation_count(graph.get())), value);
    };
    for (const std::string layer : {"first/", "second/"}) {
      x = graph.Add(layer + "conv", "Conv2D", {x, constant(Random({3, 3, 2, 2}))},
                    {same, ListAttr("strides", one)});
      x = graph.Add(layer + "relu", "Relu",
                    {graph.Add(layer + "bias", "BiasAdd", {x, constant(Random({2}))})});
    }
    x = graph.Add("pool", "MaxPool", {x}, {same, ListAttr("strides", two), ListAttr("ksize", two)});
    const od_output batch =
        graph.Add("batch", "Slice",
                  {graph.Add("shape", "Shape", {x}), constant(Axes({0})), constant(Axes({1}))});
    const od_output flat_shape =
        graph.Add("flat_shape", "ConcatV2", {batch, constant(Axes({-1})), constant(Ints({}, {0}))});
    x = graph.Add("flat", "Reshape", {x, flat_shape});
    return graph.Add(
        "classes", "ArgMax",
        {graph.Add("scores", "MatMul", {x, constant(Random({8, 5}))}), constant(Ints({}, {1}))});
  }
};

TEST_F(Streams, ANetworkHasOneUploadOneDownloadAndFlatMemory) {
  Graph graph(context_);
  const od_output x = graph.Placeholder("x", {OD_UNKNOWN_DIM, 4, 4, 2});
  const od_output classes = AddNetwork(graph, x);
  const Session session(graph, {x}, {classes}, {.flags = OD_NO_FALLBACK, .stream = stream_});
  const Tensor images = Random({3, 4, 4, 2});
  std::vector<std::string> transfers;
  for (const std::string &event : session.Trace({images})) {
    if (!od_graph_find(graph.get(), event.c_str())) transfers.push_back(event);
  }
  EXPECT_THAT(transfers, ElementsAre("upload", "download"));

  const std::vector<int64_t> wanted =
      Values<int64_t>(Session(graph, {x}, {classes}).Run({images})[0]);
  for (int run = 0; run < 3; run++) session.Run({images});  // A device may record it as a graph.
  const od_memory_stats before = Stats();
  for (int run = 0; run < 1000; run++) ASSERT_EQ(Values<int64_t>(session.Run({images})[0]), wanted);
  EXPECT_EQ(Stats().used_bytes, before.used_bytes);
  EXPECT_EQ(Stats().device_allocations, before.device_allocations);
}

TEST_F(Streams, CopyAndZeroAnyRangeOfBytes) {
  std::vector<uint8_t> expected(300);
  for (size_t i = 0; i < expected.size(); i++) expected[i] = i % 251 + 1;
  const std::vector<uint8_t> original = expected;
  const Tensor host = MakeTensor(OD_UINT8, {300}, original);
  const Tensor source = MoveTo(host, stream_);
  const Tensor target = MoveTo(host, stream_);
  std::mt19937 random(2);
  for (int round = 0; round < 60; round++) {
    const auto count = static_cast<int64_t>(1 + random() % 20);
    const auto to = static_cast<int64_t>(random() % 280);
    const auto from = static_cast<int64_t>(random() % 280);
    if (round % 3) {
      const Tensor &origin = round % 3 == 1 ? host : source;
      ASSERT_OK(od_tensor_copy_elements(target.get(), to, origin.get(), from, count));
      std::copy_n(&original[from], count, &expected[to]);
    } else {
      od_tensor *part = nullptr;
      ASSERT_OK(od_tensor_view(target.get(), to, ShapeOf({count}), &part));
      ASSERT_OK(od_tensor_zero(Own(part).get()));
      std::fill_n(&expected[to], count, 0);
    }
  }
  EXPECT_EQ(Values<uint8_t>(target), expected);
}

TEST_F(Streams, AnUploadIsDoneWithItsSourceAtOnce) {
  for (int64_t count : {5, 5 << 20}) {
    const Tensor host = Ints({count}, std::vector<int32_t>(count, 7));
    const Tensor uploaded = MoveTo(host, stream_);
    ASSERT_OK(od_tensor_zero(host.get()));
    const std::vector<int32_t> back = Values<int32_t>(uploaded);
    EXPECT_EQ(std::count(back.begin(), back.end(), 7), count);
  }
}

TEST_F(Streams, WorkStaysInOrderWhileMemoryIsReused) {
  const Tensor one = MoveTo(Floats({}, {1}), stream_);
  Tensor sum = Floats({500}, std::vector<float>(500));
  for (int i = 0; i < 300; i++) sum = RunOp(context_, "AddV2", {sum, one}, {}, stream_);
  EXPECT_THAT(Values<float>(sum), Each(300));
}

TEST_F(Streams, TensorsAndEventsCrossBetweenThem) {
  od_stream *other = nullptr;
  ASSERT_OK(od_stream_create(stream_, &other));
  Tensor x = Floats({2}, {1, -1});
  for (int i = 0; i < 10; i++) x = RunOp(context_, "AddV2", {x, x}, {}, i % 2 ? other : stream_);
  od_event *event = nullptr;
  ASSERT_OK(od_event_record(other, &event));
  ASSERT_OK(od_event_synchronize(event));
  uint8_t reached = 0;
  ASSERT_OK(od_event_query(event, &reached));
  EXPECT_TRUE(reached);
  od_event_release(event);
  od_stream_release(other);
  EXPECT_THAT(Values<float>(x), ElementsAre(1024, -1024));
}

TEST_F(Streams, ABadIndexIsReportedOnceWithItsNode) {
  Graph graph(context_);
  const od_output index = graph.Placeholder("index", {1}, OD_INT32);
  const od_output picked =
      graph.Add("pick", "Gather", {graph.Const("table", Floats({2}, {5, 6})), index});
  const Session session(graph, {index}, {picked}, {.flags = OD_NO_FALLBACK, .stream = stream_});
  for (int32_t bad : {2, -1}) {
    EXPECT_FAILS(session.TryRun({Axes({bad})}), OD_INVALID_ARGUMENT, "node 'pick'");
    EXPECT_THAT(Values<float>(session.Run({Axes({1})})[0]), ElementsAre(6));
  }
}

TEST_F(Streams, AProductWithItsBiasAndActivationIsOneStep) {
  const struct {
    const char *op;
    Dims input, weights;
  } products[] = {{"MatMul", {70, 9}, {9, 36}},
                  {"MatMul", {2, 9000}, {9000, 3}},
                  {"MatMul", {2, 0}, {0, 3}},
                  {"BatchMatMulV2", {2, 5, 9}, {2, 9, 7}},
                  {"Conv2D", {1, 9, 9, 4}, {3, 3, 2, 10}},
                  {"Conv2D", {1, 9, 9, 4}, {1, 1, 4, 8}},
                  {"DepthwiseConv2dNative", {1, 5, 5, 8}, {3, 3, 8, 1}},
                  {"DepthwiseConv2dNative", {1, 5, 5, 3}, {3, 3, 3, 2}}};
  const Dims strides = {1, 1, 1, 1};
  bool is_relu = false;
  for (const auto &[op, input, weights] : products) {
    Graph graph(context_);
    const Attrs window = {ListAttr("strides", strides), od_attr_string("padding", "SAME")};
    const od_output x = graph.Placeholder("x", input);
    const Tensor small =
        RunOp(context_, "Mul", {Random(weights), Floats({}, {weights[0] > 9 ? 0.002F : 0.2F})});
    const od_output product = graph.Add("product", op, {x, graph.Const("w", small)},
                                        input.size() == 4 ? window : Attrs{});
    const Dims channels = {op[0] == 'D' ? weights[2] * weights[3] : weights.back()};
    const od_output bias = graph.Placeholder("bias", channels);
    const od_output y = graph.Add("y", (is_relu = !is_relu) ? "Relu" : "Relu6",
                                  {graph.Add("sum", "BiasAdd", {product, bias})});
    const Tensor terms = Random(channels);
    static_cast<float *>(terms->data)[1] = NAN;
    EXPECT_TRUE(Agrees(graph, {x, bias}, {Random(input), terms}, y, 1)) << op;
  }
}

TEST_F(Streams, RunningOutOfMemoryIsAnError) {
  od_tensor *tensor = nullptr;
  EXPECT_FAILS(od_tensor_allocate(stream_, OD_UINT8, ShapeOf({int64_t{1} << 46}), &tensor),
               OD_RESOURCE_EXHAUSTED, stream_->device->name);
  EXPECT_TRUE(Agrees("Neg", {Random({4})}));
}

TEST_F(Streams, ServeSeveralThreads) {
  const auto work = [](float value, od_stream *stream) {
    const Tensor x = Floats({1}, {value});
    for (int i = 0; i < 30; i++) {
      EXPECT_THAT(Values<float>(RunOp(context_, "Square", {x}, {}, stream)), Each(value * value));
    }
  };
  od_stream *own = nullptr;
  ASSERT_OK(od_stream_create(stream_, &own));
  std::thread sharing(work, 2, stream_);
  std::thread apart(work, 3, own);
  work(4, stream_);
  sharing.join();
  apart.join();
  od_stream_release(own);
}

}  // namespace
}  // namespace odtest
