// The ops that only move elements.
#include "tests/plugins/std/fixture.h"

namespace odtest {
namespace {

Tensor Pairs(const Numbers &values) {
  return Ints({static_cast<int64_t>(values.size() / 2), 2}, values);
}

TEST(Slice, TakesABox) {
  EXPECT_EQ(Result("Slice", {Iota({3, 4}), Vector({1, 1}), Vector({-1, 2})}), "[2,2] 6 7 10 11");
  EXPECT_EQ(Result("Slice", {Iota({3}), Vector({3}), Vector({0})}), "[0]");
  EXPECT_TRUE(Refuses("Slice", {Iota({3}), Vector({2}), Vector({2})}, "do not fit axis 0 of [3]"));
  EXPECT_TRUE(Refuses("Slice", {Iota({3}), Vector({0, 0}), Vector({1, 1})}, "each axis"));
}

TEST(StridedSlice, IndexesAsPythonDoes) {
  // x[::-1, 1:100:2]
  EXPECT_EQ(
      Result("StridedSlice", {Iota({2, 4}), Vector({0, 1}), Vector({0, 100}), Vector({-1, 2})},
             {od_attr_int("begin_mask", 1), od_attr_int("end_mask", 1)}),
      "[2,2] 6 8 2 4");
  // x[None, ..., -1]
  EXPECT_EQ(Result("StridedSlice",
                   {Iota({2, 2, 2}), Vector({0, 0, -1}), Vector({0, 0, 0}), Vector({1, 1, 1})},
                   {od_attr_int("new_axis_mask", 1), od_attr_int("ellipsis_mask", 2),
                    od_attr_int("shrink_axis_mask", 4)}),
            "[1,2,2] 2 4 6 8");
}

TEST(StridedSlice, SurvivesTheEndsOfInt64) {
  const auto one = [](int64_t value) { return MakeTensor<int64_t>(OD_INT64, {1}, {value}); };
  EXPECT_EQ(Result("StridedSlice", {Iota({3, 2}), one(INT64_MAX), one(INT64_MIN), one(INT64_MIN)}),
            "[1,2] 5 6");
  EXPECT_EQ(Result("StridedSlice", {Iota({3, 2}), one(INT64_MIN), one(INT64_MAX), one(INT64_MAX)}),
            "[1,2] 1 2");
}

TEST(StridedSlice, RefusesBadEntries) {
  const Tensor x = Iota({3}), one = Vector({1}), two = Vector({1, 1});
  EXPECT_TRUE(Refuses("StridedSlice", {x, one, one, Vector({0})}, "must not be zero"));
  EXPECT_TRUE(Refuses("StridedSlice", {x, Vector({3}), one, one}, "[-3, 3)",
                      {od_attr_int("shrink_axis_mask", 1)}));
  EXPECT_TRUE(Refuses("StridedSlice", {x, two, two, two}, "indexes 2 axes"));
  EXPECT_TRUE(
      Refuses("StridedSlice", {x, two, two, two}, "ellipsis", {od_attr_int("ellipsis_mask", 3)}));
  EXPECT_TRUE(Refuses("StridedSlice", {x, one, two, one}, "lengths"));
}

TEST(Reverse, FlipsEachNamedAxisOnce) {
  EXPECT_EQ(Result("ReverseV2", {Iota({2, 3}), Vector({-1})}), "[2,3] 3 2 1 6 5 4");
  EXPECT_EQ(Result("ReverseV2", {Iota({2, 3}), Vector({1, 0})}), "[2,3] 6 5 4 3 2 1");
  EXPECT_TRUE(Refuses("ReverseV2", {Iota({2, 3}), Vector({1, -1})}, "twice"));
}

TEST(Repetition, TilesAndBroadcasts) {
  EXPECT_EQ(Result("Tile", {Iota({2, 1}), Vector({2, 2})}), "[4,2] 1 1 2 2 1 1 2 2");
  EXPECT_EQ(Result("Tile", {Iota({2}), Vector({0})}), "[0]");
  EXPECT_EQ(Result("BroadcastTo", {Iota({2, 1}), Vector({2, 2, 2})}), "[2,2,2] 1 1 2 2 1 1 2 2");
  EXPECT_EQ(Result("Fill", {Vector({1, 3}), Scalar(7)}), "[1,3] 7 7 7");
  EXPECT_EQ(Result("ZerosLike", {Iota({2})}), "[2] 0 0");
  EXPECT_TRUE(Refuses("Tile", {Iota({2}), Vector({-1})}, "at least 0"));
  EXPECT_TRUE(Refuses("BroadcastTo", {Iota({2}), Vector({2, 3})}, "cannot broadcast [2] to [2,3]"));
  EXPECT_TRUE(Refuses("Fill", {Vector({2}), Vector({1, 2})}, "value"));
}

TEST(Pad, AddsAConstant) {
  EXPECT_EQ(Result("Pad", {Iota({1, 2}), Pairs({1, 0, 1, 1})}), "[2,4] 0 0 0 0 0 1 2 0");
  EXPECT_EQ(Result("PadV2", {Iota({0, 1}), Pairs({1, 1, 0, 1}), Scalar(9)}), "[2,2] 9 9 9 9");
  EXPECT_TRUE(Refuses("Pad", {Iota({2}), Pairs({-1, 0})}, "at least 0"));
  EXPECT_TRUE(Refuses("Pad", {Iota({2}), Iota({1, 3})}, "two columns"));
}

TEST(MirrorPad, ReflectsCornersToo) {
  const Attrs reflect = {od_attr_string("mode", "REFLECT")};
  EXPECT_EQ(Result("MirrorPad", {Iota({2, 3}), Pairs({1, 0, 2, 1})}, reflect),
            "[3,6] 6 5 4 5 6 5 3 2 1 2 3 2 6 5 4 5 6 5");
  EXPECT_EQ(Result("MirrorPad", {Iota({2}), Pairs({2, 2})}, {od_attr_string("mode", "SYMMETRIC")}),
            "[6] 2 1 1 2 2 1");
  EXPECT_TRUE(Refuses("MirrorPad", {Iota({2}), Pairs({0, 2})}, "too wide", reflect));
}

TEST(Joining, ConcatenatesAndStacks) {
  EXPECT_EQ(Result("ConcatV2", {Iota({2, 1}), Iota({2, 0}), Iota({2, 2}), Scalar(-1)}),
            "[2,3] 1 1 2 2 3 4");
  EXPECT_EQ(Result("Pack", {Vector({1, 2}), Vector({3, 4})}, {od_attr_int("axis", -1)}),
            "[2,2] 1 3 2 4");
  EXPECT_TRUE(Refuses("ConcatV2", {Iota({2, 1}), Iota({3, 1}), Scalar(1)}, "value 1 along axis 1"));
  EXPECT_TRUE(Refuses("ConcatV2", {Scalar(1), Scalar(2), Scalar(0)}, "at least 1"));
  EXPECT_TRUE(Refuses("Pack", {Iota({2}), Iota({3})}, "[2] and [3]"));
}

TEST(Splitting, CutsAlongAnAxis) {
  const Attrs two = {od_attr_int("num_split", 2)};
  EXPECT_EQ(Result("Split", {Scalar(1), Iota({2, 2})}, two), "[2,1] 1 3 | [2,1] 2 4");
  EXPECT_EQ(Result("SplitV", {Iota({3}), Vector({-1, 1}), Scalar(0)}, two), "[2] 1 2 | [1] 3");
  EXPECT_EQ(Result("Unpack", {Iota({2, 2})}, {od_attr_int("num", 2), od_attr_int("axis", -1)}),
            "[2] 1 3 | [2] 2 4");
  EXPECT_TRUE(Refuses("Split", {Scalar(0), Iota({3})}, "2 equal parts", two));
  EXPECT_TRUE(Refuses("SplitV", {Iota({3}), Vector({1, 1}), Scalar(0)}, "add up to 2", two));
  EXPECT_TRUE(Refuses("SplitV", {Iota({3}), Vector({-1, -1}), Scalar(0)}, "only one -1", two));
  EXPECT_TRUE(Refuses("Unpack", {Iota({3})}, "3 and 2", {od_attr_int("num", 2)}));
}

TEST(DepthBlocks, MoveBetweenDepthAndSpace) {
  const Attrs last = {od_attr_int("block_size", 2)};
  const Attrs first = {last[0], od_attr_string("data_format", "NCHW")};
  EXPECT_EQ(Result("DepthToSpace", {Iota({1, 1, 2, 4})}, last), "[1,2,4,1] 1 2 5 6 3 4 7 8");
  EXPECT_EQ(Result("DepthToSpace", {Iota({1, 8, 1, 1})}, first), "[1,2,2,2] 1 3 5 7 2 4 6 8");
  EXPECT_EQ(Result("SpaceToDepth", {Iota({1, 2, 4, 1})}, last), "[1,1,2,4] 1 2 5 6 3 4 7 8");
  EXPECT_EQ(Result("SpaceToDepth", {Iota({1, 2, 2, 2})}, first), "[1,8,1,1] 1 5 2 6 3 7 4 8");
  EXPECT_TRUE(Refuses("DepthToSpace", {Iota({1, 1, 1, 6})}, "multiple of 4", last));
  EXPECT_TRUE(Refuses("SpaceToDepth", {Iota({1, 2, 3, 1})}, "the width is 3", last));
}

TEST(BatchBlocks, PadThenCrop) {
  const Tensor blocks = Vector({2, 2}), margins = Pairs({0, 0, 1, 0});
  const Tensor batched = Output("SpaceToBatchND", {Iota({1, 2, 3}), blocks, margins});
  EXPECT_EQ(Text(batched), "[4,1,2] 0 2 1 3 0 5 4 6");
  EXPECT_EQ(Result("BatchToSpaceND", {batched, blocks, margins}), "[1,2,3] 1 2 3 4 5 6");
  EXPECT_TRUE(Refuses("SpaceToBatchND", {Iota({1, 2, 2}), blocks, margins}, "multiple of 2"));
  EXPECT_TRUE(Refuses("SpaceToBatchND", {Iota({1, 2}), Vector({0}), Pairs({0, 0})}, "at least 1"));
  EXPECT_TRUE(Refuses("BatchToSpaceND", {Iota({3, 1, 1}), blocks, margins}, "the batch is 3"));
  EXPECT_TRUE(Refuses("BatchToSpaceND", {Iota({2, 1}), Vector({2}), Pairs({2, 1})}, "crop 3"));
}

TEST(Layout, MovesStringsThatOutliveTheirSource) {
  const Tensor padded = Output("Pad", {Strings({2}, {"left", "right"}), Pairs({1, 0})});
  EXPECT_EQ(Text(padded), "[3] '' 'left' 'right'");
  const Tensor filled = Output("Fill", {Vector({2}), Strings({}, {"word"})});
  EXPECT_EQ(Text(filled), "[2] 'word' 'word'");
}

TEST(Layout, MovesElementsOfEverySize) {
  for (const od_dtype dtype : {OD_BOOL, OD_BFLOAT16, OD_FLOAT32, OD_COMPLEX64, OD_COMPLEX128}) {
    const size_t size = od_dtype_size(dtype);
    std::vector<uint8_t> forward(size, 1), backward(size, 0);
    forward.resize(2 * size, 0);
    backward.resize(2 * size, 1);
    EXPECT_EQ(Values<uint8_t>(Output("ReverseV2", {MakeTensor(dtype, {2}, forward), Vector({0})})),
              backward);
  }
}

// Large enough for several tasks, whose ranges end in the middle of rows. The widths give moves of
// constant size, short runs and long ones.
TEST(Layout, LargeCopiesAreSplitCorrectly) {
  for (const int32_t width : {1, 2, 3, 4, 5, 700}) {
    const int32_t columns = 37, rows = 300000 / (columns * width);
    Numbers expected;
    for (int32_t row = -1; row < rows; row++) {
      for (int32_t column = 0; column < columns + 40; column++) {
        for (int32_t i = 1; i <= width; i++) {
          const bool inside = row >= 0 && column < columns;
          expected.push_back(inside ? (row * columns + columns - 1 - column) * width + i : -5);
        }
      }
    }
    const Tensor flipped = Output("ReverseV2", {Iota({rows, columns, width}), Vector({1})});
    const Tensor padded = Output("PadV2", {flipped, Pairs({1, 0, 0, 40, 0, 0}), Scalar(-5)});
    EXPECT_TRUE(Values<int32_t>(padded) == expected) << "width " << width;
  }
}

}  // namespace
}  // namespace odtest
