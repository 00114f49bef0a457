// What the shape functions make of shapes and values that are only partly known.
#include <optional>

#include "tests/plugins/std/fixture.h"

namespace odtest {
namespace {

// An input with no value. With no dims, its rank is unknown too.
struct Input {
  std::optional<Dims> dims;
  od_dtype dtype = OD_INT32;
  Tensor value;
};

Input Shaped(const Dims &dims, od_dtype dtype = OD_INT32) { return {dims, dtype}; }
Input Known(const Tensor &value) { return {DimsOf(value), value->dtype, value}; }
const Input kAnything = {};
const Input kSomeScalar = Shaped({});

std::string Infer(const char *op, const std::vector<Input> &inputs, const Attrs &attrs = {}) {
  std::vector<od_tensor_spec> specs;
  specs.reserve(inputs.size());
  for (const Input &input : inputs) {
    specs.push_back(
        {input.dtype, input.dims ? ShapeOf(*input.dims) : od_shape_unknown(), input.value.get()});
  }
  return InferShapes(Standard(), op, specs, attrs);
}

TEST(Inference, Views) {
  EXPECT_EQ(Infer("Reshape", {Shaped({-1, 6}), Known(Vector({-1, 3}))}), "[?,3]");
  EXPECT_EQ(Infer("Reshape", {Shaped({2, 6}), Shaped({3})}), "[?,?,?]");
  EXPECT_EQ(Infer("Reshape", {Shaped({2, 6}), Shaped({1})}), "[12]");
  EXPECT_EQ(Infer("Reshape", {Shaped({2, 6}), Shaped({-1})}), "[*]");
  EXPECT_EQ(Infer("ExpandDims", {Shaped({-1, 6}), Known(Scalar(1))}), "[?,1,6]");
  EXPECT_EQ(Infer("ExpandDims", {Shaped({2}), kSomeScalar}), "[?,?]");
  EXPECT_EQ(Infer("Squeeze", {Shaped({-1, 1})}), "[*]");
  const int64_t first = 0;
  EXPECT_EQ(
      Infer("Squeeze", {Shaped({-1, 1})}, {od_attr_list("squeeze_dims", OD_ATTR_INT, 1, &first)}),
      "[1]");
  EXPECT_EQ(Infer("Shape", {Shaped({-1, -1})}), "[2]");
  EXPECT_EQ(Infer("Shape", {kAnything}), "[?]");
}

TEST(Inference, Slices) {
  EXPECT_EQ(Infer("Slice", {Shaped({-1, 5}), Known(Vector({0, 2})), Known(Vector({-1, -1}))}),
            "[?,3]");
  EXPECT_EQ(Infer("Slice", {kAnything, Shaped({2}), Known(Vector({4, -1}))}), "[4,?]");
  const Attrs masks = {od_attr_int("begin_mask", 1), od_attr_int("end_mask", 1),
                       od_attr_int("shrink_axis_mask", 2)};
  EXPECT_EQ(Infer("StridedSlice",
                  {Shaped({7, -1, 3}), Shaped({2}), Shaped({2}), Known(Vector({2, 1}))}, masks),
            "[4,3]");
  EXPECT_EQ(
      Infer("StridedSlice", {Shaped({7, 2, 3}), Shaped({2}), Shaped({2}), Shaped({2})}, masks),
      "[?,3]");
  EXPECT_EQ(Infer("GatherV2", {Shaped({-1, 4, 5}), Shaped({2, -1}), Known(Scalar(2))},
                  {od_attr_int("batch_dims", 1)}),
            "[2,4,?]");
  EXPECT_EQ(Infer("GatherV2", {Shaped({3, 4}), Shaped({2, 2}), kSomeScalar}), "[?,?,?]");
  EXPECT_EQ(Infer("GatherNd", {Shaped({3, 4}), Shaped({-1, 1})}), "[?,4]");
  EXPECT_EQ(Infer("GatherNd", {Shaped({3, 4}), Shaped({2, -1})}), "[*]");
}

TEST(Inference, JoiningAndSplitting) {
  EXPECT_EQ(Infer("ConcatV2", {Shaped({-1, 2}), Shaped({5, 3}), Known(Scalar(1))}), "[5,5]");
  EXPECT_EQ(Infer("ConcatV2", {kAnything, Shaped({5, 3}), Known(Scalar(-1))}), "[5,?]");
  EXPECT_EQ(Infer("ConcatV2", {kAnything, Shaped({5, 3}), kSomeScalar}), "[?,?]");
  EXPECT_EQ(Infer("Pack", {Shaped({-1, 2}), kAnything, Shaped({4, -1})}), "[3,4,2]");
  EXPECT_EQ(Infer("Unpack", {Shaped({-1, 3})}, {od_attr_int("num", 2)}), "[3] [3]");
  const Attrs two = {od_attr_int("num_split", 2)};
  EXPECT_EQ(Infer("Split", {Known(Scalar(1)), Shaped({-1, 6})}, two), "[?,3] [?,3]");
  EXPECT_EQ(Infer("SplitV", {Shaped({-1, 6}), Known(Vector({2, -1})), Known(Scalar(0))}, two),
            "[2,6] [?,6]");
  EXPECT_EQ(Infer("SplitV", {Shaped({4, 6}), Shaped({2}), Known(Scalar(0))}, two), "[?,6] [?,6]");
}

TEST(Inference, Growing) {
  const Input margins = Known(Ints({2, 2}, {1, 1, 0, 2}));
  EXPECT_EQ(Infer("Pad", {Shaped({-1, 4}), margins}), "[?,6]");
  EXPECT_EQ(Infer("Pad", {kAnything, Shaped({3, 2})}), "[?,?,?]");
  EXPECT_EQ(Infer("Tile", {Shaped({-1, 4}), Known(Vector({0, 2}))}), "[0,8]");
  EXPECT_EQ(Infer("BroadcastTo", {Shaped({1, 4}), Shaped({3})}), "[?,?,4]");
  EXPECT_EQ(Infer("Fill", {Shaped({2}), kSomeScalar}), "[?,?]");
  EXPECT_EQ(Infer("OneHot", {Shaped({-1}), Known(Scalar(9)), kSomeScalar, kSomeScalar}), "[?,9]");
  EXPECT_EQ(Infer("Range", {Known(Scalar(0)), kSomeScalar, Known(Scalar(1))}), "[?]");
  EXPECT_EQ(Infer("SpaceToBatchND", {Shaped({3, -1, 4, 7}), Known(Vector({2, 3})), margins}),
            "[18,?,2,7]");
  EXPECT_EQ(Infer("BatchToSpaceND", {Shaped({6, 2, 2, 7}), Known(Vector({2, 3})), Shaped({2, 2})}),
            "[1,?,?,7]");
  EXPECT_EQ(Infer("DepthToSpace", {Shaped({-1, 2, -1, 8})}, {od_attr_int("block_size", 2)}),
            "[?,4,?,2]");
}

TEST(Inference, SearchesAndImages) {
  EXPECT_EQ(Infer("ArgMax", {Shaped({-1, 4, 2}), Known(Scalar(1))}), "[?,2]");
  EXPECT_EQ(Infer("ArgMax", {Shaped({3, 4}), kSomeScalar}), "[?]");
  EXPECT_EQ(Infer("ArgMax", {kAnything, Known(Scalar(1))}), "[*]");
  EXPECT_EQ(Infer("TopKV2", {Shaped({2, -1}), Known(Scalar(3))}), "[2,3] [2,3]");
  EXPECT_EQ(Infer("Where", {Shaped({2, -1})}), "[?,2]");
  EXPECT_EQ(Infer("ResizeBilinear", {kAnything, Known(Vector({8, 9}))}), "[?,8,9,?]");
  EXPECT_EQ(Infer("CropAndResize",
                  {Shaped({1, -1, -1, 3}), Shaped({-1, 4}, OD_FLOAT32), Shaped({5}), Shaped({2})}),
            "[5,?,?,3]");
}

TEST(Inference, RefusesWhatNoValueCouldMend) {
  EXPECT_ANY_THROW(Infer("ConcatV2", {Shaped({-1, 2}), Shaped({-1, 3}), Known(Scalar(0))}));
  EXPECT_ANY_THROW(Infer("Slice", {Shaped({-1, 5}), Shaped({2}), Known(Vector({1, 6}))}));
  EXPECT_ANY_THROW(Infer("Tile", {Shaped({-1, 5}), Shaped({3})}));
  EXPECT_ANY_THROW(Infer("ResizeBilinear", {Shaped({-1, -1, -1}), Shaped({2})}));
}

}  // namespace
}  // namespace odtest
