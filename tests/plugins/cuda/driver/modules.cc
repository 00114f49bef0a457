// Modules and launches. A function is looked up in the fatbin that the host loaded, and then run
// from the CPU's build of the same source.
#include <sys/mman.h>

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
  int static_shared_bytes;
  int max_dynamic_shared_bytes;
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
constexpr int kDefaultSharedBytes = 48 << 10;  // Static and dynamic together.

// Never destroyed, because a host may release things while it exits.
auto &modules = *new std::map<CUmodule, std::unique_ptr<CUmod_st>>;

std::map<std::string, KernelBinder> &Kernels() {
  static auto &kernels = *new std::map<std::string, KernelBinder>;
  return kernels;
}

std::multimap<size_t, const char *> &Outlines() {
  static auto &outlines = *new std::multimap<size_t, const char *>;
  return outlines;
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

// From the arrays that the function's PTX declares: ".shared .align 4 .b8 NAME[256];".
int StaticSharedBytes(const std::string &image, size_t entry) {
  constexpr char kDirective[] = "\n.shared .align";
  const std::string body = image.substr(entry, image.find("\n}", entry) - entry);
  int bytes = 0;
  for (size_t at = body.find(kDirective); at != std::string::npos;
       at = body.find(kDirective, at + 1)) {
    const size_t size = body.find_first_of("[;", at);
    if (body[size] == '[') bytes += std::stoi(body.substr(size + 1, 16));
  }
  return bytes;
}

// Memory that is not zeroed, and that ends at an inaccessible page.
void *DynamicSharedMemory(unsigned bytes) {
  constexpr size_t kRoom = 256 << 10, kAlignment = 16;
  static_assert(kOptInSharedBytes <= kRoom);
  static char *const end = [] {
    void *first = mmap(nullptr, 2 * kRoom, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (first == MAP_FAILED || mprotect(first, kRoom, PROT_READ | PROT_WRITE) != 0) abort();
    return static_cast<char *>(first) + kRoom;
  }();
  const size_t padded = (bytes + kAlignment - 1) / kAlignment * kAlignment;
  return memset(end - padded, 0xff, padded);
}

}  // namespace

bool RegisterKernel(const char *name, KernelBinder binder) {
  return Kernels().emplace(name, std::move(binder)).second;
}

bool RegisterOutline(size_t fatbin_bytes, const char *outline) {
  Outlines().emplace(fatbin_bytes, outline);
  return true;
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
  const auto [first, last] = Outlines().equal_range(loaded->image.size());
  for (auto each = first; each != last; ++each) loaded->image += each->second;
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
    const int shared_bytes = StaticSharedBytes(hmod->image, entry);
    hmod->functions[name] = {hmod->context, &kernel->second, MaxThreads(hmod->image, entry),
                             shared_bytes, kDefaultSharedBytes - shared_bytes};
  }
  *hfunc = &hmod->functions[name];
  return CUDA_SUCCESS;
}

CUresult cuFuncGetAttribute(int *pi, CUfunction_attribute attrib, CUfunction hfunc) {
  BEGIN_CALL(kContext);
  if (!hfunc || hfunc->context != CurrentContext()) return CUDA_ERROR_INVALID_HANDLE;
  if (attrib == CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES) {
    *pi = hfunc->static_shared_bytes;
  } else if (attrib == CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) {
    *pi = hfunc->max_dynamic_shared_bytes;
  } else {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return CUDA_SUCCESS;
}

CUresult cuFuncSetAttribute(CUfunction hfunc, CUfunction_attribute attrib, int value) {
  BEGIN_CALL(kContext);
  if (!hfunc || hfunc->context != CurrentContext()) return CUDA_ERROR_INVALID_HANDLE;
  if (attrib != CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES || value < 0 ||
      value > kOptInSharedBytes - hfunc->static_shared_bytes) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  hfunc->max_dynamic_shared_bytes = value;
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
      block.x * block.y * block.z > f->max_threads ||
      int64_t{sharedMemBytes} > f->max_dynamic_shared_bytes || extra) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return Enqueue(hStream, [grid, block, sharedMemBytes, body = (*f->binder)(kernelParams)] {
    dynamic_shared = DynamicSharedMemory(sharedMemBytes);
    return RunGrid(grid, block, body) ? CUDA_SUCCESS : CUDA_ERROR_ASSERT;
  });
}
