#include <malloc.h>

#include <thread>

#include "tests/core/lazy_device.h"
#include "tests/support/graphs.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::ElementsAre;

od_attr Function(const char *attr, const char *name) { return od_attr_function(attr, {name}); }

// Adds nodes that it names itself.
class Builder : public Graph {
 public:
  using Graph::Graph;

  od_output Op(const char *op, const Outputs &inputs, const Attrs &attrs = {}) {
    return Add(op + std::to_string(od_graph_operation_count(get())), op, inputs, attrs);
  }
  od_output Int(int32_t value) {
    return Const("int" + std::to_string(od_graph_operation_count(get())), Ints({}, {value}));
  }
  od_output After(od_output before, od_output after) {
    Require(od_graph_add_control_edge(get(), before.operation, after.operation));
    return after;
  }
  od_output Enter(od_output value, const char *frame, bool is_constant = false) {
    return Op("Enter", {value},
              {od_attr_string("frame_name", frame), od_attr_bool("is_constant", is_constant)});
  }
  // Every function of these tests gives one int32, unless it is a loop's.
  od_output Call(const char *op, const Outputs &inputs, Attrs functions) {
    static const od_dtype kInt = OD_INT32;
    functions.push_back(od_attr_list("Tout", OD_ATTR_TYPE, 1, &kInt));
    return Op(op, inputs, functions);
  }
};

od_output Second(od_output first) { return {first.operation, 1}; }

class ControlFlow : public testing::Test {
 protected:
  using Body = std::function<Outputs(Builder &, const Outputs &)>;

  od_status TryDefine(const std::string &name, const std::vector<od_dtype> &input_dtypes,
                      const std::vector<od_dtype> &output_dtypes, const Body &fill) {
    od_graph *body = nullptr;
    Require(od_graph_create(context_.get(), &body));
    Builder builder(body, [](od_graph *) {});
    Outputs arguments;
    std::vector<od_operation *> inputs;
    for (const od_dtype dtype : input_dtypes) {
      arguments.push_back(builder.Op("Placeholder", {}, {od_attr_type("dtype", dtype)}));
      inputs.push_back(arguments.back().operation);
    }
    const Outputs outputs = fill(builder, arguments);
    const od_function function = {sizeof function,
                                  name.c_str(),
                                  body,
                                  inputs.data(),
                                  static_cast<int64_t>(inputs.size()),
                                  outputs.data(),
                                  output_dtypes.data(),
                                  static_cast<int64_t>(outputs.size())};
    return od_graph_add_function(graph_.get(), &function);
  }

  void DefineOnInt(const std::string &name,
                   const std::function<od_output(Builder &, od_output)> &fill) {
    Require(TryDefine(name, {OD_INT32}, {OD_INT32},
                      [&](Builder &g, const Outputs &in) { return Outputs{fill(g, in[0])}; }));
  }

  // Applies the unary op to `start`, `n_` times over.
  od_output Repeat(bool with_functions, const char *op, od_output start) {
    Builder &g = graph_;
    if (with_functions) {
      const std::vector<od_dtype> state = {OD_INT32, OD_FLOAT32, OD_INT32};
      Require(TryDefine("more", state, {OD_BOOL}, [](Builder &f, const Outputs &in) {
        return Outputs{f.Op("Less", {in[0], in[2]})};
      }));
      Require(TryDefine("step", state, state, [&](Builder &f, const Outputs &in) {
        return Outputs{f.Op("AddV2", {in[0], f.Int(1)}), f.Op(op, {in[1]}), in[2]};
      }));
      return Second(g.Op("While", {g.Int(0), start, n_},
                         {Function("cond", "more"), Function("body", "step")}));
    }
    Outputs merges;
    for (const od_output value : {g.Int(0), start}) {
      const od_output entered = g.Enter(value, "loop");
      merges.push_back(g.Op("Merge", {entered, entered}));
    }
    const od_output more = g.Op("LoopCond", {g.Op("Less", {merges[0], g.Enter(n_, "loop", true)})});
    const od_output i = g.Op("Identity", {Second(g.Op("Switch", {merges[0], more}))});
    const od_output value = g.Op("Switch", {merges[1], more});
    const Outputs next = {g.Op("AddV2", {i, g.After(i, g.Int(1))}), g.Op(op, {Second(value)})};
    for (size_t k = 0; k < next.size(); k++) {
      Require(
          od_graph_set_input(g.get(), {merges[k].operation, 1}, g.Op("NextIteration", {next[k]})));
    }
    return g.Op("Exit", {value});
  }

