#include <random>
#include <thread>

#include "tests/core/lazy_device.h"
#include "tests/support/graphs.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::Each;
using testing::ElementsAre;

float *FloatsAt(od_span span) { return reinterpret_cast<float *>(AddressOf(span)); }

// It raises a fault for a negative sum.
od_status CreateLazyPlus(od_node *node, ComputeFn *compute) {
  uint32_t fault = 0;
  OD_TRY(od_node_declare_fault(node, OD_OUT_OF_RANGE, "a sum is negative", &fault));
  *compute = [fault](od_compute *call) {
    LazyStream *stream = StreamOf(call);
    stream->queue.emplace_back(
        [=, x = call->inputs[0]->span, y = call->inputs[1]->span, z = call->outputs[0]->span] {
          for (uint64_t i = 0; i < z.length / sizeof(float); i++) {
            FloatsAt(z)[i] = FloatsAt(x)[i] + FloatsAt(y)[i];
            if (FloatsAt(z)[i] < 0 && !stream->fault) stream->fault = fault;
          }
        });
    return OD_OK;
  };
  return OD_OK;
}

Tensor MoveTo(const Tensor &tensor, od_stream *stream) {
  od_tensor *moved = nullptr;
  Require(od_tensor_move_to(tensor.get(), stream, &moved));
  return Own(moved);
}

// Plus has a kernel on the device, and Scale has none.
class Devices : public testing::Test {
 protected:
  Devices() {
    Require(od_context_stream(context_.get(), "lazy", &stream_));
    Require(AddKernelFactory(context_, "Plus", CreateLazyPlus, {.device = "lazy"}));
  }

  od_memory_stats Stats() {
    od_memory_stats stats = {sizeof stats};
    od_stream_memory_stats(stream_, &stats);
    return stats;
  }

  od_status Allocate(int64_t bytes, Tensor *out) {
    od_tensor *tensor = nullptr;
    OD_TRY(od_tensor_allocate(stream_, OD_UINT8, ShapeOf({bytes}), &tensor));
    *out = Own(tensor);
    return OD_OK;
  }

  Context context_ = MakeArithmeticContext();
  std::shared_ptr<LazyDevice> device_ = AddLazyDevice(context_);
  od_stream *stream_ = nullptr;
  Tensor one_two_ = Floats({2}, {1, 2});
  Graph graph_{context_};
  od_output x_ = graph_.Placeholder("x", {OD_UNKNOWN_DIM});
};

TEST_F(Devices, AreNamedByKindAndIndex) {
  AddLazyDevice(context_);
  od_stream *second = nullptr;
  ASSERT_OK(od_context_stream(context_.get(), "lazy:1", &second));
  EXPECT_STREQ(stream_->device->name, "lazy:0");
  EXPECT_EQ(second->device->index, 1);
  EXPECT_THAT(Values<float>(MoveTo(MoveTo(one_two_, stream_), second)), ElementsAre(1, 2));
  EXPECT_FAILS(od_context_stream(context_.get(), "lazy:2", &second), OD_NOT_FOUND,
               "cpu, lazy:0, lazy:1");
  const od_device_def incomplete = {sizeof incomplete, "half"};
  EXPECT_FAILS(od_context_register_device(context_.get(), &incomplete), OD_INVALID_ARGUMENT,
               "`allocate`");
}

TEST_F(Devices, EagerResultsStayThereAndOutliveTheContext) {
  Tensor sum = RunOp(context_, "Plus", {one_two_, one_two_}, {}, stream_);
  sum = RunOp(context_, "Plus", {sum, sum}, {}, stream_);
  EXPECT_EQ(sum->stream, stream_);
  EXPECT_EQ(sum->data, nullptr);
  EXPECT_EQ(device_->waits, 0);
  graph_ = Graph(MakeContext({}));
  context_.reset();
  EXPECT_THAT(Values<float>(sum), ElementsAre(4, 8));
  sum.reset();
  EXPECT_EQ(device_->allocated, 0U);
  EXPECT_EQ(device_.use_count(), 1);
}

