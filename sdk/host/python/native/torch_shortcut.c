// The type _native.TorchShortcut, which sends a call that PyTorch need not differentiate or trace
// straight to a native operator. Deciding that in Python would cost more than all of the bridge.
#include "sdk/host/python/native/native.h"

typedef struct shortcut_object {
  PyObject_HEAD PyObject *arguments;  // Holds the rest.
  PyObject *direct;
  PyObject *general;
  Py_ssize_t arity;
  PyObject *tensor_class;
  PyObject *parameter_class;
  PyObject *is_grad_enabled;
  PyObject *is_tracing;
  PyObject *has_torch_function;
  PyObject *forward_ad;
} shortcut_object;

static PyObject *requires_grad_name, *level_name;

static bool fill_shortcut(PyObject *untyped, PyObject *args, scratch *memory) {
  (void)memory;
  shortcut_object *self = (shortcut_object *)untyped;
  self->arguments = Py_NewRef(args);
  if (!requires_grad_name) requires_grad_name = PyUnicode_InternFromString("requires_grad");
  if (!level_name) level_name = PyUnicode_InternFromString("_current_level");
  return requires_grad_name && level_name &&
         PyArg_ParseTuple(args, "OOnOOOOOO", &self->direct, &self->general, &self->arity,
                          &self->tensor_class, &self->parameter_class, &self->is_grad_enabled,
                          &self->is_tracing, &self->has_torch_function, &self->forward_ad);
}

static PyObject *new_shortcut(PyTypeObject *type, PyObject *args, PyObject *keywords) {
  return (void)keywords, new_instance(type, args, fill_shortcut);
}

static void free_shortcut(PyObject *self) {
  Py_DECREF(((shortcut_object *)self)->arguments);
  free_instance(self);
}

// Consumes an answer of PyTorch's. One that failed counts as a yes, which is the safe side.
static bool is_no(PyObject *answer) {
  if (!answer) PyErr_Clear();
  Py_XDECREF(answer);
  return answer == Py_False;
}

static bool is_in_forward_mode(const shortcut_object *self) {
  PyObject *level = PyObject_GetAttr(self->forward_ad, level_name);
  const long depth = level ? PyLong_AsLong(level) : 0;
  Py_XDECREF(level);
  if (depth == -1 && !PyErr_Occurred()) return false;
  PyErr_Clear();
  return true;
}

static bool is_plain_call(const shortcut_object *self, PyObject *args) {
  if (Py_SIZE(args) != self->arity) return false;
  bool wants_gradient = false;
  for (Py_ssize_t i = 0; i < self->arity; i++) {
    PyObject *tensor = PyTuple_GetItem(args, i), *type = (PyObject *)Py_TYPE(tensor);
    if (type != self->tensor_class && type != self->parameter_class) return false;
    wants_gradient = wants_gradient || !is_no(PyObject_GetAttr(tensor, requires_grad_name));
  }
  return (!wants_gradient || is_no(PyObject_CallNoArgs(self->is_grad_enabled))) &&
         is_no(PyObject_CallNoArgs(self->is_tracing)) &&
         is_no(PyObject_CallFunctionObjArgs(self->has_torch_function, args, NULL)) &&
         !is_in_forward_mode(self);
}

static PyObject *call_shortcut(shortcut_object *self, PyObject *args, PyObject *keywords) {
  return PyObject_Call(is_plain_call(self, args) ? self->direct : self->general, args, keywords);
}

static PyType_Slot slots[] = {
    {Py_tp_new, new_shortcut}, {Py_tp_dealloc, free_shortcut}, {Py_tp_call, call_shortcut}, {0}};

PyType_Spec torch_shortcut_spec = {"opdock._native.TorchShortcut", sizeof(shortcut_object), 0,
                                   Py_TPFLAGS_DEFAULT, slots};
