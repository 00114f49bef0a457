// A third party's fusions, on ops that the core has never heard of.
#include "opdock/fusion.h"

#include "tests/support/graphs.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::ElementsAre;

const float *In(const od_compute *call, int index) {
  return static_cast<const float *>(call->inputs[index]->data);
}

// Scale(Negate(x)), whose kernel declines one element and takes any more.
struct NegatedScale {
  float by;
  int *destroyed;

  static od_status Compute(void *kernel, od_compute *call) {
    if (call->inputs[0]->count == 1) return od_errorf(OD_UNIMPLEMENTED, "too small");
    for (int64_t i = 0; i < call->inputs[0]->count; i++) {
      const float negated = -In(call, 0)[i];
      if (call->output_count > 1) static_cast<float *>(call->outputs[1]->data)[i] = negated;
      static_cast<float *>(call->outputs[0]->data)[i] =
          negated * static_cast<NegatedScale *>(kernel)->by;
    }
    return OD_OK;
  }

  static void Destroy(void *kernel) {
    ++*static_cast<NegatedScale *>(kernel)->destroyed;
    delete static_cast<NegatedScale *>(kernel);
  }
};

class Fusion : public testing::Test {
 protected:
  Fusion() {
    Require(AddOp(context_, "Negate", "(x: float32) -> (y: float32)", [](od_node *node) {
      const od_shape shape = od_node_input_shape(node, 0);
      return shape.rank == 1 && shape.dims[0] == 13 ? od_errorf(OD_OUT_OF_RANGE, "unlucky")
                                                    : LikeFirstInput(node);
    }));
    od_kernel_def def = {
        .struct_size = sizeof def, .op = "Negate", .device = OD_DEVICE_CPU, .user_data = this};
    def.compute = [](void *, od_compute *call) {
      for (int64_t i = 0; i < call->inputs[0]->count; i++) {
        static_cast<float *>(call->outputs[0]->data)[i] = -In(call, 0)[i];
      }
      return OD_OK;
    };
    def.fuse = [](void *self, od_fusion *fusion) {
      return static_cast<Fusion *>(self)->Fuse(fusion);
    };
    Require(od_context_register_kernel(context_.get(), &def));
    negated_ = graph_.Add("negated", "Negate", {x_});
  }

  od_status Fuse(od_fusion *fusion) {
    const od_tensor_id between = od_fusion_output(fusion, fusion->anchor, 0);
    const int64_t readers = od_fusion_reader_count(fusion, between);
    od_node *scale = nullptr;
    for (int64_t i = 0; i < readers; i++) {
      od_node *reader = od_fusion_reader(fusion, between, i);
      if (reader && strcmp(reader->op, "Scale") == 0) scale = reader;
    }
    if (!scale) return OD_OK;
    EXPECT_EQ(od_fusion_producer(fusion, od_fusion_input(fusion, scale, 0)), fusion->anchor);
    od_node *nodes[] = {scale, fusion->anchor};
    od_tensor_id input = od_fusion_input(fusion, fusion->anchor, 0);
    const od_tensor_id outputs[] = {od_fusion_output(fusion, scale, 0), between};
    const uint32_t flags = OD_GROUP_IN_PLACE;
    od_group group = {sizeof group,
                      nodes,
                      2,
                      &input,
                      &flags,
                      1,
                      outputs,
                      readers > 1 ? 2 : 1,
                      NegatedScale::Compute,
                      new NegatedScale{static_cast<float>(od_node_float(scale, "by")), &destroyed_},
                      NegatedScale::Destroy,
                      OD_KERNEL_CONCURRENT};
    spoil_(&group);
    return od_fusion_claim(fusion, &group);
  }

  od_output Scaled(const Attrs &attrs = {od_attr_float("by", 3)}) {
    return graph_.Add("scaled", "Scale", {negated_}, attrs);
  }

  int destroyed_ = 0;
  std::function<void(od_group *)> spoil_ = [](od_group *) {};
  Context context_ = MakeArithmeticContext();
  Graph graph_{context_};
  od_output x_ = graph_.Placeholder("x", {OD_UNKNOWN_DIM});
  od_output negated_;
  Tensor pair_ = Floats({2}, {1, 2});
};

