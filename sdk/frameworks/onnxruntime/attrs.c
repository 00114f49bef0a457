#include "sdk/frameworks/onnxruntime/attrs.h"

#include "sdk/frameworks/onnxruntime/onnxruntime_api.h"

// An attribute in ONNX's terms.
typedef struct raw_attr {
  int32_t type;
  size_t count;  // Of items; for a string, enough bytes for it.
} raw_attr;

typedef struct attr_source {
  const void *from;
  raw_attr (*measure)(const void *from, const char *name);
  void *(*read)(const void *from, const char *name, raw_attr found, void *out);
} attr_source;

static bool succeeds(void *error) {
  if (error) ort.release_error(error);
  return !error;
}

static size_t item_bytes(int32_t type) {
  if (type == ORT_INT || type == ORT_INTS) return sizeof(int64_t);
  return type == ORT_FLOAT || type == ORT_FLOATS ? sizeof(float) : 1;
}

// A kernel is told that an attribute of another type is absent, so each type is asked for in turn.
static raw_attr measure_in_node(const void *node, const char *name) {
  size_t size = 0, floats = 0;
  if (succeeds(ort.node_int(node, name, &(int64_t){0}))) return (raw_attr){ORT_INT, 1};
  if (succeeds(ort.node_float(node, name, &(float){0}))) return (raw_attr){ORT_FLOAT, 1};
  if (succeeds(ort.node_string(node, name, NULL, &size))) return (raw_attr){ORT_STRING, size};
  const bool has_ints = succeeds(ort.node_ints(node, name, NULL, &size));
  const bool has_floats = succeeds(ort.node_floats(node, name, NULL, &floats));
  if (has_ints && !(has_floats && floats)) return (raw_attr){ORT_INTS, size};
  return (raw_attr){has_floats ? ORT_FLOATS : ORT_ABSENT, floats};
}

static void *read_in_node(const void *node, const char *name, raw_attr found, void *out) {
  switch (found.type) {
    case ORT_INT:
      return ort.node_int(node, name, out);
    case ORT_INTS:
      return ort.node_ints(node, name, out, &found.count);
    case ORT_FLOAT:
      return ort.node_float(node, name, out);
    case ORT_FLOATS:
      return ort.node_floats(node, name, out, &found.count);
    default:
      return ort.node_string(node, name, out, &found.count);
  }
}

static raw_attr measure_in_inference(const void *inference, const char *name) {
  const void *attr = NULL;
  raw_attr found = {ORT_ABSENT, 0};
  if (!succeeds(ort.inference_attr(inference, name, &attr)) || !attr) return found;
  if (!succeeds(ort.attr_type(attr, &found.type))) found.type = -1;
  // With no room it fails, but gives the size.
  (void)succeeds(ort.read_attr(attr, found.type, NULL, 0, &found.count));
  found.count /= item_bytes(found.type);
  return found;
}

static void *read_in_inference(const void *inference, const char *name, raw_attr found, void *out) {
  const void *attr = NULL;
  void *error = ort.inference_attr(inference, name, &attr);
  const size_t bytes = found.count * item_bytes(found.type);
  return error ? error : ort.read_attr(attr, found.type, out, bytes, &found.count);
}

static od_status check_type(const od_attr_schema *schema, raw_attr found) {
  static const char *const names[] = {"",        "an int",           "a list of ints",
                                      "a float", "a list of floats", "a string"};
  const od_attr_kind kind = attr_item_kind(schema->kind);
  const bool is_sequence = attr_is_sequence(schema->kind);
  int32_t wanted = is_sequence ? ORT_INTS : ORT_INT;
  if (kind == OD_ATTR_FLOAT) wanted = is_sequence ? ORT_FLOATS : ORT_FLOAT;
  if (kind == OD_ATTR_STRING) wanted = ORT_STRING;
  const bool is_empty_list = !found.count && (found.type == ORT_INTS || found.type == ORT_FLOATS);
  if (found.type == wanted || (is_sequence && is_empty_list)) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "attribute '%s' must be %s", schema->name, names[wanted]);
}

static od_status read_attr(attr_source source, const od_attr_schema *schema, raw_attr found,
                           arena *memory, od_attr *out_attr) {
  OD_TRY(check_type(schema, found));
  const bool is_string = found.type == ORT_STRING;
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
    if (found.type == ORT_ABSENT) continue;
    OD_TRY(read_attr(source, schema->attrs[i], found, memory, &out->items[out->count++]));
  }
  return OD_OK;
}

od_status ort_attrs_of_node(const od_schema *schema, const void *node, arena *memory,
                            ort_attrs *out_attrs) {
  return read_attrs((attr_source){node, measure_in_node, read_in_node}, schema, memory, out_attrs);
}

od_status ort_attrs_of_inference(const od_schema *schema, const void *inference, arena *memory,
                                 ort_attrs *out_attrs) {
  return read_attrs((attr_source){inference, measure_in_inference, read_in_inference}, schema,
                    memory, out_attrs);
}
