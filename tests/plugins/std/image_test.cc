#include "tests/plugins/std/fixture.h"

namespace odtest {
namespace {

const od_attr kCorners = od_attr_bool("align_corners", true);
const od_attr kHalfPixel = od_attr_bool("half_pixel_centers", true);

TEST(ResizeBilinear, BlendsOnEachGrid) {
  const Tensor row = Floats({1, 1, 2, 1}, {0, 12}), size = Vector({1, 4});
  EXPECT_EQ(Result("ResizeBilinear", {row, size}), "[1,1,4,1] 0 6 12 12");
  EXPECT_EQ(Result("ResizeBilinear", {row, size}, {kCorners}), "[1,1,4,1] 0 4 8 12");
  EXPECT_EQ(Result("ResizeBilinear", {row, size}, {kHalfPixel}), "[1,1,4,1] 0 3 9 12");
  EXPECT_EQ(Result("ResizeBilinear", {Iota({2, 2, 2, 2}), Vector({1, 1})}, {kHalfPixel}),
            "[2,1,1,2] 4 5 12 13");
  EXPECT_EQ(Result("ResizeBilinear", {Floats({1, 1, 2, 1}, {kInf, 1}), Vector({1, 2})}),
            "[1,1,2,1] inf 1");
}

TEST(ResizeNearestNeighbor, CopiesOnEachGrid) {
  const Tensors column = {Iota({1, 5, 1, 1}), Vector({2, 1})};
  EXPECT_EQ(Result("ResizeNearestNeighbor", column), "[1,2,1,1] 1 3");
  EXPECT_EQ(Result("ResizeNearestNeighbor", column, {kCorners}), "[1,2,1,1] 1 5");
  EXPECT_EQ(Result("ResizeNearestNeighbor", column, {kHalfPixel}), "[1,2,1,1] 2 4");
  EXPECT_EQ(Result("ResizeNearestNeighbor", {Iota({2, 1, 2, 1}), Vector({2, 3})}),
            "[2,2,3,1] 1 1 2 1 1 2 3 3 4 3 3 4");
}

TEST(Resize, RefusesWhatHasNoMeaning) {
  const Tensor image = Iota({1, 2, 2, 1});
  EXPECT_TRUE(Refuses("ResizeBilinear", {image, Vector({0, 2})}, "at least 1"));
  EXPECT_TRUE(Refuses("ResizeBilinear", {image, Vector({2})}, "a height and a width"));
  EXPECT_TRUE(Refuses("ResizeBilinear", {Iota({1, 0, 2, 1}), Vector({2, 2})}, "not be empty"));
  EXPECT_TRUE(Refuses("ResizeBilinear", {image, Vector({2, 2})}, "both", {kCorners, kHalfPixel}));
}

TEST(CropAndResize, SamplesEachBoxOfItsImage) {
  const Tensor images = Iota({2, 2, 2, 1});
  const Tensors inputs = {images, Floats({2, 4}, {0, 0, 1, 1, 1, 1, 1, -1}), Vector({0, 1}),
                          Vector({1, 3})};
  EXPECT_EQ(Result("CropAndResize", inputs, {od_attr_float("extrapolation_value", -1)}),
            "[2,1,3,1] 2 2.5 3 8 7 -1");
  EXPECT_EQ(Result("CropAndResize", inputs, {od_attr_string("method", "nearest")}),
            "[2,1,3,1] 3 4 4 8 7 0");
  EXPECT_TRUE(Refuses("CropAndResize", {images, inputs[1], Vector({0, 2}), inputs[3]},
                      "box_ind[1] is 2", {}, OD_OUT_OF_RANGE));
  EXPECT_TRUE(Refuses("CropAndResize",
                      {images, Floats({1, 4}, {0, kNan, 1, 1}), Vector({0}), inputs[3]},
                      "not finite"));
  EXPECT_TRUE(Refuses("CropAndResize", {images, inputs[1], Vector({0}), inputs[3]}, "lengths"));
}

TEST(NonMaxSuppression, DropsBoxesThatOverlapBetterOnes) {
  // Box 1 is half of box 0. Box 2 is box 0, by its other corners. Box 3 is apart.
  const Tensor boxes = Floats({4, 4}, {0, 0, 2, 2, 0, 0, 2, 1, 2, 0, 0, 2, 5, 5, 6, 6});
  const Tensor scores = Floats({4}, {0.5F, 0.7F, 0.9F, 0.1F});
  const Tensor half = Floats({}, {0.5F}), third = Floats({}, {0.3F});
  EXPECT_EQ(Result("NonMaxSuppressionV2", {boxes, scores, Scalar(9), half}), "[3] 2 1 3");
  EXPECT_EQ(Result("NonMaxSuppressionV2", {boxes, scores, Scalar(9), third}), "[2] 2 3");
  EXPECT_EQ(Result("NonMaxSuppressionV2", {boxes, scores, Scalar(1), half}), "[1] 2");
  EXPECT_EQ(Result("NonMaxSuppressionV3", {boxes, scores, Scalar(9), half, Floats({}, {0.1F})}),
            "[2] 2 1");
  EXPECT_EQ(Result("NonMaxSuppressionV2", {Floats({0, 4}, {}), Floats({0}, {}), Scalar(9), half}),
            "[0]");
  EXPECT_TRUE(
      Refuses("NonMaxSuppressionV2", {boxes, scores, Scalar(9), Floats({}, {2})}, "[0, 1]"));
  EXPECT_TRUE(Refuses("NonMaxSuppressionV2", {boxes, scores, Scalar(-1), half}, "at least 0"));
}

}  // namespace
}  // namespace odtest
