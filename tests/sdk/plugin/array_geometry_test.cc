// The plans that a backend gets for the array and image ops.
#include "opdock/sdk/gather.h"
#include "opdock/sdk/layout.h"
#include "opdock/sdk/resize.h"
#include "tests/support/support.h"

namespace odtest {
namespace {

// "SOURCE>TARGET", then " SIZE:SOURCE_STRIDE>TARGET_STRIDE" for each axis.
std::string Text(const od_copy_plan &plan) {
  std::ostringstream out;
  out << plan.source_first << '>' << plan.target_first;
  for (int64_t axis = 0; axis < plan.loops.rank; axis++) {
    out << ' ' << plan.loops.dims[axis] << ':' << plan.loops.strides[axis][OD_COPY_SOURCE] << '>'
        << plan.loops.strides[axis][OD_COPY_TARGET];
  }
  return out.str();
}

TEST(CopyPlan, CollapsesAndInverts) {
  od_copy_plan plan;
  od_copy_plan_init(&plan, 5, 0);
  od_copy_plan_append(&plan, 2, 100, 12);
  od_copy_plan_append(&plan, 1, 77, 77);
  od_copy_plan_append(&plan, 3, 4, 4);
  od_copy_plan_append(&plan, 4, 1, 1);
  EXPECT_EQ(Text(plan), "5>0 2:100>12 12:1>1");
  EXPECT_EQ(plan.loops.count, 24);
  od_copy_plan_invert(&plan);
  EXPECT_EQ(Text(plan), "0>5 2:12>100 12:1>1");
}

Tensor Zeros(const Dims &dims) {
  const int64_t count = od_shape_product(ShapeOf(dims), 0, static_cast<int64_t>(dims.size()));
  return Ints(dims, std::vector<int32_t>(count));
}

// The copies that a backend is asked for, by an op without attributes.
std::vector<std::string> Copies(const char *op, const std::vector<Tensor> &inputs,
                                const Dims &output_dims) {
  od_node node = {};
  node.op = op;
  od_layout layout;
  Require(od_layout_read(&node, &layout));
  std::vector<const od_tensor *> borrowed(inputs.size());
  for (size_t i = 0; i < inputs.size(); i++) borrowed[i] = inputs[i].get();
  const Tensor output = Zeros(output_dims);
  od_tensor *const outputs[] = {output.get()};
  od_compute call = {
      sizeof call, nullptr, borrowed.data(), outputs, static_cast<int64_t>(inputs.size()), 1};
  const od_copy_fn record = [](void *user_data, od_compute *, const od_copy_plan *plan, od_tensor *,
                               const od_tensor *source) {
    static_cast<std::vector<std::string> *>(user_data)->push_back((source ? "" : "zeros ") +
                                                                  Text(*plan));
    return OD_OK;
  };
  std::vector<std::string> copies;
  Require(od_layout_run(&layout, &call, record, &copies));
  return copies;
}

TEST(Layout, AsksForFewCollapsedCopiesAndNoEmptyOne) {
  using testing::ElementsAre;
  EXPECT_THAT(
      Copies("Slice", {Zeros({4, 3, 2}), Ints({3}, {1, 0, 0}), Ints({3}, {2, 3, 2})}, {2, 3, 2}),
      ElementsAre("6>0 12:1>1"));
  EXPECT_THAT(Copies("ReverseV2", {Zeros({2, 3}), Ints({2}, {0, 1})}, {2, 3}),
              ElementsAre("5>0 6:-1>1"));
  EXPECT_THAT(Copies("BroadcastTo", {Zeros({4}), Ints({3}, {2, 3, 4})}, {2, 3, 4}),
              ElementsAre("0>0 6:0>4 4:1>1"));
  EXPECT_THAT(
      Copies("ConcatV2", {Zeros({5, 2}), Zeros({5, 0}), Zeros({5, 3}), Ints({}, {1})}, {5, 5}),
      ElementsAre("0>0 5:2>5 2:1>1", "0>2 5:3>5 3:1>1"));
  EXPECT_THAT(Copies("Pad", {Zeros({2, 3}), Ints({2, 2}, {1, 0, 0, 0})}, {3, 3}),
              ElementsAre("0>3 6:1>1", "zeros 0>0 3:0>1"));
}

TEST(Layout, DeclinesOtherOps) {
  od_node node = {};
  node.op = "MatMul";
  od_layout layout;
  EXPECT_FAILS(od_layout_read(&node, &layout), OD_UNIMPLEMENTED, "MatMul");
}

// Every range over a short axis, against a loop that walks it.
TEST(StridedSlice, MatchesAWalkAlongTheAxis) {
  const int32_t size = 4;
  for (const int32_t step : {-5, -2, -1, 1, 2, 3}) {
    for (int32_t begin = -6; begin <= 6; begin++) {
      for (int32_t end = -6; end <= 6; end++) {
        const int32_t from = begin < 0 ? begin + size : begin, to = end < 0 ? end + size : end;
        Dims walked, resolved;
        for (int32_t i = step > 0 ? std::max(from, 0) : std::min(from, size - 1);
             i >= 0 && i < size && (step > 0 ? i < to : i > to); i += step) {
          walked.push_back(i);
        }
        od_slice slice;
        ASSERT_OK(od_strided_slice_resolve(ShapeOf({size}), 1, Ints({1}, {begin}).get(),
                                           Ints({1}, {end}).get(), Ints({1}, {step}).get(), {},
                                           &slice));
        for (int64_t i = 0; i < slice.size[0]; i++) {
          resolved.push_back(slice.first[0] + i * slice.step[0]);
        }
        ASSERT_EQ(resolved, walked) << begin << ':' << end << ':' << step;
      }
    }
  }
}

TEST(GatherGeometry, FoldsTheAxesIntoFiveSizes) {
  od_gather gather;
  ASSERT_OK(od_gather_resolve(ShapeOf({2, 3, 5, 7, 11}), ShapeOf({2, 4, 6}), -3, -2, &gather));
  EXPECT_EQ((Dims{gather.batches, gather.outer, gather.limit, gather.picks, gather.inner}),
            (Dims{2, 3, 5, 24, 77}));
  EXPECT_STREQ(od_shape_format(od_dims_shape(&gather.output)).text, "[2,3,4,6,7,11]");
  EXPECT_FAILS(od_gather_resolve(ShapeOf({2, 3}), ShapeOf({2}), 0, 1, &gather), OD_INVALID_ARGUMENT,
               "must not exceed axis 0");
  od_gather_nd by_position;
  ASSERT_OK(od_gather_nd_resolve(ShapeOf({2, 3, 5}), ShapeOf({4, 6, 2}), &by_position));
  EXPECT_EQ((Dims{by_position.picks, by_position.depth, by_position.inner}), (Dims{24, 2, 5}));
}

TEST(ResizeGeometry, StaysInsideTheInput) {
  for (const od_resize_mode mode :
       {OD_RESIZE_ALIGN_ORIGINS, OD_RESIZE_ALIGN_CORNERS, OD_RESIZE_HALF_PIXEL}) {
    // float32 cannot tell the last pixels of the large sizes apart.
    for (const int64_t from : {1, 2, 7, (1 << 25) + 3, INT32_MAX}) {
      for (const int64_t to : {1, 3, (1 << 25) + 3, INT32_MAX}) {
        const od_resize_axis axis = od_resize_axis_make(mode, from, to);
        EXPECT_GE(od_resize_linear(axis, 0).lower, 0);
        EXPECT_LT(od_resize_linear(axis, to - 1).upper, from);
        EXPECT_LT(od_resize_nearest(axis, to - 1), from);
      }
    }
  }
}

}  // namespace
}  // namespace odtest
