// Convolutions and pooling. The references work in NHWC.
#include <cmath>

#include "tests/plugins/cpu/levels.h"

namespace odtest {
namespace {

using testing::ElementsAre;

struct Window {
  Dims input;
  Dims filter;  // For a pool, only the height and the width.
  const char *padding;
  Dims strides = {1, 1};
  Dims dilations = {1, 1};
  Dims pads = {0, 0, 0, 0};

  int64_t Reach(int axis) const { return (filter[axis] - 1) * dilations[axis] + 1; }

  int64_t Output(int axis) const {
    if (padding[0] == 'S') return (input[1 + axis] + strides[axis] - 1) / strides[axis];
    return (input[1 + axis] + pads[2L * axis] + pads[2L * axis + 1] - Reach(axis)) / strides[axis] +
           1;
  }

  int64_t PadBefore(int axis) const {
    if (padding[0] != 'S') return pads[2L * axis];
    return std::max<int64_t>(0,
                             (Output(axis) - 1) * strides[axis] + Reach(axis) - input[1 + axis]) /
           2;
  }

  Dims OutputDims(int64_t channels) const { return {input[0], Output(0), Output(1), channels}; }

  // Visits each tap that is inside the image, with the numbers of its output pixel and input pixel.
  void ForEachTap(
      const std::function<void(int64_t output, int64_t tap, int64_t input)> &visit) const {
    ForEachIndex({input[0], Output(0), Output(1), filter[0], filter[1]}, [&](const Dims &i) {
      const int64_t y = i[1] * strides[0] + i[3] * dilations[0] - PadBefore(0);
      const int64_t x = i[2] * strides[1] + i[4] * dilations[1] - PadBefore(1);
      if (y < 0 || y >= input[1] || x < 0 || x >= input[2]) return;
      visit((i[0] * Output(0) + i[1]) * Output(1) + i[2], i[3] * filter[1] + i[4],
            (i[0] * input[1] + y) * input[2] + x);
    });
  }

