// Proves that an output's size equals an input's over a range, by trying every size in it.
#include "sdk/python/native/native.h"

typedef struct sweep {
  int64_t **sizes;  // The inputs' dims that take each value in turn.
  int64_t size_count;
  long long output, axis;
  long long next, stop;
  bool is_equal;
} sweep;

static od_status compare(void *user_data, int64_t index, od_tensor_spec output) {
  sweep *self = user_data;
  if (index != self->output) return OD_OK;
  self->is_equal = self->axis < output.shape.rank && output.shape.dims[self->axis] == self->next;
  return OD_OK;
}

// If the op refuses a size, there is no result that could be wrong, so that size counts as equal.
static od_status advance(sweep *self, od_context *context, const od_op_call *call,
                         const od_tensor_spec *specs, int64_t count) {
  for (const int step = self->next < self->stop ? 1 : -1; self->next != self->stop;
       self->next += step) {
    for (int64_t i = 0; i < self->size_count; i++) *self->sizes[i] = self->next;
    self->is_equal = false;
    od_status status = od_infer(context, call, specs, count, compare, self);
    const bool is_refused = status && status->code != OD_RESOURCE_EXHAUSTED;
    od_status_free(status);
    if (!is_refused && !self->is_equal) break;
  }
  return OD_OK;
}

PyObject *sweep_sizes(od_context *context, const od_op_call *call, const od_tensor_spec *specs,
                      PyObject *args, arena *memory) {
  PyObject *inputs, *attrs, *places;
  sweep self = {0};
  if (!PyArg_ParseTuple(args, "OOO!(LL)LL", &inputs, &attrs, &PyTuple_Type, &places, &self.output,
                        &self.axis, &self.next, &self.stop)) {
    return NULL;
  }
  const int64_t count = Py_SIZE(inputs);
  self.size_count = Py_SIZE(places);
  self.sizes = ARENA_NEW(memory, int64_t *, self.size_count);
  if (!self.sizes) return PyErr_NoMemory();
  for (int64_t i = 0; i < self.size_count; i++) {
    long long input, axis;
    if (!PyArg_Parse(PyTuple_GetItem(places, i), "(LL)", &input, &axis)) return NULL;
    if (input < 0 || input >= count || axis < 0 || axis >= specs[input].shape.rank) {
      return PyErr_Format(PyExc_IndexError, "input %lld has no axis %lld", input, axis);
    }
    self.sizes[i] = (int64_t *)&specs[input].shape.dims[axis];
  }
  if (self.axis < 0) return PyErr_Format(PyExc_IndexError, "the output's axis is negative");
  if (!raise_unless_ok(WITHOUT_GIL(advance(&self, context, call, specs, count)))) return NULL;
  return PyLong_FromLongLong(self.next);
}
