// Layers that are spelled out in primitives become standard ops, and give the same results.
#include "tests/plugins/cpu/network.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;
using testing::StartsWith;

// Spells layers as PyTorch's ONNX exports do.
class Layers : public Network {
 public:
  explicit Layers(const Context &context) : Network(context, 1) {}

  od_output With(const char *op, od_output x, float constant) {
    return Op(op, {x, Scalar(constant)});
  }

  od_output Transposed(od_output x, const std::vector<int32_t> &order) {
    return Op("Transpose", {x, Integers({static_cast<int64_t>(order.size())}, order)});
  }

  od_output Centred(od_output x) { return Op("Sub", {x, AlongRows("Mean", x)}); }

  od_output OverRoot(od_output x) {
    const od_output variance = AlongRows("Mean", With("Pow", x, 2));
    return Op("RealDiv", {x, Op("Sqrt", {With("AddV2", variance, 0.01F)})});
  }

  od_output Affine(od_output x, const Dims &dims) {
    return Op("AddV2", {Op("Mul", {x, Const(Random(dims))}), Const(Random(dims))});
  }

  od_output Scores(od_output query, od_output key) {
    return With("RealDiv", Op("BatchMatMulV2", {query, key}, {od_attr_bool("adj_y", true)}), 3);
  }

  od_output Weigh(od_output scores, od_output value) {
    return Op("BatchMatMulV2", {Op("Softmax", {scores}), value});
  }

  od_output SelfAttention(od_output x) { return Weigh(Scores(x, x), x); }
};

// The ops that one run computes.
std::vector<std::string> OpsRun(const Session &session, const std::vector<Tensor> &feeds) {
  std::vector<std::string> ops;
  od_run_options options = {sizeof options};
  options.user_data = &ops;
  options.observe = [](void *list, const od_trace_event *event) {
    static_cast<std::vector<std::string> *>(list)->emplace_back(event->op);
  };
  Require(session.TryRun(feeds, nullptr, &options));
  return ops;
}

od_status Zeros(od_compute *call) {
  for (int64_t i = 0; i < call->output_count; i++)
    OD_TRY(call->host->tensor_zero(call->outputs[i]));
  return OD_OK;
}

class Patterns : public testing::Test {
 protected:
  std::vector<std::string> Planned(od_output y) { return OpsOf(net_.Compare({y})); }

  const Context context_ =
      MakeContext({"plugins/std/std.so", "plugins/cpu/cpu.so", "tests/sdk/cli/toy_device.so"});
  Layers net_{context_};
};

TEST_F(Patterns, EachFormOfGelu) {
  const od_output x = net_.Feed({kOpen, 37});
  const od_output erf = net_.Op("Erf", {net_.With("RealDiv", x, 1.4142135F)});
  const od_output erfc = net_.Op("Erfc", {net_.With("Mul", net_.Op("Neg", {x}), 0.70710678F)});
  const auto by_tanh = [&](od_output argument) {
    const od_output gate = net_.With("AddV2", net_.Op("Tanh", {argument}), 1);
    return net_.Op("Mul", {x, net_.With("Mul", gate, 0.5F)});
  };
  const od_output cubic =
      net_.Op("AddV2", {x, net_.With("Mul", net_.With("Pow", x, 3), 0.044715F)});
  const od_output factor =
      net_.With("AddV2", net_.With("Mul", net_.Op("Mul", {x, x}), 0.044715F), 1);
  for (const od_output y :
       {net_.Gelu(x), net_.With("Mul", net_.Op("Mul", {x, net_.With("AddV2", erf, 1)}), 0.5F),
        net_.Op("Mul", {net_.With("Mul", x, 0.5F), erfc}),
        by_tanh(net_.With("Mul", cubic, 0.79788456F)),
        by_tanh(net_.Op("Mul", {net_.With("Mul", x, 0.79788456F), factor}))}) {
    EXPECT_THAT(Planned(y), ElementsAre("std.Gelu"));
  }
  EXPECT_THAT(Planned(net_.Op("Mul", {by_tanh(net_.With("Mul", cubic, 0.79788456F)), x})),
              testing::AnyOf(ElementsAre("std.Gelu+Mul"), ElementsAre("std.Gelu", "Mul")));
}

