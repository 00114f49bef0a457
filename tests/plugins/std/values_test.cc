// The ops that pick, make, convert and search values.
#include <complex>

#include "tests/plugins/std/fixture.h"

namespace odtest {
namespace {

TEST(Gather, PicksAlongAnAxis) {
  EXPECT_EQ(Result("Gather", {Iota({3, 2}), Vector({2, 0})}), "[2,2] 5 6 1 2");
  EXPECT_EQ(Result("GatherV2", {Iota({2, 3}), Scalar(1), Scalar(-1)}), "[2] 2 5");
  EXPECT_EQ(Result("GatherV2", {Iota({2, 2, 2}), Ints({2, 1}, {1, 0}), Scalar(2)},
                   {od_attr_int("batch_dims", 1)}),
            "[2,2,1] 2 4 5 7");
  EXPECT_EQ(Result("Gather", {Strings({2}, {"a", "bc"}), Vector({1, 1})}), "[2] 'bc' 'bc'");
}

TEST(Gather, NamesABadIndex) {
  EXPECT_TRUE(Refuses("Gather", {Iota({3}), Vector({0, 3})}, "element 1 of indices is 3"));
  EXPECT_TRUE(Refuses("Gather", {Iota({3}), Scalar(-1)}, "not in [0, 3)"));
  EXPECT_TRUE(Refuses("Gather", {Iota({0}), Scalar(0)}, "not in [0, 0)"));
  EXPECT_TRUE(Refuses("GatherV2", {Iota({2, 3}), Iota({3, 1}), Scalar(1)}, "batch axes",
                      {od_attr_int("batch_dims", 1)}));
}

TEST(Gather, SplitsLargeWorkCorrectly) {
  const Numbers picked =
      Values<int32_t>(Output("GatherV2", {Iota({20000, 4}), Vector({3, 0, 1}), Scalar(1)}));
  Numbers expected;
  for (int32_t first = 1; first < 80000; first += 4) {
    expected.insert(expected.end(), {first + 3, first, first + 1});
  }
  EXPECT_TRUE(picked == expected);
}

TEST(GatherNd, FollowsItsPolicyForBadIndices) {
  const Tensors inputs = {Iota({2, 3}), Ints({2, 2}, {1, 2, 0, 3})};
  EXPECT_EQ(Result("GatherNd", {Iota({2, 3}), Ints({1, 1}, {1})}), "[1,3] 4 5 6");
  EXPECT_EQ(Result("GatherNd", {Iota({2}), Ints({2, 0}, {})}), "[2,2] 1 2 1 2");
  EXPECT_EQ(Result("GatherNd", inputs, {od_attr_string("bad_indices_policy", "IGNORE")}),
            "[2] 6 0");
  EXPECT_TRUE(Refuses("GatherNd", inputs, "element 3 of indices is 3"));
  EXPECT_TRUE(
      Refuses("GatherNd", inputs, "'CLAMP'", {od_attr_string("bad_indices_policy", "CLAMP")}));
  EXPECT_TRUE(Refuses("GatherNd", {Iota({2}), Vector({0, 0})}, "2 coordinates"));
}

TEST(MatrixBandPart, KeepsTheBand) {
  EXPECT_EQ(Result("MatrixBandPart", {Iota({3, 3}), Scalar(-1), Scalar(0)}),
            "[3,3] 1 0 0 4 5 0 7 8 9");
  EXPECT_EQ(Result("MatrixBandPart", {Iota({4, 2}), Scalar(0), Scalar(1)}),
            "[4,2] 1 2 0 4 0 0 0 0");
  EXPECT_TRUE(Refuses("MatrixBandPart", {Iota({2, 2}), Scalar(3), Scalar(0)}, "at most 2"));
}

TEST(OneHot, LeavesIndicesOutOfRangeOff) {
  const Tensors inputs = {Vector({1, -1, 2}), Scalar(2), Scalar(7), Scalar(5)};
  EXPECT_EQ(Result("OneHot", inputs), "[3,2] 5 7 5 5 5 5");
  EXPECT_EQ(Result("OneHot", inputs, {od_attr_int("axis", 0)}), "[2,3] 5 5 5 7 5 5");
  EXPECT_TRUE(Refuses("OneHot", inputs, "at least -1", {od_attr_int("axis", -2)}));
}

Tensor Cast(const Tensor &x, od_dtype dtype, bool truncate = false) {
  return Output("Cast", {x}, {od_attr_type("DstT", dtype), od_attr_bool("Truncate", truncate)});
}

constexpr od_dtype kRealDtypes[] = {OD_FLOAT16, OD_BFLOAT16, OD_FLOAT32, OD_FLOAT64,
                                    OD_INT8,    OD_INT16,    OD_INT32,   OD_INT64,
                                    OD_UINT8,   OD_UINT16,   OD_UINT32,  OD_UINT64};

TEST(EveryDtype, GivesTheSameSmallResults) {
  for (const od_dtype dtype : kRealDtypes) {
    SCOPED_TRACE(od_dtype_name(dtype));
    const Tensor x = Cast(Vector({3, 0, 100, 7}), dtype);
    for (const od_dtype other : kRealDtypes) {
      EXPECT_EQ(Text(Cast(Cast(x, other), OD_INT32)), "[4] 3 0 100 7");
    }
    EXPECT_EQ(Text(Cast(Cast(Cast(x, OD_BOOL), dtype), OD_INT32)), "[4] 1 0 1 1");
    EXPECT_EQ(Text(Cast(Output("OnesLike", {x}), OD_FLOAT64)), "[4] 1 1 1 1");
    EXPECT_EQ(Text(Cast(Output("Cumsum", {x, Scalar(0)}), OD_INT32)), "[4] 3 3 103 110");
    EXPECT_EQ(Result("ArgMax", {x, Scalar(0)}), "[] 2");
    EXPECT_EQ(Result("ArgMin", {x, Scalar(0)}), "[] 1");
    EXPECT_EQ(Text(Outputs("TopKV2", {x, Scalar(3)})[1]), "[3] 2 3 0");
    EXPECT_EQ(Result("Where", {x}), "[3,1] 0 2 3");
  }
}

TEST(OnesLike, MakesComplexOnes) {
  using Complex = std::complex<float>;
  const Tensor ones = Output("OnesLike", {MakeTensor<Complex>(OD_COMPLEX64, {1}, {{3, 4}})});
  EXPECT_EQ(Values<Complex>(ones)[0], Complex(1, 0));
}

TEST(Cast, DefinesWhatIsOutOfRange) {
  const Tensor x = Floats({5}, {-1.9F, 300.7F, 3e9F, kNan, -kInf});
  EXPECT_EQ(Text(Cast(x, OD_UINT8)), "[5] 255 44 0 0 0");
  EXPECT_EQ(Text(Cast(x, OD_INT32)), "[5] -1 300 -2147483648 -2147483648 -2147483648");
  EXPECT_EQ(Text(Cast(x, OD_UINT32)), "[5] 4294967295 300 3000000000 2147483648 2147483648");
  EXPECT_EQ(Values<int64_t>(Cast(x, OD_INT64)), (Dims{-1, 300, 3000000000, INT64_MIN, INT64_MIN}));
  EXPECT_EQ(Text(Cast(Floats({}, {0x1.8p63F}), OD_UINT64)), "[] 13835058055282163712");
  EXPECT_EQ(Text(Cast(x, OD_BOOL)), "[5] 1 1 1 1 1");
  EXPECT_EQ(Text(Cast(MakeTensor<uint8_t>(OD_BOOL, {2}, {0, 9}), OD_FLOAT32)), "[2] 0 1");
}

TEST(Cast, RoundsOnceOrTruncates) {
  // Through float64 this would first lose its last bit, and then round down as a tie.
  const int64_t above_tie = (int64_t{1} << 60) + (int64_t{1} << 36) + 1;
  EXPECT_EQ(Values<float>(Cast(MakeTensor<int64_t>(OD_INT64, {}, {above_tie}), OD_FLOAT32))[0],
            0x1.000002p60F);
  const Tensor x = Floats({}, {0x1.01fp0F});
  EXPECT_EQ(Values<uint16_t>(Cast(x, OD_BFLOAT16))[0], 0x3f81);
  EXPECT_EQ(Values<uint16_t>(Cast(x, OD_BFLOAT16, true))[0], 0x3f80);
  const Tensor y = MakeTensor<double>(OD_FLOAT64, {}, {0x1.000001fp0});
  EXPECT_EQ(Values<float>(Cast(y, OD_FLOAT32, true))[0], 1);
}

TEST(Cast, CoversLargeTensors) {
  const Tensor x = Iota({200001});
  EXPECT_TRUE(Values<int32_t>(Cast(Cast(Cast(x, OD_UINT32), OD_FLOAT32), OD_INT32)) ==
              Values<int32_t>(x));
}

TEST(Range, StopsShortOfTheLimit) {
  EXPECT_EQ(Result("Range", {Scalar(5), Scalar(-1), Scalar(-2)}), "[3] 5 3 1");
  EXPECT_EQ(Result("Range", {Scalar(2), Scalar(2), Scalar(1)}), "[0]");
  EXPECT_EQ(Result("Range", {Floats({}, {0}), Floats({}, {0.3F}), Floats({}, {0.1F})}),
            "[3] 0 0.1 0.2");
  const auto wide = [](int64_t value) { return MakeTensor<int64_t>(OD_INT64, {}, {value}); };
  EXPECT_EQ(Values<int64_t>(Output("Range", {wide(INT64_MIN), wide(INT64_MAX), wide(INT64_MAX)})),
            (Dims{INT64_MIN, -1, INT64_MAX - 1}));
  EXPECT_TRUE(Refuses("Range", {wide(INT64_MIN), wide(INT64_MAX), wide(1)}, "too long"));
  EXPECT_TRUE(Refuses("Range", {Scalar(0), Scalar(1), Scalar(0)}, "never reaches"));
  EXPECT_TRUE(Refuses("Range", {Floats({}, {kNan}), Floats({}, {1}), Floats({}, {1})}, "never"));
  EXPECT_TRUE(Refuses("Range", {Floats({}, {0}), Floats({}, {kInf}), Floats({}, {1})}, "too long"));
}

TEST(ArgExtreme, TakesTheFirstTieAndPassesOverNan) {
  const Tensor x = Floats({3, 3}, {kNan, 2, 2, 1, kNan, 1, kNan, kNan, kNan});
  EXPECT_EQ(Result("ArgMax", {x, Scalar(1)}), "[3] 1 0 0");
  EXPECT_EQ(Result("ArgMin", {x, Scalar(-2)}), "[3] 1 0 1");
  EXPECT_TRUE(Refuses("ArgMax", {Iota({2, 0}), Scalar(1)}, "is empty"));
  EXPECT_TRUE(Refuses("ArgMax", {Iota({40000}), Scalar(0)}, "do not fit in int16",
                      {od_attr_type("output_type", OD_INT16)}));
}

TEST(TopK, OrdersTiesByPositionAndNanLast) {
  EXPECT_EQ(Result("TopKV2", {Ints({2, 3}, {-1, 5, 5, -3, -9, 2}), Scalar(2)}),
            "[2,2] 5 5 2 -3 | [2,2] 1 2 2 0");
  EXPECT_EQ(Text(Outputs("TopKV2", {Floats({5}, {kNan, -0.0F, -kInf, 0, -2}), Scalar(5)})[1]),
            "[5] 1 3 4 2 0");
  EXPECT_EQ(Result("TopKV2", {Iota({1000}), Scalar(2)}), "[2] 1000 999 | [2] 999 998");
  EXPECT_TRUE(Refuses("TopKV2", {Iota({2}), Scalar(3)}, "k is 3"));
}

TEST(Where, ListsCoordinatesInOrder) {
  EXPECT_EQ(Result("Where", {Floats({2, 2}, {-0.0F, kNan, 3, 0})}), "[2,2] 0 1 1 0");
  EXPECT_EQ(Result("Where", {Iota({0, 2})}), "[0,2]");
}

TEST(Cumsum, RunsEitherWay) {
  const od_attr exclusive = od_attr_bool("exclusive", true),
                reverse = od_attr_bool("reverse", true);
  EXPECT_EQ(Result("Cumsum", {Iota({2, 3}), Scalar(0)}), "[2,3] 1 2 3 5 7 9");
  EXPECT_EQ(Result("Cumsum", {Iota({2, 3}), Scalar(1)}, {exclusive}), "[2,3] 0 1 3 0 4 9");
  EXPECT_EQ(Result("Cumsum", {Iota({2, 3}), Scalar(-1)}, {exclusive, reverse}),
            "[2,3] 5 3 0 11 6 0");
  EXPECT_EQ(Result("Cumsum", {Vector({INT32_MAX, 1}), Scalar(0)}), "[2] 2147483647 -2147483648");
  EXPECT_EQ(Values<int32_t>(Output("Cumsum", {Iota({2, 100}), Scalar(0)})).back(), 300);
}

// The output's shape does not depend on the axis, but every call must still check it.
TEST(Cumsum, ChecksTheAxisOfEachPreparedCall) {
  const Tensor x = Iota({2, 3}), axis = Scalar(2);
  const od_tensor_spec specs[] = {od_spec_like(x.get()), od_spec_like(axis.get())};
  const od_op_call call = {sizeof call, 0, "Cumsum"};
  od_prepared *prepared = nullptr;
  ASSERT_OK(od_prepare(Standard().get(), &call, specs, 2, &prepared));
  const od_tensor *inputs[] = {x.get(), axis.get()};
  od_tensor *output = nullptr;
  EXPECT_FAILS(od_prepared_run(prepared, inputs, &output), OD_INVALID_ARGUMENT, "[-2, 2)");
  od_prepared_release(prepared);
}

}  // namespace
}  // namespace odtest
