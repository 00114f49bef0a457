// A C++ exception from any callback becomes an error, and the next call works.
#include <stdexcept>

#include "opdock/fusion.h"
#include "tests/core/lazy_device.h"
#include "tests/support/graphs.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::ElementsAre;

// Copy(x) has a kernel that takes a lock. The callback that `thrower` names throws.
class Exceptions : public testing::Test {
 protected:
  static void ThrowIn(const std::string &callback) {
    if (callback == thrower) throw std::runtime_error("from " + callback);
  }

  static void Task(void *, int64_t begin, int64_t end, int64_t, void *) {
    if (begin <= 900 && 900 < end) ThrowIn("task");
  }

  static od_status Compute(od_compute *call) {
    ThrowIn("compute");
    // It ignores the loop's error, as a careless kernel would.
    od_status_free(od_compute_parallel_for(call, 1000, 1, 0, Task, nullptr));
    return od_tensor_copy_elements(call->outputs[0], 0, call->inputs[0], 0, 1);
  }

  Exceptions() {
    thrower.clear();
    Require(
        AddOp(context_, "Copy", "(x: float32; key: int = 0) -> (y: float32)", [](od_node *node) {
          ThrowIn("shape");
          return LikeFirstInput(node);
        }));
    const auto create = [](od_node *, ComputeFn *compute) {
      ThrowIn("create");
      *compute = Compute;
      return OD_OK;
    };
    const od_fuse_fn fuse = [](void *, od_fusion *) {
      ThrowIn("fuse");
      return OD_OK;
    };
    Require(AddKernelFactory(context_, "Copy", create, {.fuse = fuse}));
  }

  static inline std::string thrower;
  Context context_ = MakeContext({}, {.thread_count = 3});
  Tensor one_ = Floats({1}, {1});
};

TEST_F(Exceptions, FromAKernelsCallbacksFailOneCall) {
  int key = 0;
  for (const char *callback : {"shape", "create", "compute", "task"}) {
    const Attrs attrs = {od_attr_int("key", key++)};
    for (int repeat = 0; repeat < 2; repeat++) {
      thrower = callback;
      EXPECT_FAILS(TryRun(context_, "Copy", {one_}, attrs), OD_INTERNAL, "Copy", "from " + thrower);
    }
    thrower.clear();
    EXPECT_THAT(Values<float>(RunOp(context_, "Copy", {one_}, attrs)), ElementsAre(1));
  }
}

TEST_F(Exceptions, FromASessionsCallbacksFailOneRun) {
  Graph graph(context_);
  const od_output x = graph.Placeholder("x", {1});
  const od_output y = graph.Add("y", "Copy", {x});
  thrower = "fuse";
  EXPECT_FAILS(Session().Create(graph, {x}, {y}), OD_INTERNAL, "from fuse");
  thrower.clear();
  const Session session(graph, {x}, {y});
  const od_run_options options = {sizeof options,
                                  [](void *, const od_trace_event *) { ThrowIn("observe"); },
                                  [](void *) {
                                    ThrowIn("check_cancelled");
                                    return OD_OK;
                                  }};
  for (const char *callback : {"compute", "task", "observe", "check_cancelled"}) {
    thrower = callback;
    EXPECT_FAILS(session.TryRun({one_}, nullptr, &options), OD_INTERNAL, "from " + thrower);
    thrower.clear();
    EXPECT_OK(session.TryRun({one_}, nullptr, &options));
  }
}

TEST_F(Exceptions, KeepTheirMeaning) {
  const od_op_call call = {sizeof call, 0, "Copy"};
  const od_tensor_spec spec = od_spec_like(one_.get());
  const auto infer = [&](od_output_visitor visit) {
    return od_infer(context_.get(), &call, &spec, 1, visit, nullptr);
  };
  EXPECT_FAILS(infer([](void *, int64_t, od_tensor_spec) -> od_status { throw std::bad_alloc(); }),
               OD_RESOURCE_EXHAUSTED);
  EXPECT_FAILS(infer([](void *, int64_t, od_tensor_spec) -> od_status { throw 1; }), OD_INTERNAL,
               "no std::exception");
}

TEST_F(Exceptions, FromADeviceLeaveItsStreamUsable) {
  AddLazyDevice(context_);
  od_stream *stream = nullptr;
  ASSERT_OK(od_context_stream(context_.get(), "lazy", &stream));
  static_cast<LazyStream *>(stream->handle)->queue.emplace_back([] {
    throw std::runtime_error("lost");
  });
  EXPECT_FAILS(od_stream_synchronize(stream), OD_INTERNAL, "lazy:0", "lost");
  OnSmallStack([&] { EXPECT_OK(od_stream_synchronize(stream)); });
}

TEST_F(Exceptions, FromACleanUpDoNotStopTheOthers) {
  static int cleanups;
  const auto clean_up = [](void *) {
    cleanups++;
    throw std::runtime_error("from a clean-up");
  };
  const od_kernel_def def = {.struct_size = sizeof def,
                             .priority = 5000,
                             .op = "Copy",
                             .device = "cpu",
                             .compute = [](void *, od_compute *call) { return Compute(call); },
                             .create = [](void *, od_node *, void **) { return OD_OK; },
                             .destroy = clean_up,
                             .release = clean_up};
  ASSERT_OK(od_context_register_kernel(context_.get(), &def));
  RunOp(context_, "Copy", {one_});
  context_.reset();
  EXPECT_EQ(cleanups, 2);
}

TEST_F(Exceptions, FromAPluginsInitRefuseIt) {
  const Context context = MakeContext({}, {.flags = OD_CONTEXT_NO_TRIAL});
  EXPECT_FAILS(od_context_load_plugin(context.get(), "tests/fixtures/throwing.so"), OD_INTERNAL,
               "throwing.so", "from init");
  EXPECT_OK(od_context_load_plugin(context.get(), "tests/fixtures/first.so"));
}

}  // namespace
}  // namespace odtest
