// Times a float32 MatMul on one thread at each vector level and through OpenBLAS, beside the FMA
// peak. Exits with 1 if a result is wrong or the best level misses its target.
//
//   matmul [ROWS DEPTH COLUMNS]
#include <immintrin.h>

#include <cmath>
#include <memory>
#include <random>
#include <stdexcept>
#include <string>

#include "opdock/opdock.h"
#include "tests/benchmarks/timing.h"

namespace {

constexpr int64_t kDefaultSide = 1024;
constexpr double kTarget = 0.75;  // Of the peak, at the default size.
constexpr int kRounds = 21;
constexpr double kFlopsPerSample = 2e9;  // Small products are repeated to reach it.

// Enough independent chains to cover the latency of two FMA units.
constexpr int kChains = 12;
constexpr int64_t kPeakSteps = 5'000'000;

#define DEFINE_PEAK_LOOP(name, features, Vector, prefix)                                \
  __attribute__((target(features))) void name() {                                       \
    Vector half = prefix##_set1_ps(0.5f);                                               \
    Vector chains[kChains];                                                             \
    for (Vector & chain : chains) chain = half;                                         \
    for (int64_t step = 0; step < kPeakSteps; step++) {                                 \
      _Pragma("GCC unroll 12") for (int i = 0; i < kChains; i++) {                      \
        Vector chain = prefix##_fmadd_ps(chains[i], half, half);                        \
        asm volatile("" : "+v"(chain)); /* So that it is neither merged nor dropped. */ \
        chains[i] = chain;                                                              \
      }                                                                                 \
    }                                                                                   \
  }
DEFINE_PEAK_LOOP(Avx2PeakLoop, "avx2,fma", __m256, _mm256)
DEFINE_PEAK_LOOP(Avx512PeakLoop, "avx512f", __m512, _mm512)

void Require(od_status status) {
  if (!status) return;
  const std::string message = od_status_message(status);
  od_status_free(status);
  throw std::runtime_error(message);
}

using Tensor = std::shared_ptr<od_tensor>;

Tensor RandomMatrix(int64_t rows, int64_t columns) {
  static std::mt19937 random(1);
  const int64_t dims[] = {rows, columns};
  od_tensor *tensor = nullptr;
  Require(od_tensor_allocate(nullptr, OD_FLOAT32, od_shape_of(2, dims), &tensor));
  std::generate_n(static_cast<float *>(tensor->data), tensor->count,
                  [] { return std::uniform_real_distribution<float>(-1, 1)(random); });
  return {tensor, od_tensor_release};
}

struct Problem {
  Tensor a, b;
  double Flops() const { return 2.0 * static_cast<double>(a->count * b->dims[1]); }
};

// A line of the table.
struct Row {
  std::string name;
  std::function<void()> run;
  double flops;
  Tensor product;  // Null for a peak.
  size_t peak;     // The row to compare with.
};

Row ProductRow(const std::string &name, const Problem &problem, const char *plugin,
               const char *disabled, bool constant_b, size_t peak) {
  const char *const paths[] = {"plugins/std/std.so", "plugins/cpu/cpu.so",
                               "plugins/openblas/openblas.so"};
  const od_context_options options = {
      sizeof options, OD_CONTEXT_NO_DISCOVERY | OD_CONTEXT_NO_TRIAL, paths, 3, 1, plugin, disabled};
  od_context *context = nullptr;
  Require(od_context_create(&options, &context));
  const std::shared_ptr<od_context> context_owner(context, od_context_release);
  const od_op_call call = {sizeof call, 0, "MatMul", nullptr, 0, nullptr};
  od_tensor_spec specs[] = {od_spec_like(problem.a.get()), od_spec_like(problem.b.get())};
  if (constant_b) specs[1].value = problem.b.get();
  od_prepared *prepared = nullptr;
  Require(od_prepare(context, &call, specs, 2, &prepared));
  const std::shared_ptr<od_prepared> owner(prepared, od_prepared_release);
  const Tensor product = RandomMatrix(problem.a->dims[0], problem.b->dims[1]);
  const int repeats = static_cast<int>(std::clamp(kFlopsPerSample / problem.Flops(), 1.0, 100.0));
  const auto run = [=] {
    const od_tensor *inputs[] = {problem.a.get(), problem.b.get()};
    od_tensor *output = product.get();
    for (int i = 0; i < repeats; i++) Require(od_prepared_run(owner.get(), inputs, &output));
  };
  return {name, run, problem.Flops() * repeats, product, peak};
}

// Returns the row of the level's ordinary product.
size_t AddLevel(const std::string &level, void (*peak_loop)(), int lanes, const char *disabled,
                const Problem &problem, std::vector<Row> *rows) {
  const size_t peak = rows->size();
  rows->push_back(
      {level + " FMA peak", peak_loop, 2.0 * lanes * kChains * kPeakSteps, nullptr, peak});
  rows->push_back(ProductRow(level, problem, "cpu", disabled, false, peak));
  rows->push_back(ProductRow(level + ", constant B", problem, "cpu", disabled, true, peak));
  return peak + 1;
}

// Compares a spread of elements with sums in double precision, and all of them with `other`.
bool IsRight(const Problem &problem, const Tensor &product, const Tensor &other) {
  const auto at = [](const Tensor &tensor, int64_t i) -> double {
    return static_cast<const float *>(tensor->data)[i];
  };
  const int64_t depth = problem.b->dims[0], columns = problem.b->dims[1];
  const double tolerance = 1e-5 * std::sqrt(static_cast<double>(depth));
  for (int64_t i = 0; i < product->count; i++) {
    double want = at(other, i);
    if (i % 1021 == 0) {
      want = 0;
      for (int64_t k = 0; k < depth; k++)
        want += at(problem.a, i / columns * depth + k) * at(problem.b, k * columns + i % columns);
    }
    if (!(std::abs(at(product, i) - want) <= tolerance)) return false;
  }
  return true;
}

bool Measure(int64_t m, int64_t k, int64_t n) {
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
    throw std::runtime_error("this CPU has no vector level");
  const Problem problem = {RandomMatrix(m, k), RandomMatrix(k, n)};
  std::vector<Row> rows;
  size_t best = AddLevel("AVX2", Avx2PeakLoop, 8, "avx512f", problem, &rows);
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl"))
    best = AddLevel("AVX-512", Avx512PeakLoop, 16, nullptr, problem, &rows);
  rows.push_back(ProductRow("OpenBLAS", problem, "openblas", nullptr, false, rows[best].peak));

  std::vector<std::function<void()>> contestants(rows.size());
  std::transform(rows.begin(), rows.end(), contestants.begin(), std::mem_fn(&Row::run));
  const std::vector<double> seconds = odbench::MedianSeconds(contestants, kRounds);
  const auto speed = [&](size_t i) { return rows[i].flops / seconds[i]; };

  printf("float32 MatMul %ld x %ld x %ld, one thread, median of %d\n", m, k, n, kRounds);
  printf("%-22s %8s %8s %10s\n", "", "GFLOP/s", "of peak", "ms");
  bool all_right = true;
  for (size_t i = 0; i < rows.size(); i++) {
    printf("%-22s %8.1f", rows[i].name.c_str(), speed(i) / 1e9);
    if (rows[i].product) {
      const bool is_right = IsRight(problem, rows[i].product, rows.back().product);
      all_right &= is_right;
      printf(" %7.0f%% %10.3f%s", 100 * speed(i) / speed(rows[i].peak),
             1e3 * problem.Flops() / speed(i), is_right ? "" : "  WRONG RESULT");
    }
    printf("\n");
  }
  if (m != kDefaultSide || k != m || n != m) return all_right;
  const bool is_met = speed(best) >= kTarget * speed(rows[best].peak);
  printf("Target, %.0f%% of the peak with %s: %s\n", 100 * kTarget, rows[best].name.c_str(),
         is_met ? "met" : "MISSED");
  return all_right && is_met;
}

}  // namespace

int main(int argc, char **argv) {
  int64_t sides[] = {kDefaultSide, kDefaultSide, kDefaultSide};
  for (int i = 0; argc == 4 && i < 3; i++) sides[i] = strtol(argv[1 + i], nullptr, 10);
  if ((argc != 1 && argc != 4) || *std::min_element(sides, sides + 3) < 1) {
    fprintf(stderr, "usage: %s [ROWS DEPTH COLUMNS]\n", argv[0]);
    return 2;
  }
  // OpenBLAS reads these when it is loaded. It should choose its best kernel itself.
  setenv("OPENBLAS_NUM_THREADS", "1", 1);
  unsetenv("OPENBLAS_CORETYPE");
  unsetenv("OPENBLAS_L2_SIZE");
  try {
    return Measure(sides[0], sides[1], sides[2]) ? 0 : 1;
  } catch (const std::exception &error) {
    fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
