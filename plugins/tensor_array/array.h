// A TensorArray: the object in a resource tensor. Each slot is written once, and then only read.
// Except for array_create, these functions need the array to be locked and open.
#ifndef PLUGINS_TENSOR_ARRAY_ARRAY_H_
#define PLUGINS_TENSOR_ARRAY_ARRAY_H_

#include "opdock/sdk/lock.h"
#include "plugins/tensor_array/elements.h"

typedef struct array_settings {
  element_spec element;
  bool is_dynamic;
  bool clears_after_read;
  bool has_identical_shapes;
  bool is_gradient;  // Writes to one slot are summed, and reads past the end give zeros.
} array_settings;

typedef struct kept_shape kept_shape;
typedef struct gradient_entry gradient_entry;

typedef struct array_slot {
  od_tensor *tensor;        // Null if it was cleared, or holds zeros.
  const kept_shape *shape;  // Null until it is written or read. It outlasts the tensor.
  bool was_read;
  bool is_claimed;  // By an earlier index of the gather or scatter that is being checked.
} array_slot;

typedef struct tensor_array {
  od_lock lock;
  const od_host *host;
  array_settings settings;
  bool is_closed;
  array_slot *slots;
  int64_t size;
  int64_t capacity;
  int64_t split_size;  // How many slots a gradient concatenates; negative for all.
  kept_shape *shapes;
  gradient_entry *gradients;
  char name[];
} tensor_array;

extern const od_object_type array_type;

// Sets output 0 to a new array.
od_status array_create(od_compute *call, const array_settings *settings, const char *name,
                       int64_t size);

// Sets output 0 to the array's gradient for `source`, which is made on first use.
od_status array_find_gradient(od_compute *call, tensor_array *array, const char *source);

void array_close(tensor_array *array);

// A read or write is in two steps: a check, which changes no element, and then the access. So an op
// that is refused loses nothing. A check's error names the index.
od_status array_check_write(const tensor_array *array, int64_t index, od_shape shape);
od_status array_write(tensor_array *array, int64_t index, const od_tensor *value);

// The slot exists afterwards, and its tensor may be borrowed.
od_status array_check_read(tensor_array *array, int64_t index, od_shape *out_shape);
od_status array_mark_read(tensor_array *array, int64_t index);

// Fails if one of the indices, which have passed a check, comes twice. `why` ends the message.
od_status array_check_distinct(tensor_array *array, const od_tensor *indices, const char *why);

// Makes room for `size` slots, without changing the array's size.
od_status array_reserve(tensor_array *array, int64_t size);

#endif  // PLUGINS_TENSOR_ARRAY_ARRAY_H_
