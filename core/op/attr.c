#include "core/op/attr.h"

#include "core/base/containers.h"
#include "core/base/limits.h"
#include "core/tensor/tensor.h"

static const struct {
  size_t item_bytes;
  const char *name;
  const char *list_name;
} kinds[] = {
    {0, "nothing", "list"},
    [OD_ATTR_INT] = {sizeof(int64_t), "int", "list(int)"},
    [OD_ATTR_FLOAT] = {sizeof(double), "float", "list(float)"},
    [OD_ATTR_BOOL] = {sizeof(uint8_t), "bool", "list(bool)"},
    [OD_ATTR_STRING] = {sizeof(od_string), "string", "list(string)"},
    [OD_ATTR_TYPE] = {sizeof(od_dtype), "type", "list(type)"},
    [OD_ATTR_SHAPE] = {sizeof(od_shape), "shape", "list(shape)"},
    [OD_ATTR_TENSOR] = {sizeof(od_tensor *), "tensor", "list(tensor)"},
    [OD_ATTR_FUNCTION] = {sizeof(od_function_ref), "function", "list(function)"},
};

static int kind_index(od_attr_kind item_kind) {
  return item_kind > 0 && item_kind <= OD_ATTR_FUNCTION ? item_kind : 0;
}

size_t attr_item_bytes(od_attr_kind item_kind) { return kinds[kind_index(item_kind)].item_bytes; }

const char *attr_kind_name(od_attr_kind kind) {
  const int index = kind_index(attr_item_kind(kind));
  return attr_is_list(kind) ? kinds[index].list_name : kinds[index].name;
}

const od_attr *attrs_find(const od_attr *attrs, int64_t count, const char *name) {
  for (int64_t i = 0; i < count; i++) {
    if (attrs[i].name[0] == name[0] && strcmp(attrs[i].name, name) == 0) return &attrs[i];
  }
  return NULL;
}

// An empty list need not say what it is a list of.
static bool is_well_formed(const od_attr *attr) {
  const int64_t count = attr_item_count(attr);
  return attr->name &&
         (count == 0 || (count > 0 && attr_items(attr) && kind_index(attr_item_kind(attr->kind))));
}

static od_status copy_nested(arena *memory, const od_attr *attrs, int64_t count, int depth,
                             od_attr **out_copies);

static od_status own_function(arena *memory, od_function_ref *function, int depth) {
  if (!function->name) return od_errorf(OD_INVALID_ARGUMENT, "the function has no name");
  if (depth >= MAX_ATTR_NESTING) {
    return od_errorf(OD_INVALID_ARGUMENT, "functions nest more than %d deep", MAX_ATTR_NESTING);
  }
  od_attr *attrs;
  OD_TRY(copy_nested(memory, function->attrs, function->attr_count, depth + 1, &attrs));
  function->attrs = attrs;
  function->name = arena_text(memory, function->name);
  return function->name ? OD_OK : od_out_of_memory();
}

// Replaces what the item borrows with the arena's own copy.
static od_status own_item(arena *memory, od_attr_kind kind, void *item, int depth) {
  switch (kind) {
    case OD_ATTR_BOOL:
      *(uint8_t *)item = *(uint8_t *)item != 0;
      return OD_OK;
    case OD_ATTR_STRING: {
      od_string *string = item;
      if (string->size && !string->data) return od_errorf(OD_INVALID_ARGUMENT, "the text is null");
      string->data = arena_bytes_as_text(memory, string->data, string->size);
      return string->data ? OD_OK : od_out_of_memory();
    }
    case OD_ATTR_SHAPE:
      OD_TRY(shape_check(*(od_shape *)item));
      return arena_shape(memory, *(od_shape *)item, item);
    case OD_ATTR_TENSOR: {
      od_tensor **tensor = item;
      if (!*tensor) return od_errorf(OD_INVALID_ARGUMENT, "the tensor is null");
      OD_TRY(tensor_as_constant(*tensor, tensor));
      return tensor_release_with(memory, *tensor);
    }
    case OD_ATTR_FUNCTION:
      return own_function(memory, item, depth);
    default:
      return OD_OK;
  }
}

static od_status own_attr(arena *memory, od_attr *attr, int depth) {
  const od_attr_kind kind = attr_item_kind(attr->kind);
  const size_t item_bytes = attr_item_bytes(kind);
  char *items = (char *)&attr->value;
  if (attr_is_list(attr->kind)) {
    attr->value.items = items = arena_copy(memory, attr->value.items, attr->count, item_bytes);
  }
  attr->name = arena_text(memory, attr->name);
  if (!items || !attr->name) return od_out_of_memory();
  for (int64_t i = 0; i < attr_item_count(attr); i++) {
    OD_TRY(own_item(memory, kind, items + (size_t)i * item_bytes, depth));
  }
  return OD_OK;
}

static od_status copy_nested(arena *memory, const od_attr *attrs, int64_t count, int depth,
                             od_attr **out_copies) {
  if (count < 0 || count > MAX_NODE_ATTRS || (count && !attrs)) {
    return od_errorf(OD_INVALID_ARGUMENT, "there must be an array of 0 to %d attributes",
                     MAX_NODE_ATTRS);
  }
  od_attr *copies = *out_copies = arena_copy(memory, attrs, count, sizeof *attrs);
  if (!copies) return od_out_of_memory();
  for (int64_t i = 0; i < count; i++) {
    const char *name = attrs[i].name ? attrs[i].name : "";
    if (!is_well_formed(&attrs[i])) {
      return od_errorf(OD_INVALID_ARGUMENT, "attribute '%s' lacks a name, a kind or its items",
                       name);
    }
    if (attrs_find(attrs, i, name)) {
      return od_errorf(OD_INVALID_ARGUMENT, "attribute '%s' is given twice", name);
    }
    OD_TRY(od_status_prefix(own_attr(memory, &copies[i], depth), "attribute '%s'", name));
  }
  return OD_OK;
}

