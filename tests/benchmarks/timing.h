// Timing for the benchmarks.
#ifndef TESTS_BENCHMARKS_TIMING_H_
#define TESTS_BENCHMARKS_TIMING_H_

#include <algorithm>
#include <chrono>
#include <ctime>
#include <functional>
#include <vector>

#include "opdock/status.h"

namespace odbench {

inline void Require(od_status status) {
  if (!status) return;
  fprintf(stderr, "%s\n", status->message);
  exit(1);
}

// The CPU time of all the process's threads, which other work on the machine does not add to.
inline double CpuSeconds() {
  timespec now;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

inline double WallSeconds() {
  return std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
}

// The times of each contestant, after a warm-up. They take turns, so that a change in the machine's
// speed falls on all of them alike.
inline std::vector<std::vector<double>> SampleSeconds(
    const std::vector<std::function<void()>> &contestants, int rounds, double (*clock)()) {
  std::vector<std::vector<double>> samples(contestants.size());
  for (int round = -1; round < rounds; round++) {
    for (size_t i = 0; i < contestants.size(); i++) {
      const double start = clock();
      contestants[i]();
      if (round >= 0) samples[i].push_back(clock() - start);
    }
  }
  return samples;
}

// The median CPU time of each.
inline std::vector<double> MedianSeconds(const std::vector<std::function<void()>> &contestants,
                                         int rounds) {
  std::vector<double> medians;
  for (std::vector<double> &times : SampleSeconds(contestants, rounds, CpuSeconds)) {
    std::sort(times.begin(), times.end());
    medians.push_back(times[times.size() / 2]);
  }
  return medians;
}

}  // namespace odbench

#endif  // TESTS_BENCHMARKS_TIMING_H_
