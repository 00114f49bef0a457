// Dtypes, shapes and attributes, to and from Python.
#include "sdk/python/native/native.h"

static od_dtype dtype_called(PyObject *name) {
  for (od_dtype dtype = 1; PyUnicode_Check(name) && dtype < OD_DTYPE_END; dtype++) {
    const bool exists = od_dtype_kind_of(dtype) != OD_KIND_NONE;
    if (exists && PyUnicode_CompareWithASCIIString(name, od_dtype_name(dtype)) == 0) return dtype;
  }
  return OD_DTYPE_UNKNOWN;
}

bool dtype_from_python(PyObject *value, od_dtype *out_dtype) {
  *out_dtype = dtype_called(value);
  if (*out_dtype) return true;
  PyObject *name = call_hook("dtype_name", "(O)", value);
  if (!name) return false;
  *out_dtype = dtype_called(name);
  Py_DECREF(name);
  if (!*out_dtype) PyErr_Format(PyExc_TypeError, "opdock has no dtype %R", value);
  return *out_dtype;
}

static PyObject *items_of(PyObject *value) {
  if (!PyUnicode_Check(value) && !PyBytes_Check(value) && PySequence_Check(value)) {
    return PySequence_Tuple(value);
  }
  return PyErr_Format(PyExc_TypeError, "it must be a sequence, not %R", value);
}

bool shape_from_python(PyObject *value, arena *memory, od_shape *out_shape) {
  *out_shape = od_shape_unknown();
  if (value == Py_None) return true;
  PyObject *sizes = items_of(value);
  if (!sizes) return false;
  const int64_t rank = PyTuple_Size(sizes);
  int64_t *dims = ARENA_NEW(memory, int64_t, rank);
  bool is_ok = dims || PyErr_NoMemory();
  for (int64_t axis = 0; dims && is_ok && axis < rank; axis++) {
    PyObject *size = PyTuple_GetItem(sizes, axis);
    dims[axis] = size == Py_None ? OD_UNKNOWN_DIM : PyLong_AsLongLong(size);
    is_ok = !PyErr_Occurred();
  }
  Py_DECREF(sizes);
  *out_shape = od_shape_of(rank, dims);
  return is_ok;
}

static PyObject *size_at(const void *dims, int64_t axis) {
  const int64_t size = ((const int64_t *)dims)[axis];
  return size < 0 ? Py_NewRef(Py_None) : PyLong_FromLongLong(size);
}

PyObject *shape_to_python(od_shape shape) {
  return shape.rank < 0 ? Py_NewRef(Py_None) : tuple_of(shape.rank, size_at, shape.dims);
}

static size_t item_bytes(od_attr_kind kind) {
  static const size_t sizes[] = {
      [OD_ATTR_INT] = sizeof(int64_t),        [OD_ATTR_FLOAT] = sizeof(double),
      [OD_ATTR_BOOL] = sizeof(uint8_t),       [OD_ATTR_STRING] = sizeof(od_string),
      [OD_ATTR_TYPE] = sizeof(od_dtype),      [OD_ATTR_SHAPE] = sizeof(od_shape),
      [OD_ATTR_TENSOR] = sizeof(od_tensor *), [OD_ATTR_FUNCTION] = sizeof(od_function_ref)};
  return sizes[kind & ~OD_ATTR_LIST];
}

// Takes over the reference, which may be null.
static bool keep(PyObject *object, PyObject **kept) {
  if (object && !*kept) *kept = PyList_New(0);
  const bool is_ok = object && *kept && PyList_Append(*kept, object) == 0;
  Py_XDECREF(object);
  return is_ok;
}

static bool bool_from_python(PyObject *value, uint8_t *out) {
  // NumPy's bool is not an integer type, but it converts to a float.
  const double number = PyFloat_AsDouble(value);
  *out = number == 1;
  if (number == 0 || number == 1) return true;
  PyErr_Format(PyExc_TypeError, "it must be a bool, not %R", value);
  return false;
}

