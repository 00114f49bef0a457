#include "sdk/conformance/checks/placement.h"

#include <inttypes.h>

#include "opdock/sdk/dims.h"
#include "opdock/tensor.h"
#include "sdk/common/arena.h"
#include "sdk/conformance/cases/elements.h"

enum { DEVICE_MARGIN_ELEMENTS = 256 };

static const char *side_of(const placed *self) { return self->source ? "input" : "output"; }

static void take_host_memory(placed *self, od_dtype dtype, uint64_t bytes) {
  self->memory =
      guard_take((guard_request){bytes, proxy.ends_at_guard ? od_dtype_bytes(dtype, 1) : 0,
                                 proxy.poison, CHECK_BOUNDS, side_of(self), self->index});
}

static void place_on_device(placed *self, od_dtype dtype, od_shape shape, od_stream *stream) {
  const int64_t count = od_shape_product(shape, 0, shape.rank);
  self->margin = DEVICE_MARGIN_ELEMENTS + (proxy.ends_at_guard << od_dtype_is_packed(dtype));
  const int64_t whole_count = count + 2 * self->margin;
  od_tensor *image;
  must(od_tensor_allocate(NULL, dtype, od_shape_of(1, &whole_count), &image));
  memset(image->data, proxy.poison, od_tensor_bytes(image));
  if (self->source) must(od_tensor_copy_elements(image, self->margin, self->source, 0, count));
  must(od_tensor_move_to(image, stream, &self->whole));
  od_tensor_release(image);
  must(od_tensor_view(self->whole, self->margin, shape, &self->tensor));
}

static void place_strided_on_device(placed *self, od_stream *stream) {
  const od_tensor *source = self->source;
  const int64_t spread_count = 2 * source->count - 1;
  od_tensor *spread;
  must(od_tensor_allocate(NULL, source->dtype, od_shape_of(1, &spread_count), &spread));
  memset(spread->data, proxy.poison, od_tensor_bytes(spread));
  const size_t size = od_dtype_size(source->dtype);
  for (size_t i = 0; i < (size_t)source->count; i++) {
    memcpy((char *)spread->data + 2 * i * size, (const char *)source->data + i * size, size);
  }
  self->source = spread;
  place_on_device(self, source->dtype, od_tensor_shape(spread), stream);
  self->source = source;
  od_tensor_release(spread);

  int64_t strides[OD_DIMS_MAX_RANK];
  for (int64_t axis = 0; axis < source->rank; axis++) strides[axis] = 2 * source->strides[axis];
  must(od_tensor_borrow(&(od_borrowed){.struct_size = sizeof(od_borrowed),
                                       .dtype = source->dtype,
                                       .shape = od_tensor_shape(source),
                                       .strides = strides,
                                       .stream = stream,
                                       .span = self->tensor->span,
                                       .release = release_tensor,
                                       .user_data = self->tensor},
                        &self->tensor));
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
  is_strided &= source->count > 1 && !od_dtype_is_packed(source->dtype);
  if (dtype_is_object(source->dtype)) {
    self.tensor = od_tensor_retain(source);
  } else if (source->dtype == OD_STRING) {
    self.tensor = tensor_copy_to_host(source);
  } else if (stream && is_strided) {
    place_strided_on_device(&self, stream);
  } else if (stream) {
    place_on_device(&self, source->dtype, od_tensor_shape(source), stream);
  } else if (is_strided) {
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
    take_host_memory(&self, dtype, od_dtype_bytes(dtype, od_shape_product(shape, 0, shape.rank)));
    self.tensor = proxy_guarded_tensor(self.memory, dtype, shape);
  }
  return self;
}

static void verify_elements(const placed *self) {
  od_tensor *now;
  must(od_tensor_move_to(self->tensor, NULL, &now));
  const bool differs = memcmp(now->data, self->source->data, od_tensor_bytes(now)) != 0;
  for (int64_t i = 0; differs && i < now->count; i++) {
    if (element_equals(now, self->source, i)) continue;
    job_fail(CHECK_INPUTS, "it changed element %" PRId64 " of input %" PRId64, i, self->index);
  }
  od_tensor_release(now);
}

static void verify_on_device(const placed *self) {
  od_tensor *image = tensor_copy_to_host(self->whole);
  const int64_t margin = (int64_t)od_dtype_bytes(image->dtype, self->margin);
  const int64_t bytes = (int64_t)od_tensor_bytes(image) - 2 * margin;
  const char *elements = (const char *)image->data + margin;
  for (int64_t start = -margin; start <= bytes; start += margin + bytes) {
    const int64_t changed = (int64_t)first_byte_unlike(elements + start, margin, proxy.poison);
    if (changed == margin) continue;
    job_fail(CHECK_BOUNDS,
             "it wrote byte %" PRId64 " of %s %" PRId64 ", which has %" PRId64 " bytes",
             start + changed, side_of(self), self->index, bytes);
  }
  od_tensor_release(image);
}

void placed_verify(const placed *self, bool may_change) {
  // What a kernel wrote cannot be read if the kernel then raised a fault.
  od_status fault = self->whole ? od_tensor_validate(self->whole) : OD_OK;
  od_status_free(fault);
  if (fault) return;
  if (self->whole) verify_on_device(self);
  if (self->memory) guard_verify(self->memory);
  if ((self->whole || self->memory) && self->source && !may_change) verify_elements(self);
}

void placed_release(placed *self) {
  od_tensor_release(self->tensor);
  od_tensor_release(self->whole);
  *self = (placed){0};
}
