// A device for testing the core. It does no work until something waits for it, so a missing wait
// gives a wrong result.
#ifndef TESTS_CORE_LAZY_DEVICE_H_
#define TESTS_CORE_LAZY_DEVICE_H_

#include <deque>
#include <functional>

#include "opdock/device.h"
#include "tests/support/support.h"

namespace odtest {

struct LazyDevice {
  uint64_t capacity = uint64_t{1} << 30;
  uint64_t allocated = 0;
  int uploads = 0;
  int waits = 0;
  bool is_lost = false;
};

struct LazyStream {
  std::deque<std::function<void()>> queue;
  uint64_t finished = 0;
  uint32_t fault = 0;

  void RunUntil(uint64_t position);
  uint64_t End() const { return finished + queue.size(); }
};

// Registers it as a device of the kind "lazy". The context shares it.
std::shared_ptr<LazyDevice> AddLazyDevice(const Context &context);

// For kernels.
inline LazyStream *StreamOf(const od_compute *call) {
  return static_cast<LazyStream *>(call->stream->handle);
}

char *AddressOf(od_span span);

}  // namespace odtest

#endif  // TESTS_CORE_LAZY_DEVICE_H_
