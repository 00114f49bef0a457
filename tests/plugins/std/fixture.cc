#include "tests/plugins/std/fixture.h"

#include <numeric>
#include <sstream>

namespace odtest {

const Context &Standard() {
  static const Context context = [] {
    od_context_options options = {};
    options.thread_count = 3;
    return MakeContext({"plugins/std/std.so", "plugins/cpu/cpu.so"}, options);
  }();
  return context;
}

Tensors Outputs(const char *op, const Tensors &inputs, const Attrs &attrs) {
  Tensors outputs;
  Require(TryRun(Standard(), op, inputs, attrs, &outputs));
  return outputs;
}

Tensor Output(const char *op, const Tensors &inputs, const Attrs &attrs) {
  return RunOp(Standard(), op, inputs, attrs);
}

testing::AssertionResult Refuses(const char *op, const Tensors &inputs, const char *fragment,
                                 const Attrs &attrs, od_code code) {
  return Fails(TryRun(Standard(), op, inputs, attrs), code, {fragment});
}

Tensor Scalar(int32_t value) { return Ints({}, {value}); }

Tensor Vector(const Numbers &values) { return Ints({static_cast<int64_t>(values.size())}, values); }

Tensor Iota(const Dims &dims) {
  Numbers values(std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies<>()));
  std::iota(values.begin(), values.end(), 1);
  return Ints(dims, values);
}

template <typename T>
static void Print(const Tensor &tensor, std::ostream &out) {
  for (const T value : Values<T>(tensor)) out << ' ' << +value;
}

std::string Text(const Tensor &tensor) {
  std::ostringstream out;
  out << od_shape_format(od_tensor_shape(tensor.get())).text;
  const od_dtype dtype = tensor->dtype;
  if (dtype == OD_STRING) {
    for (const std::string &value : StringValues(tensor)) out << " '" << value << "'";
  }
  if (dtype == OD_FLOAT32) Print<float>(tensor, out);
  if (dtype == OD_FLOAT64) Print<double>(tensor, out);
  if (dtype == OD_INT8) Print<int8_t>(tensor, out);
  if (dtype == OD_INT16) Print<int16_t>(tensor, out);
  if (dtype == OD_INT32) Print<int32_t>(tensor, out);
  if (dtype == OD_INT64) Print<int64_t>(tensor, out);
  if (dtype == OD_UINT8 || dtype == OD_BOOL) Print<uint8_t>(tensor, out);
  if (dtype == OD_UINT16) Print<uint16_t>(tensor, out);
  if (dtype == OD_UINT32) Print<uint32_t>(tensor, out);
  if (dtype == OD_UINT64) Print<uint64_t>(tensor, out);
  return out.str();
}

std::string Result(const char *op, const Tensors &inputs, const Attrs &attrs) {
  std::string text;
  for (const Tensor &output : Outputs(op, inputs, attrs)) {
    text += (text.empty() ? "" : " | ") + Text(output);
  }
  return text;
}

}  // namespace odtest
