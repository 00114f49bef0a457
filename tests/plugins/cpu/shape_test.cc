// What the shape functions infer from partly known shapes, and what they refuse.
#include <list>

#include "tests/plugins/cpu/levels.h"

namespace odtest {
namespace {

using testing::HasSubstr;
using testing::StartsWith;

constexpr int64_t kAny = OD_UNKNOWN_DIM;
const od_tensor_spec kUnranked = {OD_FLOAT32, od_shape_unknown(), nullptr};

class Shapes : public testing::Test {
 protected:
  od_tensor_spec In(const Dims &dims, od_dtype dtype = OD_FLOAT32) {
    return {dtype, ShapeOf(lists_.emplace_back(dims)), nullptr};
  }

  od_tensor_spec Constant(const Dims &values) {
    const od_tensor *tensor = constants_.emplace_back(IntVector(values).ToTensor()).get();
    return {OD_INT32, od_tensor_shape(tensor), tensor};
  }

  od_attr List(const char *name, const Dims &values) {
    return IntsAttr(name, lists_.emplace_back(values));
  }

  Attrs Window(const char *padding, const Dims &strides, Attrs more = {}) {
    more.push_back(od_attr_string("padding", padding));
    more.push_back(List("strides", strides));
    return more;
  }

  // The outputs' shapes, or the error.
  std::string Infer(const char *op, const std::vector<od_tensor_spec> &inputs,
                    const Attrs &attrs = {}) {
    try {
      return InferShapes(context_, op, inputs, attrs);
    } catch (const std::runtime_error &error) {
      return error.what();
    }
  }

  std::string Einsum(const char *equation, const std::vector<od_tensor_spec> &inputs) {
    return Infer("Einsum", inputs, {od_attr_string("equation", equation)});
  }

