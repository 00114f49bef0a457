#include "tests/plugins/gpu_common/exactness.h"

#include <algorithm>
#include <cmath>
#include <random>

namespace odtest {
namespace {

using Numbers = std::vector<float>;

size_t SizeOf(const Dims &dims) {
  size_t count = 1;
  for (const int64_t dim : dims) count *= dim;
  return count;
}

struct Sum {
  void Add(double x, double y) {
    value += x * y;
    magnitude += std::abs(x * y);
  }

  double value = 0;
  double magnitude = 0;  // Below 2^24, no order of the terms rounds.
};

// A graph with one feed.
class Case {
 public:
  Case(const Context &context, uint32_t seed) : graph_(context), random_(seed) {}

  int64_t Below(int64_t limit) { return static_cast<int64_t>(random_() % limit); }

  template <typename T>
  T OneOf(const std::vector<T> &choices) {
    return choices[random_() % choices.size()];
  }

  // Half of the time, most are zero.
  Numbers SmallIntegers(const Dims &dims, bool with_outliers) {
    Numbers values(SizeOf(dims));
    const bool is_sparse = Below(2);
    for (float &value : values)
      value = is_sparse && Below(16) ? 0 : static_cast<float>(Below(9) - 4);
    for (int i = 0; with_outliers && i < 3; i++)
      values[random_() % values.size()] = OneOf<float>({1e9F, -3e12F, INFINITY, -INFINITY, NAN});
    return values;
  }

  od_output Feed(const Dims &dims, const Numbers &values) {
    input_ = Floats(dims, values);
    return feed_ = graph_.Placeholder(Name(), dims);
  }

  od_output Const(const Tensor &value) { return graph_.Const(Name(), value); }

  od_output Op(const char *op, const Outputs &inputs, const Attrs &attrs = {}) {
    ops_ += std::string(" ") + op;
    return graph_.Add(Name(), op, inputs, attrs);
  }

  testing::AssertionResult Gives(od_stream *stream, od_output fetch, const std::vector<Sum> &sums) {
    const Session session(graph_, {feed_}, {fetch}, {.flags = OD_NO_FALLBACK, .stream = stream});
    const Numbers got = Values<float>(session.Run({input_})[0]);
    if (got.size() != sums.size()) return testing::AssertionFailure() << "wrong size:" << ops_;
    for (size_t i = 0; i < got.size(); i++) {
      const auto [value, magnitude] = sums[i];
      const double tolerance = magnitude < 0x1p24 || !std::isfinite(value) ? 0 : 1e-5 * magnitude;
      if (got[i] == value || std::abs(got[i] - value) <= tolerance ||
          (std::isnan(got[i]) && std::isnan(value))) {
        continue;
      }
      return testing::AssertionFailure()
             << "element " << i << " is " << got[i] << ", not " << value << ", after" << ops_;
    }
    return testing::AssertionSuccess();
  }

 private:
  std::string Name() { return "n" + std::to_string(names_++); }

  Graph graph_;
  std::mt19937 random_;
  od_output feed_ = {};
  Tensor input_;
  std::string ops_;
  int names_ = 0;
};

struct Axis {
  Axis(Case &each, bool is_usual, bool is_padded)
      : size(is_usual ? 3 : 1 + each.Below(4)),
        stride(is_usual ? 1 : 1 + each.Below(3)),
        dilation(stride == 1 && !is_usual ? 1 + each.Below(2) : 1) {
    const int64_t reach = (size - 1) * dilation + 1;
    input = reach + (is_usual ? 9 : 0) + each.Below(6);
    output = (input - (is_padded ? 1 : reach)) / stride + 1;
    padding = std::max<int64_t>(0, (output - 1) * stride + reach - input);
  }

  // Negative in the padding.
  int64_t Source(int64_t position, int64_t tap) const {
    const int64_t source = position * stride + tap * dilation - padding / 2;
    return source < input ? source : -1;
  }

