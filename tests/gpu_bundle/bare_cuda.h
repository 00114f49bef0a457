// The CUDA driver and cuBLASLt, called directly, as the yardstick. They are opened at run time.
#ifndef TESTS_GPU_BUNDLE_BARE_CUDA_H_
#define TESTS_GPU_BUNDLE_BARE_CUDA_H_

#include <array>
#include <cstdint>
#include <functional>
#include <list>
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

  // The product of two square matrices that both have these elements, of float32 or bfloat16.
  Work Product(int side, bool is_bfloat16, const void *elements);
  Work EmptyLaunch();
  Work Wait();

 private:
  using Descriptor = std::array<uint64_t, 128>;  // More than any of cuBLASLt's needs.

  std::list<Descriptor> descriptors_;
  void *driver_ = nullptr;
  void *stream_ = nullptr;
};

#endif  // TESTS_GPU_BUNDLE_BARE_CUDA_H_
