// The ops whose kernels touch no element.
#include "tests/plugins/std/fixture.h"

namespace odtest {
namespace {

TEST(Views, ShareTheInputsMemory) {
  const Tensor x = Iota({2, 1, 3});
  EXPECT_EQ(Output("Identity", {x})->data, x->data);
  EXPECT_EQ(Output("StopGradient", {x})->data, x->data);
  EXPECT_EQ(Output("Reshape", {x, Vector({6})})->data, x->data);
  EXPECT_EQ(Output("ExpandDims", {x, Scalar(0)})->data, x->data);
  EXPECT_EQ(Output("Squeeze", {x})->data, x->data);
  EXPECT_EQ(Result("IdentityN", {Scalar(7), Strings({1}, {"a"})}), "[] 7 | [1] 'a'");
}

TEST(Reshape, InfersTheFreeSize) {
  EXPECT_EQ(Result("Reshape", {Iota({2, 3}), Vector({-1, 2})}), "[3,2] 1 2 3 4 5 6");
  EXPECT_EQ(Result("Reshape", {Iota({1, 1}), Vector({})}), "[] 1");
  EXPECT_EQ(Result("Reshape", {Iota({0, 3}), Vector({-1, 2})}), "[0,2]");
  EXPECT_EQ(Result("Reshape", {Iota({0, 6}), Vector({0, 2, -1})}), "[0,2,3]");
}

TEST(Reshape, RefusesShapesThatDoNotFit) {
  EXPECT_TRUE(Refuses("Reshape", {Iota({6}), Vector({4, -1})}, "6 elements of [6]"));
  EXPECT_TRUE(Refuses("Reshape", {Iota({6}), Vector({0, -1})}, "do not fit"));
  EXPECT_TRUE(Refuses("Reshape", {Iota({6}), Vector({-1, -1})}, "one -1"));
  EXPECT_TRUE(Refuses("Reshape", {Iota({6}), Vector({-2, -3})}, "at least -1"));
  EXPECT_TRUE(Refuses("Reshape", {Iota({6}), Vector(Numbers(3, INT32_MAX))}, "overflows"));
  EXPECT_TRUE(Refuses("Reshape", {Iota({1}), Vector(Numbers(33, 1))}, "limit of 32"));
}

TEST(ExpandDims, CountsFromEitherEnd) {
  EXPECT_EQ(DimsOf(Output("ExpandDims", {Iota({2, 3}), Scalar(-1)})), (Dims{2, 3, 1}));
  EXPECT_EQ(DimsOf(Output("ExpandDims", {Iota({2, 3}), Vector({1})})), (Dims{2, 1, 3}));
  EXPECT_TRUE(Refuses("ExpandDims", {Iota({2, 3}), Scalar(3)}, "[-3, 3)"));
  EXPECT_TRUE(Refuses("ExpandDims", {Iota({2, 3}), Vector({})}, "one element"));
}

TEST(Squeeze, DropsNamedAxesOrAll) {
  const int64_t last = -1;
  const Attrs named = {od_attr_list("squeeze_dims", OD_ATTR_INT, 1, &last)};
  EXPECT_EQ(DimsOf(Output("Squeeze", {Iota({1, 2, 1})})), (Dims{2}));
  EXPECT_EQ(DimsOf(Output("Squeeze", {Iota({1, 2, 1})}, named)), (Dims{1, 2}));
  EXPECT_TRUE(Refuses("Squeeze", {Iota({1, 2})}, "axis 1 of [1,2]", named));
}

TEST(ShapeQueries, ReportSizesThatFit) {
  EXPECT_EQ(Result("Shape", {Iota({2, 3})}), "[2] 2 3");
  EXPECT_EQ(Result("Size", {Iota({2, 3})}), "[] 6");
  EXPECT_EQ(Result("Rank", {Iota({2, 0, 3})}), "[] 3");
  const Tensor wide = Ints({0, 5000000000}, {});
  EXPECT_EQ(Result("Shape", {wide}, {od_attr_type("out_type", OD_INT64)}), "[2] 0 5000000000");
  EXPECT_TRUE(Refuses("Shape", {wide}, "does not fit in int32"));
}

Tensor Condition(uint8_t holds) { return MakeTensor<uint8_t>(OD_BOOL, {}, {holds}); }

TEST(Assert, ShowsTheFirstElementsOfItsData) {
  EXPECT_OK(TryRun(Standard(), "Assert", {Condition(1), Scalar(1)}));
  const Tensors failing = {Condition(0), Strings({}, {"a\nb"}), Iota({2, 2, 2}),
                           Floats({2}, {1.5, 1.0F / 3}), Iota({0})};
  EXPECT_TRUE(Refuses("Assert", failing,
                      "assertion failed: [a\\nb] [[[1 2][3...]]...] [1.5 0.333333343] []"));
  EXPECT_TRUE(
      Refuses("Assert", failing, "[[[1 2][3 4]][[5 6][7 8]]]", {od_attr_int("summarize", -1)}));
  EXPECT_TRUE(Refuses("Assert", {Condition(0), Iota({100000})}, " 999 1000 ",
                      {od_attr_int("summarize", -1)}));
}

}  // namespace
}  // namespace odtest
