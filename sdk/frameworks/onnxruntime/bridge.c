// The entry points through which the Python package adds custom ops to a session's options.
#include "sdk/frameworks/onnxruntime/overloads.h"
#include "sdk/frameworks/onnxruntime/runtime.h"

static _Thread_local OrtCustomOpDomain *added_domain;

od_status od_bridge_onnxruntime_overloads(od_bridge_op *op, void **out_overloads) {
  overloads *made = NULL;
  od_status status = overloads_create(op, &made);
  *out_overloads = made;
  return status;
}

od_status od_bridge_onnxruntime_add(void *domain, const void *all) {
  return overloads_add(all, domain);
}

od_status od_bridge_onnxruntime_release_domain(void *domain) {
  ort->ReleaseCustomOpDomain(domain);
  return OD_OK;
}

od_status od_bridge_onnxruntime_take_domain(void **out_domain) {
  *out_domain = added_domain;
  added_domain = NULL;
  return *out_domain ? OD_OK : od_errorf(OD_UNAVAILABLE, "ONNX Runtime must be 1.24 or later");
}

// What ONNX Runtime calls in a library of custom ops.
OD_EXPORT OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base);

OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base) {
  const OrtApi *api = base->GetApi(ORT_API_VERSION);
  if (!api) return NULL;
  if (!ort) ort = api;
  OrtStatus *error = ort->CreateCustomOpDomain(CUSTOM_OP_DOMAIN, &added_domain);
  return error ? error : ort->AddCustomOpDomain(options, added_domain);
}
