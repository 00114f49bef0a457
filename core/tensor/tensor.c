#include "core/tensor/tensor.h"

#include <inttypes.h>

#include "core/base/boundary.h"
#include "core/base/host_memory.h"
#include "core/base/limits.h"
#include "core/base/machine.h"
#include "core/base/poison.h"
#include "core/device/stream.h"
#include "core/tensor/budget.h"

od_status shape_check(od_shape shape) {
  if (shape.rank < OD_UNKNOWN_RANK || shape.rank > MAX_RANK) {
    return od_errorf(OD_INVALID_ARGUMENT, "a rank of %" PRId64 " is outside the limit of 0 to %d",
                     shape.rank, MAX_RANK);
  }
  if (shape.rank > 0 && !shape.dims) return od_errorf(OD_INVALID_ARGUMENT, "the dims are null");
  for (int64_t axis = 0; axis < shape.rank; axis++) {
    if (shape.dims[axis] < OD_UNKNOWN_DIM) {
      return od_errorf(OD_INVALID_ARGUMENT, "the shape %s has a negative size",
                       od_shape_format(shape).text);
    }
  }
  return OD_OK;
}

static od_status unusable_shape(od_shape shape) {
  OD_TRY(shape_check(shape));
  if (!od_shape_is_known(shape)) {
    return od_errorf(OD_INVALID_ARGUMENT, "a tensor needs every size, but the shape is %s",
                     od_shape_format(shape).text);
  }
  return od_errorf(OD_RESOURCE_EXHAUSTED, "the shape %s is above the limit of 2^47 bytes",
                   od_shape_format(shape).text);
}

od_status tensor_measure(od_dtype dtype, od_shape shape, int64_t *out_count) {
  const int64_t element_bytes = (int64_t)od_dtype_bytes(dtype, 1);
  *out_count = 0;
  if (!element_bytes) {
    return od_errorf(OD_INVALID_ARGUMENT, "the dtype %s (%d) has no elements to store",
                     od_dtype_name(dtype), dtype);
  }
  if ((uint64_t)shape.rank > MAX_RANK || (shape.rank && !shape.dims)) return unusable_shape(shape);
  // The product leaves zeros out, so that no product of some of the dims can overflow either.
  int64_t product = 1;
  bool empty = false;
  for (int64_t axis = 0; axis < shape.rank; axis++) {
    const int64_t dim = shape.dims[axis];
    if (dim < 0 || (dim && __builtin_mul_overflow(product, dim, &product))) {
      return unusable_shape(shape);
    }
    empty |= dim == 0;
  }
  int64_t bytes;
  if (__builtin_mul_overflow(product, element_bytes, &bytes) ||
      (!empty && bytes > MAX_TENSOR_BYTES)) {
    return unusable_shape(shape);
  }
  *out_count = empty ? 0 : product;
  return OD_OK;
}

int64_t shape_element_count(od_dtype dtype, od_shape shape) {
  if (!od_shape_is_known(shape) || !od_dtype_bits(dtype)) return -1;
  int64_t count;
  od_status status = tensor_measure(dtype, shape, &count);
  od_status_free(status);
  return status ? -1 : count;
}

uint64_t checked_layout_key(od_dtype dtype, od_shape shape) {
  const bool exists =
      dtype_is_object(dtype) ? shape.rank == 0 : shape_element_count(dtype, shape) >= 0;
  return exists ? layout_key(dtype, shape) : 0;
}

static size_t header_bytes(int64_t rank) {
  return sizeof(core_tensor) + 2 * (size_t)rank * sizeof(int64_t);
}

static inline core_tensor *new_header(tensor_storage storage, int64_t rank, size_t extra_bytes) {
  core_tensor *tensor = malloc(header_bytes(rank) + extra_bytes);
  if (!tensor) return NULL;
  // The fields are set one by one, because compilers clear a struct of this size with a slow string
  // instruction.
  tensor->visible.struct_size = sizeof(od_tensor);
  tensor->visible.data = NULL;
  tensor->visible.stream = NULL;
  tensor->visible.span = (od_span){0};
  tensor->visible.object_type = NULL;
  atomic_init(&tensor->references, 1);
  atomic_init(&tensor->plugin_references, 0);
  tensor->storage = storage;
  tensor->size_class = NOT_RECYCLABLE;
  tensor->backing = NULL;
  tensor->release = NULL;
  tensor->owner = NULL;
  atomic_init(&tensor->faults, NULL);
  tensor->owns_all_strings = false;
  tensor->budget = NULL;
  tensor->large_bytes = 0;
  tensor->string_bytes = (arena){0};
  return tensor;
}

