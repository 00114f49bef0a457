// Mutable, optional and scalar inputs.
#include <random>

#include "tests/core/lazy_device.h"
#include "tests/support/graphs.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::ElementsAre;

float *FloatsOf(const od_tensor *tensor) { return static_cast<float *>(tensor->data); }

// Adds x, or else one, to the total.
od_status Accumulate(od_compute *call) {
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    FloatsOf(call->inputs[0])[i] += call->inputs[1] ? FloatsOf(call->inputs[1])[i] : 1;
  }
  return OD_OK;
}

Context MakeWritingContext() {
  Context context = MakeArithmeticContext();
  Require(
      AddOp(context, "Accumulate", "(total: mut float32[...], x: optional float32[...]) -> ()"));
  Require(AddKernel(context, "Accumulate", Accumulate, {.flags = OD_KERNEL_CONCURRENT}));
  return context;
}

Tensor Borrow(float *data, const Dims &dims, const Dims &strides, uint64_t flags = 0) {
  const od_borrowed borrowed = {.struct_size = sizeof borrowed,
                                .dtype = OD_FLOAT32,
                                .shape = ShapeOf(dims),
                                .strides = strides.data(),
                                .data = data,
                                .flags = flags};
  od_tensor *tensor = nullptr;
  Require(od_tensor_borrow(&borrowed, &tensor));
  return Own(tensor);
}

Tensor MoveTo(const Tensor &tensor, od_stream *stream) {
  od_tensor *moved = nullptr;
  Require(od_tensor_move_to(tensor.get(), stream, &moved));
  return Own(moved);
}

TEST(MutableInputs, TheKernelGetsTheCallersMemory) {
  const Context context = MakeContext({});
  const void *seen = nullptr;
  Require(AddOp(context, "See", "(x: mut float32) -> ()"));
  Require(AddKernel(context, "See", [&](od_compute *call) {
    seen = call->inputs[0]->data;
    return OD_OK;
  }));
  const Tensor x = Floats({2}, {1, 2});
  ASSERT_OK(TryRun(context, "See", {x}));
  EXPECT_EQ(seen, x->data);
}

TEST(MutableInputs, AreWrittenByNameAndPrepared) {
  const Context context = MakeWritingContext();
  const Tensor total = Floats({2}, {1, 2}), x = Floats({2}, {10, 20});
  ASSERT_OK(TryRun(context, "Accumulate", {total, x}));
  const Prepared prepared =
      Prepare(context, "Accumulate", {od_spec_like(total.get()), od_spec_like(x.get())});
  const od_tensor *inputs[] = {total.get(), x.get()};
  for (int i = 0; i < 2; i++) ASSERT_OK(od_prepared_run(prepared.get(), inputs, nullptr));
  EXPECT_THAT(Values<float>(total), ElementsAre(31, 62));
}

// The expected values come from a copy of the buffer.
TEST(MutableInputs, AnyStridesAndAnyOverlapWithAnotherInputWork) {
  const Context context = MakeWritingContext();
  std::mt19937 random(3);  // NOLINT(cert-msc32-c, cert-msc51-cpp)
  const auto between = [&](int low, int high) {
    return std::uniform_int_distribution<int>(low, high)(random);
  };
  for (int round = 0; round < 300; round++) {
    std::vector<float> buffer(24);
    for (float &each : buffer) each = static_cast<float>(between(1, 99));
    std::vector<float> want = buffer;
    const int written = between(9, 14), read = between(9, 14), read_stride = between(-2, 2);
    const int written_stride = between(1, 2) * (between(0, 1) ? 1 : -1);
    for (int i = 0; i < 4; i++)
      want[written + i * written_stride] += buffer[read + i * read_stride];
    ASSERT_OK(TryRun(context, "Accumulate",
                     {Borrow(&buffer[written], {4}, {written_stride}),
                      Borrow(&buffer[read], {4}, {read_stride})}));
    ASSERT_EQ(buffer, want) << round;
  }
}

