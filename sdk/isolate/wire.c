#include "sdk/isolate/wire.h"

#include "opdock/sdk/dims.h"
#include "opdock/tensor.h"

enum { BLOCK_ALIGNMENT = 64, INLINE_DATA = 0 };

bool wire_note(wire *self, od_status error) {
  if (self->error) {
    od_status_free(error);
  } else {
    self->error = error;
  }
  return !self->error;
}

bool wire_require(wire *self, bool condition) {
  if (!condition && !self->error) self->error = od_errorf(OD_DATA_LOSS, "a message is damaged");
  return condition && !self->error;
}

od_status wire_finish(wire *self) {
  od_status status = self->error;
  self->error = OD_OK;
  return status;
}

static void *bytes_at(wire *self, uint64_t offset, uint64_t bytes) {
  if (!wire_require(self, offset <= self->end && bytes <= self->end - offset)) return NULL;
  return wire_note(self, region_reserve(self->memory, offset + bytes + 1))
             ? self->memory->latest->base + offset
             : NULL;
}

static void *next_bytes(wire *self, uint64_t bytes, uint64_t alignment) {
  const uint64_t offset = (self->at + alignment - 1) & -alignment;
  void *found = bytes_at(self, offset, bytes);
  if (found) self->at = offset + bytes;
  return found;
}

void *wire_block(wire *self, uint64_t bytes) { return next_bytes(self, bytes, BLOCK_ALIGNMENT); }

void put_int(wire *self, int64_t value) {
  int64_t *place = next_bytes(self, sizeof value, sizeof value);
  if (place) *place = value;
}

int64_t get_int(wire *self) {
  const volatile int64_t *place = next_bytes(self, sizeof *place, sizeof *place);
  return place ? *place : 0;
}

int64_t get_count(wire *self, size_t item_bytes, void *out_items) {
  const int64_t count = get_int(self);
  void *items = wire_require(self, (uint64_t)count <= self->end - self->at)
                    ? arena_array(self->decoded, count, item_bytes)
                    : NULL;
  memcpy(out_items, (void *)&items, sizeof items);
  return wire_note(self, items ? OD_OK : od_out_of_memory()) ? count : 0;
}

void put_bytes(wire *self, od_string bytes) {
  put_int(self, (int64_t)bytes.size);
  void *place = next_bytes(self, bytes.size, 1);
  if (place && bytes.size) memcpy(place, bytes.data, bytes.size);
}

od_string get_bytes(wire *self) {
  const uint64_t size = (uint64_t)get_int(self);
  const char *data = next_bytes(self, size, 1);
  return data ? (od_string){data, size} : (od_string){"", 0};
}

// The copy ends in a zero byte.
static od_string get_bytes_copy(wire *self) {
  const od_string bytes = get_bytes(self);
  char *copy = ARENA_NEW(self->decoded, char, bytes.size + 1);
  if (copy) return (od_string){memcpy(copy, bytes.data, bytes.size), bytes.size};
  wire_note(self, od_out_of_memory());
  return (od_string){"", 0};
}

void put_text(wire *self, const char *text) {
  put_bytes(self, (od_string){text, text ? strlen(text) : 0});
}

const char *get_text(wire *self) { return get_bytes_copy(self).data; }

void put_shape(wire *self, od_shape shape) {
  put_int(self, shape.rank >= 0);
  if (shape.rank >= 0) put_int(self, shape.rank);
  for (int64_t axis = 0; axis < shape.rank; axis++) put_int(self, shape.dims[axis]);
}

od_shape get_shape(wire *self) {
  if (!get_int(self)) return od_shape_unknown();
  int64_t *dims;
  const int64_t rank = get_count(self, sizeof *dims, (void *)&dims);
  for (int64_t axis = 0; axis < rank; axis++) dims[axis] = get_int(self);
  return od_shape_of(rank, dims);
}

void put_tensor(wire *self, const od_tensor *tensor) {
  put_int(self, tensor->dtype);
  put_shape(self, od_tensor_shape(tensor));
  if (tensor->dtype == OD_STRING) {
    put_int(self, tensor->count);
    for (int64_t i = 0; i < tensor->count; i++)
      put_bytes(self, ((const od_string *)tensor->data)[i]);
    return;
  }
  const uint64_t offset = region_offset_of(self->memory, tensor->data);
  put_int(self, (int64_t)offset);
  void *place = offset == INLINE_DATA ? wire_block(self, od_tensor_bytes(tensor)) : NULL;
  if (place) memcpy(place, tensor->data, od_tensor_bytes(tensor));
}