 private:
  Context context_ = MakeLevelContext(Level::kPortable, 1);
  std::list<Dims> lists_;
  std::list<Tensor> constants_;
};

testing::Matcher<std::string> Refuses(const char *cause, const char *code = "INVALID_ARGUMENT") {
  return testing::AllOf(StartsWith(code), HasSubstr(cause));
}

TEST_F(Shapes, Elementwise) {
  EXPECT_EQ(Infer("Mul", {In({kAny, kAny, 1, 4, kAny}), In({1, kAny, kAny, 0})}), "[?,?,?,4,0]");
  EXPECT_EQ(Infer("Mul", {In({2}), kUnranked}), "[*]");
  EXPECT_THAT(Infer("Mul", {In({kAny, 2}), In({3})}), Refuses("do not broadcast: [?,2] and [3]"));
  EXPECT_EQ(Infer("AddN", {In({kAny, 2}), kUnranked, In({3, kAny})}), "[3,2]");
  EXPECT_THAT(Infer("AddN", {In({1}), In({2})}), Refuses("must agree"));
  EXPECT_EQ(
      Infer("BiasAdd", {In({2, kAny, kAny}), In({5})}, {od_attr_string("data_format", "NCHW")}),
      "[2,5,?]");
  EXPECT_THAT(Infer("BiasAdd", {In({2, 1}), In({5})}), Refuses("bias"));
  EXPECT_THAT(Infer("BiasAdd", {In({5}), In({5})}), Refuses("rank at least 2"));
  EXPECT_EQ(Infer("Select", {In({4}, OD_BOOL), In({kAny, 2}), kUnranked}), "[4,2]");
  EXPECT_THAT(Infer("Select", {In({2, 1}, OD_BOOL), In({2, 3}), In({2, 3})}), Refuses("condition"));
  const Attrs tolerant = {od_attr_bool("incompatible_shape_error", false)};
  EXPECT_EQ(Infer("Equal", {In({kAny}), In({3})}, tolerant), "[*]");
  EXPECT_EQ(Infer("Equal", {In({kAny}), In({3, 1})}, tolerant), "[3,?]");
}

TEST_F(Shapes, Reductions) {
  EXPECT_EQ(Infer("Sum", {In({2, kAny, 4}), Constant({-1})}), "[2,?]");
  EXPECT_EQ(Infer("Sum", {In({2, 3, 4}), In({2}, OD_INT64)}), "[?]");
  EXPECT_EQ(Infer("Sum", {In({2, 3}), In({kAny}, OD_INT32)}, {od_attr_bool("keep_dims", true)}),
            "[?,?]");
  EXPECT_EQ(Infer("Sum", {kUnranked, Constant({0})}), "[*]");
  EXPECT_THAT(Infer("Sum", {In({2, 3}), Constant({2})}), Refuses("[-2, 2)"));
  EXPECT_THAT(Infer("Sum", {In({2, 3}), Constant({0, -2})}), Refuses("twice"));
  EXPECT_THAT(Infer("Softmax", {In({})}), Refuses("rank at least 1"));
}

TEST_F(Shapes, BatchNorm) {
  const od_tensor_spec three = In({3});
  EXPECT_EQ(Infer("FusedBatchNormV3", {kUnranked, three, kUnranked, In({0}), In({0})}),
            "[?,?,?,3] [3] [3] [3] [3] []");
  EXPECT_THAT(Infer("FusedBatchNorm", {In({1, 1, 1, 3}), three, three, three, In({0})},
                    {od_attr_bool("is_training", false)}),
              Refuses("the variance"));
  EXPECT_THAT(Infer("FusedBatchNorm", {In({1, 3}), three, three, three, three}), Refuses("rank"));
}

TEST_F(Shapes, Products) {
  EXPECT_EQ(Infer("MatMul", {kUnranked, In({7, kAny})},
                  {od_attr_bool("transpose_b", true), od_attr_bool("grad_a", true)}),
            "[?,7]");
  EXPECT_THAT(Infer("MatMul", {In({2, 3}), In({4, 5})}), Refuses("cannot multiply [2,3] by [4,5]"));
  EXPECT_THAT(Infer("MatMul", {In({1, 2, 3}), In({3, 5})}), Refuses("rank 2"));
  EXPECT_EQ(Infer("BatchMatMulV2", {In({kAny, 1, 2, 3}), In({6, kAny, 5})}), "[?,6,2,5]");
  EXPECT_EQ(Infer("BatchMatMulV2", {kUnranked, In({3, 5})}), "[*]");
  EXPECT_THAT(Infer("BatchMatMulV2", {In({2, 1, 1}), In({3, 1, 1})}), Refuses("batch"));
}

TEST_F(Shapes, Einsum) {
  EXPECT_EQ(Einsum("ik,kj->jik", {kUnranked, In({3, 4})}), "[4,?,3]");
  EXPECT_EQ(Einsum("...i,...i->i...", {In({kAny, 1, 2}), In({5, kAny})}), "[2,?,5]");
  EXPECT_EQ(Einsum("...i,i->...", {kUnranked, In({3})}), "[*]");
  EXPECT_THAT(Einsum("i,i->i", {In({3}), In({1})}), Refuses("label 'i'"));
  EXPECT_THAT(Einsum("ij->i", {In({3})}), Refuses("rank 2"));
  EXPECT_THAT(Einsum("i->j", {In({3})}), Refuses("'j' is in no input"));
  EXPECT_THAT(Einsum("...i->i", {In({2, 3})}), Refuses("lacks '...'"));
  EXPECT_THAT(Einsum("i,i,i->", {In({3}), In({3}), In({3})}), Refuses("1 or 2 inputs"));
  for (const char *malformed : {"", "i", "i,i->", "i->i->", "i->i,", "i..->", "......->"}) {
    EXPECT_THAT(Einsum(malformed, {In({3})}), Refuses("term")) << malformed;
  }
}

TEST_F(Shapes, Transpose) {
  EXPECT_EQ(Infer("Transpose", {In({2, kAny, 4}), Constant({2, 0, 1})}), "[4,2,?]");
  EXPECT_EQ(Infer("Transpose", {kUnranked, In({2}, OD_INT32)}), "[?,?]");
  EXPECT_THAT(Infer("Transpose", {In({2, 3}), Constant({1, 1})}), Refuses("repeats axis 1"));
  EXPECT_THAT(Infer("Transpose", {In({2, 3}), Constant({0, 2})}), Refuses("[-2, 2)"));
  EXPECT_THAT(Infer("Transpose", {In({2, 3}), Constant({0})}), Refuses("length of perm"));
}

TEST_F(Shapes, Convolutions) {
  const Attrs valid = Window("VALID", {1, 1, 1, 1}), halving = Window("SAME", {1, 2, 2, 1});
  EXPECT_EQ(Infer("Conv2D", {In({kAny, 9, kAny, 3}), kUnranked}, halving), "[?,5,?,?]");
  EXPECT_EQ(Infer("Conv2D", {In({1, 9, 9, kAny}), In({3, kAny, 2, 8})}, valid), "[1,7,?,8]");
  EXPECT_EQ(Infer("DepthwiseConv2dNative", {kUnranked, In({3, 3, 4, 2})}, valid), "[?,?,?,8]");
  EXPECT_THAT(Infer("Conv2D", {In({1, 9, 9, 3}), In({1, 1, 2, 8})}, valid), Refuses("multiple"));
  EXPECT_THAT(Infer("Conv2D", {In({1, 9, 9, 6}), In({1, 1, 2, 8})}, valid), Refuses("3 groups"));
  EXPECT_THAT(Infer("Conv2D", {In({1, 2, 9, 1}), In({4, 1, 1, 1})}, valid), Refuses("height of 4"));
  EXPECT_THAT(Infer("Conv2D", {kUnranked, In({0, 1, 1, 1})}, valid), Refuses("empty window"));
  EXPECT_THAT(Infer("Conv2D", {In({1, 1, 1, 1}), In({1L << 40, 1, 1, kAny})},
                    Window("SAME", {1, 1, 1, 1}, {List("dilations", {1, 1 << 30, 1, 1})})),
              Refuses("overflows"));

  EXPECT_EQ(
      Infer("Conv2DBackpropInput", {Constant({9, 8}), In({3, 3, 2, 4}), In({6, 5, 4, 4})}, halving),
      "[6,9,8,2]");
  EXPECT_EQ(Infer("Conv2DBackpropInput", {In({4}, OD_INT32), kUnranked, In({6, 5, 4, 4})}, halving),
            "[6,?,?,?]");
  EXPECT_THAT(
      Infer("Conv2DBackpropInput", {Constant({9, 9}), In({3, 3, 2, 4}), In({6, 5, 4, 4})}, halving),
      Refuses("out_backprop"));
  EXPECT_THAT(Infer("Conv2DBackpropInput", {Constant({-1, 9}), kUnranked, kUnranked}, halving),
              Refuses("negative"));
  EXPECT_THAT(Infer("Conv2DBackpropInput", {Constant({9}), kUnranked, kUnranked}, halving),
              Refuses("2 or 4"));
}

TEST_F(Shapes, WindowAttributes) {
  const auto conv = [&](const Attrs &attrs) {
    return Infer("Conv2D", {kUnranked, kUnranked}, attrs);
  };
  const Dims ones = {1, 1, 1, 1};
  const od_attr pads = List("explicit_paddings", {0, 0, 2, 0, 0, 0, 0, 0});
  EXPECT_THAT(conv(Window("SAME", {1, 1})), Refuses("4 entries"));
  EXPECT_THAT(conv(Window("SAME", {1, 0, 1, 1})), Refuses("the entry 0"));
  EXPECT_THAT(conv(Window("SAME", {2, 1, 1, 1})), Refuses("batch", "UNIMPLEMENTED"));
  EXPECT_THAT(conv(Window("EXPLICIT", ones)), Refuses("8 entries"));
  EXPECT_THAT(conv(Window("SAME", ones, {pads})), Refuses("must be empty"));
  EXPECT_THAT(conv(Window("EXPLICIT", ones, {pads, od_attr_string("data_format", "NCHW")})),
              Refuses("channels"));
  const od_attr two_by_two = List("ksize", {1, 2, 2, 1});
  EXPECT_EQ(Infer("AvgPool", {In({kAny, 5, kAny, 3})}, Window("VALID", ones, {two_by_two})),
            "[?,4,?,3]");
  EXPECT_THAT(Infer("MaxPool", {kUnranked}, Window("EXPLICIT", ones, {two_by_two, pads})),
              Refuses("below the window"));
  EXPECT_THAT(Infer("AvgPool", {kUnranked}, Window("VALID", ones, {List("ksize", {1, 1, 1, 2})})),
              Refuses("ksize", "UNIMPLEMENTED"));
}

}  // namespace
}  // namespace odtest