  int64_t size, stride, dilation, input, output, padding;
};

// Calls `visit` with each output pixel, tap and input pixel. The last is negative in the padding.
template <typename Visit>
void ForEachTap(const Axis &down, const Axis &across, Visit visit) {
  for (int64_t pixel = 0; pixel < down.output * across.output; pixel++) {
    for (int64_t tap = 0; tap < down.size * across.size; tap++) {
      const int64_t y = down.Source(pixel / across.output, tap / across.size);
      const int64_t x = across.Source(pixel % across.output, tap % across.size);
      visit(pixel, tap, y < 0 || x < 0 ? -1 : y * across.input + x);
    }
  }
}

od_attr Quadruple(const char *name, const Dims &values) {
  return od_attr_list(name, OD_ATTR_INT, 4, values.data());
}

float Apply(const std::string &op, float x, float y) {
  if (op == "Sub") return x - y;
  if (op == "Mul") return x * y;
  return op == "RealDiv" ? x / y : x + y;
}

// Adds one operation after `y`, and does the same to `values`, whose rows have `channels` elements.
od_output AddStep(Case &each, od_output y, int64_t channels, Numbers *values) {
  const auto op = each.OneOf<std::string>(
      {"AddV2", "BiasAdd", "Sub", "Sub", "Mul", "RealDiv", "FusedBatchNormV3", "Relu"});
  const auto terms = [&](const Numbers &choices) {
    Numbers chosen(channels);
    for (float &term : chosen) term = each.OneOf(choices);
    return chosen;
  };
  const auto constant = [&](const Numbers &row) { return each.Const(Floats({channels}, row)); };
  if (op == "Relu") {
    for (float &value : *values) value = value < 0 ? 0 : value;
    return each.Op("Relu", {y});
  }
  const Numbers cancelling(values->begin(), values->begin() + channels);
  if (op == "FusedBatchNormV3") {
    const Numbers scale = terms({0.3F, -7, 0}), offset = terms({0, 0.1F, 5000});
    const Numbers variance = terms({0, 0.7F, 9});
    for (size_t i = 0; i < values->size(); i++) {
      const size_t c = i % channels;
      const float factor = scale[c] / std::sqrt(variance[c] + 1e-3F);
      (*values)[i] = Apply("Mul", (*values)[i] - cancelling[c], factor) + offset[c];
    }
    return each.Op(op.c_str(),
                   {y, constant(scale), constant(offset), constant(cancelling), constant(variance)},
                   {od_attr_bool("is_training", false), od_attr_float("epsilon", 1e-3F)});
  }
  const Numbers row = each.OneOf<Numbers>({cancelling, terms({0.003F, 41, -1013.25F, 0x1.8p23F}),
                                           terms({0.25F, -8}), terms({0, 1e37F, INFINITY, 3})});
  const bool is_swapped = op != "BiasAdd" && each.Below(4) == 0;
  for (size_t i = 0; i < values->size(); i++) {
    const float x = (*values)[i], term = row[i % channels];
    (*values)[i] = is_swapped ? Apply(op, term, x) : Apply(op, x, term);
  }
  return each.Op(op.c_str(), is_swapped ? Outputs{constant(row), y} : Outputs{y, constant(row)});
}

}  // namespace

testing::AssertionResult ConvolutionIsExact(const Context &context, od_stream *stream,
                                            uint32_t seed) {
  Case each(context, seed);
  const bool is_depthwise = seed % 3 == 1, is_transposed = seed % 3 == 2;
  // A wide 3 x 3 convolution with stride 1 is what fast algorithms are for.
  const bool is_usual = each.Below(4) == 0, is_padded = each.Below(3);
  const Axis down(each, is_usual, is_padded), across(each, is_usual, is_padded);
  const int64_t inputs = is_usual ? 17 : each.OneOf<int64_t>({1, 3, 20});
  const int64_t outputs = is_depthwise ? inputs : is_usual ? 19 : each.OneOf<int64_t>({1, 5, 34});
  const Dims image = {1, down.input, across.input, inputs};
  const Dims result = {1, down.output, across.output, outputs};
  const Dims filter = {down.size, across.size, inputs, is_depthwise ? 1 : outputs};
  const Numbers x = each.SmallIntegers(is_transposed ? result : image, each.Below(2));
  const Numbers weights = each.SmallIntegers(filter, each.Below(2));

  // The forward convolutions pad with zeros. The transposed one has no terms there.
  std::vector<Sum> sums(SizeOf(is_transposed ? image : result));
  ForEachTap(down, across, [&](int64_t to, int64_t tap, int64_t from) {
    for (int64_t i = 0; i < inputs * filter[3]; i++) {
      const int64_t input = from * inputs + i / filter[3];
      const int64_t output = to * outputs + i % outputs;
      const float weight = weights[tap * inputs * filter[3] + i];
      if (!is_transposed) sums[output].Add(from < 0 ? 0 : x[input], weight);
      if (is_transposed && from >= 0) sums[input].Add(x[output], weight);
    }
  });

  const bool has_pad_node = is_padded && !is_transposed && each.Below(2);
  Outputs operands = {each.Feed(is_transposed ? result : image, x),
                      each.Const(Floats(filter, weights))};
  if (has_pad_node) {
    const auto high = static_cast<int32_t>(down.padding),
               wide = static_cast<int32_t>(across.padding);
    const Tensor pads =
        Ints({4, 2}, {0, 0, high / 2, (high + 1) / 2, wide / 2, (wide + 1) / 2, 0, 0});
    operands[0] = each.Op("Pad", {operands[0], each.Const(pads)});
  }
  if (is_transposed)
    operands = {each.Const(Ints({4}, {image.begin(), image.end()})), operands[1], operands[0]};
  const char *const ops[] = {"Conv2D", "DepthwiseConv2dNative", "Conv2DBackpropInput"};
  const od_output y =
      each.Op(ops[seed % 3], operands,
              {Quadruple("strides", {1, down.stride, across.stride, 1}),
               Quadruple("dilations", {1, down.dilation, across.dilation, 1}),
               od_attr_string("padding", is_padded && !has_pad_node ? "SAME" : "VALID")});
  return each.Gives(stream, y, sums);
}

testing::AssertionResult MatMulIsExact(const Context &context, od_stream *stream, uint32_t seed) {
  Case each(context, seed);
  const Dims sizes = {1, 2, 7, 17, 33, 70};
  const int64_t rows = each.OneOf(sizes), columns = each.OneOf(sizes);
  const int64_t depth = each.Below(8) ? each.OneOf(sizes) : 401;
  const bool turns_a = each.Below(2), turns_b = each.Below(2);
  const Dims a_dims = turns_a ? Dims{depth, rows} : Dims{rows, depth};
  const Dims b_dims = turns_b ? Dims{columns, depth} : Dims{depth, columns};
  const Numbers a = each.SmallIntegers(a_dims, each.Below(2));
  const Numbers b = each.SmallIntegers(b_dims, each.Below(2));
  std::vector<Sum> sums(rows * columns);
  for (int64_t at = 0; at < rows * columns; at++) {
    const int64_t i = at / columns, j = at % columns;
    for (int64_t k = 0; k < depth; k++)
      sums[at].Add(a[turns_a ? k * rows + i : i * depth + k],
                   b[turns_b ? j * depth + k : k * columns + j]);
  }
  // A constant second operand is packed in advance.
  const Outputs operands = each.Below(2)
                               ? Outputs{each.Feed(a_dims, a), each.Const(Floats(b_dims, b))}
                               : Outputs{each.Const(Floats(a_dims, a)), each.Feed(b_dims, b)};
  const Attrs attrs = {od_attr_bool("transpose_a", turns_a), od_attr_bool("transpose_b", turns_b)};
  return each.Gives(stream, each.Op("MatMul", operands, attrs), sums);
}

testing::AssertionResult EpilogueIsExact(const Context &context, od_stream *stream, uint32_t seed) {
  Case each(context, seed);
  const auto channels = each.OneOf<int64_t>({1, 5, 16, 37});
  const Dims dims = {1, 3, 1 + each.Below(9), channels}, ones = {1, 1, 1, 1};
  Numbers values = each.SmallIntegers(dims, false);
  // The sign of a zero that a sum gives is not defined, and a division would show it.
  for (float &value : values) value += 1013.25F;
  Numbers identity(channels * channels);
  for (int64_t c = 0; c < channels; c++) identity[c * channels + c] = 1;
  const Attrs window = {Quadruple("strides", ones), od_attr_string("padding", "VALID")};
  od_output y = each.Feed(dims, values);
  // Each of the two bits adds a convolution, and the pair can fuse.
  if (seed % 4 == 0)
    y = each.Op("BatchMatMulV2", {y, each.Const(Floats({channels, channels}, identity))});
  if (seed & 1)
    y = each.Op("Conv2D", {y, each.Const(Floats({1, 1, channels, channels}, identity))}, window);
  if (seed & 2) {
    const od_output weights = each.Const(Floats({1, 1, channels, 1}, Numbers(channels, 1)));
    y = each.Op("DepthwiseConv2dNative", {y, weights}, window);
  }
  for (int64_t steps = 1 + each.Below(5); steps > 0; steps--) {
    y = AddStep(each, y, channels, &values);
    const auto is_subnormal = [](float value) { return std::fpclassify(value) == FP_SUBNORMAL; };
    // A device may flush those to zero.
    if (stream && std::any_of(values.begin(), values.end(), is_subnormal))
      return testing::AssertionSuccess();
  }
  std::vector<Sum> wanted(values.size());
  for (size_t i = 0; i < values.size(); i++) wanted[i].value = values[i];
  return each.Gives(stream, y, wanted);
}

testing::AssertionResult HoldsForSeeds(Property property, uint32_t count, const Context &context,
                                       od_stream *stream) {
  for (uint32_t seed = 0; seed < count; seed++) {
    testing::AssertionResult result = property(context, stream, seed);
    if (!result) return result << ", with seed " << seed;
  }
  return testing::AssertionSuccess();
}

}  // namespace odtest