TEST_F(Devices, ARunHasOneUploadOneDownloadAndFlatMemory) {
  const od_output a = graph_.Add("a", "Plus", {x_, graph_.Const("weights", one_two_)});
  const Session session(graph_, {x_}, {graph_.Add("b", "Plus", {a, x_})}, {.stream = stream_});
  EXPECT_THAT(session.Trace({one_two_}), ElementsAre("upload", "a", "b", "download"));
  const od_memory_stats before = Stats();
  for (int run = 0; run < 1000; run++) {
    ASSERT_THAT(Values<float>(session.Run({one_two_})[0]), ElementsAre(3, 6));
  }
  EXPECT_EQ(device_->uploads, 1 + 1001);
  EXPECT_EQ(device_->waits, 1001);
  EXPECT_EQ(Stats().peak_used_bytes, before.peak_used_bytes);
  EXPECT_EQ(Stats().device_allocations, 1U);
}

TEST_F(Devices, FallBackVisiblyUnlessThatIsForbidden) {
  const od_output scaled = graph_.Add("scaled", "Scale", {graph_.Add("a", "Plus", {x_, x_})});
  const od_output b = graph_.Add("b", "Plus", {scaled, x_});
  const Session session(graph_, {x_}, {b}, {.stream = stream_});
  EXPECT_THAT(session.Trace({one_two_}),
              ElementsAre("upload", "a", "download", "scaled", "upload", "b", "download"));
  EXPECT_THAT(Values<float>(session.Run({one_two_})[0]), ElementsAre(5, 10));
  const od_step_info *step = od_session_step(session.get(), 1);
  EXPECT_TRUE(step->kernel->is_fallback);
  EXPECT_STREQ(step->inputs[0]->from_device, "lazy:0");
  EXPECT_STREQ(step->inputs[0]->to_device, "cpu");
  EXPECT_FAILS(Session().Create(graph_, {x_}, {b}, {.flags = OD_NO_FALLBACK, .stream = stream_}),
               OD_NOT_FOUND, "node 'scaled'", "fallback is forbidden");
  EXPECT_FAILS(TryRun(context_, "Scale", {one_two_}, {}, nullptr, stream_, OD_NO_FALLBACK),
               OD_NOT_FOUND);
}

TEST_F(Devices, ShapeArithmeticStaysOnTheHostAndIsNoFallback) {
  const od_output size = graph_.Add("size", "SizeOf", {graph_.Add("a", "Plus", {x_, x_})});
  const od_output b = graph_.Add("b", "Plus", {graph_.Add("ones", "Ones", {size}), x_});
  const Session session(graph_, {x_}, {b}, {.flags = OD_NO_FALLBACK, .stream = stream_});
  EXPECT_THAT(session.Trace({one_two_}),
              ElementsAre("upload", "a", "size", "ones", "upload", "b", "download"));
  EXPECT_FALSE(od_session_step(session.get(), 2)->kernel->is_fallback);
}

TEST_F(Devices, ReportADeferredErrorOnceWithTheNodesName) {
  od_operation *target = graph_.Add("sum", "Plus", {x_, x_}).operation;
  const Session session(graph_, {x_}, {},
                        {.targets = &target, .target_count = 1, .stream = stream_});
  EXPECT_FAILS(session.TryRun({Floats({1}, {-1})}), OD_OUT_OF_RANGE,
               "node 'sum' (Plus): a sum is negative");
  EXPECT_THAT(session.Trace({one_two_}), ElementsAre("upload", "sum", "wait"));

  const Tensor negative = Floats({1}, {-1});
  const Tensor sum = RunOp(context_, "Plus", {negative, negative}, {}, stream_);
  ASSERT_OK(od_stream_trim_memory(stream_));
  EXPECT_FAILS(od_stream_synchronize(stream_), OD_OUT_OF_RANGE, "Plus: a sum is negative");
  EXPECT_OK(od_stream_synchronize(stream_));
}

od_status TryRead(const Tensor &tensor) {
  od_tensor *copy = nullptr;
  od_status status = od_tensor_move_to(tensor.get(), nullptr, &copy);
  od_tensor_release(copy);
  return status;
}

