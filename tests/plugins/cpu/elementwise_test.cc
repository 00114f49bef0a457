#include <cmath>

#include "opdock/sdk/elements.h"
#include "opdock/sdk/half.h"
#include "tests/plugins/cpu/levels.h"

namespace odtest {
namespace {

using testing::ElementsAre;
using Elementwise = LevelTest;
INSTANTIATE_AT_LEVELS(Elementwise);

struct UnaryCase {
  const char *op;
  double ulps;
  double (*reference)(double);
};

const UnaryCase kUnaryCases[] = {
    {"Abs", 0, std::fabs},
    {"Ceil", 0, std::ceil},
    {"Cos", 1, std::cos},
    {"Elu", 2, [](double x) { return x < 0 ? std::expm1(x) : x; }},
    {"Erf", 2, std::erf},
    {"Erfc", 4, std::erfc},
    {"Exp", 1.5, std::exp},
    {"Floor", 0, std::floor},
    {"LeakyRelu", 1, [](double x) { return x > 0 ? x : x * 0.2f; }},
    {"Log", 1.5, std::log},
    {"Log1p", 1.5, std::log1p},
    {"Neg", 0, [](double x) { return -x; }},
    {"Reciprocal", 1, [](double x) { return 1 / x; }},
    {"Relu", 0, [](double x) { return std::max(x, 0.0); }},
    {"Relu6", 0, [](double x) { return std::clamp(x, 0.0, 6.0); }},
    {"Round", 0, std::rint},
    {"Rsqrt", 1.5, [](double x) { return 1 / std::sqrt(x); }},
    {"Selu", 3,
     [](double x) { return x < 0 ? 1.7580993408473768 * std::expm1(x) : 1.0507009873554805 * x; }},
    {"Sigmoid", 3, [](double x) { return static_cast<double>(1 / (1 + expl(-x))); }},
    {"Sign", 0, [](double x) { return std::isnan(x) ? x : (x > 0) - (x < 0); }},
    {"Sin", 1, std::sin},
    {"Softplus", 3, [](double x) { return x > 40 ? x : std::log1p(std::exp(x)); }},
    {"Softsign", 1.5, [](double x) { return x / (1 + std::fabs(x)); }},
    {"Sqrt", 1, std::sqrt},
    {"Square", 1, [](double x) { return x * x; }},
    {"Tanh", 3, std::tanh}};

// Special values, every binade, and a dense sweep of where the functions bend.
Array UnaryInputs(od_dtype dtype) {
  std::vector<double> values = {kNan, kInfinity, -kInfinity, 0.0,   -0.0,  0.5,   -0.5,
                                1,    -1,        2.5,        88.72, 88.73, -103.9};
  for (uint64_t bits = 1; bits >> 32 == 0; bits += 1000003)
    values.push_back(od_float_from_bits(bits));
  for (int i = -3000; i <= 3000; i++) values.push_back(i * (i % 4 ? 0.00171 : 0.0367));
  for (double &value : values) value = od_round_to_dtype(value, dtype);
  return {dtype, {static_cast<int64_t>(values.size())}, values};
}

Array Mapped(Array array, double (*function)(double)) {
  for (double &value : array.values) value = function(value);
  return array;
}

TEST_P(Elementwise, UnaryOpsAreAccurateOverTheWholeRange) {
  for (od_dtype dtype : kFloating) {
    const Array x = UnaryInputs(dtype);
    for (const UnaryCase &unary : kUnaryCases) {
      EXPECT_TRUE(IsClose(Compute(unary.op, {x}), Mapped(x, unary.reference), unary.ulps))
          << unary.op;
    }
  }
}

TEST_P(Elementwise, OddFunctionsKeepTheSignOfZero) {
  for (const char *op :
       {"Ceil", "Elu", "Erf", "Log1p", "Round", "Selu", "Softsign", "Sqrt", "Tanh"}) {
    const Array y = Compute(op, {{OD_FLOAT32, {2}, {-0.0, 0.0}}});
    EXPECT_TRUE(std::signbit(y.values[0]) && !std::signbit(y.values[1])) << op;
  }
}

TEST_P(Elementwise, EveryLengthOfTailAndSeveralTasks) {
  for (od_dtype dtype : {OD_FLOAT32, OD_FLOAT64}) {
    for (int64_t count = 0; count <= 35; count++) {
      const Array x = Random(dtype, {count == 35 ? 140003 : count});
      EXPECT_TRUE(IsClose(Compute("Abs", {x}), Mapped(x, std::fabs), 0));
      EXPECT_TRUE(IsClose(Compute("AddV2", {x, x}), Mapped(x, [](double v) { return 2 * v; }), 0));
    }
  }
}

TEST_P(Elementwise, OutputsTooLargeForTheCache) {
  if (GetParam() == Level::kAvx512Emulated) GTEST_SKIP() << "emulation is too slow";
  constexpr int64_t kRows = 2050, kColumns = 4099;
  std::vector<float> values(kRows * kColumns);
  float *x = values.data();
  for (int64_t i = 0; i < kRows * kColumns; i++) x[i] = static_cast<float>(i % 1021);
  const Tensor whole = Floats({kRows, kColumns}, values),
               row = Floats({kColumns}, {x, x + kColumns});
  const Tensor results[] = {RunOp(context_, "Neg", {whole}), RunOp(context_, "Sub", {row, whole})};
  const auto *negated = static_cast<float *>(results[0]->data),
             *gaps = static_cast<float *>(results[1]->data);
  int64_t wrong = 0;
  for (int64_t i = 0; i < kRows * kColumns; i++)
    wrong += negated[i] != -x[i] || gaps[i] != x[i % kColumns] - x[i];
  EXPECT_EQ(wrong, 0);
}

TEST_P(Elementwise, PredicatesAndAlpha) {
  for (od_dtype dtype : kFloating) {
    const Array x(dtype, {4}, {kNan, -kInfinity, -2, 2});
    EXPECT_THAT(Compute("IsNan", {x}).values, ElementsAre(1, 0, 0, 0));
    EXPECT_THAT(Compute("IsInf", {x}).values, ElementsAre(0, 1, 0, 0));
    EXPECT_THAT(Compute("IsFinite", {x}).values, ElementsAre(0, 0, 1, 1));
    EXPECT_TRUE(IsClose(Compute("LeakyRelu", {x}, {od_attr_float("alpha", 3)}),
                        {dtype, {4}, {kNan, -kInfinity, -6, 2}}, 0));
  }
}

struct BinaryCase {
  const char *op;
  double (*reference)(double, double);
  bool gives_bool;
};

double FloorMod(double x, double y) {
  const double remainder = std::fmod(x, y);
  return remainder != 0 && (remainder < 0) != (y < 0) ? remainder + y : remainder;
}

#define OF_X_AND_Y(expression) [](double x, double y) -> double { return (expression); }

// Those that every real dtype has.
const BinaryCase kRealCases[] = {
    {"AddV2", OF_X_AND_Y(x + y)},
    {"Mul", OF_X_AND_Y((x * y))},
    {"FloorMod", FloorMod},
    {"Maximum", OF_X_AND_Y(std::isunordered(x, y) ? kNan : std::max(x, y))},
    {"Minimum", OF_X_AND_Y(std::isunordered(x, y) ? kNan : std::min(x, y))},
    {"Equal", OF_X_AND_Y(x == y), true},
    {"NotEqual", OF_X_AND_Y(x != y), true},
    {"Greater", OF_X_AND_Y(x > y), true},
    {"GreaterEqual", OF_X_AND_Y(x >= y), true},
    {"Less", OF_X_AND_Y(x < y), true},
    {"LessEqual", OF_X_AND_Y(x <= y), true}};

const BinaryCase kFloatingCases[] = {{"Add", OF_X_AND_Y(x + y)},
                                     {"Sub", OF_X_AND_Y(x - y)},
                                     {"RealDiv", OF_X_AND_Y(x / y)},
                                     {"DivNoNan", OF_X_AND_Y(y == 0 ? 0 : x / y)},
                                     {"Pow", std::pow},
                                     {"SquaredDifference", OF_X_AND_Y((x - y) * (x - y))}};

Array Combined(const BinaryCase &binary, const Array &x, const Array &y, const Dims &dims) {
  Array z(binary.gives_bool ? OD_BOOL : x.dtype, dims);
  ForEachIndex(dims, [&](const Dims &i) { z.At(i) = binary.reference(x.At(i), y.At(i)); });
  return z;
}

TEST_P(Elementwise, BinaryOpsOnEveryPairOfSpecialValues) {
  const std::vector<double> values = {kNan, kInfinity, -kInfinity, 0.0, -0.0, 1,
                                      -1,   2.5,       -0.375,     7,   -3};
  for (od_dtype dtype : kFloating) {
    const Array x(dtype, {11, 1}, values), y(dtype, {11}, values);
    const auto check = [&](const BinaryCase &binary) {
      EXPECT_TRUE(IsClose(Compute(binary.op, {x, y}), Combined(binary, x, y, {11, 11}), 1))
          << binary.op;
    };
    std::for_each(std::begin(kRealCases), std::end(kRealCases), check);
    std::for_each(std::begin(kFloatingCases), std::end(kFloatingCases), check);
  }
}

TEST_P(Elementwise, BinaryOpsOnIntegers) {
  for (od_dtype dtype : kIntegers) {
    const Array x = Random(dtype, {3, 700}, -11, 11);
    const Array y = Mapped(Random(dtype, {700}, -11, 11), [](double v) { return v == 0 ? 3 : v; });
    for (const BinaryCase &binary : kRealCases) {
      EXPECT_TRUE(IsClose(Compute(binary.op, {x, y}), Combined(binary, x, y, x.dims), 0))
          << binary.op;
    }
    const BinaryCase floor_div = {"FloorDiv", OF_X_AND_Y(std::floor(x / y))};
    EXPECT_TRUE(IsClose(Compute("FloorDiv", {x, y}), Combined(floor_div, x, y, x.dims), 0));
  }
}

TEST_P(Elementwise, Broadcasts) {
  const BinaryCase sub = {"Sub", OF_X_AND_Y(x - y)};
  const Dims shapes[][3] = {{{}, {}, {}},
                            {{}, {5, 7}, {5, 7}},
                            {{3, 19}, {1}, {3, 19}},
                            {{2, 1, 3, 1}, {4, 1, 5}, {2, 4, 3, 5}},
                            {{0, 3}, {1, 3}, {0, 3}},
                            {{12001, 3}, {3}, {12001, 3}},
                            {{5}, {37, 5}, {37, 5}},
                            {{401, 1}, {333}, {401, 333}},
                            {{2, 1, 2, 1, 2, 1, 2}, {3, 1, 3, 1, 3, 1}, {2, 3, 2, 3, 2, 3, 2}}};
  for (od_dtype dtype : {OD_FLOAT16, OD_FLOAT32, OD_FLOAT64, OD_INT32}) {
    for (const auto &shape : shapes) {
      const Array x = Random(dtype, shape[0]), y = Random(dtype, shape[1]);
      EXPECT_TRUE(IsClose(Compute("Sub", {x, y}), Combined(sub, x, y, shape[2]), 1));
    }
  }
}

TEST_P(Elementwise, FloorDivRoundsTheQuotientToItsDtypeFirst) {
  for (od_dtype dtype : {OD_FLOAT16, OD_FLOAT32}) {
    EXPECT_THAT(Compute("FloorDiv", {{dtype, {2}, {6, -7}}, {dtype, {2}, {0.3, 2}}}).values,
                ElementsAre(20, -4));
  }
}

TEST_P(Elementwise, IntegersWrap) {
  for (od_dtype dtype : {OD_INT8, OD_INT16, OD_INT32, OD_INT64}) {
    const double lowest = -std::ldexp(1, 8 * static_cast<int>(od_dtype_size(dtype)) - 1);
    const Array x(dtype, {1}, {lowest}), minus_one(dtype, {}, {-1});
    for (const char *op : {"Abs", "Neg"})
      EXPECT_THAT(Compute(op, {x}).values, ElementsAre(lowest)) << op;
    for (const char *op : {"Mul", "FloorDiv", "RealDiv"})
      EXPECT_THAT(Compute(op, {x, minus_one}).values, ElementsAre(lowest)) << op;
    EXPECT_THAT(Compute("FloorMod", {x, minus_one}).values, ElementsAre(0));
    EXPECT_THAT(Compute("AddV2", {x, x}).values, ElementsAre(0));
    EXPECT_THAT(Compute("Square", {x}).values, ElementsAre(0));
    EXPECT_THAT(Compute("Pow", {{dtype, {3}, {-3, 2, 0}}, {dtype, {3}, {3, 64, 0}}}).values,
                ElementsAre(-27, 0, 1));
  }
  EXPECT_THAT(Compute("Sub", {{OD_UINT8, {}, {1}}, {OD_UINT8, {}, {2}}}).values, ElementsAre(255));
}

TEST_P(Elementwise, UnaryOpsOnIntegers) {
  const Array x(OD_INT16, {4}, {-9, -1, 4, 8});
  EXPECT_THAT(Compute("Relu", {x}).values, ElementsAre(0, 0, 4, 8));
  EXPECT_THAT(Compute("Relu6", {x}).values, ElementsAre(0, 0, 4, 6));
  EXPECT_THAT(Compute("Sign", {x}).values, ElementsAre(-1, -1, 1, 1));
  EXPECT_THAT(Compute("Reciprocal", {x}).values, ElementsAre(0, -1, 0, 0));
  EXPECT_EQ(Compute("Round", {x}).values, x.values);
}

TEST_P(Elementwise, RefusesUndefinedIntegerResults) {
  const Tensor x = Ints({2}, {1, 2}), y = Ints({2}, {0, -1});
  for (const char *op : {"FloorDiv", "FloorMod", "RealDiv"})
    EXPECT_FAILS(TryRun(context_, op, {x, y}), OD_INVALID_ARGUMENT, "division by zero");
  EXPECT_FAILS(TryRun(context_, "Reciprocal", {y}), OD_INVALID_ARGUMENT, "division by zero");
  EXPECT_FAILS(TryRun(context_, "Pow", {x, y}), OD_INVALID_ARGUMENT, "negative power -1");
}

TEST_P(Elementwise, AnyNonZeroByteIsTrue) {
  const Array x(OD_BOOL, {4}, {0, 0, 2, 255}), y(OD_BOOL, {4}, {0, 4, 0, 1});
  EXPECT_THAT(Compute("LogicalAnd", {x, y}).values, ElementsAre(0, 0, 0, 1));
  EXPECT_THAT(Compute("LogicalOr", {x, y}).values, ElementsAre(0, 1, 1, 1));
  EXPECT_THAT(Compute("LogicalNot", {x}).values, ElementsAre(1, 1, 0, 0));
  EXPECT_THAT(Compute("Equal", {x, y}).values, ElementsAre(1, 0, 0, 1));
}

TEST_P(Elementwise, ComparingAndSelectingLongRows) {
  for (const int64_t width : {15, 16, 53}) {
    for (const auto &[x_width, y_width] : {std::pair{width, width}, {width, 1}, {1, width}}) {
      Array x = Random(OD_FLOAT32, {3, x_width}), y = Random(OD_FLOAT32, {3, y_width});
      x.At({1, 0}) = kNan;
      Array less(OD_BOOL, {3, width}), loud = less, chosen(OD_FLOAT32, less.dims);
      ForEachIndex(less.dims, [&](const Dims &at) {
        less.At(at) = x.At(at) < y.At(at);
        loud.At(at) = less.At(at) * static_cast<double>(2 + at[1]);
        chosen.At(at) = less.At(at) != 0 ? x.At(at) : y.At(at);
      });
      EXPECT_EQ(Compute("Less", {x, y}).values, less.values);
      EXPECT_EQ(Compute("LogicalAnd", {loud, {OD_BOOL, {}, {64}}}).values, less.values);
      EXPECT_EQ(Compute("LogicalOr", {loud, loud}).values, less.values);
      EXPECT_TRUE(IsClose(Compute("SelectV2", {loud, x, y}), chosen, 0));
    }
  }
}

TEST_P(Elementwise, EqualityCanTolerateShapesThatDoNotBroadcast) {
  const Attrs tolerant = {od_attr_bool("incompatible_shape_error", false)};
  const Array x(OD_FLOAT32, {2}), y(OD_FLOAT32, {3});
  EXPECT_TRUE(IsClose(Compute("Equal", {x, y}, tolerant), {OD_BOOL, {}, {0}}, 0));
  EXPECT_TRUE(IsClose(Compute("NotEqual", {x, y}, tolerant), {OD_BOOL, {}, {1}}, 0));
  EXPECT_THAT(Compute("Equal", {x, x}, tolerant).values, ElementsAre(1, 1));
}

TEST_P(Elementwise, AddNAndBiasAdd) {
  for (od_dtype dtype : {OD_BFLOAT16, OD_FLOAT32, OD_UINT8}) {
    const Array x(dtype, {1, 2, 2}, {1, 2, 3, 4}), bias(dtype, {2}, {10, 20});
    EXPECT_EQ(Compute("AddN", {x}).values, x.values);
    EXPECT_THAT(Compute("AddN", {x, x, x}).values, ElementsAre(3, 6, 9, 12));
    EXPECT_THAT(Compute("BiasAdd", {x, bias}).values, ElementsAre(11, 22, 13, 24));
    EXPECT_THAT(Compute("BiasAdd", {x, bias}, {od_attr_string("data_format", "NCHW")}).values,
                ElementsAre(11, 12, 23, 24));
  }
}

TEST_P(Elementwise, SelectAlignsAVectorFirstAndSelectV2Last) {
  for (od_dtype dtype : {OD_INT8, OD_FLOAT16, OD_FLOAT32, OD_FLOAT64}) {
    const Array condition(OD_BOOL, {2}, {1, 0}), t(dtype, {2, 2}, {1, 2, 3, 4}),
        e(dtype, {2, 2}, {5, 6, 7, 8});
    EXPECT_THAT(Compute("Select", {condition, t, e}).values, ElementsAre(1, 2, 7, 8));
    EXPECT_THAT(Compute("SelectV2", {condition, t, e}).values, ElementsAre(1, 6, 3, 8));
    EXPECT_THAT(Compute("SelectV2", {condition, {dtype, {}, {9}}, e}).values,
                ElementsAre(9, 6, 9, 8));
  }
}

TEST_P(Elementwise, Strings) {
  const Tensor x = Strings({2, 1}, {"a", ""}), y = Strings({2}, {"", std::string("a\0", 2)});
  EXPECT_THAT(StringValues(RunOp(context_, "Add", {x, y})),
              ElementsAre("a", std::string("aa\0", 3), "", std::string("a\0", 2)));
  const Tensor equal = RunOp(context_, "Equal", {x, y});
  EXPECT_THAT(Values<uint8_t>(equal), ElementsAre(0, 0, 1, 0));
  EXPECT_THAT(Values<uint8_t>(RunOp(context_, "NotEqual", {x, y})), ElementsAre(1, 1, 0, 1));
  EXPECT_THAT(StringValues(RunOp(context_, "SelectV2", {equal, Strings({}, {"yes"}), x})),
              ElementsAre("a", "a", "yes", ""));
}

TEST_P(Elementwise, TheOutputMayBeTheFirstInput) {
  for (od_dtype dtype : {OD_FLOAT16, OD_FLOAT32}) {
    const Array x = Random(dtype, {67, 5}), bias = Random(dtype, {5});
    const std::pair<const char *, std::vector<Array>> cases[] = {{"Tanh", {x}},
                                                                 {"LogSoftmax", {x}},
                                                                 {"Sub", {x, bias}},
                                                                 {"BiasAdd", {x, bias}},
                                                                 {"AddN", {x, x}}};
    for (const auto &[op, arrays] : cases) {
      const Tensor first = arrays.front().ToTensor(), last = arrays.back().ToTensor();
      std::vector<od_tensor_spec> specs = {od_spec_like(first.get()), od_spec_like(last.get())};
      specs.resize(arrays.size());
      const od_tensor *inputs[] = {first.get(), last.get()};
      od_tensor *output = first.get();
      ASSERT_OK(od_prepared_run(Prepare(context_, op, specs).get(), inputs, &output));
      EXPECT_EQ(Values<uint8_t>(first), Values<uint8_t>(Compute(op, arrays).ToTensor())) << op;
    }
  }
}

TEST(LongKernels, PollForCancellation) {
  Graph graph(MakeLevelContext(Level::kPortable, 1));
  const Outputs feeds = {graph.Placeholder("x", {-1, 1}), graph.Placeholder("y", {-1})};
  const Session session(graph, feeds, {graph.Add("less", "Less", feeds)});
  int64_t polls_left = 1000;
  od_run_options options = {sizeof options};
  options.user_data = &polls_left;
  options.check_cancelled = [](void *left) {
    return (*static_cast<int64_t *>(left))-- > 0 ? OD_OK : od_errorf(OD_CANCELLED, "enough");
  };
  const auto run = [&](int64_t side) {
    return session.TryRun(
        {Array(OD_FLOAT32, {side, 1}).ToTensor(), Array(OD_FLOAT32, {side}).ToTensor()}, nullptr,
        &options);
  };
  // A short run counts the session's own polls, so that any more are the kernel's.
  ASSERT_OK(run(2));
  polls_left = 1000 - polls_left;
  EXPECT_FAILS(run(6000), OD_CANCELLED, "enough");
}

}  // namespace
}  // namespace odtest
