#include "tests/plugins/gpu_common/device_fixture.h"

#include <cmath>
#include <iterator>
#include <sstream>

#include "opdock/sdk/dims.h"
#include "opdock/sdk/elements.h"

namespace odtest {
namespace {

std::string Setting(const char *name) {
  const char *value = getenv(name);
  if (!value) throw std::runtime_error(std::string(name) + " is not set");
  return value;
}

template <typename T>
Tensor Converted(od_dtype dtype, const Dims &dims, const std::vector<double> &values) {
  return MakeTensor(dtype, dims, std::vector<T>(values.begin(), values.end()));
}

std::string Difference(const Tensor &got, const Tensor &wanted, double tolerance) {
  if (got->dtype != wanted->dtype || DimsOf(got) != DimsOf(wanted)) return "the shapes differ";
  if (!od_dtype_is_floating(got->dtype)) {
    return Values<char>(got) == Values<char>(wanted) ? "" : "the elements differ";
  }
  if (tolerance > 0 && got->dtype != OD_FLOAT32)
    tolerance += got->dtype == OD_FLOAT16 ? 0x1p-10 : 0x1p-7;
  const std::vector<float> a = Reals(got);
  const std::vector<float> b = Reals(wanted);
  for (size_t i = 0; i < a.size(); i++) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    if (std::isfinite(b[i]) &&
        std::abs(a[i] - b[i]) <= tolerance * std::max(1.0F, std::abs(b[i]))) {
      continue;
    }
    return (testing::Message() << "element " << i << " is " << a[i] << ", not " << b[i])
        .GetString();
  }
  return "";
}

}  // namespace

Context DeviceTest::NewContext() {
  std::istringstream files(Setting("OPDOCK_TEST_PLUGINS"));
  return MakeContext({std::istream_iterator<std::string>(files), {}},
                     {.disabled_cpu_features = "avx"});
}

void DeviceTest::SetUpTestSuite() {
  context_ = NewContext();
  Require(od_context_stream(context_.get(), Setting("OPDOCK_TEST_DEVICE").c_str(), &stream_));
}

void DeviceTest::TearDownTestSuite() { context_.reset(); }

Tensor DeviceTest::Random(const Dims &dims, od_dtype dtype) {
  size_t count = 1;
  for (int64_t dim : dims) count *= dim;
  std::vector<double> values(count);
  for (double &value : values) {
    value = std::uniform_real_distribution<double>(-4, 4)(random_);
    if (dtype == OD_BOOL) value = value > 0;
    if (dtype == OD_INT32 || dtype == OD_INT64) value = 2.2 * value + std::copysign(1, value);
  }
  if (dtype == OD_BOOL) return Converted<uint8_t>(dtype, dims, values);
  if (dtype == OD_INT32) return Converted<int32_t>(dtype, dims, values);
  if (dtype == OD_INT64) return Converted<int64_t>(dtype, dims, values);
  return As(dtype, Converted<float>(OD_FLOAT32, dims, values));
}

Tensor DeviceTest::Whole(const Dims &dims, od_dtype dtype) {
  return As(dtype, RunOp(context_, "Round", {Random(dims)}));
}

Tensor DeviceTest::As(od_dtype dtype, const Tensor &tensor) {
  return RunOp(context_, "Cast", {tensor}, {od_attr_type("DstT", dtype)});
}

testing::AssertionResult DeviceTest::Agrees(const char *op, const std::vector<Tensor> &inputs,
                                            const Attrs &attrs, double tolerance) {
  std::vector<Tensor> wanted;
  std::vector<Tensor> got;
  Require(TryRun(context_, op, inputs, attrs, &wanted));
  testing::AssertionResult ran =
      IsOk(TryRun(context_, op, inputs, attrs, &got, stream_, OD_NO_FALLBACK));
  for (size_t i = 0; ran && i < got.size(); i++) {
    const std::string difference = Difference(got[i], wanted[i], tolerance);
    if (!difference.empty()) {
      ran = testing::AssertionFailure() << "output " << i << ": " << difference;
    }
  }
  ran << " in " << op;
  for (const Tensor &input : inputs) {
    if (!input) continue;
    ran << " " << od_dtype_name(input->dtype) << od_shape_format(od_tensor_shape(input.get())).text;
  }
  return ran;
}

testing::AssertionResult DeviceTest::Agrees(const Graph &graph, const Outputs &feeds,
                                            const std::vector<Tensor> &inputs, od_output fetch,
                                            int64_t step_count) {
  const Session on_device(graph, feeds, {fetch}, {.flags = OD_NO_FALLBACK, .stream = stream_});
  const Session as_written(graph, feeds, {fetch}, {.flags = OD_SESSION_NO_OPTIMIZATION});
  const int64_t steps = od_session_step_count(on_device.get());
  if (steps != step_count) return testing::AssertionFailure() << "it has " << steps << " steps";
  const std::string difference =
      Difference(on_device.Run(inputs)[0], as_written.Run(inputs)[0], 1e-4);
  return difference.empty() ? testing::AssertionSuccess()
                            : testing::AssertionFailure() << difference;
}

Tensor DeviceTest::MoveTo(const Tensor &tensor, od_stream *stream) {
  od_tensor *moved = nullptr;
  Require(od_tensor_move_to(tensor.get(), stream, &moved));
  return Own(moved);
}

std::vector<float> Reals(const Tensor &tensor) {
  od_tensor *moved = nullptr;
  Require(od_tensor_move_to(tensor.get(), nullptr, &moved));
  const Tensor on_host = Own(moved);
  std::vector<float> values(moved->count);
  for (int64_t i = 0; i < moved->count; i++)
    values[i] = static_cast<float>(od_tensor_real(moved, i));
  return values;
}

Tensor Axes(const std::vector<int32_t> &values) {
  return Ints({static_cast<int64_t>(values.size())}, values);
}

od_attr ListAttr(const char *name, const Dims &values) {
  return od_attr_list(name, OD_ATTR_INT, static_cast<int64_t>(values.size()), values.data());
}

}  // namespace odtest