TEST_F(Devices, NothingThatAFaultHasTouchedEverReadsAsValid) {
  const auto copy_input = [](od_compute *call) {
    StreamOf(call)->queue.emplace_back([from = call->inputs[0]->span, to = call->outputs[0]->span] {
      memcpy(AddressOf(to), AddressOf(from), to.length);
    });
    return OD_OK;
  };
  ASSERT_OK(AddKernel(context_, "Scale", copy_input, {.device = "lazy"}));
  const Tensor negative = MoveTo(Floats({2}, {-1, 1}), stream_);
  const Tensor bad = RunOp(context_, "Plus", {negative, negative}, {}, stream_);
  const Tensor derived = RunOp(context_, "Scale", {bad}, {}, stream_);
  const Tensor unrelated = RunOp(context_, "Scale", {negative}, {}, stream_);
  const Tensor patched = MoveTo(one_two_, stream_);
  ASSERT_OK(od_tensor_copy_elements(patched.get(), 0, bad.get(), 0, 1));
  od_tensor *view = nullptr;
  ASSERT_OK(od_tensor_view(bad.get(), 1, ShapeOf({1}), &view));
  EXPECT_FAILS(od_stream_synchronize(stream_), OD_OUT_OF_RANGE, "a sum is negative");

  od_stream *other = nullptr;
  ASSERT_OK(od_stream_create(stream_, &other));
  for (const Tensor &tensor : {bad, derived, patched, Own(view)}) {
    EXPECT_FAILS(TryRead(tensor), OD_OUT_OF_RANGE, "a sum is negative");
    EXPECT_FAILS(od_tensor_validate(tensor.get()), OD_OUT_OF_RANGE);
    for (od_stream *stream : {stream_, other, static_cast<od_stream *>(nullptr)}) {
      EXPECT_FAILS(TryRun(context_, "Scale", {tensor}, {}, nullptr, stream), OD_OUT_OF_RANGE);
    }
  }
  od_stream_release(other);
  EXPECT_THAT(Values<float>(unrelated), ElementsAre(-1, 1));
  EXPECT_THAT(Values<float>(RunOp(context_, "Plus", {one_two_, one_two_}, {}, stream_)),
              ElementsAre(2, 4));

  // Writing all of a tensor makes it valid again, and writing a part does not.
  ASSERT_OK(od_tensor_copy_elements(bad.get(), 0, one_two_.get(), 0, 1));
  EXPECT_FAILS(TryRead(bad), OD_OUT_OF_RANGE);
  const od_tensor *inputs[] = {unrelated.get()};
  od_tensor *output = bad.get();
  ASSERT_OK(od_prepared_run(Prepare(context_, "Scale", {od_spec_like(output)}, {}, stream_).get(),
                            inputs, &output));
  EXPECT_THAT(Values<float>(bad), ElementsAre(-1, 1));
}

TEST_F(Devices, AFaultOfAKernelThatPassesItsInputOnLeavesThatInputValid) {
  const auto create = [](od_node *node, ComputeFn *compute) {
    uint32_t fault = 0;
    OD_TRY(od_node_declare_fault(node, OD_INVALID_ARGUMENT, "the check failed", &fault));
    *compute = [fault](od_compute *call) {
      StreamOf(call)->fault = fault;
      return od_compute_set_output(call, 0, call->inputs[0]);
    };
    return OD_OK;
  };
  ASSERT_OK(AddKernelFactory(context_, "Scale", create,
                             {.device = "lazy", .flags = OD_KERNEL_SETS_OUTPUTS}));
  const Tensor input = MoveTo(one_two_, stream_);
  EXPECT_OK(od_tensor_validate(input.get()));
  EXPECT_EQ(device_->waits, 0);
  const Tensor checked = RunOp(context_, "Scale", {input}, {}, stream_);
  EXPECT_FAILS(od_tensor_validate(checked.get()), OD_INVALID_ARGUMENT, "the check failed");
  EXPECT_FAILS(TryRead(checked), OD_INVALID_ARGUMENT, "the check failed");
  EXPECT_THAT(Values<float>(input), ElementsAre(1, 2));
}

