// Devices, contexts, errors and their injection.
#include "tests/plugins/cuda/driver/machine.h"

#include <cstdio>
#include <cstring>

namespace test_driver {
namespace {

constexpr int kContextStackDepth = 16;
constexpr int kMultiprocessors = 16;

std::recursive_mutex lock;
bool is_initialized;
int live_objects;
CUctx_st contexts[kDeviceCount];
thread_local CUcontext context_stack[kContextStackDepth];
thread_local int context_depth;

struct {
  char function[64];
  int result;
  int times;
} injection;

CUresult ErrorFor(const char *function, Call::Needs needs) {
  if (const int injected = test_driver_injected(function)) return static_cast<CUresult>(injected);
  if (needs != Call::kNothing && !is_initialized) return CUDA_ERROR_NOT_INITIALIZED;
  if (needs != Call::kContext) return CUDA_SUCCESS;
  return CurrentContext() ? CurrentContext()->sticky_error : CUDA_ERROR_INVALID_CONTEXT;
}

bool IsDevice(CUdevice device) { return device >= 0 && device < kDeviceCount; }

#define ERROR_ROW(error, text) \
  { error, #error, text }
constexpr struct {
  CUresult error;
  const char *name;
  const char *text;
} kErrors[] = {
    ERROR_ROW(CUDA_ERROR_ASSERT, "threads of a warp disagreed about a shuffle"),
    ERROR_ROW(CUDA_ERROR_ECC_UNCORRECTABLE, "the device's memory is damaged"),
    ERROR_ROW(CUDA_ERROR_INVALID_CONTEXT, "the right context is not current"),
    ERROR_ROW(CUDA_ERROR_INVALID_DEVICE, "no device has that number"),
    ERROR_ROW(CUDA_ERROR_INVALID_HANDLE, "the handle is unknown, or of another context"),
    ERROR_ROW(CUDA_ERROR_INVALID_IMAGE, "the image is not a fatbin"),
    ERROR_ROW(CUDA_ERROR_INVALID_VALUE, "an argument is out of range"),
    ERROR_ROW(CUDA_ERROR_LAUNCH_FAILED, "a kernel crashed"),
    ERROR_ROW(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "the launch needs too much"),
    ERROR_ROW(CUDA_ERROR_NO_BINARY_FOR_GPU, "the image has no code for the device"),
    ERROR_ROW(CUDA_ERROR_NO_DEVICE, "there is no device"),
    ERROR_ROW(CUDA_ERROR_NOT_FOUND, "the image has no such name"),
    ERROR_ROW(CUDA_ERROR_NOT_INITIALIZED, "cuInit has not been called"),
    ERROR_ROW(CUDA_ERROR_NOT_SUPPORTED, "the test driver was not built with that function"),
    ERROR_ROW(CUDA_ERROR_OUT_OF_MEMORY, "the device is full"),
};

CUresult Describe(CUresult error, bool wants_name, const char **out) {
  for (const auto &row : kErrors) {
    if (row.error != error) continue;
    *out = wants_name ? row.name : row.text;
    return CUDA_SUCCESS;
  }
  *out = nullptr;
  return CUDA_ERROR_INVALID_VALUE;
}

}  // namespace

Call::Call(const char *function, Needs needs) : lock_(lock), error_(ErrorFor(function, needs)) {}

CUcontext CurrentContext() { return context_depth ? context_stack[context_depth - 1] : nullptr; }

int OrdinalOf(CUcontext context) { return static_cast<int>(context - contexts); }

void CountObjects(int change) {
  const std::lock_guard guard(lock);
  live_objects += change;
}

}  // namespace test_driver

using namespace test_driver;

void test_driver_fail(const char *function, int result, int times) {
  const std::lock_guard guard(lock);
  (void)snprintf(injection.function, sizeof injection.function, "%s", function);
  injection.result = result;
  injection.times = times;
}

int test_driver_injected(const char *function) {
  const std::lock_guard guard(lock);
  if (injection.times == 0) return 0;
  const size_t length = strcspn(function, "_");
  if (length != strlen(injection.function) || memcmp(function, injection.function, length) != 0) {
    return 0;
  }
  injection.times--;
  return injection.result;
}

void test_driver_lose_device(int ordinal, CUresult result) {
  const std::lock_guard guard(lock);
  contexts[ordinal].sticky_error = result;
}

int test_driver_live_objects() {
  const std::lock_guard guard(lock);
  return live_objects;
}

void test_driver_count_handles(int change) { CountObjects(change); }

CUresult cuGetErrorName(CUresult error, const char **pStr) { return Describe(error, true, pStr); }

CUresult cuGetErrorString(CUresult error, const char **pStr) {
  return Describe(error, false, pStr);
}

CUresult cuInit(unsigned int Flags) {
  BEGIN_CALL(kNothing);
  if (Flags != 0) return CUDA_ERROR_INVALID_VALUE;
  is_initialized = true;
  return CUDA_SUCCESS;
}

CUresult cuDriverGetVersion(int *driverVersion) {
  *driverVersion = CUDA_VERSION;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count) {
  BEGIN_CALL(kInit);
  *count = kDeviceCount;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice *device, int ordinal) {
  BEGIN_CALL(kInit);
  *device = ordinal;
  return IsDevice(ordinal) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev) {
  BEGIN_CALL(kInit);
  (void)snprintf(name, len, "opdock test driver %d (not a GPU)", dev);
  return IsDevice(dev) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev) {
  BEGIN_CALL(kInit);
  *bytes = kDeviceBytes;
  return IsDevice(dev) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev) {
  BEGIN_CALL(kInit);
  switch (attrib) {
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR:
      *pi = 9;
      break;
    case CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR:
      *pi = 0;
      break;
    case CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT:
      *pi = kMultiprocessors;
      break;
    case CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN:
      *pi = kOptInSharedBytes;
      break;
    default:
      return CUDA_ERROR_INVALID_VALUE;
  }
  return IsDevice(dev) ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext *pctx, CUdevice dev) {
  BEGIN_CALL(kInit);
  if (!IsDevice(dev)) return CUDA_ERROR_INVALID_DEVICE;
  *pctx = &contexts[dev];
  contexts[dev].references++;
  CountObjects(1);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
  BEGIN_CALL(kInit);
  if (!IsDevice(dev) || contexts[dev].references == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (--contexts[dev].references == 0) contexts[dev].sticky_error = CUDA_SUCCESS;
  CountObjects(-1);
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
  BEGIN_CALL(kInit);
  if (!ctx || ctx->references == 0) return CUDA_ERROR_INVALID_CONTEXT;
  if (context_depth == kContextStackDepth) return CUDA_ERROR_INVALID_VALUE;
  context_stack[context_depth++] = ctx;
  return CUDA_SUCCESS;
}

CUresult cuCtxPopCurrent(CUcontext *pctx) {
  BEGIN_RELEASE();
  if (pctx) *pctx = CurrentContext();
  context_depth--;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext *pctx) {
  BEGIN_CALL(kInit);
  *pctx = CurrentContext();
  return CUDA_SUCCESS;
}