TEST(MutableInputs, WhatCannotBeWrittenIsRefused) {
  const Context context = MakeWritingContext();
  float data[4] = {};
  EXPECT_FAILS(TryRun(context, "Accumulate", {Borrow(data, {2}, {1}, OD_TENSOR_READ_ONLY)}),
               OD_INVALID_ARGUMENT, "'total'", "read-only");
  EXPECT_FAILS(TryRun(context, "Accumulate", {Borrow(data, {2}, {0})}), OD_INVALID_ARGUMENT,
               "elements that share memory");
  Require(AddOp(context, "Both", "(a: mut float32, b: mut float32) -> ()"));
  Require(AddKernel(context, "Both", Accumulate));
  EXPECT_FAILS(TryRun(context, "Both", {Borrow(data, {2}, {1}), Borrow(data + 1, {2}, {1})}),
               OD_INVALID_ARGUMENT, "another input");
  EXPECT_THAT(data, ElementsAre(0, 0, 0, 0));
  EXPECT_OK(TryRun(context, "Both", {Borrow(data, {2}, {2}), Borrow(data + 1, {2}, {2})}));
}

TEST(MutableInputs, AWriteReachesATensorThatIsOnAnotherDevice) {
  const Context context = MakeWritingContext();
  AddLazyDevice(context);
  od_stream *stream = nullptr;
  Require(od_context_stream(context.get(), "lazy", &stream));
  const Tensor on_device = MoveTo(Floats({2}, {1, 2}), stream), on_host = Floats({2}, {1, 2});
  ASSERT_OK(TryRun(context, "Accumulate", {on_device}));
  EXPECT_THAT(Values<float>(on_device), ElementsAre(2, 3));

  Require(AddKernel(context, "Accumulate",
                    [](od_compute *call) {
                      StreamOf(call)->queue.emplace_back([span = call->inputs[0]->span] {
                        *reinterpret_cast<float *>(AddressOf(span)) += 100;
                      });
                      return OD_OK;
                    },
                    {.device = "lazy"}));
  ASSERT_OK(TryRun(context, "Accumulate", {on_host}, {}, nullptr, stream));
  EXPECT_THAT(Values<float>(on_host), ElementsAre(101, 2));
}

TEST(MutableInputs, ASessionKeepsTheOrderInWhichOperationsWereAdded) {
  const Context context = MakeWritingContext();
  Graph graph(context);
  const od_output x = graph.Placeholder("x", {2});
  const od_output before = graph.Add("before", "Scale", {x});
  od_operation *write = graph.Add("write", "Accumulate", {x}).operation;
  const od_output after = graph.Add("after", "Scale", {x});
  const Session session(graph, {x}, {after, before}, {.targets = &write, .target_count = 1});
  const Tensor fed = Floats({2}, {1, 2});
  const std::vector<Tensor> results = session.Run({fed});
  EXPECT_THAT(Values<float>(results[0]), ElementsAre(4, 6));
  EXPECT_THAT(Values<float>(results[1]), ElementsAre(2, 4));
  EXPECT_THAT(Values<float>(fed), ElementsAre(2, 3));
}

TEST(MutableInputs, ASessionFoldsNothingThatIsWritten) {
  const Context context = MakeWritingContext();
  Graph graph(context);
  const od_output constant = graph.Const("constant", Floats({2}, {1, 2}));
  const od_output made = graph.Add("made", "Scale", {constant});
  od_operation *write = graph.Add("write", "Accumulate", {made}).operation;
  const Session session(graph, {}, {graph.Add("after", "Scale", {made})},
                        {.targets = &write, .target_count = 1});
  for (int run = 0; run < 2; run++)
    EXPECT_THAT(Values<float>(session.Run({})[0]), ElementsAre(6, 10));

  write = graph.Add("write_constant", "Accumulate", {constant}).operation;
  EXPECT_FAILS(Session().Create(graph, {}, {}, {.targets = &write, .target_count = 1}),
               OD_INVALID_ARGUMENT, "constant");
}

