// Runs an op at each level of kernels, on arrays of doubles that references can compute with.
#ifndef TESTS_PLUGINS_CPU_LEVELS_H_
#define TESTS_PLUGINS_CPU_LEVELS_H_

#include <functional>
#include <limits>
#include <random>

#include "tests/support/graphs.h"

namespace odtest {

// Only the levels that say Dot have the dot products of VNNI and AVX-512 BF16.
enum class Level {
  kPortable,
  kAvx2,
  kAvx512,
  kAvx512Emulated,
  kOpenBlas,
  kNeon,
  kAvx2Dot,
  kAvx512Dot,
  kAvx2DotEmulated,
  kAvx512DotEmulated
};

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();
inline constexpr double kNan = std::numeric_limits<double>::quiet_NaN();
inline constexpr od_dtype kFloating[] = {OD_FLOAT16, OD_BFLOAT16, OD_FLOAT32, OD_FLOAT64};
inline constexpr od_dtype kIntegers[] = {OD_INT8,  OD_INT16,  OD_INT32,  OD_INT64,
                                         OD_UINT8, OD_UINT16, OD_UINT32, OD_UINT64};

int64_t CountOf(const Dims &dims);

// Calls `visit` with every index below `dims`, in row-major order.
void ForEachIndex(const Dims &dims, const std::function<void(const Dims &)> &visit);

// A tensor whose values, whatever its dtype, are held as doubles.
struct Array {
  Array(od_dtype type, Dims shape, std::vector<double> elements = {});

  // The index may be that of a broadcast result.
  int64_t Offset(const Dims &index) const;
  double At(const Dims &index) const { return values[Offset(index)]; }
  double &At(const Dims &index) { return values[Offset(index)]; }

  // Its last byte is followed by a page that cannot be read, and it is aligned only by chance.
  Tensor ToTensor() const;

  od_dtype dtype;
  Dims dims;
  std::vector<double> values;
};

Array IntVector(const Dims &values);
Array Transposed(const Array &array, const Dims &permutation);

// Borrows `values`.
od_attr IntsAttr(const char *name, const Dims &values);

// The gap between 1 and the next value; zero for integers.
double Epsilon(od_dtype dtype);

// Each element is within `ulps` Epsilons of max(|want|, `scale`). NaN matches NaN.
testing::AssertionResult IsClose(const Array &got, const Array &want, double ulps,
                                 double scale = 0);

Context MakeLevelContext(Level level, int64_t threads);

class LevelTest : public testing::TestWithParam<Level> {
 protected:
  void SetUp() override;

  // Uniform in [low, high], and exact in the dtype. Unsigned integers start at zero.
  Array Random(od_dtype dtype, const Dims &dims, double low = -2, double high = 2);

  // Runs on one thread and on three, and fails the test unless the results have the same bits.
  // `constant`, if it is an input's index, prepares the op with that input's value.
  std::vector<Array> RunAll(const char *op, const std::vector<Array> &inputs,
                            const Attrs &attrs = {}, int constant = -1);
  Array Compute(const char *op, const std::vector<Array> &inputs, const Attrs &attrs = {},
                int constant = -1);

  Context context_;

 private:
  Context threaded_;
  std::mt19937_64 random_{20240607};
};

std::string LevelName(const testing::TestParamInfo<Level> &info);

#ifdef __aarch64__
#define VECTOR_LEVELS Level::kNeon
#else
#define VECTOR_LEVELS Level::kAvx2, Level::kAvx512, Level::kAvx512Emulated
#endif

#define INSTANTIATE_AT_LEVELS(suite, ...) \
  INSTANTIATE_TEST_SUITE_P(               \
      , suite, testing::Values(Level::kPortable, VECTOR_LEVELS, ##__VA_ARGS__), LevelName)

}  // namespace odtest

#endif  // TESTS_PLUGINS_CPU_LEVELS_H_
