#include "sdk/host/bridges/kernels.h"

#include <stdatomic.h>

#include "sdk/host/bridges/attrs.h"

enum { MAX_PROBES = 16, USUAL_KEY_WORDS = 48 };

typedef struct kept_kernel {
  od_prepared *prepared;
  size_t length;
  uint64_t key[];
} kept_kernel;

// Words beyond the capacity are counted, but not stored.
typedef struct key_writer {
  uint64_t *words;
  size_t capacity;
  size_t length;
  uint64_t hash;
} key_writer;

static inline void put_word(key_writer *key, uint64_t word) {
  if (key->length < key->capacity) key->words[key->length] = word;
  key->length++;
  key->hash = (key->hash ^ key->hash >> 29 ^ word) * UINT64_C(0x9e3779b97f4a7c15);
}

static void put_bytes(key_writer *key, const void *data, size_t size) {
  put_word(key, size);
  for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
    uint64_t word = 0;
    memcpy(&word, (const char *)data + done, size - done < sizeof word ? size - done : sizeof word);
    put_word(key, word);
  }
}

// The name is the schema's own, so its address tells attributes apart.
static void put_attr(key_writer *key, const od_attr *attr) {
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
      put_word(key, (uint64_t)attr->value.shape.rank);
      for (int64_t i = 0; i < attr->value.shape.rank; i++) {
        put_word(key, (uint64_t)attr->value.shape.dims[i]);
      }
      break;
    default:
      put_bytes(key, items, count * sizeof(int64_t));
  }
}

static key_writer write_key(const bridge_call *call, uint64_t *words, size_t capacity) {
  key_writer key = {.words = words, .capacity = capacity};
  put_word(&key, (uintptr_t)call->lane);
  put_word(&key, (uint64_t)call->input_count);
  for (int64_t i = 0; i < call->input_count; i++) put_word(&key, (uint64_t)call->inputs[i].dtype);
  for (int64_t i = 0; i < call->attr_count; i++) put_attr(&key, &call->attrs[i]);
  return key;
}

static od_status prepare(const bridge_call *call, od_prepared **out_prepared) {
  od_tensor_spec *specs = SCRATCH_NEW(call->memory, od_tensor_spec, call->input_count);
  if (!specs) return od_out_of_memory();
  for (int64_t i = 0; i < call->input_count; i++) {
    specs[i] = (od_tensor_spec){call->inputs[i].dtype, od_shape_unknown(), NULL};
  }
  const od_op_call request = {.struct_size = sizeof request,
                              .flags = OD_NO_FALLBACK,
                              .op = call->op->schema->name,
                              .attrs = call->attrs,
                              .attr_count = call->attr_count,
                              .stream = call->lane ? call->lane->stream : NULL};
  return od_prepare(call->op->context, &request, specs, call->input_count, out_prepared);
}

// Fills the slot, unless another thread does so first.
static od_status fill_slot(const bridge_call *call, const key_writer *key,
                           _Atomic(kept_kernel *) *slot) {
  kept_kernel *made = malloc(sizeof *made + key->length * sizeof(uint64_t));
  if (!made) return od_out_of_memory();
  made->length = key->length;
  memcpy(made->key, key->words, key->length * sizeof(uint64_t));
  od_status status = prepare(call, &made->prepared);
  kept_kernel *empty = NULL;
  if (!status && atomic_compare_exchange_strong(slot, &empty, made)) return OD_OK;
  if (!status) od_prepared_release(made->prepared);
  free(made);
  return status;
}

od_status kernels_find(const bridge_call *call, od_prepared **out_prepared, bool *out_is_kept) {
  uint64_t usual[USUAL_KEY_WORDS];
  key_writer key = write_key(call, usual, USUAL_KEY_WORDS);
  if (key.length > key.capacity) {
    uint64_t *larger = SCRATCH_NEW(call->memory, uint64_t, key.length);
    if (!larger) return od_out_of_memory();
    key = write_key(call, larger, key.length);
  }
  *out_is_kept = true;
  for (size_t probe = 0; probe < MAX_PROBES; probe++) {
    _Atomic(kept_kernel *) *slot = &call->op->kernels[((key.hash >> 32) + probe) % KERNEL_SLOTS];
    if (!atomic_load(slot)) OD_TRY(fill_slot(call, &key, slot));
    const kept_kernel *kept = atomic_load(slot);
    if (kept->length == key.length &&
        memcmp(kept->key, key.words, key.length * sizeof(uint64_t)) == 0) {
      *out_prepared = kept->prepared;
      return OD_OK;
    }
  }
  *out_is_kept = false;
  return prepare(call, out_prepared);
}
