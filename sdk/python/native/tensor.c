// The type opdock.Tensor. What needs NumPy is left to the package's Python.
#include "sdk/python/native/native.h"

static od_tensor *own(PyObject *self) { return ((tensor_object *)self)->tensor; }

PyObject *tensor_wrap(od_tensor *tensor) {
  tensor_object *self = PyObject_New(tensor_object, tensor_type);
  if (self) {
    self->tensor = tensor;
  } else {
    od_tensor_release(tensor);
  }
  return (PyObject *)self;
}

static PyObject *shared_at(const void *tensors, int64_t index) {
  return tensor_wrap(od_tensor_retain(((od_tensor *const *)tensors)[index]));
}

PyObject *tensors_wrap(od_tensor **tensors, int64_t count) {
  PyObject *tuple = tuple_of(count, shared_at, tensors);
  for (int64_t i = 0; i < count; i++) od_tensor_release(tensors[i]);
  return tuple;
}

const od_tensor *tensor_unwrap(PyObject *object) {
  if (Py_TYPE(object) == tensor_type) return own(object);
  PyErr_Format(PyExc_TypeError, "%R is not an opdock.Tensor", object);
  return NULL;
}

const od_tensor **tensors_unwrap(PyObject *tuple, arena *memory) {
  const int64_t count = PyTuple_Size(tuple);
  if (count < 0) return NULL;
  const od_tensor **tensors = ARENA_NEW(memory, const od_tensor *, count);
  if (!tensors) return (const od_tensor **)PyErr_NoMemory();
  for (int64_t i = 0; i < count; i++) {
    PyObject *item = PyTuple_GetItem(tuple, i);
    tensors[i] = item == Py_None ? NULL : tensor_unwrap(item);
    if (!tensors[i] && item != Py_None) return NULL;
  }
  return tensors;
}

// Releasing a device's tensor may wait for the device.
static void free_tensor(PyObject *self) {
  PyThreadState *released = own(self)->stream ? PyEval_SaveThread() : NULL;
  od_tensor_release(own(self));
  if (released) PyEval_RestoreThread(released);
  PyObject_Free(self);
  Py_DECREF(tensor_type);
}

// One bytes object, or for strings a tuple of them. The result borrows from it.
static const void *elements_from_python(PyObject *data, od_dtype dtype, arena *memory,
                                        int64_t *out_count) {
  char *bytes;
  Py_ssize_t size;
  if (dtype != OD_STRING) {
    if (PyBytes_AsStringAndSize(data, &bytes, &size) < 0) return NULL;
    *out_count = od_dtype_bits(dtype) ? 8 * size / (int64_t)od_dtype_bits(dtype) : 0;
    return bytes;
  }
  *out_count = PyTuple_Size(data);
  if (*out_count < 0) return NULL;
  od_string *strings = ARENA_NEW(memory, od_string, *out_count);
  if (!strings) return PyErr_NoMemory();
  for (int64_t i = 0; i < *out_count; i++) {
    if (PyBytes_AsStringAndSize(PyTuple_GetItem(data, i), &bytes, &size) < 0) return NULL;
    strings[i] = (od_string){bytes, (uint64_t)size};
  }
  return strings;
}

// The elements are copied as a vector and then reshaped, so that the core checks that they fill the
// shape.
static od_status copy_and_shape(od_dtype dtype, od_shape shape, const void *elements, int64_t count,
                                od_tensor **out_tensor) {
  od_tensor *vector;
  OD_TRY(od_tensor_from_data(dtype, od_shape_of(1, &count), elements, &vector));
  od_status status = od_tensor_view(vector, 0, shape, out_tensor);
  od_tensor_release(vector);
  return status;
}

PyObject *tensor_from_bytes(PyObject *module, PyObject *args) {
  (void)module;
  PyObject *name, *sizes, *data;
  od_dtype dtype;
  if (!PyArg_ParseTuple(args, "OOO", &name, &sizes, &data) || !dtype_from_python(name, &dtype)) {
    return NULL;
  }
  arena_buffer buffer;
  arena memory = arena_in(&buffer);
  od_shape shape;
  int64_t count = 0;
  od_tensor *tensor = NULL;
  const void *elements = elements_from_python(data, dtype, &memory, &count);
  const bool is_ok = elements && shape_from_python(sizes, &memory, &shape) &&
                     raise_unless_ok(copy_and_shape(dtype, shape, elements, count, &tensor));
  arena_free(&memory);
  return is_ok ? tensor_wrap(tensor) : NULL;
}

static PyObject *to_cpu(PyObject *self, PyObject *unused) {
  (void)unused;
  od_tensor *dense = NULL;
  if (!raise_unless_ok(WITHOUT_GIL(od_tensor_move_to(own(self), NULL, &dense)))) return NULL;
  return tensor_wrap(dense);
}

static PyObject *string_at(const void *strings, int64_t index) {
  const od_string string = ((const od_string *)strings)[index];
  return PyBytes_FromStringAndSize(string.data, (Py_ssize_t)string.size);
}

// The inverse of from_bytes.
static PyObject *to_bytes(PyObject *self, PyObject *unused) {
  if (!od_dtype_bits(own(self)->dtype)) {
    return PyErr_Format(PyExc_TypeError, "a %s tensor has no elements to read",
                        od_dtype_name(own(self)->dtype));
  }
  PyObject *holder = to_cpu(self, unused);
  if (!holder) return NULL;
  const od_tensor *dense = own(holder);
  PyObject *bytes =
      dense->dtype == OD_STRING
          ? tuple_of(dense->count, string_at, dense->data)
          : PyBytes_FromStringAndSize(dense->data, (Py_ssize_t)od_tensor_bytes(dense));
  Py_DECREF(holder);
  return bytes;
}

