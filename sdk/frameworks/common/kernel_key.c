#include "sdk/frameworks/common/kernel_key.h"

#include "sdk/frameworks/common/attrs.h"

static inline void put_word(kernel_key *key, uint64_t word) {
  if (key->length < key->capacity) key->words[key->length] = word;
  key->length++;
  key->hash = (key->hash << 7 | key->hash >> 57) ^ word;
}

static inline void put_bytes(kernel_key *key, const void *data, size_t size) {
  put_word(key, size);
  const unsigned char *bytes = data;
  uint64_t word;
  for (; size >= sizeof word; size -= sizeof word, bytes += sizeof word) {
    memcpy(&word, bytes, sizeof word);
    put_word(key, word);
  }
  if (!size) return;
  for (word = 0; size; size--) word = word << 8 | *bytes++;
  put_word(key, word);
}

static inline void put_shape(kernel_key *key, od_shape shape) {
  put_word(key, (uint64_t)shape.rank);
  for (int64_t axis = 0; axis < shape.rank; axis++) put_word(key, (uint64_t)shape.dims[axis]);
}

// The name is the schema's own, so its address tells attributes apart.
static inline void put_attr(kernel_key *key, const od_attr *attr) {
  const bool is_list = attr->kind & OD_ATTR_LIST;
  const size_t count = is_list ? (size_t)attr->count : 1;
  const void *items = is_list ? attr->value.items : &attr->value;
  put_word(key, (uintptr_t)attr->name);
  switch (attr_item_kind(attr->kind)) {
    case OD_ATTR_BOOL:
      put_bytes(key, items, count);
      break;
    case OD_ATTR_TYPE:
      put_bytes(key, items, count * sizeof(od_dtype));
      break;
    case OD_ATTR_STRING:
      put_word(key, count);
      for (const od_string *each = items; each < (const od_string *)items + count; each++) {
        put_bytes(key, each->data, each->size);
      }
      break;
    case OD_ATTR_SHAPE:
      put_shape(key, attr->value.shape);
      break;
    default:
      put_bytes(key, items, count * sizeof(int64_t));
  }
}

kernel_key kernel_key_write(const bridge_call *call, bool is_sized, uint64_t *words,
                            size_t capacity) {
  kernel_key key = {.words = words, .capacity = capacity};
  put_word(&key, (uintptr_t)call->binding);
  put_word(&key, (uint64_t)call->replica);
  put_word(&key, (uint64_t)call->input_count);
  for (int64_t i = 0; i < call->input_count; i++) {
    put_word(&key, (uint64_t)call->inputs[i].dtype);
    if (is_sized) put_shape(&key, call->inputs[i].shape);
  }
  for (int64_t i = 0; i < call->attr_count; i++) put_attr(&key, &call->attrs[i]);
  key.hash = (key.hash ^ key.hash >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 32;
  return key;
}
