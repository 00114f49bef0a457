#include "sdk/frameworks/onnxruntime/provider/onnx_graph.h"

#include "opdock/tensor.h"
#include "sdk/frameworks/onnxruntime/runtime.h"

// A model's sizes for a tensor inside it are only a claim, which ONNX Runtime does not check, and
// which exporters often get wrong. So only the ranks are believed, and the sizes of the inputs.
static od_status read_shape(onnx_graph *self, const OrtTensorTypeAndShapeInfo *spec,
                            onnx_value *value) {
  size_t rank = 0;
  bool is_input = false;
  OD_TRY(ort_check(ort->GetDimensionsCount(spec, &rank)));
  OD_TRY(ort_check(ort->ValueInfo_IsRequiredGraphInput(value->handle, &is_input)));
  int64_t *dims = ARENA_NEW(&self->values.memory, int64_t, rank);
  if (!dims) return od_out_of_memory();
  OD_TRY(ort_check(ort->GetDimensions(spec, dims, rank)));
  for (size_t axis = 0; axis < rank; axis++) {
    if (!is_input || self->parent_op || dims[axis] < 0) dims[axis] = OD_UNKNOWN_DIM;
  }
  value->shape = od_shape_of((int64_t)rank, dims);
  return OD_OK;
}

static od_status describe_value(onnx_graph *self, onnx_value *value) {
  const OrtTypeInfo *type = NULL;
  const OrtTensorTypeAndShapeInfo *spec = NULL;
  ONNXTensorElementDataType code = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  value->shape = od_shape_unknown();
  OD_TRY(ort_check(ort->ValueInfo_IsConstantInitializer(value->handle, &value->is_constant)));
  // A value that has no type is an error here, and only a reason to decline its nodes.
  od_status_free(ort_check(ort->GetValueInfoTypeInfo(value->handle, &type)));
  if (type) OD_TRY(ort_check(ort->CastTypeInfoToTensorInfo(type, &spec)));
  if (!spec) return OD_OK;
  OD_TRY(ort_check(ort->GetTensorElementType(spec, &code)));
  value->dtype = dtype_of_code(ort_dtypes, code);
  return ort->TensorTypeAndShape_HasShape(spec) ? read_shape(self, spec, value) : OD_OK;
}

static od_status find_values(onnx_graph *self, const OrtValueInfo **handles, size_t count,
                             onnx_value ***out_values) {
  onnx_value **values = *out_values = ARENA_NEW(&self->values.memory, onnx_value *, count);
  if (!values) return od_out_of_memory();
  for (size_t i = 0; i < count; i++) {
    const char *name = "";
    if (handles[i]) OD_TRY(ort_check(ort->GetValueInfoName(handles[i], &name)));
    if (!*name) continue;
    values[i] = name_map_at(&self->values, name, sizeof(onnx_value));
    if (!values[i]) return od_out_of_memory();
    if (values[i]->handle) continue;
    values[i]->handle = handles[i];
    OD_TRY(describe_value(self, values[i]));
  }
  return OD_OK;
}

static od_status read_edges(onnx_graph *self, onnx_node *node) {
  size_t inputs = 0, implicit = 0, outputs = 0;
  OD_TRY(ort_check(ort->Node_GetNumInputs(node->handle, &inputs)));
  OD_TRY(ort_check(ort->Node_GetNumImplicitInputs(node->handle, &implicit)));
  OD_TRY(ort_check(ort->Node_GetNumOutputs(node->handle, &outputs)));
  const size_t reads = inputs + implicit;
  const OrtValueInfo **handles =
      ARENA_NEW(&self->values.memory, const OrtValueInfo *, reads + outputs);
  if (!handles) return od_out_of_memory();
  OD_TRY(ort_check(ort->Node_GetInputs(node->handle, handles, inputs)));
  OD_TRY(ort_check(ort->Node_GetImplicitInputs(node->handle, handles + inputs, implicit)));
  OD_TRY(ort_check(ort->Node_GetOutputs(node->handle, handles + reads, outputs)));
  OD_TRY(find_values(self, handles, reads + outputs, &node->inputs));
  node->outputs = node->inputs + reads;
  node->input_count = (int64_t)inputs;
  node->read_count = (int64_t)reads;
  node->output_count = (int64_t)outputs;
  return OD_OK;
}