TEST_F(Patterns, WhatOnlyResemblesGeluIsLeft) {
  const od_output x = net_.Feed({kOpen, 37}), other = net_.Feed({kOpen, 37});
  const auto gelu = [&](od_output outer, od_output divisor) {
    const od_output gate =
        net_.With("AddV2", net_.Op("Erf", {net_.Op("RealDiv", {x, divisor})}), 1);
    return net_.Op("Mul", {net_.With("Mul", outer, 0.5F), gate});
  };
  for (const od_output y : {gelu(x, net_.Scalar(1.414F)), gelu(other, net_.Scalar(1.4142135F)),
                            gelu(x, net_.Const(Floats({1, 1, 1}, {1.4142135F})))}) {
    EXPECT_THAT(Planned(y), Not(Contains(StartsWith("std."))));
  }
}

TEST_F(Patterns, EachFormOfNorm) {
  const od_output x = net_.Feed({kOpen, 3, 37});
  EXPECT_THAT(Planned(net_.Affine(net_.OverRoot(net_.Centred(x)), {37})),
              ElementsAre("std.LayerNorm"));
  EXPECT_THAT(Planned(net_.OverRoot(net_.Centred(x))), ElementsAre("std.LayerNorm"));
  EXPECT_THAT(Planned(net_.LayerNorm(x, 37)), ElementsAre("std.LayerNorm"));
  EXPECT_THAT(
      Planned(net_.Op("AddV2", {net_.Const(net_.Random({37})), net_.OverRoot(net_.Centred(x))})),
      ElementsAre("std.LayerNorm"));
  EXPECT_THAT(Planned(net_.Affine(net_.OverRoot(x), {37})), ElementsAre("std.RmsNorm", "AddV2"));
}

TEST_F(Patterns, ANormWhoseVectorsHaveTheRankOfX) {
  const od_output x = net_.Feed({kOpen, 3, 37}), normal = net_.OverRoot(net_.Centred(x));
  EXPECT_THAT(Planned(net_.Affine(normal, {1, 1, 37})), ElementsAre("std.LayerNorm"));
  EXPECT_THAT(Planned(net_.Op("Mul", {normal, net_.Feed({1, 37})})),
              ElementsAre("Reshape", "std.LayerNorm"));
  EXPECT_THAT(Planned(net_.Affine(normal, {1, 1, 1, 37})),
              ElementsAre("std.LayerNorm", testing::_));
}

TEST_F(Patterns, ANormLeavesWhatItsOpCannotDo) {
  const od_output x = net_.Feed({kOpen, 3, 37}), centred = net_.Centred(x);
  EXPECT_EQ(Planned(net_.Affine(net_.OverRoot(centred), {3, 37}))[0], "std.LayerNorm");
  EXPECT_THAT(OpsOf(net_.Compare({centred, net_.OverRoot(centred)})), Contains("std.RmsNorm"));
  const od_output columns = net_.Op("Mean", {net_.Op("Square", {x}), net_.Integers({1}, {1})},
                                    {od_attr_bool("keep_dims", true)});
  EXPECT_THAT(Planned(net_.Op("Mul", {x, net_.Op("Rsqrt", {net_.With("AddV2", columns, 1)})})),
              Not(Contains(StartsWith("std."))));
}

TEST_F(Patterns, ARowThatTurnsOutToBeBroadcastRunsAsWritten) {
  const od_output x = net_.graph.Placeholder("x", {2, kOpen});
  const od_output y = net_.Op("Mul", {net_.OverRoot(x), net_.Const(net_.Random({5}))});
  const Session session(net_.graph, {x}, {y});
  EXPECT_THAT(OpsRun(session, {net_.Random({2, 5})}), ElementsAre("std.RmsNorm"));
  EXPECT_EQ(DimsOf(session.Run({net_.Random({2, 1})})[0]), (Dims{2, 5}));
}