TEST_F(Fusion, AGroupIsOneStepUnlessOptimizationIsOff) {
  const od_output y = Scaled();
  {
    const Session session(graph_, {x_}, {y});
    EXPECT_THAT(Values<float>(session.Run({pair_})[0]), ElementsAre(-3, -6));
    EXPECT_THAT(session.Trace({pair_}), ElementsAre("scaled"));
    ASSERT_EQ(od_session_step_count(session.get()), 1);
    EXPECT_STREQ(od_session_step(session.get(), 0)->op, "Negate+Scale");
    EXPECT_THAT(Values<float>(pair_), ElementsAre(1, 2));
  }
  EXPECT_EQ(destroyed_, 1);
  EXPECT_THAT(Session(graph_, {x_}, {y}, {.flags = OD_SESSION_NO_OPTIMIZATION}).Trace({pair_}),
              ElementsAre("negated", "scaled"));
}

TEST_F(Fusion, TheMembersMakeACallThatItDeclines) {
  const od_output twice = graph_.Add("twice", "Plus", {x_, x_});
  ASSERT_OK(od_graph_set_input(graph_.get(), {negated_.operation, 0}, twice));
  const Session session(graph_, {x_}, {Scaled()});
  for (int round = 0; round < 3; round++) {
    EXPECT_THAT(Values<float>(session.Run({Floats({1}, {5})})[0]), ElementsAre(-30));
    EXPECT_THAT(Values<float>(session.Run({pair_})[0]), ElementsAre(-6, -12));
  }
  EXPECT_THAT(session.Trace({Floats({1}, {5})}), ElementsAre("twice", "negated", "scaled"));
}

TEST_F(Fusion, AMemberRefusesShapesUnderItsOwnName) {
  EXPECT_FAILS(Session(graph_, {x_}, {Scaled()}).TryRun({Floats({13}, std::vector<float>(13))}),
               OD_OUT_OF_RANGE, "node 'negated' (Negate)", "unlucky");
}

TEST_F(Fusion, AFetchedOrFedTensorStays) {
  const od_output y = Scaled();
  const Session fetching(graph_, {x_}, {negated_, y});
  EXPECT_THAT(fetching.Trace({pair_}), ElementsAre("scaled"));
  EXPECT_THAT(Values<float>(fetching.Run({pair_})[0]), ElementsAre(-1, -2));
  EXPECT_THAT(Values<float>(fetching.Run({Floats({1}, {5})})[0]), ElementsAre(-5));
  const Session feeding(graph_, {x_, negated_}, {y});
  EXPECT_THAT(Values<float>(feeding.Run({pair_, Floats({2}, {7, 8})})[0]), ElementsAre(21, 24));
  spoil_ = [](od_group *group) { group->output_count = 1; };
  EXPECT_FAILS(Session().Create(graph_, {x_}, {negated_, y}), OD_INVALID_ARGUMENT, "node 'negated'",
               "does not give 'negated:0'");
}

TEST_F(Fusion, NothingIsClaimedIfAnOutputIsNeededEarlier) {
  const od_output early = graph_.Add("early", "Plus", {negated_, x_});
  const od_output y = Scaled();
  ASSERT_OK(od_graph_add_control_edge(graph_.get(), early.operation, y.operation));
  EXPECT_THAT(Session(graph_, {x_}, {y}).Trace({pair_}), ElementsAre("negated", "early", "scaled"));
  EXPECT_EQ(destroyed_, 1);
}

TEST_F(Fusion, ALabelledNodeIsNotInTheView) {
  ASSERT_OK(AddKernel(context_, "Scale",
                      [](od_compute *call) { return call->host->tensor_zero(call->outputs[0]); },
                      {.label = "zeros"}));
  const Session session(graph_, {x_}, {Scaled({od_attr_string("_kernel", "zeros")})});
  EXPECT_THAT(Values<float>(session.Run({pair_})[0]), ElementsAre(0, 0));
}

TEST_F(Fusion, AMalformedGroupFailsTheSessionAndIsDestroyed) {
  static od_node stranger;
  static od_node *const strangers[] = {&stranger};
  static const od_tensor_id missing = 1 << 20;
  const std::function<void(od_group *)> flaws[] = {
      [](od_group *group) { group->node_count = 1; },
      [](od_group *group) { group->node_count = -1; },
      [](od_group *group) { group->nodes = strangers, group->node_count = 1; },
      [](od_group *group) { group->inputs = &missing; },
      [](od_group *group) { group->inputs = group->outputs + 1; },
      [](od_group *group) { group->outputs = group->inputs; },
      [](od_group *group) { group->compute = nullptr; }};
  const od_output y = Scaled();
  for (const auto &flaw : flaws) {
    spoil_ = flaw;
    destroyed_ = 0;
    EXPECT_FAILS(Session().Create(graph_, {x_}, {y}), OD_INVALID_ARGUMENT, "node 'negated'",
                 "its plugin");
    EXPECT_EQ(destroyed_, 1);
  }
}

}  // namespace
}  // namespace odtest