core_tensor *tensor_new_header(tensor_storage storage, int64_t rank) {
  return new_header(storage, rank, 0);
}

static void note_large(core_tensor *tensor, uint64_t bytes) {
  if (bytes >= 2 * HUGE_PAGE_BYTES) machine_prefer_huge_pages(tensor, bytes);
  tensor->large_bytes = bytes;
  atomic_init(&tensor->paged_out_bytes, 0);
  host_memory_count((int64_t)bytes, (int64_t)bytes);
}

// Aligning by hand is much faster than aligned_alloc.
__attribute__((always_inline)) static inline core_tensor *new_host(int64_t rank, uint64_t bytes) {
  memory_budget *budget = current_budget;
  // The header is charged too, so that a great many small tensors cannot evade the budget.
  const uint64_t charge = header_bytes(rank) + TENSOR_ALIGNMENT + bytes;
  if ((budget || bytes > ALWAYS_PLAUSIBLE_BYTES) && !budget_charge(budget, charge)) return NULL;
  if (budget) refcount_add(&budget->references);
  core_tensor *tensor = new_header(STORAGE_HOST, rank, TENSOR_ALIGNMENT + bytes);
  if (!tensor) {
    budget_release(budget, charge);
    return NULL;
  }
  if (bytes >= LARGE_BYTES) note_large(tensor, bytes);
  tensor->budget = budget;
  tensor->charged_bytes = charge;
  tensor->charged_string_bytes = 0;
  char *after_header = (char *)tensor + header_bytes(rank);
  tensor->visible.data = after_header + (-(uintptr_t)after_header & (TENSOR_ALIGNMENT - 1));
  POISON(after_header, TENSOR_ALIGNMENT + bytes);
  UNPOISON(tensor->visible.data, bytes);
  return tensor;
}

core_tensor *tensor_new_host(int64_t rank, uint64_t bytes) { return new_host(rank, bytes); }

// Fills in the rest of a contiguous layout, once the dims have been written.
static inline void complete_layout(core_tensor *tensor, od_dtype dtype, int64_t rank, int64_t count,
                                   uint64_t key) {
  const int64_t *dims = tensor->dims_and_strides;
  int64_t *strides = tensor->dims_and_strides + rank;
  int64_t stride = 1;
  for (int64_t axis = rank - 1; axis >= 0; axis--) {
    strides[axis] = stride;
    stride *= dims[axis];
  }
  tensor->visible.dtype = dtype;
  tensor->visible.rank = rank;
  tensor->visible.dims = dims;
  tensor->visible.strides = strides;
  tensor->visible.count = count;
  tensor->visible.flags = OD_TENSOR_CONTIGUOUS;
  tensor->layout_key = key;
  tensor->bytes = od_dtype_bytes(dtype, count);
}

void tensor_set_layout(core_tensor *tensor, od_dtype dtype, od_shape shape, int64_t count) {
  for (int64_t axis = 0; axis < shape.rank; axis++)
    tensor->dims_and_strides[axis] = shape.dims[axis];
  complete_layout(tensor, dtype, shape.rank, count, layout_key(dtype, shape));
}

od_status tensor_allocate_keyed(uint64_t key, od_tensor **out_tensor) {
  const int64_t count = key_count(key);
  core_tensor *tensor = new_host(key_rank(key), od_dtype_bytes(key_dtype(key), count));
  if (!tensor)
    return tensor_allocation_error(key_dtype(key), key_shape(key, (int64_t[KEY_MOST_RANK]){0}));
  key_shape(key, tensor->dims_and_strides);
  complete_layout(tensor, key_dtype(key), key_rank(key), count, key);
  *out_tensor = &tensor->visible;
  return OD_OK;
}

od_status tensor_allocation_error(od_dtype dtype, od_shape shape) {
  char what[sizeof(od_shape_text) + 32];
  (void)snprintf(what, sizeof what, "a tensor of %s%s", od_dtype_name(dtype),
                 od_shape_format(shape).text);
  return budget_error(current_budget, what);
}

od_status tensor_require_plain(od_dtype dtype, const od_stream *stream) {
  if (dtype_is_plain(dtype)) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "a %s tensor cannot be on %s", od_dtype_name(dtype),
                   stream->device->name);
}