// The same host memory as a dtype of the same size. NumPy shares the dtypes that it lacks this way.
static PyObject *reinterpret(PyObject *self, PyObject *name) {
  od_tensor *source = own(self);
  od_dtype dtype;
  if (!dtype_from_python(name, &dtype)) return NULL;
  if (source->stream || od_dtype_bits(dtype) != od_dtype_bits(source->dtype) ||
      od_dtype_bits(dtype) > 64 || !od_dtype_size(dtype)) {
    return PyErr_Format(PyExc_TypeError, "this %s tensor cannot be read as %R",
                        od_dtype_name(source->dtype), name);
  }
  const od_borrowed borrowed = {.struct_size = sizeof borrowed,
                                .dtype = dtype,
                                .shape = od_tensor_shape(source),
                                .strides = source->strides,
                                .data = source->data,
                                .flags = source->flags & OD_TENSOR_READ_ONLY,
                                .release = release_tensor,
                                .user_data = od_tensor_retain(source)};
  od_tensor *view;
  return raise_unless_ok(od_tensor_borrow(&borrowed, &view)) ? tensor_wrap(view) : NULL;
}

static PyObject *get_shape(PyObject *self, void *unused) {
  return (void)unused, shape_to_python(od_tensor_shape(own(self)));
}

static PyObject *stride_at(const void *strides, int64_t axis) {
  return PyLong_FromLongLong(((const int64_t *)strides)[axis]);
}

static PyObject *get_strides(PyObject *self, void *unused) {
  return (void)unused, tuple_of(own(self)->rank, stride_at, own(self)->strides);
}

static PyObject *get_dtype(PyObject *self, void *unused) {
  return (void)unused, PyUnicode_FromString(od_dtype_name(own(self)->dtype));
}

static PyObject *get_device(PyObject *self, void *unused) {
  const od_stream *stream = own(self)->stream;
  return (void)unused, PyUnicode_FromString(stream ? stream->device->name : OD_DEVICE_CPU);
}

static PyObject *get_readonly(PyObject *self, void *unused) {
  return (void)unused, PyBool_FromLong((own(self)->flags & OD_TENSOR_READ_ONLY) != 0);
}

static PyObject *to_numpy(PyObject *self, PyObject *unused) {
  return (void)unused, call_hook("to_numpy", "(O)", self);
}

static PyObject *to_array(PyObject *self, PyObject *args, PyObject *keywords) {
  static char *names[] = {"dtype", "copy", NULL};
  PyObject *dtype = Py_None, *copy = Py_None;
  if (!PyArg_ParseTupleAndKeywords(args, keywords, "|OO", names, &dtype, &copy)) return NULL;
  return call_hook("to_array", "(OOO)", self, dtype, copy);
}

static PyObject *to_list(PyObject *self, PyObject *unused) {
  return (void)unused, call_hook("to_list", "(O)", self);
}

static PyObject *reduce(PyObject *self, PyObject *unused) {
  return (void)unused, call_hook("reduce_tensor", "(O)", self);
}

static PyObject *describe(PyObject *self) { return call_hook("describe_tensor", "(O)", self); }

static int is_true(PyObject *self) {
  PyObject *array = to_numpy(self, NULL);
  const int result = array ? PyObject_IsTrue(array) : -1;
  Py_XDECREF(array);
  return result;
}

#define WITH_KEYWORDS(function) \
  (PyCFunction)(void (*)(void))(function), METH_VARARGS | METH_KEYWORDS

static PyMethodDef methods[] = {
    {"__array__", WITH_KEYWORDS(to_array), NULL},
    {"__dlpack__", WITH_KEYWORDS(tensor_dlpack), NULL},
    {"__dlpack_device__", tensor_dlpack_device, METH_NOARGS, NULL},
    {"__reduce__", reduce, METH_NOARGS, NULL},
    {"_reinterpret", reinterpret, METH_O, NULL},
    {"_to_bytes", to_bytes, METH_NOARGS, NULL},
    {"cpu", to_cpu, METH_NOARGS, "The elements, contiguous and in host memory; copied if need be."},
    {"numpy", to_numpy, METH_NOARGS, "A NumPy array, which shares numbers in host memory."},
    {"tolist", to_list, METH_NOARGS, "The elements as nested lists."},
    {0}};

static PyGetSetDef properties[] = {
    {"device", get_device, NULL, "Such as 'cpu' or 'cuda:0'.", NULL},
    {"dtype", get_dtype, NULL, "Such as 'float32'.", NULL},
    {"readonly", get_readonly, NULL, "Whether its memory must not be written.", NULL},
    {"shape", get_shape, NULL, "The size of each axis.", NULL},
    {"strides", get_strides, NULL, "In elements.", NULL},
    {0}};

static PyType_Slot slots[] = {
    {Py_tp_doc, "An op's result, or what Context.tensor makes. It outlives its context."},
    {Py_tp_dealloc, free_tensor},
    {Py_tp_repr, describe},
    {Py_tp_methods, methods},
    {Py_tp_getset, properties},
    {Py_nb_bool, is_true},
    {Py_bf_getbuffer, tensor_get_buffer},
    {Py_bf_releasebuffer, tensor_release_buffer},
    {0}};

PyType_Spec tensor_spec = {
    "opdock.Tensor", sizeof(tensor_object), 0,
    Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION | Py_TPFLAGS_IMMUTABLETYPE, slots};
