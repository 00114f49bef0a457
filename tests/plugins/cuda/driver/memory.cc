// Device memory, page-locked host memory, and copies.
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>

#include "tests/plugins/cuda/driver/machine.h"

namespace test_driver {
namespace {

constexpr size_t kAlignment = 256;
constexpr size_t kPoisonedBytes = size_t{64} << 20;  // Of a new allocation: they read as NaN or -1.

// Device memory ends as close as its alignment allows to a page that can never be touched.
struct Allocation {
  CUcontext context;
  size_t bytes;
  char *pages;
  size_t page_bytes;  // Without that last page.
};

// Never destroyed, because a host may release things while it exits.
auto &device_memory = *new std::map<CUdeviceptr, Allocation>;
auto &host_memory = *new std::map<void *, unsigned>;  // To the flags that it was allocated with.
int access_depth;

size_t PageBytes() { return static_cast<size_t>(sysconf(_SC_PAGESIZE)); }

size_t RoundUp(size_t bytes, size_t unit) { return (bytes + unit - 1) / unit * unit; }

void *Pointer(CUdeviceptr address) {
  return reinterpret_cast<void *>(address);  // NOLINT(performance-no-int-to-ptr)
}

const std::pair<const CUdeviceptr, Allocation> *Containing(CUdeviceptr address) {
  auto after = device_memory.upper_bound(address);
  if (after == device_memory.begin()) return nullptr;
  const auto &entry = *--after;
  return address - entry.first < entry.second.bytes ? &entry : nullptr;
}

bool IsDeviceRange(CUdeviceptr address, size_t bytes) {
  const auto *entry = Containing(address);
  return entry && entry->second.context == CurrentContext() &&
         bytes <= entry->first + entry->second.bytes - address;
}

bool IsHostPointer(const void *pointer) {
  return pointer && !Containing(reinterpret_cast<CUdeviceptr>(pointer));
}

// Each wait changes the protection of all device memory, at a cost for each page.
char *MapInHugePages(size_t bytes) {
  constexpr size_t kHugePage = 2 << 20;
  void *mapping = mmap(nullptr, bytes + kHugePage, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) return nullptr;
  const auto start = reinterpret_cast<uintptr_t>(mapping);
  const size_t skipped = RoundUp(start, kHugePage) - start;
  char *pages = static_cast<char *>(mapping) + skipped;
  if (skipped) munmap(mapping, skipped);
  munmap(pages + bytes, kHugePage - skipped);
  madvise(pages, bytes, MADV_HUGEPAGE);
  return pages;
}

void Protect(int protection) {
  for (const auto &[address, block] : device_memory)
    mprotect(block.pages, block.page_bytes, protection);
}

// Host memory is read and written when the copy runs, and not when it is queued.
CUresult EnqueueCopy(CUstream stream, void *target, const void *source, size_t bytes) {
  return Enqueue(stream, [=] {
    memcpy(target, source, bytes);
    return CUDA_SUCCESS;
  });
}

}  // namespace

DeviceAccess::DeviceAccess() {
  if (access_depth++ == 0) Protect(PROT_READ | PROT_WRITE);
}

DeviceAccess::~DeviceAccess() {
  if (--access_depth == 0) Protect(PROT_NONE);
}

}  // namespace test_driver

using namespace test_driver;

CUresult cuMemAlloc(CUdeviceptr *dptr, size_t bytesize) {
  BEGIN_CALL(kContext);
  CUcontext context = CurrentContext();
  if (bytesize == 0) return CUDA_ERROR_INVALID_VALUE;
  if (const CUresult refusal = RequireNoStrictCapture()) return refusal;
  if (bytesize > kDeviceBytes - context->allocated_bytes) return CUDA_ERROR_OUT_OF_MEMORY;
  const size_t page_bytes = RoundUp(bytesize, PageBytes());
  char *pages = MapInHugePages(page_bytes + PageBytes());
  if (!pages) return CUDA_ERROR_OUT_OF_MEMORY;
  memset(pages, 0xff, std::min(page_bytes, kPoisonedBytes));
  mprotect(pages, page_bytes + PageBytes(), PROT_NONE);
  *dptr = reinterpret_cast<CUdeviceptr>(pages + page_bytes - RoundUp(bytesize, kAlignment));
  device_memory[*dptr] = {context, bytesize, pages, page_bytes};
  context->allocated_bytes += bytesize;
  CountObjects(1);
  return CUDA_SUCCESS;
}

