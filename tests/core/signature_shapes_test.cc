// Shapes in signatures.
#include <random>

#include "tests/support/graphs.h"
#include "tests/support/host_ops.h"

namespace odtest {
namespace {

od_status Idle(od_compute * /*call*/) { return OD_OK; }

Context With(const char *signature, const ShapeFn &shape = {}) {
  Context context = MakeContext({});
  Require(AddOp(context, "Op", signature, shape));
  Require(AddKernel(context, "Op", Idle));
  return context;
}

std::string Infer(const Context &context, const std::vector<Dims> &shapes,
                  const Attrs &attrs = {}) {
  std::vector<od_tensor_spec> specs;
  specs.reserve(shapes.size());
  for (const Dims &dims : shapes) specs.push_back({OD_FLOAT32, ShapeOf(dims)});
  return InferShapes(context, "Op", specs, attrs);
}

Tensor Zeros(const Dims &dims) {
  od_tensor *tensor = nullptr;
  Require(od_tensor_allocate(nullptr, OD_FLOAT32, ShapeOf(dims), &tensor));
  Require(od_tensor_zero(tensor));
  return Own(tensor);
}

TEST(SignatureShapes, GiveTheOutputsAsFarAsTheInputsAreKnown) {
  const Context context =
      With("(x: T[..., k], w: T[n, k]; T: floating) -> (y: T[..., n], z: T[k, ?], s: T[])");
  EXPECT_EQ(Infer(context, {{2, 3, 4}, {5, 4}}), "[2,3,5] [4,?] []");
  EXPECT_EQ(Infer(context, {{4}, {0, 4}}), "[0] [4,?] []");
  EXPECT_EQ(Infer(context, {{-1, -1}, {-1, 4}}), "[?,?] [4,?] []");
  const Dims w = {5, 4};
  EXPECT_EQ(
      InferShapes(context, "Op", {{OD_FLOAT32, od_shape_unknown()}, {OD_FLOAT32, ShapeOf(w)}}),
      "[*] [4,?] []");
}

TEST(SignatureShapes, AMismatchNamesTheAxisAndBothArguments) {
  const Context context =
      With("(x: T[..., d], gamma: T[d], z: T[..., 2]; T: floating) -> (y: T[..., d])");
  EXPECT_FAILS(TryRun(context, "Op", {Zeros({2, 3}), Zeros({4}), Zeros({2, 2})}),
               OD_INVALID_ARGUMENT, "'gamma'", "axis d is 4", "d is 3 in input 'x'");
  EXPECT_FAILS(TryRun(context, "Op", {Zeros({2, 3}), Zeros({3}), Zeros({5, 2})}),
               OD_INVALID_ARGUMENT, "'z'", "... is [2] in input 'x'");
  EXPECT_FAILS(TryRun(context, "Op", {Zeros({}), Zeros({3}), Zeros({2})}), OD_INVALID_ARGUMENT,
               "'x'", "rank at least 1");
  EXPECT_FAILS(TryRun(context, "Op", {Zeros({3}), Zeros({3}), Zeros({3})}), OD_INVALID_ARGUMENT,
               "'z'", "is 3 and not 2");
}

TEST(SignatureShapes, ArithmeticAgreesWithTheCompilers) {
  const Context context = With(
      "(x: float32[m, n]; k: int) -> (y: float32[2 * (m + n) - m, (n + k - 1) / k, n % k, min(m, "
      "n), max(m - n, k)])");
  std::mt19937 random(7);  // NOLINT(cert-msc32-c, cert-msc51-cpp)
  for (int i = 0; i < 200; i++) {
    const int64_t m = static_cast<int64_t>(random() % 9), n = static_cast<int64_t>(random() % 9),
                  k = 1 + static_cast<int64_t>(random() % 4);
    const Dims want = {2 * (m + n) - m, (n + k - 1) / k, n % k, std::min(m, n), std::max(m - n, k)};
    ASSERT_EQ(DimsOf(RunOp(context, "Op", {Zeros({m, n})}, {od_attr_int("k", k)})), want);
  }
}

TEST(SignatureShapes, ANameInsideAnInputsExpressionIsSolvedFor) {
  const Context context = With("(x: float32[2 * n + 1]) -> (y: float32[n])");
  EXPECT_EQ(Infer(context, {{7}}), "[3]");
  EXPECT_FAILS(TryRun(context, "Op", {Zeros({8})}), OD_INVALID_ARGUMENT, "2 * n + 1");
  EXPECT_FAILS(TryRun(context, "Op", {Zeros({0})}), OD_INVALID_ARGUMENT, "2 * n + 1");
}

TEST(SignatureShapes, AListThatIsNeverEmptyGivesSizes) {
  const Context context = With("(xs: N * float32[..., n]; N: int >= 1) -> (y: float32[n, ...])");
  EXPECT_EQ(Infer(context, {{2, -1}, {2, 3}}), "[3,2]");
  EXPECT_FAILS(AddOp(context, "Other", "(xs: N * float32[n]; N: int >= 0) -> (y: float32[n])"),
               OD_INVALID_ARGUMENT, "may be empty");
}

TEST(SignatureShapes, ASizeThatCannotBeIsRefused) {
  const Context context = With("(x: float32[n]; k: int) -> (y: float32[n / k], z: float32[n * k])");
  const auto run = [&](int64_t k) {
    return TryRun(context, "Op", {Zeros({4})}, {od_attr_int("k", k)});
  };
  EXPECT_FAILS(run(0), OD_INVALID_ARGUMENT, "divides by zero");
  EXPECT_FAILS(run(-1), OD_INVALID_ARGUMENT, "is negative");
  EXPECT_FAILS(run(INT64_MAX), OD_INVALID_ARGUMENT, "overflows");
}

TEST(SignatureShapes, AShapeFunctionChecksFurther) {
  const Context context = With("(x: float32[n]) -> (y: float32[n])", [](od_node *node) {
    return od_node_output_shape(node, 0).dims[0] % 2 == 1 ? od_errorf(OD_INVALID_ARGUMENT, "odd")
                                                          : OD_OK;
  });
  EXPECT_EQ(Infer(context, {{4}}), "[4]");
  EXPECT_FAILS(TryRun(context, "Op", {Zeros({3})}), OD_INVALID_ARGUMENT, "odd");
}

TEST(SignatureShapes, AreCheckedInEachRunOfASession) {
  const Context context = With("(a: float32[n], b: float32[n]) -> (y: float32[2 * n])");
  Graph graph(context);
  const od_output a = graph.Placeholder("a", {-1}), b = graph.Placeholder("b", {-1});
  const Session session(graph, {a, b}, {graph.Add("y", "Op", {a, b})});
  EXPECT_EQ(DimsOf(session.Run({Zeros({3}), Zeros({3})})[0]), Dims{6});
  EXPECT_FAILS(session.TryRun({Zeros({3}), Zeros({2})}), OD_INVALID_ARGUMENT, "'b'", "'a'");
}

TEST(SignatureShapes, MistakesAreRefusedWhenTheOpIsRegistered) {
  const Context context = MakeContext({});
  const std::pair<const char *, const char *> mistakes[] = {
      {"(x: float32[n]) -> (y: float32[m])", "no input's shape decides the size m"},
      {"(x: float32[n]) -> (y: float32[...])", "no required input"},
      {"(x: optional float32[n]) -> (y: float32[n])", "optional"},
      {"(x: float32[n]; k: float) -> (y: float32[k])", "not an int attribute"},
      {"(x: float32[..., ...]) -> ()", "..."},
      {"(x: float32[n +]) -> ()", "expected"},
      {"(x: float32) -> (y: mut float32)", "cannot be mut"}};
  for (const auto &[signature, message] : mistakes) {
    EXPECT_FAILS(AddOp(context, "Op", signature), OD_INVALID_ARGUMENT, message) << signature;
  }
  EXPECT_FAILS(AddOp(context, "Op", "(x: float32[...]) -> (y: float32[])", {}, OD_OP_BATCHABLE),
               OD_INVALID_ARGUMENT, "'y' must have ...");
}

TEST(StandardNames, APluginsOwnOpKeepsItsName) {
  const Context context = MakeContext({});
  Require(AddOp(context, "std.Roll", "(x: float32[n]) -> (y: float32[n])"));
  Require(AddKernel(context, "std.Roll", Idle));
  EXPECT_EQ(DimsOf(RunOp(context, "Roll", {Zeros({3})})), Dims{3});
  Require(AddOp(context, "Roll", "(x: float32[n]) -> (y: float32[n, n])"));
  Require(AddKernel(context, "Roll", Idle));
  EXPECT_EQ(DimsOf(RunOp(context, "Roll", {Zeros({3})})), (Dims{3, 3}));
  EXPECT_EQ(DimsOf(RunOp(context, "std.Roll", {Zeros({3})})), Dims{3});
}

}  // namespace
}  // namespace odtest
