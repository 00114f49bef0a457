#include "sdk/frameworks/onnxruntime/attrs.h"

#include "sdk/frameworks/onnxruntime/runtime.h"

// An attribute in ONNX's terms.
typedef struct raw_attr {
  OrtOpAttrType type;
  size_t count;  // The number of items; for a string, enough bytes to hold it.
} raw_attr;

typedef struct attr_source {
  const void *from;
  raw_attr (*measure)(const void *from, const char *name);
  OrtStatus *(*read)(const void *from, const char *name, raw_attr found, void *out);
} attr_source;

static bool succeeds(OrtStatus *error) {
  if (error) ort->ReleaseStatus(error);
  return !error;
}

static size_t item_bytes(OrtOpAttrType type) {
  if (type == ORT_OP_ATTR_INT || type == ORT_OP_ATTR_INTS) return sizeof(int64_t);
  return type == ORT_OP_ATTR_FLOAT || type == ORT_OP_ATTR_FLOATS ? sizeof(float) : 1;
}

// ONNX Runtime tells a kernel that an attribute is absent if it asks for the wrong type, so each
// type is tried in turn.
static raw_attr measure_in_node(const void *node, const char *name) {
  size_t size = 0, floats = 0;
  if (succeeds(ort->KernelInfoGetAttribute_int64(node, name, &(int64_t){0})))
    return (raw_attr){ORT_OP_ATTR_INT, 1};
  if (succeeds(ort->KernelInfoGetAttribute_float(node, name, &(float){0})))
    return (raw_attr){ORT_OP_ATTR_FLOAT, 1};
  if (succeeds(ort->KernelInfoGetAttribute_string(node, name, NULL, &size)))
    return (raw_attr){ORT_OP_ATTR_STRING, size};
  const bool has_ints = succeeds(ort->KernelInfoGetAttributeArray_int64(node, name, NULL, &size));
  const bool has_floats =
      succeeds(ort->KernelInfoGetAttributeArray_float(node, name, NULL, &floats));
  if (has_ints && !(has_floats && floats)) return (raw_attr){ORT_OP_ATTR_INTS, size};
  return (raw_attr){has_floats ? ORT_OP_ATTR_FLOATS : ORT_OP_ATTR_UNDEFINED, floats};
}

static OrtStatus *read_in_node(const void *node, const char *name, raw_attr found, void *out) {
  switch (found.type) {
    case ORT_OP_ATTR_INT:
      return ort->KernelInfoGetAttribute_int64(node, name, out);
    case ORT_OP_ATTR_INTS:
      return ort->KernelInfoGetAttributeArray_int64(node, name, out, &found.count);
    case ORT_OP_ATTR_FLOAT:
      return ort->KernelInfoGetAttribute_float(node, name, out);
    case ORT_OP_ATTR_FLOATS:
      return ort->KernelInfoGetAttributeArray_float(node, name, out, &found.count);
    default:
      return ort->KernelInfoGetAttribute_string(node, name, out, &found.count);
  }
}

static raw_attr measure_in_handle(const void *attr, const char *name) {
  (void)name;
  raw_attr found = {ORT_OP_ATTR_UNDEFINED, 0};
  if (!succeeds(ort->OpAttr_GetType(attr, &found.type))) found.type = (OrtOpAttrType)-1;
  // With an empty buffer the call fails, but reports the size that it needs.
  (void)succeeds(ort->ReadOpAttr(attr, found.type, NULL, 0, &found.count));
  found.count /= item_bytes(found.type);
  return found;
}

static OrtStatus *read_in_handle(const void *attr, const char *name, raw_attr found, void *out) {
  (void)name;
  return ort->ReadOpAttr(attr, found.type, out, found.count * item_bytes(found.type), &found.count);
}

static raw_attr measure_in_inference(const void *inference, const char *name) {
  const OrtOpAttr *attr = NULL;
  const bool exists = succeeds(ort->ShapeInferContext_GetAttribute(inference, name, &attr)) && attr;
  return exists ? measure_in_handle(attr, name) : (raw_attr){ORT_OP_ATTR_UNDEFINED, 0};
}

