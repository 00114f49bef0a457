#include "sdk/conformance/checks/placement.h"

#include <inttypes.h>

#include "opdock/sdk/dims.h"
#include "opdock/tensor.h"
#include "sdk/conformance/cases/elements.h"

enum { DEVICE_MARGIN_ELEMENTS = 256 };

static const char *side_of(const placed *self) { return self->source ? "input" : "output"; }

static void take_host_memory(placed *self, od_dtype dtype, uint64_t bytes) {
  self->memory =
      guard_take((guard_request){bytes, proxy.ends_at_guard ? od_dtype_size(dtype) : 0,
                                 proxy.poison, CHECK_BOUNDS, side_of(self), self->index});
}

static void place_on_device(placed *self, od_dtype dtype, od_shape shape, od_stream *stream) {
  const int64_t count = od_shape_product(shape, 0, shape.rank);
  self->margin = DEVICE_MARGIN_ELEMENTS + proxy.ends_at_guard;
  const int64_t whole_count = count + 2 * self->margin;
  od_tensor *image;
  must(od_tensor_allocate(NULL, dtype, od_shape_of(1, &whole_count), &image));
  memset(image->data, proxy.poison, od_tensor_bytes(image));
  if (self->source) must(od_tensor_copy_elements(image, self->margin, self->source, 0, count));
  must(od_tensor_move_to(image, stream, &self->whole));
  od_tensor_release(image);
  must(od_tensor_view(self->whole, self->margin, shape, &self->tensor));
}

static void place_strided(placed *self) {
  const od_tensor *source = self->source;
  const int64_t size = (int64_t)od_dtype_size(source->dtype);
  take_host_memory(self, source->dtype, 2 * od_tensor_bytes(source) - (uint64_t)size);
  char *first = (char *)guard_data(self->memory) + 2 * (source->count - 1) * size;
  for (int64_t i = 0; i < source->count; i++) {
    memcpy(first - 2 * i * size, (const char *)source->data + i * size, (size_t)size);
  }
  int64_t strides[OD_DIMS_MAX_RANK];
  for (int64_t axis = 0; axis < source->rank; axis++) strides[axis] = -2 * source->strides[axis];
  must(od_tensor_borrow(&(od_borrowed){.struct_size = sizeof(od_borrowed),
                                       .dtype = source->dtype,
                                       .shape = od_tensor_shape(source),
                                       .strides = strides,
                                       .data = first,
                                       .release = guard_release,
                                       .user_data = self->memory},
                        &self->tensor));
}

placed place_input(const od_tensor *source, int64_t index, od_stream *stream, bool is_strided) {
  placed self = {.source = source, .index = index};
  if (dtype_is_object(source->dtype)) {
    self.tensor = od_tensor_retain(source);
  } else if (source->dtype == OD_STRING) {
    self.tensor = tensor_copy_to_host(source);
  } else if (stream) {
    place_on_device(&self, source->dtype, od_tensor_shape(source), stream);
  } else if (is_strided && source->count > 1) {
    place_strided(&self);
  } else {
    take_host_memory(&self, source->dtype, od_tensor_bytes(source));
    memcpy(guard_data(self.memory), source->data, od_tensor_bytes(source));
    self.tensor = proxy_guarded_tensor(self.memory, source->dtype, od_tensor_shape(source));
  }
  return self;
}

placed place_output(od_dtype dtype, od_shape shape, int64_t index, od_stream *stream) {
  placed self = {.index = index};
  if (stream) {
    place_on_device(&self, dtype, shape, stream);
  } else {
    take_host_memory(&self, dtype, od_shape_product(shape, 0, shape.rank) * od_dtype_size(dtype));
    self.tensor = proxy_guarded_tensor(self.memory, dtype, shape);
  }
  return self;
}

static void verify_elements(const placed *self, const char *elements) {
  const uint64_t size = od_dtype_size(self->source->dtype);
  const char *original = self->source->data;
  if (memcmp(elements, original, od_tensor_bytes(self->source)) == 0) return;
  uint64_t at = 0;
  while (elements[at] == original[at]) at++;
  job_fail(CHECK_INPUTS, "it changed element %" PRIu64 " of input %" PRId64, at / size,
           self->index);
}

static void verify_on_device(const placed *self, bool checks_elements) {
  od_tensor *image = tensor_copy_to_host(self->whole);
  const int64_t margin = self->margin * (int64_t)od_dtype_size(image->dtype);
  const int64_t bytes = (int64_t)od_tensor_bytes(self->tensor);
  const char *elements = (const char *)image->data + margin;
  for (int64_t start = -margin; start <= bytes; start += margin + bytes) {
    const int64_t changed = (int64_t)first_byte_unlike(elements + start, margin, proxy.poison);
    if (changed == margin) continue;
    job_fail(CHECK_BOUNDS,
             "it wrote byte %" PRId64 " of %s %" PRId64 ", which has %" PRId64 " bytes",
             start + changed, side_of(self), self->index, bytes);
  }
  if (checks_elements) verify_elements(self, elements);
  od_tensor_release(image);
}

void placed_verify(const placed *self, bool may_change) {
  const bool checks_elements = self->source && !may_change;
  if (self->whole) verify_on_device(self, checks_elements);
  if (!self->memory) return;
  guard_verify(self->memory);
  if (checks_elements && self->tensor->flags & OD_TENSOR_CONTIGUOUS) {
    verify_elements(self, self->tensor->data);
  }
}

void placed_release(placed *self) {
  od_tensor_release(self->tensor);
  od_tensor_release(self->whole);
  *self = (placed){0};
}