  // Visits each product of a grouped convolution, with its offsets in the three tensors.
  void ForEachProduct(
      const std::function<void(int64_t output, int64_t weight, int64_t input)> &visit) const {
    const int64_t group_outputs = filter[3] / (input[3] / filter[2]);
    ForEachTap([&](int64_t to, int64_t tap, int64_t from) {
      for (int64_t c = 0; c < filter[2]; c++) {
        for (int64_t o = 0; o < filter[3]; o++) {
          visit(to * filter[3] + o, (tap * filter[2] + c) * filter[3] + o,
                from * input[3] + o / group_outputs * filter[2] + c);
        }
      }
    });
  }
};

class Windows : public LevelTest {
 protected:
  // Runs `op` in both data formats. The last of `inputs` is the image if the op is the transposed
  // convolution, whose input_sizes are added here; otherwise the first is.
  void Check(const std::string &op, const Window &window, const std::vector<Array> &inputs,
             const Array &want, double scale) {
    for (bool nchw : {false, true}) {
      const auto list = [&](int64_t batch, int64_t y, int64_t x, int64_t channels) {
        return nchw ? Dims{batch, channels, y, x} : Dims{batch, y, x, channels};
      };
      const auto format = [&](const Array &image) {
        return nchw ? Transposed(image, {0, 3, 1, 2}) : image;
      };
      const Dims strides = list(1, window.strides[0], window.strides[1], 1);
      const Dims sizes = list(1, window.filter[0], window.filter[1], 1);
      const Dims dilations = list(1, window.dilations[0], window.dilations[1], 1);
      Dims pads(8);
      std::copy(window.pads.begin(), window.pads.end(), pads.begin() + (nchw ? 4 : 2));
      Attrs attrs = {
          od_attr_string("data_format", nchw ? "NCHW" : "NHWC"),
          od_attr_string("padding", window.padding), IntsAttr("strides", strides),
          inputs.size() == 1 ? IntsAttr("ksize", sizes) : IntsAttr("dilations", dilations)};
      if (window.padding[0] == 'E') attrs.push_back(IntsAttr("explicit_paddings", pads));
      std::vector<Array> arguments = inputs;
      const bool is_transposed = op == "Conv2DBackpropInput";
      Array &image = is_transposed ? arguments.back() : arguments.front();
      image = format(image);
      if (is_transposed) arguments.insert(arguments.begin(), IntVector(format(want).dims));
      // One of the two formats has the filter prepacked.
      const Array got = Compute(op.c_str(), arguments, attrs, nchw && inputs.size() > 1 ? 1 : -1);
      EXPECT_TRUE(IsClose(got, format(want), Epsilon(want.dtype) > 1e-6 ? 1 : 32, scale))
          << op << (nchw ? " NCHW " : " NHWC ") << od_shape_format(ShapeOf(window.input)).text
          << od_shape_format(ShapeOf(window.filter)).text;
    }
  }
};
INSTANTIATE_AT_LEVELS(Windows);

const Window kConvolutions[] = {
    {{2, 5, 6, 3}, {3, 3, 3, 7}, "SAME"},
    {{1, 9, 8, 20}, {1, 1, 20, 70}, "VALID"},
    {{1, 9, 8, 5}, {1, 1, 5, 18}, "SAME", {2, 3}},
    {{1, 10, 11, 3}, {4, 3, 3, 17}, "SAME", {2, 2}},
    {{1, 12, 13, 2}, {3, 2, 2, 9}, "VALID", {1, 1}, {2, 3}},
    {{1, 13, 14, 2}, {3, 5, 2, 9}, "SAME", {2, 4}, {3, 2}},
    {{2, 4, 5, 4}, {2, 3, 4, 6}, "EXPLICIT", {2, 1}, {1, 1}, {3, 0, 1, 4}},
    {{1, 6, 7, 6}, {3, 3, 2, 27}, "SAME"},            // Three groups.
    {{1, 5, 5, 50}, {3, 3, 50, 20}, "SAME"},          // A block of the depth ends inside a tap.
    {{1, 7, 6, 20}, {3, 3, 20, 2}, "SAME"},           // Dot products.
    {{1, 40, 1, 1}, {9, 1, 1, 12}, "VALID", {3, 1}},  // One channel of sound.
    {{1, 9, 7, 1}, {5, 1, 1, 12}, "SAME"},            // No two taps are neighbours in memory.
    {{1, 4, 4, 3}, {4, 4, 3, 33}, "VALID"},           // One output pixel.
    {{1, 2, 3, 1}, {3, 1, 1, 2}, "VALID"},            // None.
    {{0, 4, 4, 3}, {2, 2, 3, 4}, "SAME"},
    // Depthwise.
    {{2, 7, 9, 51}, {3, 3, 1, 51}, "SAME"},
    {{1, 40, 41, 16}, {3, 3, 1, 16}, "SAME", {2, 2}},
    {{1, 8, 9, 3}, {2, 3, 1, 9}, "EXPLICIT", {1, 2}, {2, 2}, {1, 2, 5, 0}}};

TEST_P(Windows, Convolutions) {
  for (od_dtype dtype : {OD_FLOAT16, OD_FLOAT32, OD_FLOAT64, OD_INT32}) {
    for (const Window &window : kConvolutions) {
      const Array x = Random(dtype, window.input), filter = Random(dtype, window.filter);
      const Array gradient = Random(dtype, window.OutputDims(window.filter[3]));
      Array y(dtype, gradient.dims), x_gradient(dtype, x.dims);
      window.ForEachProduct([&](int64_t output, int64_t weight, int64_t input) {
        y.values[output] += x.values[input] * filter.values[weight];
        x_gradient.values[input] += gradient.values[output] * filter.values[weight];
      });
      Check("Conv2D", window, {x, filter}, y, 32);
      Check("Conv2DBackpropInput", window, {filter, gradient}, x_gradient, 32);
      if (window.filter[2] > 1 || dtype == OD_INT32) continue;
      const Dims by_channel = {window.filter[0], window.filter[1], window.input[3],
                               window.filter[3] / window.input[3]};
      Check("DepthwiseConv2dNative", window, {x, {dtype, by_channel, filter.values}}, y, 32);
    }
  }
}

TEST_P(Windows, AFilterPackedBeforeTheGroupsAreKnownServesAnyInput) {
  const Dims ones = {1, 1, 1, 1};
  const Attrs attrs = {IntsAttr("strides", ones), od_attr_string("padding", "SAME")};
  const Array filter = Random(OD_FLOAT32, {2, 2, 3, 40});
  const Tensor constant = filter.ToTensor();
  const Prepared prepared = Prepare(context_, "Conv2D",
                                    {{OD_FLOAT32, od_shape_unknown(), nullptr},
                                     {OD_FLOAT32, ShapeOf(filter.dims), constant.get()}},
                                    attrs);
  for (int64_t groups : {1, 2}) {
    const Tensor x = Random(OD_FLOAT32, {1, 4, 5, 3 * groups}).ToTensor();
    const od_tensor *inputs[] = {x.get(), constant.get()};
    od_tensor *y = nullptr;
    ASSERT_OK(od_prepared_run(prepared.get(), inputs, &y));
    EXPECT_EQ(Values<float>(Own(y)),
              Values<float>(RunOp(context_, "Conv2D", {x, constant}, attrs)));
  }
}

TEST_P(Windows, Pooling) {
  const Window pools[] = {{{2, 7, 8, 19}, {3, 2}, "SAME", {2, 1}},
                          {{1, 40, 41, 32}, {2, 2}, "VALID", {2, 2}},
                          {{1, 7, 7, 1}, {7, 7}, "VALID"},
                          {{1, 2, 3, 5}, {9, 9}, "SAME"},
                          {{1, 5, 6, 9}, {3, 3}, "EXPLICIT", {2, 3}, {1, 1}, {2, 1, 0, 2}}};
  for (od_dtype dtype : {OD_BFLOAT16, OD_FLOAT32, OD_FLOAT64, OD_INT8, OD_UINT16}) {
    for (const Window &window : pools) {
      const int64_t channels = window.input[3];
      const Array x = Random(dtype, window.input, -100, 20);
      Array average(dtype, window.OutputDims(channels)), largest = average, count = average;
      window.ForEachTap([&](int64_t output, int64_t, int64_t input) {
        for (int64_t c = 0; c < channels; c++) {
          const int64_t to = output * channels + c;
          const double value = x.values[input * channels + c];
          largest.values[to] =
              count.values[to]++ == 0 ? value : std::max(largest.values[to], value);
          average.values[to] += (value - average.values[to]) / count.values[to];
        }
      });
      Check("MaxPool", window, {x}, largest, 0);
      if (Epsilon(dtype) > 0 && window.padding[0] != 'E')
        Check("AvgPool", window, {x}, average, 20);
    }
  }
}

TEST_P(Windows, MaxPoolOverChannelsIgnoresNanAndStartsFinite) {
  const Dims pairs = {1, 1, 1, 2};
  const Array x(OD_FLOAT16, {1, 1, 2, 4}, {1, kNan, kNan, 2, -kInfinity, -kInfinity, 3, 4});
  const Array y = Compute(
      "MaxPool", {x},
      {IntsAttr("ksize", pairs), IntsAttr("strides", pairs), od_attr_string("padding", "VALID")});
  EXPECT_THAT(y.dims, ElementsAre(1, 1, 2, 2));
  EXPECT_THAT(y.values, ElementsAre(1, 2, -65504, 4));
}

}  // namespace
}  // namespace odtest
