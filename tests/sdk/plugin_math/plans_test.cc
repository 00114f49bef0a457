// The plans that backends build on: they must be right, and have as few axes as possible.
#include "opdock/sdk/broadcast.h"
#include "opdock/sdk/einsum.h"
#include "opdock/sdk/matmul.h"
#include "opdock/sdk/permutation.h"
#include "opdock/sdk/reduction.h"
#include "opdock/sdk/window.h"
#include "tests/support/support.h"

namespace odtest {
namespace {

using testing::ElementsAre;

// Each axis as "size:stride,stride", for the first `operands`.
std::string Describe(const od_loops &loops, int operands) {
  std::string text;
  for (int64_t axis = 0; axis < loops.rank; axis++) {
    text += (axis ? " " : "") + std::to_string(loops.dims[axis]);
    for (int i = 0; i < operands; i++)
      text += (i ? "," : ":") + std::to_string(loops.strides[axis][i]);
  }
  return text;
}

TEST(Loops, DropAndMergeAxes) {
  od_loops loops;
  od_loops_init(&loops);
  EXPECT_EQ(Describe(loops, 2), "1:0,0");
  od_loops_append(&loops, 2, 12, 0, 0);
  od_loops_append(&loops, 1, 99, 99, 99);
  od_loops_append(&loops, 3, 4, 0, 0);
  od_loops_append(&loops, 4, 1, -1, 0);
  EXPECT_EQ(Describe(loops, 2), "6:4,0 4:1,-1");
  EXPECT_EQ(loops.count, 24);
}

TEST(Loops, SeekingAndAdvancingAgree) {
  od_loops loops;
  od_loops_init(&loops);
  od_loops_append(&loops, 2, 100, 0, 0);
  od_loops_append(&loops, 3, -10, 0, 0);
  od_loops_append(&loops, 5, 1, 0, 0);
  od_cursor walking, sought;
  od_cursor_seek(&walking, &loops, 0);
  for (int64_t position = 0, steps; position < 2 * loops.count; position += steps) {
    const int64_t at = position % loops.count;
    od_cursor_seek(&sought, &loops, at);
    EXPECT_EQ(sought.offsets[0], at / 15 * 100 - at / 5 % 3 * 10 + at % 5);
    EXPECT_EQ(walking.offsets[0], sought.offsets[0]);
    steps = od_cursor_run(&walking, &loops, 3);
    od_cursor_advance(&walking, &loops, steps);
  }
}

TEST(Plans, Broadcast) {
  const Dims x = {2, 3, 4, 5}, y = {4, 5};
  const od_shape shapes[] = {ShapeOf(x), ShapeOf(y)};
  od_loops loops;
  od_broadcast_plan(shapes, 2, ShapeOf(x), &loops);
  EXPECT_EQ(Describe(loops, 2), "6:20,0 20:1,1");
}

TEST(Plans, Reduction) {
  od_reduction plan;
  od_reduction_plan(ShapeOf({2, 3, 1, 4, 5}), 0b01010, &plan);
  EXPECT_EQ(Describe(plan.kept, 1), "2:60 5:1");
  EXPECT_EQ(Describe(plan.reduced, 1), "12:5");
}

TEST(Plans, Permutation) {
  const int64_t channels_first[] = {0, 3, 1, 2};
  od_copy_plan plan;
  od_permutation_plan(ShapeOf({1, 3, 4, 5}), channels_first, &plan);
  EXPECT_EQ(Describe(plan.loops, 2), "5:1,12 12:5,1");
}

TEST(Plans, MatMul) {
  od_matmul plan;
  od_matmul_plan({true, false}, ShapeOf({2, 1, 4, 3}), ShapeOf({6, 4, 5}), ShapeOf({2, 6, 3, 5}),
                 &plan);
  EXPECT_THAT((Dims{plan.rows, plan.depth, plan.columns}), ElementsAre(3, 4, 5));
  EXPECT_EQ(Describe(plan.batch, 2), "2:12,0 6:0,20");
}

TEST(Plans, EinsumWalksDiagonalsAndBroadcasts) {
  const Dims x = {1, 3, 3}, y = {4, 3};
  const od_shape shapes[] = {ShapeOf(x), ShapeOf(y)};
  od_einsum plan;
  ASSERT_OK(od_einsum_plan("...ii,...i->...", shapes, 2, &plan));
  ASSERT_EQ(plan.label_count, 2);
  EXPECT_EQ(plan.labels[0].size, 4);
  EXPECT_THAT(plan.labels[0].is_in, ElementsAre(false, true, true));
  EXPECT_THAT(plan.labels[0].strides, ElementsAre(0, 3, 1));
  EXPECT_THAT(plan.labels[1].strides, ElementsAre(4, 1, 0));
}

TEST(Plans, SamePaddingPutsTheOddZeroLast) {
  od_window window = {OD_WINDOW_CONV};
  window.pads_to_same = true;
  for (od_window_axis &axis : window.axes) axis.stride = 2, axis.dilation = 1;
  ASSERT_OK(od_window_fit_conv(&window, ShapeOf({1, 8, 8, 6}), ShapeOf({5, 1, 3, 4})));
  EXPECT_THAT((Dims{window.axes[0].pad_before, window.axes[0].pad_after}), ElementsAre(1, 2));
  EXPECT_THAT((Dims{window.axes[1].pad_before, window.axes[1].pad_after}), ElementsAre(0, 0));
  EXPECT_EQ(window.groups, 2);
}

}  // namespace
}  // namespace odtest
