// The core's side of a tensor: who owns its memory.
#ifndef CORE_TENSOR_TENSOR_H_
#define CORE_TENSOR_TENSOR_H_

#include "core/base/arena.h"
#include "core/base/owner.h"
#include "core/tensor/layout_key.h"
#include "opdock/tensor.h"

enum { TENSOR_ALIGNMENT = 64, NOT_RECYCLABLE = -1 };

typedef enum tensor_storage {
  STORAGE_HOST,      // In the same allocation as the header.
  STORAGE_PLACED,    // In a session's activation arena. `release` gives `backing` back.
  STORAGE_DEVICE,    // `backing` is a chunk of the stream's allocator.
  STORAGE_BORROWED,  // `release` frees `backing`.
  STORAGE_OBJECT,    // The same, and `backing` is the object.
  STORAGE_VIEW       // `backing` is the tensor that has the memory, which is not a view.
} tensor_storage;

typedef struct core_tensor {
  od_tensor visible;
  uint64_t layout_key;  // Zero unless it is contiguous and on the host.
  uint64_t bytes;       // As od_tensor_bytes gives them.
  refcount references;
  tensor_storage storage;
  int32_t size_class;                 // See recycler.h.
  _Atomic int32_t plugin_references;  // See plugin_references.h.
  void *backing;
  void (*release)(void *backing);
  owner *owner;  // The plugin that `release` belongs to; or null.
  union {
    _Atomic(struct fault_record *) faults;  // On a device. See deferred_errors.h.
    struct core_tensor *next_to_destroy;    // Of an object whose last reference has gone.
  };
  struct memory_budget *budget;      // The budget that it is charged to, or null.
  uint64_t large_bytes;              // What it adds to the counts of host_memory.h; or zero.
  _Atomic uint64_t paged_out_bytes;  // See page_out.h.
  uint64_t charged_bytes;
  uint64_t charged_string_bytes;  // The part of `charged_bytes` that is for strings.
  arena string_bytes;
  bool owns_all_strings;  // Every string points into `string_bytes`.
  int64_t dims_and_strides[];
} core_tensor;

static inline core_tensor *tensor_core(const od_tensor *tensor) { return (core_tensor *)tensor; }

// `input` is null for an optional input that is left out.
static inline uint64_t input_layout_key(const od_tensor *input) {
  return input ? tensor_core(input)->layout_key : ABSENT_LAYOUT_KEY;
}

static inline core_tensor *tensor_root(const od_tensor *tensor) {
  core_tensor *core = tensor_core(tensor);
  return core->storage == STORAGE_VIEW ? core->backing : core;
}

static inline bool dtype_is_object(od_dtype dtype) {
  return dtype == OD_RESOURCE || dtype == OD_VARIANT;
}

static inline bool dtype_is_valid(od_dtype dtype) {
  return od_dtype_kind_of(dtype) != OD_KIND_NONE;
}

// Whether its elements are plain bytes, which a device can hold.
static inline bool dtype_is_plain(od_dtype dtype) {
  return dtype != OD_STRING && !dtype_is_object(dtype);
}

static inline bool tensor_has_shape(const od_tensor *tensor, od_shape shape) {
  if (tensor->rank != shape.rank) return false;
  for (int64_t axis = 0; axis < shape.rank; axis++) {
    if (tensor->dims[axis] != shape.dims[axis]) return false;
  }
  return true;
}

// Whether nothing but the caller's reference can reach the elements, and they may be changed.
static inline bool tensor_is_exclusive(const od_tensor *tensor) {
  const core_tensor *root = tensor_root(tensor);
  return refcount_is_one(&tensor_core(tensor)->references) && refcount_is_one(&root->references) &&
         root->storage != STORAGE_BORROWED && !(tensor->flags & OD_TENSOR_READ_ONLY);
}

// The most specific shape that both `a` and `b` fit. `dims` has room for the rank, and may be `a`'s
// own.
static inline od_shape shape_in_common(od_shape a, od_shape b, int64_t *dims) {
  if (a.rank != b.rank) return od_shape_unknown();
  for (int64_t axis = 0; axis < a.rank; axis++) {
    dims[axis] = a.dims[axis] == b.dims[axis] ? a.dims[axis] : OD_UNKNOWN_DIM;
  }
  return od_shape_of(a.rank, dims);
}

