#include "tests/gpu_bundle/bare_cuda.h"

#include <dlfcn.h>

#include <cstdio>
#include <cstdlib>

namespace {

constexpr unsigned kNonBlockingStream = 1;
// These are cublasLt.h's, which a machine that builds the bundle may lack.
constexpr int kFloat32 = 0, kBfloat16 = 14, kComputeFloat32 = 68, kMaxWorkspaceAttribute = 1;
constexpr uint64_t kWorkspaceBytes = 32 << 20;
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

// The plugin has opened the library by now, wherever it found it.
BareCuda::Work BareCuda::Product(int side, bool is_bfloat16, const void *elements) {
  void *blas = nullptr;
  for (const char *name : {"libcublasLt.so.13", "libcublasLt.so.12"}) {
    if (!blas) blas = dlopen(name, RTLD_NOW | RTLD_NOLOAD);
  }
  if (!blas) {
    printf("  (no comparison: cuBLASLt is not in use)\n");
    return nullptr;
  }
  const auto length = static_cast<uint64_t>(side);
  const size_t bytes = length * length * (is_bfloat16 ? 2 : 4);
  uint64_t matrices[3], workspace = 0;
  for (uint64_t &matrix : matrices) {
    if (!Call(driver_, "cuMemAlloc_v2", &matrix, bytes) ||
        !Call(driver_, "cuMemcpyHtoDAsync_v2", matrix, elements, bytes, stream_) ||
        !Call(driver_, "cuStreamSynchronize", stream_)) {
      return nullptr;
    }
  }
  const auto made = [&] { return descriptors_.emplace_back().data(); };
  void *handle = nullptr, *operation = made(), *layout = made(), *preference = made(),
       *algorithm = made();
  constexpr size_t kRoom = sizeof(Descriptor);
  int found = 0;
  if (!Call(driver_, "cuMemAlloc_v2", &workspace, kWorkspaceBytes) ||
      !Call(blas, "cublasLtCreate", &handle) ||
      !Call(blas, "cublasLtMatmulDescInit_internal", operation, kRoom, kComputeFloat32, kFloat32) ||
      !Call(blas, "cublasLtMatrixLayoutInit_internal", layout, kRoom,
            is_bfloat16 ? kBfloat16 : kFloat32, length, length, length) ||
      !Call(blas, "cublasLtMatmulPreferenceInit_internal", preference, kRoom) ||
      !Call(blas, "cublasLtMatmulPreferenceSetAttribute", preference, kMaxWorkspaceAttribute,
            &kWorkspaceBytes, sizeof kWorkspaceBytes) ||
      !Call(blas, "cublasLtMatmulAlgoGetHeuristic", handle, operation, layout, layout, layout,
            layout, preference, 1, algorithm, &found)) {
    return nullptr;
  }
  static const float one = 1;
  static const float zero = 0;
  return Bind(blas, "cublasLtMatmul", handle, operation, &one, matrices[0], layout, matrices[1],
              layout, &zero, matrices[2], layout, matrices[2], layout, algorithm, workspace,
              kWorkspaceBytes, stream_);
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