od_status attrs_copy(arena *memory, const od_attr *attrs, int64_t count, od_attr **out_copies) {
  return copy_nested(memory, attrs, count, 0, out_copies);
}

// The bytes by which an item is hashed and compared. A shape of unknown rank gives one byte, which
// no known shape does.
static od_string item_content(const od_attr *attr, int64_t index) {
  const od_attr_kind kind = attr_item_kind(attr->kind);
  const void *item = (const char *)attr_items(attr) + (size_t)index * attr_item_bytes(kind);
  if (kind == OD_ATTR_STRING) return *(const od_string *)item;
  if (kind != OD_ATTR_SHAPE) return (od_string){item, attr_item_bytes(kind)};
  const od_shape *shape = item;
  if (shape->rank < 0) return (od_string){"*", 1};
  return (od_string){(const char *)shape->dims, (uint64_t)shape->rank * sizeof(int64_t)};
}

static bool same_bytes(od_string a, od_string b) {
  return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

bool attrs_hash(const od_attr *attrs, int64_t count, uint64_t *hash) {
  if (count < 0 || (count && !attrs)) return false;
  for (const od_attr *attr = attrs; count--; attr++) {
    if (!is_well_formed(attr) || attr_item_kind(attr->kind) >= OD_ATTR_TENSOR) return false;
    for (int64_t i = 0; i < attr_item_count(attr); i++) {
      const od_string content = item_content(attr, i);
      if (content.size && !content.data) return false;
      uint64_t word = 0;
      for (uint64_t j = 0; j < content.size; j++) word = word * 131 + (uint8_t)content.data[j];
      *hash = hash_word(*hash, word);
    }
  }
  return true;
}

bool attrs_equal(const od_attr *a, const od_attr *b, int64_t count) {
  for (; count--; a++, b++) {
    if (a->kind != b->kind || attr_item_count(a) != attr_item_count(b) ||
        strcmp(a->name, b->name) != 0) {
      return false;
    }
    for (int64_t i = 0; i < attr_item_count(a); i++) {
      if (!same_bytes(item_content(a, i), item_content(b, i))) return false;
    }
  }
  return true;
}

static od_status append_hex(text *key, od_string bytes) {
  static const char digits[] = "0123456789abcdef";
  char piece[128];
  for (uint64_t done = 0; done < bytes.size;) {
    size_t length = 0;
    for (; length < sizeof piece && done < bytes.size; done++) {
      piece[length++] = digits[(uint8_t)bytes.data[done] >> 4];
      piece[length++] = digits[bytes.data[done] & 15];
    }
    OD_TRY(text_append_bytes(key, piece, length));
  }
  return text_append_bytes(key, ",", 1);
}

static od_status append_number(text *key, int64_t number) {
  return append_hex(key, (od_string){(const char *)&number, sizeof number});
}

static od_status append_tensor(text *key, const od_tensor *tensor) {
  OD_TRY(append_number(key, tensor->dtype));
  OD_TRY(append_hex(
      key, (od_string){(const char *)tensor->dims, (uint64_t)tensor->rank * sizeof(int64_t)}));
  if (dtype_is_object(tensor->dtype)) return append_number(key, (intptr_t)tensor->data);
  if (tensor->dtype != OD_STRING) {
    return append_hex(key, (od_string){tensor->data, od_tensor_bytes(tensor)});
  }
  for (int64_t i = 0; i < tensor->count; i++) {
    OD_TRY(append_hex(key, ((const od_string *)tensor->data)[i]));
  }
  return OD_OK;
}

static od_status append_function(text *key, const od_function_ref *function) {
  OD_TRY(append_hex(key, (od_string){function->name, strlen(function->name)}));
  OD_TRY(append_number(key, function->attr_count));
  for (int64_t i = 0; i < function->attr_count; i++) {
    OD_TRY(attr_append_key(&function->attrs[i], key));
  }
  return OD_OK;
}

od_status attr_append_key(const od_attr *attr, text *key) {
  OD_TRY(append_hex(key, (od_string){attr->name, strlen(attr->name)}));
  OD_TRY(append_number(key, attr_item_count(attr) << 8 | attr->kind));
  for (int64_t i = 0; i < attr_item_count(attr); i++) {
    if (attr_item_kind(attr->kind) == OD_ATTR_TENSOR) {
      OD_TRY(append_tensor(key, ((const od_tensor *const *)attr_items(attr))[i]));
    } else if (attr_item_kind(attr->kind) == OD_ATTR_FUNCTION) {
      OD_TRY(append_function(key, (const od_function_ref *)attr_items(attr) + i));
    } else {
      OD_TRY(append_hex(key, item_content(attr, i)));
    }
  }
  return OD_OK;
}

bool attr_list_has(const od_attr *list, const void *value) {
  const od_string wanted = attr_item_kind(list->kind) == OD_ATTR_STRING
                               ? *(const od_string *)value
                               : (od_string){value, sizeof(od_dtype)};
  for (int64_t i = 0; i < list->count; i++) {
    if (same_bytes(item_content(list, i), wanted)) return true;
  }
  return false;
}

void attr_append_items(const od_attr *attr, text *out) {
  for (int64_t i = 0; i < attr_item_count(attr); i++) {
    if (i) text_append(out, ", ");
    if (attr_item_kind(attr->kind) == OD_ATTR_STRING) {
      text_append(out, "'%s'", ((const od_string *)attr_items(attr))[i].data);
    } else {
      text_append(out, "%s", od_dtype_name(((const od_dtype *)attr_items(attr))[i]));
    }
  }
}
