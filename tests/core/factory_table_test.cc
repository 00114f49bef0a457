#include "tests/support/graphs.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

// Each kernel of the op Pick answers with its own number.
class FactoryTable : public testing::Test {
 protected:
  FactoryTable() {
    Require(AddOp(context_, "Pick", "(x: T; T: real, wide: bool = false) -> (number: int32)"));
  }

  static ComputeFn Answer(int32_t number) {
    return [number](od_compute *call) {
      return od_compute_set_output(call, 0, Ints({}, {number}).get());
    };
  }

  void Add(int32_t number, od_kernel_def def) {
    Require(AddKernel(context_, "Pick", Answer(number), def));
  }

  int32_t Pick(const Tensor &x, const Attrs &attrs = {}) {
    return Values<int32_t>(RunOp(context_, "Pick", {x}, attrs))[0];
  }

  std::vector<std::string> Explain(const Attrs &attrs) {
    const od_op_call call = {sizeof call, 0, "Pick", attrs.data(),
                             static_cast<int64_t>(attrs.size())};
    od_list *list = nullptr;
    Require(od_context_explain(context_.get(), &call, &list));
    std::vector<std::string> lines;
    lines.reserve(list->count);
    for (int64_t i = 0; i < list->count; i++) {
      lines.emplace_back(static_cast<const od_kernel_info *>(list->items[i])->summary);
    }
    od_list_free(list);
    return lines;
  }

  Context context_ = MakeContext({}, {.disabled_cpu_features = "avx2"});
  Tensor float_ = Floats({}, {0});
  Tensor int_ = Ints({}, {0});
};

TEST_F(FactoryTable, ChoosesByConstraintsThenPriority) {
  Add(1, {.priority = 10});
  Add(2, {.priority = 20, .constraints = "T: floating"});
  Add(3, {.priority = 30, .device = "abacus"});
  EXPECT_EQ(Pick(float_), 2);
  EXPECT_EQ(Pick(int_), 1);
}

TEST_F(FactoryTable, BreaksATieAlikeInEitherOrder) {
  Add(1, {});
  Add(2, {.constraints = "T: float32"});
  Add(3, {.constraints = "T: int32"});
  EXPECT_EQ(Pick(float_), 2);
  EXPECT_EQ(Pick(int_), 3);
  EXPECT_FAILS(AddKernel(context_, "Pick", Answer(4), {.constraints = "T:int32"}),
               OD_ALREADY_EXISTS);
}

TEST_F(FactoryTable, ALaterKernelServesLaterCallsButNotPreparedOps) {
  Add(1, {});
  const Prepared prepared = Prepare(context_, "Pick", {od_spec_like(float_.get())});
  EXPECT_EQ(Pick(float_), 1);
  Add(2, {.priority = 1});
  EXPECT_EQ(Pick(float_), 2);
  const od_tensor *input = float_.get();
  od_tensor *output = nullptr;
  ASSERT_OK(od_prepared_run(prepared.get(), &input, &output));
  EXPECT_THAT(Values<int32_t>(Own(output)), ElementsAre(1));
}

TEST_F(FactoryTable, ALabelledKernelServesOnlyThoseWhoAsk) {
  Add(1, {});
  Add(2, {.priority = 5, .label = "fancy"});
  EXPECT_EQ(Pick(float_), 1);
  EXPECT_EQ(Pick(float_, {od_attr_string("_kernel", "fancy")}), 2);
  EXPECT_FAILS(TryRun(context_, "Pick", {float_}, {od_attr_string("_kernel", "plain")}),
               OD_NOT_FOUND, "label is 'plain'");
}

TEST_F(FactoryTable, SkipsAKernelWhoseFeatureBuildsOnADisabledOne) {
  Add(1, {});
  Add(2, {.priority = 5, .cpu_features = "avx512f"});
  Add(3, {.priority = 6, .cpu_features = "not_invented_yet"});
  EXPECT_EQ(Pick(float_), 1);
}