TEST_F(Patterns, AttentionAsBertExportsIt) {
  const od_output x = net_.Feed({kOpen, 7, 2, 5}), mask = net_.Feed({kOpen, 1, 1, 7});
  const od_output heads = net_.Transposed(x, {0, 2, 1, 3});
  const od_output product = net_.Op("BatchMatMulV2", {heads, net_.Transposed(x, {0, 2, 3, 1})});
  const od_output scores = net_.Op("AddV2", {net_.With("RealDiv", product, 2.2F), mask});
  EXPECT_THAT(Planned(net_.Weigh(scores, heads)),
              ElementsAre("Transpose", "Transpose+std.Attention"));
}

TEST_F(Patterns, AttentionByEinsumAndOfRankThree) {
  const od_output x = net_.Feed({kOpen, 7, 2, 5}), rows = net_.Feed({kOpen, 7, 5});
  const auto einsum = [&](const char *equation, od_output a, od_output b) {
    return net_.Op("Einsum", {a, b}, {od_attr_string("equation", equation)});
  };
  const od_output scores =
      einsum("aecd,abcd->acbe", net_.Op("Neg", {x}), net_.With("Mul", x, 0.3F));
  EXPECT_THAT(Planned(einsum("acbe,aecd->abcd", net_.Op("Softmax", {scores}), x)),
              ElementsAre("Neg", "Transpose+Transpose+Transpose+std.Attention+Transpose"));
  EXPECT_THAT(Planned(net_.SelfAttention(rows)), Contains("std.Attention"));
}

TEST_F(Patterns, AttentionTakesItsHeadsInAnyOrderOfAxes) {
  const std::vector<std::vector<int32_t>> orders = {
      {0, 2, 1, 3}, {2, 0, 1, 3}, {1, 2, 0, 3}, {0, 1, 3, 2}};
  for (const Level level : {Level::kPortable, Level::kAvx2}) {
    for (size_t i = 0; i < 2 * orders.size(); i++) {
      Layers net(MakeLevelContext(level, 1));
      // A tensor whose transpose has these dims.
      const auto operand = [&](const Dims &dims, size_t index) {
        const std::vector<int32_t> &order = orders[index % orders.size()];
        Dims stored(4);
        for (int axis = 0; axis < 4; axis++) stored[order[axis]] = dims[axis];
        return net.Transposed(net.Feed(stored), order);
      };
      const int64_t queries = i < orders.size() ? 1 : 53;
      const od_output scores =
          net.Scores(operand({2, 3, queries, 5}, i), operand({2, 3, 7, 5}, i + 1));
      const od_output y = net.Weigh(scores, operand({2, 3, 7, 19}, i + 2));
      EXPECT_THAT(OpsOf(net.Compare({net.Transposed(y, orders[(i + 3) % orders.size()])})),
                  testing::UnorderedElementsAre("Transpose", testing::HasSubstr("std.Attention")));
    }
  }
}

TEST_F(Patterns, ASelectedMaskKeepsItsValue) {
  const od_output x = net_.Feed({kOpen, 2, 9, 5}), scores = net_.Scores(x, x);
  // It hides whole rows, which then weigh every key alike.
  const od_output mask = net_.With("Greater", net_.Feed({9, 1}), 0), hidden = net_.Scalar(-1e4F);
  EXPECT_THAT(Planned(net_.Weigh(net_.Op("SelectV2", {mask, scores, hidden}), x)),
              ElementsAre("Greater", "std.Attention"));
  EXPECT_THAT(Planned(net_.Weigh(net_.Op("SelectV2", {mask, hidden, scores}), x)),
              ElementsAre("Greater", "LogicalNot", "std.Attention"));
}

TEST_F(Patterns, ScoresThatAreNeededElsewhereStay) {
  const od_output x = net_.Feed({kOpen, 2, 9, 5}), scores = net_.Scores(x, x);
  EXPECT_THAT(OpsOf(net_.Compare({net_.Weigh(scores, x), scores})), Not(Contains("std.Attention")));
  EXPECT_THAT(Planned(net_.Weigh(net_.Op("AddV2", {scores, scores}), x)),
              Not(Contains("std.Attention")));
}

