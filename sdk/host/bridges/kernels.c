#include "sdk/host/bridges/kernels.h"

#include <stdatomic.h>

#include "sdk/host/bridges/attrs.h"

enum { MAX_PROBES = 16, SIZED_PROBES = 4, USUAL_KEY_WORDS = 48 };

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
  key->hash = (key->hash << 7 | key->hash >> 57) ^ word;
}

static inline void put_bytes(key_writer *key, const void *data, size_t size) {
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

static inline void put_shape(key_writer *key, od_shape shape) {
  put_word(key, (uint64_t)shape.rank);
  for (int64_t axis = 0; axis < shape.rank; axis++) put_word(key, (uint64_t)shape.dims[axis]);
}

// The name is the schema's own, so its address tells attributes apart.
static inline void put_attr(key_writer *key, const od_attr *attr) {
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

static key_writer write_key(const bridge_call *call, bool is_sized, uint64_t *words,
                            size_t capacity) {
  key_writer key = {.words = words, .capacity = capacity};
  put_word(&key, (uintptr_t)call->lane);
  put_word(&key, (uint64_t)call->input_count);
  for (int64_t i = 0; i < call->input_count; i++) {
    put_word(&key, (uint64_t)call->inputs[i].dtype);
    if (is_sized) put_shape(&key, call->inputs[i].shape);
  }
  for (int64_t i = 0; i < call->attr_count; i++) put_attr(&key, &call->attrs[i]);
  return key;
}

static od_status prepare(const bridge_call *call, bool is_sized, od_prepared **out_prepared) {
  od_tensor_spec *specs = SCRATCH_NEW(call->memory, od_tensor_spec, call->input_count);
  if (!specs) return od_out_of_memory();
  for (int64_t i = 0; i < call->input_count; i++) {
    const bridge_input *input = &call->inputs[i];
    specs[i] = (od_tensor_spec){input->dtype, is_sized ? input->shape : od_shape_unknown(), NULL};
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
static od_status fill_slot(const bridge_call *call, bool is_sized, const key_writer *key,
                           _Atomic(kept_kernel *) *slot) {
  kept_kernel *made = malloc(sizeof *made + key->length * sizeof(uint64_t));
  if (!made) return od_out_of_memory();
  made->length = key->length;
  memcpy(made->key, key->words, key->length * sizeof(uint64_t));
  od_status status = prepare(call, is_sized, &made->prepared);
  kept_kernel *empty = NULL;
  if (!status && atomic_compare_exchange_strong(slot, &empty, made)) return OD_OK;
  if (!status) od_prepared_release(made->prepared);
  free(made);
  return status;
}

// Gives null if the table has no room for it.
static od_status find_or_add(const bridge_call *call, bool is_sized, od_prepared **out_prepared) {
  uint64_t usual[USUAL_KEY_WORDS];
  key_writer key = write_key(call, is_sized, usual, USUAL_KEY_WORDS);
  if (key.length > key.capacity) {
    uint64_t *larger = SCRATCH_NEW(call->memory, uint64_t, key.length);
    if (!larger) return od_out_of_memory();
    key = write_key(call, is_sized, larger, key.length);
  }
  const uint64_t start = (key.hash ^ key.hash >> 32) * UINT64_C(0x9e3779b97f4a7c15) >> 40;
  for (size_t probe = 0; probe < (is_sized ? SIZED_PROBES : MAX_PROBES); probe++) {
    const size_t index = start + probe;
    _Atomic(kept_kernel *) *slot = is_sized ? &call->op->sized_kernels[index % SIZED_KERNEL_SLOTS]
                                            : &call->op->kernels[index % KERNEL_SLOTS];
    if (!atomic_load(slot)) OD_TRY(fill_slot(call, is_sized, &key, slot));
    const kept_kernel *kept = atomic_load(slot);
    if (kept->length == key.length &&
        memcmp(kept->key, key.words, key.length * sizeof(uint64_t)) == 0) {
      *out_prepared = kept->prepared;
      break;
    }
  }
  return OD_OK;
}

od_status kernels_find(const bridge_call *call, od_prepared **out_prepared, bool *out_is_kept) {
  const bool is_stateful = call->op->schema->flags & OD_OP_STATEFUL;
  *out_prepared = NULL;
  if (!is_stateful && !call->lane) OD_TRY(find_or_add(call, true, out_prepared));
  if (!*out_prepared) OD_TRY(find_or_add(call, false, out_prepared));
  *out_is_kept = *out_prepared;
  if (*out_is_kept) return OD_OK;
  if (!is_stateful) return prepare(call, true, out_prepared);
  return bridge_error(
      call->op,
      od_errorf(OD_RESOURCE_EXHAUSTED, "it has too many sets of attributes to keep a state for"));
}
