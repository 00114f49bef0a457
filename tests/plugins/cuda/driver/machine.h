// The test driver's state. One lock guards all of it, and is held while device work runs.
#ifndef TESTS_PLUGINS_CUDA_DRIVER_MACHINE_H_
#define TESTS_PLUGINS_CUDA_DRIVER_MACHINE_H_

#include <functional>
#include <mutex>

#include "tests/plugins/cuda/driver/controls.h"

struct CUctx_st {
  int references = 0;
  CUresult sticky_error = CUDA_SUCCESS;
  size_t allocated_bytes = 0;
};

namespace test_driver {

constexpr int kDeviceCount = 2;
constexpr size_t kDeviceBytes = size_t{4} << 30;
// The shared memory that a function can opt in to, at compute capability 9.0.
constexpr int kOptInSharedBytes = 227 << 10;

// Starts each function of the API: takes the lock, and finds the error, if any, that the call gets.
class Call {
 public:
  enum Needs { kNothing, kInit, kContext };
  Call(const char *function, Needs needs);
  CUresult error() const { return error_; }

 private:
  std::lock_guard<std::recursive_mutex> lock_;
  CUresult error_;
};

#define BEGIN_CALL(needs)                                           \
  const test_driver::Call call(__func__, test_driver::Call::needs); \
  if (call.error() != CUDA_SUCCESS) return call.error()

// As BEGIN_CALL(kContext), for functions that free things: they work on a lost device too.
#define BEGIN_RELEASE() \
  BEGIN_CALL(kInit);    \
  if (!test_driver::CurrentContext()) return CUDA_ERROR_INVALID_CONTEXT

CUcontext CurrentContext();
int OrdinalOf(CUcontext context);
void CountObjects(int change);

// While one exists, device memory can be read and written. Otherwise touching it is a SIGSEGV.
class DeviceAccess {
 public:
  DeviceAccess();
  ~DeviceAccess();
  DeviceAccess(const DeviceAccess &) = delete;
  DeviceAccess &operator=(const DeviceAccess &) = delete;
};

// For a call that CUDA's default capture mode forbids, such as allocating, freeing or waiting.
// While this thread is capturing in that mode, it gives an error and invalidates the capture.
CUresult RequireNoStrictCapture();

// Queues work that runs only when something waits for it. An error from it loses the device.
CUresult Enqueue(CUstream stream, std::function<CUresult()> work);

}  // namespace test_driver

#endif  // TESTS_PLUGINS_CUDA_DRIVER_MACHINE_H_
