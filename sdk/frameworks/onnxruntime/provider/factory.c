// The library's entry points, and the factory that makes a provider for each session.
#include "opdock/context.h"
#include "sdk/frameworks/onnxruntime/provider/provider.h"
#include "sdk/frameworks/onnxruntime/runtime.h"

static const char *get_name(const OrtEpFactory *self) { return (void)self, PROVIDER_NAME; }

static const char *get_vendor(const OrtEpFactory *self) { return (void)self, "opdock"; }

static uint32_t get_vendor_id(const OrtEpFactory *self) { return (void)self, 0; }

static const char *get_version(const OrtEpFactory *self) { return (void)self, od_version(); }

// Tensors come and go in host memory, whichever device computes them. So to ONNX Runtime the
// provider has one device, the CPU.
static OrtStatus *get_devices(OrtEpFactory *self, const OrtHardwareDevice *const *hardware,
                              size_t hardware_count, OrtEpDevice **out_devices, size_t room,
                              size_t *out_count) {
  *out_count = 0;
  for (size_t i = 0; room && i < hardware_count; i++) {
    if (ort->HardwareDevice_Type(hardware[i]) != OrtHardwareDeviceType_CPU) continue;
    OrtStatus *error = ort->GetEpApi()->CreateEpDevice(self, hardware[i], NULL, NULL, out_devices);
    *out_count = !error;
    return error;
  }
  return NULL;
}

static OrtStatus *create(OrtEpFactory *self, const OrtHardwareDevice *const *hardware,
                         const OrtKeyValuePairs *const *metadata, size_t hardware_count,
                         const OrtSessionOptions *options, const OrtLogger *logger, OrtEp **out) {
  (void)self, (void)hardware, (void)metadata, (void)hardware_count;
  return to_ort_error(od_status_prefix(provider_create(options, logger, out), PROVIDER_NAME));
}

static void release(OrtEpFactory *self, OrtEp *provider) {
  (void)self;
  provider_destroy(provider);
}

// ONNX Runtime calls the next four without checking that they are there.

static OrtStatus *no_allocator(OrtEpFactory *self, const OrtMemoryInfo *memory,
                               const OrtKeyValuePairs *options, OrtAllocator **out) {
  (void)self, (void)memory, (void)options;
  *out = NULL;
  return NULL;
}

static void release_allocator(OrtEpFactory *self, OrtAllocator *allocator) {
  (void)self, (void)allocator;
}

static OrtStatus *no_data_transfer(OrtEpFactory *self, OrtDataTransferImpl **out) {
  (void)self;
  *out = NULL;
  return NULL;
}

static bool is_stream_aware(const OrtEpFactory *self) { return (void)self, false; }

static OrtEpFactory factory = {.ort_version_supported = ORT_API_VERSION,
                               .GetName = get_name,
                               .GetVendor = get_vendor,
                               .GetSupportedDevices = get_devices,
                               .CreateEp = create,
                               .ReleaseEp = release,
                               .GetVendorId = get_vendor_id,
                               .GetVersion = get_version,
                               .CreateAllocator = no_allocator,
                               .ReleaseAllocator = release_allocator,
                               .CreateDataTransfer = no_data_transfer,
                               .IsStreamAware = is_stream_aware};

OD_EXPORT OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base,
                                       const OrtLogger *logger, OrtEpFactory **out_factories,
                                       size_t room, size_t *out_count);
OD_EXPORT OrtStatus *ReleaseEpFactory(OrtEpFactory *released);

OrtStatus *CreateEpFactories(const char *name, const OrtApiBase *base, const OrtLogger *logger,
                             OrtEpFactory **out_factories, size_t room, size_t *out_count) {
  (void)name, (void)logger;
  *out_count = 0;
  OrtStatus *error = ort_connect(base);
  if (!error && room) out_factories[(*out_count)++] = &factory;
  return error;
}

OrtStatus *ReleaseEpFactory(OrtEpFactory *released) { return (void)released, NULL; }