  // A stateful op that shows its input to `watch`, and passes it on.
  void AddProbe(const std::function<void(od_compute *)> &watch) {
    Require(AddOp(context_, "Probe", "(x: float32) -> (y: float32)", {}, OD_OP_STATEFUL));
    Require(AddKernel(context_, "Probe",
                      [watch](od_compute *call) {
                        watch(call);
                        return od_compute_set_output(call, 0, call->inputs[0]);
                      },
                      {.device = OD_DEVICE_ANY}));
  }

  int32_t RunOnInt(od_output result, int32_t n) {
    return Values<int32_t>(Session(graph_, {n_}, {result}).Run({Ints({}, {n})})[0])[0];
  }

  Context context_ = MakeContext({"plugins/std/std.so", "plugins/cpu/cpu.so"});
  Builder graph_{context_};
  od_output n_ = graph_.Placeholder("n", {}, OD_INT32);
  od_output two_ = graph_.Const("two", Floats({}, {2}));
};

class Loop : public ControlFlow, public testing::WithParamInterface<bool> {};
INSTANTIATE_TEST_SUITE_P(BothForms, Loop, testing::Bool());

TEST_P(Loop, RunsAnyNumberOfTimesOnSeveralThreads) {
  const Session session(graph_, {n_}, {Repeat(GetParam(), "Square", two_)});
  std::vector<std::thread> threads;
  for (const auto &[n, wanted] :
       std::vector<std::pair<int32_t, float>>{{0, 2}, {1, 4}, {4, 65536}}) {
    threads.emplace_back([&session, n = n, wanted = wanted] {
      for (int i = 0; i < 50; i++)
        EXPECT_THAT(Values<float>(session.Run({Ints({}, {n})})[0]), ElementsAre(wanted));
    });
  }
  for (std::thread &thread : threads) thread.join();
}

TEST_P(Loop, KeepsItsMemoryFlatAndItsValuesUnshared) {
  std::vector<size_t> in_use;
  in_use.reserve(3);
  int iteration = 0;
  int shared = 0;
  AddProbe([&](od_compute *call) {
    if (++iteration % 2000 == 0) in_use.push_back(mallinfo2().uordblks);
    od_tensor *own = od_compute_take_input(call, 0);
    shared += own == nullptr;
    od_tensor_release(own);
  });
  const od_output start = graph_.Op("Cast", {n_}, {od_attr_type("DstT", OD_FLOAT32)});
  Session(graph_, {n_}, {Repeat(GetParam(), "Probe", start)}).Run({Ints({}, {6000})});
  EXPECT_THAT(in_use, ElementsAre(in_use[0], in_use[0], in_use[0]));
  EXPECT_EQ(shared, 0);
}

TEST_P(Loop, CountsOnTheHostAndLeavesItsDataOnTheDevice) {
  const std::shared_ptr<LazyDevice> device = AddLazyDevice(context_);
  Require(AddKernel(
      context_, "Neg",
      [](od_compute *call) {
        StreamOf(call)->queue.emplace_back([x = call->inputs[0]->span, y = call->outputs[0]->span] {
          *reinterpret_cast<float *>(AddressOf(y)) = -*reinterpret_cast<float *>(AddressOf(x));
        });
        return OD_OK;
      },
      {.device = "lazy"}));
  od_stream *stream = nullptr;
  Require(od_context_stream(context_.get(), "lazy", &stream));
  const Session session(graph_, {n_}, {Repeat(GetParam(), "Neg", two_)},
                        {.flags = OD_NO_FALLBACK, .stream = stream});
  EXPECT_THAT(Values<float>(session.Run({Ints({}, {1001})})[0]), ElementsAre(-2));
  EXPECT_EQ(device->uploads, 1);
  EXPECT_EQ(device->waits, 1);
  od_memory_stats stats = {sizeof stats};
  od_stream_memory_stats(stream, &stats);
  EXPECT_LE(stats.peak_used_bytes, 1024u);
}

TEST_P(Loop, StopsWhenCancelledOrLateAndRunsAgain) {
  const Session session(graph_, {n_}, {Repeat(GetParam(), "Neg", two_)});
  const Tensor endless = Ints({}, {INT32_MAX});
  int polls = 0;
  od_run_options options = {.struct_size = sizeof options, .user_data = &polls};
  options.check_cancelled = [](void *count) {
    return ++*static_cast<int *>(count) < 100 ? OD_OK : od_errorf(OD_CANCELLED, "enough");
  };
  EXPECT_FAILS(session.TryRun({endless}, nullptr, &options), OD_CANCELLED, "enough");
  options = {.struct_size = sizeof options, .timeout_ns = 2000000};
  EXPECT_FAILS(session.TryRun({endless}, nullptr, &options), OD_DEADLINE_EXCEEDED, "0.002 s");
  EXPECT_THAT(Values<float>(session.Run({Ints({}, {3})})[0]), ElementsAre(-2));
}

