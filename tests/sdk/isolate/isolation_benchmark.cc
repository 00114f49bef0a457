// What isolation costs: each call is timed in the process and in a worker, in turns.
#include <sched.h>

#include "tests/benchmarks/timing.h"
#include "tests/sdk/isolate/host.h"

namespace odtest {
namespace {

std::vector<double> MedianMicroseconds(const std::vector<std::function<void()>> &batches,
                                       int calls) {
  std::vector<double> medians;
  for (std::vector<double> &times : odbench::SampleSeconds(batches, 41, odbench::WallSeconds)) {
    std::sort(times.begin(), times.end());
    medians.push_back(1e6 * times[times.size() / 2] / calls);
  }
  return medians;
}

void Compare(const char *name, int64_t count, Accident accident, int calls) {
  const Tensor x = Filled(count, 1), y = Filled(count, 0), how = Number(accident);
  std::vector<std::function<void()>> batches;
  for (const bool isolates : {false, true}) {
    batches.emplace_back([&, twice = PrepareTwice(OpenAccidents(isolates), x)] {
      for (int i = 0; i < calls; i++) Must(RunTwice(twice, x, how, y));
    });
  }
  const std::vector<double> times = MedianMicroseconds(batches, calls);
  printf("  %-20s %9.2f us in the process, %9.2f us isolated\n", name, times[0], times[1]);
}

void MeasureAll(const char *title) {
  puts(title);
  Compare("16 elements", 16, kNone, 200);
  Compare("1 MiB, and work", 1 << 18, kWork, 4);
  const Tensor x = Filled(16, 1), y = Filled(16, 0);
  const Prepared twice = PrepareTwice(OpenAccidents(true), x);
  const auto recover = [&] {
    od_status_free(RunTwice(twice, x, Number(kSegfault), y));
    Must(RunTwice(twice, x, Number(kNone), y));
  };
  printf("  %-20s %9.2f us\n", "A crash, and a call", MedianMicroseconds({recover}, 1)[0]);
}

}  // namespace
}  // namespace odtest

int main() try {
  odtest::MeasureAll("On every processor:");
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(static_cast<size_t>(sched_getcpu()), &one);
  if (sched_setaffinity(0, sizeof one, &one) == 0) odtest::MeasureAll("On one processor:");
} catch (const std::exception &error) {
  puts(error.what());
  return 1;
}
