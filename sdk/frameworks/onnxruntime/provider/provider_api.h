// The part of ONNX Runtime's interface for plugin execution providers that opdock uses, under ONNX
// Runtime's names. Fields named unused_* only fill space. `./dev declarations` compares it with the
// real header.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_PROVIDER_API_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_PROVIDER_API_H_

#include "sdk/frameworks/onnxruntime/onnxruntime_api.h"

typedef struct OrtAllocator OrtAllocator;
typedef struct OrtDataTransferImpl OrtDataTransferImpl;
typedef struct OrtEp OrtEp;
typedef struct OrtEpDevice OrtEpDevice;
typedef struct OrtEpFactory OrtEpFactory;
typedef struct OrtEpGraphSupportInfo OrtEpGraphSupportInfo;
typedef struct OrtMemoryInfo OrtMemoryInfo;
typedef struct OrtNodeComputeContext OrtNodeComputeContext;
typedef struct OrtNodeComputeInfo OrtNodeComputeInfo;

typedef struct OrtNodeFusionOptions {
  uint32_t ort_version_supported;
  bool drop_constant_initializers;
} OrtNodeFusionOptions;

// The start of the table of functions for providers.
struct OrtEpApi {
  OrtStatus *(*CreateEpDevice)(OrtEpFactory *factory, const OrtHardwareDevice *hardware,
                               const OrtKeyValuePairs *metadata, const OrtKeyValuePairs *options,
                               OrtEpDevice **out);
  void *unused_1[1];
  OrtStatus *(*EpGraphSupportInfo_AddNodesToFuse)(OrtEpGraphSupportInfo *claims,
                                                  const OrtNode *const *nodes, size_t count,
                                                  const OrtNodeFusionOptions *options);
};

struct OrtNodeComputeInfo {
  uint32_t ort_version_supported;
  OrtStatus *(*CreateState)(OrtNodeComputeInfo *self, OrtNodeComputeContext *node, void **out);
  OrtStatus *(*Compute)(OrtNodeComputeInfo *self, void *state, OrtKernelContext *call);
  void (*ReleaseState)(OrtNodeComputeInfo *self, void *state);
};

struct OrtEp {
  uint32_t ort_version_supported;
  const char *(*GetName)(const OrtEp *self);
  OrtStatus *(*GetCapability)(OrtEp *self, const OrtGraph *graph, OrtEpGraphSupportInfo *claims);
  OrtStatus *(*Compile)(OrtEp *self, const OrtGraph **graphs, const OrtNode **fused_nodes,
                        size_t count, OrtNodeComputeInfo **out_kernels, OrtNode **out_nodes);
  void (*ReleaseNodeComputeInfos)(OrtEp *self, OrtNodeComputeInfo **kernels, size_t count);
  void *unused_optional[9];
  OrtStatus *(*IsConcurrentRunSupported)(OrtEp *self, bool *out);
};

struct OrtEpFactory {
  uint32_t ort_version_supported;
  const char *(*GetName)(const OrtEpFactory *self);
  const char *(*GetVendor)(const OrtEpFactory *self);
  OrtStatus *(*GetSupportedDevices)(OrtEpFactory *self, const OrtHardwareDevice *const *hardware,
                                    size_t hardware_count, OrtEpDevice **out_devices, size_t room,
                                    size_t *out_count);
  OrtStatus *(*CreateEp)(OrtEpFactory *self, const OrtHardwareDevice *const *hardware,
                         const OrtKeyValuePairs *const *metadata, size_t hardware_count,
                         const OrtSessionOptions *options, const OrtLogger *logger, OrtEp **out);
  void (*ReleaseEp)(OrtEpFactory *self, OrtEp *provider);
  uint32_t (*GetVendorId)(const OrtEpFactory *self);
  const char *(*GetVersion)(const OrtEpFactory *self);
  void *unused_validate;
  OrtStatus *(*CreateAllocator)(OrtEpFactory *self, const OrtMemoryInfo *memory,
                                const OrtKeyValuePairs *options, OrtAllocator **out);
  void (*ReleaseAllocator)(OrtEpFactory *self, OrtAllocator *allocator);
  OrtStatus *(*CreateDataTransfer)(OrtEpFactory *self, OrtDataTransferImpl **out);
  bool (*IsStreamAware)(const OrtEpFactory *self);
  void *unused_optional[5];
};

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_PROVIDER_API_H_