// CUDA says only that freeing may wait, so this does not: work that still uses the memory crashes.
CUresult cuMemFree(CUdeviceptr dptr) {
  BEGIN_RELEASE();
  if (const CUresult refusal = RequireNoStrictCapture()) return refusal;
  const auto found = device_memory.find(dptr);
  if (found == device_memory.end()) return CUDA_ERROR_INVALID_VALUE;
  munmap(found->second.pages, found->second.page_bytes + PageBytes());
  found->second.context->allocated_bytes -= found->second.bytes;
  device_memory.erase(found);
  CountObjects(-1);
  return CUDA_SUCCESS;
}

CUresult cuMemHostAlloc(void **pp, size_t bytesize, unsigned int Flags) {
  BEGIN_CALL(kContext);
  *pp = malloc(bytesize);
  if (!*pp) return CUDA_ERROR_OUT_OF_MEMORY;
  memset(*pp, 0xff, std::min(bytesize, PageBytes()));
  host_memory[*pp] = Flags;
  CountObjects(1);
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void *p) {
  BEGIN_RELEASE();
  if (const CUresult refusal = RequireNoStrictCapture()) return refusal;
  if (host_memory.erase(p) == 0) return CUDA_ERROR_INVALID_VALUE;
  free(p);
  CountObjects(-1);
  return CUDA_SUCCESS;
}

CUresult cuMemHostGetDevicePointer(CUdeviceptr *pdptr, void *p, unsigned int Flags) {
  BEGIN_CALL(kContext);
  const auto found = host_memory.find(p);
  if (Flags != 0 || found == host_memory.end() || !(found->second & CU_MEMHOSTALLOC_DEVICEMAP)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  *pdptr = reinterpret_cast<CUdeviceptr>(p);
  return CUDA_SUCCESS;
}

CUresult cuPointerGetAttribute(void *data, CUpointer_attribute attribute, CUdeviceptr ptr) {
  BEGIN_CALL(kInit);
  const auto *entry = Containing(ptr);
  if (!entry) return CUDA_ERROR_INVALID_VALUE;
  switch (attribute) {
    case CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL:
      *static_cast<int *>(data) = OrdinalOf(entry->second.context);
      return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_RANGE_START_ADDR:
      *static_cast<CUdeviceptr *>(data) = entry->first;
      return CUDA_SUCCESS;
    case CU_POINTER_ATTRIBUTE_RANGE_SIZE:
      *static_cast<size_t *>(data) = entry->second.bytes;
      return CUDA_SUCCESS;
    default:
      return CUDA_ERROR_INVALID_VALUE;
  }
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr dstDevice, const void *srcHost, size_t ByteCount,
                           CUstream hStream) {
  BEGIN_CALL(kContext);
  if (!IsDeviceRange(dstDevice, ByteCount) || !IsHostPointer(srcHost))
    return CUDA_ERROR_INVALID_VALUE;
  return EnqueueCopy(hStream, Pointer(dstDevice), srcHost, ByteCount);
}

CUresult cuMemcpyDtoHAsync(void *dstHost, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
  BEGIN_CALL(kContext);
  if (!IsDeviceRange(srcDevice, ByteCount) || !IsHostPointer(dstHost))
    return CUDA_ERROR_INVALID_VALUE;
  return EnqueueCopy(hStream, dstHost, Pointer(srcDevice), ByteCount);
}

CUresult cuMemcpyDtoDAsync(CUdeviceptr dstDevice, CUdeviceptr srcDevice, size_t ByteCount,
                           CUstream hStream) {
  BEGIN_CALL(kContext);
  const bool overlaps = dstDevice < srcDevice + ByteCount && srcDevice < dstDevice + ByteCount;
  if (!IsDeviceRange(dstDevice, ByteCount) || !IsDeviceRange(srcDevice, ByteCount) || overlaps) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  return EnqueueCopy(hStream, Pointer(dstDevice), Pointer(srcDevice), ByteCount);
}

CUresult cuMemsetD8Async(CUdeviceptr dstDevice, unsigned char uc, size_t N, CUstream hStream) {
  BEGIN_CALL(kContext);
  if (!IsDeviceRange(dstDevice, N)) return CUDA_ERROR_INVALID_VALUE;
  return Enqueue(hStream, [=] {
    memset(Pointer(dstDevice), uc, N);
    return CUDA_SUCCESS;
  });
}
