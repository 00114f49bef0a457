#include "opdock/sdk/dims.h"

#include "opdock/sdk/elements.h"
#include "tests/support/support.h"

namespace odtest {
namespace {

std::string Text(const od_dims &dims) { return od_shape_format(od_dims_shape(&dims)).text; }

TEST(Dims, MergeKeepsWhatEitherKnows) {
  od_dims dims;
  ASSERT_OK(od_dims_unknown(OD_UNKNOWN_RANK, &dims));
  ASSERT_OK(od_dims_merge(&dims, ShapeOf({-1, 3}), "shapes"));
  ASSERT_OK(od_dims_merge(&dims, od_shape_unknown(), "shapes"));
  ASSERT_OK(od_dims_merge(&dims, ShapeOf({2, -1}), "shapes"));
  EXPECT_EQ(Text(dims), "[2,3]");
  EXPECT_FAILS(od_dims_merge(&dims, ShapeOf({2, 4}), "shapes"), OD_INVALID_ARGUMENT,
               "shapes must agree", "[2,3] and [2,4]");
  EXPECT_FAILS(od_dims_merge(&dims, ShapeOf({2}), "shapes"), OD_INVALID_ARGUMENT, "[2]");
}

TEST(Dims, RankIsBounded) {
  od_dims dims;
  ASSERT_OK(od_dims_unknown(OD_DIMS_MAX_RANK, &dims));
  EXPECT_FAILS(od_dims_append(&dims, 1), OD_INVALID_ARGUMENT, "rank of 33");
  EXPECT_FAILS(od_dims_from_shape(ShapeOf(Dims(33, 1)), &dims), OD_INVALID_ARGUMENT, "limit");
  EXPECT_FAILS(od_dims_from_tensor(Ints({33}, std::vector<int32_t>(33)).get(), "axes", &dims),
               OD_INVALID_ARGUMENT, "axes has 33 entries");
}

TEST(Dims, ArithmeticKnowsUnknownsAndOverflow) {
  int64_t result = 0;
  ASSERT_OK(od_dim_add(2, OD_UNKNOWN_DIM, &result));
  EXPECT_EQ(result, OD_UNKNOWN_DIM);
  ASSERT_OK(od_dim_multiply(OD_UNKNOWN_DIM, 0, &result));
  EXPECT_EQ(result, 0);
  ASSERT_OK(od_shape_count(ShapeOf({2, 3, 4}), &result));
  EXPECT_EQ(result, 24);
  ASSERT_OK(od_shape_count(ShapeOf({2, -1}), &result));
  EXPECT_EQ(result, OD_UNKNOWN_DIM);
  EXPECT_FAILS(od_dim_add(INT64_MAX, 1, &result), OD_INVALID_ARGUMENT, "overflows");
  EXPECT_FAILS(od_shape_count(ShapeOf({INT64_MAX, 2}), &result), OD_INVALID_ARGUMENT, "overflows");
}

TEST(Dims, ChecksNameTheThing) {
  int64_t axis = 0;
  ASSERT_OK(od_axis_resolve(-3, 3, "axis", &axis));
  EXPECT_EQ(axis, 0);
  EXPECT_FAILS(od_axis_resolve(3, 3, "axis", &axis), OD_INVALID_ARGUMENT, "axis is 3", "[-3, 3)");
  EXPECT_OK(od_shape_require_rank(od_shape_unknown(), 2, 2, "x"));
  EXPECT_FAILS(od_shape_require_rank(ShapeOf({5}), 2, 4, "x"), OD_INVALID_ARGUMENT,
               "x must have rank at least 2");
  EXPECT_FAILS(od_shape_require_rank(ShapeOf({5}), 0, 0, "x"), OD_INVALID_ARGUMENT, "rank 0",
               "[5]");
}

TEST(Elements, IntegersRoundTripUpToTheirLimits) {
  const std::pair<od_dtype, int64_t> limits[] = {{OD_INT8, INT8_MAX},   {OD_UINT8, UINT8_MAX},
                                                 {OD_INT16, INT16_MAX}, {OD_UINT16, UINT16_MAX},
                                                 {OD_INT32, INT32_MAX}, {OD_UINT32, UINT32_MAX},
                                                 {OD_INT64, INT64_MAX}, {OD_UINT64, INT64_MAX}};
  for (const auto &[dtype, highest] : limits) {
    const Tensor tensor = MakeTensor(dtype, {2}, std::vector<uint8_t>(2 * od_dtype_size(dtype)));
    EXPECT_EQ(od_dtype_highest(dtype), highest);
    od_tensor_set_int(tensor.get(), 0, highest);
    EXPECT_EQ(od_tensor_int(tensor.get(), 0), highest);
    EXPECT_EQ(od_tensor_int(tensor.get(), 1), 0);
  }
  EXPECT_EQ(od_tensor_int(MakeTensor<uint64_t>(OD_UINT64, {}, {UINT64_MAX}).get(), 0), INT64_MAX);
}

TEST(Elements, RealsAreRoundedToTheirDtype) {
  const std::pair<od_dtype, double> thirds[] = {{OD_BFLOAT16, 0x1.56p-2},
                                                {OD_FLOAT16, 0x1.554p-2},
                                                {OD_FLOAT32, 0x1.555556p-2},
                                                {OD_FLOAT64, 1.0 / 3}};
  for (const auto &[dtype, third] : thirds) {
    const Tensor tensor = MakeTensor(dtype, {}, std::vector<uint8_t>(od_dtype_size(dtype)));
    od_tensor_set_real(tensor.get(), 0, 1.0 / 3);
    EXPECT_EQ(od_tensor_real(tensor.get(), 0), third);
    EXPECT_EQ(od_round_to_dtype(1.0 / 3, dtype), third);
  }
}

}  // namespace
}  // namespace odtest
