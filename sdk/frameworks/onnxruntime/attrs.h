// Reads a node's attributes. ONNX Runtime has one API for that in a kernel, and another in a shape
// function.
#ifndef SDK_FRAMEWORKS_ONNXRUNTIME_ATTRS_H_
#define SDK_FRAMEWORKS_ONNXRUNTIME_ATTRS_H_

#include "sdk/frameworks/common/attrs.h"
#include "sdk/frameworks/onnxruntime/onnxruntime_api.h"

typedef struct ort_attrs {
  od_attr *items;
  int64_t count;
} ort_attrs;

OD_MUST_USE od_status ort_attrs_of_node(const od_schema *schema, const OrtKernelInfo *node,
                                        arena *memory, ort_attrs *out_attrs);
OD_MUST_USE od_status ort_attrs_of_inference(const od_schema *schema,
                                             const OrtShapeInferContext *inference, arena *memory,
                                             ort_attrs *out_attrs);

// One attribute of a node that a provider sees.
OD_MUST_USE od_status ort_attr_of_handle(const od_attr_schema *schema, const OrtOpAttr *attr,
                                         arena *memory, od_attr *out_attr);

#endif  // SDK_FRAMEWORKS_ONNXRUNTIME_ATTRS_H_
