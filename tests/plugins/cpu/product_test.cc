// Matrix products, Einsum and Transpose.
#include <cmath>
#include <map>

#include "tests/plugins/cpu/levels.h"

namespace odtest {
namespace {

using testing::ElementsAre;
using MatMul = LevelTest;
using Rearranging = LevelTest;
INSTANTIATE_AT_LEVELS(MatMul, Level::kOpenBlas);
INSTANTIATE_AT_LEVELS(Rearranging);

TEST_P(MatMul, EachLevelGetsItsOwnKernel) {
  static const char *const choices[] = {"cpu ",
                                        "cpu avx2,fma,f16c",
                                        "cpu avx2,fma,f16c,avx512f,avx512bw,avx512dq,avx512vl",
                                        "emulated avx2,fma,f16c",
                                        "openblas ",
                                        "cpu neon"};
  const od_tensor_spec unknown = {OD_FLOAT32, od_shape_unknown(), nullptr};
  const Prepared prepared = Prepare(context_, "MatMul", {unknown, unknown});
  const od_kernel_choice *choice = od_prepared_kernel(prepared.get());
  EXPECT_EQ(choice->plugin + std::string(" ") + choice->cpu_features,
            choices[static_cast<int>(GetParam())]);
}

Array Product(const Array &a, const Array &b) {
  const int64_t m = a.dims[0], k = a.dims[1], n = b.dims[1];
  Array c(a.dtype, {m, n});
  for (int64_t i = 0; i < m * n; i++) {
    long double sum = 0;
    for (int64_t p = 0; p < k; p++)
      sum += static_cast<long double>(a.values[i / n * k + p]) * b.values[p * n + i % n];
    c.values[i] = static_cast<double>(sum);
  }
  return c;
}

// The size of a sum of `terms` products of Random values.
double SumScale(int64_t terms) { return 2 * std::sqrt(static_cast<double>(terms)); }

// Between them these reach each tile, each source of B, and several blocks in each direction.
const Dims kSizes[] = {
    {1, 1, 1},      {2, 0, 3},      {0, 2, 3},       {3, 5, 7},     {8, 1, 40},     {7, 9, 17},
    {9, 16, 64},    {13, 20, 50},   {4, 11, 41},     {1, 70, 301},  {5, 70, 290},   {301, 70, 1},
    {14, 67, 3},    {1, 4200, 1},   {7, 4200, 2},    {53, 401, 19}, {14, 390, 370}, {1600, 3, 9},
    {1, 7, 4200},   {1, 4203, 270}, {3, 300, 341},   {8, 260, 337}, {11, 30, 4131}, {12, 520, 352},
    {40, 130, 333}, {55, 70, 130},  {50, 1100, 200}, {19, 32, 80},  {20, 24, 96}};

TEST_P(MatMul, EveryPathInEveryOrientation) {
  for (od_dtype dtype : {OD_FLOAT32, OD_FLOAT64}) {
    for (const Dims &size : kSizes) {
      const Array a = Random(dtype, {size[0], size[1]}), b = Random(dtype, {size[1], size[2]});
      const Array want = Product(a, b);
      const Array as[] = {a, Transposed(a, {1, 0})}, bs[] = {b, Transposed(b, {1, 0})};
      for (int variant = 0; variant < 6; variant++) {
        const bool transpose_a = variant == 2 || variant == 3, transpose_b = variant & 1,
                   is_constant = variant >= 4;
        const Attrs attrs = {od_attr_bool("transpose_a", transpose_a),
                             od_attr_bool("transpose_b", transpose_b)};
        EXPECT_TRUE(IsClose(
            Compute("MatMul", {as[transpose_a], bs[transpose_b]}, attrs, is_constant ? 1 : -1),
            want, 32, SumScale(size[1])))
            << "depth " << size[1] << ", variant " << variant;
      }
    }
  }
}

TEST_P(MatMul, OtherDtypes) {
  for (od_dtype dtype : {OD_FLOAT16, OD_BFLOAT16, OD_INT32, OD_INT64, OD_UINT16, OD_UINT64}) {
    const Array a = Random(dtype, {7, 300}), b = Random(dtype, {300, 70});
    EXPECT_TRUE(IsClose(Compute("MatMul", {a, b}, {}, 1), Product(a, b), 1, 1));
  }
  const Array large(OD_INT32, {1, 1}, {65536});
  EXPECT_THAT(Compute("MatMul", {large, large}).values, ElementsAre(0));
}

TEST_P(MatMul, ZeroTimesInfinityIsNanAndStaysInItsRowAndColumn) {
  Array a(OD_FLOAT32, {9, 40}), b(OD_FLOAT32, {40, 21});
  a.At({8, 39}) = kNan;
  b.At({0, 20}) = kInfinity;
  EXPECT_TRUE(IsClose(Compute("MatMul", {a, b}), Product(a, b), 0));
}

// The definition, for an equation with no ellipsis. Axes of size one broadcast.
Array Einsum(const std::vector<std::string> &terms, const std::string &output,
             const std::vector<Array> &inputs) {
  std::map<char, int64_t> sizes;
  for (size_t i = 0; i < terms.size(); i++) {
    for (size_t axis = 0; axis < terms[i].size(); axis++) {
      int64_t &size = sizes[terms[i][axis]];
      size = std::max(size, inputs[i].dims[axis]);
    }
  }
  std::string labels;
  Dims all;
  for (const auto &[label, size] : sizes) labels += label, all.push_back(size);
  const auto pick = [&](const std::string &term, const Dims &values) {
    Dims picked;
    for (char label : term) picked.push_back(values[labels.find(label)]);
    return picked;
  };
  Array result(inputs[0].dtype, pick(output, all));
  ForEachIndex(all, [&](const Dims &index) {
    double product = 1;
    for (size_t i = 0; i < terms.size(); i++) product *= inputs[i].At(pick(terms[i], index));
    result.At(pick(output, index)) += product;
  });
  return result;
}

TEST_P(MatMul, BatchesBroadcast) {
  const Dims batches[][2] = {
      {{2, 3}, {2, 3}}, {{2, 1}, {1, 3}}, {{2, 3}, {1, 1}}, {{1, 1}, {2, 3}}, {{2, 3}, {2, 1}}};
  for (od_dtype dtype : {OD_FLOAT32, OD_FLOAT64, OD_INT16}) {
    for (const auto &[left, right] : batches) {
      const Array x = Random(dtype, {left[0], left[1], 5, 4}),
                  y = Random(dtype, {right[0], right[1], 4, 19});
      const Array want = Einsum({"abik", "abkj"}, "abij", {x, y});
      EXPECT_TRUE(IsClose(Compute("BatchMatMulV2", {x, y}), want, 8, 4));
      EXPECT_TRUE(IsClose(
          Compute("BatchMatMulV2", {Transposed(x, {0, 1, 3, 2}), Transposed(y, {0, 1, 3, 2})},
                  {od_attr_bool("adj_x", true), od_attr_bool("adj_y", true)}, 1),
          want, 8, 4));
    }
  }
}

TEST_P(Rearranging, Einsum) {
  const std::map<char, int64_t> sizes = {{'a', 2}, {'b', 3}, {'i', 7}, {'j', 18},
                                         {'k', 5}, {'u', 1}, {'z', 0}};
  // The terms, and then the output.
  const std::vector<std::string> cases[] = {{"ij", "ji"},
                                            {"ii", "i"},
                                            {"ii", ""},
                                            {"i", "ii"},
                                            {"aij", "ja"},
                                            {"", ""},
                                            {"iu", "ui"},
                                            {"ik", "kj", "ij"},
                                            {"ik", "kj", "ji"},
                                            {"aik", "akj", "ija"},
                                            {"aibk", "ajbk", "abij"},
                                            {"aik", "kbj", "aibj"},
                                            {"aibj", "bjk", "aik"},
                                            {"ij", "ij", "ij"},
                                            {"ij", "ij", ""},
                                            {"i", "j", "ij"},
                                            {"ia", "jb", "ji"},
                                            {"iik", "kjj", "ij"},
                                            {"ik", "k", "ii"},
                                            {"", "ij", "j"},
                                            {"iz", "zj", "ij"},
                                            {"uk", "kju", "ju"},
                                            {"kai", "jak", "ij"}};
  for (od_dtype dtype : {OD_FLOAT16, OD_FLOAT32, OD_FLOAT64, OD_INT32}) {
    for (std::vector<std::string> terms : cases) {
      const std::string output = terms.back();
      terms.pop_back();
      std::vector<Array> inputs;
      for (const std::string &term : terms) {
        Dims dims;
        for (char label : term) dims.push_back(sizes.at(label));
        inputs.push_back(Random(dtype, dims));
      }
      std::string equation = terms[0];
      if (terms.size() > 1) equation.append(",").append(terms[1]);
      equation.append("->").append(output);
      EXPECT_TRUE(IsClose(Compute("Einsum", inputs, {od_attr_string("equation", equation.c_str())}),
                          Einsum(terms, output, inputs), 8, 16))
          << equation;
    }
  }
}

TEST_P(Rearranging, EinsumBroadcastsAnEllipsisAnywhere) {
  const Array x = Random(OD_FLOAT32, {4, 2, 1, 5}), y = Random(OD_FLOAT32, {5, 9, 3});
  EXPECT_TRUE(IsClose(Compute("Einsum", {x, y}, {od_attr_string("equation", "i...k,kj...->...ij")}),
                      Einsum({"iabk", "kjb"}, "abij", {x, y}), 8, 4));
}

TEST_P(Rearranging, Transpose) {
  const Dims cases[][2] = {{{}, {}},
                           {{5}, {0}},
                           {{0, 3}, {1, 0}},
                           {{131, 301}, {1, 0}},
                           {{5000, 3}, {1, 0}},
                           {{3, 5000}, {1, 0}},
                           {{2, 5, 7, 19}, {0, 3, 1, 2}},
                           {{2, 5, 7, 3}, {0, 2, 1, 3}},
                           {{17, 1, 3, 18}, {3, 2, 1, 0}},
                           {{2, 3, 2, 3, 2, 3}, {5, 0, 3, 1, 4, 2}}};
  for (od_dtype dtype : {OD_BOOL, OD_FLOAT16, OD_FLOAT32, OD_INT32, OD_FLOAT64}) {
    for (const auto &[dims, permutation] : cases) {
      const Array x = Random(dtype, dims, -1000, 1000);
      EXPECT_TRUE(IsClose(Compute("Transpose", {x, IntVector(permutation)}),
                          Transposed(x, permutation), 0));
    }
  }
  EXPECT_THAT(StringValues(RunOp(context_, "Transpose",
                                 {Strings({2, 2}, {"a", "bb", "", "d"}), Ints({2}, {-1, 0})})),
              ElementsAre("a", "", "bb", "d"));
}

}  // namespace
}  // namespace odtest