TEST_F(Patterns, OtherShapesOfAttentionRunOrFailAsWritten) {
  const od_output query = net_.graph.Placeholder("query", {kOpen, kOpen, 3, 5});
  const od_output key = net_.graph.Placeholder("key", {kOpen, kOpen, 4, 5});
  const od_output y = net_.Weigh(net_.Scores(query, key), key);
  const Session session(net_.graph, {query, key}, {y});
  const Session plain(net_.graph, {query, key}, {y}, {.flags = OD_SESSION_NO_OPTIMIZATION});
  const std::vector<Tensor> usual = {net_.Random({2, 4, 3, 5}), net_.Random({2, 1, 4, 5})};
  const std::vector<Tensor> broadcast = {net_.Random({1, 4, 3, 5}), net_.Random({2, 4, 4, 5})};
  for (int round = 0; round < 2; round++) {
    EXPECT_THAT(OpsRun(session, usual), ElementsAre("std.Attention"));
    EXPECT_THAT(OpsRun(session, broadcast), Contains("Softmax"));
    for (const auto &feeds : {usual, broadcast})
      EXPECT_TRUE(Matches(session.Run(feeds)[0], plain.Run(feeds)[0]));
  }
  EXPECT_FAILS(session.TryRun({usual[0], net_.Random({2, 2, 4, 5})}), OD_INVALID_ARGUMENT,
               "BatchMatMulV2", "do not broadcast");
}

TEST_F(Patterns, AReplacementOnABranchRunsOnlyIfThatIsTaken) {
  for (const int64_t batch : {int64_t{1}, kOpen}) {
    Layers net(context_);
    const Outputs feeds = {net.Feed({batch, 3, 2}), net.graph.Placeholder("taken", {}, OD_BOOL)};
    const od_output otherwise = net.Op("Switch", feeds), taken = {otherwise.operation, 1};
    const od_output y = net.Gelu(net.Weigh(net.Scores(feeds[0], feeds[0]), taken));
    const Outputs fetches = {net.Op("Merge", {y, otherwise})};
    const Session session(net.graph, feeds, fetches);
    const Session plain(net.graph, feeds, fetches, {.flags = OD_SESSION_NO_OPTIMIZATION});
    EXPECT_THAT(OpsOf(session), testing::IsSupersetOf({"std.Attention", "std.Gelu"}));
    for (const uint8_t truth : {true, false, true}) {
      const std::vector<Tensor> inputs = {net.Random({1, 3, 2}),
                                          MakeTensor<uint8_t>(OD_BOOL, {}, {truth})};
      EXPECT_TRUE(Matches(session.Run(inputs)[0], plain.Run(inputs)[0]));
      EXPECT_EQ(OpsRun(session, inputs).empty(), !truth);
    }
  }
}

TEST_F(Patterns, ARecursiveFunctionKeepsItsTensorsAcrossItsCall) {
  const od_dtype dtype = OD_FLOAT32;
  const od_attr results = od_attr_list("Tout", OD_ATTR_TYPE, 1, &dtype);
  const auto descend = [&](Layers &net, od_output x, od_output depth) {
    return net.Op("If", {net.With("Greater", depth, 0), x, depth},
                  {od_attr_function("then_branch", {"deeper"}),
                   od_attr_function("else_branch", {"last"}), results});
  };
  for (const char *name : {"deeper", "last"}) {
    od_graph *body;
    Require(od_graph_create(context_.get(), &body));
    Layers net(context_);
    net.graph = Graph(body, [](od_graph *) {});
    const od_output x = net.Feed({2, 3, 4}), depth = net.Feed({});
    od_output y = net.OverRoot(
        net.Centred(net.SelfAttention(net.Op("Reshape", {x, net.Integers({3}, {2, 3, 4})}))));
    if (name == std::string("deeper"))
      y = net.Op("Sub", {y, descend(net, net.Gelu(x), net.With("Sub", depth, 1))});
    od_operation *const inputs[] = {x.operation, depth.operation};
    const od_function function = {sizeof function, name, body, inputs, 2, &y, &dtype, 1};
    Require(od_graph_add_function(net_.graph.get(), &function));
  }
  const od_output x = net_.SelfAttention(net_.Feed({2, 3, 4}));
  EXPECT_THAT(Planned(descend(net_, x, net_.Scalar(4))),
              Contains("std.LayerNorm").Times(testing::Ge(2)));
}

