// The arithmetic of the example plugin, for the hand-written ops.
#ifndef TESTS_SDK_FRAMEWORKS_BENCHMARK_RMS_NORM_H_
#define TESTS_SDK_FRAMEWORKS_BENCHMARK_RMS_NORM_H_

#include <cmath>
#include <cstdint>

inline void RmsNorm(const float *x, const float *gamma, float *y, int64_t count, int64_t width,
                    double epsilon) {
  for (const float *end = x + count; x < end; x += width, y += width) {
    double sum = 0;
    for (int64_t i = 0; i < width; i++) sum += static_cast<double>(x[i]) * x[i];
    const double scale = 1 / std::sqrt(sum / static_cast<double>(width) + epsilon);
    for (int64_t i = 0; i < width; i++) y[i] = static_cast<float>(x[i] * scale * gamma[i]);
  }
}

#endif  // TESTS_SDK_FRAMEWORKS_BENCHMARK_RMS_NORM_H_