TEST_F(ControlFlow, ALoopWithNoKernelMeetsItsDeadline) {
  DefineOnInt("same", [](Builder &, od_output x) { return x; });
  const od_output loop =
      graph_.Op("While", {n_}, {Function("cond", "same"), Function("body", "same")});
  const od_run_options options = {.struct_size = sizeof options, .timeout_ns = 1000000};
  EXPECT_FAILS(Session(graph_, {n_}, {loop}).TryRun({Ints({}, {1})}, nullptr, &options),
               OD_DEADLINE_EXCEEDED, "limit");
}

TEST_F(ControlFlow, WhatIsOnABranchNotTakenDoesNotRun) {
  int runs = 0;
  AddProbe([&](od_compute *) { runs++; });
  Builder &g = graph_;
  const od_output routed = g.Op("Switch", {n_, g.Op("Greater", {n_, g.Int(0)})});
  const od_output pivot = g.Op("Identity", {Second(routed)});
  const od_output probe = g.After(pivot, g.Op("Probe", {two_}));
  const od_output folded = g.Op("Neg", {g.After(g.After(probe, g.Op("NoOp", {})), g.Int(7))});
  const od_output merge = g.Op("Merge", {folded, routed});
  EXPECT_EQ(RunOnInt(merge, -3), -3);
  EXPECT_EQ(RunOnInt(Second(merge), -3), 1);
  EXPECT_EQ(RunOnInt(g.After(g.After(probe, g.Op("ControlTrigger", {})), g.Int(5)), -3), 5);
  EXPECT_EQ(runs, 0);
  EXPECT_EQ(RunOnInt(merge, 3), -7);
  EXPECT_EQ(runs, 1);
  for (const od_output dead : {folded, g.Op("Rank", {pivot})}) {
    EXPECT_FAILS(Session(g, {n_}, {dead}).TryRun({Ints({}, {-3})}), OD_INVALID_ARGUMENT,
                 "was not taken");
  }
}

TEST_F(ControlFlow, ShapesThatDoNotFitFailOnlyInARunThatReachesThem) {
  DefineOnInt("fine", [](Builder &, od_output x) { return x; });
  DefineOnInt("misfit", [](Builder &g, od_output x) { return g.Op("MatMul", {x, x}); });
  const od_output result = graph_.Call(
      "If", {n_, n_}, {Function("then_branch", "fine"), Function("else_branch", "misfit")});
  EXPECT_EQ(RunOnInt(result, 4), 4);
  EXPECT_FAILS(Session(graph_, {n_}, {result}).TryRun({Ints({}, {0})}), OD_INVALID_ARGUMENT,
               "/MatMul1' (MatMul)");
}

TEST_F(ControlFlow, FunctionsRecurseUpToTheLimit) {
  const Attrs branches = {Function("then_branch", "sum_above_one"),
                          Function("else_branch", "same")};
  DefineOnInt("same", [](Builder &, od_output x) { return x; });
  DefineOnInt("fibonacci", [&](Builder &g, od_output x) {
    return g.Call("If", {g.Op("Greater", {x, g.Int(1)}), x}, branches);
  });
  DefineOnInt("sum_above_one", [](Builder &g, od_output x) {
    Outputs terms;
    for (const int32_t less : {1, 2}) {
      terms.push_back(
          g.Call("PartitionedCall", {g.Op("Sub", {x, g.Int(less)})}, {Function("f", "fibonacci")}));
    }
    return g.Op("AddV2", terms);
  });
  const od_output result = graph_.Call("PartitionedCall", {n_}, {Function("f", "fibonacci")});
  OnSmallStack([&] {
    const Session session(graph_, {n_}, {result});
    EXPECT_FAILS(session.TryRun({Ints({}, {3000})}), OD_RESOURCE_EXHAUSTED,
                 "nest more than 2048 deep");
    EXPECT_THAT(Values<int32_t>(session.Run({Ints({}, {15})})[0]), ElementsAre(610));
  });
}

TEST_F(ControlFlow, CallsThatNestDeeplyAreNotAllInlined) {
  DefineOnInt("f0", [](Builder &g, od_output x) { return g.Op("AddV2", {x, g.Int(1)}); });
  for (int level = 1; level <= 300; level++) {
    const std::string inner = "f" + std::to_string(level - 1);
    DefineOnInt("f" + std::to_string(level), [&](Builder &g, od_output x) {
      return g.Op("AddV2",
                  {g.Call("PartitionedCall", {x}, {Function("f", inner.c_str())}), g.Int(1)});
    });
  }
  EXPECT_EQ(RunOnInt(graph_.Call("PartitionedCall", {n_}, {Function("f", "f300")}), 1000), 1301);
}

