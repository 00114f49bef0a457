// OpdockExecutionProvider, for one session of ONNX Runtime's.
//
// ONNX Runtime offers it each graph of the model. It translates the whole graph on trial, to learn
// which nodes have kernels, and claims groups of them. Each group then comes back to be compiled,
// and is translated again, into an opdock session.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_PROVIDER_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_PROVIDER_H_

#include "opdock/status.h"
#include "sdk/frameworks/onnxruntime/provider/provider_api.h"

#define PROVIDER_NAME "OpdockExecutionProvider"

OD_MUST_USE od_status provider_create(const OrtSessionOptions *options, const OrtLogger *logger,
                                      OrtEp **out_provider);
void provider_destroy(OrtEp *callbacks);

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_PROVIDER_PROVIDER_H_