static od_status allocate_on_device(od_stream *stream, od_dtype dtype, od_shape shape,
                                    int64_t count, od_tensor **out_tensor) {
  OD_TRY(tensor_require_plain(dtype, stream));
  core_tensor *tensor = new_header(STORAGE_DEVICE, shape.rank, 0);
  if (!tensor) return od_out_of_memory();
  tensor_set_layout(tensor, dtype, shape, count);
  device_chunk *chunk = NULL;
  od_status status = count ? stream_allocate(stream, od_tensor_bytes(&tensor->visible), &chunk,
                                             &tensor->visible.span)
                           : OD_OK;
  if (status) {
    free(tensor);
    return od_status_prefix(status, "allocating %s%s", od_dtype_name(dtype),
                            od_shape_format(shape).text);
  }
  tensor->backing = chunk;
  tensor->layout_key = 0;
  tensor->visible.stream = stream_retain(stream);
  *out_tensor = &tensor->visible;
  return OD_OK;
}

od_status od_tensor_allocate(od_stream *stream, od_dtype dtype, od_shape shape,
                             od_tensor **out_tensor) {
  *out_tensor = NULL;
  int64_t count;
  OD_TRY(tensor_measure(dtype, shape, &count));
  if (stream) return allocate_on_device(stream, dtype, shape, count, out_tensor);
  core_tensor *tensor = tensor_new_host(shape.rank, od_dtype_bytes(dtype, count));
  if (!tensor) return tensor_allocation_error(dtype, shape);
  tensor_set_layout(tensor, dtype, shape, count);
  *out_tensor = &tensor->visible;
  return dtype == OD_STRING ? od_tensor_zero(*out_tensor) : OD_OK;
}

od_status tensor_check_range(const od_tensor *tensor, int64_t first, int64_t count) {
  if (!(tensor->flags & OD_TENSOR_CONTIGUOUS) || dtype_is_object(tensor->dtype)) {
    return od_errorf(OD_INVALID_ARGUMENT, "the %s%s tensor has no contiguous elements",
                     od_dtype_name(tensor->dtype), od_shape_format(od_tensor_shape(tensor)).text);
  }
  if (first >= 0 && count >= 0 && count <= tensor->count - first) return OD_OK;
  return od_errorf(OD_OUT_OF_RANGE,
                   "%" PRId64 " elements from %" PRId64 " on are not within a tensor of %" PRId64,
                   count, first, tensor->count);
}

od_status od_tensor_view(const od_tensor *source, int64_t first, od_shape shape,
                         od_tensor **out_tensor) {
  *out_tensor = NULL;
  int64_t count;
  OD_TRY(tensor_measure(source->dtype, shape, &count));
  OD_TRY(tensor_check_range(source, first, count));
  if (od_dtype_is_packed(source->dtype) && first % 2) {
    return od_errorf(OD_INVALID_ARGUMENT,
                     "a view of a %s tensor must start at a byte, and element %" PRId64 " does not",
                     od_dtype_name(source->dtype), first);
  }
  core_tensor *view = new_header(STORAGE_VIEW, shape.rank, 0);
  if (!view) return od_out_of_memory();
  tensor_set_layout(view, source->dtype, shape, count);
  const uint64_t skipped = od_dtype_bytes(source->dtype, first);
  if (!source->stream) {
    view->visible.data = (char *)source->data + skipped;
  } else if (count) {
    view->visible.span = (od_span){source->span.handle, source->span.offset + skipped,
                                   od_tensor_bytes(&view->visible)};
  }
  if (source->stream) {
    view->layout_key = 0;
    if (tensor_core(source)->storage == STORAGE_VIEW) {
      atomic_init(&view->faults, fault_record_retain(atomic_load(&tensor_core(source)->faults)));
    }
  }
  view->visible.stream = source->stream;
  view->visible.flags = source->flags;
  view->backing = od_tensor_retain(&tensor_root(source)->visible);
  *out_tensor = &view->visible;
  return OD_OK;
}

od_status tensor_as_constant(const od_tensor *source, od_tensor **out_tensor) {
  od_tensor *dense;
  OD_TRY(od_tensor_move_to(source, NULL, &dense));
  *out_tensor = dense;
  if (dense->flags & OD_TENSOR_READ_ONLY || dtype_is_object(dense->dtype)) return OD_OK;
  od_status status = od_tensor_view(dense, 0, od_tensor_shape(dense), out_tensor);
  if (!status) (*out_tensor)->flags |= OD_TENSOR_READ_ONLY;
  od_tensor_release(dense);
  return status;
}

od_tensor *od_tensor_retain(const od_tensor *tensor) {
  refcount_add(&tensor_core(tensor)->references);
  return (od_tensor *)tensor;
}
