// The module opdock._native, and errors in both directions.
#include "sdk/python/native/native.h"

PyTypeObject *context_type, *model_type, *tensor_type;

PyObject *call_hook(const char *name, const char *format, ...) {
  static PyObject *hooks;
  va_list values;
  va_start(values, format);
  PyObject *arguments = Py_VaBuildValue(format, values);
  va_end(values);
  if (arguments && !hooks) hooks = PyImport_ImportModule("opdock._hooks");
  PyObject *function = arguments && hooks ? PyObject_GetAttrString(hooks, name) : NULL;
  PyObject *result = function ? PyObject_CallObject(function, arguments) : NULL;
  Py_XDECREF(function);
  Py_XDECREF(arguments);
  return result;
}

void raise_status(od_status status) {
  Py_XDECREF(call_hook("raise_status", "(iy)", status->code, status->message));
  od_status_free(status);
}

od_status status_of_exception(void) {
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  PyErr_NormalizeException(&type, &value, &traceback);
  if (traceback) PyException_SetTraceback(value, traceback);
  PyObject *described = call_hook("describe_exception", "(N)", value);
  int code = OD_UNKNOWN;
  const char *message = "Python raised an exception that cannot be described";
  if (!described || !PyArg_ParseTuple(described, "iy", &code, &message)) PyErr_Clear();
  od_status status = od_errorf(code, "%s", message);
  Py_XDECREF(described);
  Py_XDECREF(type);
  Py_XDECREF(traceback);
  return status;
}

void release_object(void *object) {
  PyGILState_STATE gil;
  if (!take_gil(&gil)) return;
  Py_DECREF((PyObject *)object);
  PyGILState_Release(gil);
}

PyObject *new_instance(PyTypeObject *type, PyObject *args,
                       bool (*fill)(PyObject *self, PyObject *args, arena *memory)) {
  PyObject *self = PyType_GenericAlloc(type, 0);
  arena_buffer buffer;
  arena memory = arena_in(&buffer);
  if (self && !fill(self, args, &memory)) Py_CLEAR(self);
  arena_free(&memory);
  return self;
}

void free_instance(PyObject *self) {
  PyTypeObject *type = Py_TYPE(self);
  ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
  Py_DECREF(type);
}

PyObject *tuple_of(int64_t count, PyObject *(*convert)(const void *from, int64_t index),
                   const void *from) {
  PyObject *tuple = PyTuple_New(count);
  for (int64_t i = 0; tuple && i < count; i++) {
    PyObject *item = convert(from, i);
    if (!item || PyTuple_SetItem(tuple, i, item) < 0) Py_CLEAR(tuple);
  }
  return tuple;
}

static PyObject *check_status(PyObject *module, PyObject *address) {
  (void)module;
  od_status status = PyLong_AsVoidPtr(address);
  return !PyErr_Occurred() && raise_unless_ok(status) ? Py_NewRef(Py_None) : NULL;
}

static PyObject *from_buffer(PyObject *module, PyObject *object) {
  (void)module;
  od_tensor *tensor;
  if (!tensor_from_buffer(object, &tensor)) return NULL;
  return tensor ? tensor_wrap(tensor) : Py_NewRef(Py_None);
}

// The type lasts as long as the process.
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec) {
  PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
  return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void) {
  static PyMethodDef functions[] = {{"check_status", check_status, METH_O, NULL},
                                    {"from_buffer", from_buffer, METH_O, NULL},
                                    {"from_bytes", tensor_from_bytes, METH_VARARGS, NULL},
                                    {0}};
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "opdock._native", .m_size = -1,
                                   .m_methods = functions};
  PyObject *module = PyModule_Create(&definition);
  if (!module) return NULL;
  context_type = add_type(module, &context_spec);
  tensor_type = context_type ? add_type(module, &tensor_spec) : NULL;
  model_type = tensor_type ? add_type(module, &model_spec) : NULL;
  if (!model_type || !add_type(module, &session_spec) || !add_type(module, &op_spec) ||
      PyModule_AddStringConstant(module, "version", od_version()) < 0) {
    Py_CLEAR(module);
  }
  return module;
}