wire_tensor get_tensor(wire *self) {
  wire_tensor made = {.dtype = (od_dtype)get_int(self)};
  made.shape = get_shape(self);
  od_status flaw =
      od_shape_is_known(made.shape) ? od_shape_count(made.shape, &made.count) : od_out_of_memory();
  od_status_free(flaw);
  if (!wire_require(self,
                    !flaw && od_dtype_bits(made.dtype) && (uint64_t)made.count / 2 <= self->end))
    return (wire_tensor){0};
  if (made.dtype == OD_STRING) {
    wire_require(self, get_count(self, sizeof(od_string), (void *)&made.data) == made.count);
    for (int64_t i = 0; i < made.count && !self->error; i++)
      ((od_string *)made.data)[i] = get_bytes(self);
  } else {
    const uint64_t offset = (uint64_t)get_int(self), bytes = od_dtype_bytes(made.dtype, made.count);
    made.data = offset == INLINE_DATA ? wire_block(self, bytes) : bytes_at(self, offset, bytes);
  }
  return self->error ? (wire_tensor){0} : made;
}

od_tensor *get_tensor_copy(wire *self) {
  const wire_tensor given = get_tensor(self);
  od_tensor *copy = NULL;
  const bool is_made =
      !self->error &&
      wire_note(self, od_tensor_from_data(given.dtype, given.shape, given.data, &copy)) &&
      wire_note(self, arena_own_tensor(self->decoded, copy));
  return is_made ? copy : NULL;
}

static size_t item_size(od_attr_kind kind) {
  static const size_t sizes[] = {
      [OD_ATTR_INT] = sizeof(int64_t),        [OD_ATTR_FLOAT] = sizeof(double),
      [OD_ATTR_BOOL] = sizeof(uint8_t),       [OD_ATTR_STRING] = sizeof(od_string),
      [OD_ATTR_TYPE] = sizeof(od_dtype),      [OD_ATTR_SHAPE] = sizeof(od_shape),
      [OD_ATTR_TENSOR] = sizeof(od_tensor *), [OD_ATTR_FUNCTION] = sizeof(od_function_ref)};
  return kind > 0 && kind <= OD_ATTR_FUNCTION ? sizes[kind] : 0;
}

static void put_item(wire *self, od_attr_kind kind, const void *item) {
  if (kind == OD_ATTR_STRING) {
    put_bytes(self, *(const od_string *)item);
  } else if (kind == OD_ATTR_SHAPE) {
    put_shape(self, *(const od_shape *)item);
  } else if (kind == OD_ATTR_TENSOR) {
    put_tensor(self, *(const od_tensor *const *)item);
  } else if (kind == OD_ATTR_FUNCTION) {
    wire_note(self, od_errorf(OD_UNIMPLEMENTED, "an isolated plugin cannot be given a function"));
  } else {
    put_bytes(self, (od_string){item, item_size(kind)});
  }
}

static void get_item(wire *self, od_attr_kind kind, void *item) {
  if (kind == OD_ATTR_STRING) {
    *(od_string *)item = get_bytes_copy(self);
  } else if (kind == OD_ATTR_SHAPE) {
    *(od_shape *)item = get_shape(self);
  } else if (kind == OD_ATTR_TENSOR) {
    *(const od_tensor **)item = get_tensor_copy(self);
  } else {
    const od_string bytes = get_bytes(self);
    if (wire_require(self, kind != OD_ATTR_FUNCTION && bytes.size == item_size(kind)))
      memcpy(item, bytes.data, bytes.size);
  }
}

void put_attr(wire *self, const od_attr *attr) {
  const od_attr_kind kind = attr->kind & ~OD_ATTR_LIST;
  put_text(self, attr->name);
  put_int(self, attr->kind);
  if (kind == attr->kind) {
    put_item(self, kind, &attr->value);
    return;
  }
  put_int(self, attr->count);
  for (int64_t i = 0; i < attr->count; i++)
    put_item(self, kind, (const char *)attr->value.items + (size_t)i * item_size(kind));
}

od_attr get_attr(wire *self) {
  od_attr attr = od_attr_zero(get_text(self), 0);
  attr.kind = (od_attr_kind)get_int(self);
  const od_attr_kind kind = attr.kind & ~OD_ATTR_LIST;
  if (kind == attr.kind) {
    get_item(self, kind, &attr.value);
    return attr;
  }
  attr.count = get_count(self, item_size(kind), (void *)&attr.value.items);
  for (int64_t i = 0; i < attr.count; i++)
    get_item(self, kind, (char *)attr.value.items + (size_t)i * item_size(kind));
  return attr;
}

void put_status(wire *self, od_status status) {
  put_int(self, status && !status->code ? OD_UNKNOWN : od_status_code(status));
  if (status) put_text(self, status->message);
  od_status_free(status);
}

od_status get_status(wire *self) {
  const od_code code = (od_code)get_int(self);
  return code ? od_errorf(code, "%s", get_text(self)) : OD_OK;
}