static od_status read_attrs(arena *memory, onnx_node *node) {
  size_t count = 0;
  OD_TRY(ort_check(ort->Node_GetNumAttributes(node->handle, &count)));
  const OrtOpAttr **handles = ARENA_NEW(memory, const OrtOpAttr *, count);
  node->attrs = ARENA_NEW(memory, onnx_attr, count);
  if (!handles || !node->attrs) return od_out_of_memory();
  OD_TRY(ort_check(ort->Node_GetAttributes(node->handle, handles, count)));
  for (size_t i = 0; i < count; i++) {
    onnx_attr *attr = &node->attrs[node->attr_count++];
    attr->handle = handles[i];
    OD_TRY(ort_check(ort->OpAttr_GetName(attr->handle, &attr->name)));
    // It fails for kinds that the C API lacks. Nothing reads those, so their node is declined.
    od_status_free(ort_check(ort->OpAttr_GetType(attr->handle, &attr->type)));
  }
  return OD_OK;
}

od_status onnx_node_read(onnx_graph *self, const OrtNode *source, onnx_node *node) {
  const char *provider = NULL;
  *node = (onnx_node){.handle = source};
  OD_TRY(ort_check(ort->Node_GetName(source, &node->name)));
  OD_TRY(ort_check(ort->Node_GetOperatorType(source, &node->op)));
  OD_TRY(ort_check(ort->Node_GetDomain(source, &node->domain)));
  OD_TRY(ort_check(ort->Node_GetSinceVersion(source, &node->version)));
  OD_TRY(ort_check(ort->Node_GetEpName(source, &provider)));
  node->is_assigned = provider && *provider;
  OD_TRY(read_edges(self, node));
  for (int64_t i = 0; !*node->name && i < node->output_count; i++) {
    if (node->outputs[i]) node->name = node->outputs[i]->name;
  }
  return read_attrs(&self->values.memory, node);
}

od_status onnx_graph_read(const OrtGraph *source, onnx_graph *self) {
  *self = (onnx_graph){0};
  const OrtNode *parent = NULL;
  size_t count = 0;
  OD_TRY(ort_check(ort->Graph_GetParentNode(source, &parent)));
  OD_TRY(ort_check(ort->Graph_GetNumNodes(source, &count)));
  if (parent) OD_TRY(ort_check(ort->Node_GetOperatorType(parent, &self->parent_op)));
  const OrtNode **handles = ARENA_NEW(&self->values.memory, const OrtNode *, count);
  self->nodes = ARENA_NEW(&self->values.memory, onnx_node, count);
  if (!handles || !self->nodes) return od_out_of_memory();
  OD_TRY(ort_check(ort->Graph_GetNodes(source, handles, count)));
  for (size_t i = 0; i < count; i++) {
    onnx_node *node = &self->nodes[self->node_count++];
    OD_TRY(onnx_node_read(self, handles[i], node));
    for (int64_t k = 0; k < node->output_count; k++) {
      if (node->outputs[k]) node->outputs[k]->producer = node;
    }
  }
  return OD_OK;
}

void onnx_graph_free(onnx_graph *self) { name_map_clear(&self->values); }

od_status borrow_ort_value(const OrtValue *value, od_tensor **out_tensor) {
  od_borrowed borrowed = {.struct_size = sizeof borrowed, .flags = OD_TENSOR_READ_ONLY};
  ONNXTensorElementDataType code = ONNX_TENSOR_ELEMENT_DATA_TYPE_UNDEFINED;
  size_t rank = 0;
  if (!value) return od_errorf(OD_INVALID_ARGUMENT, "a tensor has no value");
  OD_TRY(ort_check(
      ort->GetTensorElementTypeAndShapeDataReference(value, &code, &borrowed.shape.dims, &rank)));
  borrowed.shape.rank = (int64_t)rank;
  borrowed.dtype = dtype_of_code(ort_dtypes, code);
  if (!borrowed.dtype) return od_errorf(OD_UNIMPLEMENTED, "opdock lacks ONNX's dtype %d", code);
  OD_TRY(ort_check(ort->GetTensorMutableData((OrtValue *)value, &borrowed.data)));
  return od_tensor_borrow(&borrowed, out_tensor);
}
