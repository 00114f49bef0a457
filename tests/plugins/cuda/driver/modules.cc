// Modules and launches. A function is looked up in the fatbin that the host loaded, and then run
// from the CPU's build of the same source.
#include <cstring>
#include <map>
#include <memory>
#include <string>

#include "tests/plugins/cuda/driver/machine.h"
#include "tests/plugins/cuda/driver/threads.h"

struct CUfunc_st {
  CUcontext context;
  const test_driver::KernelBinder *binder;
  unsigned max_threads;
};

struct CUmod_st {
  CUcontext context;
  std::string image;
  std::map<std::string, CUfunc_st> functions;
};

namespace test_driver {
namespace {

struct FatbinHeader {
  uint32_t magic;
  uint16_t version;
  uint16_t header_bytes;
  uint64_t content_bytes;
};

constexpr uint32_t kFatbinMagic = 0xba55ed50;

// CUDA's limits for every compute capability from 7.5 on.
constexpr Dim3 kMaxGrid = {0x7fffffff, 65535, 65535};
constexpr Dim3 kMaxBlock = {1024, 1024, 64};
constexpr unsigned kMaxSharedBytes = 48 << 10;

// Never destroyed, because a host may release things while it exits.
auto &modules = *new std::map<CUmodule, std::unique_ptr<CUmod_st>>;

std::map<std::string, KernelBinder> &Kernels() {
  static auto &kernels = *new std::map<std::string, KernelBinder>;
  return kernels;
}

bool Fits(Dim3 size, Dim3 limit) {
  return size.x && size.y && size.z && size.x <= limit.x && size.y <= limit.y && size.z <= limit.z;
}

// From the PTX between a function's name and its body, where __launch_bounds__ shows.
unsigned MaxThreads(const std::string &image, size_t entry) {
  constexpr char kDirective[] = ".maxntid";
  const std::string heading = image.substr(entry, image.find('{', entry) - entry);
  const size_t bound = heading.find(kDirective);
  if (bound == std::string::npos) return kMaxBlockThreads;
  return std::stoul(heading.substr(bound + strlen(kDirective)));
}

}  // namespace

bool RegisterKernel(const char *name, KernelBinder binder) {
  return Kernels().emplace(name, std::move(binder)).second;
}

}  // namespace test_driver

using namespace test_driver;

CUresult cuModuleLoadData(CUmodule *module, const void *image) {
  BEGIN_CALL(kContext);
  if (memcmp(image, &kFatbinMagic, sizeof kFatbinMagic) != 0) return CUDA_ERROR_INVALID_IMAGE;
  FatbinHeader header;
  memcpy(&header, image, sizeof header);
  auto loaded = std::make_unique<CUmod_st>();
  loaded->context = CurrentContext();
  loaded->image.assign(static_cast<const char *>(image),
                       header.header_bytes + header.content_bytes);
  *module = loaded.get();
  modules[*module] = std::move(loaded);
  CountObjects(1);
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule hmod) {
  BEGIN_RELEASE();
  if (modules.erase(hmod) == 0) return CUDA_ERROR_INVALID_HANDLE;
  CountObjects(-1);
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction *hfunc, CUmodule hmod, const char *name) {
  BEGIN_CALL(kContext);
  if (!modules.count(hmod) || hmod->context != CurrentContext()) return CUDA_ERROR_INVALID_HANDLE;
  if (!hmod->functions.count(name)) {
    const size_t entry = hmod->image.find(std::string(".entry ") + name + "(");
    if (entry == std::string::npos) return CUDA_ERROR_NOT_FOUND;
    const auto kernel = Kernels().find(name);
    if (kernel == Kernels().end()) return CUDA_ERROR_NOT_SUPPORTED;
    hmod->functions[name] = {hmod->context, &kernel->second, MaxThreads(hmod->image, entry)};
  }
  *hfunc = &hmod->functions[name];
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction f, unsigned int gridDimX, unsigned int gridDimY,
                        unsigned int gridDimZ, unsigned int blockDimX, unsigned int blockDimY,
                        unsigned int blockDimZ, unsigned int sharedMemBytes, CUstream hStream,
                        void **kernelParams, void **extra) {
  BEGIN_CALL(kContext);
  if (!f || f->context != CurrentContext()) return CUDA_ERROR_INVALID_HANDLE;
  const Dim3 grid = {gridDimX, gridDimY, gridDimZ}, block = {blockDimX, blockDimY, blockDimZ};
  if (!Fits(grid, kMaxGrid) || !Fits(block, kMaxBlock) ||
      block.x * block.y * block.z > f->max_threads || sharedMemBytes > kMaxSharedBytes || extra) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return Enqueue(hStream, [grid, block, body = (*f->binder)(kernelParams)] {
    return RunGrid(grid, block, body) ? CUDA_SUCCESS : CUDA_ERROR_ASSERT;
  });
}
