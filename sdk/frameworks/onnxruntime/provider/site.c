#include "sdk/frameworks/onnxruntime/provider/site.h"

#include "opdock/tensor.h"
#include "sdk/frameworks/onnxruntime/attrs.h"
#include "sdk/frameworks/onnxruntime/runtime.h"

static const onnx_attr *take_attr(site *at, const char *name) {
  for (onnx_attr *attr = at->node->attrs; attr < at->node->attrs + at->node->attr_count; attr++) {
    if (strcmp(attr->name, name) != 0) continue;
    attr->is_read = true;
    return attr;
  }
  return NULL;
}

static bool read_attr(site *at, const char *name, od_attr_kind kind, od_attr *out_attr) {
  const onnx_attr *attr = take_attr(at, name);
  const od_attr_schema schema = {.struct_size = sizeof schema, .kind = kind, .name = name};
  return attr && succeeds(at->builder, ort_attr_of_handle(&schema, attr->handle,
                                                          &at->builder->memory, out_attr));
}

int64_t int_attr(site *at, const char *name, int64_t otherwise) {
  od_attr attr;
  return read_attr(at, name, OD_ATTR_INT, &attr) ? attr.value.integer : otherwise;
}

double float_attr(site *at, const char *name, double otherwise) {
  od_attr attr;
  return (float)(read_attr(at, name, OD_ATTR_FLOAT, &attr) ? attr.value.real : otherwise);
}

const char *text_attr(site *at, const char *name, const char *otherwise) {
  od_attr attr;
  return read_attr(at, name, OD_ATTR_STRING, &attr) ? attr.value.string.data : otherwise;
}

od_dims ints_attr(site *at, const char *name) {
  od_attr attr;
  od_dims entries;
  const bool is_read =
      read_attr(at, name, OD_ATTR_INT | OD_ATTR_LIST, &attr) &&
      succeeds(at->builder,
               od_dims_from_shape(od_shape_of(attr.count, attr.value.integers), &entries));
  return is_read ? entries : (od_dims){.rank = OD_UNKNOWN_RANK};
}

static void release_value(void *value) { ort->ReleaseValue(value); }

term *tensor_attr(site *at, const char *name) {
  builder *b = at->builder;
  const onnx_attr *attr = take_attr(at, name);
  OrtValue *value = NULL;
  od_tensor *tensor = NULL;
  if (!attr) return NULL;
  if (b->error) return &b->failed;
  const bool is_read =
      succeeds(b, ort_check(ort->OpAttr_GetTensorAttributeAsOrtValue(attr->handle, &value))) &&
      succeeds(b, arena_own(&b->memory, release_value, value)) &&
      succeeds(b, borrow_ort_value(value, &tensor));
  return is_read ? constant(b, tensor) : &b->failed;
}

term *ints_operand(site *at, const char *name, int64_t input) {
  od_attr attr;
  if (!read_attr(at, name, OD_ATTR_INT | OD_ATTR_LIST, &attr)) return at->inputs[input];
  return vector(at->builder, attr.count, attr.value.integers);
}

term *decline_attr(site *at, const char *name) {
  return decline(at->builder, "this value of the attribute '%s' is not implemented", name);
}
