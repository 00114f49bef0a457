// What the shaders do in a way of their own: elementary functions, 64-bit integers, and the shapes
// that take several dispatches.
#include <cfloat>
#include <cmath>
#include <random>

#include "tests/plugins/vulkan/fixture.h"

namespace odtest {
namespace {

using VulkanKernels = VulkanTest;

template <typename T>
Tensor Vector(od_dtype dtype, const std::vector<T> &values) {
  return MakeTensor(dtype, {static_cast<int64_t>(values.size())}, values);
}

// Special values, and then both signs of a geometric series.
std::vector<float> Sweep(double lowest, double highest, int count) {
  std::vector<float> values = {0, -0.0f, 1, -1, 2, -3, 0.5f, 11, -11, INFINITY, -INFINITY, NAN};
  for (int i = 0; i < count; i++) {
    const double value = lowest * std::pow(highest / lowest, i / (count - 1.0));
    values.insert(values.end(), {static_cast<float>(value), static_cast<float>(-value)});
  }
  return values;
}

// Allows a device to flush subnormal results to zero.
bool IsWithinUlps(float actual, double exact, double ulps) {
  if (std::isnan(exact)) return std::isnan(actual);
  if (std::abs(exact) > FLT_MAX) return actual == std::copysign(INFINITY, exact);
  return std::abs(actual - exact) <= ulps * FLT_EPSILON * std::abs(exact) + FLT_MIN;
}

TEST_F(VulkanKernels, ElementaryFunctionsAreAccurateOverTheWholeRange) {
  std::vector<float> xs = Sweep(1e-37, 3e38, 3000);
  for (const float x : Sweep(0.01, 110, 3000)) xs.push_back(x);
  for (int turns = 1; turns < 1000; turns++) xs.push_back(static_cast<float>(turns * M_PI_2));
  const std::pair<const char *, double (*)(double)> functions[] = {
      {"Cos", cos},
      {"Erf", erf},
      {"Erfc", erfc},
      {"Exp", exp},
      {"Expm1", expm1},
      {"Log", log},
      {"Log1p", log1p},
      {"Sin", sin},
      {"Sqrt", sqrt},
      {"Tanh", tanh},
      {"Elu", [](double x) { return x < 0 ? expm1(x) : x; }},
      {"Rsqrt", [](double x) { return 1 / sqrt(x); }},
      {"Sigmoid", [](double x) { return 1 / (1 + exp(-x)); }},
      {"Softplus", [](double x) { return x > 100 ? x : log1p(exp(x)); }}};
  for (const auto &[op, exact] : functions) {
    const std::vector<float> ys = Values<float>(RunOnDevice(op, {Vector(OD_FLOAT32, xs)}));
    for (size_t i = 0; i < xs.size(); i++) {
      ASSERT_TRUE(IsWithinUlps(ys[i], exact(xs[i]), 4))
          << op << "(" << xs[i] << ") is " << ys[i] << ", not " << exact(xs[i]);
    }
  }
}

TEST_F(VulkanKernels, PowIsAccurateAndHasTheSpecialCasesOfC) {
  std::vector<float> xs = Sweep(1e-30, 1e30, 100);
  for (const float x : Sweep(0.7, 1.5, 100)) xs.push_back(x);
  const std::vector<float> ys = Sweep(1e-3, 1e4, 100);
  const Tensor column = Floats({static_cast<int64_t>(xs.size()), 1}, xs);
  const std::vector<float> zs = Values<float>(RunOnDevice("Pow", {column, Vector(OD_FLOAT32, ys)}));
  for (size_t i = 0; i < zs.size(); i++) {
    const double x = xs[i / ys.size()], y = ys[i % ys.size()];
    ASSERT_TRUE(IsWithinUlps(zs[i], pow(x, y), 8))
        << x << " ^ " << y << " is " << zs[i] << ", not " << pow(x, y);
  }
}

TEST_F(VulkanKernels, Int64ArithmeticUsesAllItsBits) {
  std::vector<int64_t> values = {INT64_MIN,
                                 INT64_MAX,
                                 -1,
                                 1,
                                 INT32_MIN,
                                 int64_t{1} << 32,
                                 (int64_t{1} << 60) + (int64_t{1} << 36) + 1};
  std::mt19937_64 random(1);
  for (int shift = 0; shift < 62; shift++)
    values.push_back(static_cast<int64_t>(random()) >> shift | 1);
  const Tensor row = Vector(OD_INT64, values), column = View(row, 0, {row->count, 1});
  for (const char *op : {"Sub", "Mul", "RealDiv", "Less", "Maximum"})
    ExpectSameAsCpu(op, {column, row});
  ExpectSameAsCpu("Pow", {column, Vector<int64_t>(OD_INT64, {0, 3, 64, INT64_MAX})});
  ExpectSameAsCpu("MatMul", {column, View(row, 0, {1, row->count})});
  ExpectSameAsCpu("Cast", {row}, {od_attr_type("DstT", OD_FLOAT32)});
  for (const od_dtype dtype : {OD_INT32, OD_INT64, OD_BOOL}) {
    ExpectSameAsCpu("Cast", {Vector(OD_FLOAT32, Sweep(0.1, 1e20, 200))},
                    {od_attr_type("DstT", dtype)});
  }
}

TEST_F(VulkanKernels, NestsMayHaveMoreAxesThanPushConstantsHold) {
  ExpectSameAsCpu("Less", {SmallNumbers(OD_INT32, {3, 1, 3, 1, 3, 1, 3, 1}),
                           SmallNumbers(OD_INT32, {3, 1, 3, 1, 3, 1, 3})});
  const Tensor reversal = Ints({8}, {7, 6, 5, 4, 3, 2, 1, 0});
  ExpectSameAsCpu("Transpose", {SmallNumbers(OD_BOOL, {2, 3, 2, 3, 2, 3, 2, 3}), reversal});
  ExpectSameAsCpu("Transpose", {SmallNumbers(OD_INT64, {9, 2, 2, 1, 2, 2, 2, 35}), reversal});
  ExpectSameAsCpu("BatchMatMulV2", {SmallNumbers(OD_INT32, {2, 1, 3, 1, 17, 5}),
                                    SmallNumbers(OD_INT32, {3, 1, 2, 5, 19})});
}

TEST_F(VulkanKernels, LongReductionsTakeSeveralPasses) {
  for (const Dims &dims : {Dims{2, 20001, 1}, Dims{2, 3001, 33}}) {
    for (const char *op : {"Sum", "Max", "ArgMin"})
      ExpectSameAsCpu(op, {SmallNumbers(OD_FLOAT32, dims), Ints({}, {1})});
    ExpectSameAsCpu("Any", {SmallNumbers(OD_BOOL, dims), Ints({}, {1})});
  }
  ExpectSameAsCpu("Mean", {Vector(OD_INT32, std::vector<int32_t>(9000, INT32_MAX)), Ints({}, {0})});
  ExpectSameAsCpu("Sum", {SmallNumbers(OD_FLOAT32, {100, 9, 100}), Ints({2}, {0, 2})});
  std::vector<float> values(20000, 1);
  values[9000] = NAN;
  values[17000] = values[19000] = 2;
  for (const char *op : {"Max", "ArgMax"})
    ExpectSameAsCpu(op, {Vector(OD_FLOAT32, values), Ints({}, {0})});
}

TEST_F(VulkanKernels, SoftmaxSharesLongRowsAmongGroups) {
  for (const int64_t length : {700, 40000}) {
    for (const char *op : {"Softmax", "LogSoftmax"})
      ExpectSameAsCpu(op, {SmallNumbers(OD_FLOAT32, {2, length})}, {}, 1e-5);
  }
}

TEST_F(VulkanKernels, DeepProductsAndWideWindowsTakeSeveralPasses) {
  ExpectSameAsCpu("MatMul",
                  {SmallNumbers(OD_FLOAT32, {17, 8300}), SmallNumbers(OD_FLOAT32, {8300, 18})});
  ExpectSameAsCpu("MatMul",
                  {SmallNumbers(OD_FLOAT32, {1, 70000}), SmallNumbers(OD_FLOAT32, {70000, 2})});
  const int64_t size[] = {1, 260, 260, 1}, strides[] = {1, 1, 1, 1};
  const Attrs attrs = {od_attr_list("ksize", OD_ATTR_INT, 4, size),
                       od_attr_list("strides", OD_ATTR_INT, 4, strides),
                       od_attr_string("padding", "VALID")};
  for (const char *op : {"AvgPool", "MaxPool"})
    ExpectSameAsCpu(op, {SmallNumbers(OD_FLOAT32, {1, 261, 260, 2})}, attrs, 1e-6);
}

TEST_F(VulkanKernels, TiledConvolutionsCoverGroupsPaddingAndBothFormats) {
  const Tensor filter = SmallNumbers(OD_FLOAT32, {3, 2, 9, 70});
  for (const bool first : {false, true}) {
    const Dims image = first ? Dims{2, 18, 11, 9} : Dims{2, 11, 9, 18};
    const Dims strides = first ? Dims{1, 1, 2, 1} : Dims{1, 2, 1, 1};
    const Dims dilations = first ? Dims{1, 1, 1, 2} : Dims{1, 1, 2, 1};
    const Attrs attrs = {od_attr_list("strides", OD_ATTR_INT, 4, strides.data()),
                         od_attr_list("dilations", OD_ATTR_INT, 4, dilations.data()),
                         od_attr_string("padding", "SAME"),
                         od_attr_string("data_format", first ? "NCHW" : "NHWC")};
    const Tensor x = SmallNumbers(OD_FLOAT32, image),
                 y = RunOp(context_, "Conv2D", {x, filter}, attrs);
    ExpectSameAsCpu("Conv2D", {x, filter}, attrs);
    ExpectSameAsCpu("Conv2DBackpropInput",
                    {Vector(OD_INT32, std::vector<int32_t>(image.begin(), image.end())), filter, y},
                    attrs);
  }
}

}  // namespace
}  // namespace odtest