TEST_F(ControlFlow, RefusesMalformedLoopsAndCalls) {
  Builder &g = graph_;
  const auto plan = [&](od_output fetch) { return Session().Create(g, {n_}, {fetch}); };
  const od_output inside = g.Enter(n_, "a");
  EXPECT_FAILS(plan(inside), OD_INVALID_ARGUMENT, "inside the loop 'a'");
  EXPECT_FAILS(plan(g.Op("Exit", {n_})), OD_INVALID_ARGUMENT, "in no loop");
  EXPECT_FAILS(plan(g.Op("Exit", {g.Op("AddV2", {inside, n_})})), OD_INVALID_ARGUMENT,
               "two frames");
  EXPECT_FAILS(plan(g.Op("Exit", {g.Enter(g.Op("Exit", {inside}), "a")})), OD_INVALID_ARGUMENT,
               "cycle");
  od_output deep = n_;
  for (int i = 0; i < 65; i++) deep = g.Enter(deep, ("frame" + std::to_string(i)).c_str());
  EXPECT_FAILS(plan(deep), OD_RESOURCE_EXHAUSTED, "more than 64 deep");

  DefineOnInt("same", [](Builder &, od_output x) { return x; });
  const auto call = [&](const char *name, const Outputs &arguments) {
    return plan(g.Call("PartitionedCall", arguments, {Function("f", name)}));
  };
  EXPECT_FAILS(call("absent", {n_}), OD_NOT_FOUND, "no function 'absent'");
  EXPECT_FAILS(call("same", {n_, n_}), OD_INVALID_ARGUMENT, "function 'same'", "called with 2");
  EXPECT_FAILS(call("same", {two_}), OD_INVALID_ARGUMENT, "argument 0 must be int32");
  const Body identity = [](Builder &, const Outputs &in) { return in; };
  EXPECT_FAILS(TryDefine("same", {}, {}, identity), OD_ALREADY_EXISTS, "function 'same'");
  Require(TryDefine("liar", {OD_FLOAT32}, {OD_INT32}, identity));
  EXPECT_FAILS(call("liar", {two_}), OD_INVALID_ARGUMENT, "result 0 must be int32, but is float32");
}

TEST_F(ControlFlow, AVariableThatIsNamedAfterItsOpKeepsItsValue) {
  Builder &g = graph_;
  const od_attr dtype = od_attr_type("dtype", OD_INT32);
  const od_output handle =
      g.Add("VarHandleOp", "VarHandleOp", {}, {dtype, od_attr_shape("shape", ShapeOf({}))});
  od_operation *assign = g.Op("AssignVariableOp", {handle, n_}).operation;
  Session(g, {n_}, {}, {.targets = &assign, .target_count = 1}).Run({Ints({}, {5})});
  const Session reader(g, {}, {g.Op("ReadVariableOp", {handle}, {dtype})});
  EXPECT_THAT(Values<int32_t>(reader.Run({})[0]), ElementsAre(5));
}

TEST_F(ControlFlow, SessionsShareAStoreUntilItIsFrozenIntoConstants) {
  Builder &g = graph_;
  const od_attr dtype = od_attr_type("dtype", OD_INT32);
  const od_output handle =
      g.Add("v", "VarHandleOp", {}, {dtype, od_attr_shape("shape", ShapeOf({}))});
  const od_output read = g.Op("Neg", {g.Op("ReadVariableOp", {handle}, {dtype})});
  od_operation *assign = g.Op("AssignVariableOp", {handle, n_}).operation;
  const Session writer(g, {n_}, {}, {.targets = &assign, .target_count = 1});
  const Session reader(g, {}, {read});
  EXPECT_FAILS(reader.TryRun({}), OD_FAILED_PRECONDITION, "variable 'v'", "not been given a value");
  for (const int32_t value : {5, 6}) {
    writer.Run({Ints({}, {value})});
    EXPECT_THAT(Values<int32_t>(reader.Run({})[0]), ElementsAre(-value));
  }
  od_store *other = nullptr;
  Require(od_store_create(&other));
  const Session apart(g, {}, {read}, {.store = other});
  od_store_release(other);
  EXPECT_FAILS(apart.TryRun({}), OD_FAILED_PRECONDITION, "variable 'v'");

  od_store_freeze(od_graph_store(g.get()));
  EXPECT_FAILS(writer.TryRun({Ints({}, {7})}), OD_FAILED_PRECONDITION, "frozen");
  const Session folded(g, {}, {read});
  EXPECT_EQ(od_session_step_count(folded.get()), 0);
  EXPECT_THAT(Values<int32_t>(folded.Run({})[0]), ElementsAre(-6));
}

}  // namespace
}  // namespace odtest
