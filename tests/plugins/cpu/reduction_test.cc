// Reductions, and the normalisations that are built on them.
#include <cmath>
#include <numeric>

#include "tests/plugins/cpu/levels.h"

namespace odtest {
namespace {

using testing::ElementsAre;
using Reduction = LevelTest;
INSTANTIATE_AT_LEVELS(Reduction);

// The elements that go into each output, and the output's shape with its reduced axes kept.
struct Groups {
  Groups(const Array &x, const Dims &axes) : result(x.dtype, x.dims) {
    Dims dims = x.dims;
    for (int64_t axis : axes) dims[axis < 0 ? axis + dims.size() : axis] = 1;
    result = Array(x.dtype, dims);
    members.resize(result.values.size());
    ForEachIndex(x.dims, [&](const Dims &i) { members[result.Offset(i)].push_back(x.At(i)); });
  }

  Array Reduce(const std::function<double(const std::vector<double> &)> &reduce) {
    std::transform(members.begin(), members.end(), result.values.begin(), reduce);
    return result;
  }

  Array result;
  std::vector<std::vector<double>> members;
};

double Sum(const std::vector<double> &values) {
  return static_cast<double>(std::accumulate(values.begin(), values.end(), 0.0L));
}
double Mean(const std::vector<double> &values) {
  return Sum(values) / static_cast<double>(values.size());
}
double Max(const std::vector<double> &values) {
  return *std::max_element(values.begin(), values.end());
}
double Min(const std::vector<double> &values) {
  return *std::min_element(values.begin(), values.end());
}

double Variance(std::vector<double> values) {
  const double mean = Mean(values);
  for (double &value : values) value = (value - mean) * (value - mean);
  return Mean(values);
}

const Attrs kKeepDims = {od_attr_bool("keep_dims", true)};

TEST_P(Reduction, EveryLayoutOfAxes) {
  const Dims cases[][2] = {
      {{}, {}},           {{5, 3}, {}},           {{1, 1}, {0}},          {{7, 1}, {1}},
      {{37}, {0}},        {{600, 3}, {-1}},       {{600, 3}, {0}},        {{131, 531}, {0}},
      {{3, 4099}, {1}},   {{3, 5, 7, 9}, {0, 2}}, {{3, 5, 7, 9}, {3, 1}}, {{150, 3, 2}, {0, 2}},
      {{2, 70, 19}, {1}}, {{70001}, {0}}};
  for (od_dtype dtype : {OD_BFLOAT16, OD_FLOAT32, OD_FLOAT64, OD_INT32}) {
    for (const auto &[dims, axes] : cases) {
      SCOPED_TRACE(od_shape_format(ShapeOf(dims)).text);
      const std::vector<Array> inputs = {Random(dtype, dims, 0, 100), IntVector(axes)};
      Groups groups(inputs[0], axes);
      EXPECT_TRUE(IsClose(Compute("Sum", inputs, kKeepDims), groups.Reduce(Sum), 16));
      EXPECT_TRUE(IsClose(Compute("Max", inputs, kKeepDims), groups.Reduce(Max), 0));
      EXPECT_TRUE(IsClose(Compute("Min", inputs, kKeepDims), groups.Reduce(Min), 0));
    }
  }
}

TEST_P(Reduction, LongSumsStayAccurate) {
  const Array x(OD_FLOAT32, {1 << 19, 2}, std::vector<double>(1 << 20, 0.1f));
  EXPECT_TRUE(IsClose(Compute("Mean", {x, IntVector({0, 1})}), {OD_FLOAT32, {}, {0.1f}}, 8));
  EXPECT_TRUE(IsClose(Compute("Mean", {x, IntVector({0})}), {OD_FLOAT32, {2}, {0.1f, 0.1f}}, 8));
  const Array ones(OD_FLOAT16, {5000}, std::vector<double>(5000, 1));
  EXPECT_THAT(Compute("Sum", {ones, IntVector({0})}).values, ElementsAre(5000));
}

TEST_P(Reduction, ManyLongRunsAndVeryWideRows) {
  for (const Dims &dims : {Dims{9, 1031}, Dims{3, 4099}, Dims{131, 2050}}) {
    const Array x = Random(OD_FLOAT32, dims);
    for (const int64_t axis : {0, 1}) {
      Array sums(OD_FLOAT32, {dims[1 - axis]});
      for (size_t i = 0; i < x.values.size(); i++)
        sums.values[axis ? i / dims[1] : i % dims[1]] += x.values[i];
      EXPECT_TRUE(IsClose(Compute("Sum", {x, IntVector({axis})}), sums, 8, std::sqrt(dims[axis])));
    }
  }
}

TEST_P(Reduction, NanSpreadsFromAnyPlace) {
  for (int place = 0; place < 70; place += 3) {
    Array x = Random(OD_FLOAT32, {70, 70});
    x.At({place, place}) = kNan;
    for (const char *op : {"Max", "Min", "Sum"}) {
      for (int axis : {0, 1}) {
        const Array y = Compute(op, {x, IntVector({axis})});
        for (int i = 0; i < 70; i++) EXPECT_EQ(std::isnan(y.values[i]), i == place) << op;
      }
    }
  }
}

TEST_P(Reduction, NothingReducesToTheIdentity) {
  const auto reduce = [&](const char *op, od_dtype dtype) {
    return Compute(op, {{dtype, {2, 0}}, IntVector({1})}).values.at(1);
  };
  for (od_dtype dtype : kFloating) {
    EXPECT_EQ(reduce("Sum", dtype), 0);
    EXPECT_EQ(reduce("Prod", dtype), 1);
    EXPECT_EQ(reduce("Max", dtype), -kInfinity);
    EXPECT_EQ(reduce("Min", dtype), kInfinity);
    EXPECT_TRUE(std::isnan(reduce("Mean", dtype)));
  }
  EXPECT_EQ(reduce("Max", OD_INT8), -128);
  EXPECT_EQ(reduce("Min", OD_UINT16), 65535);
  EXPECT_EQ(reduce("Mean", OD_INT32), 0);
  EXPECT_EQ(reduce("All", OD_BOOL), 1);
  EXPECT_EQ(reduce("Any", OD_BOOL), 0);
}

TEST_P(Reduction, ProductsMeansAndTruth) {
  const Array rows = IntVector({1});
  for (od_dtype dtype : {OD_FLOAT16, OD_FLOAT32, OD_FLOAT64, OD_INT16}) {
    EXPECT_THAT(Compute("Prod", {{dtype, {2, 3}, {1, -2, 3, 4, 5, 6}}, rows}).values,
                ElementsAre(-6, 120));
  }
  const Array bytes(OD_INT8, {2, 3}, {100, 100, 101, -7, 0, 0});
  EXPECT_THAT(Compute("Mean", {bytes, rows}).values, ElementsAre(100, -2));
  EXPECT_THAT(Compute("Sum", {bytes, rows}).values, ElementsAre(45, -7));
  const Array truth(OD_BOOL, {3, 2}, {0, 0, 0, 2, 4, 1});
  EXPECT_THAT(Compute("All", {truth, rows}).values, ElementsAre(0, 0, 1));
  EXPECT_THAT(Compute("Any", {truth, rows}).values, ElementsAre(0, 1, 1));
}

TEST_P(Reduction, Softmax) {
  for (od_dtype dtype : kFloating) {
    for (int64_t length : {1, 3, 16, 37, 5003}) {
      const Array x = Random(dtype, {5, length}, 996, 1004);  // exp alone would overflow.
      const Array totals = Groups(x, {1}).Reduce([](std::vector<double> row) {
        for (double &value : row) value = std::exp(value - 1000);
        return Sum(row);
      });
      Array want = x, want_log = x;
      ForEachIndex(x.dims, [&](const Dims &i) {
        want.At(i) = std::exp(x.At(i) - 1000) / totals.At(i);
        want_log.At(i) = x.At(i) - 1000 - std::log(totals.At(i));
      });
      EXPECT_TRUE(IsClose(Compute("Softmax", {x}), want, 8));
      EXPECT_TRUE(IsClose(Compute("LogSoftmax", {x}), want_log, 8, 1));
    }
  }
}

TEST_P(Reduction, SoftmaxOfSpecialValues) {
  const Array x(OD_FLOAT32, {4, 2}, {1, -kInfinity, 1, kInfinity, kNan, 1, -kInfinity, -kInfinity});
  EXPECT_TRUE(IsClose(Compute("Softmax", {x}),
                      {OD_FLOAT32, {4, 2}, {1, 0, kNan, kNan, kNan, kNan, kNan, kNan}}, 0));
  EXPECT_TRUE(IsClose(Compute("LogSoftmax", {x}),
                      {OD_FLOAT32, {4, 2}, {0, -kInfinity, kNan, kNan, kNan, kNan, kNan, kNan}},
                      0));
}

TEST_P(Reduction, BatchNorm) {
  const struct {
    const char *op, *format;
    od_dtype dtype;
    Dims dims, other_axes;
  } cases[] = {{"FusedBatchNorm", "NHWC", OD_FLOAT32, {2, 30, 31, 19}, {0, 1, 2}},
               {"FusedBatchNormV3", "NCHW", OD_FLOAT32, {2, 19, 3, 7}, {0, 2, 3}},
               {"FusedBatchNormV3", "NCDHW", OD_FLOAT16, {2, 19, 2, 3, 3}, {0, 2, 3, 4}}};
  for (const auto &test : cases) {
    const Array x = Random(test.dtype, test.dims, 1, 5);
    const Array scale = Random(OD_FLOAT32, {19}), offset = Random(OD_FLOAT32, {19});
    const Array mean = Random(OD_FLOAT32, {19}), variance = Random(OD_FLOAT32, {19}, 1, 2);
    Groups channels(x, test.other_axes);
    const Array batch_mean(OD_FLOAT32, {19}, channels.Reduce(Mean).values);
    const Array batch_variance(OD_FLOAT32, {19}, channels.Reduce(Variance).values);
    const auto samples = static_cast<double>(channels.members[0].size());
    for (bool training : {false, true}) {
      const std::vector<Array> got =
          RunAll(test.op, {x, scale, offset, mean, variance},
                 {od_attr_string("data_format", test.format), od_attr_bool("is_training", training),
                  od_attr_float("epsilon", 0.125), od_attr_float("exponential_avg_factor", 0.25)});
      const Array &used_mean = training ? batch_mean : mean,
                  &used_variance = training ? batch_variance : variance;
      Array y = x, running_mean = mean, running_variance = variance;
      ForEachIndex(x.dims, [&](const Dims &i) {
        const int64_t c = channels.result.Offset(i);
        y.At(i) = (x.At(i) - used_mean.values[c]) / std::sqrt(used_variance.values[c] + 0.125) *
                      scale.values[c] +
                  offset.values[c];
      });
      for (int c = 0; training && c < 19; c++) {
        running_mean.values[c] = 0.75 * mean.values[c] + 0.25 * batch_mean.values[c];
        running_variance.values[c] =
            0.75 * variance.values[c] + 0.25 * batch_variance.values[c] * samples / (samples - 1);
      }
      const Array want[] = {y, running_mean, running_variance, used_mean, used_variance};
      for (int i = 0; i < 5; i++) EXPECT_TRUE(IsClose(got[i], want[i], 4, 2)) << "output " << i;
    }
  }
}

TEST_P(Reduction, BatchNormTrainsWithoutOldStatisticsOrSamples) {
  const Array one(OD_FLOAT32, {1}, {1}), none(OD_FLOAT32, {0});
  const std::vector<Array> got =
      RunAll("FusedBatchNormV3", {{OD_FLOAT32, {3, 1, 1, 1}, {1, 2, 6}}, one, one, none, none});
  EXPECT_THAT(got[1].values, ElementsAre(3));
  EXPECT_TRUE(IsClose(got[2], {OD_FLOAT32, {1}, {7}}, 1));
  const std::vector<Array> empty =
      RunAll("FusedBatchNormV3", {{OD_FLOAT32, {0, 1, 1, 1}}, one, one, none, none});
  EXPECT_TRUE(std::isnan(empty[1].values[0]) && std::isnan(empty[2].values[0]));
}

}  // namespace
}  // namespace odtest
