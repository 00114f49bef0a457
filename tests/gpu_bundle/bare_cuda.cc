#include "tests/gpu_bundle/bare_cuda.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>
#include <vector>

namespace {

constexpr unsigned kNonBlockingStream = 1;
constexpr int kNoTranspose = 0;
constexpr char kEmptyKernel[] =
    ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry empty() { ret; }\n";

// Every function here returns zero for success.
template <typename... Arguments>
bool Call(void *library, const char *name, Arguments... arguments) {
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  const int result = function ? function(arguments...) : -1;
  if (result) printf("  (no comparison: %s gave %d)\n", name, result);
  return result == 0;
}

// Looked up once, so that the lookup is not timed.
template <typename... Arguments>
BareCuda::Work Bind(void *library, const char *name, Arguments... arguments) {
  if (!Call(library, name, arguments...)) return nullptr;
  const auto function = reinterpret_cast<int (*)(Arguments...)>(dlsym(library, name));
  return [=] {
    if (function(arguments...) == 0) return;
    fprintf(stderr, "timings: %s failed\n", name);
    exit(1);
  };
}

}  // namespace

std::unique_ptr<BareCuda> BareCuda::Open(int device_index) {
  auto self = std::make_unique<BareCuda>();
  void *driver = self->driver_ = dlopen("libcuda.so.1", RTLD_NOW);
  int device = 0;
  void *context = nullptr;
  const bool opened = driver && Call(driver, "cuDeviceGet", &device, device_index) &&
                      Call(driver, "cuDevicePrimaryCtxRetain", &context, device) &&
                      Call(driver, "cuCtxPushCurrent_v2", context) &&
                      Call(driver, "cuStreamCreate", &self->stream_, kNonBlockingStream);
  return opened ? std::move(self) : nullptr;
}

BareCuda::Work BareCuda::Sgemm(int side) {
  void *blas = nullptr;
  for (const char *name : {"libcublas.so.13", "libcublas.so.12", "libcublas.so.11"}) {
    if (!blas) blas = dlopen(name, RTLD_NOW);
  }
  if (!blas) {
    printf("  (no comparison: cuBLAS is not installed)\n");
    return nullptr;
  }
  std::vector<float> values(static_cast<size_t>(side) * side);
  for (size_t i = 0; i < values.size(); i++) values[i] = SampleValue(static_cast<int64_t>(i));
  const size_t bytes = values.size() * sizeof(float);
  uint64_t matrices[3];
  for (uint64_t &matrix : matrices) {
    if (!Call(driver_, "cuMemAlloc_v2", &matrix, bytes) ||
        !Call(driver_, "cuMemcpyHtoDAsync_v2", matrix, values.data(), bytes, stream_) ||
        !Call(driver_, "cuStreamSynchronize", stream_)) {
      return nullptr;
    }
  }
  void *handle = nullptr;
  if (!Call(blas, "cublasCreate_v2", &handle) ||
      !Call(blas, "cublasSetStream_v2", handle, stream_)) {
    return nullptr;
  }
  static const float one = 1;
  static const float zero = 0;
  return Bind(blas, "cublasSgemm_v2", handle, kNoTranspose, kNoTranspose, side, side, side, &one,
              matrices[0], side, matrices[1], side, &zero, matrices[2], side);
}

BareCuda::Work BareCuda::EmptyLaunch() {
  void *module = nullptr;
  void *function = nullptr;
  if (!Call(driver_, "cuModuleLoadData", &module, kEmptyKernel) ||
      !Call(driver_, "cuModuleGetFunction", &function, module, "empty")) {
    return nullptr;
  }
  void **none = nullptr;
  return Bind(driver_, "cuLaunchKernel", function, 1U, 1U, 1U, 32U, 1U, 1U, 0U, stream_, none,
              none);
}

BareCuda::Work BareCuda::Wait() { return Bind(driver_, "cuStreamSynchronize", stream_); }