TEST_F(FactoryTable, TriesTheNextWhenACreateDeclinesButNotWhenItFails) {
  Add(1, {});
  const auto choosy = [](od_node *node, ComputeFn *compute) {
    if (od_node_type(node, "T") == OD_INT32) return od_errorf(OD_INTERNAL, "it broke");
    *compute = Answer(2);
    return od_node_bool(node, "wide") ? od_errorf(OD_UNIMPLEMENTED, "too wide") : OD_OK;
  };
  ASSERT_OK(AddKernelFactory(context_, "Pick", choosy, {.priority = 5}));
  EXPECT_EQ(Pick(float_), 2);
  EXPECT_EQ(Pick(float_, {od_attr_bool("wide", true)}), 1);
  EXPECT_FAILS(TryRun(context_, "Pick", {int_}), OD_INTERNAL, "Pick: it broke");
  EXPECT_THAT(Explain({od_attr_type("T", OD_FLOAT32), od_attr_bool("wide", true)}),
              ElementsAre(HasSubstr("declined: too wide"), HasSubstr("chosen")));
}

TEST_F(FactoryTable, TheErrorAndTheExplanationListTheSameCandidates) {
  Add(1, {.priority = 4, .constraints = "T: floating"});
  Add(2, {.priority = 3, .device = "abacus"});
  Add(3, {.priority = 2, .label = "fancy"});
  Add(4, {.priority = 1, .cpu_features = "avx2"});
  const std::vector<std::string> lines = Explain({od_attr_type("T", OD_INT32)});
  EXPECT_THAT(lines, ElementsAre(HasSubstr("T is int32"), HasSubstr("the device is cpu"),
                                 HasSubstr("label is ''"), HasSubstr("avx2 is absent")));
  EXPECT_TRUE(Fails(TryRun(context_, "Pick", {int_}), OD_NOT_FOUND, lines));
  EXPECT_THAT(Explain({})[0], HasSubstr("chosen"));
}

TEST_F(FactoryTable, SuggestsAnOpAndRefusesAForbiddenDtype) {
  EXPECT_FAILS(TryRun(context_, "pik", {float_}), OD_NOT_FOUND, "did you mean 'Pick'?");
  EXPECT_FAILS(TryRun(context_, "Pick", {float_}), OD_NOT_FOUND, "no plugin has any");
  EXPECT_FAILS(TryRun(context_, "Pick", {Strings({}, {""})}), OD_INVALID_ARGUMENT, "string");
}

TEST_F(FactoryTable, RefusesAKernelThatMisnamesThings) {
  const auto add = [&](od_kernel_def def) { return AddKernel(context_, "Pick", Answer(0), def); };
  EXPECT_FAILS(add({.constraints = "U: float32"}), OD_INVALID_ARGUMENT, "no attribute 'U'");
  EXPECT_FAILS(add({.constraints = "wide: float32"}), OD_INVALID_ARGUMENT, "not a type");
  EXPECT_FAILS(add({.constraints = "T: float"}), OD_INVALID_ARGUMENT, "a dtype");
  EXPECT_FAILS(add({.host_memory = "x, numbr"}), OD_INVALID_ARGUMENT, "host_memory", "numbr");
  EXPECT_FAILS(add({.in_place = "number"}), OD_INVALID_ARGUMENT, "in_place");
  EXPECT_FAILS(AddOp(context_, "Pick", "() -> ()"), OD_ALREADY_EXISTS);
}

TEST_F(FactoryTable, CreatesOnceAndReleasesEverythingWithTheContext) {
  const auto token = std::make_shared<int>(0);
  ASSERT_OK(AddKernelFactory(context_, "Pick", [token](od_node *, ComputeFn *compute) {
    ++*token;
    *compute = [token](od_compute *call) { return Answer(*token)(call); };
    return OD_OK;
  }));
  EXPECT_EQ(Pick(float_), 1);
  EXPECT_EQ(Pick(Floats({2}, {1, 2})), 1);
  EXPECT_EQ(Pick(int_), 2);
  context_.reset();
  EXPECT_EQ(token.use_count(), 1);
}

TEST_F(FactoryTable, ContextsShareNothing) {
  Add(1, {});
  EXPECT_FAILS(TryRun(MakeContext({}), "Pick", {float_}), OD_NOT_FOUND);
  EXPECT_EQ(Pick(float_), 1);
}

}  // namespace
}  // namespace odtest
