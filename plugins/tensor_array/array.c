#include "plugins/tensor_array/array.h"

#include "plugins/tensor_array/sum.h"

struct kept_shape {
  kept_shape *older;
  int64_t rank;
  int64_t dims[];
};

struct gradient_entry {
  gradient_entry *next;
  od_tensor *handle;
  char source[];
};

static od_shape shape_of(const kept_shape *kept) { return od_shape_of(kept->rank, kept->dims); }

// Slots that are written in a row with one shape share one copy of it.
static od_status keep_shape(tensor_array *array, od_shape shape, array_slot *slot) {
  if (!array->shapes || !od_shapes_compatible(shape_of(array->shapes), shape)) {
    kept_shape *kept = malloc(sizeof *kept + (size_t)shape.rank * sizeof(int64_t));
    if (!kept) return od_out_of_memory();
    kept->older = array->shapes;
    kept->rank = shape.rank;
    for (int64_t axis = 0; axis < shape.rank; axis++) kept->dims[axis] = shape.dims[axis];
    array->shapes = kept;
  }
  slot->shape = array->shapes;
  return OD_OK;
}

void array_close(tensor_array *array) {
  for (int64_t i = 0; i < array->size; i++) {
    if (array->slots[i].tensor) array->host->tensor_release(array->slots[i].tensor);
  }
  free(array->slots);
  array->slots = NULL;
  array->size = array->capacity = 0;
  while (array->shapes) {
    kept_shape *kept = array->shapes;
    array->shapes = kept->older;
    free(kept);
  }
  while (array->gradients) {
    gradient_entry *entry = array->gradients;
    array->gradients = entry->next;
    array->host->tensor_release(entry->handle);
    free(entry);
  }
  array->is_closed = true;
}

static void destroy_array(void *object) {
  tensor_array *array = object;
  if (!od_lock_is_abandoned(&array->lock)) array_close(array);
  free(array);
}

const od_object_type array_type = {sizeof array_type, "TensorArray", destroy_array, NULL};

od_status array_reserve(tensor_array *array, int64_t size) {
  if (size <= array->capacity) return OD_OK;
  OD_TRY(check_element_count(size));
  const int64_t capacity = size > 2 * array->capacity ? size : 2 * array->capacity;
  array_slot *slots = calloc((size_t)capacity, sizeof *slots);
  if (!slots) return od_out_of_memory();
  if (array->size) memcpy(slots, array->slots, (size_t)array->size * sizeof *slots);
  free(array->slots);
  array->slots = slots;
  array->capacity = capacity;
  return OD_OK;
}

static od_status grow_to(tensor_array *array, int64_t size) {
  OD_TRY(array_reserve(array, size));
  if (size > array->size) array->size = size;
  return OD_OK;
}

// The name is `name`, or "NAME@SOURCE" for a gradient.
static od_status output_array(od_compute *call, const array_settings *settings, const char *name,
                              const char *source, int64_t size) {
  OD_TRY(check_element_dtype(settings->element.dtype));
  OD_TRY(check_element_count(size));
  tensor_array *array = calloc(1, sizeof *array + strlen(name) + strlen(source) + sizeof "@");
  if (!array) return od_out_of_memory();
  array->lock = (od_lock)OD_LOCK_INIT;
  array->host = call->host;
  array->settings = *settings;
  array->split_size = -1;
  char *end = stpcpy(array->name, name);
  if (settings->is_gradient) stpcpy(stpcpy(end, "@"), source);
  OD_TRY(od_compute_output_object(call, 0, OD_RESOURCE, &array_type, array));
  return grow_to(array, size);
}

od_status array_create(od_compute *call, const array_settings *settings, const char *name,
                       int64_t size) {
  return output_array(call, settings, name, "", size);
}

// A slot that the forward array has written starts as zeros of the same shape.
static od_status create_gradient(od_compute *call, tensor_array *array, const char *source) {
  array_settings settings = array->settings;
  settings.is_gradient = settings.clears_after_read = true;
  OD_TRY(output_array(call, &settings, array->name, source, array->size));
  tensor_array *gradient = call->outputs[0]->data;
  gradient->split_size = array->split_size;
  for (int64_t i = 0; i < array->size; i++) {
    const kept_shape *shape = array->slots[i].shape;
    if (shape) OD_TRY(keep_shape(gradient, shape_of(shape), &gradient->slots[i]));
  }
  gradient_entry *entry = malloc(sizeof *entry + strlen(source) + 1);
  if (!entry) return od_out_of_memory();
  entry->next = array->gradients;
  entry->handle = call->host->tensor_retain(call->outputs[0]);
  stpcpy(entry->source, source);
  array->gradients = entry;
  return OD_OK;
}