// Checks a shape that may be partly known.
OD_MUST_USE od_status shape_check(od_shape shape);

// Checks that a tensor of elements can have this dtype and shape, and counts them.
OD_MUST_USE od_status tensor_measure(od_dtype dtype, od_shape shape, int64_t *out_count);

// The count that tensor_measure gives; or -1 if the shape is not fully known, or no such tensor can
// exist.
int64_t shape_element_count(od_dtype dtype, od_shape shape);

// The layout key of a shape that has not been checked yet. Zero if no such tensor can exist.
uint64_t checked_layout_key(od_dtype dtype, od_shape shape);

// Allocates a host tensor of numbers, with the layout of a key that is not zero.
OD_MUST_USE od_status tensor_allocate_keyed(uint64_t key, od_tensor **out_tensor);

// A host tensor with room for `rank` dims and `bytes` of elements, still to be given a layout.
// Null when out of memory.
core_tensor *tensor_new_host(int64_t rank, uint64_t bytes);

// A header with room for `rank` dims, and no memory or layout yet. Null when out of memory.
core_tensor *tensor_new_header(tensor_storage storage, int64_t rank);

// Fails unless the stream's device can hold the dtype.
OD_MUST_USE od_status tensor_require_plain(od_dtype dtype, const od_stream *stream);

// Gives the tensor a contiguous layout. `count` comes from tensor_measure.
void tensor_set_layout(core_tensor *tensor, od_dtype dtype, od_shape shape, int64_t count);

OD_MUST_USE od_status tensor_allocation_error(od_dtype dtype, od_shape shape);

// Checks that the contiguous `tensor` has the `count` elements from `first` on.
OD_MUST_USE od_status tensor_check_range(const od_tensor *tensor, int64_t first, int64_t count);

// The same elements, contiguous, on the host, and marked read-only.
OD_MUST_USE od_status tensor_as_constant(const od_tensor *source, od_tensor **out_tensor);

// As od_tensor_borrow and compute_wrap_object, keeping `maker` mapped if it is not null.
OD_MUST_USE od_status tensor_borrow(const od_borrowed *borrowed, owner *maker,
                                    od_tensor **out_tensor);
OD_MUST_USE od_status tensor_wrap_object(od_dtype dtype, const od_object_type *type, void *object,
                                         owner *maker, od_tensor **out_tensor);

// Copies the bytes of a range of a contiguous tensor's strings into memory that the tensor owns. If
// the range is the whole tensor, the bytes that it owned before are freed: at once if `old_bytes`
// is null, and otherwise with that arena.
OD_MUST_USE od_status tensor_own_strings(od_tensor *tensor, int64_t first, int64_t count,
                                         arena *old_bytes);

// A contiguous copy that shares no memory with `source`, on the same stream.
OD_MUST_USE od_status tensor_clone(const od_tensor *source, od_tensor **out_tensor);

// Copies the elements of the contiguous `source` into `target`, which has its dtype and shape. The
// two may be anywhere, and `target` may have any strides.
OD_MUST_USE od_status tensor_assign(od_tensor *target, const od_tensor *source);

// Whether two of the tensor's elements may have one address, as along an axis whose stride is zero.
bool tensor_overlaps_itself(const od_tensor *tensor);

// Whether the two may share some memory.
bool tensors_overlap(const od_tensor *a, const od_tensor *b);

static inline bool ranges_overlap(uint64_t a, uint64_t a_bytes, uint64_t b, uint64_t b_bytes) {
  return a - b < b_bytes || b - a < a_bytes;
}

// Whether two tensors of one dtype are contiguous, and are the very same elements.
bool tensors_coincide(const od_tensor *a, const od_tensor *b);

// Gives one reference to the arena, which releases it when it is freed.
OD_MUST_USE od_status tensor_release_with(arena *memory, od_tensor *tensor);

#endif  // CORE_TENSOR_TENSOR_H_