static OrtStatus *read_in_inference(const void *inference, const char *name, raw_attr found,
                                    void *out) {
  const OrtOpAttr *attr = NULL;
  OrtStatus *error = ort->ShapeInferContext_GetAttribute(inference, name, &attr);
  return error ? error : read_in_handle(attr, name, found, out);
}

static od_status check_type(const od_attr_schema *schema, raw_attr found) {
  static const char *const names[] = {"",        "an int",           "a list of ints",
                                      "a float", "a list of floats", "a string"};
  const od_attr_kind kind = attr_item_kind(schema->kind);
  const bool is_sequence = attr_is_sequence(schema->kind);
  OrtOpAttrType wanted = is_sequence ? ORT_OP_ATTR_INTS : ORT_OP_ATTR_INT;
  if (kind == OD_ATTR_FLOAT) wanted = is_sequence ? ORT_OP_ATTR_FLOATS : ORT_OP_ATTR_FLOAT;
  if (kind == OD_ATTR_STRING) wanted = ORT_OP_ATTR_STRING;
  const bool is_empty_list =
      !found.count && (found.type == ORT_OP_ATTR_INTS || found.type == ORT_OP_ATTR_FLOATS);
  if (found.type == wanted || (is_sequence && is_empty_list)) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "attribute '%s' must be %s", schema->name, names[wanted]);
}

static od_status read_attr(attr_source source, const od_attr_schema *schema, raw_attr found,
                           arena *memory, od_attr *out_attr) {
  OD_TRY(check_type(schema, found));
  const bool is_string = found.type == ORT_OP_ATTR_STRING;
  void *raw = arena_array(memory, (int64_t)found.count + 1, item_bytes(found.type));
  attr_items items;
  OD_TRY(attr_items_reserve(memory, schema->kind, is_string ? 1 : (int64_t)found.count, &items));
  if (!raw) return od_out_of_memory();
  if (found.count) OD_TRY(ort_check(source.read(source.from, schema->name, found, raw)));
  if (is_string) {
    items.strings[0] = (od_string){raw, strlen(raw)};
  } else if (attr_item_kind(schema->kind) == OD_ATTR_FLOAT) {
    for (int64_t i = 0; i < items.count; i++) items.reals[i] = attr_widen(((float *)raw)[i]);
  } else {
    items.any = raw;
  }
  return attr_from_items(schema, items, ort_dtypes, out_attr);
}

static od_status read_attrs(attr_source source, const od_schema *schema, arena *memory,
                            ort_attrs *out) {
  *out = (ort_attrs){ARENA_NEW(memory, od_attr, schema->attr_count), 0};
  if (!out->items) return od_out_of_memory();
  for (int64_t i = 0; i < schema->attr_count; i++) {
    const raw_attr found = source.measure(source.from, schema->attrs[i]->name);
    if (found.type == ORT_OP_ATTR_UNDEFINED) continue;
    OD_TRY(read_attr(source, schema->attrs[i], found, memory, &out->items[out->count++]));
  }
  return OD_OK;
}

od_status ort_attrs_of_node(const od_schema *schema, const OrtKernelInfo *node, arena *memory,
                            ort_attrs *out_attrs) {
  return read_attrs((attr_source){node, measure_in_node, read_in_node}, schema, memory, out_attrs);
}

od_status ort_attrs_of_inference(const od_schema *schema, const OrtShapeInferContext *inference,
                                 arena *memory, ort_attrs *out_attrs) {
  return read_attrs((attr_source){inference, measure_in_inference, read_in_inference}, schema,
                    memory, out_attrs);
}

od_status ort_attr_of_handle(const od_attr_schema *schema, const OrtOpAttr *attr, arena *memory,
                             od_attr *out_attr) {
  return read_attr((attr_source){attr, measure_in_handle, read_in_handle}, schema,
                   measure_in_handle(attr, schema->name), memory, out_attr);
}
