// The CUDA driver and cuBLAS, called directly, as the yardstick. They are opened at run time.
#ifndef TESTS_GPU_BUNDLE_BARE_CUDA_H_
#define TESTS_GPU_BUNDLE_BARE_CUDA_H_

#include <cstdint>
#include <functional>
#include <memory>

// The elements of every timed tensor, in [-1, 1).
inline float SampleValue(int64_t index) {
  return static_cast<float>(static_cast<uint32_t>(index) * 2654435761U) / 2147483648.0F - 1;
}

// What cannot be set up says why on stdout, and gives null. Its memory lasts as long as the
// process.
class BareCuda {
 public:
  using Work = std::function<void()>;

  static std::unique_ptr<BareCuda> Open(int device_index);

  Work Sgemm(int side);
  Work EmptyLaunch();
  Work Wait();

 private:
  void *driver_ = nullptr;
  void *stream_ = nullptr;
};

#endif  // TESTS_GPU_BUNDLE_BARE_CUDA_H_