TEST(MutableInputs, WhatAKernelKeepsIsRefusedUntilItLetsGo) {
  const Context context = MakeWritingContext();
  od_tensor *kept = nullptr;
  Require(AddOp(context, "Swap", "(x: float32) -> (old: float32)", {}, OD_OP_STATEFUL));
  Require(AddKernel(context, "Swap",
                    [&](od_compute *call) {
                      OD_TRY(od_compute_set_output(call, 0, kept ? kept : call->inputs[0]));
                      call->host->tensor_release(kept);
                      kept = call->inputs[0]->count ? call->host->tensor_retain(call->inputs[0])
                                                    : nullptr;
                      return OD_OK;
                    },
                    {.flags = OD_KERNEL_SETS_OUTPUTS}));
  const Tensor x = Floats({1}, {1});
  const Tensor read = RunOp(context, "Swap", {x});
  for (const Tensor &each : {x, read})
    EXPECT_FAILS(TryRun(context, "Accumulate", {each}), OD_INVALID_ARGUMENT, "a kernel is keeping");
  ASSERT_OK(TryRun(context, "Accumulate", {RunOp(context, "Swap", {Floats({0}, {})})}));
  EXPECT_THAT(Values<float>(x), ElementsAre(2));
}

TEST(OptionalInputs, MayBeNullOrLeftOff) {
  const Context context = MakeWritingContext();
  const Tensor total = Floats({1}, {0}), ten = Floats({1}, {10});
  ASSERT_OK(TryRun(context, "Accumulate", {total}));
  ASSERT_OK(TryRun(context, "Accumulate", {total, ten}));
  ASSERT_OK(TryRun(context, "Accumulate", {total, nullptr}));
  EXPECT_THAT(Values<float>(total), ElementsAre(12));
  EXPECT_FAILS(TryRun(context, "Accumulate", {nullptr, ten}), OD_INVALID_ARGUMENT, "'total'",
               "not optional");

  const Prepared prepared =
      Prepare(context, "Accumulate", {od_spec_like(total.get()), od_spec_like(nullptr)});
  const od_tensor *inputs[] = {total.get(), nullptr};
  ASSERT_OK(od_prepared_run(prepared.get(), inputs, nullptr));
  EXPECT_THAT(Values<float>(total), ElementsAre(13));
  inputs[1] = ten.get();
  EXPECT_FAILS(od_prepared_run(prepared.get(), inputs, nullptr), OD_INVALID_ARGUMENT, "input 1");
}

TEST(OptionalInputs, OneInTheMiddleWorksInASession) {
  const Context context = MakeContext({});
  Require(AddOp(context, "Last", "(a: optional float32[], b: float32[]) -> (y: float32[])"));
  Require(AddKernelFactory(context, "Last", [](od_node *node, ComputeFn *compute) {
    *compute = [sign = od_node_has_input(node, 0) ? 1.0F : -1.0F](od_compute *call) {
      *FloatsOf(call->outputs[0]) = sign * *FloatsOf(call->inputs[1]);
      return OD_OK;
    };
    return OD_OK;
  }));
  Graph graph(context);
  const od_output x = graph.Placeholder("x", {}), three = graph.Const("three", Floats({}, {3}));
  const Session session(graph, {x},
                        {graph.Add("with", "Last", {x, x}), graph.Add("without", "Last", {{}, x}),
                         graph.Add("folded", "Last", {{}, three})});
  const std::vector<Tensor> results = session.Run({Floats({}, {2})});
  EXPECT_THAT(Values<float>(results[0]), ElementsAre(2));
  EXPECT_THAT(Values<float>(results[1]), ElementsAre(-2));
  EXPECT_THAT(Values<float>(results[2]), ElementsAre(-3));
}

TEST(ScalarInputs, StayOnTheHostUnlessTheKernelAsks) {
  const Context context = MakeContext({});
  AddLazyDevice(context);
  od_stream *stream = nullptr;
  Require(od_context_stream(context.get(), "lazy", &stream));
  std::vector<bool> on_host;
  Require(AddOp(context, "Op", "(a: int32[], b: int32[], c: int32) -> ()", {}, OD_OP_STATEFUL));
  Require(AddKernel(context, "Op",
                    [&](od_compute *call) {
                      for (int i = 0; i < 3; i++)
                        on_host.push_back(call->inputs[i]->data != nullptr);
                      return OD_OK;
                    },
                    {.device = "lazy", .device_memory = "b"}));
  const Tensor one = Ints({}, {1});
  ASSERT_OK(TryRun(context, "Op", {one, one, one}, {}, nullptr, stream));
  EXPECT_THAT(on_host, ElementsAre(true, false, false));
}

}  // namespace
}  // namespace odtest
