#include "core/tensor/recycler.h"

#include "core/base/host_memory.h"
#include "core/base/poison.h"
#include "core/tensor/budget.h"

// A spare tensor is reused for a request as small as a quarter of its size.
enum { RECYCLED_RANK = 8, CLASSES_SEARCHED = 9 };

// A spare tensor counts against the budget, so with a budget only small ones are kept.
enum { LARGEST_BUDGETED_SPARE = 1024, LARGEST_SPARE = LARGE_BYTES / 8 * 7 };

static uint64_t class_bytes(int size_class) {
  return (uint64_t)(4 + size_class % 4) << (4 + size_class / 4);
}

static int class_for(uint64_t bytes) {
  if (bytes <= class_bytes(0)) return 0;
  const int top_bit = 63 - __builtin_clzll(bytes - 1);
  return 4 * (top_bit - 6) + (int)((bytes - 1) >> (top_bit - 2) & 3) + 1;
}

static core_tensor *take_spare(recycler *bins, int smallest) {
  for (int size_class = smallest; size_class < smallest + CLASSES_SEARCHED; size_class++) {
    core_tensor *spare = bins->spares[size_class];
    if (!spare) continue;
    bins->spares[size_class] = spare->backing;
    bins->spare_counts[size_class]--;
    return spare;
  }
  return NULL;
}

static bool is_recycled(uint64_t bytes) {
  return !current_budget || bytes <= LARGEST_BUDGETED_SPARE;
}

static core_tensor *make_large(recycler *bins, uint64_t bytes) {
  core_tensor *tensor = activations_place(&bins->large, RECYCLED_RANK, bytes);
  if (!tensor) tensor = tensor_new_host(RECYCLED_RANK, bytes);
  if (tensor) tensor->layout_key = 0;
  return tensor;
}

// A spare tensor keeps the layout that it had. Null when out of memory.
static inline core_tensor *take_or_make(recycler *bins, uint64_t bytes) {
  if (bytes > LARGEST_SPARE) return make_large(bins, bytes);
  const int size_class = class_for(bytes);
  core_tensor *tensor = take_spare(bins, size_class);
  if (!tensor) {
    tensor = tensor_new_host(RECYCLED_RANK, class_bytes(size_class));
    if (!tensor) return NULL;
    tensor->size_class = size_class;
    tensor->layout_key = 0;
  }
  POISON(tensor->visible.data, class_bytes(tensor->size_class));
  UNPOISON(tensor->visible.data, bytes);
  return tensor;
}

od_status recycler_allocate(recycler *bins, od_dtype dtype, od_shape shape,
                            od_tensor **out_tensor) {
  int64_t count;
  OD_TRY(tensor_measure(dtype, shape, &count));
  const uint64_t bytes = od_dtype_bytes(dtype, count);
  if (shape.rank > RECYCLED_RANK || dtype == OD_STRING || !is_recycled(bytes)) {
    return od_tensor_allocate(NULL, dtype, shape, out_tensor);
  }
  core_tensor *tensor = take_or_make(bins, bytes);
  if (!tensor) return tensor_allocation_error(dtype, shape);
  tensor_set_layout(tensor, dtype, shape, count);
  *out_tensor = &tensor->visible;
  return OD_OK;
}

od_status recycler_allocate_keyed(recycler *bins, uint64_t key, od_tensor **out_tensor) {
  const int64_t count = key_count(key);
  const uint64_t bytes = od_dtype_bytes(key_dtype(key), count);
  if (!is_recycled(bytes)) return tensor_allocate_keyed(key, out_tensor);
  core_tensor *tensor = take_or_make(bins, bytes);
  int64_t dims[KEY_MOST_RANK];
  if (!tensor) return tensor_allocation_error(key_dtype(key), key_shape(key, dims));
  if (tensor->layout_key != key || tensor->visible.flags != OD_TENSOR_CONTIGUOUS) {
    tensor_set_layout(tensor, key_dtype(key), key_shape(key, dims), count);
  }
  *out_tensor = &tensor->visible;
  return OD_OK;
}

void recycler_release(recycler *bins, od_tensor *tensor) {
  core_tensor *core = tensor_core(tensor);
  if (core && core->storage == STORAGE_VIEW && !tensor->stream &&
      refcount_is_one(&core->references)) {
    core_tensor *root = core->backing;
    free(core);
    core = root;
  }
  if (!core) return;
  const int size_class = core->size_class;
  if (size_class == NOT_RECYCLABLE || !refcount_is_one(&core->references) ||
      bins->spare_counts[size_class] == UINT8_MAX) {
    od_tensor_release(&core->visible);
    return;
  }
  POISON(core->visible.data, class_bytes(size_class));
  core->backing = bins->spares[size_class];
  bins->spares[size_class] = core;
  bins->spare_counts[size_class]++;
}

void recycler_free(recycler *bins) {
  activations_free(&bins->large);
  for (int size_class = 0; size_class < SIZE_CLASS_COUNT; size_class++) {
    while (bins->spares[size_class]) od_tensor_release(&take_spare(bins, size_class)->visible);
  }
}
