// Shape functions and kernels that are written in Python. Each one's user data is a pair: a
// function from the module opdock._kernels, and the name and kind of each of the op's attributes.
#include "opdock/plugin.h"
#include "sdk/python/native/native.h"

typedef od_status (*python_body)(PyObject *callee, void *argument, void *out);

static od_status in_python(python_body body, void *callee, void *argument, void *out) {
  PyGILState_STATE gil;
  if (!take_gil(&gil)) return od_errorf(OD_UNAVAILABLE, "Python has shut down");
  od_status status = body(callee, argument, out);
  PyGILState_Release(gil);
  return status;
}

static PyObject *attrs_of(od_node *node, PyObject *kinds) {
  PyObject *attrs = PyDict_New(), *name, *kind;
  for (Py_ssize_t position = 0; attrs && PyDict_Next(kinds, &position, &name, &kind);) {
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    PyObject *value =
        text ? attr_to_python(od_node_attr(node, text, (od_attr_kind)PyLong_AsLong(kind))) : NULL;
    if (!value || PyDict_SetItem(attrs, name, value) < 0) Py_CLEAR(attrs);
    Py_XDECREF(value);
  }
  return attrs;
}

// False stands for an input that is left out, since None is an unknown shape.
static PyObject *input_shape_at(const void *node, int64_t index) {
  if (!od_node_has_input((od_node *)node, index)) Py_RETURN_FALSE;
  return shape_to_python(od_node_input_shape((od_node *)node, index));
}

static PyObject *dtype_at(const void *dtypes, int64_t index) {
  return PyUnicode_FromString(od_dtype_name(((const od_dtype *)dtypes)[index]));
}

static PyObject *call_on_node(PyObject *pair, od_node *node) {
  return PyObject_CallFunction(PyTuple_GetItem(pair, 0), "NNN",
                               attrs_of(node, PyTuple_GetItem(pair, 1)),
                               tuple_of(node->input_count, input_shape_at, node),
                               tuple_of(node->output_count, dtype_at, node->output_dtypes));
}

static od_status set_shapes(od_node *node, PyObject *shapes, arena *memory) {
  for (int64_t i = 0; i < node->output_count; i++) {
    PyObject *given = PyTuple_GetItem(shapes, i);
    od_shape shape;
    if (!given || !shape_from_python(given, memory, &shape)) return status_of_exception();
    if (shape.rank >= 0) OD_TRY(od_node_set_output_shape(node, i, shape));
  }
  return OD_OK;
}

static od_status infer_in_python(PyObject *pair, void *node, void *unused) {
  (void)unused;
  PyObject *shapes = call_on_node(pair, node);
  if (!shapes) return status_of_exception();
  arena_buffer buffer;
  arena memory = arena_in(&buffer);
  od_status status = set_shapes(node, shapes, &memory);
  arena_free(&memory);
  Py_DECREF(shapes);
  return status;
}

static od_status create_in_python(PyObject *pair, void *node, void *out_kernel) {
  *(void **)out_kernel = call_on_node(pair, node);
  return *(void **)out_kernel ? OD_OK : status_of_exception();
}

// A Python kernel's call. Its kernel is a pair: the function, and whether it writes each input.
typedef struct python_call {
  const od_compute *call;
  PyObject *writes;
} python_call;

// Others may share an input, so Python sees it as read-only unless it is mut.
static PyObject *input_at(const void *untyped, int64_t index) {
  const python_call *self = untyped;
  if (!self->call->inputs[index]) Py_RETURN_NONE;
  od_tensor *tensor = od_tensor_retain(self->call->inputs[index]);
  if (PyTuple_GetItem(self->writes, index) == Py_True) return tensor_wrap(tensor);
  if (tensor->object_type) return tensor_wrap(tensor);
  const od_borrowed borrowed = {.struct_size = sizeof borrowed,
                                .dtype = tensor->dtype,
                                .shape = od_tensor_shape(tensor),
                                .data = tensor->data,
                                .flags = OD_TENSOR_READ_ONLY,
                                .release = release_tensor,
                                .user_data = tensor};
  return raise_unless_ok(od_tensor_borrow(&borrowed, &tensor)) ? tensor_wrap(tensor) : NULL;
}

static od_status set_outputs(od_compute *call, PyObject *results) {
  for (int64_t i = 0; i < call->output_count; i++) {
    PyObject *result = PyTuple_GetItem(results, i);
    const od_tensor *tensor = result ? tensor_unwrap(result) : NULL;
    if (!tensor) return status_of_exception();
    OD_TRY(od_compute_set_output(call, i, tensor));
  }
  return OD_OK;
}

static od_status compute_in_python(PyObject *kernel, void *untyped, void *unused) {
  (void)unused;
  od_compute *call = untyped;
  PyObject *results = PyObject_CallFunction(
      PyTuple_GetItem(kernel, 0), "(N)",
      tuple_of(call->input_count, input_at, &(python_call){call, PyTuple_GetItem(kernel, 1)}));
  if (!results) return status_of_exception();
  od_status status = set_outputs(call, results);
  Py_DECREF(results);
  return status;
}

static od_status infer(void *pair, od_node *node) {
  return in_python(infer_in_python, pair, node, NULL);
}

static od_status create(void *pair, od_node *node, void **out_kernel) {
  return in_python(create_in_python, pair, node, out_kernel);
}

static od_status compute(void *kernel, od_compute *call) {
  return in_python(compute_in_python, kernel, call, NULL);
}

PyObject *context_register_op(context_object *self, PyObject *args) {
  od_op_def def = {.struct_size = sizeof def, .shape = infer, .release = release_object};
  PyObject *function, *kinds;
  if (!PyArg_ParseTuple(args, "ssszIOO!", &def.name, &def.signature, &def.doc, &def.gradient,
                        &def.flags, &function, &PyDict_Type, &kinds) ||
      !context_enter(self)) {
    return NULL;
  }
  def.user_data = PyTuple_Pack(2, function, kinds);
  const bool is_ok =
      def.user_data && raise_unless_ok(WITHOUT_GIL(od_context_register_op(self->context, &def)));
  context_leave(self);
  return is_ok ? Py_NewRef(Py_None) : NULL;
}

// The kernel is registered as concurrent, so that it can call its own op, and can block without
// delaying other calls.
PyObject *context_register_kernel(context_object *self, PyObject *args) {
  od_kernel_def def = {.struct_size = sizeof def,
                       .device = OD_DEVICE_CPU,
                       .compute = compute,
                       .create = create,
                       .destroy = release_object,
                       .flags = OD_KERNEL_CONCURRENT | OD_KERNEL_SETS_OUTPUTS,
                       .release = release_object};
  PyObject *function, *kinds;
  if (!PyArg_ParseTuple(args, "sssiOO!", &def.op, &def.constraints, &def.label, &def.priority,
                        &function, &PyDict_Type, &kinds) ||
      !context_enter(self)) {
    return NULL;
  }
  def.user_data = PyTuple_Pack(2, function, kinds);
  const bool is_ok = def.user_data &&
                     raise_unless_ok(WITHOUT_GIL(od_context_register_kernel(self->context, &def)));
  context_leave(self);
  return is_ok ? Py_NewRef(Py_None) : NULL;
}