static bool string_from_python(PyObject *value, od_string *out) {
  Py_ssize_t size = 0;
  if (PyUnicode_Check(value)) {
    out->data = PyUnicode_AsUTF8AndSize(value, &size);
  } else if (PyBytes_Check(value)) {
    PyBytes_AsStringAndSize(value, (char **)&out->data, &size);
  } else {
    PyErr_Format(PyExc_TypeError, "it must be a str or bytes, not %R", value);
  }
  out->size = (uint64_t)size;
  return !PyErr_Occurred();
}

static bool item_from_python(PyObject *value, od_attr_kind kind, arena *memory, PyObject **kept,
                             void *out) {
  switch (kind) {
    case OD_ATTR_INT:
      *(int64_t *)out = PyLong_AsLongLong(value);
      return !PyErr_Occurred();
    case OD_ATTR_FLOAT:
      *(double *)out = PyFloat_AsDouble(value);
      return !PyErr_Occurred();
    case OD_ATTR_BOOL:
      return bool_from_python(value, out);
    case OD_ATTR_STRING:
      return string_from_python(value, out);
    case OD_ATTR_TYPE:
      return dtype_from_python(value, out);
    case OD_ATTR_SHAPE:
      return shape_from_python(value, memory, out);
    case OD_ATTR_TENSOR:
      value = call_hook("copied_tensor", "(O)", value);
      return keep(value, kept) && (*(const od_tensor **)out = tensor_unwrap(value));
    default:
      PyErr_SetString(PyExc_TypeError, "it names a function, which only a graph has");
      return false;
  }
}

bool attr_from_python(PyObject *value, arena *memory, PyObject **kept, od_attr *attr) {
  const od_attr_kind kind = attr->kind & ~OD_ATTR_LIST;
  if (kind == attr->kind) return item_from_python(value, kind, memory, kept, &attr->value);
  PyObject *given = items_of(value);
  if (!keep(given, kept)) return false;
  attr->count = PyTuple_Size(given);
  char *items = arena_array(memory, attr->count, item_bytes(kind));
  if (!items) return PyErr_NoMemory();
  attr->value.items = items;
  for (int64_t i = 0; i < attr->count; i++, items += item_bytes(kind)) {
    if (!item_from_python(PyTuple_GetItem(given, i), kind, memory, kept, items)) return false;
  }
  return true;
}

static PyObject *item_at(const void *untyped, int64_t index) {
  const od_attr *attr = untyped;
  const void *item = attr->kind & OD_ATTR_LIST
                         ? (const char *)attr->value.items + (size_t)index * item_bytes(attr->kind)
                         : (const void *)&attr->value;
  const od_string *string = item;
  switch (attr->kind & ~OD_ATTR_LIST) {
    case OD_ATTR_INT:
      return PyLong_FromLongLong(*(const int64_t *)item);
    case OD_ATTR_FLOAT:
      return PyFloat_FromDouble(*(const double *)item);
    case OD_ATTR_BOOL:
      return PyBool_FromLong(*(const uint8_t *)item);
    case OD_ATTR_STRING:
      return PyUnicode_DecodeUTF8(string->data, (Py_ssize_t)string->size, "surrogateescape");
    case OD_ATTR_TYPE:
      return PyUnicode_FromString(od_dtype_name(*(const od_dtype *)item));
    case OD_ATTR_SHAPE:
      return shape_to_python(*(const od_shape *)item);
    case OD_ATTR_TENSOR:
      return tensor_wrap(od_tensor_retain(*(const od_tensor *const *)item));
    default:
      return PyUnicode_FromString(((const od_function_ref *)item)->name);
  }
}

PyObject *attr_to_python(const od_attr *attr) {
  return attr->kind & OD_ATTR_LIST ? tuple_of(attr->count, item_at, attr) : item_at(attr, 0);
}