od_status array_find_gradient(od_compute *call, tensor_array *array, const char *source) {
  if (array->settings.is_gradient) {
    return od_errorf(OD_INVALID_ARGUMENT, "it is a gradient, and has no gradient of its own");
  }
  array->settings.is_dynamic = false;
  for (const gradient_entry *entry = array->gradients; entry; entry = entry->next) {
    if (strcmp(entry->source, source) == 0) return od_compute_set_output(call, 0, entry->handle);
  }
  return create_gradient(call, array, source);
}

static od_status refuse(int64_t index, const char *why) {
  return od_errorf(OD_INVALID_ARGUMENT, "index %" PRId64 " %s", index, why);
}

static od_status outside(const tensor_array *array, int64_t index) {
  return od_errorf(OD_INVALID_ARGUMENT, "index %" PRId64 " is outside its size of %" PRId64, index,
                   array->size);
}

static od_status require_fit(int64_t index, od_shape wanted, od_shape given) {
  if (od_shapes_compatible(wanted, given)) return OD_OK;
  return od_errorf(OD_INVALID_ARGUMENT, "index %" PRId64 " takes the shape %s, not %s", index,
                   od_shape_format(wanted).text, od_shape_format(given).text);
}

od_status array_check_write(const tensor_array *array, int64_t index, od_shape shape) {
  const array_settings *settings = &array->settings;
  if (index < 0 || (index >= array->size && !settings->is_dynamic)) return outside(array, index);
  OD_TRY(require_fit(index, od_dims_shape(&settings->element.shape), shape));
  if (index >= array->size) return OD_OK;
  const array_slot *slot = &array->slots[index];
  if (slot->was_read) return refuse(index, "has been read, so it cannot be written");
  if (!slot->shape) return OD_OK;
  if (!settings->is_gradient) return refuse(index, "has been written already");
  if (slot->tensor && !can_sum(settings->element.dtype)) {
    return refuse(index, "has been written already, and its dtype has no sum");
  }
  return require_fit(index, shape_of(slot->shape), shape);
}

od_status array_write(tensor_array *array, int64_t index, const od_tensor *value) {
  OD_TRY(grow_to(array, index + 1));
  array_slot *slot = &array->slots[index];
  if (slot->tensor) return add_to_tensor(array->host, value, &slot->tensor);
  OD_TRY(keep_shape(array, od_tensor_shape(value), slot));
  slot->tensor = array->host->tensor_retain(value);
  if (!array->settings.has_identical_shapes) return OD_OK;
  return od_dims_from_shape(od_tensor_shape(value), &array->settings.element.shape);
}

od_status array_check_read(tensor_array *array, int64_t index, od_shape *out_shape) {
  if (index < 0 || (index >= array->size && !array->settings.is_gradient))
    return outside(array, index);
  const array_slot *slot = index < array->size ? &array->slots[index] : NULL;
  if (slot && slot->was_read && array->settings.clears_after_read) {
    return refuse(index, "was cleared when it was read; see clear_after_read");
  }
  *out_shape =
      slot && slot->shape ? shape_of(slot->shape) : od_dims_shape(&array->settings.element.shape);
  if (od_shape_is_known(*out_shape)) return array_reserve(array, index + 1);
  return od_errorf(OD_INVALID_ARGUMENT,
                   "index %" PRId64
                   " has not been written, and zeros need a whole element_shape, not %s",
                   index, od_shape_format(*out_shape).text);
}

od_status array_mark_read(tensor_array *array, int64_t index) {
  OD_TRY(grow_to(array, index + 1));
  array_slot *slot = &array->slots[index];
  if (!slot->shape) OD_TRY(keep_shape(array, od_dims_shape(&array->settings.element.shape), slot));
  slot->was_read = true;
  if (!array->settings.clears_after_read) return OD_OK;
  array->host->tensor_release(slot->tensor);
  slot->tensor = NULL;
  return OD_OK;
}

od_status array_check_distinct(tensor_array *array, const od_tensor *indices, const char *why) {
  const int32_t *numbers = indices->data;
  for (int64_t i = 0; i < indices->count; i++)
    OD_TRY(array_reserve(array, (int64_t)numbers[i] + 1));
  int64_t seen = 0;
  for (; seen < indices->count && !array->slots[numbers[seen]].is_claimed; seen++) {
    array->slots[numbers[seen]].is_claimed = true;
  }
  for (int64_t i = 0; i < seen; i++) array->slots[numbers[i]].is_claimed = false;
  return seen == indices->count ? OD_OK : refuse(numbers[seen], why);
}