TEST_F(Devices, AFetchThatStaysOnTheDeviceKeepsItsFault) {
  const Session session(graph_, {x_}, {graph_.Add("y", "Plus", {x_, x_})},
                        {.flags = OD_SESSION_KEEP_ON_DEVICE, .stream = stream_});
  const Tensor bad = session.Run({Floats({1}, {-1})})[0];
  EXPECT_FAILS(od_stream_synchronize(stream_), OD_OUT_OF_RANGE);
  EXPECT_FAILS(TryRead(bad), OD_OUT_OF_RANGE, "node 'y'");
  EXPECT_THAT(Values<float>(session.Run({one_two_})[0]), ElementsAre(2, 4));
}

TEST_F(Devices, TheCpuOutlivesALostDevice) {
  const Session session(graph_, {x_}, {graph_.Add("y", "Plus", {x_, x_})}, {.stream = stream_});
  device_->is_lost = true;
  EXPECT_FAILS(session.TryRun({one_two_}), OD_UNAVAILABLE, "lazy:0: the device is lost");
  EXPECT_THAT(Values<float>(RunOp(context_, "Plus", {one_two_, one_two_})), ElementsAre(2, 4));
}

TEST_F(Devices, GiveCachedBlocksBackBeforeRunningOut) {
  device_->capacity = 10 << 20;
  Tensor tensor;
  ASSERT_OK(Allocate(6 << 20, &tensor));
  Tensor more;
  EXPECT_FAILS(Allocate(7 << 20, &more), OD_RESOURCE_EXHAUSTED, "uint8[7340032]", "lazy:0");
  tensor.reset();
  ASSERT_OK(Allocate(9 << 20, &tensor));
  EXPECT_OK(Allocate(1000, &more));
}

TEST_F(Devices, NeverGiveOneRangeToTwoTensors) {
  std::mt19937 random(5);
  std::vector<Tensor> live(40);
  for (int round = 0; round < 3000; round++) {
    Tensor &replaced = live[random() % live.size()];
    replaced.reset();
    Tensor added;
    ASSERT_OK(Allocate(1 + static_cast<int64_t>(random() % (1 << random() % 21)), &added));
    ASSERT_EQ(added->span.offset % 256, 0U);
    for (const Tensor &other : live) {
      if (!other || other->span.handle != added->span.handle) continue;
      ASSERT_TRUE(other->span.offset + other->span.length <= added->span.offset ||
                  added->span.offset + added->span.length <= other->span.offset);
    }
    replaced = added;
  }
  live.clear();
  EXPECT_EQ(Stats().used_bytes, 0U);
  ASSERT_OK(od_stream_trim_memory(stream_));
  EXPECT_EQ(device_->allocated, 0U);
}

TEST_F(Devices, OrderACopyBetweenStreamsAgainstBoth) {
  od_stream *other = nullptr;
  ASSERT_OK(od_stream_create(stream_, &other));
  Tensor source = MoveTo(one_two_, stream_);
  Tensor copy = MoveTo(source, other);
  source.reset();
  // This reuses the source's memory, and its stream finishes first.
  EXPECT_THAT(Values<float>(MoveTo(Floats({2}, {8, 9}), stream_)), ElementsAre(8, 9));
  EXPECT_THAT(Values<float>(copy), ElementsAre(1, 2));

  ASSERT_OK(od_tensor_zero(copy.get()));
  od_event *event = nullptr;
  ASSERT_OK(od_event_record(other, &event));
  uint8_t reached = 1;
  ASSERT_OK(od_event_query(event, &reached));
  EXPECT_FALSE(reached);
  ASSERT_OK(od_stream_wait(nullptr, event));
  ASSERT_OK(od_event_query(event, &reached));
  EXPECT_TRUE(reached);
  od_event_release(event);
  od_stream_release(other);
  EXPECT_THAT(Values<float>(copy), Each(0));
}

TEST_F(Devices, ServeSeveralThreadsOnOneStream) {
  const Session session(graph_, {x_}, {graph_.Add("y", "Plus", {x_, x_})}, {.stream = stream_});
  const auto work = [&](float value) {
    for (int i = 0; i < 200; i++) {
      EXPECT_THAT(Values<float>(session.Run({Floats({1}, {value})})[0]), ElementsAre(2 * value));
    }
  };
  std::thread other(work, 1);
  work(2);
  other.join();
}

}  // namespace
}  // namespace odtest