TEST_F(Patterns, AThirdPartysAttentionServesThePrimitives) {
  ASSERT_OK(AddKernel(context_, "std.Attention", Zeros, {.priority = OD_PRIORITY_DEFAULT}));
  const od_output y = net_.SelfAttention(net_.Feed({kOpen, 1, 2, 2}));
  EXPECT_THAT(
      Values<float>(Session(net_.graph, net_.feeds, {y}).Run({net_.Random({1, 1, 2, 2})})[0]),
      ElementsAre(0, 0, 0, 0));
}

TEST_F(Patterns, AThirdPartysPrimitiveIsNotReplaced) {
  for (const char *op : {"Softmax", "Pow", "Erf"})
    ASSERT_OK(AddKernel(context_, op, Zeros, {.priority = OD_PRIORITY_DEFAULT}));
  const od_output y = net_.Gelu(net_.OverRoot(net_.SelfAttention(net_.Feed({kOpen, 1, 2, 2}))));
  EXPECT_THAT(Planned(y), testing::IsSupersetOf({"Softmax", "Pow", "Erf"}));
}

TEST_F(Patterns, ADevicesWorkStaysOnIt) {
  od_stream *stream;
  ASSERT_OK(od_context_stream(context_.get(), "toy", &stream));
  const od_output y = net_.Gelu(net_.Feed({4}));
  const auto planned = [&](uint32_t flags) {
    return OpsOf(Session(net_.graph, net_.feeds, {y}, {.flags = flags, .stream = stream}));
  };
  ASSERT_OK(AddKernel(context_, "Erf", Zeros, {.device = "toy"}));
  EXPECT_THAT(planned(0), Contains("Erf"));
  const auto decline = [](od_node *, ComputeFn *) { return od_errorf(OD_UNIMPLEMENTED, "no"); };
  ASSERT_OK(AddKernelFactory(context_, "std.Gelu", decline, {.priority = 2, .device = "toy"}));
  EXPECT_THAT(planned(0), Contains("Erf"));
  ASSERT_OK(AddKernel(context_, "std.Gelu", Zeros, {.priority = 1, .device = "toy"}));
  EXPECT_THAT(planned(OD_NO_FALLBACK), ElementsAre("std.Gelu"));
}

TEST_F(Patterns, ADevicesAttentionTakesItsTensorsWhereTheyAre) {
  od_stream *stream;
  ASSERT_OK(od_context_stream(context_.get(), "toy", &stream));
  ASSERT_OK(AddKernel(context_, "std.Attention", Zeros, {.device = "toy"}));
  const od_output query = net_.Op("Neg", {net_.Feed({kOpen, 1, 1, 1})});
  const od_output key = net_.Op("Neg", {net_.Feed({kOpen, 1, 1, 1})});
  const od_output y = net_.Op("Neg", {net_.Weigh(net_.Scores(query, key), key)});
  const Session session(net_.graph, net_.feeds, {y}, {.stream = stream});
  const Tensor one = Floats({1, 1, 1, 1}, {3}), two = Floats({2, 1, 1, 1}, {4, 5});
  EXPECT_THAT(Values<float>(session.Run({two, two})[0]), ElementsAre(0, 0));
  EXPECT_THAT(session.Trace({two, two}), Contains("download").Times(1));
  EXPECT_THAT(Values<float>(session.Run({one, two})[0]), ElementsAre(4, 5));
}

}  // namespace
}  // namespace odtest
